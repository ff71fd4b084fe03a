"""A saved architecture as a tree of layers that reads the same for every Keras version."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras.dialects import Config, modernise
from fdgen.analyzer.keras.op_layers import as_function
from fdgen.analyzer.keras.wiring import Arguments, Port, is_keras3_call, read_call, read_ports
from fdgen.analyzer.reading import limits

MODEL = "Model"  # the kind of sequential and functional models alike
OP = "ops."  # starts the kind of a Keras 3 operation
TF_OP = "tf."  # starts the kind of a TensorFlow function in a Keras 2 model

_KERAS_MODULES = ("keras", "tf_keras", "tensorflow")


@dataclass(eq=False)
class Layer:
    kind: str
    name: str
    path: str  # "outer/inner"; a wrapped layer has its wrapper's
    config: Config
    saved_class: str = ""
    calls: list[Arguments] = field(default_factory=list)
    children: list["Layer"] = field(default_factory=list)  # a model's layers, or what a wrapper wraps
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    weights: list[Array] = field(default_factory=list)
    weight_names: list[str] = field(default_factory=list)  # .keras files keep none

    def walk(self) -> Iterator["Layer"]:
        yield self
        for child in self.children:
            yield from child.walk()


def read_architecture(entry: Config) -> Layer:
    model = _Reader().layer(entry, "", "", 0)
    if model.kind != MODEL:
        raise InputError(
            f"the model is of class {model.saved_class!r}, whose structure is code and not in the file; "
            "rebuild it as a keras.Sequential or keras.Model(inputs, outputs)"
        )
    return model


def read_activation_layer(entry: Config, path: str) -> Layer:
    """A layer that stands as another's `activation`."""
    return _Reader().layer(entry, path, path, 0)


class _Reader:
    def __init__(self) -> None:
        self._seen = count()

    def layer(self, entry: Config, name: str, path: str, depth: int) -> Layer:
        limits.LAYERS.check(next(self._seen))
        limits.NESTING.check(depth)
        config = entry["config"]
        if isinstance(config, list):  # Sequential before Keras 2.2.3
            config = {"layers": config}
        kind, config = modernise(_kind(entry, config), config)
        layer = Layer(kind, name, path, config, entry["class_name"])
        layer.calls = [read_call(call) for call in entry.get("inbound_nodes", [])]
        if kind == "Sequential":
            self._sequential(layer, entry, depth)
        elif kind == "Functional":
            self._functional(layer, depth)
        elif kind in ("TimeDistributed", "Bidirectional"):
            self._wrapper(layer, depth)
        elif kind in ("TFOpLambda", "SlicingOpLambda"):
            layer.kind = TF_OP + config.pop("function")
        elif kind == "TensorFlowOpLayer":
            function, layer.calls = as_function(config, layer.calls)
            layer.kind = TF_OP + function
        return layer

    def _members(self, model: Layer, depth: int) -> None:
        model.kind = MODEL
        for position, entry in enumerate(model.config["layers"]):
            own = entry["config"] if isinstance(entry["config"], dict) else {}
            name = str(entry.get("name") or own.get("name") or f"layer_{position}")
            model.children.append(self.layer(entry, name, _joined(model, name), depth + 1))
        if not model.children:
            raise InputError("the file describes a model without layers; save the trained model")

    def _sequential(self, model: Layer, entry: Config, depth: int) -> None:
        self._members(model, depth)
        first = model.children[0]
        if first.kind != "InputLayer":
            stated = next((x.config for x in first.walk() if x.config.get("batch_shape")), {})
            built = model.config.get("build_input_shape") or entry.get("build_config", {}).get("input_shape")
            config = {"batch_shape": stated.get("batch_shape", built), "dtype": stated.get("dtype")}
            name = f"{first.name}_input"
            model.children.insert(0, Layer("InputLayer", name, _joined(model, name), config))
        for source, child in zip(model.children, model.children[1:]):
            child.calls = [Arguments([Port(source.name)])]
        model.inputs, model.outputs = [Port(model.children[0].name)], [Port(model.children[-1].name)]

    def _functional(self, model: Layer, depth: int) -> None:
        self._members(model, depth)
        model.inputs = read_ports(model.config["input_layers"])
        model.outputs = read_ports(model.config["output_layers"])
        # A nested model may count its own construction as call 0.
        calls = [call for entry in model.config["layers"] for call in entry.get("inbound_nodes", [])]
        if any(map(is_keras3_call, calls)):  # Keras 3 does so only where it lists the outputs
            skipped = {child.name: 1 for child in model.children if child.saved_class == "Functional"}
        else:
            used = {(p.layer, p.call) for x in model.children for call in x.calls for p in call.ports}
            used |= {(port.layer, port.call) for port in model.outputs}
            skipped = {x.name: 1 for x in model.children if x.kind == MODEL and (x.name, 0) not in used}
            for child in model.children:
                child.calls = [call.map(lambda port: _renumbered(port, skipped)) for call in child.calls]
        model.outputs = [_renumbered(port, skipped) for port in model.outputs]

    def _wrapper(self, wrapper: Layer, depth: int) -> None:
        def wrapped(entry: Config) -> Layer:
            return self.layer(entry, wrapper.name, wrapper.path, depth + 1)

        inner, backward = wrapper.config.pop("layer"), wrapper.config.pop("backward_layer", None)
        wrapper.children = [wrapped(inner)]
        if wrapper.kind == "Bidirectional":
            turned = inner["config"] | {"go_backwards": not inner["config"].get("go_backwards")}
            wrapper.children.append(
                wrapped(backward or {"class_name": inner["class_name"], "config": turned})
            )


def _kind(entry: Config, config: Config) -> str:
    """The class name, qualified if it could be mistaken for a Keras layer of the same name."""
    name: Any = entry["class_name"]
    if (bare := name.rpartition(">")[2]).startswith("Complex"):
        return bare
    module = entry.get("module", "keras") or "custom"
    if not module.startswith(_KERAS_MODULES):
        return f"{module}.{name}"
    is_operation = "trainable" not in config and any(map(is_keras3_call, entry.get("inbound_nodes", [])))
    return OP + name if is_operation and "layers" not in config and "layers" not in module else name


def _joined(model: Layer, name: str) -> str:
    return f"{model.path}/{name}" if model.path else name


def _renumbered(port: Port, skipped: dict[str, int]) -> Port:
    return replace(port, call=max(port.call - skipped.get(port.layer, 0), 0))
