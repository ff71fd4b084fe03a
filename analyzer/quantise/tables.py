"""Curves as piecewise-linear tables with uniform segments, sized by what their errors cost.

The constants are empirical unless their comments derive them. Costs are in units of area.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import MAX_FRACTION_BITS, WORD_MAX, Table
from fdgen.analyzer.quantise.formats import power_of_two
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.sensitivity import LEAST_GAIN
from fdgen.analyzer.quantise.targets import MAX_INDEX_BITS

_PROBES = 1024  # samples on which tables are compared; more take longer
_SPAN_MARGIN = 0.15  # of the inputs seen, either side: entries spent on inputs not yet seen
_SPAN_CELLS, _SPAN_GUARD = (
    512,
    2,
)  # cells in which a curve's level ends are sought, and how many of those to keep
_LEVEL_COST = 0.1  # what cutting off a level end may cost
_LEAST_SHARE = 0.88  # of its span that a table must keep; the rest is margin
_LEVEL_SHARE = 0.01  # of its range, by which a curve may still move beyond an end that counts as level
_SHORTENINGS = (1, 2, 4, 8)  # by which a table's span may be divided
_NEGLIGIBLE = 100.0  # a cost for which that is not tried
# The two Gauss-Legendre nodes of an entry. The line through them is the least-squares line of any parabola.
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


@dataclass(frozen=True, eq=False)
class Domain:
    """Per channel, code c stands for the inputs from `origin + c * step` up to the next code."""

    origin: Array
    step: Array
    index_bits: Array
    fraction_bits: Array

    @property
    def last_code(self) -> Array:
        return (1 << (self.index_bits + self.fraction_bits)) - 1

    @property
    def reach(self) -> Array:
        return np.abs(self.origin) + self.step * self.last_code

    def repeated(self, channels: int) -> "Domain":
        return Domain(*(np.repeat(values, channels) for values in vars(self).values()))

    def lines(self, curve: Callable[[Array], Array], entries: Array) -> tuple[Array, Array]:
        """For the given entries of each channel: the value at the first code, and the rise over the entry."""
        codes = (1 << self.fraction_bits)[:, None]
        points = [np.where(codes > 1, place, 0.5) for place in _GAUSS]
        near, far = (curve(self.origin[:, None] + self.step[:, None] * codes * (entries + p)) for p in points)
        rise = (far - near) / (_GAUSS[1] - _GAUSS[0])
        return near + rise * (0.5 / codes - points[0]), rise

    def level_ends(self, curve: Callable[[Array], Array], step: Array) -> Array:
        """(channels, 2): whether the curve stays near its end value below the domain, and above it.

        A domain that starts at zero is that of a root or a reciprocal, whose input is never less.
        """
        span = self.step * (self.last_code + 1)
        places = self.origin[:, None] + span[:, None] * np.array([-1.0, 0.0, 0.5, 1.0, 2.0])
        y = curve(np.where(self.origin[:, None] >= 0, np.maximum(places, 0), places))
        tolerance = np.maximum(2 * step, _LEVEL_SHARE * np.ptp(y[:, 1:-1], axis=1))
        return np.abs(y[:, [0, -1]] - y[:, [1, -2]]) <= tolerance[:, None]

    def table(self, curve: Callable[[Array], Array], step: Array, low: Array, high: Array) -> Table:
        """Outputs in multiples of `step`, kept between the codes `low` and `high`."""
        entries = np.minimum(np.arange(1 << self.index_bits.max()), (1 << self.index_bits[:, None]) - 1)
        first, rise = (v / step[:, None] for v in self.lines(curve, entries))
        first += 0.5 * (np.abs(rise) >= 0.5)  # interpolation rounds down
        base, end = (np.clip(np.round(v), low[:, None], high[:, None]) for v in (first, first + rise))
        slope = np.clip(end - base, -WORD_MAX, WORD_MAX)
        return Table(base.astype(np.int64), slope.astype(np.int64), self.fraction_bits)


def choose_domain(
    curve: Callable[[Array], Array],
    x: Array,
    weight: Array,
    price: float,
    step: Array,
    output_bits: Array,
    platform: Platform,
    finest: Array | float = 0.0,
    growth: float = 1.0,
    lead: Array | None = None,
) -> Domain:
    """The cheapest table for inputs `x`, where an output error e costs `weight * e**2 / price` units of area.

    `step` is the resolution that the inputs deserve, `finest` the most that their sum can give, and `growth` the
    factor by which they may grow. `lead` is the largest weight of each sum: where digits have a price, a step
    that makes it a shift spares an adder.
    """
    target, mean_weight = platform.target, weight.mean(axis=1).astype(float) / price
    least_x, greatest_x = (ends.astype(float) * growth for ends in (x.min(axis=1), x.max(axis=1)))
    low, high = _span(curve, least_x, greatest_x, np.sqrt(_LEVEL_COST / np.maximum(mean_weight, LEAST_GAIN)))
    if (least_x >= 0).all() and growth == 1:
        high = _worthwhile_top(curve, x.astype(float), weight.astype(float) / price, low, high)
    step = np.maximum(step, 2 * finest)
    code_bits = np.clip(np.ceil(np.log2((high - low) / step + 1)), 1, platform.signal_bits - 1).astype(
        np.int64
    )
    stride = max(1, x.shape[1] // _PROBES)
    x, weight = x[:, ::stride].astype(float), weight[:, ::stride].astype(float) / price
    exact = curve(x)

    def domain(bits: Array, index_bits: Array) -> Domain:
        size = np.maximum((high - low) / ((1 << bits) - 1), finest)
        return Domain(np.floor(low / size) * size, size, index_bits, bits - index_bits)  # zero is a boundary

    def snapped(plain: Domain, lead: Array) -> Domain:
        size = lead * power_of_two(np.maximum(_LEAST_SHARE * plain.step, finest) / lead, np.ceil)
        spare = (size - plain.step) * plain.last_code / 2 * (low < 0)
        return replace(plain, origin=np.floor((low - spare) / size) * size, step=size)

    def distortion(option: Domain, some: Array) -> Array:
        option = Domain(*(values[some] for values in vars(option).values()))
        code = np.floor((x[some] - option.origin[:, None]) / option.step[:, None])
        place = code.clip(0, option.last_code[:, None]) / (1 << option.fraction_bits)[:, None]
        entry, entries = place.astype(np.intp), 1 << int(option.index_bits.max())
        if entries < x.shape[1]:
            lines = option.lines(curve, np.arange(entries))
            first, rise = (values.take(entry + entries * np.arange(len(entry))[:, None]) for values in lines)
        else:
            first, rise = option.lines(curve, entry)
        return np.vecdot(weight[some], (first + rise * (place - entry) - exact[some]) ** 2) / x.shape[1]

    least_cost = np.full(len(x), np.inf)

    def cost(option: Domain, saving: Array | float = 0.0) -> Array:
        """Where the area alone exceeds the least cost so far, the distortion is not worked out."""
        total = (
            target.table_area(option.index_bits, option.fraction_bits, output_bits)
            - saving
            + np.zeros(len(x))
        )
        if (some := total < least_cost).any():
            total[some] += distortion(option, some)
        np.minimum(least_cost, total, out=least_cost)
        return total

    least = code_bits - MAX_FRACTION_BITS
    sizes = range(target.least_index_bits, min(MAX_INDEX_BITS, int(code_bits.max())) + 1)
    shapes = [(code_bits, np.clip(n, least, code_bits)) for n in sizes or [MAX_INDEX_BITS]]
    shapes += [(np.clip(code_bits - 1 - n, 1, MAX_INDEX_BITS),) * 2 for n in range(target.plain_table_trials)]
    options = [domain(*shape) for shape in shapes]
    costs = [cost(option) for option in options]
    if lead is not None and target.digit_bit_area:
        shifts = [snapped(option, np.where(lead > 0, lead, option.step)) for option in options]
        options += shifts
        costs += [
            cost(option, target.digit_bit_area * (option.index_bits + option.fraction_bits))
            for option in shifts
        ]
    best = np.argmin(costs, axis=0), np.arange(len(x))
    return Domain(*(np.array(values)[best] for values in zip(*(vars(option).values() for option in options))))


def _span(curve: Callable[[Array], Array], low: Array, high: Array, tolerance: Array) -> tuple[Array, Array]:
    """The inputs seen, with a margin, less the ends over which the curve is level."""
    margin = _SPAN_MARGIN * (high - low) + 1e-9 * np.abs(high) + 1e-20
    low = np.where(low >= 0, np.maximum(low - margin, 0), low - margin)
    grid = np.linspace(low, high + margin, _SPAN_CELLS + 1, axis=1)
    y, rows = curve(grid), np.arange(len(low))
    first = np.maximum((np.abs(y - y[:, :1]) > tolerance[:, None]).argmax(axis=1) - _SPAN_GUARD, 0)
    last = np.maximum((np.abs(y - y[:, -1:]) > tolerance[:, None])[:, ::-1].argmax(axis=1) - _SPAN_GUARD, 0)
    return grid[rows, np.minimum(first, _SPAN_CELLS - 1 - last)], grid[
        rows, np.maximum(_SPAN_CELLS - last, first + 1)
    ]


def _worthwhile_top(
    curve: Callable[[Array], Array], x: Array, weight: Array, low: Array, high: Array
) -> Array:
    """A gain that depends on |z|^2 bends sharply near zero. Where even the longest table is too coarse there,
    it may pay to end the table early, and hold its last value for the rare peaks.
    """
    exact, errors = curve(x), []
    tops = [low + (high - low) / shortening for shortening in _SHORTENINGS]
    for top in tops:
        size = ((top - low) / 2**MAX_INDEX_BITS)[:, None]
        entry, fraction = np.divmod((np.minimum(x, top[:, None]) - low[:, None]) / size, 1)
        near, far = (curve(low[:, None] + size * (entry + place)) for place in _GAUSS)
        line = near + (far - near) * (fraction - _GAUSS[0]) / (_GAUSS[1] - _GAUSS[0])
        errors.append((weight * (line - exact) ** 2).mean(axis=1))
        if (errors[0] < _NEGLIGIBLE).all():
            break
    return np.where(errors[0] < _NEGLIGIBLE, high, np.choose(np.argmin(errors, axis=0), tops))
