"""Structures that can follow their channel, judged by what their adaptive kernels give."""

from dataclasses import dataclass

from fdgen.analyzer.canceller.adapting.designing import AdaptiveBrief
from fdgen.analyzer.canceller.adapting.sizes import update_counts
from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.canceller.fitting.linear import best_delay
from fdgen.analyzer.canceller.model import FILTER_LAYER
from fdgen.analyzer.canceller.store import Quantised
from fdgen.analyzer.canceller.structured.amplifier import Echo
from fdgen.analyzer.canceller.structured.hammerstein import with_echo_filter
from fdgen.analyzer.canceller.task import Brief
from fdgen.analyzer.canceller.trials.trial import running_residual
from fdgen.analyzer.cost.count import count
from fdgen.analyzer.errors import UnreachableError
from fdgen.analyzer.quantise.search import quantise
from fdgen.analyzer.tasks.protocol import DEFAULT_LOSS_DB
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.settings import Settings
from fdgen.explorer.candidates import Candidate, Figures
from fdgen.explorer.structures import Structure, transmitter
from fdgen.explorer.validation import Data


def adaptive_settings(target: str = "fpga") -> Settings:
    return Settings(target=target, loadable=(FILTER_LAYER,), adapt=True)


@dataclass(frozen=True)
class TrackingTask:
    """A transmitter model, and a filter with every tap: a sparse one would suit only today's channel."""

    structure: Structure
    taps: int
    minimize: str
    envelope: Envelope

    def __str__(self) -> str:
        return f"{self._name} with {self.taps} adaptive taps"

    def run(self, data: Data) -> list[Candidate]:
        """It is fitted once, without the validation samples. A later fit would add nothing to what it learns."""
        trial, delay = data.trial, best_delay(data.trial, self.taps)
        echo, by_luts = Echo.of(trial, self.taps, delay), self.minimize == "luts"
        canceller = with_echo_filter(echo, transmitter(self.structure, echo, is_turned=False)[-1], delay)
        settings = adaptive_settings("fpga" if by_luts else "cpu")
        brief = Brief(canceller, trial, self.envelope, DEFAULT_LOSS_DB, settings.platform)
        adaptive = AdaptiveBrief(brief)
        try:
            design = quantise(adaptive.judging(brief.task()), settings.platform, adaptive.area(settings.area))
        except UnreachableError:
            return []
        kernel = adaptive.kernel(design.graph, 1)
        training_db, validation_db = canceller.score(trial, running_residual(kernel, trial.tx, trial.rx))
        figures = Figures(
            self._name,
            "cascade",
            self.taps,
            0.0,
            training_db,
            validation_db,
            count(canceller.graph).executed.flops + update_counts(self.taps).flops,
            summary(settings.hardware(kernel), settings.device)["luts"] if by_luts else None,
        )
        return [Candidate.of(figures, canceller, Quantised(kernel, DEFAULT_LOSS_DB, self.envelope))]

    @property
    def _name(self) -> str:
        return f"cascade:{str(self.structure).partition(':')[2]}"
