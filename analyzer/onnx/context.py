"""What an op's lowering works with.

A tensor is a `Node` if it depends on the model's inputs, and otherwise an array. Ops on arrays give arrays,
which folds the arithmetic on shapes that exporters emit. Nodes here keep the batch axis; `rows` removes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.bounded import BoundedBuilder
from fdgen.analyzer.graph.elements import Origins
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.reading import limits

Tensor: TypeAlias = Node | Array
Integers: TypeAlias = Tensor | Sequence[int] | int
Lowering: TypeAlias = Callable[..., Any]  # (op, *inputs, **attributes) -> an output, or a tuple of them


class ModelBuilder(BoundedBuilder):
    """It keeps what the ops of one model share."""

    def __init__(self, samples: int = 1) -> None:
        super().__init__(samples)
        self.origins = Origins()
        self.integers: set[Node] = set()  # whose ONNX type is an integer or a boolean
        self.levels: dict[Node, int] = {}  # of the inputs that turn out to be indices
        self.carried: list[tuple[Node, Node]] = []  # the first and last state of each recurrent op
        self._parameters: dict[tuple[tuple[int, ...], bytes], Node] = {}
        self._folded = 0

    def shared_parameter(self, value: Array) -> Node:
        """One node for each learned array, however often it is used."""
        key = value.shape, value.tobytes()
        if key not in self._parameters:
            self._parameters[key] = self.parameter(value)
        return self._parameters[key]

    def reserve(self, *shape: int) -> None:
        """Count an array that folding is about to make."""
        if min(shape, default=0) < 0:
            raise ValueError(f"the shape {shape} is negative")
        self._folded += prod(map(int, shape))
        limits.FOLDED_VALUES.check(self._folded)


@dataclass(frozen=True)
class Op:
    """One run of one ONNX node."""

    b: ModelBuilder
    outputs: int  # how many the node names
    run: Callable[[Any, Sequence[Any]], list[Any]]  # a subgraph, on its inputs

    def error(self, complaint: str) -> InputError:
        return InputError(f"layer {self.b.layer!r} {complaint}")

    def known(self, x: Integers, role: str = "a shape, an axis or an index") -> Array:
        if isinstance(x, Node):
            raise self.error(f"takes {role} that depends on the model's inputs; export it with that fixed")
        return np.asarray(x)

    def integers(self, x: Integers) -> list[int]:
        return [int(n) for n in self.known(x).ravel()]

    def scalar(self, x: Tensor | float, role: str) -> float:
        return float(x if isinstance(x, float | int) else self.known(x, role).item())

    def axes(self, axes: Integers, rank: int) -> list[int]:
        return [range(rank)[axis] for axis in self.integers(axes)]

    def node(self, x: Tensor) -> Node:
        """An array of differing values is taken to be learned; one value throughout is a mere constant."""
        if isinstance(x, Node):
            return x
        return self.weights(x) if (x != x.flat[0]).any() else self.b.constant(x)

    def weights(self, x: Tensor) -> Node:
        return x if isinstance(x, Node) else self.b.shared_parameter(np.asarray(x, float))

    def distinct(self, x: Node) -> Node:
        """The same values as a node of its own, so that it can have another ONNX type."""
        index = np.arange(x.size).reshape(x.shape)
        self.b.spend(1, x.size)
        return replace(x, op="gather", operands=(x,), layer=self.b.layer, attrs={"index": index})

    def move(self, function: Callable[..., Array], *xs: Tensor, size: int | None = None) -> Tensor:
        """Any NumPy reshape, slice, join or repeat. Give the result's `size` if it may exceed that of the operands."""
        total = sum(x.size for x in xs)
        if not any(isinstance(x, Node) for x in xs):
            self.b.reserve(total if size is None else size)
            return np.asarray(function(*xs))
        self.b.expect(values=max(total, size or 0))
        starts = np.cumsum([0, *(x.size for x in xs)])
        index = np.asarray(function(*(np.arange(n, n + x.size).reshape(x.shape) for n, x in zip(starts, xs))))
        if not index.size:
            return np.zeros(index.shape)
        nodes = [x if isinstance(x, Node) else self.b.constant(x) for x in xs if x.size]
        moved = self.b.rearrange(lambda *_: index, *nodes)
        picks_some = index.size < total  # perhaps only constants that were joined to the data
        constant = self.b.origins.constant(self.b.origins.of(moved)) if picks_some else None
        return moved if constant is None else constant

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self.move(lambda i: i.reshape(shape), x)

    def transpose(self, x: Tensor, order: Sequence[int] | None = None) -> Tensor:
        return self.move(lambda i: i.transpose(order), x)
