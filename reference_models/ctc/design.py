"""The shape of a DeepCTC codec, and its graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.codec.codebook import MAX_CODEBOOK
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.graph.nodes import Node, Tally
from fdgen.reference_models.ctc.grids import parse_grids, view

MAX_SIZE, MAX_RECEIVERS = 1024, 64


@dataclass(frozen=True, eq=False)
class Branch:
    """An encoder or a decoder: one hidden ReLU layer between a message and a grid."""

    name: str
    message: str
    count: int  # of messages
    width: int
    view: Array | None = None  # for a receiver on another grid
    weight: float = 1.0  # of a receiver's loss


@dataclass(frozen=True)
class CtcDesign:
    messages: int = 64  # in-technology; none in broadcast mode
    ctc_messages: int = 4
    grid: str = "4x4"
    receivers: tuple[str, ...] = ("16x1",)
    width: int = 64
    ctc_width: int = 16
    alpha: float = 0.9
    broadcast: bool = False

    def __post_init__(self) -> None:
        for name in ("messages", "ctc_messages", "width", "ctc_width"):
            if not 2 <= getattr(self, name) <= MAX_SIZE:
                raise InputError(
                    f"--{name.replace('_', '-')} must be from 2 to {MAX_SIZE}, not {getattr(self, name)}"
                )
        if not 0 <= self.alpha <= 1:
            raise InputError(f"--alpha must be from 0 to 1, not {self.alpha}")
        if not 1 <= len(self.receivers) <= MAX_RECEIVERS:
            raise InputError(f"give from 1 to {MAX_RECEIVERS} CTC receivers with --receiver")
        parse_grids(self.grid, self.receivers)
        if (size := self.cells * prod(branch.count for branch in self.encoders)) > MAX_CODEBOOK:
            raise InputError(
                f"a codebook of {size:,} values is over {MAX_CODEBOOK:,}; use fewer messages or a smaller --grid"
            )

    @cached_property
    def cells(self) -> int:
        """Of the transmitter's grid."""
        return parse_grids(self.grid, [])[0].cells

    @cached_property
    def encoders(self) -> list[Branch]:
        intech = Branch("intech_encoder", "intech_message", self.messages, self.width)
        return [intech] * (not self.broadcast) + [
            Branch("ctc_encoder", "ctc_message", self.ctc_messages, self.ctc_width)
        ]

    @cached_property
    def decoders(self) -> list[Branch]:
        """The loss is alpha times the in-technology one, and the rest shared among the CTC receivers."""
        sent, seen = parse_grids(self.grid, self.receivers)
        intech = Branch("intech", "intech_message", self.messages, self.width, None, self.alpha)
        branches = [] if self.broadcast else [intech]
        weight = 1 if self.broadcast else (1 - self.alpha) / len(seen)
        for number, grid in enumerate(seen, 1):
            name = f"ctc{number}" if len(seen) > 1 else "ctc"
            resampling = None if grid == sent else view(sent, grid)
            branches.append(
                Branch(name, "ctc_message", self.ctc_messages, self.ctc_width, resampling, weight)
            )
        return branches

    def source(self, decoder: Branch) -> int:
        """The number of the encoder whose message it is after."""
        return [encoder.message for encoder in self.encoders].index(decoder.message)

    def untrained(self) -> Network:
        """With random weights, which is enough to cost it."""
        b, rng = Builder(), np.random.default_rng(0)

        def layers(x: Node, branch: Branch, size: int, last: Callable[[Node], Node] = lambda y: y) -> Node:
            with b.scope(f"{branch.name}_hidden"):
                x = b.activation(
                    b.dense(x, rng.normal(size=(x.size, branch.width)), rng.normal(size=branch.width)), "relu"
                )
            with b.scope(branch.name):
                return last(b.dense(x, rng.normal(size=(branch.width, size)), rng.normal(size=size)))

        inputs = [b.input(branch.message, [branch.count]) for branch in self.encoders]
        first, *others = (layers(x, branch, self.cells) for x, branch in zip(inputs, self.encoders))
        with b.scope("superpose"):
            grid = b.add(first, others[0]) if others else first
        with b.scope("normalize"):
            grid = b.activation(grid, "l2_normalize")
        with b.scope("unit_power"):
            grid = b.mul(grid, np.sqrt(self.cells))
        with b.scope("channel", Tally.FOLDED):
            grid = b.activation(grid, "noise")
        outputs = []
        for branch in self.decoders:
            with b.scope(f"{branch.name}_grid"):
                seen = grid if branch.view is None else b.dense(grid, branch.view)
            outputs.append(layers(seen, branch, branch.count, lambda y: b.activation(y, "softmax")))
        return Network(b.graph(inputs, outputs), tuple(branch.name for branch in self.decoders), {})
