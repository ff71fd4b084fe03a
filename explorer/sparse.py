"""The taps that a sparse filter may read, and the regression by which it chooses among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db
from fdgen.analyzer.canceller.fitting.echo import echo_position
from fdgen.analyzer.canceller.fitting.linear import best_delay, fit_linear
from fdgen.analyzer.canceller.fitting.ridge import LEAST_RIDGE
from fdgen.analyzer.canceller.model import DEFAULT_TAPS
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.basis import Tap, values
from fdgen.analyzer.cost.count import node_counts
from fdgen.analyzer.fixed.words import real_parts
from fdgen.analyzer.graph.nodes import Node, ancestors
from fdgen.explorer.selection import Regression
from fdgen.explorer.validation import Data

_SPANS, _LEAD = (20, 40, 80, 160), 8  # windows to try, and how far before the echo they start
_SAMPLES_PER_TAP, _SPAN_DB = 100, 0.03  # what a longer window needs, and must gain
_BLOCK = 2048  # samples
RX, ONE = [-3, -2], -1  # after a stream for each tap come the two parts of rx, and a constant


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

    @property
    def lag(self) -> int:
        return max(0, -self.delay)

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
        # A model that lags less than the window reaches the last samples of rx, so the rows run on that far.
        tx, rx = np.pad(window.echo.tx, (0, window.lag)), np.pad(window.data.trial.rx, (window.lag, 0))
        samples = dict(zip(signals, values(signals, tx)))
        self.streams = np.zeros((len(self.taps) + len(RX) + 1, len(tx)))
        for stream, (signal, delay) in zip(self.streams, self.taps):
            stream[delay:] = samples[signal][: len(tx) - delay]
        self.streams[RX], self.streams[ONE] = real_parts(rx / window.output_scale).T, 1

    def regression(self, prices: Prices) -> Regression:
        """Without the validation data."""
        count, taps = len(self.window.echo.rows), slice(len(self.taps))
        products = product_sums(self.streams, self.window.echo.rows) / count
        means = products[ONE]
        covariance = about(products, means)
        spread = np.sqrt(np.maximum(np.diagonal(covariance), 1e-6 * means**2 + 1e-12))[taps]
        needs = {signal: set(ancestors([signal])) for signal in {tap.signal for tap in self.taps}}
        parts = [node for node in ancestors(tap.signal for tap in self.taps) if prices.of(node)]
        return Regression(
            gram=covariance[taps, taps] / np.outer(spread, spread) + LEAST_RIDGE * np.eye(len(spread)),
            moments=covariance[RX, taps] / spread,
            energies=covariance[RX, RX],
            samples=count,
            needs=np.array([[part in needs[tap.signal] for part in parts] for tap in self.taps], float),
            part_costs=np.array([prices.of(part) for part in parts]),
        )


def product_sums(streams: Array, rows: Array, scales: Array | None = None) -> Array:
    """The sum over these rows of each stream times each other. `scales` multiply the rows first."""
    factors, sums = np.zeros(streams.shape[1]), np.zeros((len(streams),) * 2)
    factors[rows] = 1 if scales is None else scales
    for start in range(0, len(factors), _BLOCK):
        if (own := factors[start : start + _BLOCK]).any():
            block = streams[:, start : start + _BLOCK]
            block = block if (own == 1).all() else block * own
            sums += block @ block.T
    return sums


def about(sums: Array, means: Array) -> Array:
    """The `product_sums` of the streams less these means."""
    shifted = sums - np.outer(means, sums[ONE])
    return shifted - np.outer(shifted[:, ONE], means)
