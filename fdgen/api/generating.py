"""`fdgen generate`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fdgen.analyzer.canceller.recordings.loading import Captures
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish
from fdgen.analyzer.quantise.flatten import check_size
from fdgen.analyzer.tasks.job import Job
from fdgen.analyzer.tasks.model import Model
from fdgen.analyzer.tasks.protocol import Probe, Request
from fdgen.analyzer.tasks.registry import choose_task
from fdgen.analyzer.threads import one_thread
from fdgen.api import Result
from fdgen.api.folders import stored_task
from fdgen.api.models import load
from fdgen.codegen.folder import check_writable, write_folder
from fdgen.codegen.settings import Settings
from fdgen.codegen.sources import emit_sources
from fdgen.codegen.text import checked_name, distinct_identifiers, identifier
from fdgen.reports.design import REPORT, design_page
from fdgen.reports.record import RECORD, Record


@one_thread()
def generate(
    model: Pathish | Model, capture: Captures = None, output: Pathish = "out", **options: Any
) -> Result:
    """Quantise a model to its loss budget and write the kernels into the folder `output`.

    The options are those of `fdgen generate --help`, with underscores for hyphens.
    """
    check_writable(Path(output))
    job = prepare(model, capture, **options)
    design = job.design
    settings, task = Settings.stored(design.settings), stored_task(design)
    sources, measured = emit_sources(design, settings, job.notes), task.measure(Probe())
    record = Record.of(job, sources.hardware)
    page = design_page(task, record, measured)
    write_folder(Path(output), design, sources.files | {RECORD: record.to_json(), REPORT: page})
    result = Result(design.settings, kind=job.kind, folder=str(output), kernels=list(job.kernels))
    result |= measured.results()
    result |= {"backed_off": job.backed_off, "retrained": job.retrained, "hardware": sources.hardware}
    result.printed = task.summary(measured, job.retrained)
    return result


@one_thread()
def prepare(
    model: Pathish | Model,
    capture: Captures = None,
    *,
    name: str | None = None,
    max_loss: float | None = None,
    weights: str | None = None,
    loadable: Sequence[str] | str = (),
    layers: Mapping[str, str] | None = None,
    weights_file: Pathish | None = None,
    **options: Any,
) -> Job:
    """All of `generate` up to the quantised model. The other `options` are a task's, which picks it, or `Settings`."""
    task, own, others = choose_task({"capture": capture, **options})
    settings = Settings(**others)
    job = Job(task.kind, settings, task.budget(max_loss), distinct_identifiers)
    names = _loadable_layers(
        weights, [loadable] if isinstance(loadable, str) else loadable, "headroom" in others
    )
    if names is not None and task.why_not_loadable:
        raise InputError(task.why_not_loadable)
    loaded = model if isinstance(model, Model) else load(model, layers, weights_file)
    check_size(loaded.graph)
    name = identifier(loaded.name, "kernel") if name is None else checked_name(name)
    is_default = (
        not max_loss and names is None and settings.platform == Settings(adapt=settings.adapt).platform
    )
    task.fill(job, Request(loaded, name, own, names, is_default))
    return job


def _loadable_layers(weights: str | None, names: Sequence[str], has_headroom: bool) -> Sequence[str] | None:
    is_loadable = weights == "loadable" or (weights is None and bool(names))
    if weights not in (None, "constant", "loadable") or ((names or has_headroom) and not is_loadable):
        raise InputError(
            "--weights is constant or loadable, and --loadable and --headroom go with the latter"
        )
    return names if is_loadable else None
