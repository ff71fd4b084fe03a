"""Finding the input and the delay with which a network explains the most of a capture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db, windows, with_history
from fdgen.analyzer.canceller.fitting.guesses import Guess, Guesses, filter_taps
from fdgen.analyzer.canceller.fitting.linear import DelayBank, candidate_delays, search_part
from fdgen.analyzer.canceller.fitting.overrides import Overrides
from fdgen.analyzer.canceller.layout import Layout
from fdgen.analyzer.canceller.model import DEFAULT_TAPS, Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.graph.nodes import Graph

_SETTLING = 64  # samples in which a network's state forgets how it began
_SCREEN_SAMPLES, _TRIAL_SAMPLES = 768, 4096  # every guess meets the first; the best few, the second
_SHORTLIST = 4
_HOPELESS = 4.0  # times the least error: a way of training that earns no further work
_DEPARTURE_DB = 0.1  # for which a guess displaces a more usual one
_RESCALING_DB = 0.5  # for which an input scale that is none of the usual ones is believed
_MOST_CHANGES, _MOST_STEPS = 4, 6
_SAMPLES_A_TAP, _RANK_TOLERANCE = 4, 1e-10
_NUDGE = 0.01  # of a scale or a deviation, to find a slope


class Training(IntEnum):
    """What a network may have been trained to estimate."""

    AFTER_FILTER = 0  # what a linear filter leaves
    ALONE = 1  # rx
    WITH_FILTER = 2  # rx, side by side with a filter that the file does not hold


_ESTIMATE = [0, 0, 1]  # which of `_Search._estimates` counts, for each way of training


@dataclass(frozen=True, eq=False)
class Finalist:
    bare: Canceller  # the network, its input and its delay
    training: Training
    is_usual: bool  # its input's scale needed no fitting


def finalists(network: Graph, capture: Capture, given: Overrides, stored: Canceller | None) -> list[Finalist]:
    """The best for each way of training, as usually scaled, and with fitted scales where that clearly gains."""
    search = _Search(Guesses(network, capture.tx[capture.split().train], given, stored), capture)
    chosen = {training: search.best(training, search.first) for training in Training}
    errors = {training: search.error(guess, training) for training, guess in chosen.items()}
    found = []
    for training, guess in chosen.items():
        is_hopeful = errors[training] <= _HOPELESS * min(errors.values())
        guess = search.refined(guess, training) if is_hopeful else guess
        found.append(Finalist(search.placed(guess, training), training, not guess.standardisation))
        if is_hopeful and (tuned := search.tuned(guess, training)):
            found.append(Finalist(tuned, training, is_usual=False))
    return found


def best_gain(target: Array, estimate: Array) -> float:
    """The real factor that brings the estimate closest to the target, their means aside."""
    centred = estimate - estimate.mean()
    return float(np.vdot(centred, target).real / max(np.vdot(centred, centred).real, np.finfo(float).tiny))


class _Search:
    """Compares guesses at every delay, on some of the training part. Each is run only once on it."""

    def __init__(self, guesses: Guesses, capture: Capture) -> None:
        self.guesses, self.given, self.first = guesses, guesses.given, guesses.first()
        widest = max(
            (Canceller(guesses.network, layout) for layout in {guess.layout for guess in self.first}),
            key=lambda canceller: canceller.taps,
        )
        window, taps = widest.taps, max(filter_taps(widest, self.given), 1)
        if self.given.delay is None:
            # However long the filter, the network helps only with the echo near its own window.
            self.delays = candidate_delays(capture, max(window, min(taps, 2 * DEFAULT_TAPS)))
        else:
            self.delays = range(self.given.delay, self.given.delay + 1)
        self.capture = part = search_part(capture, self.delays, max(window, taps))
        self._bank = cache(lambda taps: DelayBank.of(part, taps, self.delays))
        samples = self._bank(taps).samples
        self._samples = samples[part.carrying(window, max(0, self.delays[-1]))[samples]]
        self._history = max(window, taps) + len(self.delays) + _SETTLING * bool(guesses.network.states)
        self._rows, self._targets = cache(self._find_rows), cache(self._find_targets)
        self._stretch, self._fitter = cache(self._find_stretch), cache(self._find_fitter)
        self._output, self.misfits = cache(self._find_output), cache(self._find_misfits)

    def error(self, guess: Guess, training: Training, count: int = _TRIAL_SAMPLES) -> float:
        return float(self.misfits(guess, count)[training].min())

    def best(self, training: Training, guesses: Sequence[Guess]) -> Guess:
        count = _SCREEN_SAMPLES // (2 if self.guesses.network.states else 1)  # feedback runs sample by sample
        rough = [self.error(guess, training, count) for guess in guesses]
        kept = [guesses[n] for n in sorted(np.argsort(rough)[:_SHORTLIST]) if rough[n] <= 2 * min(rough)]

        def rank(guess: Guess) -> float:
            """Standardised I and Q are next to the same as scaled ones, which are the likelier."""
            return ratio_db(self.error(guess, training), 1) + _DEPARTURE_DB * bool(guess.standardisation)

        return min(kept, key=rank)

    def refined(self, guess: Guess, training: Training) -> Guess:
        """Change its features one at a time, for as long as that clearly helps."""
        for _ in range(_MOST_CHANGES):
            other = self.best(training, [guess, *self.guesses.near(guess)])
            if ratio_db(self.error(guess, training), self.error(other, training)) < _DEPARTURE_DB:
                break
            guess = other
        return guess

    def placed(self, guess: Guess, training: Training) -> Canceller:
        delay = self.delays[int(self.misfits(guess, _TRIAL_SAMPLES)[training].argmin())]
        return replace(self.guesses.canceller(guess), delay=delay)

    def tuned(self, guess: Guess, training: Training) -> Canceller | None:
        """Its author may have scaled it by the figures of other samples. Gauss-Newton steps look for those."""
        if not guess.standardisation and (self.given.input_scale or self.given.standardisation):
            return None
        start = self.placed(guess, training)
        if start.layout.means and not guess.standardisation:  # they came from the model's file
            return None
        place = self.delays.index(start.delay)
        wanted = self._targets(filter_taps(start, self.given), _TRIAL_SAMPLES)[0][training, place]
        rows = self._stretch(_TRIAL_SAMPLES)[1][place]

        def left(moves: Array) -> Array:
            estimate = self._estimates(_moved(start, moves), _TRIAL_SAMPLES)[_ESTIMATE[training], rows]
            error = wanted - best_gain(wanted, estimate) * estimate
            return (error - error.mean()).view(float)

        moves = np.zeros(2 * len(start.layout.means) or 1)
        error = first = left(moves)
        for _ in range(_MOST_STEPS):
            slopes = np.column_stack([left(moves + nudge) - error for nudge in _NUDGE * np.eye(len(moves))])
            step = np.clip(-_NUDGE * np.linalg.lstsq(slopes, error, rcond=1e-4)[0], -0.5, 0.5)
            after = left(moves + step)
            if ratio_db(power(error), power(after)) < _DEPARTURE_DB / 5:
                break
            moves, error = moves + step, after
        needed = _DEPARTURE_DB if guess.standardisation else _RESCALING_DB
        return _moved(start, moves) if ratio_db(power(first), power(error)) > needed else None

    def _find_rows(self, count: int) -> Array:
        return self.capture.share(self._samples, count)

    def _find_targets(self, taps: int, count: int) -> tuple[Array, Array]:
        """(ways of training, delays, samples), less their means; and their energies."""
        rows = self._rows(count)
        rx = np.tile(self.capture.rx[rows], (len(self.delays), 1))
        leftover = rx - self._bank(taps).plain_estimates(self.capture.tx, rows) if taps else rx
        return _centred(np.stack([leftover, rx, leftover]))

    def _find_stretch(self, count: int) -> tuple[Array, Array]:
        """The tx that those rows need, and where in it they lie at each delay."""
        kept, places = with_history(self._rows(count) - self.delays[0], self._history)
        return self.capture.tx[kept], places - np.arange(len(self.delays))[:, None]

    def _find_fitter(self, taps: int, count: int) -> tuple[Array, Array]:
        """The filter's windows on that stretch, and the matrix that fits its taps to a stream."""
        tx, places = self._stretch(count)
        window = np.column_stack([windows(tx, taps), np.ones(len(tx))])
        adjoint = window[places[0]].conj().T
        return window, np.linalg.pinv(adjoint @ window[places[0]], _RANK_TOLERANCE, hermitian=True) @ adjoint

    def _find_output(self, layout: Layout, scale: float, count: int) -> Array:
        """The stream is the same at every delay, shifted."""
        bare = Canceller(self.guesses.network, layout, input_scale=scale)
        return bare.network_output(self._stretch(count)[0])

    def _estimates(self, bare: Canceller, count: int) -> Array:
        """The network's output on that stretch, and the part of it that a filter cannot give as well."""
        _, places = self._stretch(count)
        stream = beyond = self._output(bare.layout, bare.input_scale, count)
        if taps := filter_taps(bare, self.given):
            window, fitter = self._fitter(min(taps, places.shape[1] // _SAMPLES_A_TAP), count)
            beyond = stream - window @ (fitter @ stream[places[0]])
        return np.stack([stream, beyond])

    def _find_misfits(self, guess: Guess, count: int) -> Array:
        """(ways of training, delays): the power that is left of each target, at the best gain."""
        bare = self.guesses.canceller(guess)
        (targets, energies), places = (
            self._targets(filter_taps(bare, self.given), count),
            self._stretch(count)[1],
        )
        with np.errstate(all="ignore"):  # a wrong scale may overflow, and then it explains nothing
            estimates, sizes = _centred(self._estimates(bare, count).take(places, axis=1))
            shared = np.array([np.vecdot(estimates[n], own).real for n, own in zip(_ESTIMATE, targets)])
            explained = np.nan_to_num(shared**2 / sizes[_ESTIMATE], posinf=0)
        return np.maximum(energies - explained, 0) / places.shape[1]


def _centred(signals: Array) -> tuple[Array, Array]:
    """Each less its mean, in place; and the energy of each."""
    signals -= signals.mean(axis=-1, keepdims=True)
    return signals, np.vecdot(signals, signals).real


def _moved(bare: Canceller, moves: Array) -> Canceller:
    """One move scales tx, in nepers. Two for each feature shift its mean, in deviations, and scale that."""
    layout = bare.layout
    if not layout.means:
        return replace(bare, input_scale=bare.input_scale * float(np.exp(moves[0])))
    shifts, growths = moves.reshape(2, -1)
    means, deviations = layout.means + shifts * layout.deviations, np.exp(growths) * layout.deviations
    return replace(
        bare, layout=replace(layout, means=tuple(means.tolist()), deviations=tuple(deviations.tolist()))
    )
