"""The canceller as a task."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller import generating
from fdgen.analyzer.canceller.adapting.measuring import AdaptiveLoss, adapting_gains, time_charts
from fdgen.analyzer.canceller.charts import envelope_charts, spectra_chart
from fdgen.analyzer.canceller.findings import Adapting, Promise, Remarks
from fdgen.analyzer.canceller.fitting.arrange import Overrides
from fdgen.analyzer.canceller.fitting.yardstick import check_suits
from fdgen.analyzer.canceller.loss import Cancellation, OtherCaptureLoss, OwnCaptureLoss
from fdgen.analyzer.canceller.protocol import Capture, cancellation_db
from fdgen.analyzer.canceller.recordings.loading import Captures, Signal, load_capture
from fdgen.analyzer.canceller.stored_design import StoredCanceller
from fdgen.analyzer.canceller.trials.assessment import assess
from fdgen.analyzer.canceller.update.evidence import Evidence
from fdgen.analyzer.ranges import check_range
from fdgen.analyzer.tasks.design import Design
from fdgen.analyzer.tasks.job import Job
from fdgen.analyzer.tasks.measurement import Measurement, Retraining
from fdgen.analyzer.tasks.protocol import ModelTask, Probe, Request
from fdgen.analyzer.tasks.reporting import Block, Page

UPDATE_LOSS = 2.0  # times the folder's budget: the formats were not made for an update's weights


@dataclass(frozen=True, eq=False)
class CancellerOptions(Overrides):
    capture: Captures = None
    tx: Signal = None
    rx: Signal = None
    tx_scale: float | None = None
    rx_scale: float | None = None
    refit: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("--tx-scale", self.tx_scale)
        check_range("--rx-scale", self.rx_scale)

    @property
    def overrides(self) -> Overrides:
        return Overrides(**{field.name: getattr(self, field.name) for field in fields(Overrides)})


class CancellerTask(ModelTask[CancellerOptions]):
    kind = "canceller"
    options = CancellerOptions
    takes_capture = True
    retraining = "The weights were pruned and fine-tuned on the training part"

    @classmethod
    def fill(cls, job: Job, request: Request[CancellerOptions]) -> None:
        model, options = request.model, request.options
        capture, scales = (
            load_capture(options.capture, options.tx, options.rx),
            (options.tx_scale, options.rx_scale),
        )
        whole = generating.whole_canceller(model, capture, options.overrides, options.refit)
        check_suits(whole, capture, is_stored=whole is model.canceller)
        if job.settings.adapt:
            whole = generating.make_adaptive(job, whole, capture, request.loadable)
        elif request.loadable is not None:
            whole = generating.make_loadable(job, whole, request.loadable)
        # Word lengths that came with the file serve only the design for which `explore` chose them.
        as_priced = whole is model.canceller and request.is_default and not any(scales)
        generating.fill(job, request.name, whole, capture, scales, model.quantised if as_priced else None)

    @cached_property
    def stored(self) -> StoredCanceller:
        return StoredCanceller(self.design, self.settings)

    def measure(self, probe: Probe) -> Measurement:
        frozen, stored = self._measure_frozen(probe), self.stored
        if not stored.kernel.adaptation:
            return frozen
        words = self.stimulated(probe).stimulus(stored.name)
        own = probe.capture is None
        parts = (
            {"": self._rows(probe.capture)}
            if probe.capture
            else {"": stored.parts.test, "train_": stored.parts.train}
        )
        gains = adapting_gains(stored.kernel, words, parts)
        return AdaptiveLoss(
            budget=frozen.budget, retraining=frozen.retraining, frozen=frozen, gains=gains, is_still=own
        )

    def _measure_frozen(self, probe: Probe) -> Measurement:
        if probe.capture is not None:
            return self._measure_on(probe.capture, probe.evidence)
        stored = self.stored
        if probe.evidence:
            excerpts = probe.evidence.train, probe.evidence.test
            train, test = (Cancellation(float(x.float_db), x.fixed_db(stored.kernel)) for x in excerpts)
        else:
            residuals = stored.float_residual, stored.fixed_residual
            train, test = (
                Cancellation(*(cancellation_db(stored.received[rows], left[rows]) for left in residuals))
                for rows in (stored.parts.train, stored.parts.test)
            )
        retraining = self.design.optional_finding(Retraining) if probe.is_as_generated else None
        return OwnCaptureLoss(train, test, budget=self.design.max_loss, retraining=retraining)

    def summary(self, measured: Measurement, is_retrained: bool) -> list[Block]:
        return [
            *self.stored.arrangement.lines(),
            *(f"{label:15}{text}" for label, text in self._adapting),
            *super().summary(measured, is_retrained),
            *self.design.finding(Promise).lines(self.settings.operating_envelope, self.design.max_loss),
            *self.design.finding(Remarks).notes,
        ]

    def page(self) -> Page:
        design, stored, envelope = self.design, self.stored, self.settings.operating_envelope
        promise, rate = design.optional_finding(Promise), stored.arrangement.capture_rate
        signals = stored.received, stored.float_residual, stored.fixed_residual, design.data.get("noise")
        return Page(
            stored.name,
            facts=[*stored.arrangement.facts(), *self._adapting],
            over_time=time_charts(stored) if stored.kernel.adaptation else (),
            notes=design.finding(Remarks).notes,
            quality=spectra_chart(stored.parts.test, *signals, rate),
            promise=promise.promise if promise else (),
            envelope=envelope_charts(promise, envelope, design.max_loss, rate) if promise else (),
            why_unsearched="the word lengths came with the model file",
        )

    @property
    def _adapting(self) -> list[tuple[str, str]]:
        return [("What adapts", found.adapts)] if (found := self.design.optional_finding(Adapting)) else []

    def stimulated(self, probe: Probe) -> Design:
        return self.design if probe.capture is None else self.stored.with_stimulus(probe.capture)

    def unknown_image(self) -> tuple[float, str]:
        """The release that wrote format 1 kept no record of any update, so there the image is taken for one."""
        budget = self.design.max_loss * (UPDATE_LOSS if self.design.format == 1 else 1)
        return budget, " If it was made for another channel, run fdgen update with that capture."

    def _rows(self, capture: Capture) -> Array:
        found = self.stored.arrangement
        return replace(capture, holds_out=False).split(found.taps, found.delay).train

    def _measure_on(self, capture: Capture, evidence: Evidence | None) -> OtherCaptureLoss:
        """Over all of the capture in which tx is on."""
        stored, found, budget = self.stored, self.stored.arrangement, self.design.max_loss
        assessment = assess(
            stored.kernel,
            stored.updated_model(evidence) if evidence else stored.float_model,
            capture,
            self._rows(capture),
            found.delay,
            stored.waveforms,
            self.settings.operating_envelope,
            budget,
        )
        return OtherCaptureLoss(assessment, budget=budget)
