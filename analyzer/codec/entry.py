"""The codec as a task."""

import math
from dataclasses import dataclass

from fdgen.analyzer.codec import generating
from fdgen.analyzer.codec.charts import bler_chart
from fdgen.analyzer.codec.codebook import TRANSMITTER, Codec
from fdgen.analyzer.codec.loss import CodecLoss
from fdgen.analyzer.codec.measuring import measure
from fdgen.analyzer.codec.model import check_indices, find_codec
from fdgen.analyzer.codec.stored_design import Findings
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.tasks.job import Job
from fdgen.analyzer.tasks.measurement import Measurement
from fdgen.analyzer.tasks.protocol import ModelTask, Probe, Request
from fdgen.analyzer.tasks.reporting import Block, Page


@dataclass(frozen=True)
class CodecOptions:
    channel: str | None = None  # the layer to cut at
    snr_db: float | None = None  # the design point
    bitwise: bool | None = None  # whether it carries bits
    llr: bool = False  # log-likelihood ratios out, in place of bits


class CodecTask(ModelTask[CodecOptions]):
    kind = "codec"
    options = CodecOptions
    refused_settings = ("drive_margin", "adapt")
    why_not_loadable = (
        "loadable weights need --capture or --inputs: "
        "a codec's transmitter is a ROM, so its weights are constant"
    )
    takes_snr = True
    retraining = "A receiver's hidden layers were replaced by correlators matched to white noise"

    @classmethod
    def fill(cls, job: Job, request: Request[CodecOptions]) -> None:
        network, options = request.model.network, request.options
        if not (codec := network and find_codec(network, options.channel, options.bitwise)):
            if network:
                check_indices(network)
            raise InputError(
                "give --capture for a canceller, --channel LAYER for a codec whose channel is no noise layer, "
                "or --inputs X.npy for any other model"
            )
        if codec.doubt:
            raise InputError(codec.doubt)
        if options.llr:
            _require_logits(codec)
        generating.fill(job, request.name, codec, _checked_snr(options.snr_db), options.llr)

    def measure(self, probe: Probe) -> CodecLoss:
        return measure(self.design, _checked_snr(probe.snr_db))

    def summary(self, measured: Measurement, is_retrained: bool) -> list[Block]:
        found = self.design.finding(Findings)
        kept = found.networks_kept
        return [
            *[f"The transmitter takes {' and '.join(found.inputs)}."] * any(found.bits),
            *measured.lines(),
            *(f"Receiver {name} keeps its network: {reason}." for name, reason in kept.items()),
            *self._retraining_lines(measured, is_retrained),
        ]

    def page(self) -> Page:
        found = self.design.finding(Findings)
        return Page(
            next(iter(self.design.kernels)).removesuffix(f"_{TRANSMITTER}"),
            facts=[
                ("Messages", " and ".join(found.inputs)),
                ("Receivers", ", ".join(found.receiver_names)),
                ("Designed for", f"an SNR of {found.snr_db:g} dB"),
            ],
            quality=bler_chart(self.design),
            search_note=" A receiver's loss includes a margin for the doubt in a count of rare errors.",
            why_unsearched="the transmitter has a fixed share of the budget",
        )


def _require_logits(codec: Codec) -> None:
    if not any(receiver.rule for receiver in codec.receivers):
        raise InputError("--llr goes with a bit-wise codec, and this one decides messages; leave it out")
    for receiver in codec.receivers:
        if receiver.rule and receiver.rule.threshold:
            raise InputError(
                f"output {receiver.name!r} estimates the bits themselves, and so holds no log-likelihood ratio; "
                "leave out --llr, or train it with a last sigmoid or on logits"
            )


def _checked_snr(snr_db: float | None) -> float | None:
    if snr_db is not None and not (math.isfinite(snr_db) and abs(snr_db) <= 60):
        raise InputError(f"--snr-db must be from -60 to 60, not {snr_db}")
    return snr_db
