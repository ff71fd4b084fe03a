"""A codec as its design stores it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from fdgen.analyzer.codec.conditions import Condition
from fdgen.analyzer.codec.link import Link
from fdgen.analyzer.codec.receiver import BitRule, Receiver
from fdgen.analyzer.codec.sources import by_source
from fdgen.analyzer.codec.transmitter import fixed_codebook
from fdgen.analyzer.codec.trials import Bench
from fdgen.analyzer.graph.store import from_arrays
from fdgen.analyzer.tasks.design import Design


@dataclass(frozen=True)
class Findings:
    snr_db: float  # the design point
    receiver_names: list[str]
    decodes: list[int]  # which input's message each receiver is after
    messages: list[int]  # how many each input carries
    networks_kept: dict[str, str] = field(
        default_factory=dict
    )  # by receiver: why --retrain gave no correlators
    bits: list[int] = field(default_factory=list)  # how many each input carries; 0 for a message
    spellings: list[str | None] = field(default_factory=list)  # how the model takes those
    llr: bool = False  # bit-wise receivers give log-likelihood ratios

    @property
    def inputs(self) -> list[str]:
        """What each carries, in words."""
        return [
            f"{bits} bit{'s' * (bits > 1)} (to the model: {spelling})" if bits else str(count)
            for count, bits, spelling in zip_longest(self.messages, self.bits, self.spellings)
        ]


def stored_conditions(design: Design) -> list[Condition]:
    """Those in which the budget holds. Format 1 lists none."""
    return [Condition(*row) for row in design.data.get("conditions", np.zeros(0)).tolist()]


def links(design: Design) -> Iterator[tuple[str, Bench, Link, Link]]:
    """For each receiver: its kernel's name, its bench, and the float and the fixed link in white noise."""
    first, *others = design.kernels
    found = design.finding(Findings)
    messages = np.hstack(design.stimulus(first))
    sent = fixed_codebook(messages, design.kernels[first])
    sources, codebook = by_source(messages, found.bits or [0] * len(found.messages)), design.data["codebook"]
    for name, title, number in zip(others, found.receiver_names, found.decodes):
        answers, scores = sources[number], from_arrays(design.data, f"{name}.float")
        bench = Bench(
            Receiver(title, scores, BitRule() if answers.ndim > 1 else None), answers, codebook, sent
        )
        yield (
            name,
            bench,
            Link(codebook, answers, bench.receiver.decide),
            Link(sent, answers, bench.decider(design.kernels[name])),
        )
