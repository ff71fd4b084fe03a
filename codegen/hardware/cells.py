"""The cells of a clocked circuit. Each drives one net, and all share one clock."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from fdgen.codegen.hardware.logic import ALWAYS, Expr, net

CLOCK, RESET = net("clk"), net("rst")


@dataclass(slots=True)
class Wire:
    net: Expr
    value: Expr
    priced_as: str = ""  # the feature in `devices` that each of its bits counts as, if any
    wants_dsp: bool = False


@dataclass(slots=True)
class Choice:
    """The value of the first case whose condition holds."""

    net: Expr
    cases: list[tuple[Expr, Expr]]
    otherwise: Expr
    priced_as: str = ""


@dataclass(slots=True)
class Multiplexer:
    """inputs[selector]. It is undefined past the last input."""

    net: Expr
    selector: Expr
    inputs: list[Expr]


@dataclass(slots=True)
class Rom:
    """entries[address]. There is an entry for every address; a negative one stands for its two's complement."""

    net: Expr
    address: Expr
    entries: list[int]


@dataclass(slots=True)
class Register:
    """At a clock it becomes `rest` if `reset` holds, or else `value` if `enable` does."""

    net: Expr
    value: Expr
    enable: Expr = ALWAYS
    reset: Expr | None = None
    rest: int = 0
    initial: int | None = None  # at power-up, where the device can do that
    priced_as: str = "register"  # nothing, for one that every DSP block has built in
    is_kept: bool = False  # synthesis must not move it into a DSP block


@dataclass(slots=True)
class Memory:
    """Words as wide as `net`. At a clock, the one at `address` becomes `value` if `enable` holds."""

    net: Expr
    depth: int
    address: Expr
    value: Expr
    enable: Expr
    initial: Mapping[int, int] = field(default_factory=dict)

    def read(self, address: Expr) -> Expr:
        return Expr("read", self.net.width, (address,), name=self.net.name)


Clocked: TypeAlias = Register | Memory
Cell: TypeAlias = Wire | Choice | Multiplexer | Rom | Register | Memory


class Port(NamedTuple):
    net: Expr
    is_input: bool
    note: str = ""


class Update(NamedTuple):
    """Clocked cells under the same conditions."""

    reset: Expr | None
    enable: Expr
    cells: list[Clocked]


@dataclass
class Block:
    """Cells that a reader should see together."""

    notes: list[str]  # the paragraphs of its comment
    cells: list[Cell]
    layer: str | None = None  # None for control

    @property
    def updates(self) -> list[Update]:
        groups: dict[tuple[Expr | None, Expr], list[Clocked]] = defaultdict(list)
        for cell in self.cells:
            if isinstance(cell, Clocked):
                groups[cell.reset if isinstance(cell, Register) else None, cell.enable].append(cell)
        return [Update(*conditions, cells) for conditions, cells in groups.items()]


def choice(target: Expr, cases: list[tuple[Expr, Expr]]) -> Wire | Choice:
    """For conditions of which one always holds. The last cases need no test if they have the same value."""
    otherwise = cases[-1][1]
    while cases and cases[-1][1] == otherwise:
        cases = cases[:-1]
    return Choice(target, cases, otherwise) if cases else Wire(target, otherwise)


def reads(cell: Cell) -> Iterator[Expr]:
    """The nets, slices and memories that the cell reads."""
    match cell:
        case Wire():
            inputs = [cell.value]
        case Choice():
            inputs = [*(part for case in cell.cases for part in case), cell.otherwise]
        case Multiplexer():
            inputs = [cell.selector, *cell.inputs]
        case Rom():
            inputs = [cell.address]
        case Register():
            inputs = [cell.value, cell.enable, cell.reset or ALWAYS]
        case Memory():
            inputs = [cell.address, cell.value, cell.enable]
    for value in inputs:
        yield from value.leaves()
