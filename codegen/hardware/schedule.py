"""Folding: time-multiplexing the products of one sample onto a few multipliers, by modulo scheduling.

A sample enters every `interval` clocks, the initiation interval, and spends that long in each pipeline stage.
The clocks of an interval are its phases. In every interval each multiplier works through its own list of
products, one a phase, adding up those of the same sum. One list may hold products of several layers. Each
layer works on the sample that is in its own stage, so no multiplier waits for another's result.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import networkx as nx
import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, FixedOp, Product
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL

MULTIPLIER_CLOCKS = 3  # a register for the operands, one for the product and one for the sum


class Slot(NamedTuple):
    op: int
    channel: int
    producer: int  # of the operand; operands of one producer are ready in the same stage
    column: int


@dataclass(frozen=True)
class Segment:
    """Consecutive products of one sum on one multiplier."""

    unit: int
    phase: int  # the clock of the interval at which it starts
    columns: tuple[int, ...]
    lag: int  # whole intervals until its result can be read


@dataclass(frozen=True)
class Schedule:
    interval: int
    units: int
    segments: dict[tuple[int, int], list[Segment]]  # by op and channel

    @property
    def products(self) -> int:
        return sum(len(segment.columns) for row in self.segments.values() for segment in row)


class Workload:
    """The products that need a multiplier: the loadable ones, and if `folded` all that are no mere shifts."""

    def __init__(self, graph: FixedGraph, folded: bool) -> None:
        self.relaxed: list[Slot] = []
        self.urgent: list[Slot] = []  # in a feedback loop, so needed within their own interval
        loops = _loops(graph)
        apart = adaptive_ops(graph)
        for index, op in enumerate(graph.ops):
            if index in apart:
                continue
            producers = graph.producers(op.operands[:, SIGNAL]).tolist()
            for channel, column in np.argwhere(_needs_multiplier(op, folded)).tolist():
                columns = [column, column + op.width] if isinstance(op, Product) else [column]
                looped = [k for k in columns if loops.get(producers[k]) == loops[index]]
                if not op.operands[looped, DELAY].all():
                    raise InputError(
                        f"layer {op.layer!r} multiplies twice in a row inside a feedback loop, which shared "
                        "multipliers cannot do; use constant weights and leave out --multipliers"
                    )
                (self.urgent if looped else self.relaxed).append(
                    Slot(index, channel, producers[column], column)
                )

    def __len__(self) -> int:
        return len(self.relaxed) + len(self.urgent)

    def interval(self, multipliers: int) -> int:
        """The fewest clocks a sample that so many multipliers allow."""
        return max(
            1,
            -(-len(self) // multipliers),
            -(-len(self.urgent) // multipliers) + MULTIPLIER_CLOCKS * bool(self.urgent),
        )

    def multipliers(self, interval: int) -> int | None:
        """The fewest multipliers that allow the interval; None if no number does."""
        if self.urgent and interval <= MULTIPLIER_CLOCKS:
            return None
        return max(1, -(-len(self) // interval), -(-len(self.urgent) // max(1, interval - MULTIPLIER_CLOCKS)))

    def schedule(self, interval: int) -> Schedule:
        """On as few multipliers as the interval allows."""
        urgent, relaxed = self.urgent, self.relaxed
        segments: dict[tuple[int, int], list[Segment]] = {}
        unit = 0
        while urgent or relaxed:
            early = urgent[: max(0, interval - MULTIPLIER_CLOCKS)]
            slots = early + relaxed[: interval - len(early)]
            urgent, relaxed = urgent[len(early) :], relaxed[interval - len(early) :]
            for _, run in groupby(range(len(slots)), lambda n: (*slots[n][:3], n < len(early))):  # noqa: B023
                phases = list(run)
                columns, lag = (
                    tuple(slots[n].column for n in phases),
                    (phases[-1] + MULTIPLIER_CLOCKS) // interval,
                )
                segments.setdefault(slots[phases[0]][:2], []).append(Segment(unit, phases[0], columns, lag))
            unit += 1
        return Schedule(interval, unit, segments)


def adaptive_ops(graph: FixedGraph) -> set[int]:
    """An adaptive filter has multipliers of its own, and its probe has weights of few digits, which need none."""
    last = len(graph.ops) - 1
    return {last, int(graph.producers(graph.ops[last].operands[-1, SIGNAL]))} if graph.adaptation else set()


def _needs_multiplier(op: FixedOp, folded: bool) -> Array:
    if isinstance(op, Product):
        return np.eye(op.width, dtype=bool) & folded
    if not isinstance(op, Dot):
        return np.zeros((0, 0), bool)
    size = np.abs(op.weights)
    loadable = op.loadable.mask if op.loadable else np.zeros(size.shape, bool)
    # A column of shifts alone is left to plain adders.
    return loadable | (op.present & ((size & (size - 1)).any(axis=0) & folded & ~loadable.any(axis=0)))


def _loops(graph: FixedGraph) -> dict[int, int]:
    """For each op, a number that it shares only with the ops in the same feedback loop."""
    reads = nx.DiGraph()
    reads.add_nodes_from(range(len(graph.ops)))
    reads.add_edges_from(
        (j, i) for i, op in enumerate(graph.ops) for j in graph.producers(op.operands[:, SIGNAL]).tolist()
    )
    return {op: number for number, loop in enumerate(nx.strongly_connected_components(reads)) for op in loop}
