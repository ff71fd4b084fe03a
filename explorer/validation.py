"""The data that the search may see, and how a model is judged on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from fdgen.analyzer.canceller.fitting.echo import echo_position
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.protocol import Capture

MAX_SAMPLES = 32768  # of a longer training part, the search takes the latest
_HISTORY = 64  # samples kept before each stretch, to fill delay lines
DRIFT_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)

# A fitted model, given how much of the correction that favours the latest samples its filter is to take.
Following: TypeAlias = Callable[[float], Canceller]


@dataclass(frozen=True, eq=False)
class Data:
    """The training part alone, so that nothing can be chosen on the test part.

    Every model is fitted twice by the usual protocol. On `trial`, the held-out tenth is the end of the
    training part, which validates the model as the test part will: on what comes after all that it has seen.
    The fit on `final` is the one that is kept.
    """

    trial: Capture

    @classmethod
    def of(cls, capture: Capture) -> "Data":
        echo = echo_position(capture)
        rows = capture.split(1, max(0, echo)).train
        return cls(capture.excerpt(capture.share(rows, MAX_SAMPLES, latest=True), abs(echo) + _HISTORY))

    @cached_property
    def final(self) -> Capture:
        return replace(self.trial, holds_out=False)


def sampling_error_db(capture: Capture) -> float:
    """The standard error of a noise power measured over as few samples as the test part has."""
    return 10 / math.log(10) / math.sqrt(len(capture.split().test))
