"""Which filter of a canceller adapts. It is always complex, with a tap at every delay of its window."""

from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.canceller.fitting.linear import best_delay, least_squares
from fdgen.analyzer.canceller.model import DEFAULT_TAPS, FILTER_LAYER, LINEAR_LAYER, Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured import amplifier
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.basis import (
    Pair,
    Tap,
    filter_network,
    sparse_filter,
    values,
)
from fdgen.analyzer.canceller.structured.hammerstein import with_echo_filter
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Graph, Node

MAX_TAPS = 64
_OTHER_TERMS = "other terms"
_NEARLY_LINEAR = 0.9  # of its power: an amplifier's output follows tx at least this closely


@dataclass(frozen=True, eq=False)
class Structure:
    canceller: Canceller
    layer: str  # of the filter that adapts
    taps: int
    is_all_after: bool  # the filter comes after everything else, so no part of the estimate is frozen

    def __str__(self) -> str:
        if self.layer == LINEAR_LAYER:
            frozen = "; the network stays frozen" * (not self.is_all_after)
            return f"the linear filter of {self.taps} taps and the DC offset{frozen}"
        frozen = "; the terms beside it stay frozen" * (not self.is_all_after)
        return f"the filter of {self.taps} taps after the amplifier model, and the DC offset{frozen}"


def adaptive_structure(canceller: Canceller, capture: Capture) -> Structure:
    """A canceller that has no filter gets one on tx, which starts at zero."""
    network = canceller.network if canceller.linear is None else None
    if network and (node := _echo_filter(network)):
        found = Structure(canceller, FILTER_LAYER, node.operands[0].size, network.outputs == (node,))
    elif network and (rebuilt := _with_whole_filter(canceller, network, capture)):
        found = rebuilt
    else:
        taps = np.zeros(max(canceller.taps, DEFAULT_TAPS), complex) if network else canceller.linear
        assert taps is not None
        found = Structure(
            replace(canceller, network=canceller.network and _renamed(canceller.network), linear=taps),
            LINEAR_LAYER,
            len(taps),
            not canceller.network,
        )
    if found.taps > MAX_TAPS:
        raise InputError(
            f"--adapt takes a filter of up to {MAX_TAPS} taps, and this one has {found.taps}; use a shorter one"
        )
    return found


def _echo_filter(network: Graph) -> Node | None:
    """As `with_echo_filter` makes it."""
    last = network.outputs[0]
    node = last.operands[0] if last.op == "add" else last
    is_filter = node.op == "matmul" and node.layer == FILTER_LAYER and node.operands[0].op == "window"
    return node if is_filter and node.is_complex else None


def _renamed(network: Graph) -> Graph:
    """So that no layer of the user's is taken for the linear filter."""
    b = Builder()
    outputs = b.inline(
        network,
        dict(zip(network.inputs, network.inputs)),
        lambda node: replace(node, layer=f"network {LINEAR_LAYER}") if node.layer == LINEAR_LAYER else node,
    )
    return b.graph(network.inputs, outputs)


def _with_whole_filter(canceller: Canceller, network: Graph, capture: Capture) -> Structure | None:
    """For a model from `explore`, whose sparse real weights suit only the channel that they were chosen for.

    The amplifier's output gets a whole filter instead. A mixer before that filter takes over from weights that
    treated I and Q differently.
    """
    if not (halves := sparse_filter(network)):
        return None
    start = min(best_delay(capture, DEFAULT_TAPS), canceller.delay)
    halves = [{Tap(x, d + canceller.delay - start): w for (x, d), w in half.items()} for half in halves]
    signals = list(dict.fromkeys(tap.signal for half in halves for tap in half))
    taps = max(DEFAULT_TAPS, 1 + max(tap.delay for half in halves for tap in half))
    echo = Echo.of(capture, taps, start, canceller.input_scale, canceller.output_scale)
    if not (main := _amplifier_output(signals, echo)):
        return None
    others = [{tap: w for tap, w in half.items() if tap.signal not in main} for half in halves]
    frozen = None
    if spare := next((tap for half in others for tap in half), None):
        others = [half or {spare: 0.0} for half in others]
        parts = filter_network(others, [np.array([*half.values()]) for half in others], 0j, _OTHER_TERMS)
        frozen = Builder(_OTHER_TERMS).complex(*parts.outputs)
    whole = with_echo_filter(echo, amplifier.mixer(echo, main, is_turned=False), start, frozen)
    return Structure(whole, FILTER_LAYER, taps, frozen is None)


def _amplifier_output(signals: list[Node], echo: Echo) -> Pair | None:
    """The two signals that follow tx most closely, in the order that keeps its sense of rotation."""
    tx = echo.tx[echo.rows]
    basis = np.column_stack([tx.real, tx.imag])
    fits: list[tuple[float, Node, Array]] = []
    for signal, samples in zip(signals, values(signals, echo.tx)):
        weights = least_squares(basis, samples[echo.rows]).real
        fits.append((power(basis @ weights) / (power(samples[echo.rows]) or 1), signal, weights))
    best = sorted((fit for fit in fits if fit[0] >= _NEARLY_LINEAR), key=lambda fit: -fit[0])[:2]
    if len(best) < 2:
        return None
    (_, first, of_first), (_, second, of_second) = best
    return Pair(
        Builder(), *((first, second) if np.linalg.det([of_first, of_second]) > 0 else (second, first))
    )
