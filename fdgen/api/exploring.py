"""`fdgen explore`"""

import logging
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.canceller.protocol import Capture, noise_floor_db
from fdgen.analyzer.canceller.recordings.coverage import capture_notes
from fdgen.analyzer.canceller.recordings.loading import Captures, Signal, load_capture
from fdgen.analyzer.canceller.store import is_model_file
from fdgen.analyzer.canceller.task import Brief
from fdgen.analyzer.canceller.trials.trial import running_residual
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish, check_replaceable
from fdgen.analyzer.ranges import check_range
from fdgen.analyzer.threads import one_thread
from fdgen.api import Result
from fdgen.api.models import save_canceller
from fdgen.api.training import check_seed
from fdgen.codegen.settings import Settings
from fdgen.explorer.candidates import Candidate, cheapest, front, strongest
from fdgen.explorer.search import search
from fdgen.explorer.space import SearchSpace
from fdgen.explorer.structures import STRUCTURED
from fdgen.explorer.sweep import Sweep, workers
from fdgen.explorer.validation import Data, sampling_error_db
from fdgen.reports.explore import explore_page
from fdgen.reports.page import is_our_page, write_page

_FRONT_FILE = re.compile(r"(flops|luts)_\d+\.h5")
# The default margin, in standard errors. Each costs a few operations, but several per cent of the area.
_MARGIN_ERRORS = {"flops": 2, "luts": 1}
_NEAR_DB = 0.1
log = logging.getLogger("fdgen")


