"""`fdgen train`"""

import logging
from collections.abc import Callable, Collection
from dataclasses import asdict, fields, replace
from inspect import signature
from pathlib import Path
from typing import Any

from fdgen.analyzer.canceller.fitting.linear import best_delay, fit_linear
from fdgen.analyzer.canceller.protocol import noise_floor_db
from fdgen.analyzer.canceller.recordings.coverage import capture_notes
from fdgen.analyzer.canceller.recordings.loading import Captures, Signal, load_capture
from fdgen.analyzer.canceller.store import is_model_file
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish, check_replaceable
from fdgen.analyzer.ranges import check_range
from fdgen.analyzer.threads import one_thread
from fdgen.api import Result
from fdgen.api.costing import cost
from fdgen.api.models import load, save_canceller
from fdgen.reference_models.ctc.design import CtcDesign
from fdgen.reference_models.ctc.fitting import CtcRecipe, train_codec
from fdgen.reference_models.ctc.scoring import error_rate, read_links
from fdgen.reference_models.specs import DEFAULT_TAPS, Spec, parse_spec
from fdgen.reference_models.training.fitting import fit, usually_follows_drift
from fdgen.reference_models.training.problem import Problem
from fdgen.reference_models.training.recipe import default_recipe
from fdgen.reference_models.training.search import Effort
from fdgen.reference_models.training.search import search as search_recipes

log = logging.getLogger("fdgen")
_CODEC_OPTIONS = [field.name for field in (*fields(CtcDesign), *fields(CtcRecipe))]
_COSTS = ("flops", "executed_flops", "parameters")
_SCORED_BLOCKS = 500_000


@one_thread()
def train(
    spec: str,
    capture: Captures = None,
    output: Pathish = "model.h5",
    *,
    seed: int = 0,
    **options: Any,
) -> Result:
    """Train a canceller such as "cvnn:7" on a capture, or the codec "ctc", and write all of it to one .h5 file.

    The options are those of `fdgen train --help`, with underscores for hyphens and a list for `receivers`.
    """
    options = {name: value for name, value in {"capture": capture, **options}.items() if value is not None}
    trainer: Callable[..., Result] = _train_codec if spec == "ctc" else _train_canceller
    own = _CODEC_OPTIONS if spec == "ctc" else signature(_train_canceller).parameters
    refuse(options, f"{spec} has no such option", *(name for name in options if name not in own))
    check_seed(seed)
    path = Path(output)
    if path.suffix != ".h5":
        raise InputError(f"a model is written as HDF5, so name it NAME.h5 and not {path.name or path}")
    check_replaceable(path, is_model_file)
    return trainer(spec, path, seed, **options)


def _train_codec(spec: str, path: Path, seed: int, **options: Any) -> Result:
    """The error rates are at the SNR of training, on noise that it never saw."""
    if options.get("broadcast"):
        refuse(options, "--broadcast has no in-technology traffic", "alpha", "messages", "width")
    if (receivers := options.get("receivers")) is not None:
        options["receivers"] = (receivers,) if isinstance(receivers, str) else tuple(receivers)
    recipe = CtcRecipe(**{f.name: options.pop(f.name) for f in fields(CtcRecipe) if f.name in options})
    design = CtcDesign(**options)
    log.info(f"Training {spec} at {recipe.snr_db:g} dB")
    train_codec(design, recipe, seed, path)
    links = read_links(path, design)
    grids = [design.grid] * (not design.broadcast) + list(design.receivers)
    counted = cost(path)
    return Result(
        model=spec,
        output=str(path),
        receivers={
            branch.name: {"grid": grid, "messages": branch.count}
            | error_rate(links[branch.name], recipe.sigma, _SCORED_BLOCKS)
            for branch, grid in zip(design.decoders, grids)
        },
        blocks=_SCORED_BLOCKS,
        grid=design.grid,
        alpha=None if design.broadcast else design.alpha,
        seed=seed,
        **asdict(recipe),
        **{key: counted[key] for key in _COSTS},
    )


def _train_canceller(
    spec: str,
    path: Path,
    seed: int,
    capture: Captures = None,
    tx: Signal = None,
    rx: Signal = None,
    taps: int | None = None,
    delay: int | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    freeze_linear: bool = False,
    follow_drift: bool | None = None,
    search: bool = False,
    candidates: int | None = None,
    initialisations: int | None = None,
) -> Result:
    """It learns from the first 90 % of the capture.

    `search` picks the learning rate and the batch size by cross-validation, as the paper does.
    `follow_drift` refits the linear filter with the latest samples counting most; networks do by default.
    """
    parsed = parse_spec(spec, DEFAULT_TAPS if taps is None else taps)
    tuning = _given(
        epochs=epochs, learning_rate=learning_rate, batch_size=batch_size, freeze_linear=freeze_linear
    )
    searching = _given(candidates=candidates, initialisations=initialisations)
    _check_options(parsed, tuning | searching | _given(search=search, follow_drift=follow_drift))
    check_range("--delay", delay)
    effort = Effort(**searching)
    data = load_capture(capture, tx, rx)
    delay = best_delay(data, parsed.taps) if delay is None else delay
    linear_db = fit_linear(data, parsed.taps, delay).score(data)[1]
    log.info(f"Training {parsed} with {parsed.taps} taps at a delay of {delay} samples")

    recipe, details = None, dict[str, Any]()
    if parsed.is_network:
        problem = Problem(data, parsed, delay)
        recipe = replace(default_recipe(problem), **tuning)
        if search:
            trials = search_recipes(problem, recipe, effort, seed)
            recipe = trials[0].recipe
            details["search"] = [asdict(t.recipe) | {"validation_db": t.validation_db} for t in trials]
        details = {"seed": seed, **asdict(recipe), **details}
    if follow_drift is None:
        follow_drift = usually_follows_drift(parsed, recipe)
    (trained,) = fit(data, parsed, delay, [seed], recipe, follow_drift)
    save_canceller(path, trained.canceller, trained.save_network)

    saved = load(path)
    training_db, test_db = trained.canceller.score(data, saved.cancel(data.tx, data.rx))
    counted = cost(saved)
    return Result(
        model=str(parsed),
        output=str(path),
        cancellation_db=test_db,
        training_db=training_db,
        linear_db=linear_db,
        noise_floor_db=noise_floor_db(data),
        taps=parsed.taps,
        delay=delay,
        follow_drift=follow_drift,
        notes=capture_notes(data),
        **{key: counted[key] for key in _COSTS},
        **details,
    )


def check_seed(seed: int) -> None:
    check_range("--seed", seed)


def refuse(given: Collection[str], reason: str, *names: str) -> None:
    """Fail on the first of these options that was given."""
    for name in names:
        if name in given:
            flag = "receiver" if name == "receivers" else name.replace("_", "-")
            raise InputError(f"--{flag} does not apply: {reason}; leave it out")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}


def _check_options(spec: Spec, given: dict[str, Any]) -> None:
    if not spec.is_network:
        refuse(
            given, f"{spec} is fitted by least squares", *(name for name in given if name != "follow_drift")
        )
    if not spec.linear_stage or spec.family == "hammerstein":
        refuse(given, f"{spec} has no linear filter on tx", "freeze_linear", "follow_drift")
    if "freeze_linear" in given:
        refuse(given, "--freeze-linear keeps the filter as it is", "follow_drift")
    if "search" in given:
        refuse(given, "--search chooses it", "learning_rate", "batch_size")
    else:
        refuse(given, "it goes with --search", "candidates", "initialisations")
