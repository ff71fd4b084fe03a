"""The Hammerstein canceller: an IQ mixer and an amplifier without memory, and then one complex echo filter."""

from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.fitting.ridge import filter_equations
from fdgen.analyzer.canceller.model import FILTER_LAYER, Canceller, Layout
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured import amplifier
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.basis import Pair, complex_values, graph_of, tx_input
from fdgen.analyzer.graph.nodes import Node, Tally


@dataclass(frozen=True, eq=False)
class EchoFilter:
    signal: Pair
    taps: Array  # complex, oldest first

    @classmethod
    def fitted(cls, echo: Echo, signal: Pair) -> tuple["EchoFilter", complex]:
        """The filter that best explains rx, and the constant that goes with it."""
        equations = filter_equations(
            complex_values(signal, echo.tx), echo.taps, echo.rows, echo.rx[echo.rows]
        )
        taps = equations.centred().solve()
        left = equations.moments[-1] - equations.gram[-1, :-1] @ taps
        return cls(signal, taps), complex(left / equations.gram[-1, -1])

    @property
    def output(self) -> Node:
        b = self.signal.builder
        with b.scope(self.signal.im.layer, Tally.FOLDED):
            # A clamp without ends changes nothing, but makes I and Q one stage, in the same units.
            parts = b.clamp(b.stack([*self.signal]))
        with b.scope(FILTER_LAYER):
            window = b.window(b.complex(b.take(parts, 0), b.take(parts, 1)), range(len(self.taps))[::-1])
            return b.dense(window, self.taps[:, None])


def untrained_hammerstein(order: int, taps: int) -> Canceller:
    u = amplifier.mixed(tx_input(), 0.5j)
    signal = amplifier.amplified_by(u, np.zeros(order // 2, complex)) if order > 1 else u
    return Canceller(graph_of([EchoFilter(signal, np.zeros(taps, complex)).output]), Layout("complex"))


def fit_hammerstein(capture: Capture, order: int, taps: int, delay: int) -> Canceller:
    """By alternating least squares, on the training part."""
    echo = Echo.of(capture, taps, delay)
    u = amplifier.mixer(echo, tx_input(), is_turned=False)
    echo_filter, constant = EchoFilter.fitted(echo, amplifier.polynomial(echo, u, order) if order > 1 else u)
    return replace(
        echo.canceller(graph_of([echo_filter.output]), delay), dc_offset=constant * echo.output_scale
    )
