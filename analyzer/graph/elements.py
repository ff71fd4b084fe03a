"""Following single values through a graph: where they come from, and what they depend on."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.activations import OF_LAST_AXIS
from fdgen.analyzer.graph.nodes import Graph, Node

_POSITION_BITS = 32


class Origins:
    """Numbers each value where it is computed, so that it keeps its number through any gathers."""

    def __init__(self) -> None:
        self._makers: list[Node] = []
        self._numbers: dict[Node, Array] = {}

    def of(self, node: Node) -> Array:
        """A number for each element, or -1 for a zero of padding."""
        pending = [node]
        while pending:
            top = pending.pop()
            if top in self._numbers:
                continue
            if top.op != "gather":
                first = len(self._makers) << _POSITION_BITS
                self._numbers[top] = np.arange(first, first + top.size).reshape(top.shape)
                self._makers.append(top)
            elif unknown := [x for x in top.operands if x not in self._numbers]:
                pending += [top, *unknown]
            else:
                self._numbers[top] = _gathered(top, [self._numbers[x] for x in top.operands])
        return self._numbers[node]

    def makers(self, numbers: Array) -> list[Node]:
        return [self._makers[i] for i in np.unique(numbers[numbers >= 0] >> _POSITION_BITS)]

    def source(self, numbers: Array) -> tuple[Node, Array] | None:
        """The one node that computes them all, with their flat positions in it."""
        makers = self.makers(numbers)
        return (makers[0], _positions(numbers)) if len(makers) == 1 and numbers.min() >= 0 else None

    def constant(self, numbers: Array) -> Array | None:
        """Their values, if they are all real constants."""
        makers = self.makers(numbers)
        if any(node.op != "constant" or node.is_complex for node in makers):
            return None
        values = np.zeros(numbers.shape)
        for node in makers:
            is_its = numbers >> _POSITION_BITS == self._numbers[node].flat[0] >> _POSITION_BITS
            values[is_its] = node.attrs["value"].ravel()[_positions(numbers[is_its])]
        return values


def spans_last_axis(node: Node) -> bool:
    """Whether each of its values takes the whole last axis of the first operand."""
    is_joint = node.op == "activation" and node.attrs["name"] in OF_LAST_AXIS
    return is_joint or node.op in ("matmul", "sum", "argmax")


def highest_labels(graph: Graph, labels: Mapping[Node, Array]) -> dict[Node, Array]:
    """For each value, the highest label among the input values that it depends on, or -1. Feedback is ignored."""
    found: dict[Node, Array] = {}
    for node in graph.nodes:
        given = [found[x] for x in node.operands]
        if not given:
            value = np.asarray(labels.get(node, -1), np.int32)
        elif node.op == "gather":
            value = _gathered(node, given)
        elif spans_last_axis(node):
            value = given[0].max(-1, keepdims=node.op not in ("sum", "argmax"))
        elif node.op == "lookup":
            value = given[0].reshape(given[0].shape + (1,) * (given[1].ndim - 1))
        else:
            value = reduce(np.maximum, given)
        found[node] = np.broadcast_to(value, node.shape)
    return found


def _gathered(node: Node, operands: list[Array]) -> Array:
    padding = np.full(1, -1, operands[0].dtype)
    return np.asarray(np.concatenate([*map(np.ravel, operands), padding])[node.attrs["index"]])


def _positions(numbers: Array) -> Array:
    return numbers & ((1 << _POSITION_BITS) - 1)
