"""The update of an adaptive filter. `Tracker` defines the bits that every kernel must produce.

It is a block, delayed, sign-error LMS-Newton update with a variable step:

1. Through each block, the signs of the residual are correlated with the filter's inputs. That is the gradient.
   Since only signs count, no far-end signal, clipping or garbage can move a tap by more than a step.
2. A matrix whitens the gradient, so that weak parts of the spectrum converge as fast as strong ones. The level of
   a *probe*, a filter that rejects the calibrated spectrum, picks a milder matrix for any other signal.
3. The step grows while the gradient agrees with the last one that has had its effect, and shrinks when it does
   not. Two ceilings keep the loop stable on any signal: that of normalised LMS, and Polyak's.
4. The new taps take effect from the block after next, which leaves hardware a whole block to work them out.

The filter is the graph's last op. Its operands are I at every delay, the newest first, and Q likewise; then the
I and Q from which it subtracts; and last the probe, which has no weight.

The DC offset is one more tap, the last, whose input is a constant. Taps and gradients are (re, im) pairs.
"""

from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array

INPUT_BITS = 12  # of I + Q and I - Q, as the correlator takes them
GRADIENT_BITS = 16
TAP_BITS = 16
TAP_MAX = 2 ** (TAP_BITS - 1) - 1
TAP_FRACTION = 12  # bits kept below a tap's lowest
OCTAVE_BITS, OCTAVES, UNITY_OCTAVE = 5, 32, 21  # a step is 2^(octave - UNITY_OCTAVE)
STEP_FRACTION = 8  # bits of the step's logarithm below an octave
DIRECTION_DROP, DIRECTION_BITS = 8, 18  # of the whitened gradient, where it only steers the step
# Agreement is a correlation, from -64 to 64, by how many half octaves it lies below 1. The step's logarithm gains
# that much, or loses a quarter more: without evidence the step sinks.
AGREEMENTS = (*(round(64 * 2 ** (-n / 2)) for n in range(15)), 0)
TREND_SHIFT = 3  # the trend is the agreement, summed over about 2^TREND_SHIFT blocks
SURGE_TREND, SURGE = 192, 128  # from this trend up the channel has changed, and the step gains that much more
FREEZE, RESTORE, OCTAVE_SHIFT = 1, 2, 8  # in the control word


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The constants of an update. Levels are in half octaves, as `level` gives them."""

    block: int  # samples, a power of two
    stride: int  # only the last of every so many samples is correlated and measured
    drop: int  # bits that I + Q and I - Q lose on their way to the correlator
    dc_bits: int  # the input of the DC tap is 2^dc_bits
    taps: Array  # as calibrated: (taps + 1, 2), the newest first
    whiteners: Array  # (choices, taps + 1, taps + 1, 2), the strongest first
    limits: Array  # the probe's level over the input's, from which each milder whitener takes over
    idle_level: int  # of the input: below it nothing moves
    least_level: int  # of the input, as far as the ceiling on the step is concerned
    # The step is at most so many half octaves above residual / input^2, and above residual / (gradient . direction).
    normalised_ceiling: int
    polyak_ceiling: int
    first_octave: int
    least_octave: int

    @property
    def length(self) -> int:
        return len(self.taps) - 1

    @property
    def terms(self) -> int:
        """In each sum over a block."""
        return self.block // self.stride

    @property
    def gradient_shift(self) -> int:
        return gradient_shift(self.terms)

    @property
    def matrices(self) -> Array:
        """The whiteners as real matrices, on interleaved (re, im) vectors."""
        re, im = np.moveaxis(self.whiteners, -1, 0)
        return np.kron(re, [[1, 0], [0, 1]]) + np.kron(im, [[0, -1], [1, 0]])


@dataclass(frozen=True)
class Control:
    """What the user may change. The update reads it at the end of each block."""

    freeze: bool = False
    restore: bool = False  # the calibrated taps, once
    octave: int = 0  # a fixed step; 0 lets it vary

    @property
    def word(self) -> int:
        return FREEZE * self.freeze | RESTORE * self.restore | self.octave << OCTAVE_SHIFT


def gradient_shift(terms: int) -> int:
    """The bits that a sum of so many inputs drops to fit a gradient."""
    return INPUT_BITS + terms.bit_length() - 1 - GRADIENT_BITS


def filter_weights(taps: Array, dc_bits: int) -> tuple[Array, Array]:
    """The weights of the filter's I and then its Q inputs, and its biases. The estimate is subtracted."""
    re, im = taps[:-1].T
    return -np.array([np.concatenate([re, -im]), np.concatenate([im, re])]), -taps[-1] << dc_bits


def level(total: int) -> int:
    """Twice the position of the leading one, plus the bit after it; 0 below 2."""
    place = total.bit_length() - 1
    return 2 * place + (total >> place - 1 & 1) if place > 0 else 0


