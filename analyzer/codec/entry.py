"""The codec as a task."""

import math
from dataclasses import dataclass

from fdgen.analyzer.codec import generating
from fdgen.analyzer.codec.charts import bler_chart
from fdgen.analyzer.codec.loss import CodecLoss
from fdgen.analyzer.codec.measuring import measure
from fdgen.analyzer.codec.model import TRANSMITTER, find_codec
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
        network = request.model.network
        if not (codec := network and find_codec(network, request.options.channel)):
            raise InputError(
                "give --capture for a canceller, --channel LAYER for a codec whose channel is no noise layer, "
                "or --inputs X.npy for any other model"
            )
        generating.fill(job, request.name, codec, _checked_snr(request.options.snr_db))

    def measure(self, probe: Probe) -> CodecLoss:
        return measure(self.design, _checked_snr(probe.snr_db))

    def summary(self, measured: Measurement, is_retrained: bool) -> list[Block]:
        kept = self.design.finding(Findings).networks_kept
        return [
            *measured.lines(),
            *(f"Receiver {name} keeps its network: {reason}." for name, reason in kept.items()),
            *self._retraining_lines(measured, is_retrained),
        ]

    def page(self) -> Page:
        found = self.design.finding(Findings)
        return Page(
            next(iter(self.design.kernels)).removesuffix(f"_{TRANSMITTER}"),
            facts=[
                ("Messages", " and ".join(map(str, found.messages))),
                ("Receivers", ", ".join(found.receiver_names)),
                ("Designed for", f"an SNR of {found.snr_db:g} dB"),
            ],
            quality=bler_chart(self.design),
            search_note=" A receiver's loss includes a margin for the doubt in a count of rare errors.",
            why_unsearched="the transmitter has a fixed share of the budget",
        )


def _checked_snr(snr_db: float | None) -> float | None:
    if snr_db is not None and not (math.isfinite(snr_db) and abs(snr_db) <= 60):
        raise InputError(f"--snr-db must be from -60 to 60, not {snr_db}")
    return snr_db
