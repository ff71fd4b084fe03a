"""Several samples a clock: unrolling a fixed graph in time, which is its polyphase form.

Each signal becomes one for every *lane*, and each op likewise. A delay turns into a choice of lane and a shorter
delay, so the delay lines hold no more than before. The words are exactly those of the graph that it came from.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import FixedGraph, Unrolling
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL, Port, Wiring


def check_unrollable(graph: Wiring[Any], lanes: int) -> None:
    for op, start in zip(graph.ops, graph.starts):
        delays = op.operands[op.operands[:, SIGNAL] >= start, DELAY]
        if delays.min(initial=lanes) < lanes:
            raise InputError(
                f"layer {op.layer!r} needs its own result of {delays.min()} sample(s) before, so it cannot take "
                f"{lanes} samples a clock; use a model without that feedback, or one sample a clock"
            )


def unrolled(graph: FixedGraph, lanes: int) -> FixedGraph:
    """Op i becomes the ops from i * lanes on. A port holds its samples in turn, the oldest first."""
    if lanes == 1:
        return graph
    check_unrollable(graph, lanes)
    widths = [*(len(port.signals) for port in graph.inputs), *(op.width for op in graph.ops)]
    starts = np.cumsum([0, *widths]) * lanes
    numbers = np.hstack([start + np.arange(lanes * n).reshape(lanes, n) for start, n in zip(starts, widths)])
    unrolling = Unrolling(graph, numbers)

    def widened(port: Port) -> Port:
        return replace(port, signals=tuple(numbers[:, port.signals].ravel().tolist()))

    ops = (
        replace(op, operands=unrolling.operands(op.operands, lane))
        for op in graph.ops
        for lane in range(lanes)
    )
    return FixedGraph(
        tuple(map(widened, graph.inputs)), tuple(ops), tuple(map(widened, graph.outputs)), unrolling
    )
