"""Matching pursuit: a row of weights as a few signed powers of two, each times an operand or a pre-added pair.

With more to choose from, each digit removes more of the error, and a row needs fewer. Digits are placed from the
coarsest down. At each level, error that finer digits can still remove counts only at the price of those digits.
"""

from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.quantise.formats import STEPS_PER_NOISE
from fdgen.analyzer.quantise.weights import Regression

_EXPONENTS = 31  # that a term of a 32-bit sum can have
# The rest are empirical, and the result depends little on them.
_LATER_REACH = (
    0.1  # the variance of what finer digits remove, per unit of their area and of the level squared
)
_OPEN_LEVELS = 4  # a digit this far above the level is settled
_LAST_SWEEPS = 3  # in which all error counts
_JITTER = 2.0  # in bits of a term; it makes trials on the same grid differ


@dataclass(frozen=True, eq=False)
class Dictionary:
    """What a digit may multiply. The first entries are the regression's own operands."""

    operands: Array
    atoms: Array  # (entries, the regression's operands): each entry as a sum of those
    bits: Array
    is_rounded: Array  # the entry has lost low bits of that sum


def pursue(
    fit: Regression, dictionary: Dictionary, grid: Array, stiffness: Array, bit_area: float
) -> tuple[Array, Array]:
    """As `Regression.rounded`, but the weights are those of the dictionary's entries."""
    best = fit.start + np.linalg.solve(fit.covariance, fit.pull.T).T
    ideal, scale = (best / grid[:, :, None]).reshape(grid.size, -1), (stiffness * grid**2).ravel() / bit_area
    # In these units a digit 2^b makes a term of b bits.
    spans = 2.0**dictionary.bits
    own, atoms = spans[: ideal.shape[1]], dictionary.atoms / spans[:, None]
    digits, error, inverse = _Digits(dictionary, scale), ideal, np.linalg.inv(fit.covariance)
    for level in [*range(int(np.log2(np.abs(ideal * own).max() + 1)) + 1, 0, -1), *[0] * _LAST_SWEEPS]:
        reach = _LATER_REACH * np.median(scale) * 4.0**level / (level + 1) * bool(level)
        shown = np.linalg.solve(inverse + np.diag(reach / own**2), atoms.T)
        digits.sweep(atoms @ shown, error @ shown, level)
        error = ideal - digits.weights() @ atoms
    cost = digits.area() + scale * np.vecdot(error, error @ fit.covariance)
    return (digits.weights() / spans).reshape(*grid.shape, -1), bit_area * cost.reshape(grid.shape)


class _Digits:
    """For each row of each trial, slots that hold an entry and a signed power of two, or zero."""

    def __init__(self, dictionary: Dictionary, scale: Array) -> None:
        """`scale` is the area that a squared error of one is worth in each row."""
        self._scale, self._random = scale.astype(np.float32)[:, None], np.random.default_rng(0)
        self._entries, self._values = np.zeros((len(scale), 0), int), np.zeros((len(scale), 0), np.float32)
        self._every = np.arange(len(dictionary.bits))
        # A term's area and its noise, by entry and exponent.
        exponents, bits = np.arange(_EXPONENTS), dictionary.bits[:, None]
        noises = np.where(exponents < bits, 1, 4.0 ** (exponents - bits) * dictionary.is_rounded[:, None])
        self._areas = np.minimum(exponents, bits).astype(np.float32)
        self._noises = (noises / STEPS_PER_NOISE).astype(np.float32)

    def weights(self) -> Array:
        weights = np.zeros((len(self._values), len(self._every)))
        np.add.at(weights, (np.arange(len(weights))[:, None], self._entries), self._values)
        return weights

    def area(self) -> Array:
        """With the terms' noise."""
        prices = self._prices(self._entries, np.frexp(self._values / 2)[1], self._scale)
        return np.sum(prices * (self._values != 0), axis=1)

    def sweep(self, gram: Array, pull: Array, level: int) -> None:
        """Add digits while any repays its area, then choose each of the finer ones afresh.

        `gram` is the covariance of the entries, and `pull` that of each row's error with each entry.
        """
        gram, pull, rows = gram.astype(np.float32), pull.astype(np.float32), np.arange(len(pull))
        while len(rows):
            self._entries, self._values = (
                np.hstack([x, np.zeros((len(x), 1), x.dtype)]) for x in (self._entries, self._values)
            )
            self._place(gram, pull, rows, -1, _JITTER * bool(level))
            rows = np.flatnonzero(self._values[:, -1])
        size = np.where(self._values == 0, np.inf, np.abs(self._values))
        order = np.argsort(size, axis=1, kind="stable")[:, : np.count_nonzero(self._values, axis=1).max()]
        self._entries, self._values, size = (
            np.take_along_axis(x, order, axis=1) for x in (self._entries, self._values, size)
        )
        is_open = size < 2.0 ** (max(level, 2) + _OPEN_LEVELS)
        for slot in np.flatnonzero(is_open.any(axis=0)).tolist():
            self._place(gram, pull, np.flatnonzero(is_open[:, slot]), slot, _JITTER * bool(level))

    def _place(self, gram: Array, pull: Array, rows: Array, slot: int, jitter: float) -> None:
        """The best digit for that slot, or none. `pull` is kept true."""
        lack = pull[rows] + self._values[rows, slot, None] * gram[self._entries[rows, slot]]
        size, power, scale = np.abs(lack), np.diagonal(gram), self._scale[rows]
        exponents = np.frexp(np.minimum(np.maximum(size / (1.5 * power), 1), 2.0 ** (_EXPONENTS - 2)))[1]
        values = np.ldexp(np.float32(1), exponents)  # the nearest power of two that keeps a bit
        gain = (2 * size - values * power) * values * scale - self._prices(self._every, exponents, scale)
        if jitter:
            gain += jitter * self._random.random(gain.shape, np.float32) * (gain > 0)
        best = np.arange(len(rows)), gain.argmax(axis=1)
        chosen = np.copysign(values[best], lack[best]) * (gain[best] > 0)
        self._entries[rows, slot], self._values[rows, slot] = best[1], chosen
        pull[rows] = lack - chosen[:, None] * gram[best[1]]

    def _prices(self, entries: Array, exponents: Array, scale: Array) -> Array:
        at = entries * _EXPONENTS + exponents
        return self._areas.take(at) + self._noises.take(at) * scale
