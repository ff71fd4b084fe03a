"""The Hammerstein canceller: an IQ mixer with its leakage and an amplifier without memory, then an echo filter."""

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.fitting.ridge import filter_equations
from fdgen.analyzer.canceller.model import FILTER_LAYER, Canceller, Layout
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured import amplifier
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.basis import Pair, complex_values, graph_of, tx_input, values
from fdgen.analyzer.graph.nodes import Node, Tally


def untrained_hammerstein(order: int, taps: int) -> Canceller:
    u = amplifier.mixed(tx_input(), 0.5j)
    signal = amplifier.amplified_by(u, np.zeros(order // 2, complex), 0j) if order > 1 else u
    return Canceller(graph_of([_filtered(signal, np.zeros(taps, complex))]), Layout("complex"))


def fit_hammerstein(capture: Capture, order: int, taps: int, delay: int) -> Canceller:
    """By alternating least squares, on the training part."""
    echo = Echo.of(capture, taps, delay)
    u = amplifier.mixer(echo, tx_input(), is_turned=False)
    if order > 1:
        u = amplifier.polynomial(echo, u, order, amplifier.oscillator_leakage(echo, u))
    return with_echo_filter(echo, u, delay)


def with_echo_filter(echo: Echo, signal: Pair, delay: int, beside: Node | None = None) -> Canceller:
    """The filter on `signal`, and the DC offset, that best explain what any part `beside` it leaves of rx."""
    target = echo.rx if beside is None else echo.rx - values([beside], echo.tx)[0][:, 0]
    equations = filter_equations(complex_values(signal, echo.tx), echo.taps, echo.rows, target[echo.rows])
    taps = equations.centred().solve()
    offset = (equations.moments[-1] - equations.gram[-1, :-1] @ taps) / equations.gram[-1, -1]
    estimate = _filtered(signal, taps)
    return Canceller(
        graph_of([estimate if beside is None else signal.builder.add(estimate, beside)]),
        Layout("complex"),
        delay=delay,
        dc_offset=complex(offset) * echo.output_scale,
        input_scale=echo.input_scale,
        output_scale=echo.output_scale,
    )


def _filtered(signal: Pair, taps: Array) -> Node:
    """The taps are complex, and the oldest comes first."""
    b = signal.builder
    with b.scope(signal.im.layer, Tally.FOLDED):
        # A clamp without ends changes nothing, but makes I and Q one stage, in the same units.
        parts = b.clamp(b.stack([*signal]))
    with b.scope(FILTER_LAYER):
        window = b.window(b.complex(b.take(parts, 0), b.take(parts, 1)), range(len(taps))[::-1])
        return b.dense(window, taps[:, None])
