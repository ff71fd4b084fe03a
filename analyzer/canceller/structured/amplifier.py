"""The radio's transmit chain as a cascade: IQ mixer, amplifier, and an echo filter that is fitted with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array, delayed, power, windows
from fdgen.analyzer.canceller.fitting.linear import least_squares
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured.basis import Pair, complex_values, table, values, weighted_sum
from fdgen.analyzer.graph.nodes import Node

MIXER_LAYER, _LAYER = "mixer", "amplifier"
_ROUNDS = 3  # of alternating least squares
_KNOT_QUANTILES = (0.0, 0.1, 0.3, 0.6, 0.85, 0.97, 0.998)
_PROJECTION_QUANTILES = (0.0, 0.25, 0.5, 0.7, 0.85, 0.94, 0.98, 0.995, 0.9993)
_PINNED = 3  # the knot with no correction, which keeps the corrections small
_LEAST_CUBIC, _MOST_LEAKAGE = 1e-3, 0.3  # a weaker cubic term shows no leakage, and no mixer leaks more
_REACH = 1.3  # of a table, over the largest input seen


@dataclass(frozen=True, eq=False)
class Echo:
    """tx at unit power and rx, aligned so that the echo lies in a window of `taps`; and the rows to fit."""

    tx: Array
    rx: Array
    taps: int
    rows: Array
    input_scale: float  # what tx was multiplied by
    output_scale: float  # what rx was divided by

    @classmethod
    def of(
        cls, capture: Capture, taps: int, delay: int, input_scale: float = 0.0, output_scale: float = 0.0
    ) -> "Echo":
        """Of the training part. A scale that is not given brings its signal to unit power."""
        rows, (tx, rx) = capture.split(taps, delay).train, capture.aligned(delay)
        input_scale, output_scale = (
            input_scale or power(tx[rows]) ** -0.5,
            output_scale or float(rx[rows].std()),
        )
        return cls(tx * input_scale, rx / output_scale, taps, rows, input_scale, output_scale)

    def response(self, signal: Array) -> Array:
        """The filter on `signal` that best explains rx, newest tap first."""
        window = windows(signal, self.taps)[self.rows]
        return least_squares(np.column_stack([window, np.ones(len(window))]), self.rx[self.rows])[-2::-1]

    def corrections(self, u: Array, shapes: Sequence[Array]) -> Array:
        """The c for which a filter on u + sum(c * shapes) best explains rx, by alternating least squares."""
        target, signal = self.rx[self.rows], u
        for _ in range(_ROUNDS):
            echo = self.response(signal)
            heard = [np.convolve(x, echo)[self.rows] for x in (u, *shapes)]
            fitted = least_squares(np.column_stack([*heard, np.ones(len(target))]), target)
            coefficients = fitted[1:-1] / fitted[0]
            signal = u + coefficients @ np.array(shapes)
        return coefficients


def mixer(echo: Echo, tx: Pair, is_turned: bool = True) -> Pair:
    """x + k conj(x). Turned by the echo's phase, the taps of one path are real, which halves their cost."""
    x = complex_values(tx, echo.tx)
    k = echo.corrections(x, [x.conj(), x * np.abs(x) ** 2])[0]
    if abs(k) > 0.5:  # no radio's image is this strong: tx is real, or nearly
        k = 0
    if not is_turned:
        return mixed(tx, k)
    heard = np.convolve(x, echo.response(x + k * x.conj()))[: len(x)]
    peak = max((np.vdot(delayed(x, delay), heard) for delay in range(echo.taps)), key=abs)
    return mixed(tx, k, peak * 1j ** -round(2 * np.angle(peak) / np.pi))  # quarter turns are free


def mixed(tx: Pair, k: complex, turn: complex | None = None) -> Pair:
    """A multiple of x + k conj(x). Without a `turn` it is the one that leaves I as it is."""
    of_re, of_im = np.array([1 + k, 1j * (1 - k)]) * (np.conj(1 - k) if turn is None else turn)
    first = [(1.0, tx.re), (of_im.real / of_re.real, tx.im)][: 1 if turn is None else 2]
    second = zip((of_re.imag / of_re.real, of_im.imag / of_re.real), tx)
    with tx.builder.scope(MIXER_LAYER):
        return Pair(tx.builder, *(weighted_sum(tx.builder, terms) for terms in (first, second)))


