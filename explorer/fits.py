"""Fitting and scoring sparse filters from sums of products, so that a further size takes no pass over the samples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array, ratio_db
from fdgen.analyzer.canceller.fitting.ridge import NormalEquations
from fdgen.analyzer.canceller.model import Canceller, Layout
from fdgen.analyzer.canceller.structured.basis import Tap, filter_network
from fdgen.analyzer.graph.nodes import Node
from fdgen.explorer.selection import Support
from fdgen.explorer.sparse import ONE, RX, Filters, about, product_sums
from fdgen.explorer.validation import DRIFT_SHARES, Following
from fdgen.reference_models.training.drift import root_recency

_SMALL_OFFSET = 1e-4  # of rx's power: so little may join the DC offset without flattering the score


@dataclass(frozen=True, eq=False)
class Fit:
    """Each array has a row for the real part and one for the imaginary, which weigh the streams of `Fits`."""

    places: list[list[int]]  # of the streams that each part reads
    residual: Array
    drift: Array  # what the whole correction for drift adds to the residual
    received: Array  # rx less the DC offset


class Fits:
    """Fits of any of these supports, either `validating` or final. The taps of `linear` signals follow the drift."""

    def __init__(
        self, filters: Filters, supports: Sequence[Support], linear: Iterable[Node], validating: bool = False
    ) -> None:
        used = sorted({column for support in supports for own in support for column in own})
        self._window, self._validating = filters.window, validating
        self._taps, self._streams = [filters.taps[c] for c in used], filters.streams[[*used, *RX, ONE]]
        self._places, drifting = {column: place for place, column in enumerate(used)}, set(linear)
        self._drifts = [tap.signal in drifting for tap in self._taps]
        trial, all_rows = self._window.data.trial, np.union1d(self._window.echo.rows, self._window.rows)
        self._rows = self._window.echo.rows if validating else all_rows
        sums = product_sums(self._streams, self._rows)
        self._means = sums[ONE] / len(self._rows)
        self._even = about(sums, self._means)
        self._recent = about(
            product_sums(self._streams, self._rows, root_recency(trial, self._rows)), self._means
        )
        self._rx_means = self._streams[RX][:, all_rows].mean(axis=1)
        # Models are scored on rows that differ at the ends. Their sums are those of a base, corrected.
        self._base = np.setdiff1d(all_rows, self._rows) if validating else self._rows
        self._base_sums = product_sums(self._streams, self._base) if validating else sums
        self._scored: dict[tuple[int, int], Array] = {}

    def fit(self, support: Support) -> Fit:
        places = [[self._places[column] for column in own] for own in support]
        rx = np.zeros((2, len(self._streams)))
        rx[[0, 1], RX] = 1
        residual, drift = rx.copy(), np.zeros_like(rx)
        for own, left, change in zip(places, residual, drift):
            left[own] = -self._weights(self._even, own, left)
            free, target = [place for place in own if self._drifts[place]], left.copy()
            target[free] = 0
            change[free] = -self._weights(self._recent, free, target) - left[free]
            left[ONE] = -left @ self._means
        # Signals such as |x|^2 have a mean, so the constant is not all DC offset.
        is_biased = np.sum((residual[:, ONE] + self._rx_means) ** 2) > _SMALL_OFFSET
        rx[:, ONE] = -self._rx_means if is_biased else residual[:, ONE]
        return Fit(places, residual, drift, rx)

    def left(self, fit: Fit) -> Array:
        """The two parts of the residual, in the rows that were fitted."""
        return (fit.residual @ self._streams)[:, self._rows]

    def following(self, fit: Fit) -> Following:
        window, taps = self._window, [[self._taps[place] for place in own] for own in fit.places]
        bulk = min(tap.delay for own in taps for tap in own)
        taps = [[Tap(x, delay - bulk) for x, delay in own] for own in taps]
        constant, offset = (-complex(*rows[:, ONE]) for rows in (fit.residual, fit.received))

        def canceller(share: float) -> Canceller:
            weights = [-row[own] for row, own in zip(fit.residual + share * fit.drift, fit.places)]
            return Canceller(
                filter_network(taps, weights, constant - offset),
                Layout("complex"),
                delay=window.delay + bulk,
                dc_offset=offset * window.output_scale,
                input_scale=window.input_scale,
                output_scale=window.output_scale,
            )

        return canceller

    def scores(self, fit: Fit, taps: int, delay: int) -> Array:
        """At each of DRIFT_SHARES, what `Canceller.score` gives for a model of these taps and this delay.

        That is the validation figure of a validating fit, and the training figure of a final one.
        """
        if (taps, delay) not in self._scored:
            self._scored[taps, delay] = self._scored_sums(taps, delay)
        signals = np.array([fit.received, *(fit.residual + share * fit.drift for share in DRIFT_SHARES)])
        received, *left = (signals @ self._scored[taps, delay] * signals).sum(axis=(1, 2))
        return np.array([ratio_db(received, energy) for energy in left])

    def _weights(self, sums: Array, places: list[int], target: Array) -> Array:
        moments = sums @ target
        gram = sums[places][:, places]
        return NormalEquations(gram, moments[places], float(target @ moments), len(self._rows)).solve()

    def _scored_sums(self, taps: int, delay: int) -> Array:
        data = self._window.data
        rows = data.trial.split(taps, delay).test if self._validating else data.final.split(taps, delay).train
        surplus = np.zeros(self._streams.shape[1])
        surplus[rows + self._window.lag - max(0, -delay)] = 1
        surplus[self._base] -= 1
        ends = self._streams[:, surplus != 0]
        return self._base_sums + ends * surplus[surplus != 0] @ ends.T
