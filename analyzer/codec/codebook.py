"""A codec: its transmitter with the codebook that it sends, and its receivers."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.codec.receiver import Receiver
from fdgen.analyzer.codec.sources import Source, by_source
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.words import real_parts
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph

MAX_CODEBOOK = 1 << 22  # message combinations times grid cells
MAX_ROM = 1 << 15  # rows
TRANSMITTER = "transmitter"
_CHUNK = 8192
_SAMPLED_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class Codec:
    written: Graph  # the transmitter, from the model's own inputs to the grid
    sources: tuple[Source, ...]  # one for each of those
    receivers: tuple[Receiver, ...]
    doubt: str = ""  # why it is unclear whether it carries bits or messages, if it is

    @property
    def counts(self) -> tuple[int, ...]:
        """How many messages each input carries."""
        return tuple(prod(source.radices) for source in self.sources)

    @property
    def radices(self) -> tuple[int, ...]:
        """How many values each of the transmitter's words takes."""
        return tuple(radix for source in self.sources for radix in source.radices)

    @property
    def is_sampled(self) -> bool:
        """Whether its bits make so many combinations that random ones stand for the codebook."""
        rows = prod(self.counts)
        return any(source.bits for source in self.sources) and rows > min(MAX_ROM, self._most_rows)

    @cached_property
    def transmitter(self) -> Graph:
        """From message indices and bits to the grid."""
        b = Builder("messages")
        ports = [source.port(b) for source in self.sources]
        bound = {source.node: source.feed(b, port) for source, port in zip(self.sources, ports)}
        return b.graph(ports, b.inline(self.written, bound))

    @cached_property
    def messages(self) -> Array:
        """The transmitter's words for every combination of messages, a row each, in the order of the codebook."""
        rows = min(_SAMPLED_ROWS, self._most_rows) if self.is_sampled else prod(self.counts)
        if not 0 < rows <= self._most_rows or max(self.radices) > 4096:
            raise InputError(
                f"the codebook is too large: the limits are {MAX_CODEBOOK:,} values and 4,096 messages an input"
            )
        if self.is_sampled:
            return self.random_words(rows, np.random.default_rng(0))
        return np.indices(self.radices).reshape(len(self.radices), -1).T

    @cached_property
    def codebook(self) -> Array:
        """(combinations, real cells)"""
        return self.grids(self.messages)

    @cached_property
    def power(self) -> float:
        return power(self.codebook)

    @cached_property
    def decodes(self) -> tuple[int, ...]:
        """Which input each receiver is after: the one that it gets right most often without noise."""
        chosen, best, sent = [], 0.0, self.by_source(self.messages)
        for receiver in self.receivers:
            decided = receiver.decide(self.codebook)
            hits = {n: np.mean(decided == sent[n]) for n in self.candidates(receiver)}
            chosen.append(max(hits, key=hits.__getitem__))
            best = max(best, hits[chosen[-1]])
        if best < 0.75:
            raise InputError(
                f"even without noise this codec gets only {best:.0%} of its messages right; "
                "check each --layer declaration and its scale"
            )
        return tuple(chosen)

    def candidates(self, receiver: Receiver) -> list[int]:
        """The inputs whose size suits the receiver."""
        wanted = (2,) * receiver.size if receiver.rule else (receiver.size,)
        return [
            number
            for number, source in enumerate(self.sources)
            if source.radices == wanted and bool(source.bits) == bool(receiver.rule)
        ]

    def answers(self, number: int) -> Array:
        """What that receiver should decide for each row of the codebook."""
        return self.by_source(self.messages)[self.decodes[number]]

    def by_source(self, words: Array) -> list[Array]:
        return by_source(words, [source.bits for source in self.sources])

    def random_words(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.integers(self.radices, size=(rows, len(self.radices)))

    def grids(self, words: Array) -> Array:
        parts = (
            evaluate(self.transmitter, *self.by_source(words[n : n + _CHUNK]))[0]
            for n in range(0, len(words), _CHUNK)
        )
        return real_parts(np.concatenate(list(parts)))

    @property
    def _most_rows(self) -> int:
        return MAX_CODEBOOK // self.written.outputs[0].real_size