def polynomial(echo: Echo, u: Pair, order: int, leakage: complex | None = None) -> Pair:
    driven = _with_leakage(u, leakage)
    signal, drive = (complex_values(x, echo.tx) for x in (u, driven))
    shapes = [drive * np.abs(drive) ** (2 * n + 2) for n in range(order // 2)]
    return amplified_by(u, echo.corrections(signal, [*shapes, signal.conj()])[:-1], leakage)


def amplified_by(u: Pair, gains: Array, leakage: complex | None = None) -> Pair:
    """u + v (gains[0] |v|^2 + gains[1] |v|^4 + ...), where v is u plus any leakage of the mixer's oscillator.

    The leakage's own echo is a constant, which the DC offset holds.
    """
    b, driven = u.builder, _with_leakage(u, leakage)
    powers = _powers(driven, len(gains))
    with b.scope(_LAYER):
        parts = (weighted_sum(b, zip(part, powers)) for part in (gains.real, gains.imag))
        return u.plus(driven.times(Pair(b, *parts)))


def oscillator_leakage(echo: Echo, u: Pair) -> complex:
    """A cubic term a v |v|^2 turns it into 2 a c |u|^2 + a conj(c) u^2, from which it is read."""
    x = complex_values(u, echo.tx)
    energy = np.abs(x) ** 2
    cubic, level, square = echo.corrections(x, [x * energy, energy, x**2, x.conj()])[:3]
    leakage = (level * cubic.conjugate() + square.conjugate() * cubic) / (
        3 * abs(cubic) ** 2 + _LEAST_CUBIC**2
    )
    return complex(leakage) if abs(leakage) < _MOST_LEAKAGE else 0j


def _with_leakage(u: Pair, leakage: complex | None) -> Pair:
    if leakage is None:
        return u
    b = u.builder
    with b.scope(MIXER_LAYER):
        return Pair(b, b.add(u.re, b.parameter(leakage.real)), b.add(u.im, b.parameter(leakage.imag)))


def _powers(u: Pair, count: int) -> list[Node]:
    with u.builder.scope(_LAYER):
        powers = [u.energy()]
        while len(powers) < count:
            powers.append(u.builder.mul(powers[-1], powers[0]))
        return powers


def gain_table(echo: Echo, u: Pair) -> Pair:
    """u (1 + g(|u|^2)), where g is a table."""
    b = u.builder
    with b.scope(_LAYER):
        energy = u.energy()
        (level,) = values([energy], echo.tx)
        knots = _knots(level[echo.rows], _KNOT_QUANTILES)
        hats = np.delete(np.eye(len(knots)), _PINNED, axis=0)
        gains = _gains(echo, u, [np.interp(level, knots, hat) for hat in hats]) @ hats
        return _amplified(u, Pair(b, *(table(b, energy, knots, part) for part in (gains.real, gains.imag))))


def projection_tables(echo: Echo, tx: Pair, u: Pair, count: int) -> Pair:
    """An amplifier with no multiplier: u plus tables of tx's projections on `count` evenly spread directions.

    x |x|^2 is a weighted sum of the cubes of three such projections, and each further direction adds two orders.
    """
    b = u.builder
    lines = [_projection(tx, np.pi * (number + 0.5) / count) for number in range(count)]
    bases, shapes = [], []
    for number, level in enumerate(values(lines, echo.tx)):
        half = _knots(np.abs(level[echo.rows]), _PROJECTION_QUANTILES)
        knots, hats = np.r_[-half[:0:-1], half], np.delete(np.eye(len(half)), [0, _PINNED], axis=0)
        odd = np.hstack([-hats[:, :0:-1], hats])
        basis = np.vstack([odd, knots**2]) if number < 3 else odd  # three squares span the second order
        bases.append((knots, basis))
        shapes += [np.interp(level, knots, row) for row in basis]
    signal = complex_values(u, echo.tx)
    ends = np.cumsum([len(basis) for _, basis in bases])
    fitted = np.split(echo.corrections(signal, [*shapes, signal.conj()]), ends)
    with b.scope(_LAYER):
        for line, (knots, basis), coefficients in zip(lines, bases, fitted):
            heights = coefficients @ basis
            u = u.plus(Pair(b, *(table(b, line, knots, part) for part in (heights.real, heights.imag))))
    return u


def _projection(tx: Pair, angle: float) -> Node:
    """Of tx on a direction, scaled so that its larger weight is 1."""
    (large, main), (small, other) = sorted(zip((np.cos(angle), np.sin(angle)), tx), key=lambda t: -abs(t[0]))
    weight = round(small / large, 9)
    with tx.builder.scope(_LAYER):
        return weighted_sum(tx.builder, [(1, main), (weight, other)]) if weight else main


def _knots(levels: Array, quantiles: tuple[float, ...]) -> Array:
    """Rising strictly, even for a signal of constant envelope."""
    knots = np.r_[0, np.quantile(levels, quantiles[1:]), _REACH * levels.max()]
    return knots + 1e-6 * np.arange(len(knots))


def _gains(echo: Echo, u: Pair, shapes: list[Array]) -> Array:
    signal = complex_values(u, echo.tx)
    return echo.corrections(signal, [*(signal * shape for shape in shapes), signal.conj()])[:-1]


def _amplified(u: Pair, gain: Pair) -> Pair:
    """The product is only the small correction, so it can be coarse in fixed point."""
    return u.plus(u.times(gain))
