"""The fixed graph. The `apply` methods here define the bits that every kernel must produce.

Every signal and weight fits 16 bits, and every sum 32 (a wide one, two halves of 32). `FixedGraph` proves that
for all inputs when it is made, from the range that each op's saturation enforces, so no back end can overflow.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, TypeGuard

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.adaptation import Adaptation, Control, Tracker, filter_weights
from fdgen.analyzer.fixed.wiring import DELAY, DROP, SIGNAL, Wiring, read

WORD_MIN, WORD_MAX = -(2**15), 2**15 - 1
SUM_MAX = 2**31 - 1
MAX_FRACTION_BITS = 14
# A wide sum is exact beyond 32 bits: a CPU adds up the high and the low bytes of its weights apart. Within
# these limits both halves fit 32 bits, and the low one is needed only from its ninth bit up.
WIDE_REACH = 96 * 2**15  # the magnitudes of its operands, added up
WIDE_BIAS_BITS, WIDE_SHIFT = 31, 8
_TERMS = 128  # of a sum that the reference adds up at a time, to stay in cache
_SINGLE_MAX = 2**24  # single precision holds every integer up to this
_MANY = 1 << 15  # operand values, for which it pays to find out whether that is enough


@dataclass(frozen=True, eq=False)
class Requant:
    """The only rounding and saturation, per channel: add, shift right (towards minus infinity), clamp.

    Rounding to nearest is half a step inside `bias`. A ReLU is a `low` of zero.
    """

    bias: Array
    shift: Array
    low: Array
    high: Array

    def apply(self, total: Array) -> Array:
        code = total + self.bias[:, None]
        code >>= self.shift[:, None]
        return np.minimum(np.maximum(code, self.low[:, None], out=code), self.high[:, None], out=code)


@dataclass(frozen=True, eq=False)
class Table:
    """A function per channel, of a code from zero up: its high bits pick an entry, its low bits interpolate."""

    base: Array  # (channels, entries)
    slope: Array  # the rise over one whole entry
    fraction_bits: Array

    def apply(self, code: Array) -> Array:
        bits, first = self.fraction_bits[:, None], np.arange(len(code))[:, None] * self.base.shape[1]
        entry, fraction = (code >> bits) + first, code & (1 << bits) - 1
        return self.base.take(entry) + (self.slope.take(entry) * fraction >> bits)

    def bounds(self) -> tuple[Array, Array]:
        bits = self.fraction_bits[:, None]
        last = self.base + (self.slope * ((1 << bits) - 1) >> bits)
        return np.minimum(self.base, last).min(axis=1), np.maximum(self.base, last).max(axis=1)


@dataclass(frozen=True, eq=False)
class Loadable:
    """The weights under `mask`, and the biases, may be replaced by any two's complement values of these widths."""

    mask: Array
    weight_bits: int
    bias_bits: int
    # What the integers mean: per count of each operand; per count of each channel's sum, and at a sum of zero.
    operand_steps: Array
    unit: Array
    origin: Array
    wide: bool = False


