"""A whole canceller: delay, DC offset, linear filter and network, joined into one streaming graph."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, delayed
from fdgen.analyzer.canceller.layout import Layout as Layout
from fdgen.analyzer.canceller.protocol import Capture, Split, cancellation_db
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node, Tally

LINEAR_LAYER = "linear"
FILTER_LAYER = "filter"  # the echo filter of a structured model, which is inside its network
DEFAULT_TAPS, MAX_LINEAR_TAPS = 13, 512


@dataclass(frozen=True, eq=False)
class Canceller:
    """residual[n] = rx[n - lag] - dc_offset - linear(window) - output_scale * network(input_scale * window)

    The newest sample of the window is tx[n - delay]. A negative delay means that rx depends on later
    tx samples, so the residual comes out `lag` samples late. A network of one tap sees the stream
    itself, and may keep its own delay lines and state.
    """

    network: Graph | None = None
    layout: Layout = field(default_factory=Layout)
    linear: Array | None = None  # complex taps, oldest first
    delay: int = 0
    dc_offset: complex = 0j
    input_scale: float = 1.0
    output_scale: float = 1.0

    @property
    def lag(self) -> int:
        return max(0, -self.delay)

    @cached_property
    def taps(self) -> int:
        """How many tx samples one estimate depends on, feedback aside."""
        nonlinear = self.layout.taps(self.network) + self.network.memory if self.network else 1
        return max(nonlinear, 0 if self.linear is None else len(self.linear))

    @cached_property
    def graph(self) -> Graph:
        """(tx, rx) -> residual, one complex sample each."""
        b = Builder()
        tx, rx = b.input("tx", is_complex=True), b.input("rx", is_complex=True)
        estimates = []
        if self.linear is not None:
            with b.scope(LINEAR_LAYER):
                estimates.append(
                    b.take(b.dense(self._window(b, tx, len(self.linear)), self.linear[:, None]), 0)
                )
        if self.network is not None:
            estimates.append(self._nonlinear(b, tx, self.network))
        with b.scope("subtract", Tally.EXECUTED):
            residual = b.sub(b.take(b.window(rx, [self.lag]), 0), self.dc_offset)
            for estimate in estimates:
                residual = b.sub(residual, estimate)
        return b.graph([tx, rx], [residual])

    def predict(self, tx: Array, rx: Array) -> Array:
        """The residual stream."""
        return evaluate(self.graph, tx, rx)[0]

    def network_output(self, tx: Array) -> Array:
        """What the network alone makes of tx, before the output scale."""
        alone = replace(self, linear=None, dc_offset=0j, output_scale=1.0)
        return -alone.predict(tx, np.zeros_like(tx))

    def split(self, capture: Capture) -> Split:
        return capture.split(self.taps, self.delay)

    def received(self, rx: Array) -> Array:
        """What there is to cancel, aligned with the residual."""
        return delayed(rx, self.lag) - self.dc_offset

    def score(self, capture: Capture, residual: Array | None = None) -> tuple[float, float]:
        """Cancellation in dB on the training part and the test part, of this model unless given a residual."""
        if residual is None:
            residual = self.predict(capture.tx, capture.rx)
        parts, received = self.split(capture), self.received(capture.rx)
        train, test = (cancellation_db(received[part], residual[part]) for part in (parts.train, parts.test))
        return train, test

    def _window(self, b: Builder, tx: Node, taps: int) -> Node:
        return b.window(tx, [max(0, self.delay) + age for age in reversed(range(taps))])

    def _nonlinear(self, b: Builder, tx: Node, network: Graph) -> Node:
        outputs = b.inline(network, self.layout.inputs(b, network, tx, max(0, self.delay), self.input_scale))
        if (values := sum(node.real_size for node in outputs)) != 2:
            raise InputError(
                f"the model has {values} real outputs, but a canceller has 2 (real and imaginary); "
                "give --inputs if it is not a canceller"
            )
        with b.scope("scale", Tally.FOLDED):
            flat = b.concatenate([b.reshape(node, [-1]) for node in outputs])
            estimate = b.take(flat, 0) if flat.is_complex else b.complex(b.take(flat, 0), b.take(flat, 1))
            return b.mul(estimate, self.output_scale)
