"""Cutting a netlist into clock stages, and the registers that this takes.

Each stage's registers load only when that stage holds a sample. A word's chain of registers is therefore its
delay line and its pipeline register at once: place j is the word j samples ago as its own stage sees it, and
j - 1 samples ago as the next stage does. Later stages get copies.
"""

from collections import defaultdict
from typing import NamedTuple

import networkx as nx

from fdgen.codegen.hardware.logic import Expr, literal, net
from fdgen.codegen.hardware.netlist import Bits, Netlist, Word

DEFAULT_DEPTH = 2.5  # adders between registers
_LONG_WAIT = 8  # stages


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
    def __init__(self, netlist: Netlist, depth: float | None) -> None:
        """With no `depth` there is one stage, for a tool that does its own pipelining."""
        self.netlist = netlist
        self.stage, self.depth = _stages(netlist, depth) if depth else (dict.fromkeys(netlist.words, 0), 0.0)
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
            self.used[tap.source] |= (1 << stop) - (1 << low)
            resets = not tap.copies and tap.place <= self.netlist.history.get(tap.word, 0)
            registers[tap] = StageRegister(tap, self.stage[tap.word] + tap.copies, low, stop - low, resets)
        return dict(reversed(registers.items()))


def _stages(netlist: Netlist, limit: float) -> tuple[dict[Word, int], float]:
    """Each word as early as `limit` allows, and the depth reached. A feedback loop cannot be cut."""
    stage: dict[Word, int] = {}
    depth: dict[Word, float] = {}
    # A table stands between two registers. Lacking the second, synthesis moves the first behind the table and
    # copies the logic before its address into every bit of it.
    looked_up: set[Word] = set()

    def ready(word: Word, at: int) -> float:
        return max(
            (depth[a.word] for a in word.args if a.word and not a.delay and stage.get(a.word) == at),
            default=0,
        )

    order = {word: number for number, word in enumerate(netlist.words)}
    loops = nx.condensation(netlist.dependencies)
    order_of_loops = {component: number for number, component in enumerate(nx.topological_sort(loops))}
    for component in order_of_loops:
        words = sorted(loops.nodes[component]["members"], key=order.__getitem__)
        at = max((stage.get(arg.word, 0) for word in words for arg in word.args if arg.word), default=0)
        waited = max(ready(word, at) for word in words)
        follows_table = any(
            a.word in looked_up and not a.delay and stage[a.word] == at for word in words for a in word.args
        )
        if waited and _starts_stage(words, 0 if follows_table else limit - waited):
            at += 1
        elif follows_table:
            looked_up.update(words)  # only another name for it
        if len(words) == 1 and words[0].op == "rom":
            looked_up.update(words)
        for word in (word for word in words if word.reads_registers):
            at = max(at, 1, *(stage[arg.word] + 1 for arg in word.args if arg.word and not arg.delay))
        at += words[0].lag
        for word in words:
            stage[word], depth[word] = at, ready(word, at) + word.levels
    lone = [word for word in netlist.words if len(loops.nodes[loops.graph["mapping"][word]]["members"]) == 1]
    movable = sorted(lone, key=lambda word: -order_of_loops[loops.graph["mapping"][word]])
    never = max(stage.values()) + 1
    options = [
        _postponed(stage, movable, netlist, wait) for wait in dict.fromkeys((never, min(never, _LONG_WAIT)))
    ]
    return min(options, key=_carried_bits) if options[1:] else options[0], max(depth.values())


def _starts_stage(words: list[Word], room: float) -> bool:
    """Whether a word, or a loop of them, cannot follow other logic that leaves this much depth."""
    if len(words) > 1:
        return True
    (word,) = words
    return word.op == "rom" or (not word.reads_registers and word.levels > max(room, 0))


def _postponed(earliest: dict[Word, int], words: list[Word], netlist: Netlist, wait: int) -> dict[Word, int]:
    """Make a word only when it is needed, if that is `wait` stages later. `words` has readers first.

    That spares registers where many such words share their operands, as the steps of a recurrent layer do.
    """
    stage = dict(earliest)
    for word in words:
        needed = min(
            (stage[reader] - reader.lag for reader in netlist.dependencies.successors(word)), default=0
        )
        if word.is_row or word.op in ("filter", "offset"):  # new taps have the longer to get ready
            stage[word] = max(stage[word], needed)
        elif word.role == "feed":
            stage[word] = max(stage[word], needed - 1)
        elif word.op != "input" and needed > stage[word] + wait:
            stage[word] = needed - 1
    return stage


def _carried_bits(stage: dict[Word, int]) -> int:
    spans: dict[tuple[Word, int], int] = defaultdict(int)
    for reader, at in stage.items():
        for arg in reader.args:
            if arg.word:
                spans[arg.word, arg.delay] = max(
                    spans[arg.word, arg.delay], at - reader.lag - stage[arg.word]
                )
    return sum(word.width * span for (word, _), span in spans.items())
