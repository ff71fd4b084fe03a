"""Sharing what follows the products: which neurons go through a finisher, and when.

A finisher takes one partial sum a clock. It adds up those of a neuron with its bias, and then shifts, clamps and
looks up the total, all in a pipeline that the next neuron may enter a clock later. One neuron is one job.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product, total_bounds

Neuron: TypeAlias = tuple[int, int]  # an op and a channel

# Clocks from taking a neuron's last partial sum until each of these is in a register.
TO_TOTAL, TO_CODE, TO_ENTRY = 3, 6, 9
# Rough LUTs, which only decide whether finishers pay: for each bit of a sum, and for a finisher's control.
_FINISHER_BIT, _HOLD_BIT, _FINISHER_CONTROL = 4.0, 0.3, 40
_FPGA_REGISTER, _ASIC_REGISTER = 0.15, 0.9  # a flip-flop, in the same unit
_FINISHER_REGISTERS, _STAGES_A_LAYER = 6, 2


class Demand(NamedTuple):
    """What an op would ask of finishers."""

    terms: Mapping[int, int]  # partial sums, by channel
    waiting: float  # the bits of its early operands, times the layers for which they would wait for the last


class Job(NamedTuple):
    finisher: int
    start: int  # when it takes its first partial sum, in clocks from the start of the stage that it reads
    ready: int  # when its result is in the neuron's own register
    fraction_bits: int  # the most that any table of that finisher interpolates with


def fraction_bits(op: Dot | Product, channel: int) -> int:
    """The low bits of its code that a neuron's table interpolates with."""
    table = op.table if isinstance(op, Dot) else None
    return int(table.fraction_bits[channel]) if table and table.slope[channel].any() else 0


def worth_finishing(
    graph: FixedGraph, demands: Mapping[int, Demand], interval: int, is_asic: bool
) -> set[int]:
    """The ops whose neurons take less area on finishers."""
    savings, price, slots, register = {}, 0.0, 0, _ASIC_REGISTER if is_asic else _FPGA_REGISTER
    for index, (counts, waiting) in demands.items():
        op = graph.ops[index]
        assert isinstance(op, Dot | Product)
        if max(counts.values()) > interval:
            continue
        width = int(np.abs(total_bounds(op, *graph.ranges) or 0).max()).bit_length() + 1
        finisher = (
            _FINISHER_CONTROL
            + (_FINISHER_BIT + _FINISHER_REGISTERS * register) * width
            + max(_interpolation(op, c) for c in counts)
        )
        alone = sum(_alone(op, channel, count, width) for channel, count in counts.items())
        taken = sum(counts.values())
        saving = alone - _HOLD_BIT * width * taken - _STAGES_A_LAYER * waiting * register
        if saving > finisher * taken / interval:
            savings[index], price, slots = saving, max(price, finisher), slots + taken
    return set(savings) if sum(savings.values()) > price * -(-slots // interval) else set()


def _alone(op: Dot | Product, channel: int, terms: int, width: int) -> float:
    """LUTs for a neuron's own adders, bias, clamp and table."""
    bias = 2 if isinstance(op, Dot) and op.loadable else 0.5
    span = int(op.requant.high[channel] - op.requant.low[channel])
    luts = width * (terms - 1 + bias) + span.bit_length() + _interpolation(op, channel)
    if isinstance(op, Dot) and op.table:  # half of it, since a finisher's tables may not fill a block RAM
        entries = span >> int(op.table.fraction_bits[channel])
        luts += entries * int(np.ptp(op.table.base[channel])).bit_length() / 128
    return luts


def _interpolation(op: Dot | Product, channel: int) -> int:
    if not (isinstance(op, Dot) and op.table):
        return 0
    return fraction_bits(op, channel) * (int(np.abs(op.table.slope[channel]).max()).bit_length() + 2)


def plan_jobs(graph: FixedGraph, arrivals: Mapping[Neuron, list[int]], interval: int) -> dict[Neuron, Job]:
    """`arrivals` has the clocks from which each neuron's partial sums can be read, in rising order."""
    jobs = {}
    for finisher, neurons in enumerate(_dealt({n: len(times) for n, times in arrivals.items()}, interval)):
        ops = {n: op for n in neurons if isinstance(op := graph.ops[n[0]], Dot | Product)}
        most = max(fraction_bits(op, n[1]) for n, op in ops.items())
        for neuron, start in _starts({n: arrivals[n] for n in neurons}, interval).items():
            op = ops[neuron]
            clocks = TO_ENTRY + (most + 1) * bool(most) if isinstance(op, Dot) and op.table else TO_CODE
            jobs[neuron] = Job(finisher, start, start + len(arrivals[neuron]) + clocks, most)
    return jobs


def _dealt(lengths: Mapping[Neuron, int], interval: int) -> list[list[Neuron]]:
    """To the fewest finishers, evenly, so that queues stay short. Neighbours share multipliers, and stay together."""

    def first_fit(room: int) -> list[list[Neuron]]:
        groups: list[list[Neuron]] = []
        loads: list[int] = []
        for neuron, length in lengths.items():
            place = next((n for n, load in enumerate(loads) if load + length <= room), len(loads))
            if place == len(loads):
                groups.append([])
                loads.append(0)
            groups[place].append(neuron)
            loads[place] += length
        return groups

    fewest = len(first_fit(interval))
    even = max(-(-sum(lengths.values()) // max(fewest, 1)), max(lengths.values(), default=0))
    return next(groups for room in range(even, interval + 1) if len(groups := first_fit(room)) == fewest)


def _starts(arrivals: Mapping[Neuron, list[int]], interval: int) -> dict[Neuron, int]:
    """First come, first served. The first job waits for the last one of the sample before."""
    release = {n: max(time - place for place, time in enumerate(times)) for n, times in arrivals.items()}
    starts, free = {}, interval
    for _ in range(2):
        free -= interval
        for neuron in sorted(arrivals, key=lambda n: (release[n] + len(arrivals[n]), arrivals[n])):
            starts[neuron] = max(release[neuron], free)
            free = starts[neuron] + len(arrivals[neuron])
    return starts
