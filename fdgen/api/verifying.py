"""`fdgen verify`"""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from fdgen.analyzer.canceller.recordings.loading import Captures, Signal, load_capture
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish, check_replaceable
from fdgen.analyzer.fixed.saturation import Monitor, at_full_scale
from fdgen.analyzer.fixed.wiring import WARM_UP
from fdgen.analyzer.tasks.design import Design
from fdgen.analyzer.tasks.protocol import Probe
from fdgen.api import Result
from fdgen.api.folders import current_image, stored_task
from fdgen.codegen.audit import audit
from fdgen.codegen.folder import read_folder
from fdgen.codegen.verify import FAMILIES, NO_INSTRUCTIONS, Check, verify_kernels
from fdgen.reports.design import REPORT, design_page
from fdgen.reports.page import is_our_page, write_page
from fdgen.reports.record import read_record

_BLOCK = 1 << 17  # samples counted at once
log = logging.getLogger("fdgen")


def verify(
    folder: Pathish,
    capture: Captures = None,
    *,
    tx: Signal = None,
    rx: Signal = None,
    backends: Collection[str] | None = None,
    hls_include: Pathish | None = None,
    snr_db: float | None = None,
    report: Pathish | None = None,
) -> Result:
    """Build and run the kernels against the Python reference, and measure the loss again.

    A mismatch is reported, not raised: see `passed`. `backends` picks among c, neon, armv7, hls, verilog, axi and
    vhdl, and each one named must run; without it, all are tried.
    With a `capture`, a canceller's kernels run on that, and its loss there is held to what its envelope allows.
    `report` names a file for the folder's page, written again with these results.
    """
    if unknown := set(backends or ()) - set(FAMILIES):
        raise InputError(f"there is no back end {min(unknown)!r}; choose among {', '.join(FAMILIES)}")
    design, signals = read_folder(Path(folder)), None
    with _blaming(folder):
        generated = stored_task(design)
    if any(x is not None for x in (capture, tx, rx)):
        if not generated.takes_capture or snr_db is not None:
            raise InputError("--capture goes with a canceller, and --snr-db with a codec; leave one out")
        signals = load_capture(capture, tx, rx)
    if snr_db is not None and not generated.takes_snr:
        raise InputError("--snr-db goes with a codec; leave it out")
    with _blaming(folder):
        current, files = current_image(Path(folder), design), audit(Path(folder), design)
        if report is not None:
            _check_report(Path(report), Path(folder))
            record = read_record(Path(folder), design)
        task, probe = (
            stored_task(current.design),
            Probe(signals, snr_db, current.evidence, current.is_as_generated),
        )
        measured, saturation = task.measure(probe), _saturation(task.stimulated(probe))
    log.info("Building and running %s", ", ".join(design.kernels))
    checks = verify_kernels(
        Path(folder),
        generated.stimulated(probe),
        FAMILIES if backends is None else backends,
        None if hls_include is None else Path(hls_include),
    )
    merged = _merged(checks)
    statuses = {check.status for check in merged.values()}
    if statuses <= {"not run"}:
        reasons = "; ".join(dict.fromkeys(check.detail for check in merged.values()))
        raise InputError(f"no back end could be run: {reasons or 'none was chosen'}")
    bit_exact = "failed" not in statuses
    idle = [
        name
        for name, check in merged.items()
        if check.status == "not run" and check.detail != NO_INSTRUCTIONS
    ]
    missed = [] if backends is None else idle
    result = Result(
        passed=bit_exact and measured.is_within_budget and not (missed or files.faults),
        bit_exact=bit_exact,
        within_budget=measured.is_within_budget,
        backends={backend: asdict(check) for backend, check in merged.items()},
        missed_backends=missed,
        faults=files.faults,
        edited=files.edited,
        image=current.origin,
        image_note=current.note,
        **measured.results(),
        clipped=saturation.total(),
        saturation=dict(saturation),
        kind=design.kind,
        max_loss=measured.budget,
    )
    result.printed, result.printed_failure = (
        [*measured.lines(), *measured.retraining_lines()],
        measured.failure,
    )
    if report is not None:
        write_page(
            Path(report), design_page(generated if current.evidence else task, record, measured, result)
        )
        result["report"] = str(report)
    return result


@contextmanager
def _blaming(folder: Pathish) -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError) as error:
        raise InputError(f"{folder} is damaged ({error!r}); run fdgen generate again") from error


def _saturation(design: Design) -> Counter[str]:
    """Over the real inputs of every kernel: the values that saturate, by port or layer."""
    counts: Counter[str] = Counter()
    for name, graph in design.kernels.items():
        words = design.stimulus(name)
        counts += at_full_scale(graph, *words)
        if monitor := Monitor.of(graph):
            for start in range(0, len(words[0]), _BLOCK):
                early = min(start, WARM_UP + graph.memory)
                sums = monitor.graph.predict(*(x[start - early : start + _BLOCK] for x in words))[0]
                counts += monitor.count(sums[early:])
    return counts


def _check_report(path: Path, folder: Path) -> None:
    if path.suffix != ".html":
        raise InputError(f"--report writes a web page, so name it NAME.html and not {path.name or path}")
    if path.resolve() == (folder / REPORT).resolve():
        raise InputError(f"{path} belongs to the generated folder; give --report another name")
    check_replaceable(path, is_our_page)


def _merged(checks: Mapping[str, Mapping[str, Check]]) -> dict[str, Check]:
    """One verdict per back end: that of its worst kernel."""
    merged = {}
    for backend in next(iter(checks.values())):
        name = min(checks, key=lambda kernel: checks[kernel][backend].status)  # failed < not run < passed
        worst = checks[name][backend]
        detail = f"{name}: {worst.detail}" if worst.status == "failed" and len(checks) > 1 else worst.detail
        merged[backend] = Check(
            worst.status, sum(kernel[backend].samples for kernel in checks.values()), detail
        )
    return merged
