"""A fixed graph in the making, which the lowering of each kind of stage reads and adds to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.builder import FixedBuilder, SumT
from fdgen.analyzer.fixed.graph import WORD_MAX, WORD_MIN, Dot, FixedOp
from fdgen.analyzer.fixed.wiring import SIGNAL, read, read_at
from fdgen.analyzer.quantise.allocation import Formats
from fdgen.analyzer.quantise.formats import DoesNotFit, bit_lengths, code_bounds, unclamped
from fdgen.analyzer.quantise.platform import WORD_BITS, Platform
from fdgen.analyzer.quantise.real import Multiply
from fdgen.analyzer.quantise.sensitivity import Sensitivity
from fdgen.analyzer.quantise.thinning import importance_sample

_SPARE_ROWS = 32  # made at a time, for pre-adders
_LONG_FILTER_SAMPLES = 8192  # empirical: more take longer, and give a slightly better fit


class Draft:
    """The ops so far, and the codes that they give on the calibration data.

    The builder names each signal by its number in the real graph, which also indexes `formats`.
    """

    def __init__(self, sensitivity: Sensitivity, price: float, platform: Platform, formats: Formats) -> None:
        self.sensitivity, self.price, self.platform, self.formats = sensitivity, price, platform, formats
        self.graph = graph = sensitivity.graph
        self.builder = FixedBuilder(graph.inputs)
        factors = sum(len(stage.operands) for stage in graph.ops if isinstance(stage, Multiply))
        rows = graph.signal_count + factors + len(graph.fed_back)  # each factor may get a rounded copy
        self._codes = np.zeros((rows, sensitivity.signals.shape[1]), np.int16)
        self._codes[: graph.starts[0]] = sensitivity.data.codes
        self._spans = graph.spans(0, self._codes.shape[1])
        self._expect_feedback(graph.fed_back)
        self._is_output = np.isin(np.arange(graph.signal_count), graph.output_signals)
        self._is_read = np.zeros(graph.signal_count, bool)
        self._is_read[np.concatenate([stage.operands[:, SIGNAL] for stage in graph.ops])] = True
        weights = sensitivity.data.weights
        is_sampled = graph.has_long_filter and len(weights) > _LONG_FILTER_SAMPLES
        self._sample = importance_sample(weights, _LONG_FILTER_SAMPLES) if is_sampled else None

    def add(self, op: FixedOp, names: Sequence[int] = ()) -> Array:
        """`FixedBuilder.add`, which also runs the op unless no stage will read its codes."""
        numbers = self.builder.add(op, names)
        if (lacking := numbers[-1] + 1 + len(self.graph.fed_back) - len(self._codes)) > 0:
            # Expected feedback is found from the end.
            self._codes = np.insert(self._codes, [numbers[0]] * max(lacking, _SPARE_ROWS), 0, axis=0)
        if not names or self._is_read[names].any():
            for span in self._spans:
                self._codes[numbers, span] = op.apply(read(self._codes, op.operands, span))
        return numbers

    def add_sums(self, layer: str, operands: Array, weights: Array) -> tuple[Array, Array]:
        """Signals for sums that never saturate, and the low bits that each loses in order to fit a word."""
        zeros = np.zeros(len(weights), np.int64)
        op = Dot(layer, operands, weights, unclamped(zeros, zeros))
        least, greatest = op.sum_bounds(*self.builder.ranges(operands))
        shifts = np.maximum(bit_lengths(np.maximum(-least - 1, greatest).clip(0)) + 1 - WORD_BITS, 0)
        op = replace(op, requant=unclamped(zeros, shifts))
        return self.add(self.clamped(op, zeros + WORD_MIN, zeros + WORD_MAX)), shifts

    def codes(self, operands: Array) -> Array:
        """(operands, samples), over the samples to which weights are fitted."""
        data = self.sensitivity.data
        if self._sample is None:
            return data.counted(read(self._codes, operands))
        return read_at(self._codes, operands, data.rows[self._sample])

    def means(self, operands: Array, index: int) -> Array:
        """Of those codes, with a stage's emphasis."""
        rows, emphasis = self.sensitivity.data.rows, self.emphasis(index)
        rows = rows if self._sample is None else rows[self._sample]
        weights = np.bincount(rows, emphasis / len(rows), self._codes.shape[1])
        parts = [
            np.einsum("ot,t->o", read(self._codes, operands, span), weights[span]) for span in self._spans
        ]
        return np.sum(parts, axis=0)

    def totals(self, index: int) -> Array:
        """What an affine stage's sums should be, over the same samples."""
        totals = self.sensitivity.totals[index]
        return totals if self._sample is None else totals[:, self._sample]

    def emphasis(self, index: int) -> Array:
        """How much each of those samples matters to the stage. The mean is 1."""
        emphasis = self.sensitivity.emphasis[index]
        if self._sample is None:
            return emphasis
        emphasis = emphasis[self._sample] / np.sqrt(self.sensitivity.data.weights[self._sample])
        return emphasis / emphasis.mean()

    def bounds(self, made: slice) -> tuple[Array, Array]:
        """The codes at which these signals of the real graph saturate. An output has its whole word."""
        is_output = self._is_output[made]
        low, high = code_bounds(self.formats.limit[made], self.formats.step[made], self.platform)
        return np.where(is_output, WORD_MIN, low), np.where(is_output, WORD_MAX, high)

    def clamped(self, op: SumT, low: Array, high: Array) -> SumT:
        if (clamped := self.builder.clamped(op, low, high)) is None:
            raise DoesNotFit
        return clamped

    def _expect_feedback(self, signals: Array) -> None:
        """Until such a signal is made, its rounded float values stand in for it."""
        step = self.formats.step[signals]
        low, high = code_bounds(self.formats.limit[signals], step, self.platform)
        rounded = np.round(self.sensitivity.signals[signals] / step[:, None])
        self._codes[self.builder.expect(signals, low, high)] = np.clip(rounded, low[:, None], high[:, None])
