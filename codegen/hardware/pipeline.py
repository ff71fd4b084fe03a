"""Cutting a netlist into clock stages, and the registers that this takes.

Each stage's registers load only when that stage holds a sample. A word's chain of registers is therefore its
delay line and its pipeline register at once: place j is the word j samples ago as its own stage sees it, and
j - 1 samples ago as the next stage does. Later stages get copies.
"""

from collections import defaultdict
from typing import NamedTuple

from fdgen.codegen.hardware.logic import Expr, literal, net
from fdgen.codegen.hardware.netlist import Bits, Netlist, Word
from fdgen.codegen.hardware.staging import assign_stages

DEFAULT_DEPTH = 2.5  # adders between registers


class Tap(NamedTuple):
    """The word itself (place 0), or a register of its chain; carried on through `copies` more stages."""

    word: Word
    place: int = 0
    copies: int = 0

    @property
    def source(self) -> "Tap":
        word, place, copies = self
        return Tap(word, place, copies - 1) if copies else Tap(word, place - 1)


class StageRegister(NamedTuple):
    tap: Tap
    stage: int  # that loads it
    low: int  # the bits of the word that it holds
    width: int
    resets: bool  # it is history, which a new stream must find empty


class Pipeline:
    def __init__(self, netlist: Netlist, depth: float | None, retimes: bool = True) -> None:
        """With no `depth` there is one stage, for a tool that does its own pipelining."""
        self.netlist = netlist
        self.stage, self.depth = (
            assign_stages(netlist, depth, retimes) if depth else (dict.fromkeys(netlist.words, 0), 0.0)
        )
        self.stages = 1 + max(self.stage.values())  # the last one loads the output registers
        self.latency = (self.stages - 1) * netlist.interval + 1  # in clocks
        self.used: dict[Tap, int] = defaultdict(int)  # which bits of each word and register are read
        for word in netlist.words:
            for arg in word.args:
                if arg.word:
                    self.used[self.tap(arg, self.reads_in(word))] |= arg.mask << arg.low
        for word in (word for port in netlist.outputs for word in port):
            self.used[self.tap(word.bits, self.stages)] |= word.bits.mask
        self.registers = self._registers()

    def reads_in(self, word: Word) -> int:
        return self.stage[word] - word.lag

    def tap(self, bits: Bits, stage: int) -> Tap:
        """Where a cell in `stage` finds these bits."""
        assert bits.word is not None
        later = stage - self.stage[bits.word]
        return Tap(bits.word, bits.delay + min(later, 1), max(later - 1, 0))

    def net(self, tap: Tap) -> Expr:
        """A delay line is WORD_z1, WORD_z2 and so on. Any other register is named for the stage that reads it."""
        if not (register := self.registers.get(tap)):
            return net(tap.word.name, tap.word.width)
        age = tap.place - (not register.resets)
        name = tap.word.name + f"_z{age}" * bool(age) + f"_s{register.stage + 1}" * (not register.resets)
        return net(name, register.width, register.low)

    def read(self, bits: Bits, stage: int) -> Expr:
        if not bits.word:
            return literal(bits.constant, bits.width)
        value = self.net(self.tap(bits, stage)).part(bits.low, bits.width)
        return ~value if bits.inverted else value

    def _registers(self) -> dict[Tap, StageRegister]:
        wanted: dict[tuple[int, int], list[Tap]] = defaultdict(list)
        for tap in list(self.used):
            while tap.place:
                wanted[tap.copies, tap.place].append(tap)
                if (tap := tap.source) in self.used:
                    break
                self.used[tap] = 0
        registers = {}
        for tap in (tap for key in sorted(wanted, reverse=True) for tap in wanted[key]):  # readers first
            mask = self.used[tap]
            low, stop = (mask & -mask).bit_length() - 1, mask.bit_length()
            self.used[tap.source] |= mask
            resets = not tap.copies and tap.place <= self.netlist.history.get(tap.word, 0)
            registers[tap] = StageRegister(tap, self.stage[tap.word] + tap.copies, low, stop - low, resets)
        return dict(reversed(registers.items()))
