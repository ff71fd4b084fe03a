"""From an ONNX file to a network."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.complex_products import recognise_complex_products
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.network import Network, input_arrays
from fdgen.analyzer.graph.nodes import Graph, Node, ancestors
from fdgen.analyzer.onnx.batch import Axis
from fdgen.analyzer.onnx.files import blaming_model, open_model
from fdgen.analyzer.onnx.inputs import read_inputs
from fdgen.analyzer.onnx.lower import lower
from fdgen.analyzer.onnx.names import Layers
from fdgen.analyzer.onnx.support import check_supported

log = logging.getLogger("fdgen")


@dataclass(frozen=True)
class _Exported(Network):
    """A network that also keeps the inputs and outputs of its file, with the batch axis of each."""

    exported: Graph
    input_axes: Mapping[str, Axis]
    output_axes: Mapping[str, Axis]

    def predict(self, *arrays: Any) -> Array | list[Array]:
        """Given the states too, it makes one call for each row and returns them as well, as ONNX Runtime does."""
        count = (
            len(arrays[0]) if len(arrays) == 1 and isinstance(arrays[0], list | tuple | dict) else len(arrays)
        )
        is_whole = count == len(self.exported.inputs)
        graph, names = (self.exported, [*self.output_axes]) if is_whole else (self.graph, self.output_names)
        given = input_arrays(graph, arrays)
        rows = [
            _rows_first(x, node, self.input_axes[node.attrs["name"]]) for x, node in zip(given, graph.inputs)
        ]
        outputs = evaluate(graph, *rows, *given[len(rows) :])
        if rows[0] is not given[0] or not self.input_axes[graph.inputs[0].attrs["name"]]:
            outputs = [np.moveaxis(y, 0, self.output_axes[name] or 0) for y, name in zip(outputs, names)]
        return outputs[0] if len(outputs) == 1 else outputs


def _rows_first(x: Array, node: Node, axis: Axis) -> Array:
    """An array that is laid out as in the file gets its batch axis first."""
    if axis is None:
        return x[None] if x.shape == node.shape else x
    is_as_exported = axis and x.shape[:axis] + x.shape[axis + 1 :] == node.shape and x.ndim > len(node.shape)
    return np.moveaxis(x, axis, 0) if is_as_exported else x


def read_network(path: Path, declared: Mapping[str, str] = {}) -> Network:
    """`declared` says what the file leaves open about its inputs, as in {"x": "input:shape=13x2"}."""
    with blaming_model(f"{path} is damaged or is not an ONNX model"):
        model = open_model(path)
        check_supported(model)
        lowered = lower(model, read_inputs(model.graph, declared))
        sample, names = lowered.sample, list(dict.fromkeys(output.name for output in model.graph.output))
        exported, recognised = recognise_complex_products(sample.graph)
        graph, kept, looped = _with_state(exported, names, lowered.states)

    def surviving(nodes: Mapping[str, Node]) -> dict[str, Node]:
        found = {name: recognised.get(sample.nodes.get(node, node)) for name, node in nodes.items()}
        return {name: looped[node] for name, node in found.items() if node is not None and node in looped}

    return _Exported(
        graph,
        kept,
        Layers(surviving(lowered.layers), surviving(lowered.aliases)),
        exported,
        {x.attrs["name"]: axis for x, axis in zip(exported.inputs, sample.input_axes)},
        dict(zip(names, sample.output_axes)),
    )


def _with_state(
    graph: Graph, names: list[str], states: Mapping[str, str | None]
) -> tuple[Graph, tuple[str, ...], dict[Node, Node]]:
    """The graph with its states fed back and without unused inputs, its outputs' names, and each node's copy."""
    b, bound = Builder(), {}
    for x in (x for x in graph.inputs if x.attrs["name"] in states):
        source = states[x.attrs["name"]]
        with b.scope(x.layer):
            bound[x] = b.constant(np.zeros(x.shape)) if source is None else b.state(x.shape)
        if source is None:
            log.info(
                "Input %r is a state that no output gives back, so each window starts from zero", x.layer
            )
        else:
            log.info("Input %r is state: it takes the last sample's output %r", x.layer, source)
    copies = b.copy(graph, bound)
    outputs = {name: copies[y] for name, y in zip(names, graph.outputs)}
    for x, state in bound.items():
        if (source := states[x.attrs["name"]]) is not None:
            with b.scope(x.layer):
                b.update(state, b.reshape(outputs[source], state.shape))
    kept = {name: y for name, y in outputs.items() if name not in states.values()} or dict(
        [*outputs.items()][:1]
    )
    used = set(ancestors([*kept.values(), *b.updates.values()]))
    if not (inputs := [x for x in graph.inputs if x in used and x not in bound]):
        raise InputError(
            "the model's outputs depend on no input, state aside; check the export and each --layer"
        )
    return b.graph(inputs, [*kept.values()]), tuple(kept), copies
