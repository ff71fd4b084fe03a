"""Quantising a codec: a kernel for the transmitter, and one for each receiver."""

from dataclasses import astuple, replace

import numpy as np

from fdgen.analyzer.codec.bit_task import BitTasks, LlrTasks
from fdgen.analyzer.codec.codebook import TRANSMITTER, Codec
from fdgen.analyzer.codec.conditions import Condition, describe, envelope_conditions
from fdgen.analyzer.codec.correlator import score_matrix
from fdgen.analyzer.codec.link import (
    deviation,
)
from fdgen.analyzer.codec.soft import LLR_LIMIT, with_signs
from fdgen.analyzer.codec.stored_design import Findings
from fdgen.analyzer.codec.task import (
    VERIFY_SEED,
    ReceiverTasks,
    bench_for,
    design_snr,
    grid_scale,
    noisy_grids,
    require_errors,
    transmitter_keeps,
)
from fdgen.analyzer.codec.transmitter import fixed_codebook, quantise_transmitter
from fdgen.analyzer.errors import UnreachableError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.graph.store import to_arrays
from fdgen.analyzer.tasks.job import Job

_TRANSMITTER_SHARE = 0.15  # of the budget, with its errors taken as noise
_MOST_TRANSMITTER_SHARE = 0.3  # as the receivers feel them
_STIMULUS_BLOCKS = 8192
_OUTPUTS = {
    ReceiverTasks: "the index of a message out. The lowest index wins a tie",
    BitTasks: "a word of 0 or 1 for each bit out",
    LlrTasks: f"log(P(1) / P(0)) for each bit out, saturating at +-{LLR_LIMIT:g}. A positive word stands for 1",
}


def fill(job: Job, name: str, codec: Codec, snr_db: float | None, llr: bool = False) -> None:
    snr_db = design_snr(codec) if snr_db is None else snr_db
    require_errors(codec, snr_db)
    conditions = envelope_conditions(snr_db, job.settings.operating_envelope.kind)
    titles = [TRANSMITTER, *(receiver.name for receiver in codec.receivers)]
    first, *others = (f"{name}_{title}" for title in job.identifiers(titles, "receiver"))
    scale = grid_scale(codec, conditions)
    transmitter = _transmitter(job, codec, scale, conditions)
    job.add(first, codec.transmitter, transmitter, codec.by_source(codec.messages), _transmitter_note(codec))
    sent = fixed_codebook(codec.messages, transmitter)
    kept: dict[str, str] = {}
    for number, (kernel, receiver) in enumerate(zip(others, codec.receivers)):
        bench = bench_for(codec, number, sent)
        kind = (LlrTasks if llr else BitTasks) if receiver.rule else ReceiverTasks
        tasks = kind(bench, conditions, scale, job.max_loss, job.settings.platform)
        design, why_kept = _receiver(job, kernel, tasks, snr_db)
        job.add(
            kernel,
            receiver.limited(LLR_LIMIT) if kind is LlrTasks else receiver.decider,
            with_signs(design) if kind is BitTasks else design,
            [noisy_grids(bench, conditions, _STIMULUS_BLOCKS, VERIFY_SEED)],
            f"A receiver: a row-major grid in, {_OUTPUTS[kind]}.",
        )
        job.notes[kernel] += (
            f"It loses at most {job.max_loss:g} dB to the float model {describe(conditions)}.",
        )
        job.data |= to_arrays(receiver.scores, f"{kernel}.float")
        kept |= {receiver.name: why_kept} if why_kept else {}
    job.data |= {"codebook": codec.codebook, "conditions": np.array([astuple(c) for c in conditions])}
    bits, spellings = [source.bits for source in codec.sources], [source.spelling for source in codec.sources]
    job.found.append(
        Findings(snr_db, titles[1:], list(codec.decodes), list(codec.counts), kept, bits, [*spellings], llr)
    )


def _transmitter_note(codec: Codec) -> str:
    if not any(source.bits for source in codec.sources):
        counts = " and ".join(map(str, codec.counts))
        return f"A transmitter: indices below {counts} in, a row-major grid out. Other indices give some valid grid."
    inputs = " and ".join(
        f"{source.bits} bit{'s' * (source.bits > 1)}" if source.bits else f"an index below {count}"
        for source, count in zip(codec.sources, codec.counts)
    )
    return f"A transmitter: {inputs} in, a row-major grid out. Each bit is a word that holds 0 or 1."


def _transmitter(job: Job, codec: Codec, scale: float, conditions: list[Condition]) -> FixedGraph:
    """The rounding errors of a small codebook do not average out as noise does, so it may need finer words."""
    sigma = float(deviation(codec.power, conditions[-1].snr_db))

    def within(share: float) -> FixedGraph:
        return quantise_transmitter(
            codec, scale, sigma, share * job.max_loss, job.settings.platform, job.settings.area
        )

    design = within(_TRANSMITTER_SHARE)
    for finer in (2, 4, 8, 16):
        sent = fixed_codebook(codec.messages, design)
        if transmitter_keeps(codec, sent, conditions, _MOST_TRANSMITTER_SHARE * job.max_loss):
            break
        try:
            design = within(_TRANSMITTER_SHARE / finer)
        except UnreachableError:
            break  # the receivers' checks are of the whole link, and will tell whether it serves
    return design


def _receiver(job: Job, kernel: str, tasks: ReceiverTasks, snr_db: float) -> tuple[FixedGraph, str]:
    """The design, and why it is the network if correlators were asked for."""
    bank = tasks.correlators(snr_db) if job.settings.retrain else ""
    if isinstance(bank, str):
        return job.quantise(kernel, tasks.network), bank
    design = job.quantise(kernel, replace(tasks.network, stand_in=bank))
    if job.outcomes[kernel].retrained is None:
        return design, "no design of correlators kept the budget in every condition"
    job.data[f"{kernel}.correlators"] = score_matrix(bank.graph)
    return design, ""
