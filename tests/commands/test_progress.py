"""Long steps show progress on standard error, and do not flood it."""

import json
import logging
import re
from itertools import pairwise

from fdgen.analyzer import progress


def record(level, text):
    return logging.LogRecord("fdgen", level, "", 0, text, (), None)


def test_a_long_step_is_never_silent_for_a_minute_and_writes_few_lines():
    now, lines = [0], []
    reporter = progress.Reporter(lambda line: lines.append((now[0], line)), lambda: now[0])
    reporter.handle(record(logging.INFO, "Quantising"))
    for now[0] in range(1, 601):
        reporter.handle(record(logging.DEBUG, f"design {now[0]}"))
        reporter.tick()
    assert lines[:3] == [(0, "Quantising"), (5, "  5 s: design 5"), (10, "  10 s: design 10")]
    assert len(lines) < 25 and lines[-1][0] > 540
    assert max(later - earlier for (earlier, _), (later, _) in pairwise(lines)) == 60


def test_a_new_step_starts_the_clock_again_and_drops_the_old_note():
    now, lines = [100], []
    reporter = progress.Reporter(lines.append, lambda: now[0])
    reporter.tick()
    reporter.handle(record(logging.DEBUG, "old"))
    now[0] = 104
    reporter.handle(record(logging.INFO, "Synthesising"))
    for now[0] in (108, 109):
        reporter.tick()
    assert lines == ["Synthesising", "  5 s: still working"]


def test_generate_reports_on_standard_error_alone(radio_files, cli, tmp_path, monkeypatch):
    for name, seconds in (("_LEAST_SILENCE", 0), ("_MOST_SILENCE", 0), ("_POLL", 0.005)):
        monkeypatch.setattr(progress, name, seconds)
    (model, capture), handlers = radio_files, list(progress.log.handlers)
    status, out, err = cli(
        "generate", model, "--capture", capture, "--target", "cpu", "-o", tmp_path, "--json"
    )
    assert status == 0 and json.loads(out)["loss_db"] <= 0.1
    assert re.search(r"^  \d+ s: rounding a model of \d+ weights", err, re.MULTILINE)
    assert "\r" not in err and progress.log.handlers == handlers
