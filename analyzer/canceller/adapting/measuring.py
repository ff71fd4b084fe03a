"""What an adaptive kernel gives, beside the same kernel frozen."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db
from fdgen.analyzer.canceller.adapting.timeline import Timeline
from fdgen.analyzer.canceller.stored_design import StoredCanceller
from fdgen.analyzer.canceller.trials.trial import fixed_residual
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.analyzer.tasks.charts import Chart
from fdgen.analyzer.tasks.measurement import Measurement
from fdgen.analyzer.tasks.reporting import Block, db

# The most that adapting may cost on the kernel's own capture. It is seldom over 0.1 dB. But signs minimise the mean
# size of the residual and not its power, which costs a few tenths where the model leaves the amplifier's peaks.
STILL_LOSS_DB = 1
_POINTS, _CHARTED, _TURN_DEGREES = 100, 1 << 18, 10


@dataclass(frozen=True, kw_only=True)
class AdaptiveLoss(Measurement):
    """The budget is for rounding, so it is the frozen kernel that must keep it."""

    failure: ClassVar[str] = f"the loss exceeds the budget, or adapting costs over {STILL_LOSS_DB} dB more"

    frozen: Measurement
    gains: dict[str, float]  # of adapting over the frozen kernel, by the prefix of each set of results
    is_still: bool

    @property
    def is_within_budget(self) -> bool:
        return self.frozen.is_within_budget and (not self.is_still or self.gains[""] >= -STILL_LOSS_DB)

    @property
    def allowed_db(self) -> float:
        return self.frozen.allowed_db

    @property
    def least_loss_db(self) -> float:
        return self.frozen.least_loss_db

    def results(self) -> dict[str, Any]:
        results = self.frozen.results()
        for prefix, gain in self.gains.items():
            fixed, loss = results[f"{prefix}fixed_db"], results[f"{prefix}loss_db"]
            adapting = {
                "fixed_db": fixed + gain,
                "loss_db": loss - gain,
                "frozen_db": fixed,
                "frozen_loss_db": loss,
            }
            results |= {prefix + key: value for key, value in adapting.items()}
        return results

    def lines(self) -> list[Block]:
        return [*self.frozen.lines(), f"Adapting       {self._comparison}"]

    def paragraphs(self) -> list[Block]:
        return [
            *self.frozen.paragraphs(),
            f"Those figures are with the filter frozen. Adapting, it gives {self._comparison}.",
        ]

    def headline(self) -> list[tuple[str, str]]:
        return [
            ("cancellation in fixed point, adapting", db(self.results()["fixed_db"])),
            *self.frozen.headline()[1:],
        ]

    @property
    def _comparison(self) -> str:
        part = " on the held-out part" * self.is_still
        return f"{db(self.results()['fixed_db'])}{part}, {self.gains['']:+.2f} dB against the frozen kernel"


def adapting_gains(kernel: FixedGraph, words: list[Array], parts: dict[str, Array]) -> dict[str, float]:
    """In dB, over each set of rows."""
    frozen, adapting = (fixed_residual(graph, *words) for graph in (kernel.frozen, kernel))
    return {name: ratio_db(power(frozen[rows]), power(adapting[rows])) for name, rows in parts.items()}


def time_charts(stored: StoredCanceller) -> list[Chart]:
    """On the stored capture, and on the same with its channel moved."""
    kernel, first = stored.kernel, int(min(stored.parts.train[0], stored.parts.test[0]))
    early = max(0, first - kernel.memory)
    tx, rx = (words[early : first + _CHARTED] for words in stored.design.stimulus(stored.name))
    heard, skipped = to_complex(rx, 1.0), first - early
    start, offset = len(heard) // 4, heard.mean()
    turned = np.append(
        heard[:start], offset + (heard[start:] - offset) * np.exp(1j * np.radians(_TURN_DEGREES))
    )
    captions = (
        "Cancellation through the capture.",
        f"The same, with the echo's phase turned by {_TURN_DEGREES} degrees from sample {start - skipped:,} on.",
    )
    charts = []
    for caption, received in zip(captions, (heard, turned)):
        timeline, words = Timeline(_POINTS), to_words(received, 1.0)
        left = (to_complex(graph.predict(tx, words)[0], 1.0)[skipped:] for graph in (kernel.frozen, kernel))
        timeline.add(received[skipped:], *left)
        charts.append(timeline.chart(caption))
    return charts
