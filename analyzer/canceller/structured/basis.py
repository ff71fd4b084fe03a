"""Basis functions: real signals derived from tx, as nodes of the float graph.

A structured canceller is a sparse filter on them. They are real, not complex, so that the selection can keep
or drop one real weight at a time. Equal ones are the same node, which is computed and paid for once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.model import FILTER_LAYER
from fdgen.analyzer.graph.build import Builder, SharingBuilder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node, ancestors


class Tap(NamedTuple):
    """What one weight of the filter multiplies."""

    signal: Node
    delay: int


@dataclass(frozen=True)
class Pair:
    """A complex signal as two real nodes, with the builder that makes whatever is derived from it."""

    builder: Builder
    re: Node
    im: Node

    def __iter__(self) -> Iterator[Node]:
        return iter((self.re, self.im))

    def later(self, samples: int) -> "Pair":
        return Pair(self.builder, *(later(self.builder, part, samples) for part in self))

    def scaled(self, gain: Node) -> "Pair":
        return Pair(self.builder, *(self.builder.mul(part, gain) for part in self))

    def times(self, other: "Pair", conjugate: bool = False) -> "Pair":
        """With `conjugate`, times the conjugate of `other`."""
        b = self.builder
        (rr, ri), (ir, ii) = ([b.mul(x, y) for y in other] for x in self)
        if conjugate:
            return Pair(b, b.add(rr, ii), b.sub(ir, ri))
        return Pair(b, b.sub(rr, ii), b.add(ir, ri))

    def plus(self, other: "Pair") -> "Pair":
        return Pair(self.builder, *map(self.builder.add, self, other))

    def energy(self) -> Node:
        """The squared magnitude."""
        return self.builder.add(*(self.builder.mul(part, part) for part in self))


def tx_input() -> Pair:
    """The input of a new graph."""
    b = SharingBuilder("basis")
    x = b.input("x", is_complex=True)
    return Pair(b, b.real(x), b.imag(x))


def later(b: Builder, x: Node, samples: int) -> Node:
    with b.scope(x.layer):
        return b.take(b.window(x, [samples]), 0) if samples else x


def weighted_sum(b: Builder, terms: Iterable[tuple[float, Node]], bias: float = 0.0) -> Node:
    """A weight of 1 takes no multiplication, nor does -1 after the first term."""

    def weighted(weight: float, x: Node) -> Node:
        return x if weight == 1 else b.mul(x, b.parameter(weight))

    first, *others = terms
    total = weighted(*first)
    for weight, x in others:
        total = b.sub(total, x) if weight == -1 else b.add(total, weighted(weight, x))
    return b.add(total, b.parameter(bias)) if bias else total


def table(b: Builder, x: Node, knots: Array, heights: Array) -> Node:
    """Linear interpolation between the `heights` at the `knots`."""
    return b.activation(x, "polyline", *(float(v) for point in zip(knots, heights) for v in point))


def values(signals: Sequence[Node], tx: Array) -> list[Array]:
    return evaluate(graph_of(signals), tx)


def complex_values(pair: Pair, tx: Array) -> Array:
    re, im = values([*pair], tx)
    return re + 1j * im


def filter_network(
    taps: Sequence[Iterable[Tap]], weights: Sequence[Array], bias: complex, layer: str = FILTER_LAYER
) -> Graph:
    """One real filter for the real part of the estimate, and one for the imaginary.

    Both pick their taps from one row of delay lines, which is the shape that `with_shared_taps` looks for.
    """
    b, outputs = Builder(layer), []
    lines: dict[Node, list[int]] = {}
    for signal, delay in dict.fromkeys(tap for own in taps for tap in own):
        lines.setdefault(signal, []).append(delay)
    order = [Tap(signal, delay) for signal, delays in lines.items() for delay in delays]
    delayed = b.concatenate([b.window(signal, delays) for signal, delays in lines.items()])
    for own, column, offset in zip(taps, weights, (bias.real, bias.imag)):
        total = b.dense(b.take(delayed, [order.index(tap) for tap in own]), column[:, None])
        outputs.append(b.add(total, b.parameter(offset)) if bias else total)
    return graph_of(outputs)


def filter_halves(graph: Graph) -> list[Node]:
    """The two products of a `filter_network`, or none."""
    found = [node for node in graph.nodes if node.op == "matmul" and node.layer == FILTER_LAYER]
    return found if len(found) == 2 and all(n.shape == (1,) and not n.is_complex for n in found) else []


def sparse_filter(graph: Graph) -> list[dict[Tap, float]]:
    """The weights of each half of a `filter_network`, or none."""

    def taps(node: Node) -> list[Tap]:
        if node.op == "window":
            return [Tap(node.operands[0], delay) for delay in node.attrs["delays"]]
        offered = [tap for source in node.operands for tap in taps(source)]
        return [offered[place] for place in node.attrs["index"].ravel()]

    halves = (half.operands for half in filter_halves(graph))
    return [dict(zip(taps(x), weights.attrs["value"].ravel().tolist())) for x, weights in halves]


def graph_of(outputs: Sequence[Node]) -> Graph:
    return Graph(tuple(node for node in ancestors(outputs) if node.op == "input"), tuple(outputs))
