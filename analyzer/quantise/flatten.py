"""From the float graph to the real graph.

Each node's value is held as a *form*: a sparse matrix that says how each element is a linear combination
of real signals. Reshapes, scales, sums and complex arithmetic by constants only transform forms, so they
merge into the next stage's weights. A stage is made only where something non-linear needs a value.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy  # which loads `sparse` on first use, so that `verify` starts without it

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Argmax
from fdgen.analyzer.fixed.wiring import Port
from fdgen.analyzer.graph.activations import expand
from fdgen.analyzer.graph.curves import CURVES
from fdgen.analyzer.graph.evaluate import apply
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.quantise.forms import Form, Signals, constant_form, from_parts, is_constant, to_parts
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import NEXT_TO_NOTHING, Multiply, RealGraph, Rom

MAX_WEIGHTS = 250_000
_LINEAR_OPS = ("add", "sub", "sum", "gather", "real", "imag", "complex")
_NAMED_LAYERS = 4  # at most, in the name of a stage that merges several
# Derivatives in terms of the value, for the curves of recurrent layers. Others are found by differences.
_SLOPES: dict[str, Callable[[Array], Array]] = {"tanh": lambda y: 1 - y * y, "sigmoid": lambda y: y - y * y}
_PLAIN = Platform(hardware=False)


def flatten(
    graph: Graph, output_names: Sequence[str], platform: Platform = _PLAIN, multiplies: int = 4
) -> RealGraph:
    """Complex values become (re, im) pairs of signals, and a complex product four real ones, or three."""
    check_size(graph)
    graph = expand(graph)
    return _Flattener(graph, platform, multiplies == 3).run(output_names)


def check_size(graph: Graph) -> None:
    weights = sum(node.real_size * node.operands[0].shape[-1] for node in graph.nodes if node.op == "matmul")
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"the model needs {weights:,} multiplications a sample, and kernels are limited to "
            f"{MAX_WEIGHTS:,}; use a smaller model"
        )


def flatten_as(graph: Graph, output_names: Sequence[str], platform: Platform) -> tuple[RealGraph, ...]:
    """A real graph for each number of real multiplications in a complex one, where that is worth trying."""
    has_complex = any(
        n.op in ("matmul", "mul") and all(x.is_complex for x in n.operands) for n in graph.nodes
    )
    first = flatten(graph, output_names, platform, platform.multiplies[0])
    others = platform.multiplies[1:] if has_complex and not first.has_long_filter else ()
    return first, *(flatten(graph, output_names, platform, count) for count in others)


class _Flattener:
    def __init__(self, graph: Graph, platform: Platform, three_multiplies: bool) -> None:
        self.graph, self.loadable, self.three_multiplies = graph, platform.loadable, three_multiplies
        self.adapts = platform.adapts
        self.signals = Signals(platform.target.spares_multipliers, platform.output_filters)
        self.forms: dict[Node, Form] = {}
        self.layers: dict[Node, tuple[str, ...]] = {}  # whose weights each form holds

    def run(self, output_names: Sequence[str]) -> RealGraph:
        inputs = []
        for node in self.graph.inputs:
            numbers = self.signals.add_inputs(node.real_size)
            inputs.append(Port(node.attrs["name"], tuple(numbers)))
            self.forms[node] = _typed(node, self.signals.form(numbers))
        for node in self.graph.nodes:
            if node.op not in ("input", "constant"):
                self._separate_loadable(node)
                self.forms[node] = self._lower(node)
                held = [
                    layer for x in node.operands if self._is_linear(node) for layer in self.layers.get(x, ())
                ]
                self.layers[node] = (node.layer,) if node.op == "matmul" else tuple(dict.fromkeys(held))
        for state in self.graph.states:
            self.signals.close_loop(self._parts(state), self._whole(self.graph.updates[state]))
        outputs = [
            Port(name, tuple(self._whole(node))) for name, node in zip(output_names, self.graph.outputs)
        ]
        return RealGraph(tuple(inputs), self.signals.stages(), tuple(outputs))

    def _is_loadable(self, node: Node) -> bool:
        return not self.loadable.isdisjoint(self.layers.get(node, ()))

    def _varying(self, node: Node) -> list[Node]:
        return [x for x in node.operands if x in self.forms and not is_constant(self.forms[x])]

    def _is_linear(self, node: Node) -> bool:
        """Whether the node only rearranges, adds or scales forms."""
        return node.op in _LINEAR_OPS or (node.op == "mul" and len(self._varying(node)) < 2)

    def _separate_loadable(self, node: Node) -> None:
        """Loadable weights merge with no others: they get a stage as soon as they meet any."""
        varying = self._varying(node)
        if node.op not in ("clamp", "curve") and not (
            self._is_linear(node) and all(map(self._is_loadable, varying))
        ):
            for x in filter(self._is_loadable, varying):
                self._settle(x)

    def _settle(self, node: Node) -> None:
        numbers = self.signals.affine(self._parts(node), self._layer(node), loadable=True)
        self.forms[node], self.layers[node] = _typed(node, self.signals.form(numbers)), ()

    def _form(self, node: Node) -> Form:
        return constant_form(node.attrs["value"].ravel()) if node.op == "constant" else self.forms[node]

    def _parts(self, node: Node) -> Form:
        return to_parts(self._form(node)) if node.is_complex else self._form(node).real

    def _layer(self, node: Node) -> str:
        return " + ".join(self.layers.get(node, ())[:_NAMED_LAYERS]) or node.layer

    def _whole(self, node: Node) -> list[int]:
        if self._is_loadable(node):
            self._settle(node)
        return self.signals.whole(self._parts(node), self._layer(node))

    def _simple(self, node: Node) -> Form:
        """The node's form, with each real part one signal times a factor."""
        return _typed(node, self.signals.simple(self._parts(node), self._layer(node)))

    def _lower(self, node: Node) -> Form:
        if node.op == "state":
            return _typed(node, self.signals.open_loop(node.real_size))
        if node.op != "window" and all(
            x.op == "constant" or is_constant(self.forms[x]) for x in node.operands
        ):
            values = [self._value(x).reshape(1, *x.shape) for x in node.operands]
            return constant_form(apply(node, values).ravel())
        lower: Callable[..., Form] = getattr(self, f"_{node.op}")
        return lower(node, *node.operands)

    def _value(self, node: Node) -> Array:
        value = self._form(node)[:, [0]].toarray().ravel()
        return value if node.is_complex else value.real

    def _matmul(self, node: Node, x: Node, w: Node) -> Form:
        weights, is_loadable = w.attrs["value"], node.layer in self.loadable
        if is_loadable:  # a weight that is zero today needs its place all the same
            weights = np.where(weights == 0, NEXT_TO_NOTHING * (1 + 2j if w.is_complex else 1), weights)
        matrix = scipy.sparse.kron(scipy.sparse.eye_array(x.size // x.shape[-1]), weights.T, format="csr")
        if self.three_multiplies and x.is_complex and w.is_complex and not (is_loadable and self.adapts):
            # (a + jb)(c + jd) = c(a + b) - (c + d)b + j(c(a + b) + (d - c)a)
            z, c, d = self._simple(x), matrix.real, matrix.imag
            sums = c @ self.signals.simple(z.real + z.imag, node.layer)
            shared = self.signals.form(self.signals.affine(sums, node.layer, loadable=is_loadable))
            return shared - (c + d) @ z.imag + 1j * (shared + (d - c) @ z.real)
        if is_loadable:
            return matrix @ self._simple(x)
        merged = matrix @ self._form(x)
        # Merging costs more than running both after a narrow linear layer, or a mean that is then repeated.
        repeats, making = self.signals.distinct(self._form(x))
        return (
            matrix @ self._simple(x) if merged.nnz > (matrix @ repeats).nnz + making + node.size else merged
        )

    def _add(self, node: Node, a: Node, b: Node) -> Form:
        return _spread(self._form(a), a, node) + _spread(self._form(b), b, node)

    def _sub(self, node: Node, a: Node, b: Node) -> Form:
        return _spread(self._form(a), a, node) - _spread(self._form(b), b, node)

    def _mul(self, node: Node, a: Node, b: Node) -> Form:
        for factor, other in ((a, b), (b, a)):
            if is_constant(self._form(factor)):
                values = np.broadcast_to(self._value(factor).reshape(factor.shape), node.shape)
                return scipy.sparse.diags_array(values.ravel(), format="csr") @ _spread(
                    self._form(other), other, node
                )
        left, right = (_spread(self._simple(x), x, node) for x in (a, b))
        lefts, rights = ([(f.real, 1), (f.imag, 1j)][: 1 + x.is_complex] for f, x in ((left, a), (right, b)))
        pairs = [(u, v, p * q) for u, p in lefts for v, q in rights]
        if self.three_multiplies and len(pairs) == 4 and a is not b:  # a square needs only three as it is
            sums = [left.real + left.imag, right.real + right.imag, right.imag - right.real]
            first, second, third = (self.signals.simple(form, node.layer) for form in sums)
            pairs = [(first, right.real, 1 + 1j), (left.imag, second, -1), (left.real, third, 1j)]
        products = self.signals.products(
            scipy.sparse.vstack([u for u, _, _ in pairs], "csr"),
            scipy.sparse.vstack([v for _, v, _ in pairs], "csr"),
            partial(Multiply, node.layer),
        )
        units = np.array([[unit for _, _, unit in pairs]])
        return scipy.sparse.kron(units, scipy.sparse.eye_array(node.size), format="csr") @ products

    def _sum(self, node: Node, x: Node) -> Form:
        return scipy.sparse.kron(
            scipy.sparse.eye_array(node.size), np.ones((1, x.shape[-1])), format="csr"
        ) @ self._form(x)

    def _gather(self, node: Node, *xs: Node) -> Form:
        rows = scipy.sparse.vstack([*map(self._form, xs), constant_form(np.zeros(1))], "csr")
        return rows[node.attrs["index"].ravel()]

    def _real(self, node: Node, z: Node) -> Form:
        return self._form(z).real

    def _imag(self, node: Node, z: Node) -> Form:
        return self._form(z).imag

    def _complex(self, node: Node, re: Node, im: Node) -> Form:
        return self._form(re) + 1j * self._form(im)

    def _clamp(self, node: Node, x: Node) -> Form:
        return self._activated(node, x, **node.attrs)

    def _curve(self, node: Node, x: Node) -> Form:
        function, args = CURVES[node.attrs["name"]], node.attrs["args"]
        return self._activated(
            node,
            x,
            curve=lambda values: function(values, *args),
            slope_at_value=_SLOPES.get(node.attrs["name"]),
        )

    def _activated(self, node: Node, x: Node, **activation: Any) -> Form:
        numbers = self.signals.affine(self._parts(x), node.layer, loadable=self._is_loadable(x), **activation)
        return self.signals.form(numbers)

    def _window(self, node: Node, x: Node) -> Form:
        delays = node.attrs["delays"]
        form = self._simple(x) if any(delays) else self._form(x)
        return scipy.sparse.vstack([self.signals.delayed(form, delay) for delay in delays], "csr")

    def _lookup(self, node: Node, index: Node, table: Node) -> Form:
        values = table.attrs["value"].reshape(table.shape[0], -1)
        columns = np.ascontiguousarray(values).view(float).T
        numbers: list[int] = []
        for row in range(index.size):
            operands, strides, offset = self.signals.terms(self._parts(index)[[row]])
            if offset.any() or (strides != np.round(strides)).any():
                raise InputError(f"layer {node.layer!r} must take its index straight from a model input")
            numbers += self.signals.add(Rom(node.layer, operands, strides[0], columns))
        return _typed(node, self.signals.form(numbers))

    def _argmax(self, node: Node, x: Node) -> Form:
        scores = np.reshape(self._whole(x), (node.size, -1))
        stage = Argmax(node.layer, np.zeros((x.shape[-1], 3), int))
        operands = [stage.operands + np.outer(row, [1, 0, 0]) for row in scores]
        return self.signals.form([self.signals.add(replace(stage, operands=row))[0] for row in operands])


def _typed(node: Node, parts: Form) -> Form:
    return from_parts(parts) if node.is_complex else parts


def _spread(form: Form, node: Node, result: Node) -> Form:
    """Broadcast the form of `node` to the shape of `result`."""
    if node.shape == result.shape:
        return form
    return form[np.broadcast_to(np.arange(node.size).reshape(node.shape), result.shape).ravel()]
