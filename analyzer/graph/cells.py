"""Recurrent cells. Gates lie side by side on the last axis: z, r, h in a GRU, and i, f, c, o in an LSTM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node, Tally

Step: TypeAlias = Callable[["Cell", Node, list[Node]], list[Node]]


@dataclass(frozen=True)
class Cell:
    """One step, from the projected input and the states. No states at all means that they are zero."""

    b: Builder
    activate: Callable[[Node], Node]
    gate: Callable[[Node], Node]
    recurrent: list[Node]  # one matrix, but one for each gate in a GRU that resets before it
    recurrent_bias: Node | None = None  # only a GRU that resets after the matrix has one
    activate_carry: Callable[[Node], Node] | None = None  # of an LSTM, if it is not `activate`

    def simple(self, x: Node, states: list[Node]) -> list[Node]:
        return [self.activate(self._with_feedback(x, states))]

    def lstm(self, x: Node, states: list[Node]) -> list[Node]:
        b = self.b
        admit, forget, candidate, emit = self._split(self._with_feedback(x, states), 4)
        carry = b.mul(self.gate(admit), self.activate(candidate))
        if states:
            carry = b.add(carry, b.mul(self.gate(forget), states[1]))
        return [b.mul(self.gate(emit), (self.activate_carry or self.activate)(carry)), carry]

    def gru_reset_after(self, x: Node, states: list[Node]) -> list[Node]:
        b, fed_back = self.b, self.recurrent_bias
        if states:
            product = b.matmul(states[0], self.recurrent[0])
            fed_back = product if fed_back is None else b.add(product, fed_back)
        keep, reset, candidate = self._split(x, 3)
        if fed_back is not None:
            back = self._split(fed_back, 3)
            keep, reset = b.add(keep, back[0]), b.add(reset, back[1])
            candidate = b.add(candidate, b.mul(self.gate(reset), back[2]))
        return self._blend(keep, candidate, states)

    def gru_reset_before(self, x: Node, states: list[Node]) -> list[Node]:
        b = self.b
        keep, reset, candidate = self._split(x, 3)
        if states:
            keep = b.add(keep, b.matmul(states[0], self.recurrent[0]))
            reset = b.add(reset, b.matmul(states[0], self.recurrent[1]))
            candidate = b.add(candidate, b.matmul(b.mul(self.gate(reset), states[0]), self.recurrent[2]))
        return self._blend(keep, candidate, states)

    def _blend(self, keep: Node, candidate: Node, states: list[Node]) -> list[Node]:
        b, keep = self.b, self.gate(keep)
        fresh = b.mul(b.sub(1.0, keep), self.activate(candidate))
        return [b.add(fresh, b.mul(keep, states[0])) if states else fresh]

    def _with_feedback(self, x: Node, states: list[Node]) -> Node:
        return self.b.add(x, self.b.matmul(states[0], self.recurrent[0])) if states else x

    def _split(self, x: Node, parts: int) -> list[Node]:
        width = x.shape[-1] // parts
        return [self.b.take(x, np.s_[..., i * width : (i + 1) * width]) for i in range(parts)]


def unroll(
    cell: Cell, step: Step, x: Node, kernel: Node, bias: Node | None, states: list[Node], backwards: bool
) -> tuple[list[Node], list[Node]]:
    """Run over the first axis of x: each step's output in the order computed, and the last states."""
    b, times, sequence = cell.b, range(x.shape[0])[:: -1 if backwards else 1], []
    for time in times:
        with b.scope(tally=None if time == times[-1] else Tally.EXECUTED):  # the paper counts one step
            projected = b.matmul(b.take(x, time), kernel)
            states = step(cell, projected if bias is None else b.add(projected, bias), states)
        sequence.append(states[0])
    return sequence, states
