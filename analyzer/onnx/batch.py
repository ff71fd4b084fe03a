"""From a graph of a whole batch to the graph of one sample.

ONNX does not say which axis is the batch, and exporters move it, merge it and bake its length into constants.
So the model is lowered on a batch, each value is traced to the row that it comes from, and the first row's
are kept. A value that comes from several rows shows that the model is no function of one sample.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.elements import highest_labels
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.graph.restrict import restrict

Axis = int | None  # of the batch; None where there is none


class MixedRows(InputError):
    """The rows along the supposed batch axis are not computed apart and alike."""


@dataclass(frozen=True)
class Sample:
    graph: Graph
    nodes: Mapping[Node, Node]  # what each node of the batch became
    input_axes: tuple[Axis, ...]
    output_axes: tuple[Axis, ...]


def one_sample(batch: Graph, axes: Sequence[Axis], rows: int, levels: Mapping[Node, int]) -> Sample:
    b, output_axes = Builder(), tuple[Axis, ...]()
    numbers = {x: _row_numbers(x.shape, axis) for x, axis in zip(batch.inputs, axes)}
    if rows > 1:
        row_of = _rows(
            batch, {x: numbers[x] for x, axis in zip(batch.inputs, axes) if axis is not None}, rows
        )
        output_axes = tuple(_axis_of_rows(y, row_of[y], rows) for y in batch.outputs)
    else:
        row_of = {node: _row_numbers(node.shape, None) for node in batch.nodes}
        output_axes = tuple(_axis_of_one(y.shape, axes[0]) for y in batch.outputs)
    wanted = {node: row == 0 for node, row in row_of.items() if node.op not in ("gather", "constant")}
    wanted |= {y: _row_numbers(y.shape, axis) == 0 for y, axis in zip(batch.outputs, output_axes)}
    inputs = [
        b.input(x.attrs["name"], _without(x.shape, axis), levels=levels.get(x, 0))
        for x, axis in zip(batch.inputs, axes)
    ]
    try:
        nodes = restrict(batch, wanted, {x: (numbers[x] == 0, new) for x, new in zip(batch.inputs, inputs)})
    except IndexError as error:
        raise MixedRows("the model reorders the rows of its batch") from error
    outputs = []
    for y, axis in zip(batch.outputs, output_axes):
        with b.scope(y.layer):
            outputs.append(b.reshape(nodes[y], _without(y.shape, axis)))
    sample = Sample(Graph(tuple(inputs), tuple(outputs)), nodes, tuple(axes), output_axes)
    if rows > 1:
        _check_rows_alike(batch, sample, rows)
    return sample


def _without(shape: tuple[int, ...], axis: Axis) -> tuple[int, ...]:
    return tuple(n for i, n in enumerate(shape) if i != axis)


def _row_numbers(shape: tuple[int, ...], axis: Axis) -> Array:
    return np.broadcast_to(0 if axis is None else np.indices(shape, sparse=True)[axis], shape)


def _rows(batch: Graph, numbers: Mapping[Node, Array], rows: int) -> dict[Node, Array]:
    """The row that each value comes from, or -1."""
    highest = highest_labels(batch, numbers)
    from_the_end = highest_labels(batch, {x: rows - 1 - row for x, row in numbers.items()})
    for node in batch.nodes:
        if (highest[node] + from_the_end[node] >= rows).any():
            raise MixedRows(f"layer {node.layer!r} works across the batch")
    return highest


def _axis_of_rows(output: Node, row_of: Array, rows: int) -> int:
    for axis, length in enumerate(output.shape):
        if length == rows and ((row_of < 0) | (row_of == _row_numbers(output.shape, axis))).all():
            return axis
    raise MixedRows(f"the output of layer {output.layer!r} has no axis for the batch")


def _axis_of_one(shape: tuple[int, ...], likeliest: Axis) -> Axis:
    """In a batch of one, any axis of length one will do."""
    ones = [axis for axis, n in enumerate(shape) if n == 1]
    return None if likeliest is None or not ones else likeliest if likeliest in ones else ones[0]


def _check_rows_alike(batch: Graph, sample: Sample, rows: int) -> None:
    """Constants may differ from row to row, as where the exporter recorded a draw of noise."""
    rng, whole, apart = np.random.default_rng(0), [], []
    for x, new, axis in zip(batch.inputs, sample.graph.inputs, sample.input_axes):
        levels = new.attrs["levels"]
        values = rng.integers(0, levels, x.shape) if levels else rng.uniform(-1, 1, x.shape)
        whole.append(values[None])
        apart.append(
            np.broadcast_to(values, (rows, *x.shape)) if axis is None else np.moveaxis(values, axis, 0)
        )
    with np.errstate(all="ignore"):
        results = zip(evaluate(batch, *whole), evaluate(sample.graph, *apart), sample.output_axes)
        for together, alone, axis in results:
            if not np.allclose(np.moveaxis(together[0], axis or 0, 0), alone, 1e-6, 1e-9, equal_nan=True):
                raise MixedRows("the model treats the rows of its batch differently")
