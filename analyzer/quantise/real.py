"""The real graph: the float model, flattened into the stages that a fixed graph has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import Argmax
from fdgen.analyzer.fixed.wiring import SIGNAL, Wiring, read

_SINGLE_RANGE = 1e4  # of a value over a difference, within which single precision gives a slope to 0.1 %
# The rest are empirical, and trade time for accuracy.
_SETTLINGS = 32, 128  # samples within which feedback may forget its past
_SETTLED = 1e-7  # of a signal's peak: far below one count of a 16-bit word
_MAX_SWEEPS = 24  # samples through which a gradient follows feedback: truncated backpropagation through time
_SLOPE_REACH = 0.01  # of its input's deviation, either side, over which a curve's slope is taken
_SLOPE_REACH_TO_ZERO = 0.1  # at most, of the way to zero, for an input that is never negative
_SLOPE_PROBES = 1024  # samples that give that deviation, at least
_SINGLE_ERROR = 0.02  # counts by which single precision may move an output
_SINGLE_PEAKS = 1e-8, 1e8  # within which the squares of signals and of their gradients fit single precision
_LONG_FILTER = 192  # taps

NEXT_TO_NOTHING = 1e-20  # stands for a loadable weight of zero, which would count as absent


@dataclass(frozen=True, eq=False)
class Affine:
    """curve(clamp(weights @ operands + bias)). A weight of zero is absent, and stays so."""

    layer: str
    operands: Array
    weights: Array
    bias: Array
    low: float = -np.inf
    high: float = np.inf
    curve: Callable[[Array], Array] | None = None
    loadable: bool = False
    spares_multipliers: bool = False
    is_output_filter: bool = False  # see `Platform.output_filters`
    slope_at_value: Callable[[Array], Array] | None = (
        None  # the curve's derivative, where its value tells that
    )

    @property
    def plain_terms(self) -> Array:
        """Where multipliers are to be spared: the columns that are only added or subtracted."""
        return (
            np.isin(self.weights, (-1, 0, 1)).prod(axis=0) * (self.spares_multipliers and not self.curve) > 0
        )

    @property
    def width(self) -> int:
        return len(self.weights)

    @property
    def is_linear(self) -> bool:
        return not self.curve and self.low == -np.inf and self.high == np.inf

    def total(self, x: Array) -> Array:
        """In the precision of the operands, if that is single."""
        precision = np.float32 if x.dtype == np.float32 else np.float64
        total = self.weights.astype(precision, copy=False) @ x
        total += self.bias.astype(precision, copy=False)[:, None]
        return total

    def activate(self, total: Array) -> Array:
        if self.curve:
            return self.curve(total)
        return total if self.is_linear else total.clip(float(self.low), float(self.high))

    def apply(self, x: Array) -> Array:
        return self.activate(self.total(x))

    def slope(self, value: Array, totals: Callable[[], Array]) -> Array:
        """Of the activation, where it gave `value`. The totals are asked for only if that does not tell."""
        if not self.curve:
            return (value > float(self.low)) & (value < float(self.high))
        if self.slope_at_value:
            return self.slope_at_value(value)
        total = totals()
        # A wide difference, so that a step is seen to depend on its input.
        precision, low, high = total.dtype, total.min(axis=1, keepdims=True), total.max(axis=1, keepdims=True)
        some = total[:, :: max(1, total.shape[1] // _SLOPE_PROBES)]
        reach = _SLOPE_REACH * some.std(axis=1, keepdims=True) + 1e-12
        if low.min() >= 0:  # roots and reciprocals: stay on their side of zero
            reach = np.minimum(reach, _SLOPE_REACH_TO_ZERO * total + 1e-12)
        # Single precision is several times as quick.
        working = np.float32 if (np.maximum(-low, high) < _SINGLE_RANGE * reach).all() else np.float64
        total, reach = total.astype(working, copy=False), reach.astype(working, copy=False)
        rise = (self.curve(total + reach) - self.curve(total - reach)).astype(precision, copy=False)
        rise *= 0.5 / reach.astype(precision, copy=False)
        return rise


@dataclass(frozen=True, eq=False)
class Multiply:
    """The first half of the operands times the second half."""

    layer: str
    operands: Array

    @property
    def width(self) -> int:
        return len(self.operands) // 2

    def apply(self, x: Array) -> Array:
        return x[: self.width] * x[self.width :]


@dataclass(frozen=True, eq=False)
class Rom:
    """Column `strides @ operands` of a table. The operands are whole numbers."""

    layer: str
    operands: Array
    strides: Array
    table: Array  # (width, entries)

    @property
    def width(self) -> int:
        return len(self.table)

    def apply(self, x: Array) -> Array:
        return self.table.take((self.strides @ x).astype(int), axis=1, mode="clip")


Stage: TypeAlias = Affine | Multiply | Rom | Argmax


@dataclass(frozen=True, eq=False)
class RealGraph(Wiring[Stage]):
    @property
    def weight_count(self) -> int:
        return sum(int(np.count_nonzero(stage.weights)) for stage in self.ops if isinstance(stage, Affine))

    @property
    def has_long_filter(self) -> bool:
        """Whether a stage reads one signal at so many delays that the quantiser must bound its work.

        Work grows with the taps times the samples, and a long filter needs many samples to test it.
        """
        return any(np.bincount(stage.operands[:, SIGNAL]).max(initial=0) > _LONG_FILTER for stage in self.ops)

    def scaled(self, inputs: Sequence[float], outputs: Sequence[float]) -> "RealGraph":
        """The same graph, with these counts per unit at its ports."""
        ins, outs = (
            tuple(replace(port, scale=scale) for port, scale in zip(ports, scales))
            for ports, scales in ((self.inputs, inputs), (self.outputs, outputs))
        )
        return RealGraph(ins, self.ops, outs)

    def settling(self, inputs: Array) -> int:
        """Within how many samples feedback forgets its past, on these inputs; 0 if it takes long, or has none."""
        if not self.phases[1]:
            return 0
        exact = self.run(inputs, float)
        tolerance = _SETTLED * np.abs(exact).max(axis=1, keepdims=True)
        fits = (n for n in _SETTLINGS if (np.abs(self.run(inputs, float, n) - exact) <= tolerance).all())
        return next(fits, 0)

    def precision(self, inputs: Array) -> type:
        """Single, which is several times as quick, if on these inputs it is as good as double to a 16-bit word."""
        exact = self.run(inputs, float)
        peaks = np.maximum.reduceat(np.abs(exact).max(axis=1), [0, *self.starts[:-1]])
        if not ((peaks == 0) | ((peaks > _SINGLE_PEAKS[0]) & (peaks < _SINGLE_PEAKS[1]))).all():
            return float
        scales = np.array([port.scale for port in self.outputs for _ in port.signals])
        error = self.run(inputs, np.float32)[self.output_signals] - exact[self.output_signals]
        return np.float32 if (np.sqrt(np.mean(error**2, axis=1)) * scales <= _SINGLE_ERROR).all() else float

    def gradients(
        self,
        signals: Array,
        seed: Array,
        visit: Callable[[int, Array, Array], None] | None = None,
        slopes: Mapping[int, Array] | None = None,
    ) -> Array:
        """The derivative of `sum(seed * signals)` by each signal at each time. It may take the place of `seed`.

        `visit` is shown each affine stage's number, its operands, and the derivative by its totals.
        `slopes` are those of the stages' activations, where they are known already.
        """
        before, inside, after = self.phases
        known, pending = dict(slopes or {}), seed
        totals = {index: np.zeros_like(seed[self.made_by(index)]) for index in inside}

        def slope(index: int, stage: Affine, x: Array | None) -> Array:
            if index in known:
                return known[index]
            found = stage.slope(
                signals[self.made_by(index)],
                lambda: stage.total(read(signals, stage.operands) if x is None else x),
            )
            return known.setdefault(index, found) if index in totals else found

        def pass_back(index: int, arrived: Array, x: Array | None) -> None:
            stage = self.ops[index]
            if isinstance(stage, Affine):
                arrived = arrived if stage.is_linear else arrived * slope(index, stage, x)
                if visit and x is not None:
                    visit(index, x, arrived)
                inner = stage.operands[:, SIGNAL] >= self.starts[0]  # the inputs' gradients are of no use
                _send_back(
                    pending, stage.operands[inner], stage.weights.T[inner].astype(seed.dtype) @ arrived
                )
            elif isinstance(stage, Multiply):
                factors = read(signals, stage.operands).reshape(2, stage.width, -1)
                _send_back(pending, stage.operands, (factors[::-1] * arrived).reshape(2 * stage.width, -1))

        def shown(index: int) -> Array | None:
            stage = self.ops[index]
            return read(signals, stage.operands) if visit and isinstance(stage, Affine) else None

        for index in reversed(after):
            pass_back(index, pending[self.made_by(index)], shown(index))
        for _ in range(_MAX_SWEEPS):
            for index in reversed(inside):
                arrived = pending[self.made_by(index)].copy()
                pending[self.made_by(index)] = 0
                totals[index] += arrived
                pass_back(index, arrived, None)
        for index, total in totals.items():
            pending[self.made_by(index)] += total
            if visit and isinstance(stage := self.ops[index], Affine):
                x = read(signals, stage.operands)
                visit(index, x, total * slope(index, stage, x))
        for index in reversed(before):
            pass_back(index, pending[self.made_by(index)], shown(index))
        return pending


def _send_back(pending: Array, operands: Array, gradients: Array) -> None:
    """Neighbouring signals at one delay are taken together."""
    rows, first, samples = operands.tolist(), 0, pending.shape[1]
    for end, (last, delay, _) in enumerate(rows, 1):
        if end == len(rows) or rows[end][:2] != [last + 1, delay]:
            pending[rows[first][0] : last + 1, : max(samples - delay, 0)] += gradients[first:end, delay:]
            first = end
