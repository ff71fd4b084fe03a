"""Cutting a netlist into clock stages, and the registers that this takes.

Each stage's registers load only when that stage holds a sample. A word's chain of registers is therefore its
delay line and its pipeline register at once: place j is the word j samples ago as its own stage sees it, and
j - 1 samples ago as the next stage does. Later stages get copies, or a delay line of their own if they read many
past samples.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from fdgen.codegen.hardware.logic import Expr, literal, net
from fdgen.codegen.hardware.netlist import Bits, Netlist, Word
from fdgen.codegen.hardware.staging import assign_stages
from fdgen.codegen.hardware.stores import is_multiplied, plan_stores
from fdgen.codegen.hardware.units import inlets_of

DEFAULT_DEPTH = 2.5  # adders between registers


class Tap(NamedTuple):
    """The word itself (place 0), or a register of its chain; carried on through `copies` more stages.

    The stage that it has then reached may delay it by `further` samples.
    """

    word: Word
    place: int = 0
    copies: int = 0
    further: int = 0

    @property
    def source(self) -> "Tap":
        word, place, copies, further = self
        if further:
            return Tap(word, place, copies, further - 1)
        return Tap(word, place, copies - 1) if copies else Tap(word, place - 1)


class StageRegister(NamedTuple):
    tap: Tap
    stage: int  # that loads it
    low: int  # the bits of the word that it holds
    width: int
    resets: bool  # it is history, which a new stream must find empty


class Pipeline:
    def __init__(self, netlist: Netlist, depth: float | None, retimes: bool = True) -> None:
        """With no `depth` there is one stage, for a tool that does its own pipelining.

        Unless it `retimes`, it spends no time on saving registers.
        """
        self.netlist, self.retimes = netlist, retimes
        self.stage, self.depth = (
            assign_stages(netlist, depth, retimes) if depth else (dict.fromkeys(netlist.words, 0), 0.0)
        )
        self.stages = 1 + max(self.stage.values())  # the last one loads the output registers
        self.latency = (self.stages - 1) * netlist.interval + 1  # in clocks
        self.inlets = inlets_of(netlist, self.stage)
        self.stored = plan_stores(self.inlets, netlist, self.stage) if netlist.interval > 1 else set()
        self.unwired = set(filter(self._is_only_queued, self.stored))
        reads = list(self._reads())
        self._late_lines = self._plan_late_lines(reads) if retimes else {}
        self.used: dict[Tap, int] = defaultdict(int)  # which bits of each word and register are read
        for bits, stage in reads:
            self.used[self.tap(bits, stage)] |= bits.mask << bits.low
        self.tapped = set(self.used)  # by logic, rather than by the next register
        self.registers = self._registers()

    def reads_in(self, word: Word) -> int:
        return self.stage[word] - word.lag

    def tap(self, bits: Bits, stage: int) -> Tap:
        """Where a cell in `stage` finds these bits."""
        assert bits.word is not None
        later = stage - self.stage[bits.word]
        delay = self._late_lines.get((bits.word, stage), bits.delay)
        return Tap(bits.word, delay + min(later, 1), max(later - 1, 0), bits.delay - delay)

    def net(self, tap: Tap) -> Expr:
        """A delay line is WORD_z1, WORD_z2 and so on. Any other register is named for the stage that reads it."""
        if not (register := self.registers.get(tap)):
            return net(tap.word.name, tap.word.width)
        if tap.further:
            suffix = f"_s{register.stage}_z{tap.place - 1 + tap.further}"
        elif register.resets:
            suffix = f"_z{tap.place}"
        else:
            suffix = f"_z{tap.place - 1}" * (tap.place > 1) + f"_s{register.stage + 1}"
        return net(tap.word.name + suffix, register.width, register.low)

    def read(self, bits: Bits, stage: int) -> Expr:
        if not bits.word:
            return literal(bits.constant, bits.width)
        value = self.net(self.tap(bits, stage)).part(bits.low, bits.width)
        return ~value if bits.inverted else value

    def _is_only_queued(self, word: Word) -> bool:
        """Such a signal goes from its finisher into memories, and needs no net."""
        readers = self.netlist.dependencies.successors(word)
        return word not in self.netlist.history and all(
            is_multiplied(arg, reader) for reader in readers for arg in reader.args if arg.word is word
        )

    def _reads(self) -> Iterator[tuple[Bits, int]]:
        """All that is read from a word or its registers, and in which stage."""
        for word in self.netlist.words:
            stage = self.reads_in(word)
            for arg in word.args if word not in self.unwired else ():
                if arg.word in self.stored and is_multiplied(arg, word):
                    if arg.word in self.netlist.history:  # to be written into its ring
                        yield arg._replace(delay=0), self.stage[arg.word]
                elif arg.word:
                    yield arg, stage
        yield from ((word.bits, self.stages) for port in self.netlist.outputs for word in port)

    def _plan_late_lines(self, reads: list[tuple[Bits, int]]) -> dict[tuple[Word, int], int]:
        """The stages that take fewer bits with their own delay line of a word, and the delay at which it starts."""
        masks: dict[tuple[Word, int], dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for bits, stage in reads:
            if bits.word in self.netlist.history:
                masks[bits.word, stage][bits.delay] |= bits.mask << bits.low
        lines, reached = {}, dict[tuple[Word, int], int]()  # the stage to which each past sample is copied
        for (word, stage), read in sorted(masks.items(), key=lambda item: item[0][1]):
            copies = {delay: stage - reached.get((word, delay), self.stage[word] + 1) for delay in read}
            first, width = min(read), reduce(or_, read.values()).bit_count()
            copied = sum(copies[delay] * mask.bit_count() for delay, mask in read.items())
            if copies[first] > 0 and width * (copies[first] + max(read) - first) < copied:
                lines[word, stage], copies = first, {first: copies[first]}
            reached |= {(word, delay): stage for delay in copies if copies[delay] > 0}
        return lines

    def _registers(self) -> dict[Tap, StageRegister]:
        wanted: dict[tuple[int, int, int], list[Tap]] = defaultdict(list)
        for tap in list(self.used):
            while tap.place:
                wanted[tap.further, tap.copies, tap.place].append(tap)
                if (tap := tap.source) in self.used:
                    break
                self.used[tap] = 0
        registers = {}
        for tap in (tap for key in sorted(wanted, reverse=True) for tap in wanted[key]):  # readers first
            mask = self.used[tap]
            low, stop = (mask & -mask).bit_length() - 1, mask.bit_length()
            self.used[tap.source] |= mask
            resets = not tap.copies and tap.place <= self.netlist.history.get(tap.word, 0)
            stage = self.stage[tap.word] + tap.copies + bool(tap.further)
            registers[tap] = StageRegister(tap, stage, low, stop - low, resets or bool(tap.further))
        return dict(reversed(registers.items()))