@dataclass(frozen=True, eq=False)
class Dot:
    """table(requant(weights @ operands)). The sum is exact."""

    layer: str
    operands: Array
    weights: Array  # (channels, operands)
    requant: Requant
    table: Table | None = None
    loadable: Loadable | None = None
    # (channels, 2): whether the float model too is level beyond the low and the high clamp, as a ReLU is below
    # zero. Reaching such an end is no saturation. It has no bearing on the result.
    level_ends: Array | None = None
    adaptation: Adaptation | None = None  # it rewrites the loadable weights

    @cached_property
    def present(self) -> Array:
        """Which weights are, or may become, other than zero."""
        return (self.weights != 0) | (self.loadable.mask if self.loadable else False)

    @property
    def bias_bounds(self) -> tuple[Array, Array]:
        if not self.loadable:
            return self.requant.bias, self.requant.bias
        limit = np.full(self.width, 1 << self.loadable.bias_bits - 1)
        return -limit, limit - 1

    @property
    def width(self) -> int:
        return len(self.weights)

    def apply(self, x: Array) -> Array:
        # Floats hold these sums exactly, and multiply far faster than NumPy's integers.
        is_small = x.size > _MANY and (np.abs(self.weights) @ _peaks(x)).max(initial=0) <= _SINGLE_MAX
        exact = np.float32 if is_small else np.float64
        weights = self.weights.astype(exact)
        total = weights[:, :_TERMS] @ x[:_TERMS].astype(exact)
        for start in range(_TERMS, len(x), _TERMS):
            total += weights[:, start : start + _TERMS] @ x[start : start + _TERMS].astype(exact)
        code = self.requant.apply(total.astype(np.int64))
        return self.table.apply(code) if self.table else code

    def with_taps(self, taps: Array) -> "Dot":
        assert self.adaptation
        weights, bias = filter_weights(taps, self.adaptation.dc_bits)
        whole = np.hstack([weights, self.weights[:, weights.shape[1] :]])
        return replace(self, weights=whole, requant=replace(self.requant, bias=bias))

    def sum_bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The least and greatest sum, given the same of the operands, for any weights that may be loaded."""
        frozen, free = self.weights, np.zeros(self.width, np.int64)
        if form := self.loadable:
            frozen, free = frozen * ~form.mask, form.mask @ np.maximum(-low, high) << form.weight_bits - 1
        rising, falling = np.maximum(frozen, 0), np.minimum(frozen, 0)
        return rising @ low + falling @ high - free, rising @ high + falling @ low + free

    def bounds(self) -> tuple[Array, Array]:
        return self.table.bounds() if self.table else (self.requant.low, self.requant.high)


@dataclass(frozen=True, eq=False)
class Product:
    """requant(left * right): the first half of the operands times the second half."""

    layer: str
    operands: Array
    requant: Requant

    @property
    def width(self) -> int:
        return len(self.operands) // 2

    @property
    def bias_bounds(self) -> tuple[Array, Array]:
        return self.requant.bias, self.requant.bias

    def apply(self, x: Array) -> Array:
        return self.requant.apply(x[: self.width].astype(np.int64) * x[self.width :])

    def sum_bounds(self, low: Array, high: Array) -> tuple[Array, Array]:
        n = self.width
        corners = np.array([a[:n] * b[n:] for a in (low, high) for b in (low, high)])
        square = (self.operands[:n] == self.operands[n:]).all(axis=1)
        return np.where(square, 0, corners.min(axis=0)), corners.max(axis=0)

    def bounds(self) -> tuple[Array, Array]:
        return self.requant.low, self.requant.high


@dataclass(frozen=True, eq=False)
class Argmax:
    """The position of the greatest operand. The lowest position wins a tie."""

    layer: str
    operands: Array

    @property
    def width(self) -> int:
        return 1

    def apply(self, x: Array) -> Array:
        return x.argmax(axis=0)[None]

    def bounds(self) -> tuple[Array, Array]:
        return np.array([0]), np.array([len(self.operands) - 1])


FixedOp: TypeAlias = Dot | Product | Argmax


@dataclass(frozen=True, eq=False)
class Unrolling:
    """Where a graph that takes several samples at once came from. See `unrolling.py`."""

    source: "FixedGraph"
    numbers: Array  # (lanes, signals of the source)

    def operands(self, operands: Array, lane: int) -> Array:
        """Those of the source, as that lane reads them."""
        clocks, lanes = np.divmod(lane - operands[:, DELAY], len(self.numbers))
        return np.column_stack([self.numbers[lanes, operands[:, SIGNAL]], -clocks, operands[:, DROP]])


@dataclass(frozen=True, eq=False)
class FixedGraph(Wiring[FixedOp]):
    unrolling: Unrolling | None = None

    @property
    def lanes(self) -> int:
        return len(self.unrolling.numbers) if self.unrolling else 1

    @property
    def source(self) -> "FixedGraph":
        """For one sample at a time."""
        return self.unrolling.source if self.unrolling else self

    def __post_init__(self) -> None:
        _require(_within(np.concatenate(self.ranges), WORD_MIN, WORD_MAX), "a signal exceeds 16 bits")
        _require(_within(self.output_signals, 0, self.signal_count - 1), "an output does not exist")
        for op in (self.ops[index] for index in self.phases[1]):
            _require(not (isinstance(op, Argmax) or is_wide(op)), "an argmax or a wide sum feeds back")
        for index, op in enumerate(self.ops):
            self._check_operands(index)
            if not isinstance(op, Argmax):
                self._check_arithmetic(op)

    @cached_property
    def ranges(self) -> tuple[Array, Array]:
        """The least and greatest value of each signal. Both sides include zero, which history starts as."""
        bounds = [op.bounds() for op in self.ops]
        low = np.concatenate([np.full(self.starts[0], WORD_MIN), *(low for low, _ in bounds)])
        high = np.concatenate([np.full(self.starts[0], WORD_MAX), *(high for _, high in bounds)])
        return np.minimum(low, 0), np.maximum(high, 0)

    @property
    def adaptation(self) -> Adaptation | None:
        """Only the last op may adapt."""
        return next((op.adaptation for op in self.ops[-1:] if isinstance(op, Dot)), None)

    @cached_property
    def frozen(self) -> "FixedGraph":
        """With any adaptive filter held at its calibrated taps."""
        last = self.ops[-1]
        if not (isinstance(last, Dot) and last.adaptation):
            return self
        return replace(self, ops=(*self.ops[:-1], replace(last, adaptation=None)))

    def predict(
        self,
        *streams: Array,
        swaps: Sequence[tuple[int, "FixedGraph"]] = (),
        controls: Sequence[tuple[int, Control]] = (),
    ) -> list[Array]:
        """The Python reference: one int16 array of (samples, port width) per port, in and out.

        From each sample in `swaps` on, the same graph with other coefficients takes over. An adaptive filter
        is given each of the `controls` just before its sample.
        """
        if self.adaptation:
            return [self._adapt(Tracker(self.adaptation), stack_ports(streams), controls)]
        wanted = [signal for port in self.outputs for signal in port.signals]
        signals = self.run_for(wanted, stack_ports(streams), np.int16, swaps)
        ends = np.cumsum([len(port.signals) for port in self.outputs])
        return [rows.T.copy() for rows in np.split(signals, ends[:-1])]

    def _adapt(self, tracker: Tracker, inputs: Array, controls: Sequence[tuple[int, Control]]) -> Array:
        op, block = self.ops[-1], tracker.law.block
        assert isinstance(op, Dot)
        wanted, rows = np.unique(op.operands[:, SIGNAL], return_inverse=True)
        signals = Wiring(self.inputs, self.ops[:-1], ()).run_for(wanted.tolist(), inputs, np.int16)
        operands, waiting = np.column_stack([rows, op.operands[:, DELAY:]]), list(controls)
        residual = np.zeros((inputs.shape[1], op.width), np.int16)
        for start in range(0, len(residual), block):
            span = slice(start, min(start + block, len(residual)))
            x = read(signals, operands, span)
            residual[span] = op.with_taps(tracker.taps).apply(x).T
            while waiting and waiting[0][0] < span.stop:
                tracker.control(waiting.pop(0)[1])
            if x.shape[1] == block:
                tracker.end_block(x, residual[span].T)
        return residual

    def _check_operands(self, index: int) -> None:
        signal, delay, drop = self.ops[index].operands.T
        _require(_within(signal, 0, self.signal_count - 1), "an operand does not exist")
        _require(
            _within(drop, 0, 15) and _within(delay, 0, SUM_MAX), "an operand's shift or delay is invalid"
        )
        _require(bool((delay[signal >= self.starts[index]] > 0).all()), "a feedback loop has no delay")

    def _check_arithmetic(self, op: Dot | Product) -> None:
        requant = op.requant
        _require(total_bounds(op, *self.ranges) is not None, f"a sum in {op.layer!r} exceeds 32 bits")
        _require(_within(requant.shift, 0, 31), "a shift is invalid")
        _require(bool((requant.low <= requant.high).all()), "a clamp is empty")
        if isinstance(op, Dot):
            _require(_within(op.weights, WORD_MIN, WORD_MAX), f"a weight in {op.layer!r} exceeds 16 bits")
            if form := op.loadable:
                most, (least_bias, most_bias) = 1 << form.weight_bits - 1, op.bias_bounds
                fits = _within(op.weights[form.mask], -most, most - 1) and _within(
                    requant.bias, least_bias[0], most_bias[0]
                )
                _require(
                    fits and most <= -WORD_MIN and bool(form.mask.any(axis=1).all()),
                    "a loadable value exceeds its format",
                )
            _require(
                len(set(map(tuple, op.operands.tolist()))) == len(op.operands), "an operand is listed twice"
            )
            if table := op.table:
                _require(
                    _within(table.fraction_bits, 0, MAX_FRACTION_BITS), "a table interpolates too finely"
                )
                _require(_within(table.slope, -WORD_MAX, WORD_MAX), "a table is too steep")
                reach = np.array([requant.low, requant.high]) >> table.fraction_bits
                _require(_within(reach, 0, table.base.shape[1] - 1), "an index runs off its table")


def adapts(op: FixedOp) -> TypeGuard[Dot]:
    return isinstance(op, Dot) and op.adaptation is not None


def is_wide(op: FixedOp) -> bool:
    return isinstance(op, Dot) and op.loadable is not None and op.loadable.wide


def operand_ranges(operands: Array, low: Array, high: Array) -> tuple[Array, Array]:
    return low[operands[:, SIGNAL]] >> operands[:, DROP], high[operands[:, SIGNAL]] >> operands[:, DROP]


def total_bounds(op: Dot | Product, low: Array, high: Array) -> tuple[Array, Array] | None:
    """The least and greatest sum with its bias; None unless they fit 32 bits in any order of adding."""
    (least, greatest), (below, above) = op.sum_bounds(*operand_ranges(op.operands, low, high)), op.bias_bounds
    fits = _within(
        np.concatenate([least + np.minimum(below, 0), greatest + np.maximum(above, 0)]), -SUM_MAX, SUM_MAX
    )
    if isinstance(op, Dot) and op.loadable and is_wide(op):
        least_x, greatest_x = operand_ranges(op.operands, low, high)
        fits = (
            np.maximum(-least_x, greatest_x).sum() <= WIDE_REACH and op.loadable.bias_bits <= WIDE_BIAS_BITS
        )
        fits &= _within(op.requant.shift, WIDE_SHIFT, 31)
    return (least + below, greatest + above) if fits else None


def signal_delays(graph: FixedGraph) -> Array:
    """How many past samples of each signal are read."""
    depth = np.zeros(graph.signal_count, int)
    for op in graph.ops:
        np.maximum.at(depth, op.operands[:, SIGNAL], op.operands[:, DELAY])
    return depth


def stack_ports(streams: Sequence[Array]) -> Array:
    """Per-port arrays of (samples, width) as one of (signals, samples)."""
    return np.concatenate([stream.reshape(len(stream), -1) for stream in streams], axis=1).T


def _peaks(x: Array) -> Array:
    return np.maximum(x.max(axis=1), -x.min(axis=1).astype(np.int64))


def _within(values: Array, low: int, high: int) -> bool:
    return not values.size or bool(low <= values.min() and values.max() <= high)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(f"invalid fixed graph: {fault}")
