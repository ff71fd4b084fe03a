"""Ordering the products of a layer so that, in each phase, its multipliers want only a few different operands.

Those go out on as many buses. A bus has the wide multiplexer, and a multiplier only picks among the buses.
"""

from collections import defaultdict
from typing import NamedTuple, TypeAlias

import numpy as np

Place: TypeAlias = tuple[int, int]  # a multiplier and a phase
Order: TypeAlias = dict[Place, tuple[int, int]]  # the column and the bus of each place
LUT_INPUTS = 4  # of a multiplexer that fits one LUT


class Row(NamedTuple):
    """The products of one sum. Any of its columns may go to any of its places."""

    places: list[Place]
    columns: list[int]


def broadcast(rows: list[Row], interval: int) -> Order:
    """It is empty if the multipliers do better with multiplexers of their own."""
    own: dict[int, set[int]] = defaultdict(set)
    for row in rows:
        for (unit, _), column in zip(*row):
            own[unit].add(column)
    if len(own) < 2 or max(map(len, own.values())) <= LUT_INPUTS:
        return {}
    order = min(filter(None, (_rotated(rows, interval), _greedy(rows))), key=_price)
    return order if _price(order) < sum(map(_luts, own.values())) else {}


def _price(order: Order) -> int:
    inputs: dict[tuple[str, int], set[int]] = defaultdict(set)
    for (unit, _), (column, bus) in order.items():
        inputs["unit", unit].add(bus)
        inputs["bus", bus].add(column)
    return sum(map(_luts, inputs.values()))


def _luts(inputs: set[int]) -> int:
    """For each bit of a multiplexer."""
    return -(-len(inputs) // LUT_INPUTS) * (len(inputs) > 1)


def _rotated(rows: list[Row], interval: int) -> Order:
    """For a dense layer, whose rows take bus n on their nth multiplier.

    A row's first columns fill whole intervals. The rest start at the column of their first phase, and go round.
    """
    order: Order = {}
    carried: dict[tuple[int, int], int] = {}
    for places, columns in rows:
        whole, buses = len(columns) // interval * interval, dict[int, int]()
        for number, (unit, phase) in enumerate(places):
            if number >= whole:
                number = whole + (number - whole + places[whole][1]) % (len(columns) - whole)
            column, bus = order[unit, phase] = columns[number], buses.setdefault(unit, len(buses))
            if carried.setdefault((bus, phase), column) != column:
                return {}
    return order


def _greedy(rows: list[Row]) -> Order:
    """A hitting set in each phase: the next bus carries the column that most waiting rows still need."""
    needs = np.zeros((len(rows), 1 + max(max(row.columns) for row in rows)), bool)
    by_phase: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, row in enumerate(rows):
        needs[number, row.columns] = True
        for unit, phase in row.places:
            by_phase[phase][number].append(unit)
    order: Order = {}
    sent: dict[int, np.ndarray] = defaultdict(lambda: np.full(needs.shape[1], -1))  # when last, by bus
    for phase, waiting in sorted(by_phase.items()):
        bus = 0
        while waiting:
            demand = needs[list(waiting)].sum(axis=0)
            # The first bus goes round the columns. The others keep to those that they have, to stay narrow.
            preference = (sent[bus] >= 0, np.arange(len(demand))) if bus else (-sent[bus],)
            column = int(np.lexsort((-np.arange(len(demand)), *reversed(preference), demand))[-1])
            sent[bus][column] = phase
            for number in [number for number in waiting if needs[number, column]]:
                needs[number, column] = False
                order[waiting[number].pop(0), phase] = column, bus
                if not waiting[number]:
                    del waiting[number]
            bus += 1
    return order
