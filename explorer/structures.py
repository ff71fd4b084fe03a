"""The structured families. Each offers taps, of which the selection keeps a few."""

from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import windows
from fdgen.analyzer.canceller.structured import amplifier
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.basis import Pair, Tap, later, tx_input, values, weighted_sum
from fdgen.analyzer.graph.nodes import Node, ancestors
from fdgen.explorer.fits import Fits
from fdgen.explorer.neurons import train_neurons
from fdgen.explorer.selection import select
from fdgen.explorer.sparse import PRICES, Filters, Window

STRUCTURED = ("cascade", "gmp", "hybrid")
_STRONG_DELAYS = 7  # at which the minor signals are offered
_CROSS_LAGS = (1, 2)
_NETWORK_TAPS = 3


@dataclass(frozen=True)
class Structure:
    amplifier: str = ""  # poly3, poly5, ..., table, or projections3, 4, ...; none gives a memory polynomial
    mixer: bool = False
    terms: str = ""  # "memory" for functions of one sample; "cross" for those of two as well
    neurons: int = 0

    @property
    def family(self) -> str:
        return "hybrid" if self.neurons else "cascade" if self.amplifier else "gmp"

    def as_used(self, main: Pair, signals: set[Node]) -> "Structure":
        """This structure without the parts that a filter on `signals` leaves unused."""
        neurons = sum(signal.attrs.get("name") == "relu" for signal in signals)
        return Structure(
            self.amplifier if signals & set(main) else "",
            any(node.layer == amplifier.MIXER_LAYER for node in ancestors(signals)),
            self.terms if len(signals - set(main)) > neurons else "",
            neurons,
        )

    def __str__(self) -> str:
        words = ["mixer" * self.mixer, self.amplifier, self.terms, f"relu{self.neurons}" * bool(self.neurons)]
        return f"{self.family}:{'+'.join(filter(None, words)) or 'linear'}"


def offered(structure: Structure, window: Window, seed: int) -> tuple[Pair, list[Tap]]:
    """The signal that the echo filter reads, and all the taps."""
    tx, u, main = transmitter(structure, window.echo)
    taps = [Tap(signal, delay) for signal in main for delay in range(window.taps)]
    delays = _strong_delays(window)
    minor = _memory_terms(u) if structure.terms else []
    taps += [Tap(signal, delay) for signal in minor for delay in delays]
    if structure.terms == "cross":
        taps += _cross_taps(u, delays)
    if structure.neurons:
        taps += _neuron_taps(Filters(window, taps), tx, delays[0], structure.neurons, seed)
    return main, taps


def transmitter(structure: Structure, echo: Echo, is_turned: bool = True) -> tuple[Pair, Pair, Pair]:
    """tx, and what the mixer and then the amplifier make of it."""
    tx = tx_input()
    u = amplifier.mixer(echo, tx, is_turned) if structure.mixer else tx
    return tx, u, _amplified(structure.amplifier, echo, tx, u)


def _amplified(kind: str, echo: Echo, tx: Pair, u: Pair) -> Pair:
    if kind.startswith("poly"):
        return amplifier.polynomial(echo, u, int(kind.removeprefix("poly")))
    if kind.startswith("projections"):
        return amplifier.projection_tables(echo, tx, u, int(kind.removeprefix("projections")))
    return amplifier.gain_table(echo, u) if kind == "table" else u


def _strong_delays(window: Window) -> list[int]:
    """The strongest first: by correlation, which unlike a filter's taps is not upset by oversampling."""
    echo = window.echo
    rx = echo.rx[echo.rows] - echo.rx[echo.rows].mean()
    strength = np.abs(rx.conj() @ windows(echo.tx, echo.taps)[echo.rows])[::-1]
    return np.argsort(-strength, kind="stable")[:_STRONG_DELAYS].tolist()


def _memory_terms(u: Pair) -> list[Node]:
    """All products of two and of three parts of u, and u |u|^k for odd and even k."""
    b, energy = u.builder, u.energy()
    size, squared = b.activation(energy, "sqrt"), b.mul(energy, energy)
    squares = [b.mul(part, part) for part in u]
    gains = [size, energy, b.mul(energy, size), squared, b.mul(squared, energy)]
    return [
        *squares,
        b.mul(*u),
        energy,
        *(b.mul(square, part) for square, part in zip(squares, u)),
        *(part for gain in gains for part in u.scaled(gain)),
    ]


def _cross_taps(u: Pair, delays: list[int]) -> list[Tap]:
    """Products of two samples of u, one or two apart."""
    b, energy = u.builder, u.energy()
    gains = energy, b.activation(energy, "sqrt")
    square = Pair(b, b.sub(*(b.mul(part, part) for part in u)), weighted_sum(b, [(2, b.mul(*u))]))
    between = u.plus(u.later(1))  # the amplifier also acts on the signal between samples
    pairs = [(between.scaled(between.energy()), 1)]
    for lag in _CROSS_LAGS:
        for first, second in ((0, lag), (lag, 0)):
            pairs += [(u.later(first).scaled(later(b, gain, second)), lag) for gain in gains]
            pairs.append((square.later(first).times(u.later(second), conjugate=True), lag))
    pairs += [(u.scaled(part), 1) for part in u.later(1)]
    newest = [(pair, delay) for pair, lag in pairs for delay in delays if delay + lag <= max(delays)]
    return [Tap(part, delay) for pair, delay in newest for part in pair]


def _neuron_taps(filters: Filters, tx: Pair, strongest: int, width: int, seed: int) -> list[Tap]:
    """The network reads tx around the strongest path, and learns what a small filter on the others leaves."""
    window = filters.window
    support = select(filters.regression(PRICES["flops"]), 4 * window.taps, 0.0)[-1]
    fits = Fits(filters, [support], (), validating=True)
    left = fits.left(fits.fit(support)).T
    newest = max(0, strongest - _NETWORK_TAPS // 2)
    inputs = [part for age in range(_NETWORK_TAPS) for part in tx.later(age)]
    x = np.column_stack(values([later(tx.builder, part, newest) for part in inputs], window.echo.tx))
    neurons = train_neurons(tx.builder, inputs, x[window.echo.rows], left, width, seed)
    return [Tap(neuron, delay) for neuron in neurons for delay in range(max(0, newest - 2), newest + 3)]
