"""Where partial sums wait for a finisher. Each register or queue is an input of its multiplexer, so they are few."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fdgen.codegen.hardware.broadcast import LUT_INPUTS
from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.sequencer import Sequencer, resized
from fdgen.codegen.hardware.stores import INPUT_PRICE, REGISTER_PRICE, queue_price

_POOLED = 8  # the most sources of one queue


class Wait(NamedTuple):
    source: Expr  # a net
    width: int  # the bits of it that count
    shown: int  # the last clock in which the source has the value
    taken: int  # the clock in which it is needed


@dataclass(eq=False)
class _Hold:
    after: "_Hold | None"  # the register that it loads from, unless that is the source
    width: int = 1
    loads: list[int] = field(default_factory=list)  # clocks
    busy: set[int] = field(default_factory=set)  # phases


def held(block: Sequencer, waits: list[Wait], may_queue: bool) -> dict[int, Expr]:
    """The net that has each value when it is taken. Queues stand in for registers where that pays."""
    rows: dict[Expr, list[Wait]] = defaultdict(list)
    for wait in waits:
        rows[wait.source].append(wait)
    interval, pools = block.flow.interval, list[list[Wait]]()
    while may_queue and (pool := _best_pool(list(rows.values()), interval)):
        pools.append(pool)
        for wait in pool:
            rows[wait.source].remove(wait)
    queues = []
    for number, pool in enumerate(pools):
        width = max(wait.width for wait in pool)
        shown = {wait.shown: resized(wait.source, width) for wait in pool}
        queues.append((block.select(f"queue{number}_source", shown), _times(pool)))
    found = {wait.taken: net for net, pool in zip(block.queued("queue", queues), pools) for wait in pool}
    for number, (source, row) in enumerate(rows.items()):
        holds, places = _shared_out(row, interval)
        nets: dict[_Hold | None, Expr] = {None: source}
        for place, hold in enumerate(holds):
            name = f"{block.prefix}_hold{number}_{place}"
            nets[hold] = block.keep(name, nets[hold.after].part(0, hold.width), hold.loads)
        found |= {taken: nets[hold] for taken, hold in places.items()}
    return found


def _best_pool(rows: list[list[Wait]], interval: int) -> list[Wait]:
    """The values that save most by sharing a queue, if any do. It takes one a clock, from neighbouring sources."""
    rows = [late for row in rows if (late := [wait for wait in row if wait.shown < wait.taken])]
    best: list[Wait] = []
    most = 0.0
    for start in range(len(rows)):
        by_phase, saving = dict[int, Wait](), 0.0
        for others, row in enumerate(rows[start : start + _POOLED]):
            left = [wait for wait in row if by_phase.setdefault(wait.shown % interval, wait) != wait]
            saving += _price(row, interval) - _price(left, interval)
            pool = list(by_phase.values())
            width = max(wait.width for wait in pool)
            picker = width * (1 + others // LUT_INPUTS) * bool(others)
            if (gain := saving - picker - queue_price(_times(pool), width, interval)) > most:
                best, most = pool, gain
    return best


def _times(waits: list[Wait]) -> Mapping[int, int]:
    return {wait.taken: wait.shown for wait in waits}


def _price(waits: list[Wait], interval: int) -> float:
    """Of one source's values in registers."""
    return (REGISTER_PRICE + INPUT_PRICE) * sum(hold.width for hold in _shared_out(waits, interval)[0])


def _shared_out(waits: list[Wait], interval: int) -> tuple[list[_Hold], dict[int, _Hold | None]]:
    """A source's registers, and which has each value when it is taken. Two share one unless their waits overlap."""
    holds, places = list[_Hold](), dict[int, _Hold | None]()
    for _, width, shown, taken in sorted(waits, key=lambda wait: wait.shown - wait.taken):
        last: _Hold | None = None
        while shown < taken:  # the next sample comes in an interval, so a longer wait takes another register
            until = min(taken, shown + interval)
            phases = {clock % interval for clock in range(shown, until)}
            if not (
                hold := next((one for one in holds if one.after is last and not one.busy & phases), None)
            ):
                holds.append(hold := _Hold(last))
            hold.width = max(hold.width, width)
            hold.loads.append(shown)
            hold.busy |= phases
            last, shown = hold, until
        places[taken] = last
    return holds, places
