"""The registers in which partial sums wait for a finisher. Each is an input of its multiplexer, so they are few."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.sequencer import Sequencer


class Wait(NamedTuple):
    source: Expr  # a net
    width: int  # the bits of it that count
    shown: int  # the last clock in which the source has the value
    taken: int  # the clock in which it is needed


@dataclass(eq=False)
class _Hold:
    name: str
    width: int = 1
    loads: list[int] = field(default_factory=list)  # clocks
    busy: set[int] = field(default_factory=set)  # phases


def held(block: Sequencer, waits: list[Wait]) -> dict[int, Expr]:
    """The net that has each value when it is taken. Those of one source share a register unless their waits overlap."""
    interval, holds, count = block.flow.interval, defaultdict[str, list[_Hold]](list), 0
    nets, found = {wait.source.name: wait.source for wait in waits}, dict[int, str]()
    for source, width, shown, taken in sorted(waits, key=lambda wait: wait.shown - wait.taken):
        name = source.name
        while shown < taken:  # the next sample comes in an interval, so a longer wait takes another register
            until = min(taken, shown + interval)
            phases = {clock % interval for clock in range(shown, until)}
            if not (hold := next((hold for hold in holds[name] if not hold.busy & phases), None)):
                hold, count = _Hold(f"{block.prefix}_hold{count}"), count + 1
                holds[name].append(hold)
            hold.width = max(hold.width, width)
            hold.loads.append(shown)
            hold.busy |= phases
            name, shown = hold.name, until
        found[taken] = name
    for name, row in holds.items():
        for hold in row:
            nets[hold.name] = block.keep(hold.name, nets[name].part(0, hold.width), hold.loads)
    return {clock: nets[name] for clock, name in found.items()}
