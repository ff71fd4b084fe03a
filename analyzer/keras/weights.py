"""Finding each layer's weights in the two HDF5 layouts that Keras writes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count, islice, takewhile

import h5py

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras.architecture import MODEL, Layer
from fdgen.analyzer.keras.containers import as_text, is_listed
from fdgen.analyzer.reading import limits
from fdgen.analyzer.reading.hdf5 import attribute, dataset_names

RECURRENT_GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
_WRAPPED_AS = {"TimeDistributed": ["layer"], "Bidirectional": ["forward_layer", "backward_layer"]}

Found = Iterator[tuple[Layer, list[str]]]  # layers with the paths of their datasets


def attach_weights(model: Layer, group: h5py.Group) -> None:
    """Fill in the `weights` of every layer of the model."""
    has_names = is_listed(group)
    found = list(_listed(model, group) if has_names else _ByClass(group).find(model, ""))
    datasets = {path: group[path] for _, paths in found for path in paths}
    limits.WEIGHTS.check(sum(datasets[path].size for _, paths in found for path in paths))
    for layer, paths in found:
        for path in paths:
            is_count = layer.kind == "Normalization" and path == paths[-1]  # of the rows that it adapted to
            if datasets[path].dtype.kind not in ("fi" if is_count else "fc"):
                raise InputError(
                    f"layer {layer.path!r} has weights of type {datasets[path].dtype.name}; "
                    "save the model in float32, before any quantisation"
                )
        layer.weights = [datasets[path][...] for path in paths]
        layer.weight_names = [path.rpartition("/")[2] for path in paths] if has_names else []


def listed_weights(group: h5py.Group) -> dict[str, list[str]]:
    return {
        name: [f"{name}/{weight}" for weight in _names(group[name], "weight_names")]
        for name in dict.fromkeys(_names(group, "layer_names"))
    }


def _listed(model: Layer, group: h5py.Group) -> Found:
    stored = listed_weights(group)
    weighted = [layer for layer in model.children if sum(array_counts(layer))]
    if not all(layer.name in stored for layer in weighted):  # saved from another instance of the model
        lists = list(filter(None, stored.values()))
        if len(lists) != len(weighted):
            raise InputError(
                f"the architecture has {len(weighted)} layers with weights but the file holds weights for "
                f"{len(lists)}; use the weights that were saved from this model"
            )
        stored = {layer.name: paths for layer, paths in zip(weighted, lists)}
    for layer in model.children:
        yield from _share_out(layer, stored.get(layer.name, []))


def _names(group: h5py.Group, key: str) -> list[str]:
    """Keras splits a long list over the attributes key0, key1 and so on."""
    keys = (
        [key] if key in group.attrs else takewhile(group.attrs.__contains__, (f"{key}{i}" for i in count()))
    )
    names = [as_text(name) for part in keys for name in attribute(group, part)]
    limits.HDF5_OBJECTS.check(len(names))
    return names


def _share_out(layer: Layer, paths: list[str]) -> Found:
    """Divide a flat list among nested layers: by name if the names tell, else in Keras's order."""
    if not layer.children:
        yield layer, paths
        return
    counts = [array_counts(child) for child in layer.children]
    scopes = [set(path.split("/")[1:-1]) for path in paths]
    owners = [{inner.name for inner in child.walk()} for child in layer.children]
    shares = [[path for path, scope in zip(paths, scopes) if scope & names] for names in owners]
    if list(map(len, shares)) != list(map(sum, counts)) or set().union(*shares) != set(paths):
        if (expected := sum(map(sum, counts))) != len(paths):
            raise InputError(
                f"layer {layer.path!r} needs {expected} weight arrays but the file holds {len(paths)}; "
                "use the weights that were saved from this model"
            )
        rest = iter(paths)
        shares = [list(islice(rest, trained)) for trained, _ in counts]
        for share, (_, frozen) in zip(shares, counts):
            share.extend(islice(rest, frozen))
    for child, share in zip(layer.children, shares):
        yield from _share_out(child, share)


def array_counts(layer: Layer) -> tuple[int, int]:
    """How many trainable and how many frozen arrays a layer saves. All trainable ones come first."""
    config, trained, frozen = layer.config, 0, 0
    bias = bool(config.get("use_bias", True))
    if layer.children:
        trained, frozen = map(sum, zip(*map(array_counts, layer.children)))
    elif layer.kind == "Dense" or layer.kind.startswith(("Conv", "DepthwiseConv")):
        trained = 1 + bias
    elif layer.kind.startswith("SeparableConv"):
        trained = 2 + bias
    elif layer.kind == "Normalization":
        frozen = 3 * (config.get("mean") is None)
    elif layer.kind == "ComplexDense":
        trained = 2 + bias * (1 if "init_criterion" in config else 2)
    elif layer.kind in RECURRENT_GATES:
        per_gate = config.get("consume_less", "gpu") != "gpu"  # Keras 1
        trained = (2 + bias) * (RECURRENT_GATES[layer.kind] if per_gate else 1)
    elif layer.kind in ("BatchNormalization", "LayerNormalization"):
        trained = bool(config.get("scale", True)) + bool(config.get("center", True))
        frozen = 2 if layer.kind == "BatchNormalization" else 0
    elif layer.kind in ("Embedding", "PReLU"):
        trained = 1
    return (trained, frozen) if config.get("trainable", True) else (0, trained + frozen)


class _ByClass:
    """.keras and .weights.h5: layers/dense_1/vars/0 is the first array of the second Dense."""

    def __init__(self, group: h5py.Group) -> None:
        self._folders: dict[str, dict[str, str]] = defaultdict(dict)
        self._stored: dict[tuple[str, str], list[str]] = {}
        for path in dataset_names(group):
            plain = path.replace("\\", "/").replace("_layer_checkpoint_dependencies/", "layers/")
            folder, _, number = plain.rpartition("/")
            self._folders[folder][number] = path

    def find(self, layer: Layer, prefix: str) -> Found:
        if not layer.children:
            folder = self._folders[prefix + ("cell/vars" if layer.kind in RECURRENT_GATES else "vars")]
            key = layer.name, layer.kind
            if folder:
                self._stored[key] = [folder[str(number)] for number in range(len(folder))]
            yield layer, self._stored.get(key, [])  # a shared layer is stored only where it first appears
        names = _group_names(layer) if layer.kind == MODEL else _WRAPPED_AS.get(layer.kind, [])
        for child, name in zip(layer.children, names):
            yield from self.find(child, f"{prefix}{name}/")


def _group_names(model: Layer) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for layer in model.children:
        name = layer.saved_class.rpartition(">")[2]
        name = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
        yield f"layers/{name}_{seen[name]}" if seen[name] else f"layers/{name}"
        seen[name] += 1
