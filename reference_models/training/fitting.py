"""From a capture and a spec to trained cancellers."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import h5py

from fdgen.analyzer.canceller.fitting.linear import fit_linear
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured.hammerstein import fit_hammerstein
from fdgen.reference_models.polynomial import fit_polynomial
from fdgen.reference_models.specs import Spec
from fdgen.reference_models.training.drift import following_drift
from fdgen.reference_models.training.problem import Problem
from fdgen.reference_models.training.recipe import Recipe, default_recipe

log = logging.getLogger("fdgen")
_REPORTS = 6  # lines of progress in a run


@dataclass(frozen=True, eq=False)
class Trained:
    canceller: Canceller
    save_network: Callable[[h5py.File], None] | None = None  # as Keras does; None for a least-squares fit


def fit(
    capture: Capture,
    spec: Spec,
    delay: int,
    seeds: Sequence[int] = (0,),
    recipe: Recipe | None = None,
    follow_drift: bool | None = None,
) -> list[Trained]:
    """One canceller for each seed, from the training part. Least squares has no use for seeds, and gives one."""
    if spec.family == "linear":
        fits = [Trained(fit_linear(capture, spec.taps, delay))]
    elif spec.family == "poly":
        fits = [Trained(fit_polynomial(capture, spec.sizes[0], spec.taps, delay))]
    elif spec.family == "hammerstein":
        fits = [Trained(fit_hammerstein(capture, spec.sizes[0], spec.taps, delay))]
    else:
        problem = Problem(capture, spec, delay)
        recipe = recipe or default_recipe(problem)
        fits = _train(problem, recipe, seeds)
    if follow_drift is None:
        follow_drift = usually_follows_drift(spec, recipe)
    if follow_drift:
        return [replace(one, canceller=following_drift(one.canceller, capture)) for one in fits]
    return fits


def usually_follows_drift(spec: Spec, recipe: Recipe | None) -> bool:
    """Only a filter that is trained with a network does. The others stay as the paper defines them."""
    return recipe is not None and spec.is_network and spec.linear_stage and not recipe.freeze_linear


def _train(problem: Problem, recipe: Recipe, seeds: Sequence[int]) -> list[Trained]:
    from fdgen.reference_models.training.ensemble import Ensemble
    from fdgen.reference_models.training.keras_file import save_network

    ensemble = Ensemble(problem, recipe, seeds)
    for epoch, losses in enumerate(ensemble.epochs(), 1):
        if epoch * _REPORTS % recipe.epochs < _REPORTS:
            reached = problem.error_db(losses, problem.parts.train).mean()
            log.info(
                f"{problem.spec}: epoch {epoch} of {recipe.epochs}, {reached:.2f} dB on the training part"
            )
    return [
        Trained(problem.canceller(weights), partial(save_network, problem.spec, weights.layers))
        for weights in ensemble.weights()
    ]
