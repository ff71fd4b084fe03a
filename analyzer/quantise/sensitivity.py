"""What the quantiser needs to know of a real graph: how large each signal is, and what its errors cost.

The costs are Gauss-Newton sensitivities: a small error in a signal reaches the outputs through the graph's
Jacobian, and distortion is quadratic in the outputs. One backward pass from random signs estimates them for all
signals at once, as Hutchinson's estimator does a trace.

The constants are empirical. The floors spend bits on what the calibration data does not show.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, evenly, with_history
from fdgen.analyzer.fixed.wiring import SIGNAL, read
from fdgen.analyzer.quantise.metric import Metric
from fdgen.analyzer.quantise.real import Affine, RealGraph, Stage

_LIMITS_PER_BIT = 4
LIMITS = 2.0 ** (
    np.arange(12, -29, -1) / _LIMITS_PER_BIT
)  # where to saturate: from 8 to 1/128 times the peak
LEAST_GAIN = 1e-60  # only keeps a division finite

# The size of the calibration data trades time and memory for the chance of missing a peak.
MAX_SAMPLES, _MIN_SAMPLES = 32768, 1024
_MAX_VALUES = 30_000_000  # signals times samples held at once
_WORTH_SINGLE = 200_000  # signals times samples; fewer are quick enough in double precision
_PROBES, _RUN = 256, 64  # samples on which single precision is tried, in runs of so many
_AT_ONCE = 1 << 17  # values that stay in cache
_LONG_RUN = 32  # samples in a row, from which copying whole runs is the quicker
_RARE = 0.1  # a sample weight below this marks an extreme

# Floors.
_TYPICAL_HARM = 0.8  # the quantile, over signals, of the harm of losing one
_LEAST_HARM = 1e-3  # as a share of that
_IDLE_GAIN = 1e-3  # of the median in the stage
_IDLE_PEAK = 1e-6  # of the greatest in the stage
_SILENT_PEAK = 0.02  # of a clamp's output, as a share of its input's peak
_LEAST_EMPHASIS = 0.1  # of a sample at which no gradient reaches a stage
_LEAST_CLIPPING_GAIN = 0.05  # at any sample, as a share of the signal's mean gain

# The model of saturation: what the largest samples show, and a power-law tail beyond them.
_TAIL = 2048  # samples
_RUNNERS_UP = 50  # the largest samples, from which the tail's exponent is estimated
_TAIL_EXPONENTS = 4, 16  # the least and the greatest that are believed
_UNSEEN_EXCESS = 0.02  # the squared excess of the next larger peak, as a share of the squared peak so far


@dataclass(frozen=True, eq=False)
class Calibration:
    """Training data for the quantiser. Nothing held out belongs here."""

    codes: Array  # the input signals as integers: (signals, time)
    valid: slice | Array  # the samples that count; the others only fill delay lines
    output_weights: Array | float = 1.0  # distortion is the mean square of the weighted output errors
    untouched: frozenset[int] = field(default_factory=frozenset)  # inputs that must reach the output exactly
    sample_weights: Array | None = None  # of the valid samples, with a mean of 1
    holds_extremes: bool = False  # its peaks are the greatest to expect, and none of them is to saturate
    settling: int = 0  # see `Wiring.run`

    @cached_property
    def rows(self) -> Array:
        return np.arange(self.codes.shape[1])[self.valid]

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self.rows)) if self.sample_weights is None else self.sample_weights

    def counted(self, values: Array) -> Array:
        """The valid samples of (rows, time)."""
        if isinstance(self.valid, slice):
            return values[:, self.valid]
        if len(self._runs) * _LONG_RUN > len(self.rows):
            return values.take(self.rows, axis=1)
        kept = np.empty((len(values), len(self.rows)), values.dtype)
        return np.concatenate([values[:, run] for run in self._runs], axis=1, out=kept)

    @cached_property
    def _runs(self) -> list[slice]:
        runs = np.split(self.rows, np.flatnonzero(np.diff(self.rows) != 1) + 1)
        return [slice(run[0], run[-1] + 1) for run in runs]


def calibration_length(graph: RealGraph, available: int) -> int:
    return min(
        available, graph.history + max(_MIN_SAMPLES, min(MAX_SAMPLES, _MAX_VALUES // graph.signal_count))
    )


def input_steps(graph: RealGraph) -> Array:
    return np.array([1 / port.scale for port in graph.inputs for _ in port.signals])


def precision(graph: RealGraph, inputs: Array) -> type:
    """In which to run the graph on these inputs. It is tried on runs from all over, and on each input's peak."""
    # Loadable sums can need every bit that a word has, and feedback takes as long in either precision.
    is_loadable = any(isinstance(stage, Affine) and stage.loadable for stage in graph.ops)
    if is_loadable or graph.phases[1] or graph.signal_count * inputs.shape[1] < _WORTH_SINGLE:
        return float
    peaks = np.abs(inputs[:_PROBES]).argmax(axis=1)
    rows = np.union1d(evenly(np.arange(inputs.shape[1]), _PROBES, _RUN), peaks)
    return graph.precision(inputs[:, with_history(rows, graph.memory)[0]])


