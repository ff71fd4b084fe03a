"""What a transmitter is given: for each input of the model, the index of a message or a row of bits."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node

# How the model takes bits: as a value each, or as the message whose index they spell.
Spelling: TypeAlias = Literal["0 and 1", "-1 and 1", "index, high bit first", "index, low bit first"]


@dataclass(frozen=True)
class Source:
    node: Node  # the model's input
    spelling: Spelling | None = None  # None for a message

    @property
    def bits(self) -> int:
        if self.spelling is None:
            return 0
        return message_count(self.node).bit_length() - 1 if "index" in self.spelling else self.node.size

    @property
    def radices(self) -> tuple[int, ...]:
        """How many values each word of the kernel's port takes."""
        return (2,) * self.bits or (message_count(self.node),)

    def port(self, b: Builder) -> Node:
        return b.input(self.node.attrs["name"], (self.bits,) * bool(self.bits), levels=self.radices[0])

    def feed(self, b: Builder, port: Node) -> Node:
        """The model's input, from the kernel's."""
        node, index = self.node, port
        if self.spelling in ("0 and 1", "-1 and 1"):
            bits = b.clamp(port, 0, 1)  # tells a kernel that these words are narrow
            return b.reshape(bits if self.spelling == "0 and 1" else b.sub(b.mul(bits, 2.0), 1.0), node.shape)
        if self.spelling:
            places = 2.0 ** np.arange(self.bits)[:: -1 if "high" in self.spelling else 1]
            index = b.take(b.matmul(port, b.constant(places[:, None])), 0)
        one_hot = index if node.attrs["levels"] else b.lookup(index, b.constant(np.eye(node.size)))
        return b.reshape(one_hot, node.shape)


def spellings(node: Node, bits: int) -> list[Spelling]:
    """The ways in which an input could take so many bits, the likeliest first."""
    if node.size == bits and not node.is_complex and node.attrs["levels"] in (0, 2):
        return ["0 and 1"] if node.attrs["levels"] else ["0 and 1", "-1 and 1"]
    return ["index, high bit first", "index, low bit first"] if message_count(node) == 1 << bits else []


def message_count(node: Node) -> int:
    """Zero for an input that is neither one index nor one one-hot vector."""
    if levels := node.attrs["levels"]:
        return levels * (node.size == 1)
    return node.size * (node.size == max(node.shape, default=0) > 1 and not node.is_complex)


def by_source(words: Array, bits: list[int]) -> list[Array]:
    """Rows of all the ports' words, as an index or a row of bits for each source."""
    parts = np.split(words, np.cumsum([count or 1 for count in bits])[:-1], axis=1)
    return [part if count else part[:, 0] for part, count in zip(parts, bits)]
