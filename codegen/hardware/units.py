"""Each shared multiplier's view of the schedule: what it does in every phase."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fdgen.codegen.hardware.logic import Expr, net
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
    def total(self) -> Expr:
        """It shows each sum in the clock before that is ready."""
        return net(
            f"{self.name}_{'sum' if self.accumulates or self.pace.holds else 'product'}", self.widths[2]
        )

    @property
    def pace(self) -> Pace:
        return self.turns[0].mac.pace


class Operand(NamedTuple):
    factor: Factor
    stage: int  # in which it is read

    @property
    def word(self) -> Word | None:
        return self.factor.bits.word


class Inlet(NamedTuple):
    """Where one operand a phase comes in: a bus, a side of a multiplier, or a form of an adaptive filter."""

    kind: str
    number: int
    gathers: bool


def filter_inlet(word: Word) -> Inlet:
    assert word.chain
    return Inlet("filter", word.serial, word.chain.gathers)


def inlets_of(netlist: Netlist, stage: Mapping[Word, int]) -> dict[Inlet, dict[int, Operand]]:
    """What each takes, by phase. A multiplier's left has only the operands that no bus brings it."""
    inlets: dict[Inlet, dict[int, Operand]] = defaultdict(dict)
    for unit in units_of(netlist):
        for turn in unit.turns:
            at, gathers = stage[turn.word] - turn.word.lag, unit.pace.gathers
            left = Operand(turn.left, at)
            # Its bus may have to bring the same column from another stage.
            if (
                turn.bus is None
                or inlets[Inlet("bus", turn.bus, gathers)].setdefault(turn.phase, left) != left
            ):
                inlets[Inlet("left", unit.number, gathers)][turn.phase] = left
            if isinstance(turn.right, Factor):
                inlets[Inlet("right", unit.number, gathers)][turn.phase] = Operand(turn.right, at)
    for word in (word for word in netlist.words if word.chain):
        inlets[filter_inlet(word)] = {
            phase: Operand(Factor(bits, False), stage[word] - word.lag)
            for phase, bits in enumerate(word.args)
        }
    return dict(inlets)


def units_of(netlist: Netlist) -> list[Unit]:
    turns: dict[int, list[Turn]] = defaultdict(list)
    for word in netlist.words:
        for mac in word.finish.macs if word.finish else [word.mac] if word.mac else ():
            turns[mac.unit] += [
                Turn(mac.phase + n, word, mac, *product, mac.buses[n])
                for n, product in enumerate(mac.products)
            ]
    return [Unit(unit, sorted(turns[unit], key=lambda turn: turn.phase)) for unit in sorted(turns)]
