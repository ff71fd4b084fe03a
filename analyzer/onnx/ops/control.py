"""Loops and branches whose course is fixed, which are unrolled, and the lists of tensors that they use."""

from typing import Any

import numpy as np

from fdgen.analyzer.graph.nodes import Tally
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor
from fdgen.analyzer.onnx.ops.shapes import pieces, squeeze


def _if(op: Op, condition: Tensor, /, *, then_branch: Any, else_branch: Any) -> tuple[Any, ...]:
    return tuple(op.run(then_branch if op.known(condition, "a condition").item() else else_branch, []))


def _loop(
    op: Op, trips: Tensor | None, condition: Tensor | None, /, *first: Any, body: Any
) -> tuple[Any, ...]:
    """This is how tf2onnx writes most recurrent layers. The walk's limit on operations ends a long one."""
    most = None if trips is None else op.integers(trips)[0]
    goes_on: Tensor = np.array(True) if condition is None else condition
    carried, scanned, step = list(first), [], 0
    while (most is None or step < most) and (condition is None or op.known(goes_on, "a condition").item()):
        is_last = most is None or step == most - 1
        with op.b.scope(tally=None if is_last else Tally.EXECUTED):  # the paper counts one step
            goes_on, *results = op.run(body, [np.array(step), goes_on, *carried])
        carried, step = results[: len(first)], step + 1
        scanned.append(results[len(first) :])
    return *carried, *(op.move(lambda *i: np.stack(i), *steps) for steps in zip(*scanned))


def _split_to_sequence(
    op: Op, x: Tensor, split: Tensor | None = None, /, *, axis: int = 0, keepdims: int = 1
) -> list[Tensor]:
    sizes = [1] if split is None else op.integers(split)
    if split is None or not split.shape:
        op.b.expect(operations=x.shape[axis] / sizes[0])
        sizes *= -(-x.shape[axis] // sizes[0])
    parts = pieces(op, x, sizes, axis)
    return [squeeze(op, part, [axis]) for part in parts] if split is None and not keepdims else parts


def _insert(op: Op, items: list[Tensor], x: Tensor, position: Tensor | None = None, /) -> list[Tensor]:
    at = len(items) if position is None else op.integers(position)[0]
    return [*items[:at], x, *items[at:]]


def _join(op: Op, items: list[Tensor], /, *, axis: int, new_axis: int = 0) -> Tensor:
    return op.move(lambda *i: np.stack(i, axis) if new_axis else np.concatenate(i, axis), *items)


LOWERINGS: dict[str, Lowering] = {
    "ConcatFromSequence": _join,
    "If": _if,
    "Loop": _loop,
    "SequenceAt": lambda op, items, position, /: items[op.integers(position)[0]],
    "SequenceConstruct": lambda op, /, *items: list(items),
    "SequenceEmpty": lambda op, /, *, dtype=1: [],
    "SequenceInsert": _insert,
    "SplitToSequence": _split_to_sequence,
}
