"""Recognising complex products that are written out in real parts, as formats without a complex type hold them.

Two spellings are found. One is a pair of sums, p U - q V and p V + q U, whose products may be by matrices or
element by element. The other is a real matrix that is made of the blocks of a complex one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.elements import Origins
from fdgen.analyzer.graph.nodes import Graph, Node, Tally
from fdgen.analyzer.graph.sums import Product, Sum, Sums, Term, readings

Copies = dict[Node, Node]
Rewrite = Callable[[Builder, Copies], Copies]  # makes the nodes that stand for some old ones
_MOST_PASSES = 4  # one for each complex product in a sum of them


class _Weights:
    """One node for each learned array, as a recurrent layer uses its own at every step."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Node] = {}

    def node(self, b: Builder, value: Array) -> Node:
        return self._made.setdefault((value.shape, value.tobytes()), b.parameter(value))


def recognise_complex_products(graph: Graph) -> tuple[Graph, Copies]:
    """The same function, for a graph without state, and what each node became."""
    became, weights = {node: node for node in graph.nodes}, _Weights()
    for find in (_paired_sums, _block_matrices):
        for _ in range(_MOST_PASSES):
            if not (rewrites := find(graph, weights)):
                break
            b, copies = Builder(), {node: node for node in graph.nodes if not node.operands}
            for node in (node for node in graph.nodes if node not in copies):
                with b.scope(node.layer, node.tally):
                    operands = tuple(copies[x] for x in node.operands)
                    copies |= (
                        rewrites[node](b, copies)
                        if node in rewrites
                        else {node: replace(node, operands=operands)}
                    )
            graph = Graph(graph.inputs, tuple(copies[y] for y in graph.outputs))
            became = {old: copies[node] for old, node in became.items() if node in copies}
    return graph, became


def _paired_sums(graph: Graph, weights: _Weights) -> dict[Node, Rewrite]:
    """If one sum is p P + q Q and another q P - p Q, they are the parts of (p + jq)(P - jQ)."""
    sums, rewrites = Sums(), dict[Node, Rewrite]()
    seen: dict[Hashable, tuple[Sum, Product, Product]] = {}
    for node in graph.nodes:
        if node.op not in ("add", "sub") or node.is_complex or len((total := sums.of(node)).products) != 2:
            continue
        for pair in product(*map(readings, total.products)):
            p, q = sorted(pair, key=lambda x: sums.numbers(x.signal).tobytes())
            if not _are_alike(p, q):
                continue
            signals = node.shape, sums.numbers(p.signal).tobytes(), sums.numbers(q.signal).tobytes()
            for sign in (1, -1):
                earlier = seen.get((signals, sums.key(q, sign), sums.key(p, -sign)))
                if (
                    earlier
                    and earlier[0].node is not node
                    and rewrites.keys().isdisjoint((node, earlier[0].node))
                ):
                    first, left, right = earlier
                    joined = _Joined(weights, first, *((left, right) if sign == 1 else (right, left)))
                    rewrites |= {first.node: joined.real, node: partial(joined.imag, total)}
            seen.setdefault((signals, sums.key(p), sums.key(q)), (total, p, q))
    return rewrites


def _are_alike(p: Product, q: Product) -> bool:
    """Whether both are products of one kind and shape."""
    kinds = [
        (x.signal.index.shape, x.factor.shape if isinstance(x.factor, np.ndarray) else None, x.picks is None)
        for x in (p, q)
    ]
    return kinds[0] == kinds[1] and (p.picks is None or np.array_equal(p.picks, np.asarray(q.picks)))


