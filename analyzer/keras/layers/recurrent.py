"""Recurrent layers, unrolled over their window, and the wrappers that go with them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.cells import Cell, Step, unroll
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.keras.call import Call, Lowering
from fdgen.analyzer.keras.layers.activations import activate
from fdgen.analyzer.keras.weights import RECURRENT_GATES
from fdgen.analyzer.keras.wiring import leaves

_KERAS1_GATE_ORDER = {"GRU": (0, 1, 2), "LSTM": (0, 2, 1, 3)}  # it saves an LSTM as i, c, f, o


def _recurrent(
    call: Call,
    x: Node,
    /,
    *given_states: Node,
    units: int,
    activation: Any = "tanh",
    recurrent_activation: Any = "sigmoid",
    use_bias: bool = True,
    reset_after: bool = False,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    stateful: bool = False,
    initial_state: Any = None,
) -> list[Node]:
    b, kind = call.b, call.layer.kind
    call.require_rank(x, 2)
    b.expect(operations=3 * x.shape[0])
    kernel, recurrent, *biases = _weights(call, x.shape[1], units, use_bias, reset_after)
    steps: dict[str, Step] = {
        "SimpleRNN": Cell.simple,
        "LSTM": Cell.lstm,
        "GRU": Cell.gru_reset_after if reset_after else Cell.gru_reset_before,
    }
    blocks = np.split(recurrent, 3, axis=1) if kind == "GRU" and not reset_after else [recurrent]
    feedback = [call.parameter(f"recurrent {i}", block) for i, block in enumerate(blocks)]
    weights, *offsets = (call.parameter(f"input {i}", array) for i, array in enumerate([kernel, *biases]))
    cell = Cell(
        b,
        lambda x: activate(call, x, activation),
        lambda x: activate(call, x, recurrent_activation),
        feedback,
        offsets[1] if len(offsets) > 1 else None,
    )

    given = [state for state in leaves([given_states, initial_state]) if state is not None]
    first = _first_states(call, given, [(units,)] * (2 if kind == "LSTM" else 1), stateful)
    bias = offsets[0] if offsets else None
    sequence, states = unroll(cell, steps[kind], x, weights, bias, first, go_backwards)
    if stateful:
        for state, value in zip(first, states):
            b.update(state, value)
    return [b.stack(sequence) if return_sequences else states[0], *(states if return_state else [])]


def _weights(call: Call, features: int, units: int, use_bias: bool, reset_after: bool) -> list[Array]:
    """The kernel, the recurrent kernel and up to two biases, with the gates side by side."""
    kind = call.layer.kind
    gates = RECURRENT_GATES[kind]
    if call.version == 1 and len(call.layer.weights) > 3:
        parts = call.weights(*[(features, units), (units, units), (units,)] * gates)
        return [np.concatenate([parts[3 * g + i] for g in _KERAS1_GATE_ORDER[kind]], -1) for i in range(3)]
    width = gates * units
    bias_shape = (2, width) if reset_after else (width,)
    kernel, recurrent, *bias = call.weights(
        (features, width), (units, width), bias_shape if use_bias else None
    )
    return [kernel, recurrent, *(np.atleast_2d(bias[0]) if bias else [])]


def _first_states(call: Call, given: list[Node], shapes: Sequence[tuple[int]], stateful: bool) -> list[Node]:
    if stateful:
        if given or call.layer in call.b.stateful:
            raise call.error("is stateful, yet is given a state or used twice; use it once, on its own state")
        call.b.stateful.add(call.layer)
        return [call.b.state(shape) for shape in shapes]
    if given and [state.shape for state in given] != shapes:
        raise call.error(f"needs initial states of shapes {shapes}, not {[state.shape for state in given]}")
    return given


def _bidirectional(
    call: Call, x: Node, /, *given_states: Node, merge_mode: str | None = "concat", initial_state: Any = None
) -> list[Node]:
    b = call.b
    given = [state for state in leaves([given_states, initial_state]) if state is not None]
    ahead, *ahead_states = call.run(call.layer.children[0], [x, *given[: len(given) // 2]])
    back, *back_states = call.run(call.layer.children[1], [x, *given[len(given) // 2 :]])
    if len(back.shape) == 2:
        back = b.take(back, np.s_[::-1])
    merges: dict[str | None, Callable[[], list[Node]]] = {
        "concat": lambda: [b.concatenate([ahead, back])],
        "sum": lambda: [b.add(ahead, back)],
        "mul": lambda: [b.mul(ahead, back)],
        "ave": lambda: [b.mul(b.add(ahead, back), 0.5)],
        None: lambda: [ahead, back],
    }
    return [*merges[merge_mode](), *ahead_states, *back_states]


def _time_distributed(call: Call, x: Node, /) -> Node:
    (inner,) = call.layer.children
    if inner.kind == "Dense" and len(x.shape) > 1:  # it already works step by step
        return call.run(inner, [x])[0]
    call.b.expect(operations=2 * x.shape[0])
    steps = [call.run(inner, [call.b.take(x, time)]) for time in range(x.shape[0])]
    if len(steps[0]) > 1:
        raise call.error("wraps a layer with several outputs; wrap one with a single output")
    return call.b.stack([step[0] for step in steps])


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(RECURRENT_GATES, _recurrent),
    "Bidirectional": _bidirectional,
    "TimeDistributed": _time_distributed,
}
