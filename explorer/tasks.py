"""The units of work. Each depends on its fields and the data alone, so it may run anywhere, and only once."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.fitting.linear import best_delay
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.cost.count import count
from fdgen.explorer.candidates import Candidate, Figures, unbeaten
from fdgen.explorer.fits import Fits
from fdgen.explorer.selection import select
from fdgen.explorer.sparse import PRICES, Filters, Window
from fdgen.explorer.structures import Structure, offered
from fdgen.explorer.validation import DRIFT_SHARES, Data, Following
from fdgen.reference_models.specs import Spec
from fdgen.reference_models.training.drift import following_drift
from fdgen.reference_models.training.fitting import fit

_STEP_DB = 0.03  # between the sizes of one structure that are validated
_MAX_WEIGHTS, _SAMPLES_PER_WEIGHT = 400, 10


class Task(Protocol):
    """Its `repr` tells it from every other, and its `str` is for the user."""

    def run(self, data: Data) -> list[Candidate]: ...


@dataclass(frozen=True)
class StructureTask:
    """One structure at every size."""

    structure: Structure
    taps: int
    delay: int
    minimize: str
    seed: int

    def __str__(self) -> str:
        return str(self.structure)

    def run(self, data: Data) -> list[Candidate]:
        window = Window(data, self.taps, self.delay)
        main, taps = offered(self.structure, window, self.seed)
        filters = Filters(window, taps)
        largest = min(_MAX_WEIGHTS, len(window.echo.rows) // _SAMPLES_PER_WEIGHT)
        supports = select(filters.regression(PRICES[self.minimize]), largest, _STEP_DB)
        trials, finals = (Fits(filters, supports, main, validating) for validating in (True, False))
        found = []
        for support in supports:
            trial, final = trials.fit(support), finals.fit(support)
            plain = (model := finals.following(final))(0.0)
            training, validation = (
                fits.scores(fit, plain.taps, plain.delay) for fits, fit in ((finals, final), (trials, trial))
            )
            used = self.structure.as_used(
                main, {filters.taps[column].signal for own in support for column in own}
            )
            found.append(_at_best_share(str(used), used.family, model, training, validation))
        return [Candidate.of(*found[place]) for place in unbeaten([figures for figures, _ in found])]


@dataclass(frozen=True)
class SpecTask:
    """One of the paper's models."""

    spec: Spec
    seeds: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.spec} with {self.spec.taps} taps"

    def run(self, data: Data) -> list[Candidate]:
        delay = best_delay(data.trial, self.spec.taps)
        trials, finals = (
            [
                _following(one.canceller, capture)
                for one in fit(capture, self.spec, delay, self.seeds, None, False)
            ]
            for capture in (data.trial, data.final)
        )
        # Seeds validate by their mean, as a seed's luck does not last to the final fit.
        validation = np.mean([scores[:, 1] for _, scores in trials], axis=0)
        training = np.array([scores[:, 0] for _, scores in finals])
        seed = int(training.mean(axis=1).argmax())
        best = _at_best_share(str(self.spec), self.spec.family, finals[seed][0], training[seed], validation)
        return [Candidate.of(*best)]


def _following(canceller: Canceller, capture: Capture) -> tuple[Following, Array]:
    """With its training and held-out cancellation at each of DRIFT_SHARES. The residual is linear in the share."""
    residual = canceller.predict(capture.tx, capture.rx)
    plain, moved = canceller.linear, following_drift(canceller, capture, residual).linear
    assert plain is not None and moved is not None
    change = Canceller(linear=moved - plain, delay=canceller.delay).predict(capture.tx, 0 * capture.rx)
    scores = np.array([canceller.score(capture, residual + share * change) for share in DRIFT_SHARES])
    return lambda share: replace(canceller, linear=plain + share * (moved - plain)), scores


def _at_best_share(
    name: str, family: str, model: Following, training: Array, validation: Array
) -> tuple[Figures, Canceller]:
    place = int(np.minimum(training, validation).argmax())
    final, figures = model(DRIFT_SHARES[place]), (float(training[place]), float(validation[place]))
    flops = count(final.graph).executed.flops
    return Figures(name, family, final.taps, DRIFT_SHARES[place], *figures, flops), final
