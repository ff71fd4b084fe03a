"""Fitting one stage's integer weights to its quantised operands."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.wiring import DROP
from fdgen.analyzer.quantise.formats import MAX_DROP
from fdgen.analyzer.quantise.moments import moments
from fdgen.analyzer.quantise.rounding import Grid, round_weights, signed_digits

# All are empirical. The first two trade time for the reach of error feedback.
_WORK = 6e8  # rows x columns x block^2 allowed; wider stages are rounded a block of columns at a time
_LEAST_BLOCK = 48
_JITTER = 1.5  # the deviation of the log of the factors that shuffle the order of rounding between trials
# Damping trades the fit on the calibration data for weights that stay near the float ones.
_CODE_DAMPING = 1e-3  # in squared counts, for an operand that never changes
_LEAST_DAMPING = 1e-9  # of each variance; it grows to 1 as the operands come to outnumber the samples


@dataclass(frozen=True, eq=False)
class Regression:
    """The weighted least-squares problem of a stage, in real units per count of each operand."""

    start: Array  # the float weights
    covariance: Array  # of the operands, damped
    pull: Array  # covariance of each row's remaining error with each operand

    @classmethod
    def of(cls, start: Array, x: Array, target: Array, emphasis: Array) -> "Regression":
        _, covariance, cross = moments(x, emphasis, target)
        return cls(start, _damped(covariance, len(emphasis), _CODE_DAMPING), cross - start @ covariance)

    def rounded(
        self, grid: Array, stiffness: Array, values: Callable[[Array, Array], Grid]
    ) -> tuple[Array, Array]:
        """Weights in units of `grid`, and their cost; both per trial and row, as `grid` is.

        `stiffness` is each row's cost per squared error. `values` gives the allowed weights for some
        columns, from those and each row's cost per squared grid unit.
        """
        trials = len(grid)
        rows, count = self.start.shape
        grid, stiffness = grid.ravel(), np.tile(stiffness, trials)
        weights, pull = np.tile(self.start, (trials, 1)), np.tile(self.pull, (trials, 1))
        support = np.argsort(weights == 0, axis=1, kind="stable")[
            :, : np.count_nonzero(weights, axis=1).max()
        ]
        every, cost = np.arange(len(weights))[:, None], np.zeros(len(weights))
        block = max(_LEAST_BLOCK, int(np.sqrt(_WORK / max(support.size, 1))))
        noise = np.random.default_rng(0)
        for begin in range(0, support.shape[1], block):
            columns = support[:, begin : begin + block]
            present = weights[every, columns] != 0
            covariance = row_covariances(self.covariance[columns[:, :, None], columns[:, None, :]], present)
            correction = np.linalg.solve(covariance, (pull[every, columns] * present)[:, :, None])[:, :, 0]
            scale = stiffness * grid**2
            jitter = np.exp(noise.normal(0, _JITTER, columns.shape) * (every >= rows))
            ideal = (weights[every, columns] + correction) / grid[:, None]
            chosen, spent = round_weights(
                ideal, covariance * scale[:, None, None], present, values(columns, scale), jitter
            )
            change = np.zeros_like(weights)
            change[every, columns] = chosen * grid[:, None] - weights[every, columns]
            weights, pull, cost = weights + change, pull - change @ self.covariance, cost + spent
        exact = np.round(weights / grid[:, None] * 2**MAX_DROP) / 2**MAX_DROP
        return exact.reshape(trials, rows, count), cost.reshape(trials, rows)


def _damped(covariance: Array, samples: int, floor: float) -> Array:
    """Ridge damping holds the weights near the float ones along directions that the data barely shows."""
    share = _LEAST_DAMPING + min(1.0, (len(covariance) / samples) ** 3)
    return covariance + np.diag(np.diagonal(covariance) * share + floor)


def standardised(x: Array, emphasis: Array, floor: float) -> tuple[Array, Array, Array]:
    """Each operand's mean and deviation, and the damped covariance of the operands over their deviations."""
    mean, covariance, _ = moments(x, emphasis)
    size = np.sqrt(np.diagonal(covariance)) + 1e-30
    return mean, size, _damped(covariance / size / size[:, None], len(emphasis), floor)


def corrected_bias(lack: Array) -> Array:
    """Bias correction: the integer that cancels the mean of what each row's sum lacks, truncations included.

    A count of the sum stands for the middle of the interval that it begins, hence the half.
    """
    return np.round(lack - 0.5).astype(np.int64)


def for_each_row(function: Callable[[Array], Array], covariance: Array, present: Array) -> Array:
    """`function` of `row_covariances`, worked out once for all the rows that have the same weights present."""
    firsts: dict[bytes, int] = {}
    alike = [firsts.setdefault(row.tobytes(), number) for number, row in enumerate(present)]
    distinct = list(firsts.values())
    return function(row_covariances(covariance, present[distinct]))[np.searchsorted(distinct, alike)]


def row_covariances(covariance: Array, present: Array) -> Array:
    """A covariance for each row, in which the weights that are absent have no bearing on the others."""
    return covariance * ((present[:, :, None] & present[:, None, :]) | np.eye(present.shape[1], dtype=bool))


def digit_terms(operands: Array, weights: Array) -> tuple[Array, Array]:
    """Operands and integer weights for weights with digits below one: each such digit drops operand bits."""
    terms = np.zeros((*weights.shape, MAX_DROP + 1), np.int64)
    for row, column in np.argwhere(weights).tolist():
        for sign, exponent in signed_digits(int(weights[row, column] * 2**MAX_DROP)):
            terms[row, column, max(0, MAX_DROP - exponent)] += sign << max(0, exponent - MAX_DROP)
    columns, drops = np.nonzero(terms.any(axis=0))
    return with_drops(operands[columns], drops), terms[:, columns, drops]


def with_drops(operands: Array, drops: Array) -> Array:
    shifted = operands.copy()
    shifted[:, DROP] = drops
    return shifted
