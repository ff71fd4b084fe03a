"""Error-feedback rounding: weights are rounded one at a time, and those still free make up for each error.

The update is the optimal brain surgeon's (see `pruning`), with a weight moved to a grid point instead of to
zero. The method is known as optimal brain quantisation (OBQ), and in its Cholesky form as GPTQ. Here area also
counts in the choice of each value. Neighbouring taps of an oversampled signal are nearly alike, so they absorb
each other's errors almost for free.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array

_MAX_DIGITS = 7  # each leaves at most a third of the error; an empirical cap, as a 16-bit weight may have 8


@dataclass(frozen=True)
class Multiples:
    """Up to `most` times `unit` either way, all equally cheap."""

    unit: Array
    most: int


@dataclass(frozen=True)
class SignedDigits:
    """Sums of signed powers of two. A digit below one drops bits of its operand: cheaper, but noisy."""

    operand_bits: Array
    noise: Array  # per row: the distortion from one truncated term
    bit_area: float  # of each bit of a term's adder

    def options(self, value: Array, at: tuple[Array, Array]) -> tuple[Array, Array]:
        """Candidates near each value and the area of each, along a new last axis. `at` is (rows, columns)."""
        values, exponents = (
            np.zeros((_MAX_DIGITS + 1, *value.shape)),
            np.zeros((_MAX_DIGITS, *value.shape), int),
        )
        bits, noise, areas = self.operand_bits[at], self.noise[at[0]], np.zeros_like(values)
        for n in range(_MAX_DIGITS):
            rest = value - values[n]
            exponents[n] = _nearest_exponent(rest, bits)
            values[n + 1] = values[n] + np.ldexp(np.copysign(1.0, rest), exponents[n])
        np.cumsum(self._area(exponents, bits, noise), axis=0, out=areas[1:])
        return np.moveaxis(values, 0, -1), np.moveaxis(areas, 0, -1)

    def threshold(self, value: Array) -> Array:
        """The distortion below which each weight is better left out."""
        exponent = _nearest_exponent(value, self.operand_bits)
        return self._area(exponent, self.operand_bits, self.noise[:, None])

    def _area(self, exponent: Array, bits: Array, noise: Array) -> Array:
        truncated = (bits + exponent) * self.bit_area + noise
        return np.where(exponent < 0, truncated, bits * self.bit_area)


Grid: TypeAlias = Multiples | SignedDigits  # the values that a weight may take


def _nearest_exponent(value: Array, bits: Array) -> Array:
    """Of the nearest power of two that keeps at least one bit of the operand.

    2^e is nearest from 0.75 * 2^e up to 1.5 * 2^e, and two thirds of those values have the binary exponent e.
    """
    return np.maximum(np.frexp(np.abs(value) * (2 / 3) + 1e-30)[1], 1 - bits)


def round_weights(
    weights: Array, curvature: Array, present: Array, grid: Grid, jitter: Array
) -> tuple[Array, Array]:
    """Rounded weights, and per row their distortion plus area.

    An error e in a row costs `e @ curvature[row] @ e`. Weights that are not worth their area go first, and
    then the largest terms, whose errors most need others to absorb them. `jitter` scales each claim to go early.
    """
    if isinstance(grid, Multiples):
        return _round_to_multiples(weights, curvature, present, grid, jitter)
    rows, count = weights.shape
    every = np.arange(rows)
    inverse = np.linalg.inv(curvature)
    slack = np.diagonal(inverse, axis1=1, axis2=2).copy()  # how well the others can stand in for each weight
    floor = 1 / np.diagonal(curvature, axis1=1, axis2=2)
    loudness = jitter / floor
    factors = np.zeros((rows, count, count))  # of a pivoted Cholesky factorisation of the inverse
    current, waiting, area = weights * present, present.copy(), np.zeros(rows)
    for turn in range(int(present.sum(axis=1).max())):
        slack = np.maximum(slack, floor)
        worth = np.where(waiting, current**2 / slack / (grid.threshold(current) + 1e-9), np.inf)
        largest = np.where(waiting, current**2 * loudness, -1).argmax(axis=1)
        pick = np.where(worth.min(axis=1) < 1, worth.argmin(axis=1), largest)
        at, active = (every, pick), waiting[every, pick]
        values, areas = grid.options(current[at], at)
        best = ((values - current[at][:, None]) ** 2 / slack[at][:, None] + areas).argmin(axis=1)
        column = inverse[every, pick] - (factors[every, :turn, pick][:, None] @ factors[:, :turn])[:, 0]
        column *= waiting / np.sqrt(slack[at])[:, None]
        chosen = np.where(active, values[every, best], current[at])
        current += column * ((chosen - current[at]) / np.sqrt(slack[at]))[:, None]
        current[at], waiting[at], factors[:, turn] = chosen, False, column
        slack -= column**2
        area += areas[every, best] * active
    error = current - weights
    return current, area + np.einsum("ri,ri->r", error, (curvature @ error[:, :, None])[:, :, 0])


def _round_to_multiples(
    weights: Array, curvature: Array, present: Array, grid: Multiples, jitter: Array
) -> tuple[Array, Array]:
    """`round_weights` where no weight costs area. The order is then settled at the start, which is far quicker.

    In that form it is Babai's nearest-plane algorithm: back-substitution in a Cholesky factor, with rounding.
    """
    every = np.arange(len(weights))[:, None]
    order = np.argsort(
        weights**2 * np.diagonal(curvature, axis1=1, axis2=2) * jitter * present, kind="stable"
    )
    factor = np.linalg.cholesky(curvature[every[:, :, None], order[:, :, None], order[:, None, :]])
    pivots = np.diagonal(factor, axis1=1, axis2=2)
    unit, most = grid.unit[every, order], grid.most * present[every, order]
    # In units, by turn and then by row.
    feedback = (factor / pivots[:, None, :] * unit[:, :, None] / unit[:, None, :]).transpose(1, 2, 0).copy()
    ideal, most = (weights[every, order] / unit).T.copy(), most.T.copy()
    aim, chosen = ideal.copy(), np.zeros_like(ideal)
    for turn in reversed(range(len(ideal))):
        chosen[turn] = np.minimum(np.maximum(np.rint(aim[turn]), -most[turn]), most[turn])
        aim[:turn] -= feedback[turn, :turn] * (chosen[turn] - ideal[turn])
    rounded = np.zeros_like(weights)
    rounded[every, order] = chosen.T * unit
    return rounded, np.sum(((chosen - aim).T * unit * pivots) ** 2, axis=1)


def signed_digits(value: int) -> list[tuple[int, int]]:
    """(sign, exponent) of each digit of the canonical signed-digit (CSD) form, which has the fewest."""
    digits, exponent = [], 0
    while value:
        if value & 1:
            digits.append((2 - (value & 3), exponent))
            value -= digits[-1][0]
        value >>= 1
        exponent += 1
    return digits
