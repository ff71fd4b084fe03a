"""Sparse filters on a set of taps: which weights to keep, and the cancellers that they make."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, delayed, power, ratio_db
from fdgen.analyzer.canceller.fitting.echo import echo_position
from fdgen.analyzer.canceller.fitting.linear import best_delay, fit_linear, least_squares
from fdgen.analyzer.canceller.fitting.ridge import LEAST_RIDGE
from fdgen.analyzer.canceller.model import DEFAULT_TAPS, Canceller, Layout
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.basis import Tap, filter_network, values
from fdgen.analyzer.cost.count import node_counts
from fdgen.analyzer.fixed.words import real_parts
from fdgen.analyzer.graph.nodes import Node, ancestors
from fdgen.explorer.selection import Regression, Support
from fdgen.explorer.validation import Data, Following
from fdgen.reference_models.training.drift import root_recency

_SPANS, _LEAD = (20, 40, 80, 160), 8  # windows to try, and how far before the echo they start
_SAMPLES_PER_TAP, _SPAN_DB = 100, 0.03  # what a longer window needs, and must gain
_SMALL_OFFSET = 1e-4  # of rx's power: so little may join the DC offset without flattering the score


@dataclass(frozen=True)
class Prices:
    """What each operation in a basis function costs, in weights of the filter."""

    addition: float
    scaling: float  # a multiplication by a constant
    product: float  # of two signals
    curve: float

    def of(self, node: Node) -> float:
        counts = node_counts(node)
        by_constant = any(x.op == "constant" for x in node.operands)
        return (
            counts.additions * self.addition
            + counts.multiplications * (self.scaling if by_constant else self.product)
            + counts.activations * self.curve
        )


# Those for LUTs are rough: they only steer which structures go to the hardware model.
PRICES = {"flops": Prices(0.5, 0.5, 0.5, 0.5), "luts": Prices(0.8, 0.5, 4.0, 2.0)}


@dataclass(frozen=True, eq=False)
class Window:
    """The training part at unit power, aligned so that the echo lies in `taps` samples from `delay`."""

    data: Data
    taps: int
    delay: int

    @cached_property
    def rows(self) -> Array:
        """With the validation data."""
        return self.data.final.split(self.taps, self.delay).train

    @cached_property
    def input_scale(self) -> float:
        return power(self.data.trial.tx[self.rows]) ** -0.5

    @cached_property
    def output_scale(self) -> float:
        return float(self.data.trial.rx[self.rows].std())

    @cached_property
    def echo(self) -> Echo:
        """Its rows leave out the validation data."""
        return Echo.of(self.data.trial, self.taps, self.delay, self.input_scale, self.output_scale)


def find_window(data: Data, taps: int | None) -> Window:
    """Without `taps`, the shortest window in which a linear filter validates as well as in any."""
    if taps is not None:
        return Window(data, taps, best_delay(data.trial, taps))
    trial = data.trial
    delay = min(best_delay(trial, DEFAULT_TAPS), max(0, echo_position(trial) - _LEAD))
    spans = [span for span in _SPANS if span * _SAMPLES_PER_TAP <= len(trial)] or _SPANS[:1]
    held_out = trial.split(spans[-1], delay).test
    left = [power(fit_linear(trial, span, delay).predict(trial.tx, trial.rx)[held_out]) for span in spans]
    return Window(data, next(s for s, p in zip(spans, left) if ratio_db(p, min(left)) <= _SPAN_DB), delay)


class Filters:
    """Every filter that reads some of these taps."""

    def __init__(self, window: Window, taps: Sequence[Tap]) -> None:
        self.window, self.taps = window, list(dict.fromkeys(taps))
        signals = list(dict.fromkeys(tap.signal for tap in self.taps))
        samples, fitted = dict(zip(signals, values(signals, window.echo.tx))), window.echo.rows
        self.rows = np.concatenate([fitted, np.setdiff1d(window.rows, fitted)])  # those that validate go last
        self.columns = np.array([delayed(samples[signal], delay)[self.rows] for signal, delay in self.taps])
        self.targets = real_parts(window.echo.rx[self.rows]).T
        self.trial_samples, self.samples = len(fitted), len(self.rows)

    def regression(self, prices: Prices) -> Regression:
        x, y = (v[:, : self.trial_samples] for v in (self.columns, self.targets))
        count, means = self.trial_samples, x.mean(axis=1)
        y = y - y.mean(axis=1, keepdims=True)
        covariance = x @ x.T / count - np.outer(means, means)
        spread = np.sqrt(np.maximum(np.diagonal(covariance), 1e-6 * means**2 + 1e-12))
        needs = [set(ancestors([tap.signal])) for tap in self.taps]
        parts = [node for node in ancestors(tap.signal for tap in self.taps) if prices.of(node)]
        return Regression(
            gram=covariance / np.outer(spread, spread) + LEAST_RIDGE * np.eye(len(x)),
            moments=y @ x.T / count / spread,
            energies=y.var(axis=1),
            samples=count,
            needs=np.array([[part in own for part in parts] for own in needs], float),
            part_costs=np.array([prices.of(part) for part in parts]),
        )

    def fit(self, support: Support, samples: int) -> tuple[list[Array], Array, Array]:
        """The weights, the two constants and what is left, over the first `samples`."""
        weights, constants, left = [], [], []
        for own, target in zip(support, self.targets[:, :samples]):
            x = self.columns[list(own), :samples]
            means = x.mean(axis=1)
            x -= means[:, None]
            weights.append(least_squares(x.T, target - target.mean()))
            constants.append(target.mean() - weights[-1] @ means)
            left.append(target - target.mean() - weights[-1] @ x)
        return weights, np.array(constants), np.array(left)

    def following(self, support: Support, samples: int, linear: Iterable[Node]) -> Following:
        """Fitted on the first `samples`. The taps of the `linear` signals are those that follow the drift."""
        weights, constants, left = self.fit(support, samples)
        rows = self.rows[:samples]
        root_weights = root_recency(self.window.data.trial, np.sort(rows))[rows.argsort().argsort()]
        changes, drifting = [np.zeros_like(w) for w in weights], set(linear)
        for own, fitted, change, target in zip(support, weights, changes, left):
            free = [place for place, column in enumerate(own) if self.taps[column].signal in drifting]
            x = self.columns[np.array(own)[free], :samples]
            x = (x - x.mean(axis=1, keepdims=True)) * root_weights
            change[free] = least_squares(x.T, target * root_weights + fitted[free] @ x) - fitted[free]
        return lambda share: self._canceller(
            support, [w + share * change for w, change in zip(weights, changes)], complex(*constants)
        )

    def _canceller(self, support: Support, weights: list[Array], constant: complex) -> Canceller:
        window = self.window
        # Signals such as |x|^2 have a mean, so the constant is not all DC offset.
        bias = constant - complex(*self.targets.mean(axis=1))
        bias = bias if abs(bias) ** 2 > _SMALL_OFFSET else 0j
        taps = [[self.taps[column] for column in own] for own in support]
        bulk = min(tap.delay for own in taps for tap in own)
        return Canceller(
            filter_network([[Tap(x, delay - bulk) for x, delay in own] for own in taps], weights, bias),
            Layout("complex"),
            delay=window.delay + bulk,
            dc_offset=(constant - bias) * window.output_scale,
            input_scale=window.input_scale,
            output_scale=window.output_scale,
        )
