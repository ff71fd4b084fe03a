"""Turning the loadable filter of a quantised design into one that can adapt.

The quantiser treats the filter as any loadable layer, which keeps its input whole and its weights unpruned. Here
it becomes the last op, which subtracts its exact sum from all that the frozen layers leave of rx.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.adaptation import TAP_BITS, TAP_MAX, Adaptation, filter_weights
from fdgen.analyzer.fixed.builder import FixedBuilder
from fdgen.analyzer.fixed.graph import (
    WIDE_REACH,
    WIDE_SHIFT,
    WORD_MAX,
    WORD_MIN,
    Dot,
    FixedGraph,
    Loadable,
    Requant,
    operand_ranges,
)
from fdgen.analyzer.fixed.tidy import without_dead_signals
from fdgen.analyzer.fixed.wiring import DELAY, DROP, SIGNAL, Port

LAYER = "adaptive filter"
# A tap can hold an echo of this many times the calibrated amplitude, and so many times its own calibrated value.
_ECHO_ROOM, _TAP_ROOM = 2.5, 2.0
_MOST_SHIFT = 14  # its power of two is a weight


@dataclass(frozen=True, eq=False)
class FilterOp:
    """A design without its filter, and what it takes to put that back."""

    design: FixedGraph  # its output is rx less the frozen part of the estimate
    inputs: Array  # operands: I at every delay, the newest first, and then Q
    taps: Array  # (taps + 1, 2), as `Adaptation` has them
    shift: int
    dc_bits: int

    @classmethod
    def of(cls, quantised: FixedGraph, input_rms: float, echo_rms: float) -> "FilterOp":
        """Both levels are in counts."""
        (index, op), inputs = _loadable(quantised), filter_inputs(quantised)
        rest, mixing = _split_result(quantised, index)
        weights = (op.weights / 2.0 ** op.operands[:, DROP])[:, _by_part_and_age(op)]
        (rr, ri), (ir, ii) = (mixing @ weights).reshape(2, 2, -1)
        low, high = operand_ranges(inputs, *quantised.ranges)
        excess = np.maximum(-low, high).sum() / (WIDE_REACH - 4 * WORD_MAX)
        inputs[:, DROP] = drop = max(0, math.ceil(math.log2(excess)))
        taps, rms = np.column_stack([rr + ii, ir - ri]) / 2 * 2**drop, input_rms / 2**drop
        greatest = max(_ECHO_ROOM * echo_rms / rms, _TAP_ROOM * np.abs(taps).max())
        shift = int(np.clip(math.log2(TAP_MAX / greatest), 0, _MOST_SHIFT))
        dc_bits = max(0, int(math.log2(rms)))
        # The old bias holds half a count, which rounded the filter's own sums. The new one needs the same.
        offset = mixing @ (op.requant.bias - 2.0**op.requant.shift / 2) - 0.5
        offset += [[1, -1], [1, 1]] @ taps.sum(axis=0) * (1 - 2.0**-drop) / 2  # for the bits that inputs drop
        whole = np.clip(np.round(np.vstack([taps, offset / 2**dc_bits]) * 2**shift), -TAP_MAX, TAP_MAX)
        ops = [*quantised.ops[:-1], rest]
        ops[index] = replace(
            op, loadable=None, weights=0 * op.weights
        )  # nothing reads it, so `graph` drops it
        return cls(replace(quantised, ops=tuple(ops)), inputs, whole.astype(np.int64), shift, dc_bits)

    def frozen_layers(self) -> FixedGraph:
        """With the filter's inputs as a further output."""
        inputs = Port("inputs", tuple(np.unique(self.inputs[:, SIGNAL]).tolist()))
        return without_dead_signals(replace(self.design, outputs=(*self.design.outputs, inputs)))

    def graph(self, probe: Dot | None = None, adaptation: Adaptation | None = None) -> FixedGraph:
        """Without the last two, the filter stays at its calibrated taps."""
        builder = FixedBuilder.for_rewriting(self.design)
        for op, start in zip(self.design.ops, self.design.starts):
            builder.copy(op, names=range(start, start + op.width))
        others = [*self.design.output_signals, *(builder.add(probe) if probe else ())]
        operands = np.vstack([self.inputs, np.outer(others, [1, 0, 0])])
        weights, bias = filter_weights(self.taps, self.dc_bits)
        weights = np.hstack([weights, np.eye(2, len(others), dtype=np.int64) << self.shift])
        mask = np.tile(np.arange(len(operands)) < len(self.inputs), (2, 1))
        ones, unit = np.ones(2, np.int64), np.full(2, 2.0**-self.shift)
        form = Loadable(
            mask,
            TAP_BITS,
            TAP_BITS + self.dc_bits,
            np.ones(len(operands)),
            unit,
            0 * unit,
            self.shift >= WIDE_SHIFT,
        )
        requant = Requant(bias, self.shift * ones, WORD_MIN * ones, WORD_MAX * ones)
        residual = builder.add(Dot(LAYER, operands, weights, requant, loadable=form, adaptation=adaptation))
        port = replace(self.design.outputs[0], signals=tuple(residual.tolist()))
        return without_dead_signals(builder.finish([port]))


def filter_inputs(quantised: FixedGraph) -> Array:
    """The operands of the loadable filter, whole and in the order of `FilterOp.inputs`."""
    op = _loadable(quantised)[1]
    return op.operands[_by_part_and_age(op)] * [1, 1, 0]


def _loadable(quantised: FixedGraph) -> tuple[int, Dot]:
    (found,) = ((index, op) for index, op in enumerate(quantised.ops) if isinstance(op, Dot) and op.loadable)
    return found


def _by_part_and_age(op: Dot) -> Array:
    return np.lexsort((op.operands[:, DELAY], op.operands[:, SIGNAL]))


def _split_result(quantised: FixedGraph, index: int) -> tuple[Dot, Array]:
    """The last op without the filter; and the counts of the estimate that a count of each filter sum gives."""
    last, made, op = quantised.ops[-1], quantised.made_by(index), quantised.ops[index]
    assert isinstance(last, Dot) and isinstance(op, Dot)
    reads = np.isin(last.operands[:, SIGNAL], range(made.start, made.stop))
    mixing = np.zeros((2, 2))
    for (signal, _, drop), column in zip(last.operands[reads], last.weights[:, reads].T):
        mixing[:, signal - made.start] -= column / 2.0 ** (drop + last.requant.shift)
    rest = replace(last, operands=last.operands[~reads], weights=last.weights[:, ~reads])
    return rest, mixing / 2.0**op.requant.shift
