"""Activations, each defined once by the simpler ops that compute it.

The paper prices any activation at one operation per real value, so the graph keeps it as one node
until `expand` is asked for what really runs.
"""

from collections.abc import Callable

import numpy as np

from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.curves import CURVES
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.graph.tensors import largest


def _relu(b: Builder, x: Node, slope: float = 0.0, ceiling: float = np.inf, threshold: float = 0.0) -> Node:
    """Keras's ReLU: `slope * (x - threshold)` up to the threshold, then x, but at most `ceiling`."""
    if threshold == 0:
        positive = b.clamp(x, 0.0, ceiling)
    else:
        positive = b.clamp(b.mul(x, b.curve(x, "above", threshold)), 0.0, ceiling)
    if slope == 0:
        return positive
    return b.add(positive, b.mul(b.clamp(b.sub(x, threshold) if threshold else x, high=0.0), slope))


def _hard_sigmoid(b: Builder, x: Node, slope: float, offset: float = 0.5) -> Node:
    return b.clamp(b.add(b.mul(x, slope), offset), 0.0, 1.0)


def _over_last_axis(b: Builder, x: Node) -> Node:
    return b.take(b.sum(x), (..., None))


def _below_peak(b: Builder, x: Node) -> Node:
    return b.sub(x, b.take(largest(b, x), (..., None)))


def _softmax(b: Builder, x: Node) -> Node:
    weights = b.curve(_below_peak(b, x), "exp")
    return b.mul(weights, b.curve(_over_last_axis(b, weights), "reciprocal"))


def _log_softmax(b: Builder, x: Node) -> Node:
    x = _below_peak(b, x)
    return b.sub(x, b.curve(_over_last_axis(b, b.curve(x, "exp")), "log"))


def _l2_normalize(b: Builder, x: Node, floor: float = 1e-12) -> Node:
    return b.mul(x, b.curve(_over_last_axis(b, b.mul(x, x)), "rsqrt", floor))


def _crelu(b: Builder, z: Node) -> Node:
    return b.complex(b.clamp(b.real(z), low=0.0), b.clamp(b.imag(z), low=0.0))


def _split(curve: str) -> Callable[..., Node]:
    return lambda b, z: b.complex(b.curve(b.real(z), curve), b.curve(b.imag(z), curve))


def _zrelu(b: Builder, z: Node) -> Node:
    smaller = b.add(b.real(z), b.clamp(b.sub(b.imag(z), b.real(z)), high=0.0))
    return b.mul(z, b.curve(smaller, "at_least"))


def _cardioid(b: Builder, z: Node) -> Node:
    cosine = b.mul(b.real(z), b.curve(b.squared_magnitude(z), "rsqrt"))
    return b.mul(z, b.add(b.mul(cosine, 0.5), 0.5))


def _radial(gain: str) -> Callable[..., Node]:
    return lambda b, z, *args: b.mul(z, b.curve(b.squared_magnitude(z), gain, *args))


_EXPANSIONS: dict[str, Callable[..., Node]] = {
    "relu": _relu,
    "abs": lambda b, x: b.sub(b.clamp(x, low=0.0), b.clamp(x, high=0.0)),
    "hard_sigmoid": _hard_sigmoid,  # (slope, offset)
    "hard_silu": lambda b, x: b.mul(x, _hard_sigmoid(b, x, 1 / 6)),
    "hard_tanh": lambda b, x: b.clamp(x, -1.0, 1.0),
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "l2_normalize": _l2_normalize,
    "noise": lambda b, x, deviation=0.0: x,  # marks a channel; like Keras, inference adds none
    "crelu": _crelu,
    "split_sigmoid": _split("sigmoid"),
    "split_tanh": _split("tanh"),
    "zrelu": _zrelu,
    "cardioid": _cardioid,
    "amp_phase": _radial("amp_phase_gain"),
    "modrelu": _radial("mod_relu_gain"),  # (b, guard) of z max(0, |z| + b) / (|z| + guard)
}
ACTIVATIONS = frozenset(_EXPANSIONS) | frozenset(CURVES)
OF_LAST_AXIS = ("softmax", "log_softmax", "l2_normalize")  # the others take each value alone


def expand(graph: Graph) -> Graph:
    """The same function with no `activation` nodes."""
    b = Builder()

    def rewrite(node: Node) -> Node:
        if node.op != "activation":
            return node
        name, args = node.attrs["name"], node.attrs["args"]
        with b.scope(node.layer, node.tally):
            if name in _EXPANSIONS:
                return _EXPANSIONS[name](b, node.operands[0], *args)
            return b.curve(node.operands[0], name, *args)

    return b.graph(graph.inputs, b.inline(graph, {}, rewrite))
