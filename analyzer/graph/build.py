"""Building graphs, with shapes and dtypes checked as each node is made."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.nodes import Graph, Node, Tally

Operand: TypeAlias = Node | Array | complex


class Builder:
    """Makes nodes that remember the layer they came from. Arrays and numbers become constants."""

    def __init__(self, layer: str = "") -> None:
        self.layer = layer
        self.tally = Tally.PAPER
        self.updates: dict[Node, Node] = {}

    @contextmanager
    def scope(self, layer: str | None = None, tally: Tally | None = None) -> Iterator[None]:
        outer = self.layer, self.tally
        self.layer, self.tally = layer or self.layer, tally or self.tally
        try:
            yield
        finally:
            self.layer, self.tally = outer

    def graph(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> Graph:
        return Graph(tuple(inputs), tuple(outputs), dict(self.updates))

    def input(self, name: str, shape: Sequence[int] = (), is_complex: bool = False, levels: int = 0) -> Node:
        with self.scope(name):
            return self._node("input", [], shape, is_complex, name=name, levels=levels)

    def constant(self, value: Array | complex, parameter: bool = False) -> Node:
        is_complex = np.iscomplexobj(value)
        array = np.asarray(value, complex if is_complex else float)
        self._require(bool(np.isfinite(array).all()), "holds NaN or infinite weights; train it again")
        return self._node("constant", [], array.shape, is_complex, value=array, parameter=parameter)

    def parameter(self, value: Array | complex) -> Node:
        """A learned constant. Reuse the node where a weight is shared, so that it is counted once."""
        return self.constant(value, parameter=True)

    def matmul(self, x: Node, weights: Node) -> Node:
        fits = weights.op == "constant" and len(weights.shape) == 2 and x.shape[-1:] == weights.shape[:1]
        self._require(fits, f"has weights of shape {weights.shape} for an input of shape {x.shape}")
        return self._node("matmul", [x, weights], (*x.shape[:-1], weights.shape[1]))

    def dense(self, x: Node, weights: Array, bias: Array | None = None) -> Node:
        product = self.matmul(x, self.parameter(weights))
        return product if bias is None else self.add(product, self.parameter(bias))

    def add(self, a: Operand, b: Operand) -> Node:
        return self._broadcast("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Node:
        return self._broadcast("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Node:
        return self._broadcast("mul", a, b)

    def sum(self, x: Node, axis: int = -1) -> Node:
        moved = self.rearrange(lambda i: np.moveaxis(i, axis, -1), x)
        return self._node("sum", [moved], moved.shape[:-1])

    def maximum(self, a: Operand, b: Operand) -> Node:
        return self.add(a, self.clamp(self.sub(b, a), low=0.0))

    def rearrange(self, move: Callable[..., Array], *xs: Node) -> Node:
        """Any NumPy reshape, slice, join or repeat: `move` gets one array of positions per operand.

        It may put -1 where the result is to be zero, as padding does.
        """
        starts = np.cumsum([0, *(x.size for x in xs)])
        positions = [np.arange(start, start + x.size).reshape(x.shape) for start, x in zip(starts, xs)]
        try:
            index = np.asarray(move(*positions))
        except (ValueError, IndexError) as error:
            raise self._error(f"does not fit its input shapes {[x.shape for x in xs]}: {error}") from error
        self._require(index.size > 0, "has an empty result")
        if len(xs) == 1 and np.array_equal(index, positions[0]):
            return xs[0]
        return self._node("gather", xs, index.shape, index=index)

    def reshape(self, x: Node, shape: Sequence[int]) -> Node:
        return self.rearrange(lambda i: i.reshape(shape), x)

    def take(self, x: Node, key: Any) -> Node:
        """x[key]"""
        return self.rearrange(lambda i: i[key], x)

    def concatenate(self, xs: Sequence[Node], axis: int = -1) -> Node:
        return self.rearrange(lambda *i: np.concatenate(i, axis), *xs)

    def stack(self, xs: Sequence[Node], axis: int = 0) -> Node:
        return self.rearrange(lambda *i: np.stack(i, axis), *xs)

    def real(self, z: Node) -> Node:
        return self._node("real", [z], z.shape, False)

    def imag(self, z: Node) -> Node:
        return self._node("imag", [z], z.shape, False)

    def complex(self, re: Node, im: Node) -> Node:
        self._require(re.shape == im.shape, f"joins parts of shapes {re.shape} and {im.shape}")
        return self._node("complex", [self._real(re), self._real(im)], re.shape, True)

    def conj(self, z: Node) -> Node:
        with self.scope(tally=Tally.FOLDED):
            return self.complex(self.real(z), self.mul(self.imag(z), -1.0))

    def squared_magnitude(self, z: Node) -> Node:
        re, im = self.real(z), self.imag(z)
        return self.add(self.mul(re, re), self.mul(im, im))

    def clamp(self, x: Node, low: float = -np.inf, high: float = np.inf) -> Node:
        return self._node("clamp", [self._real(x)], x.shape, low=float(low), high=float(high))

    def curve(self, x: Node, name: str, *args: float) -> Node:
        return self._node("curve", [self._real(x)], x.shape, name=name, args=args)

    def activation(self, x: Node, name: str, *args: float) -> Node:
        return self._node("activation", [x], x.shape, name=name, args=args)

    def lookup(self, index: Node, table: Node) -> Node:
        return self._node("lookup", [index, table], (*index.shape, *table.shape[1:]))

    def argmax(self, x: Node) -> Node:
        return self._node("argmax", [self._real(x)], x.shape[:-1])

    def window(self, x: Node, delays: Sequence[int]) -> Node:
        return self._node("window", [x], (len(delays), *x.shape), delays=tuple(map(int, delays)))

    def state(self, shape: Sequence[int], is_complex: bool = False) -> Node:
        """A value carried between samples; say what it becomes with `update`."""
        return self._node("state", [], shape, is_complex)

    def update(self, state: Node, value: Node) -> None:
        self._require(
            state.shape == value.shape, f"updates a state of shape {state.shape} with {value.shape}"
        )
        self.updates[state] = value

    def inline(
        self,
        graph: Graph,
        bound: Mapping[Node, Node],
        rewrite: Callable[[Node], Node] = lambda node: node,
    ) -> list[Node]:
        """Copy `graph` with the `bound` nodes replaced, passing each copy through `rewrite`."""
        copies = self.copy(graph, bound, rewrite)
        return [copies[node] for node in graph.outputs]

    def copy(
        self,
        graph: Graph,
        bound: Mapping[Node, Node],
        rewrite: Callable[[Node], Node] = lambda node: node,
    ) -> dict[Node, Node]:
        """As `inline`, but gives the copy of every node."""
        copies = dict(bound)
        for node in graph.nodes:
            if node not in copies:
                operands = tuple(copies[x] for x in node.operands)
                copies[node] = rewrite(node if node.op == "input" else replace(node, operands=operands))
        self.updates |= {copies[state]: copies[graph.updates[state]] for state in graph.states}
        return copies

    def _broadcast(self, op: str, a: Operand, b: Operand) -> Node:
        x, y = (v if isinstance(v, Node) else self.constant(v) for v in (a, b))
        try:
            return self._node(op, [x, y], np.broadcast_shapes(x.shape, y.shape))
        except ValueError as error:
            raise self._error(f"combines shapes {x.shape} and {y.shape}, which do not match") from error

    def _node(
        self, op: str, xs: Sequence[Node], shape: Sequence[int], is_complex: bool | None = None, **attrs: Any
    ) -> Node:
        if is_complex is None:
            is_complex = any(x.is_complex for x in xs)
        return Node(op, tuple(xs), tuple(map(int, shape)), is_complex, self.layer, self.tally, attrs)

    def _real(self, x: Node) -> Node:
        self._require(not x.is_complex, "applies a real function to complex values; use a complex activation")
        return x

    def _require(self, holds: bool, complaint: str) -> None:
        if not holds:
            raise self._error(complaint)

    def _error(self, complaint: str) -> InputError:
        return InputError(f"layer {self.layer!r} {complaint}")


class SharingBuilder(Builder):
    """Asked again for the same op on the same operands, it returns the node that it made before (hash-consing).

    That node stays in the layer that first asked for it. Inputs, states and constants are never merged:
    two weights that happen to be equal are still two weights.
    """

    def __init__(self, layer: str = "") -> None:
        super().__init__(layer)
        self._made: dict[Hashable, Node] = {}

    def _node(
        self, op: str, xs: Sequence[Node], shape: Sequence[int], is_complex: bool | None = None, **attrs: Any
    ) -> Node:
        node = super()._node(op, xs, shape, is_complex, **attrs)
        if not xs:
            return node
        settings = tuple(v.tobytes() if isinstance(v, np.ndarray) else v for v in attrs.values())
        return self._made.setdefault((op, node.operands, node.shape, node.tally, settings), node)
