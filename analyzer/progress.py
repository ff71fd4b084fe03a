"""Progress through a long step, on the logger `fdgen`.

A step announces itself at the level INFO. While it runs it may `note` how far it has come, as often as it likes:
notes have the level DEBUG, and `Reporter` shows only the latest, and only when the step has been silent for a while.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

_LEAST_SILENCE, _MOST_SILENCE = 5.0, 60.0  # seconds between two lines
_SILENCE_SHARE = 0.3  # of the time that the step has taken, so that a long one does not flood a log
_POLL = 0.25  # seconds
log = logging.getLogger("fdgen")


def note(message: str, *values: object) -> None:
    """What the current step is doing, as a phrase in lower case."""
    log.debug(message, *values)


class Reporter(logging.Handler):
    """Writes each step at once, and then the time that it has taken, at growing intervals."""

    def __init__(self, write: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._write, self._clock, self._note = write, clock, ""
        self._begun: float | None = None
        self._written = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        is_note = record.levelno < logging.INFO
        self._note = record.getMessage() if is_note else ""
        if not is_note:
            self._write(record.getMessage())
        if not is_note or self._begun is None:
            self._begun = self._written = self._clock()

    def tick(self) -> None:
        """Write a line if one is due."""
        assert self.lock
        with self.lock:
            if self._begun is None:
                return
            now, silence = self._clock(), _SILENCE_SHARE * (self._written - self._begun)
            if now - self._written >= min(max(silence, _LEAST_SILENCE), _MOST_SILENCE):
                self._written = now
                self._write(f"  {now - self._begun:.0f} s: {self._note or 'still working'}")


@contextmanager
def reporting(write: Callable[[str], None]) -> Iterator[None]:
    """Send all progress to `write`, a line at a time. A thread keeps time, even while a tool runs."""
    reporter, done = Reporter(write), Event()

    def keep_time() -> None:
        with suppress(OSError):  # nobody is reading
            while not done.wait(_POLL):
                reporter.tick()

    before = log.handlers, log.propagate, log.level
    log.handlers, log.propagate = [reporter], False
    log.setLevel(logging.DEBUG)
    (timer := Thread(target=keep_time, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        timer.join()
        log.handlers, log.propagate = before[:2]
        log.setLevel(before[2])
