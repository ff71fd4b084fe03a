"""Completing a canceller from a capture, and quantising it."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace

import numpy as np

from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.canceller.adapting.designing import AdaptiveBrief
from fdgen.analyzer.canceller.adapting.structure import adaptive_structure
from fdgen.analyzer.canceller.findings import Adapting, Arrangement, Promise, Remarks
from fdgen.analyzer.canceller.fitting.arrange import Overrides, arrange, linear_only
from fdgen.analyzer.canceller.fitting.echo_filter import with_shared_taps
from fdgen.analyzer.canceller.fitting.linear import best_delay, fit_linear
from fdgen.analyzer.canceller.fitting.phase import with_bounded_divisions
from fdgen.analyzer.canceller.model import FILTER_LAYER, LINEAR_LAYER, Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.recordings.coverage import capture_notes
from fdgen.analyzer.canceller.store import Quantised
from fdgen.analyzer.canceller.stored_design import FLOAT_MODEL, PARTS
from fdgen.analyzer.canceller.task import Brief
from fdgen.analyzer.canceller.trials.scales import far_end_room_db
from fdgen.analyzer.canceller.trials.sweeps import loss_by_drive, loss_by_frequency
from fdgen.analyzer.canceller.trials.trial import residual_of
from fdgen.analyzer.errors import InputError, UnreachableError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.graph.sequence import one_step
from fdgen.analyzer.graph.store import to_arrays
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.tasks.job import Job
from fdgen.analyzer.tasks.measurement import Retraining
from fdgen.analyzer.tasks.model import Model

_MOST_GROWTH = 2.0  # of a stored budget, which format 1 measured on the capture alone
_LEAST_CANCELLATION_DB = 3.0
log = logging.getLogger("fdgen")


def whole_canceller(model: Model, capture: Capture, overrides: Overrides, refit: bool) -> Canceller:
    """The file's own, unless it holds only a network or the user asks for another arrangement."""
    if model.canceller and overrides == Overrides() and not refit:
        if (achieved := model.canceller.score(capture)[0]) < _LEAST_CANCELLATION_DB:
            raise UnreachableError(
                f"the canceller in the file gives {achieved:.1f} dB on this capture, so it was trained on "
                "another radio or scale; add --refit to find its delay and filter again, or train it again"
            )
        return model.canceller
    log.info("Finding the delay, the linear filter and the input layout")
    if model.network:
        arranged = arrange(one_step(model.network.graph), capture, overrides, model.canceller)
        return with_bounded_divisions(arranged, capture.tx[arranged.split(capture).train])
    assert model.canceller is not None
    taps = overrides.linear_taps or model.canceller.taps
    delay = best_delay(capture, taps) if overrides.delay is None else overrides.delay
    return fit_linear(capture, taps, delay, overrides.dc_offset)


def make_loadable(job: Job, canceller: Canceller, names: Sequence[str]) -> Canceller:
    """In a structured model from `explore`, `linear` stands for the echo filter inside the network."""
    is_meant = canceller.linear is None and LINEAR_LAYER in (names or [LINEAR_LAYER])
    if network := is_meant and canceller.network and with_shared_taps(canceller.network):
        canceller = replace(canceller, network=network)
        names = [FILTER_LAYER if name == LINEAR_LAYER else name for name in names]
    job.make_loadable(canceller.graph, names)
    return canceller


def make_adaptive(
    job: Job, canceller: Canceller, capture: Capture, loadable: Sequence[str] | None
) -> Canceller:
    if loadable is not None:
        raise InputError("--adapt loads no weights; leave out --weights loadable and --loadable")
    structure = adaptive_structure(canceller, capture)
    job.make_loadable(structure.canceller.graph, [structure.layer])
    job.found.append(Adapting(str(structure)))
    return structure.canceller


