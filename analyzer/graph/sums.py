"""Taking real sums apart into their products, constants and other terms, through any gathers between them."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.elements import Origins
from fdgen.analyzer.graph.nodes import Node

_MOST_DEPTH = 4  # of sums inside a sum


@dataclass(frozen=True, eq=False)
class Term:
    """sign x node.flat[index]"""

    node: Node
    index: Array
    sign: float = 1.0

    def spread(self, x: Node) -> "Term":
        """The matching values of an operand that the node broadcasts."""
        positions = np.broadcast_to(np.arange(x.size).reshape(x.shape), self.node.shape)
        return Term(x, np.asarray(positions.flat[self.index]), self.sign)

    def picked(self, b: Builder, copies: Mapping[Node, Node]) -> Node:
        return b.rearrange(lambda _: self.index, copies[self.node])


@dataclass(frozen=True, eq=False)
class Product:
    """signal x factor. For a matrix product, `picks` are the positions of the result that the sum takes."""

    signal: Term
    factor: Term | Array
    layer: str
    picks: Array | None = None
    is_learned: bool = True


@dataclass
class Sum:
    node: Node
    offset: Array
    products: list[Product] = field(default_factory=list)
    others: list[Term] = field(default_factory=list)


class Sums:
    def __init__(self) -> None:
        self.origins = Origins()

    def of(self, node: Node) -> Sum:
        total = Sum(node, np.zeros(node.shape))
        self._add(total, Term(node, np.arange(node.size).reshape(node.shape)), 0)
        return total

    def numbers(self, term: Term) -> Array:
        return np.asarray(self.origins.of(term.node).flat[term.index])

    def key(self, x: Product, sign: float = 1.0) -> Hashable:
        """Equal for products by the same factor."""
        if isinstance(x.factor, Term):
            return self.numbers(x.factor).tobytes(), sign * x.factor.sign
        return (sign * x.factor + 0.0).tobytes(), None if x.picks is None else x.picks.tobytes()

    def _add(self, total: Sum, term: Term, depth: int) -> None:
        numbers = self.numbers(term)
        if (values := self.origins.constant(numbers)) is not None:
            total.offset = total.offset + term.sign * values
            return
        if source := self.origins.source(numbers):
            term = Term(*source, term.sign)
        node = term.node
        is_real = not any(x.is_complex for x in node.operands)
        if node.op in ("add", "sub") and is_real and depth < _MOST_DEPTH:
            inner = Sum(total.node, np.zeros(total.node.shape))
            for x, sign in zip(node.operands, (1, 1 if node.op == "add" else -1)):
                self._add(inner, replace(term.spread(x), sign=sign * term.sign), depth + 1)
            if inner.products:
                total.offset = total.offset + inner.offset
                total.products += inner.products
                total.others += inner.others
                return
        elif node.op == "matmul" and is_real:
            total.products.append(_matrix_product(term))
            return
        elif node.op == "mul" and is_real:
            signal, factor = sorted((term.spread(x) for x in node.operands), key=self._is_constant)
            values = self.origins.constant(self.numbers(factor))
            if values is not None and (values == -1).all() and depth < _MOST_DEPTH:
                self._add(total, replace(signal, sign=-term.sign), depth + 1)
            else:
                scaled = factor if values is None else term.sign * values
                is_learned = bool(factor.node.attrs.get("parameter"))
                total.products.append(
                    Product(replace(signal, sign=1.0), scaled, node.layer, None, is_learned)
                )
            return
        total.others.append(term)

    def _is_constant(self, term: Term) -> bool:
        return self.origins.constant(self.numbers(term)) is not None


def _matrix_product(term: Term) -> Product:
    x, weights = term.node.operands
    inputs, outputs = weights.shape
    rows, which = np.unique(term.index // outputs, return_inverse=True)
    picks = which.reshape(term.index.shape) * outputs + term.index % outputs
    signal = Term(x, np.add.outer(rows * inputs, np.arange(inputs)))
    return Product(signal, term.sign * weights.attrs["value"], term.node.layer, picks)


def readings(x: Product) -> Iterator[Product]:
    """Either of two signals may be taken for the factor."""
    yield x
    if isinstance(x.factor, Term):
        yield replace(x, signal=replace(x.factor, sign=1.0), factor=replace(x.signal, sign=x.factor.sign))
