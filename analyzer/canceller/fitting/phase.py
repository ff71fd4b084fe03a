"""Phase features that a network computes for itself, such as I / abs(x).

1 / abs(x) has no bound, so no word holds it. Like the features that fdgen computes, these fade to zero on
the faintest samples.
"""

from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.canceller.features import FAINT
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node, ancestors


def with_bounded_divisions(canceller: Canceller, tx: Array) -> Canceller:
    """Each division by a function of tx alone gets a least divisor, far below its usual one on this signal."""
    network = canceller.network
    if network is None or not (divisions := _divisions(network)):
        return canceller
    b = Builder()
    stream = b.input("tx", is_complex=True)
    bound = canceller.layout.inputs(b, network, stream, 0, canceller.input_scale)
    divisors = b.inline(Graph(network.inputs, tuple(node.operands[0] for node in divisions)), bound)
    floors = dict(zip(divisions, map(_floor, divisions, evaluate(b.graph([stream], divisors), tx))))
    b = Builder()
    bounded = {node: replace(node, attrs={**node.attrs, "args": (floor,)}) for node, floor in floors.items()}
    kept = {node: node for node in ancestors(divisions)}
    return replace(canceller, network=b.graph(network.inputs, b.inline(network, kept | bounded)))


def _divisions(network: Graph) -> list[Node]:
    """Those with nothing learned, remembered or divided before them."""
    found, is_plain = [], dict[Node, bool]()
    for node in network.nodes:
        is_division = node.op in ("curve", "activation") and node.attrs["name"] in ("rsqrt", "reciprocal")
        is_learned = node.op in ("matmul", "state", "window") or bool(node.attrs.get("parameter"))
        follows_plain = all(is_plain[x] for x in node.operands)
        is_plain[node] = follows_plain and not is_learned and not is_division
        found += [node] * (is_division and follows_plain)
    return found


def _floor(division: Node, divisors: Array) -> float:
    """A power of two, so that another capture at about the same level gives the same table."""
    is_root = division.attrs["name"] == "rsqrt"
    level = np.sqrt(np.abs(divisors).mean() if is_root else power(divisors))
    least = FAINT * 2.0 ** np.round(np.log2(max(level, 1e-9)))
    return max([float(least**2 if is_root else least), *division.attrs["args"]])
