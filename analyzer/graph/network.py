"""What every reader of a model file returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node


@dataclass(frozen=True)
class Network:
    graph: Graph
    output_names: tuple[str, ...]
    layer_outputs: Mapping[str, Node]  # of a layer's first call, and its first output if it has several

    def predict(self, *arrays: Any) -> Array | list[Array]:
        """What the model computes: an array, or a list for several outputs."""
        outputs = evaluate(self.graph, *input_arrays(self.graph, arrays))
        return outputs[0] if len(outputs) == 1 else outputs


def input_arrays(graph: Graph, given: Sequence[Any]) -> list[Array]:
    """As in Keras, the arrays may also come in one list, or in one dict by the names of the inputs."""
    if len(given) == 1 and isinstance(given[0], Mapping):
        names = [node.attrs["name"] for node in graph.inputs]
        if set(given[0]) != set(names):
            raise InputError(f"the model's inputs are {names}, not {list(given[0])}")
        given = [given[0][name] for name in names]
    elif len(given) == 1 and isinstance(given[0], list | tuple) and len(given[0]) == len(graph.inputs):
        is_one_row = len(graph.inputs) == 1 and np.ndim(given[0][0]) <= len(graph.inputs[0].shape)
        given = given if is_one_row else given[0]
    return [np.asarray(array) for array in given]
