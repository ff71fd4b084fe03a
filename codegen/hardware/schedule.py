"""Folding: time-multiplexing the products of one sample onto a few multipliers, by modulo scheduling.

A sample enters every `interval` clocks, the initiation interval, and spends that long in each pipeline stage.
The clocks of an interval are its phases. In every interval each multiplier works through its own list of
products, one a phase, adding up those of the same sum. One list may hold products of several layers. Each
layer works on the sample that is in its own stage, so no multiplier waits for another's result.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import NamedTuple

import networkx as nx
import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, FixedOp, Product, operand_ranges
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL
from fdgen.codegen.hardware.broadcast import LUT_INPUTS, Order, Place, Row, broadcast
from fdgen.codegen.hardware.jobs import Demand, Job, Neuron, plan_jobs, worth_finishing

MULTIPLIER_CLOCKS = 3  # a register for the operands, one for the product and one for the sum
_LOOPED = -1  # the wave of operands from the same feedback loop


class Slot(NamedTuple):
    op: int
    channel: int
    wave: int  # the operands of one wave are read in the same stage
    column: int


class Pace(NamedTuple):
    """The clocks that a multiplier takes beyond MULTIPLIER_CLOCKS, to save logic. A feedback loop has none to spare."""

    gathers: bool  # its operands are picked in two steps
    holds: bool  # its sums are read from the accumulator of its DSP block, and not from the adder


@dataclass(frozen=True)
class Segment:
    """Consecutive products of one sum on one multiplier."""

    unit: int
    phase: int  # the clock of the interval at which it starts
    columns: tuple[int, ...]
    pace: Pace
    ready: int  # the clock from which its result can be read, which may be in a later interval
    buses: tuple[int | None, ...]  # on which each operand comes, if on any


@dataclass(frozen=True)
class Schedule:
    interval: int
    units: int
    segments: dict[Neuron, list[Segment]]
    jobs: dict[Neuron, Job]  # of the neurons that go through a finisher
    gathers: bool = False  # operands may take a clock longer, and so come from memories

    @property
    def products(self) -> int:
        return sum(len(segment.columns) for row in self.segments.values() for segment in row)


class Workload:
    """The products that need a multiplier: the loadable ones, and if `folded` all that are no mere shifts."""

    def __init__(self, graph: FixedGraph, folded: bool) -> None:
        self.relaxed: list[Slot] = []
        self.urgent: list[Slot] = []  # in a feedback loop, so needed within their own interval
        self.graph = graph
        self._loops = loops = _loops(graph)
        apart = adaptive_ops(graph)
        # The layers of multipliers up to each op. The last place is for the inputs.
        self._depths = depths = np.zeros(len(graph.ops) + 1, int)
        for index, op in enumerate(graph.ops):
            if index in apart:
                continue
            producers = graph.producers(op.operands[:, SIGNAL]).tolist()
            products = np.argwhere(_needs_multiplier(op, folded)).tolist()
            depths[index] = depths[producers].max(initial=0) + bool(products)
            for channel, column in products:
                columns = [column, column + op.width] if isinstance(op, Product) else [column]
                looped = [k for k in columns if loops.get(producers[k]) == loops[index]]
                if not op.operands[looped, DELAY].all():
                    raise InputError(
                        f"layer {op.layer!r} multiplies twice in a row inside a feedback loop, which shared "
                        "multipliers cannot do; use constant weights and leave out --multipliers"
                    )
                wave = _LOOPED if looped else int(depths[producers[column]])
                (self.urgent if looped else self.relaxed).append(Slot(index, channel, wave, column))
        # By signal and delay within a sum, so that each multiplier reads few delay lines.
        self.relaxed.sort(key=lambda slot: (*slot[:3], *graph.ops[slot.op].operands[slot.column].tolist()))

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

    def schedule(self, interval: int, is_asic: bool = False) -> Schedule:
        """On as few multipliers as the interval allows. On an ASIC, registers are too dear to trade for logic."""
        slots = self._placed(interval)
        hurried = {unit for (unit, _), slot in slots.items() if slot.wave == _LOOPED}
        finished = self._finished(slots, interval, is_asic)
        # A finisher's neuron reads all its operands in one stage. Any other reads each wave when it comes.
        slots = {p: slot._replace(wave=0) if slot.op in finished else slot for p, slot in slots.items()}
        order = self._broadcast(slots, interval)
        runs = [list(run) for _, run in groupby(slots, lambda place: (place[0], slots[place][:3]))]
        accumulating = {run[0][0] for run in runs if len(run) > 1} - hurried
        gathers = interval > LUT_INPUTS and not is_asic
        segments: dict[Neuron, list[Segment]] = defaultdict(list)
        for run in runs:
            (unit, first), (_, last) = run[0], run[-1]
            columns, buses = zip(*(order.get(place, (slots[place].column, None)) for place in run))
            pace = Pace(gathers and unit not in hurried, unit in accumulating)
            ready = last + MULTIPLIER_CLOCKS + sum(pace)
            segments[slots[run[0]][:2]].append(Segment(unit, first, columns, pace, ready, buses))
        arrivals = {
            neuron: [0] * self._has_rest(neuron, sum(len(one.columns) for one in row))
            + sorted(one.ready for one in row)
            for neuron, row in sorted(segments.items())
            if neuron[0] in finished
        }
        units = len({unit for unit, _ in slots})
        return Schedule(interval, units, dict(segments), plan_jobs(self.graph, arrivals, interval), gathers)

    def _placed(self, interval: int) -> dict[Place, Slot]:
        """Each multiplier is filled before the next, so a sum may wrap round from one to another.

        A long sum first gets multipliers to itself, which then need only one bus. But a feedback loop leaves gaps
        that any product must be free to fill.
        """
        whole, rest = list[Slot](), list[Slot]()
        for _, run in groupby(self.relaxed, lambda slot: slot[:3]):
            row = list(run)
            cut = 0 if self.urgent else len(row) // interval * interval
            whole += row[:cut]
            rest += row[cut:]
        urgent, relaxed = iter(self.urgent), chain(whole, rest)
        slots: dict[Place, Slot] = {}
        unit = 0
        while len(slots) < len(self):
            early = islice(urgent, max(0, interval - MULTIPLIER_CLOCKS))
            slots |= {(unit, phase): slot for phase, slot in zip(range(interval), chain(early, relaxed))}
            unit += 1
        return slots

    def _has_rest(self, neuron: Neuron, scheduled: int) -> bool:
        """Whether it has terms besides, which are shifts."""
        op = self.graph.ops[neuron[0]]
        return isinstance(op, Dot) and scheduled < int(op.present[neuron[1]].sum())

    def _finished(self, slots: dict[Place, Slot], interval: int, is_asic: bool) -> set[int]:
        """The ops that go through finishers. A feedback loop has no time for that."""
        graph, units = self.graph, defaultdict[Neuron, list[int]](list)
        for (unit, _), slot in slots.items():
            units[slot[:2]].append(unit)
        terms: dict[int, dict[int, int]] = defaultdict(dict)
        for (index, channel), used in units.items():
            terms[index][channel] = len(set(used)) + self._has_rest((index, channel), len(used))
        demands = {}
        for index, counts in terms.items():
            op = graph.ops[index]
            producers = graph.producers(op.operands[:, SIGNAL])
            if self._loops[index] not in map(self._loops.get, producers):
                low, high = operand_ranges(op.operands, *graph.ranges)
                layers = self._depths[index] - 1 - self._depths[producers]
                demands[index] = Demand(counts, float(layers @ np.log2(high - low + 1)))
        return worth_finishing(graph, demands, interval, is_asic)

    def _broadcast(self, slots: dict[Place, Slot], interval: int) -> Order:
        """The new column and the bus of the places whose operands are broadcast."""
        layers: dict[tuple[int, int], dict[int, Row]] = defaultdict(dict)
        for place, slot in slots.items():
            if isinstance(self.graph.ops[slot.op], Dot):
                row = layers[slot.op, slot.wave].setdefault(slot.channel, Row([], []))
                row.places.append(place)
                row.columns.append(slot.column)
        order: Order = {}
        buses = 0
        for found in (broadcast(list(rows.values()), interval) for rows in layers.values()):
            order |= {place: (column, buses + bus) for place, (column, bus) in found.items()}
            buses += max((bus + 1 for _, bus in found.values()), default=0)
        return order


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
