"""Lowering a model on each batch that its inputs allow, until one comes apart into samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import onnx

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.onnx.batch import Axis, MixedRows, Sample, one_sample
from fdgen.analyzer.onnx.context import ModelBuilder, Tensor
from fdgen.analyzer.onnx.inputs import Input
from fdgen.analyzer.onnx.state import find_states
from fdgen.analyzer.onnx.walk import Walk
from fdgen.analyzer.reading.declarations import shape_flag

_MOST_SAMPLES = 4  # a longer batch counts against the limits of this many
_MOST_TRIALS = 8  # of the other inputs' batch axes


@dataclass(frozen=True)
class Lowered:
    sample: Sample
    states: Mapping[str, str | None]  # as `find_states` gives them
    layers: Mapping[str, Node]
    aliases: Mapping[str, Node]


@dataclass(frozen=True)
class _Batch:
    walk: Walk
    graph: Graph
    states: Mapping[str, str | None]


def lower(model: onnx.ModelProto, inputs: Sequence[Input]) -> Lowered:
    varying = [given for given in inputs if given.value is None]
    first, mixed = varying[0], []
    if first.open_lengths and len(varying) == 1:
        raise first.open_length_error()
    is_fixed = None not in first.sizes
    batches: dict[tuple[tuple[int, ...], ...], _Batch] = {}
    for axis in first.batch_axes[: None if is_fixed else 1]:
        rows = 1 if axis is None else first.sizes[axis] or 2
        try:
            batch = _lowered(model, inputs, rows, batches)
        except InputError:
            if axis is None or first.sizes[axis]:
                raise
            batch = _lowered(
                model, inputs, rows := 1, batches
            )  # tracing may have fixed a batch that is declared free
        others = [_fitting(given, x, rows, batch) for given, x in zip(varying[1:], batch.graph.inputs[1:])]
        for axes in islice(product([axis], *others), _MOST_TRIALS):
            try:
                sample = one_sample(batch.graph, axes, rows, batch.walk.b.levels)
            except MixedRows as error:
                mixed.append(error)
            else:
                return Lowered(sample, batch.states, batch.walk.layers, batch.walk.aliases)
    raise InputError(
        f"{mixed[0]}, but a kernel sees one sample at a time; compute each row alone (a codec may normalise its "
        f"whole codebook), or if input {first.name!r} has no batch axis add {shape_flag(first.name, first.sizes)}"
    )


def _lowered(
    model: onnx.ModelProto,
    inputs: Sequence[Input],
    rows: int,
    done: dict[tuple[tuple[int, ...], ...], _Batch],
) -> _Batch:
    first = next(given for given in inputs if given.value is None)
    inputs = [given if given is first else _beside(given) for given in inputs]
    shapes = tuple(given.shape(rows) for given in inputs)
    if shapes in done:
        return done[shapes]
    b = ModelBuilder(min(rows, _MOST_SAMPLES))
    values = {given.name: _value(b, given, shape) for given, shape in zip(inputs, shapes)}
    walk, unsized = Walk(model, b), [given for given in inputs if given.open_lengths]
    outputs = dict(zip((output.name for output in model.graph.output), walk.run(values)))
    for name, y in outputs.items():
        if not isinstance(y, Node):
            raise InputError(
                f"output {name!r} is no tensor computed from the inputs; export the model without it"
            )
    nodes = {name: x for name, x in values.items() if isinstance(x, Node)}
    states = find_states(b, inputs, nodes, outputs)
    if unsized and not any(states.values()):
        raise unsized[0].open_length_error()
    return done.setdefault(shapes, _Batch(walk, b.graph([*nodes.values()], [*outputs.values()]), states))


def _beside(given: Input) -> Input:
    """After the first input, a lone open axis is the batch, as in a state of shape (1, batch, units)."""
    return replace(given, batch_axes=(given.sizes.index(None),)) if given.sizes.count(None) == 1 else given


def _value(b: ModelBuilder, given: Input, shape: tuple[int, ...]) -> Tensor:
    if given.value is not None:
        b.reserve(*shape)
        return np.full(shape, given.value, np.int64 if given.is_integer else float)
    node = b.input(given.name, shape)
    if given.is_integer:
        b.integers.add(node)
    return node


def _fitting(given: Input, node: Node, rows: int, batch: _Batch) -> Iterator[Axis]:
    """The axes of an input that may be the batch. A recurrent op's state has it second, and it may have none."""
    is_state = given.name in batch.states and bool(batch.walk.b.carried)
    axes = _beside(given).batch_axes[:: -1 if is_state else 1]
    yield from (axis for axis in axes if axis is not None and node.shape[axis] == rows)
    yield None
