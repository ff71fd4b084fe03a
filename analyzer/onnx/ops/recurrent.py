"""RNN, GRU and LSTM, unrolled over their sequence."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.cells import Cell, Step, unroll
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor
from fdgen.analyzer.onnx.ops.activations import ACTIVATIONS

_GATE_ORDER = {"RNN": [0], "GRU": [0, 1, 2], "LSTM": [0, 2, 3, 1]}  # ONNX has an LSTM's as i, o, f, c
_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def _recurrent(kind: str) -> Lowering:
    def lower(
        op: Op,
        x: Tensor,
        w: Tensor,
        r: Tensor,
        bias: Tensor | None = None,
        lengths: Tensor | None = None,
        h: Tensor | None = None,
        c: Tensor | None = None,
        peepholes: Tensor | None = None,
        /,
        *,
        hidden_size: int = 0,
        direction: Literal["forward", "reverse", "bidirectional"] = "forward",
        layout: Literal[0, 1] = 0,
        activations: Sequence[str] = (),
        activation_alpha: Sequence[float] = (),
        activation_beta: Sequence[float] = (),
        linear_before_reset: int = 0,
        input_forget: Literal[0] = 0,
    ) -> tuple[Tensor, ...]:
        def time_first(tensor: Tensor) -> Tensor:
            return op.transpose(tensor, (1, 0, 2)) if layout else tensor

        b, steps = op.b, op.node(time_first(x))
        b.expect(operations=3 * steps.shape[0])
        if lengths is not None and set(op.integers(lengths)) != {steps.shape[0]}:
            raise op.error("has sequences of differing lengths; export it without packing them")
        if peepholes is not None and op.known(peepholes, "weights").any():
            raise op.error("is an LSTM with peepholes; use one without")
        given = [None if state is None else time_first(state) for state in [h, c][: 1 + (kind == "LSTM")]]
        names = activations or _USUAL_ACTIVATIONS[kind] * 2
        numbers = {"alpha": iter(activation_alpha), "beta": iter(activation_beta)}
        sequences, finals = [], []
        for way in range(1 + (direction == "bidirectional")):
            count = len(_USUAL_ACTIVATIONS[kind])
            functions = _functions(op, names[way * count : (way + 1) * count], numbers)
            arrays = [op.known(a, "weights")[way] for a in (w, r, bias) if a is not None]
            cell, step, kernel, offset = _cell(op, kind, functions, bool(linear_before_reset), *arrays)
            first = _first_states(op, given, way, (steps.shape[1], r.shape[-1]))
            is_backwards = way == 1 or direction == "reverse"
            sequence, last = unroll(cell, step, steps, kernel, offset, first, is_backwards)
            sequences.append(b.stack(sequence[:: -1 if is_backwards else 1]))
            finals.append(last)
            b.carried += zip(first, last)
        y = b.stack(sequences, axis=1)
        return op.transpose(y, (2, 0, 1, 3)) if layout else y, *(time_first(b.stack(s)) for s in zip(*finals))

    return lower


def _functions(
    op: Op, names: Sequence[str], numbers: dict[str, Iterator[float]]
) -> list[Callable[[Node], Node]]:
    """Each activation takes the next alpha and the next beta, if it has such an attribute."""
    known = {name.lower(): lowering for name, lowering in ACTIVATIONS.items()}
    if unknown := [name for name in names if name.lower() not in known]:
        raise op.error(f"has the unsupported activation {unknown[0]!r}; use another")
    functions: list[Callable[[Node], Node]] = []
    for lowering in (known[name.lower()] for name in names):
        drawn = {
            key: next(numbers[key], None) for key in inspect.signature(lowering).parameters if key in numbers
        }
        functions.append(partial(lowering, op, **{key: n for key, n in drawn.items() if n is not None}))
    return functions


def _cell(
    op: Op,
    kind: str,
    functions: list[Callable[[Node], Node]],
    resets_after: bool,
    w: Array,
    r: Array,
    bias: Array | None = None,
) -> tuple[Cell, Step, Node, Node | None]:
    """The cell, its step, and the kernel and bias for its input. The two biases merge where they can."""
    order = _GATE_ORDER[kind]

    def ordered(array: Array) -> Array:
        return array.reshape(len(order), -1, *array.shape[1:])[order].reshape(array.shape).T

    biases = [] if bias is None else [ordered(half) for half in np.split(bias, 2)]
    if biases and not (kind == "GRU" and resets_after):
        biases = [biases[0] + biases[1]]
    offset, recurrent_bias, *_ = [*map(op.weights, biases), None, None]
    blocks = np.split(ordered(r), 3 if kind == "GRU" and not resets_after else 1, axis=1)
    activate, emit = functions[min(1, len(functions) - 1)], functions[-1]
    cell = Cell(op.b, activate, functions[0], [op.weights(block) for block in blocks], recurrent_bias, emit)
    steps = {
        "RNN": Cell.simple,
        "LSTM": Cell.lstm,
        "GRU": Cell.gru_reset_after if resets_after else Cell.gru_reset_before,
    }
    return cell, steps[kind], op.weights(ordered(w)), offset


def _first_states(op: Op, given: list[Tensor | None], way: int, shape: tuple[int, int]) -> list[Node]:
    """None at all if they are zero, which spares the first step its feedback."""
    states = [np.zeros(shape) if state is None else op.move(lambda i: i[way], state) for state in given]
    if any(state.shape != shape for state in states):
        raise op.error(f"needs initial states of shape {shape}; export the model again")
    return list(map(op.node, states)) if any(isinstance(s, Node) or s.any() for s in states) else []


LOWERINGS: dict[str, Lowering] = {kind: _recurrent(kind) for kind in _GATE_ORDER}
