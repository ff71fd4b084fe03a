"""`fdgen update`"""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from fdgen.analyzer.canceller.entry import UPDATE_LOSS, CancellerTask
from fdgen.analyzer.canceller.envelope import OTHER_SIGNALS
from fdgen.analyzer.canceller.fitting.arrange import Overrides
from fdgen.analyzer.canceller.fitting.echo_filter import shares_taps, with_shared_taps
from fdgen.analyzer.canceller.generating import whole_canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.recordings.loading import Signal, load_capture
from fdgen.analyzer.canceller.stored_design import StoredCanceller
from fdgen.analyzer.canceller.update.evidence import Evidence
from fdgen.analyzer.canceller.update.updating import Candidate, Update
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish, atomic_file, check_replaceable
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.image import to_bytes
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.ranges import check_range
from fdgen.analyzer.tasks.design import Design
from fdgen.analyzer.tasks.model import Model
from fdgen.analyzer.threads import one_thread
from fdgen.api import Result
from fdgen.api.folders import Current, current_image, stored_task
from fdgen.api.models import load
from fdgen.codegen.digests import digest
from fdgen.codegen.folder import image_name, is_image, read_folder
from fdgen.codegen.updates import add_update, read_updates, updates_name

_WORTH_HAVING_DB = 3.0  # a float model that gains this much, and whose image does not, is a failure
_NOTABLE_DB = 1.0
log = logging.getLogger("fdgen")


@one_thread()
def update(
    folder: Pathish,
    capture: Pathish | Capture | None = None,
    *,
    tx: Signal = None,
    rx: Signal = None,
    model: Pathish | Model | None = None,
    output: Pathish | None = None,
    max_loss: float | None = None,
    layers: Mapping[str, str] | None = None,
    weights_file: Pathish | None = None,
) -> Result:
    """Write a new coefficient image: the loadable parts refitted to the capture, or those of a retrained `model`.

    If that is no better than the folder's current image, the current one stays and `updated` is false.
    """
    design = read_folder(Path(folder))
    task = stored_task(design)
    if task.settings.adapt:
        raise InputError(
            f"the kernel in {folder} adapts by itself; for new calibrated taps, run fdgen generate again"
        )
    if not (isinstance(task, CancellerTask) and task.settings.loadable):
        raise InputError(
            f"{folder} holds no canceller with loadable weights; generate one with --weights loadable"
        )
    check_range("--max-loss", max_loss)
    stored, settings, name = task.stored, task.settings, task.stored.name
    path = Path(folder) / image_name(name) if output is None else Path(output)
    check_replaceable(path, is_image)
    read_updates(Path(folder) / updates_name(name))  # a damaged one fails before the slow work
    try:
        current = current_image(Path(folder), design)
    except InputError:  # missing or damaged, which an update is the way to mend
        current = Current(design, "generated")
    installed = stored.installed(current.design.kernels[name], current.evidence, current.is_as_generated)
    job = Update(installed, load_capture(capture, tx, rx))
    job.diagnosis.check_capture()
    log.info("Fitting %s", ", ".join(settings.loadable))
    if model is None:
        new = job.refitted()
    else:
        loaded = model if isinstance(model, Model) else load(model, layers, weights_file)
        graph = _retrained(stored, loaded, job.capture)
        new = job.retrained(graph, stored.flattened(graph))
    is_other = settings.operating_envelope.is_band and not job.refitting.is_usual
    allowed = max_loss or design.max_loss * (OTHER_SIGNALS if is_other else UPDATE_LOSS)
    reason = job.why_keep(new, allowed, model is not None)
    is_better = reason is None
    if is_better or job.db(new.exact) > job.db(job.current.fixed) + _WORTH_HAVING_DB:
        job.check_loss(new, allowed)
    chosen = new if is_better else job.current
    result = Result(job.figures(chosen), updated=is_better, loadable=list(settings.loadable), image=str(path))
    job.diagnosis.check_result(result.fixed_db)
    result |= {"reason": reason, "envelope_loss_db": job.envelope_loss_db(chosen)}
    result["notes"] = _notes(job, chosen, result, design.max_loss)
    is_on_record = not is_better and current.origin != "unknown"
    evidence = None if is_on_record else job.evidence(chosen).allowing(allowed, chosen.image)
    _write(Path(folder), design, path, chosen.image, evidence)
    return result


def _retrained(stored: StoredCanceller, model: Model, capture: Capture) -> Graph:
    """The new model, arranged as the generated one is."""
    found = stored.arrangement
    as_generated = Overrides(
        delay=found.delay,
        linear_taps=found.linear_taps,
        layout=found.layout,
        newest_first=found.newest_first,
        features=found.features,
        feature_means=found.feature_means or None,
        feature_deviations=found.feature_deviations or None,
    )
    graph = whole_canceller(model, capture, Overrides() if model.canceller else as_generated, False).graph
    return (shares_taps(stored.float_model) and with_shared_taps(graph)) or graph


def _notes(job: Update, chosen: Candidate, result: Result, budget: float) -> list[str]:
    notes = job.diagnosis.notes(result.fixed_db)
    if not job.refitting.covers:
        notes.append(
            "This capture lacks frequencies or levels of the kernel's usual signal, so these figures hold for "
            "its own waveform alone."
        )
    if not job.refitting.is_usual and (loss := job.earlier_loss_db(chosen)) > _NOTABLE_DB:
        notes.append(
            f"On the earlier capture the new image gives {loss:.1f} dB less than the old. Unless the channel has "
            "changed, the model cannot serve both signals: train it on both, and generate again."
        )
    if result.updated and result.envelope_loss_db > UPDATE_LOSS * OTHER_SIGNALS * budget:
        notes.append(
            f"Elsewhere in the envelope these weights lose up to {result.envelope_loss_db:.1f} dB to float, "
            "because the formats were made for others. Generate again to restore the envelope."
        )
    return notes


def _write(folder: Path, design: Design, path: Path, graph: FixedGraph, evidence: Evidence | None) -> None:
    """The evidence goes first, so that no image is without it, and into the folder wherever the image goes."""
    ((name, kernel),) = design.kernels.items()
    content = to_bytes(graph, design.image_format)
    is_generated = path.is_file() and path.read_bytes() == to_bytes(kernel, design.image_format)
    if path.is_file() and path.read_bytes() == content:
        return _record(folder, name, content, evidence)
    with atomic_file(path, is_image, backup=not is_generated) as staged:
        staged.write_bytes(content)
        _record(folder, name, content, evidence)


def _record(folder: Path, name: str, content: bytes, evidence: Evidence | None) -> None:
    own = folder / image_name(name)
    if evidence and os.access(folder, os.W_OK):
        in_use = [digest(own.read_bytes())] if own.is_file() else []
        add_update(folder / updates_name(name), digest(content), evidence, in_use)
    elif evidence:
        log.warning("%s is read-only, so it keeps nothing by which verify could score this image", folder)
