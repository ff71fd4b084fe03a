"""Cutting a graph without memory down to some of its values: one row of a batch, or one step of a sequence.

What is kept of a node is a *box*: a subset of the positions along each axis, in every combination.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.elements import spans_last_axis
from fdgen.analyzer.graph.nodes import Graph, Node

Box: TypeAlias = list[Array]  # a mask for each axis


def restrict(
    graph: Graph, wanted: Mapping[Node, Array], inputs: Mapping[Node, tuple[Array, Node]]
) -> dict[Node, Node]:
    """Nodes that compute the `wanted` values (a mask for each node), without leading axes of length one.

    `inputs` gives, for each input, a mask of the values that exist and the new input that holds them.
    Asking for any other raises an IndexError.
    """
    boxes = {node: _box(mask) for node, mask in wanted.items() if mask.any()}
    for node in reversed(graph.nodes):
        if node in boxes:
            for x, box in _needs(node, boxes):
                boxes[x] = list(map(np.logical_or, boxes.get(x, box), box))
    cut = _Cut(boxes)
    for node, (mask, new) in inputs.items():
        boxes[node], cut.nodes[node] = _box(mask), new
    for node in graph.nodes:
        if node in boxes and node.op != "input":
            cut.add(node)
    return cut.nodes


def _box(mask: Array) -> Box:
    return [np.asarray(mask.any(tuple({*range(mask.ndim)} - {axis}))) for axis in range(mask.ndim)]


def _whole(shape: tuple[int, ...]) -> Box:
    return [np.ones(n, bool) for n in shape]


def _shape(box: Box, least_rank: int = 0) -> tuple[int, ...]:
    shape = tuple(int(mask.sum()) for mask in box)
    while len(shape) > least_rank and shape[0] == 1:
        shape = shape[1:]
    return shape


def _inside(array: Array, box: Box) -> Array:
    return np.asarray(array[np.ix_(*box)])


def _needs(node: Node, boxes: dict[Node, Box]) -> list[tuple[Node, Box]]:
    """What the node's box needs of each operand but its weights. Where the op gives whole axes, the box grows."""
    box = boxes[node]
    if node.op == "gather":
        is_used = np.zeros(sum(x.size for x in node.operands) + 1, bool)
        is_used[_inside(node.attrs["index"], box)] = True
        masks = np.split(is_used, np.cumsum([x.size for x in node.operands]))
        return [(x, _box(mask.reshape(x.shape))) for x, mask in zip(node.operands, masks) if mask.any()]
    if node.op == "lookup" or spans_last_axis(node):
        x = node.operands[0]
        free = len(x.shape) - (node.op != "lookup")
        boxes[node] = box[:free] + _whole(node.shape[free:])
        return [(x, box[:free] + _whole(x.shape[free:]))]
    return [
        (x, [mask if n > 1 else np.ones(1, bool) for n, mask in zip(x.shape, box[len(box) - len(x.shape) :])])
        for x in node.operands
    ]


class _Cut:
    def __init__(self, boxes: dict[Node, Box]) -> None:
        self.boxes = boxes
        self.nodes: dict[Node, Node] = {}
        self.b = Builder()

    def add(self, node: Node) -> None:
        box = self.boxes[node]
        with self.b.scope(node.layer, node.tally):
            if node.op == "constant":
                value = _inside(node.attrs["value"], box).reshape(_shape(box))
                is_same = value.shape == node.shape
                new = (
                    node
                    if is_same
                    else replace(node, shape=value.shape, attrs={**node.attrs, "value": value})
                )
            elif node.op == "gather":
                new = self._gather(node, box)
            else:
                needs = _needs(node, self.boxes)
                operands = [self._part(x, part, int(spans_last_axis(node))) for x, part in needs]
                weights = node.operands[len(operands) :]
                if node.op == "lookup":
                    shape = operands[0].shape + weights[0].shape[1:]
                else:
                    shape = _shape(box, int(spans_last_axis(node) and node.op not in ("sum", "argmax")))
                new = replace(node, operands=(*operands, *weights), shape=shape)
        self.nodes[node] = new

    def _part(self, node: Node, box: Box, least_rank: int) -> Node:
        kept = self.boxes[node]
        if any((mask & ~there).any() for mask, there in zip(box, kept)):
            raise IndexError(node)
        within = [mask[there] for mask, there in zip(box, kept)]
        return self.b.rearrange(
            lambda i: _inside(i.reshape([len(m) for m in within]), within).reshape(_shape(box, least_rank)),
            self.nodes[node],
        )

    def _gather(self, node: Node, box: Box) -> Node:
        used, missing = {x: None for x, _ in _needs(node, self.boxes)}, -2
        starts = dict(zip(used, np.cumsum([0, *(self.nodes[x].size for x in used)])))
        moved = []
        for x in node.operands:
            moved.append(places := np.full(x.shape, missing))
            if x in used:
                key = np.ix_(*self.boxes[x])
                places[key] = starts[x] + np.arange(self.nodes[x].size).reshape(places[key].shape)
        index = np.concatenate([*map(np.ravel, moved), [-1]])[_inside(node.attrs["index"], box)]
        if (index == missing).any():
            raise IndexError(node)
        if not used:
            return self.b.constant(np.zeros(_shape(box)))
        return self.b.rearrange(lambda *_: np.reshape(index, _shape(box)), *(self.nodes[x] for x in used))
