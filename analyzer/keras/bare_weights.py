"""Weights that were saved without an architecture, layer by layer."""

import re
from collections import defaultdict
from pathlib import Path

import h5py

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras.checkpoint import checkpoint_index, read_checkpoint
from fdgen.analyzer.keras.containers import is_listed
from fdgen.analyzer.keras.damage import blaming_model
from fdgen.analyzer.keras.weights import listed_weights
from fdgen.analyzer.reading import limits
from fdgen.analyzer.reading.hdf5 import dataset_names, open_hdf5

_BY_CLASS = re.compile(r"(?:layers|_layer_checkpoint_dependencies)/([^/]+?)(?:_(\d+))?(/cell)?/vars/(\d+)")


def read_bare_weights(path: Path) -> list[list[Array]]:
    """The arrays of each layer that has any, for a model that is one chain of layers."""
    with blaming_model(f"{path} is damaged or holds no Keras weights"):
        if index := checkpoint_index(path):
            return read_checkpoint(index)
        if not path.is_file():
            raise InputError(f"there is no file {path}; check the path")
        if not h5py.is_hdf5(path):
            raise InputError(
                f"{path} is no .h5 file or TensorFlow checkpoint; write one with model.save_weights()"
            )
        with open_hdf5(path) as file:
            group = file.get("model_weights", file)
            layers = [*filter(None, listed_weights(group).values())] if is_listed(group) else _by_class(group)
            limits.WEIGHTS.check(sum(group[name].size for names in layers for name in names))
            return [
                [group[name][...].astype(float, casting="same_kind") for name in names] for names in layers
            ]


def _by_class(group: h5py.Group) -> list[list[str]]:
    """Keras 3 keeps the order only among the layers of one class. Recurrent ones come before dense ones."""
    layers = defaultdict(list)
    for name in dataset_names(group):
        if match := _BY_CLASS.fullmatch(name.replace("\\", "/")):
            layers[not match[3], match[1], int(match[2] or 0)].append((int(match[4]), name))
    return [[name for _, name in sorted(layers[key])] for key in sorted(layers)]
