"""A builder for the readers of model files, which stops at the size limits."""

from collections.abc import Callable
from typing import Any

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.reading import limits

_SCAN_COST = 1 / 8  # of a value that a gather looks through, against one that it keeps


class BoundedBuilder(Builder):
    def __init__(self, samples: int = 1) -> None:
        """The nodes hold this many samples at once."""
        super().__init__()
        self._samples = samples
        self._operations = 0.0
        self._values = 0.0

    def spend(self, operations: float = 0, values: float = 0) -> None:
        self._operations += operations
        self._values += values
        self.expect()

    def expect(self, operations: float = 0, values: float = 0) -> None:
        """Refuse now what would pass a limit once built."""
        limits.OPERATIONS.check(self._operations + operations)
        limits.VALUES.check((self._values + values) / self._samples)

    def rearrange(self, move: Callable[..., Array], *xs: Node) -> Node:
        scanned = sum(x.size for x in xs)
        limits.VALUES.check(scanned / self._samples)
        self.spend(values=scanned * _SCAN_COST)
        return super().rearrange(move, *xs)

    def _node(self, *args: Any, **attrs: Any) -> Node:
        node = super()._node(*args, **attrs)
        self.spend(1, 0 if node.op == "constant" else node.size)
        return node