@one_thread()
def explore(
    capture: Captures = None,
    output: Pathish = "model.h5",
    *,
    min_db: float,
    tx: Signal = None,
    rx: Signal = None,
    minimize: str = "flops",
    adapt: bool = False,
    envelope: str | None = None,
    drive_margin: float | None = None,
    margin: float | None = None,
    families: str | Sequence[str] | None = None,
    full: bool = False,
    taps: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Find the canceller of fewest "flops" or "luts" that reaches `min_db`, and write it to `output`.

    Beside NAME.h5 go the page NAME.html, the models of the front in NAME_front, and in NAME_work all that
    a later call need not compute again. The last 10 % of the capture is only reported.
    With `adapt`, it is the adaptive kernels that are measured and costed.
    """
    names = families.split(",") if isinstance(families, str) else families
    asked, path = Envelope.of(envelope or Envelope.kind, drive_margin), Path(output)
    space = SearchSpace(minimize, None if names is None else tuple(names), full, taps, seed, asked, adapt)
    _check_options(min_db, margin, jobs, scheduler)
    check_seed(seed)
    if path.suffix != ".h5":
        raise InputError(f"a model is written as HDF5, so name it NAME.h5 and not {path.name or path}")
    page, folder, work = (path.with_name(path.stem + ending) for ending in (".html", "_front", "_work"))
    for target, is_ours in (path, is_model_file), (page, is_our_page):
        check_replaceable(target, is_ours)
    for inside in folder, work:
        check_replaceable(inside / "any.h5", lambda _: True)
    signals = load_capture(capture, tx, rx)
    sweep, floor_db = Sweep(Data.of(signals), work), noise_floor_db(signals)
    if margin is None:
        margin = _MARGIN_ERRORS[minimize] * sampling_error_db(signals)
    with workers(jobs, scheduler):
        found = search(sweep, space, min_db, margin, floor_db)

    stored = {one: _with_kept_budget(one, signals) for one in front(found.priced, found.chosen)}
    files = {folder / f"{minimize}_{one.figures.cost}.h5": one for one in stored.values()}
    for file in files:
        check_replaceable(file, is_model_file)
    log.info(f"Writing the {len(files)} models of the front")
    # The front can be made again from the work folder, so it gets no backups.
    points = [_save(file, one, signals, backup=False) for file, one in files.items()]
    for old in folder.iterdir():
        if old not in files and _FRONT_FILE.fullmatch(old.name) and old.is_file() and is_model_file(old):
            old.unlink()
    chosen = _save(path, stored[found.chosen], signals, backup=True)
    goal_db = min_db + found.margin_db
    result = Result(
        chosen,
        min_db=min_db,
        margin_db=found.margin_db,
        met=min(chosen["training_db"], chosen["cancellation_db"]) >= min_db,
        minimize=minimize,
        adapt=adapt,
        noise_floor_db=floor_db,
        notes=capture_notes(signals),
        families=list(space.searched),
        report=str(page),
        front=points,
        paper_models=[_measure(one, signals) for one in _paper_models(found.fitted, goal_db)],
        tasks_computed=sweep.computed,
        tasks_reused=sweep.reused,
    )
    if minimize == "luts":
        result["paper_designs"] = [_measure(one, signals) for one in _paper_models(found.priced, goal_db)]
    elif envelope or drive_margin is not None:
        result.notes.append("An envelope changes word lengths, not FLOPs: give it to fdgen generate as well.")
    if found.spared:
        result.notes.append(
            f"{' and '.join(map(str, found.spared))} would cost more, and went untrained; "
            "to compare them, name their families in --families."
        )
    if adapt:
        result.notes.append(
            "These figures are with the filter adapting, and count its update: give generate --adapt too."
        )
    write_page(page, explore_page(result, found.chosen, [one.figures for one in found.priced], signals))
    return result


def _check_options(min_db: float, margin: float | None, jobs: int | None, scheduler: str | None) -> None:
    for option, value in (("--min-db", min_db), ("--margin", margin), ("--jobs", jobs)):
        check_range(option, value)
    if jobs is not None and scheduler is not None:
        raise InputError(
            "--jobs does not apply: with --scheduler the cluster's workers run the search; leave it out"
        )


def _paper_models(candidates: Sequence[Candidate], goal_db: float) -> list[Candidate]:
    """One for each spec: the cheapest that meets the goal, or else that comes near its own best."""
    specs: dict[str, list[Candidate]] = {}
    for one in candidates:
        if one.figures.family not in STRUCTURED:
            specs.setdefault(one.figures.model, []).append(one)
    best = [strongest(group) for group in specs.values()]
    return [
        cheapest(group, min(goal_db, one.figures.assured_db - _NEAR_DB)) or one
        for group, one in zip(specs.values(), best)
    ]


def _with_kept_budget(candidate: Candidate, capture: Capture) -> Candidate:
    """With the budget that its design keeps in its envelope, so that the design passes `generate`'s checks."""
    canceller, quantised = candidate.canceller, candidate.quantised
    if not quantised:
        return candidate
    scales = tuple(port.scale for port in quantised.graph.inputs)
    brief = Brief(canceller, capture, quantised.envelope, quantised.max_loss, Settings().platform, scales)
    kept = replace(quantised, max_loss=brief.kept_budget(quantised.graph))
    return Candidate.of(candidate.figures, canceller, kept)


def _save(path: Path, candidate: Candidate, capture: Capture, backup: bool) -> dict[str, Any]:
    """Its figures are those of the file as read back."""
    is_priced = candidate.figures.luts is not None  # other word lengths served only to measure adaptation
    save_canceller(
        path, candidate.canceller, quantised=candidate.quantised if is_priced else None, backup=backup
    )
    saved = (
        Candidate(candidate.figures, path.read_bytes()) if is_priced or not candidate.quantised else candidate
    )
    return _measure(saved, capture) | {"output": str(path)}


def _measure(candidate: Candidate, capture: Capture) -> dict[str, Any]:
    canceller, quantised = candidate.canceller, candidate.quantised
    figures = {key: value for key, value in asdict(candidate.figures).items() if value is not None}
    training_db, test_db = canceller.score(capture)
    if quantised:
        figures |= {"float_db": test_db, "float_training_db": training_db, "max_loss": quantised.max_loss}
        figures |= {"envelope": quantised.envelope.kind, "drive_margin": quantised.envelope.drive_margin}
        training_db, test_db = canceller.score(
            capture, running_residual(quantised.graph, capture.tx, capture.rx)
        )
    return figures | {"cancellation_db": test_db, "training_db": training_db, "delay": canceller.delay}
