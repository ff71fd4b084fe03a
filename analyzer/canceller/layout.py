"""How tx samples become a network's inputs."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fdgen.analyzer.canceller.features import PLAIN, feature_nodes
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Graph, Node, Tally

Parts: TypeAlias = Literal["blocks", "interleaved", "complex"]
FEATURE_LAYER = "features"


@dataclass(frozen=True)
class Layout:
    """How a window of tx samples fills the network's inputs, flattened and in their declared order."""

    parts: Parts = "blocks"  # all taps of one feature, then the next; all features of one tap; complex values
    newest_first: bool = False
    features: tuple[str, ...] = PLAIN
    # The network takes (feature - mean) / deviation. Both are empty, or have a value for each feature.
    means: tuple[float, ...] = ()
    deviations: tuple[float, ...] = ()
    level: float = 1.0  # the usual RMS of the scaled tx; phase features fade out far below it

    @property
    def is_plain(self) -> bool:
        return self.features == PLAIN and not self.means

    def fits(self, network: Graph) -> bool:
        is_complex = self.parts == "complex"
        return (
            _values(network) % len(self.features) == 0
            and all(node.is_complex == is_complex for node in network.inputs)
            and (self.is_plain or not is_complex)
        )

    def taps(self, network: Graph) -> int:
        if not self.fits(network):
            shapes = ", ".join(str(node.shape) for node in network.inputs)
            held = "complex samples" if self.is_plain else f"taps of {', '.join(self.features)}"
            raise InputError(
                f"the model's input {shapes} cannot hold {held} laid out as {self.parts!r}; "
                "choose other --features or another --layout, or give --inputs if it is not a canceller"
            )
        return _values(network) // len(self.features)

    def inputs(self, b: Builder, network: Graph, tx: Node, delay: int, scale: float) -> dict[Node, Node]:
        """What each input of the network takes. Features are computed once, and then pass down a delay line."""
        ages = np.arange(self.taps(network))[:: 1 if self.newest_first else -1]
        with b.scope("window", Tally.FOLDED):
            if self.features == PLAIN:
                window = b.mul(b.window(tx, (delay + ages).tolist()), scale)
                rows = window if self.parts == "complex" else b.stack([b.real(window), b.imag(window)], 1)
            else:
                newest = b.mul(b.take(b.window(tx, [delay]), 0), scale)
                with b.scope(FEATURE_LAYER, Tally.EXECUTED):
                    features = feature_nodes(b, newest, self.features, self.level)
                rows = b.window(features, ages.tolist())
            if self.means:
                rows = b.mul(b.sub(rows, np.array(self.means)), 1 / np.array(self.deviations))
            flat = b.rearrange(lambda i: (i.T if self.parts == "blocks" else i).ravel(), rows)
            ends = np.cumsum([node.size for node in network.inputs])
            return {
                node: b.reshape(b.take(flat, slice(end - node.size, end)), node.shape)
                for node, end in zip(network.inputs, ends)
            }

    def __str__(self) -> str:
        features = "" if self.features == PLAIN else f"{','.join(self.features)}, "
        order = "newest" if self.newest_first else "oldest"
        return f"{features}{'standardised, ' * bool(self.means)}{self.parts}, {order} first"


def _values(network: Graph) -> int:
    return sum(node.real_size for node in network.inputs)
