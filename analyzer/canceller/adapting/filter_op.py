"""Turning the loadable filter of a quantised design into one that can adapt.

The quantiser treats the filter as any loadable layer, which keeps its input whole and its weights unpruned. Here
it becomes the last op, which subtracts its exact sum from all that the frozen layers leave of rx.
"""

from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.adaptation import TAP_MAX, Adaptation, filter_weights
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
from fdgen.analyzer.fixed.wiring import DELAY, DROP, SIGNAL

LAYER = "adaptive filter"
# A tap can hold an echo of this many times the calibrated amplitude, and so many times its own calibrated value.
_ECHO_ROOM, _TAP_ROOM = 2.5, 2.0
_MOST_SHIFT = 14  # its power of two is a weight
_TAP_BITS = TAP_MAX.bit_length() + 1


@dataclass(frozen=True, eq=False)
class FilterOp:
    """A design without its filter, and what it takes to put that back."""

    design: FixedGraph  # its output is rx less the frozen part of the estimate
    inputs: Array  # operands: I at every delay, the newest first, and then Q
    taps: Array  # (taps + 1, 2), as `Adaptation` has them
    shift: int
    dc_bits: int

    @classmethod
    def of(cls, quantised: FixedGraph, echo_gain: float, input_share: float) -> "FilterOp":
        """`echo_gain` is the echo's RMS in counts. The filter's input has `input_share` of its range as its RMS."""
        ((index, op),) = (
            (n, op) for n, op in enumerate(quantised.ops) if isinstance(op, Dot) and op.loadable
        )
        last, made = quantised.ops[-1], quantised.made_by(index)
        assert isinstance(last, Dot)
        reads = (last.operands[:, SIGNAL] >= made.start) & (last.operands[:, SIGNAL] < made.stop)
        mixing = np.zeros((2, 2))  # counts of the estimate, for a count of each of the filter's sums
        for (signal, _, drop), column in zip(last.operands[reads], last.weights[:, reads].T):
            mixing[:, signal - made.start] -= column / 2.0 ** (drop + last.requant.shift)
        mixing /= 2.0**op.requant.shift
        order = np.lexsort((op.operands[:, DELAY], op.operands[:, SIGNAL]))
        inputs, length = op.operands[order] * [1, 1, 0], len(order) // 2
        (rr, ri), (ir, ii) = (mixing @ (op.weights / 2.0 ** op.operands[:, DROP])[:, order]).reshape(2, 2, -1)
        low, high = operand_ranges(inputs, *quantised.ranges)
        reach = int(np.maximum(-low, high).max())
        inputs[:, DROP] = drop = max(0, int(np.ceil(np.log2(2 * length * reach / (WIDE_REACH - 2**17)))))
        taps, rms = np.column_stack([rr + ii, ir - ri]) / 2 * 2**drop, input_share * reach / 2**drop
        greatest = max(_ECHO_ROOM * echo_gain / rms, _TAP_ROOM * np.abs(taps).max())
        shift = int(np.clip(np.log2(TAP_MAX / greatest), 0, _MOST_SHIFT))
        dc_bits = max(0, int(np.log2(rms)))
        # What the filter's bias adds, less the half count that rounded its sums, and with half a count for these.
        offset = mixing @ (op.requant.bias - 2.0**op.requant.shift / 2) - 0.5
        whole = np.vstack([taps, offset / 2**dc_bits]) * 2**shift
        rest = replace(last, operands=last.operands[~reads], weights=last.weights[:, ~reads])
        # Its weights are gone, so `without_dead_signals` may drop the filter once nothing reads it.
        ops = [
            replace(op, loadable=None, weights=0 * op.weights) if n == index else one
            for n, one in enumerate(quantised.ops)
        ]
        design = replace(quantised, ops=(*ops[:-1], rest))
        return cls(
            design, inputs, np.clip(np.round(whole), -TAP_MAX, TAP_MAX).astype(np.int64), shift, dc_bits
        )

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
            _TAP_BITS,
            _TAP_BITS + self.dc_bits,
            np.ones(len(operands)),
            unit,
            0 * unit,
            self.shift >= WIDE_SHIFT,
        )
        requant = Requant(bias, self.shift * ones, WORD_MIN * ones, WORD_MAX * ones)
        residual = builder.add(Dot(LAYER, operands, weights, requant, loadable=form, adaptation=adaptation))
        port = replace(self.design.outputs[0], signals=tuple(residual.tolist()))
        return without_dead_signals(builder.finish([port]))