def agreement(gap: int, is_negative: bool) -> tuple[int, int]:
    """For a correlation that many half octaves below 1: its value, and what the step's logarithm gains by it."""
    size = AGREEMENTS[min(max(gap, 0), len(AGREEMENTS) - 1)]
    return (-size, -size - (size >> 2)) if is_negative else (size, size)


def magnitudes(*words: Array) -> Array:
    """A cheap measure of size: the one's complement magnitudes, joined bit by bit."""
    return np.bitwise_or.reduce([np.where(x < 0, ~x, x) for x in words])


def correlator_inputs(re: Array, im: Array, drop: int) -> Array:
    """I + Q and I - Q. A complex sign times a sample has one of these, or its negative, for each part."""
    return np.array([re + im, re - im]) >> drop


class Tracker:
    """The state of an update. `taps` are those in force, for the block that `end_block` will next be given."""

    def __init__(self, law: Adaptation) -> None:
        self.law, self._matrices = law, law.matrices
        self.taps = self._coming = law.taps
        self._freeze, self._restore, self._octave = False, False, 0
        self._remainder = np.zeros(law.taps.size, np.int64)
        self._choice = self._whitener(0)  # by the last block alone, which at first is silence
        self._start()

    def control(self, control: Control) -> None:
        self._freeze, self._octave = control.freeze, control.octave
        self._restore |= control.restore

    def end_block(self, operands: Array, residual: Array) -> None:
        """The filter's operands and its result over a block, with time as the last axis."""
        law, used = self.law, slice(self.law.stride - 1, None, self.law.stride)
        (re, im), probe = operands[:-3].astype(np.int64).reshape(2, law.length, -1), operands[-1]
        dc = np.full((1, law.terms), 1 << law.dc_bits)
        inputs = correlator_inputs(np.vstack([re[:, used], dc]), np.vstack([im[:, used], 0 * dc]), law.drop)
        gradient = self._gradient(inputs, residual[:, used])
        sent, rejected, left = (
            level(int(magnitudes(*words).sum())) for words in (inputs[:, 0], [probe[used]], residual[:, used])
        )
        # The edge of an OFDM symbol leaks for a moment, and is just what the strongest whitener is for.
        earlier, self._choice = self._choice, self._whitener(rejected - sent)
        if self._restore:
            self._restore = False
            self._start()
        elif not self._freeze and sent >= law.idle_level:
            direction = self._matrices[min(earlier, self._choice)] @ gradient
            self._move(direction)
            self._vary_step(gradient, direction, sent, left)
        self.taps, self._coming = self._coming, (self._fine >> TAP_FRACTION).reshape(-1, 2)

    def _whitener(self, excess: int) -> int:
        return int((excess >= self.law.limits).sum())

    def _start(self) -> None:
        self._fine = self.law.taps.ravel() << TAP_FRACTION | 1 << TAP_FRACTION - 1
        self._step, self._trend = self.law.first_octave << STEP_FRACTION, 0
        self._past = [0 * self._fine] * 2  # the last two gradients that moved the taps

    def _gradient(self, inputs: Array, residual: Array) -> Array:
        """The sum of sign(residual) * conj(input), with half a count added to each input for what it dropped.

        The bits shifted out join the next block's sum. So no rounding has a bias, which would make taps drift.
        """
        (total, difference), (re, im) = 2 * inputs + 1, np.where(residual < 0, -1, 1)
        alike, unlike = (re + im) // 2, (re - im) // 2
        sums = np.column_stack([total @ alike + difference @ unlike, difference @ alike - total @ unlike])
        gradient, self._remainder = np.divmod(
            sums.ravel() // 2 + self._remainder, 1 << self.law.gradient_shift
        )
        return gradient

    def _vary_step(self, gradient: Array, direction: Array, sent: int, left: int) -> None:
        law, most = self.law, 1 << DIRECTION_BITS - 1
        coarse = (
            np.clip(direction >> DIRECTION_DROP, -most, most - 1) | 1
        )  # odd, so that its error has no bias
        own, shared = int(gradient @ coarse), int(self._past[0] @ coarse)
        self._past = [self._past[1], gradient]
        own_level, shared_level = (level(~x if x < 0 else x) for x in (own, shared))
        agreed, nudge = agreement(own_level - shared_level, shared < 0)
        step = self._step + nudge + SURGE * (self._trend >= SURGE_TREND)
        self._trend += agreed - (self._trend >> TREND_SHIFT)
        ceiling = min(law.normalised_ceiling - 2 * max(sent, law.least_level), law.polyak_ceiling - own_level)
        highest = (min(left + ceiling >> 1, OCTAVES - 1) + 1 << STEP_FRACTION) - 1
        self._step = max(min(step, highest), law.least_octave << STEP_FRACTION)

    def _move(self, direction: Array) -> None:
        """A tap that would leave its range stays where it is."""
        octave = self._octave or self._step >> STEP_FRACTION
        moved = self._fine + ((direction << octave) + (1 << UNITY_OCTAVE - 1) >> UNITY_OCTAVE)
        self._fine = np.where(np.abs(moved >> TAP_FRACTION) <= TAP_MAX, moved, self._fine)
