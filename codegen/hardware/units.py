"""Each shared multiplier's view of the schedule: what it does in every phase."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fdgen.codegen.hardware.netlist import Coefficient, Factor, Mac, Netlist, Word
from fdgen.codegen.hardware.schedule import Pace


class Turn(NamedTuple):
    phase: int
    word: Word  # the sum that it adds to
    mac: Mac
    left: Factor
    right: Factor | Coefficient
    bus: int | None

    @property
    def is_last(self) -> bool:
        return self.phase == self.mac.phase + len(self.mac.products) - 1


@dataclass(frozen=True, eq=False)
class Unit:
    number: int
    turns: list[Turn]

    @property
    def name(self) -> str:
        return f"multiplier{self.number}"

    @cached_property
    def widths(self) -> tuple[int, int, int]:
        """Of the two operands and the sum, all two's complement."""
        left, right = (
            max(2, *(t.left.signed_width for t in self.turns)),
            max(2, *(t.right.signed_width for t in self.turns)),
        )
        return left, right, max(left, right, *(turn.mac.width for turn in self.turns))

    @property
    def accumulates(self) -> bool:
        return not all(turn.is_last for turn in self.turns)

    @property
    def pace(self) -> Pace:
        return self.turns[0].mac.pace


def units_of(netlist: Netlist) -> list[Unit]:
    turns: dict[int, list[Turn]] = defaultdict(list)
    for word in netlist.words:
        for mac in word.finish.macs if word.finish else [word.mac] if word.mac else ():
            turns[mac.unit] += [
                Turn(mac.phase + n, word, mac, *product, mac.buses[n])
                for n, product in enumerate(mac.products)
            ]
    return [Unit(unit, sorted(turns[unit], key=lambda turn: turn.phase)) for unit in sorted(turns)]
