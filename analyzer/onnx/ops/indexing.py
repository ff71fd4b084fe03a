"""Ops that read or write at given indices. Only a constant table may have indices that vary."""

from math import prod
from typing import Literal

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node, ancestors
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor

_MOST_ROWS = 4096  # of a table whose index the model computes


def _gather(op: Op, x: Tensor, indices: Tensor, /, *, axis: int = 0) -> Tensor:
    if not isinstance(indices, Node):
        return op.move(lambda i: np.take(i, indices, axis), x, size=x.size // x.shape[axis] * indices.size)
    if isinstance(x, Node):
        raise op.error(
            "picks values by indices that depend on the model's inputs; export it with those fixed"
        )
    (axis,) = op.axes(axis, x.ndim)
    rank = len(indices.shape)
    rows = _look_up(op, indices, op.weights(np.moveaxis(x, axis, 0)))
    return op.move(lambda i: np.moveaxis(i, range(rank, rank + axis), range(axis)), rows)


def _one_hot(op: Op, indices: Tensor, depth: Tensor, values: Tensor, /, *, axis: int = -1) -> Tensor:
    (count,), (off, on) = op.integers(depth), op.known(values, "values")
    if isinstance(indices, Node):
        op.b.reserve(count, count)
        rows: Tensor = _look_up(op, indices, op.b.constant(np.where(np.eye(count), on, off)))
    else:
        op.b.reserve(indices.size, count)
        wrapped = np.where(indices < 0, indices + count, indices).astype(int)
        rows = np.where(wrapped[..., None] == np.arange(count), on, off)
    return op.move(lambda i: np.moveaxis(i, -1, axis), rows)


def _look_up(op: Op, index: Node, table: Node) -> Node:
    b, count = op.b, table.shape[0]
    if (source := _index_input(op, index, count)) is not None:
        (given,) = (node for node in ancestors([source]) if node.op == "input")
        b.levels[given] = min(count, b.levels.get(given, count))
        return b.lookup(source, table)
    if count > _MOST_ROWS:
        raise op.error(
            f"computes an index into {count:,} rows, of at most {_MOST_ROWS:,}; feed it from an input"
        )
    # A staircase: each index that is reached adds the step from the row before. Negative ones count from the end.
    rows = np.tile(table.attrs["value"].reshape(count, -1), (2, 1))
    reached = b.curve(b.sub(b.take(index, (..., None)), np.arange(1 - count, count) - 0.5), "above")
    picked = b.add(b.matmul(reached, b.constant(np.diff(rows, axis=0))), rows[0])
    return b.reshape(picked, (*index.shape, *table.shape[1:]))


def _index_input(op: Op, index: Node, count: int) -> Node | None:
    """The index as values of an input, if that is what it is. tf2onnx first wraps the negative ones around."""
    source = op.b.origins.source(op.b.origins.of(index))
    if source and source[0].op == "input":
        return index
    nodes = ancestors([index])
    given = [node for node in nodes if node.op == "input"]
    if len(given) != 1 or given[0].size != index.size or count > _MOST_ROWS:
        return None
    op.b.spend(values=count * index.size)
    rng = np.random.default_rng(0)
    trials = rng.permuted(np.repeat(np.arange(count)[:, None], index.size, axis=1), axis=0)
    (result,) = evaluate(Graph((given[0],), (index,)), trials)
    is_same = given[0] in op.b.integers and np.array_equal(result.reshape(trials.shape), trials)
    return op.b.reshape(given[0], index.shape) if is_same else None


def _element_key(op: Op, indices: Tensor, axis: int) -> tuple[Array, ...]:
    key = list(np.indices(indices.shape, sparse=True))
    key[axis] = op.known(indices)
    return tuple(key)


def _gather_elements(op: Op, x: Tensor, indices: Tensor, /, *, axis: int = 0) -> Tensor:
    return op.move(lambda i: i[_element_key(op, indices, axis)], x, size=indices.size)


def _gather_nd(op: Op, x: Tensor, indices: Tensor, /, *, batch_dims: int = 0) -> Tensor:
    leading = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    key = (*leading, *np.moveaxis(op.known(indices), -1, 0))
    return op.move(lambda i: i[key], x, size=prod(indices.shape[:-1]) * prod(x.shape[len(key) :]))


def _scattered(op: Op, x: Tensor, key: tuple[Array, ...], updates: Tensor) -> Tensor:
    def scatter(values: Array, new: Array) -> Array:
        result = values.copy()
        result[key] = new
        return result

    return op.move(scatter, x, updates)


def _scatter_elements(
    op: Op,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    /,
    *,
    axis: int = 0,
    reduction: Literal["none"] = "none",
) -> Tensor:
    return _scattered(op, x, _element_key(op, indices, axis), updates)


def _scatter_nd(
    op: Op, x: Tensor, indices: Tensor, updates: Tensor, /, *, reduction: Literal["none"] = "none"
) -> Tensor:
    return _scattered(op, x, tuple(np.moveaxis(op.known(indices), -1, 0)), updates)


LOWERINGS: dict[str, Lowering] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
}