def fill(
    job: Job,
    name: str,
    canceller: Canceller,
    capture: Capture,
    scales: tuple[float | None, ...],
    stored: Quantised | None,
) -> None:
    """The `stored` word lengths are kept if they suit this envelope and this capture."""
    brief = Brief(
        canceller, capture, job.settings.operating_envelope, job.max_loss, job.settings.platform, scales
    )
    notes, retrained = capture_notes(capture), None
    law = stored and stored.graph.adaptation
    is_alike = law.stride == job.settings.lanes and job.settings.adapt if law else not job.settings.adapt
    if stored and is_alike and (kept := _suited(stored, brief)):
        kernel, brief, job.max_loss = stored.graph, kept, kept.max_loss
    else:
        if obstacle := job.settings.retrain and brief.why_not_retrain():
            notes.append(f"The model was not retrained: {obstacle}.")
        task = brief.task(job.settings.retrain and not obstacle)
        if job.settings.adapt:
            adaptive = AdaptiveBrief(brief)
            kernel = adaptive.kernel(
                job.quantise(name, adaptive.judging(task), adaptive.area(job.settings.area)),
                job.settings.lanes,
            )
        else:
            kernel = job.quantise(name, task)
        retrained = job.outcomes[name].retrained
        if job.settings.retrain and not (obstacle or retrained):
            notes.append("The model was not retrained: that gave no smaller design within the budget.")
    n = f"n - {canceller.lag}" if canceller.lag else "n"
    note = f"A self-interference canceller on interleaved 16-bit I/Q: residual[n] = rx[{n}] - estimate[{n}]."
    job.add(name, canceller.graph, kernel, (capture.tx, capture.rx), note)
    promise = _promise(brief, kernel, retrained is not None)
    job.found += [_arrangement(brief), promise]
    job.found += [_retraining(brief, kernel, retrained)] if retrained else []
    job.found.append(Remarks(notes))
    job.notes[name] += tuple(promise.promise)
    job.completed = canceller.graph
    job.data |= to_arrays(canceller.graph, FLOAT_MODEL) | {
        "received": canceller.received(capture.rx),
        "residual": brief.residual,
        "starts": np.array(capture.starts),
        PARTS: np.array([np.isin(np.arange(len(capture)), rows) for rows in astuple(brief.parts)]),
    }
    if capture.noise is not None:
        job.data["noise"] = capture.noise


def _suited(stored: Quantised, brief: Brief) -> Brief | None:
    """The brief that stored word lengths meet. Its budget is what they lose, which may pass what the file says."""
    if stored.envelope != brief.envelope:
        log.info(
            "The word lengths in the file are for another --envelope or --drive-margin, so new ones are found"
        )
        return None
    brief = replace(brief, max_loss=stored.max_loss, given_scales=tuple(p.scale for p in stored.graph.inputs))
    with suppress(InputError):  # the capture would clip at their scales
        kept = brief.kept_budget(stored.graph)
        if brief.recorded_loss(stored.graph) <= stored.max_loss and kept <= _MOST_GROWTH * stored.max_loss:
            log.info("The word lengths in the file are kept")
            return replace(brief, max_loss=max(kept, stored.max_loss))
    log.info("The word lengths in the file do not suit this capture")
    return None


def _arrangement(brief: Brief) -> Arrangement:
    canceller, capture = brief.canceller, brief.capture
    return Arrangement(
        delay=canceller.delay,
        lag=canceller.lag,
        taps=canceller.taps,
        linear_taps=0 if canceller.linear is None else len(canceller.linear),
        dc_offset=[canceller.dc_offset.real, canceller.dc_offset.imag],
        layout=canceller.layout.parts,
        newest_first=canceller.layout.newest_first,
        heads=len(canceller.network.outputs) if canceller.network else 0,
        input_scale=canceller.input_scale,
        output_scale=canceller.output_scale,
        capture_rate=capture.sample_rate,
        linear_db=linear_only(canceller, capture).score(capture)[1],
        tx_scale=brief.scales[0],
        rx_scale=brief.scales[1],
        features=list(canceller.layout.features),
        feature_means=list(canceller.layout.means),
        feature_deviations=list(canceller.layout.deviations),
    )


def _promise(brief: Brief, kernel: FixedGraph, is_retrained: bool) -> Promise:
    tx_scale, rx_scale = brief.scales
    room = far_end_room_db(rx_scale, brief.canceller.dc_offset, brief.echo)
    level = brief.generator.loudest.level * tx_scale
    fresh, worst = brief.fresh_losses(kernel, is_retrained)
    return Promise(
        tx_level=level,
        drive_margin=brief.envelope.drive_margin,
        far_end_db=room,
        fresh_loss_db=fresh,
        envelope_loss_db=worst,
        promise=brief.envelope.promise(brief.max_loss, level, room),
        loss_by_drive=loss_by_drive(brief, kernel),
        loss_by_frequency=loss_by_frequency(brief, kernel),
    )


def _retraining(brief: Brief, kernel: FixedGraph, retrained: RealGraph) -> Retraining:
    tx, rx, rows = brief.capture.tx, brief.capture.rx, brief.parts.test
    before, tuned, fixed = (
        power(left[rows]) for left in (brief.residual, *(residual_of(g, tx, rx) for g in (retrained, kernel)))
    )
    return Retraining(ratio_db(before, tuned), ratio_db(fixed, tuned))
