"""Where partial sums wait for a finisher. Each register or queue is an input of its multiplexer, so they are few."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.sequencer import Sequencer
from fdgen.codegen.hardware.stores import INPUT_PRICE, REGISTER_PRICE, queue_price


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
    """The net that has each value when it is taken. A source that would need many registers gets a queue instead."""
    rows: dict[Expr, list[Wait]] = defaultdict(list)
    for wait in waits:
        rows[wait.source].append(wait)
    found, interval = dict[int, Expr](), block.flow.interval
    for number, (source, row) in enumerate(rows.items()):
        holds, places = _shared_out(row, interval)
        times, width = {w.taken: w.shown for w in row if w.shown < w.taken}, max(w.width for w in row)
        price = (REGISTER_PRICE + INPUT_PRICE) * sum(hold.width for hold in holds)
        nets: dict[_Hold | None, Expr] = {None: source}
        if may_queue and holds and queue_price(times, width, interval) < price:
            nets |= dict.fromkeys(holds, block.queued(f"queue{number}", source.part(0, width), times))
        else:
            for place, hold in enumerate(holds):
                name = f"{block.prefix}_hold{number}_{place}"
                nets[hold] = block.keep(name, nets[hold.after].part(0, hold.width), hold.loads)
        found |= {taken: nets[hold] for taken, hold in places.items()}
    return found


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
