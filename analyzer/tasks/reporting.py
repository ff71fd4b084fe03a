"""What a task reports, as plain data. The commands print it and the report lays it out; all of it is text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from fdgen.analyzer.tasks.charts import Chart

BACKED_OFF = "The first design missed the budget on the held-out data, so a more exact one was taken."


class Table(NamedTuple):
    """The first column is text and the others are figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block: TypeAlias = str | Table  # text is a line in a terminal, and a paragraph on a page


@dataclass(frozen=True)
class Page:
    """The task's part of a design's report."""

    name: str
    facts: Sequence[tuple[str, str]] = ()  # what was found: a term and its value
    notes: Sequence[str] = ()
    quality: Chart | None = None  # float against fixed
    over_time: Sequence[Chart] = ()  # of a kernel that adapts
    promise: Sequence[str] = ()  # the envelope, in sentences
    envelope: Sequence[Chart] = ()
    search_note: str = ""  # added to the caption of the search's chart
    why_unsearched: str = ""  # for a kernel that has no such chart


def db(value: float, places: int = 2) -> str:
    return f"{value:.{places}f} dB"