class _Joined:
    """The product of which the sum `first`, p P + q Q, has the real part."""

    def __init__(self, weights: _Weights, first: Sum, p: Product, q: Product) -> None:
        self._weights, self._first, self._p, self._q = weights, first, p, q

    def real(self, b: Builder, copies: Copies) -> Copies:
        p, q = self._p, self._q
        with b.scope(p.layer):
            z = b.complex(p.signal.picked(b, copies), q.signal.picked(b, copies))
            if isinstance(p.factor, Term) and isinstance(q.factor, Term):
                parts = [
                    _signed(b, x.picked(b, copies), sign * x.sign)
                    for x, sign in ((p.factor, 1), (q.factor, -1))
                ]
                self._result = b.mul(z, b.complex(*parts))
            elif (picks := p.picks) is None:
                value = _compact(np.asarray(p.factor) - 1j * np.asarray(q.factor))
                self._result = b.mul(z, self._weights.node(b, value) if p.is_learned else value)
            else:
                whole = b.matmul(z, self._weights.node(b, np.asarray(p.factor) - 1j * np.asarray(q.factor)))
                self._result = b.rearrange(lambda _: picks, whole)
        return self._completed(self._first, b.real, b, copies)

    def imag(self, second: Sum, b: Builder, copies: Copies) -> Copies:
        return self._completed(second, b.imag, b, copies)

    def _completed(self, total: Sum, part: Callable[[Node], Node], b: Builder, copies: Copies) -> Copies:
        with b.scope(self._p.layer):
            y = part(self._result)
            if total.offset.any():
                y = b.add(y, self._weights.node(b, _compact(total.offset)))
        for term in total.others:
            y = (b.add if term.sign > 0 else b.sub)(y, term.picked(b, copies))
        return {total.node: y}


def _signed(b: Builder, x: Node, sign: float) -> Node:
    with b.scope(tally=Tally.FOLDED):
        return x if sign > 0 else b.mul(x, -1.0)


def _compact(array: Array) -> Array:
    """Without the repeats that broadcasting makes."""
    for axis in range(array.ndim):
        first = array.take([0], axis)
        array = first if (array == first).all() else array
    return np.asarray(array)


def _block_matrices(graph: Graph, weights: _Weights) -> dict[Node, Rewrite]:
    """One product by a whole block matrix, or two products of the same values by its halves."""
    origins, rewrites = Origins(), dict[Node, Rewrite]()
    siblings: dict[Hashable, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if node.op == "matmul" and not node.is_complex:
            earlier = siblings[origins.of(node.operands[0]).tobytes(), node.shape]
            for group in ([node], *([other, node] for other in earlier[-1:] if other not in rewrites)):
                matrix = np.hstack([member.operands[1].attrs["value"] for member in group])
                if node not in rewrites and (found := _as_complex(matrix)):
                    rewrites |= dict.fromkeys(group, partial(_join_blocks, weights, group, *found))
            earlier.append(node)
    return rewrites


def _as_complex(matrix: Array) -> tuple[Array, Array, Array] | None:
    """The complex matrix, with the rows and the columns that hold its real parts and its imaginary parts."""
    for rows, columns in product(*map(_halvings, matrix.shape)):
        if abs(matrix[rows[0, 0], columns[0, 0]]) != abs(matrix[rows[1, 0], columns[1, 0]]):
            continue
        for order in (rows, rows[::-1]):
            (a, b), (c, d) = ([matrix[np.ix_(i, j)] for j in columns] for i in order)
            if a.any() and b.any() and np.array_equal(a, d) and np.array_equal(b, -c):
                return a + 1j * b, order, columns
    return None


def _halvings(count: int) -> list[Array]:
    """Each way to deal positions to two parts in runs of one length: from pairs to whole halves."""
    runs = np.arange(1, count // 2 + 1)
    positions = np.arange(count)
    return [
        positions.reshape(-1, 2, run).swapaxes(0, 1).reshape(2, -1) for run in runs[count % (2 * runs) == 0]
    ]


def _join_blocks(
    weights: _Weights,
    group: list[Node],
    matrix: Array,
    rows: Array,
    columns: Array,
    b: Builder,
    copies: Copies,
) -> Copies:
    x = copies[group[0].operands[0]]
    z = b.matmul(b.complex(*(b.take(x, (..., part)) for part in rows)), weights.node(b, matrix))
    both, order = b.concatenate([b.real(z), b.imag(z)]), np.argsort(columns, None)
    return {node: b.take(both, (..., part)) for node, part in zip(group, np.split(order, len(group)))}
