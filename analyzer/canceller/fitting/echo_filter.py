"""The echo filter of a structured model, made fit to be loaded.

As found, its real and its imaginary output each read their own few taps, which suits one phase of the channel
only. Once both read all of those taps, new weights can follow any gain and phase.
"""

import numpy as np

from fdgen.analyzer.canceller.model import FILTER_LAYER
from fdgen.analyzer.canceller.structured.basis import filter_halves
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Graph, Node


def with_shared_taps(graph: Graph) -> Graph | None:
    """The same function, with a weight of zero for each tap that an output lacked. None without such a filter."""
    if not (halves := filter_halves(graph)):
        return None
    first, second = (half.operands[0] for half in halves)
    lines = (x for x in (first, *first.operands) if all(_picks(part, x) for part in (first, second)))
    if (line := next(lines, None)) is None:
        return None
    b, widened = Builder(), {}
    with b.scope(FILTER_LAYER):
        for half in halves:
            taps, weights = half.operands
            column = np.zeros((line.size, 1))
            column[slice(None) if taps is line else taps.attrs["index"]] = weights.attrs["value"]
            widened[half] = b.dense(line, column)
    return b.graph(graph.inputs, b.inline(graph, widened))


def shares_taps(graph: Graph) -> bool:
    return len({half.operands[0] for half in filter_halves(graph)}) == 1


def _picks(taps: Node, line: Node) -> bool:
    return taps is line or (taps.op == "gather" and taps.operands == (line,))
