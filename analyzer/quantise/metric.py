"""Distortion: a quadratic measure of how far a graph's results are from the float model's."""

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import Argmax
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.real import RealGraph

_CLOSE_CALLS = 0.1  # empirical: the share of decisions that count as close, and so steer the formats


class Metric:
    """The mean square of the weighted output errors.

    A decision has no error of that kind, so its scores are measured instead: by the variance of their errors
    over the contenders, which is nil where one score is far ahead.
    """

    def __init__(
        self, graph: RealGraph, signals: Array, rows: Array, weights: Array | float, sample_weights: Array
    ) -> None:
        self.rows, self.scored, self.contention = rows, graph.output_signals, None
        self.weights = np.reshape(weights, (-1, 1))
        last = graph.ops[-1]
        if (
            isinstance(last, Argmax)
            and list(self.scored) == [graph.signal_count - 1]
            and len(last.operands) > 1
        ):
            self.scored = last.operands[:, SIGNAL]
            scores = self._scored(signals)
            second, first = np.partition(scores, -2, axis=0)[-2:]
            softness = max(float(np.quantile(first - second, _CLOSE_CALLS)), 1e-9 * scores.std() + 1e-30) / 2
            shares = np.exp((scores - first) / softness)
            self.contention = shares / shares.sum(axis=0)
            self.weights = np.sqrt(self.contention) / softness
        self.weights = (self.weights * np.sqrt(sample_weights)).astype(signals.dtype)
        self.target = self._scored(signals)

    def _scored(self, signals: Array) -> Array:
        return (
            signals[self.scored]
            if len(self.rows) == signals.shape[1]
            else signals[self.scored].take(self.rows, axis=1)
        )

    def _error(self, signals: Array) -> Array:
        error = self._scored(signals) - self.target
        if self.contention is not None:
            error -= (self.contention * error).sum(axis=0)
        return error * self.weights

    def value(self, signals: Array) -> float:
        return _mean_square(self._error(signals))

    def distortion(self, signals: Array) -> tuple[float, Array]:
        """Its value, and its derivative by every signal."""
        error = self._error(signals)
        return _mean_square(error), self._spread(error * (2 / error.shape[1]), signals)

    def probe(self, signals: Array) -> Array:
        """Random signs, weighted so that the mean squared gradient of each signal is its error gain."""
        return self._spread(np.random.default_rng(0).choice([-1.0, 1.0], self.target.shape), signals)

    def _spread(self, weighted: Array, signals: Array) -> Array:
        values = weighted * self.weights
        if self.contention is not None:
            values = values - self.contention * values.sum(axis=0)
        seed = np.zeros(signals.shape, signals.dtype)
        is_whole = len(self.rows) == signals.shape[1]
        for signal, row in zip(self.scored, values):
            seed[signal][slice(None) if is_whole else self.rows] = row
        return seed


def _mean_square(error: Array) -> float:
    return float(np.square(error).sum(axis=1).sum(dtype=float)) / error.shape[1]