class Sensitivity:
    """Float values and error gains on the calibration data.

    An error e in signal s adds `gain[s] * e**2` to the distortion.
    """

    def __init__(self, graph: RealGraph, data: Calibration, metric: Metric | None = None) -> None:
        """A graph that stands in for another is given the `metric` of that one."""
        self.graph, self.data = graph, data
        inputs = data.codes * input_steps(graph)[:, None]
        self.signals = graph.run(inputs, precision(graph, inputs), settling=data.settling)
        self.metric = metric or Metric(graph, self.signals, data.rows, data.output_weights, data.weights)
        self.totals: dict[int, Array] = {}  # each affine stage before its activation
        slopes = {}
        for index, stage in enumerate(graph.ops):
            if isinstance(stage, Affine):
                totals = stage.total(read(self.signals, stage.operands))
                self.totals[index] = data.counted(totals)
                slopes[index] = stage.slope(self.signals[graph.made_by(index)], totals.view)
        gradients = graph.gradients(self.signals, self.metric.probe(self.signals), slopes=slopes)
        self.importance = data.counted(np.square(gradients, out=gradients))  # the gain at each sample
        del gradients
        self.values = data.counted(self.signals)
        self.gain, self.peak = self.importance.mean(axis=1).astype(float), _peaks(self.values)
        self.total_gain: dict[int, Array] = {}
        self.emphasis: dict[int, Array] = {}  # how much each sample matters to a stage; the mean is 1
        # Some errors cancel to first order, as in the maximum that a softmax subtracts; large ones still harm.
        harm = (self.gain * self.spread**2)[graph.starts[0] :]
        self._least_harm = _LEAST_HARM * min(
            np.quantile(harm, _TYPICAL_HARM), harm[graph.output_signals - graph.starts[0]].max() or np.inf
        )
        self.gain[: graph.starts[0]] = self.peak[: graph.starts[0]] = 1  # not used: inputs have their formats
        for index, stage in enumerate(graph.ops):
            made = graph.made_by(index)
            self.peak[made] = np.maximum(self.peak[made], _IDLE_PEAK * self.peak[made].max() + 1e-30)
            self.gain[made] = self._floored(self.gain[made], self.values[made])
            if isinstance(stage, Affine):
                self._measure_affine(stage, index, data.counted(slopes.pop(index)))

    def _measure_affine(self, stage: Affine, index: int, slope: Array) -> None:
        made, totals = self.graph.made_by(index), self.totals[index]
        importance = self.importance[made] * slope * slope
        gain = self.total_gain[index] = self._floored(importance.mean(axis=1).astype(float), totals)
        if not stage.curve:  # a ReLU that never fires here still needs a usable step
            self.peak[made] = np.maximum(self.peak[made], _SILENT_PEAK * _peaks(totals))
        share = np.einsum("st,s->t", importance, 1 / gain / len(gain)) + _LEAST_EMPHASIS * self.data.weights
        self.emphasis[index] = share / share.mean()

    def _floored(self, gain: Array, values: Array) -> Array:
        """A channel that the calibration data leaves idle may still matter on other data."""
        energy = float(np.vecdot(values, values).mean()) / values.shape[1]
        return np.maximum(
            gain, _IDLE_GAIN * np.median(gain) + self._least_harm / (energy or 1.0) + LEAST_GAIN
        )

    def operands(self, stage: Stage) -> Array:
        """Their values at the valid samples."""
        return self.data.counted(read(self.signals, stage.operands))

    def held(self, stage: Affine) -> Array:
        """The columns whose weights must stay exactly as they are."""
        return stage.plain_terms | np.isin(stage.operands[:, SIGNAL], list(self.data.untouched))

    @cached_property
    def spread(self) -> Array:
        weights, spread = (self.data.weights / len(self.data.weights)).astype(self.values.dtype), []
        for some in np.array_split(self.values, -(-self.values.size // _AT_ONCE)):
            deviations = some - (some @ weights)[:, None]
            spread.append(np.square(deviations, out=deviations) @ weights)
        return np.sqrt(np.concatenate(spread, dtype=float))

    @cached_property
    def usual_peak(self) -> Array:
        """Of each signal, without the samples that stand for rare extremes."""
        return _peaks(self.values.compress(self.data.weights >= _RARE, axis=1))

    @cached_property
    def from_curve(self) -> Array:
        """Which signals a curve makes."""
        kinds = [False, *(bool(getattr(stage, "curve", None)) for stage in self.graph.ops)]
        return np.repeat(kinds, np.diff(self.graph.starts, prepend=0))

    @cached_property
    def clipping(self) -> Array:
        """The distortion from saturating each signal at each of LIMITS. Inputs have their formats, and get none."""
        clipping = np.zeros((self.graph.signal_count, len(LIMITS)))
        first, count = int(self.graph.starts[0]), max(1, _AT_ONCE // self.values.shape[1])
        for start in range(first, len(clipping), count):
            clipping[start : start + count] = self._clipping(slice(start, start + count))
        return clipping

    def _clipping(self, some: slice) -> Array:
        """With an allowance for peaks not yet seen."""
        size, samples, peak = np.abs(self.values[some]), self.values.shape[1], self.peak[some, None]
        tail = np.argpartition(-size, min(_TAIL, samples) - 1, axis=1)[:, :_TAIL]
        size = np.take_along_axis(size, tail, axis=1).astype(float)
        # A gradient tells of small errors only: a large one may cross a threshold where the gradient is nil.
        # The rare peaks of a curve, such as a reciprocal's, are safe to cut.
        floor = _LEAST_CLIPPING_GAIN * self.gain[some] * ~self.from_curve[some]
        importance = np.take_along_axis(self.importance[some], tail, axis=1)
        importance = importance + floor[:, None] * self.data.weights[tail]
        seen = peak**2 * _squared_excess(size / peak, importance) / samples
        top = size >= peak / 2
        unseen = np.sum(importance * top, axis=1, keepdims=True) / np.maximum(
            top.sum(axis=1, keepdims=True), 1
        )
        # How fast the chance of a larger peak falls, from how far the peak stands above the next largest.
        rank = min(size.shape[1], _RUNNERS_UP)
        standing = (peak + 1e-30) / (np.partition(size, -rank, axis=1)[:, -rank, None] + 1e-30)
        decay = np.clip(np.log(rank) / (np.log(standing) + 1e-9), *_TAIL_EXPONENTS)
        allowance = _UNSEEN_EXCESS * unseen * peak**2 / samples * np.minimum(LIMITS**-decay, 1)
        is_below_tail = LIMITS * peak < size.min(axis=1, keepdims=True) * (samples > _TAIL)
        return np.where(is_below_tail, np.inf, seen + allowance)


def _squared_excess(size: Array, weights: Array) -> Array:
    """For each row and each of LIMITS: the weighted sum of squares of what the sizes have above that limit."""
    # Each size is counted at the highest limit below it. At a lower one, its excess grows by the gap.
    above = np.ceil(_LIMITS_PER_BIT * np.log2(LIMITS[0] / np.maximum(size, LIMITS[-1])))
    place = np.clip(above, 0, len(LIMITS) - 1).astype(np.intp)
    excess = np.maximum(size - LIMITS[place], 0)
    place += len(LIMITS) * np.arange(len(size))[:, None]
    count, linear, square = (
        np.bincount(place.ravel(), terms.ravel(), len(size) * len(LIMITS)).reshape(len(size), -1)
        for terms in (weights, weights * excess, weights * excess**2)
    )
    gap = np.maximum(LIMITS[:, None] - LIMITS, 0)
    return square.cumsum(axis=1) + 2 * linear @ gap + count @ gap**2


def _peaks(values: Array) -> Array:
    return np.maximum(values.max(axis=1), -values.min(axis=1)).astype(float)
