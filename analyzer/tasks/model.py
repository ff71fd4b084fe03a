"""A model as it is handed to a task."""

from dataclasses import dataclass
from typing import Any

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.store import Quantised
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.graph.nodes import Graph


@dataclass(frozen=True, eq=False)
class Model:
    """What a file holds: a user's has a network alone; one from `fdgen train` has the whole canceller."""

    name: str
    network: Network | None
    canceller: Canceller | None = None
    quantised: Quantised | None = None  # from `fdgen explore --minimize luts`

    @property
    def graph(self) -> Graph:
        """All that the file holds."""
        return self.canceller.graph if self.canceller else self.require_network().graph

    def require_network(self) -> Network:
        if self.network is None:
            raise InputError(f"{self.name} is a linear filter with no network; use it as a whole canceller")
        return self.network

    def predict(self, *arrays: Any) -> Array | list[Array]:
        """What Keras or ONNX Runtime computes from the network: an array, or a list for several outputs."""
        return self.require_network().predict(*arrays)

    def cancel(self, tx: Array, rx: Array) -> Array:
        """The residual of the whole canceller, in floating point."""
        if self.canceller is None:
            raise InputError(
                f"{self.name} holds a network alone; fdgen.generate finds the rest from a capture"
            )
        return self.canceller.predict(tx, rx)
