"""The arithmetic on one sample, before it has clocks. Every word is unsigned, so adders need no sign extension.

| op     | args                          | numbers              | value, modulo 2^width                       |
|--------|-------------------------------|----------------------|---------------------------------------------|
| input  |                               | port, position       | that 16-bit word of the port                |
| sum    | terms                         | constant, factors... | the constant plus each term times its factor|
| sub    | a, b                          | two factors, f and g | a * f + (2^b.width - b) * g                 |
| add    | `rows` a, b and a carry c     |                      | 2 * (a + b + c); bit 0 means nothing        |
| count  | three or five `rows`          |                      | the ones, twos and fours of each column     |
| booth  | `rows` a, 2a, a digit's 3 bits|                      | a row of a Booth multiplier (see `heap`)    |
| join   | parts, the lowest first       |                      | the parts side by side                      |
| mul    | a, b                          |                      | a * b                                       |
| select | test, value, ..., otherwise   |                      | the first value whose test is not zero      |
| less   | a, b                          |                      | 1 if a < b                                  |
| rom    | address                       | the table            | table[address]                              |
| buffer | a                             | samples              | a that many samples ago, kept in a memory   |
| mac    | the factors of its `mac`      |                      | products on a shared multiplier, + 2^(width-1) |
| finish | the operands of its op        |                      | a whole neuron, from a shared finisher      |
| filter | the inputs of its `chain`     |                      | a part of the adaptive filter, + 2^(width-1)|
| offset |                               | channel              | the adaptive DC offset, + 2^(width-1)       |
| update | what adaptation watches       |                      | none                                        |
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import networkx as nx

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product
from fdgen.codegen.hardware.jobs import Job
from fdgen.codegen.hardware.schedule import Pace


class Group(NamedTuple):
    """The words that make one signal: a neuron. With no signal, those that the neurons of an op share."""

    order: int
    name: str
    layer: str
    signal: int | None = None


@dataclass(eq=False, slots=True)
class Word:
    name: str
    role: str
    serial: int  # unique, and in the order of making
    group: Group
    width: int
    rest: int = 0  # its value before the stream starts; matters only where it is read with a delay
    op: str = ""
    args: tuple["Bits", ...] = ()
    numbers: tuple[int, ...] = ()
    mac: "Mac | None" = None
    finish: "Finish | None" = None
    chain: "Chain | None" = None
    rows: tuple["Row", ...] = ()  # its args and constants, as the operands that they make up
    batch: "Word | None" = None  # the first of some words that must share a stage
    arrival: float = 0.0  # logic levels from the inputs, pipelining aside
    ends_stage: bool = False  # a register stands between it and any logic that reads it

    @property
    def layer(self) -> str:
        return self.group.layer

    @property
    def bits(self) -> "Bits":
        return Bits(self, 0, self.width)

    @property
    def is_row(self) -> bool:
        """A partial product or a count, whose gates share the LUTs of the adder that reads it."""
        return self.role in ("row", "count")

    @property
    def lag(self) -> int:
        """By how many stages it follows its operands."""
        timed = self.mac or self.finish or self.chain
        return timed.lag if timed else 0

    @property
    def reads_registers(self) -> bool:
        """Whether its operands must hold still for a whole interval."""
        return self.op in ("mac", "finish", "filter", "update")

    @property
    def factors(self) -> tuple[int, ...]:
        return self.numbers[1:]

    @property
    def multipliers(self) -> int:
        return (
            1 if self.op == "mul" else sum(f & (f - 1) != 0 for f in self.factors) if self.op == "sum" else 0
        )

    @property
    def levels(self) -> float:
        """Its delay, in adders."""
        if self.op == "sum":
            addends = len(self.args) + bool(self.numbers[0] % (1 << self.width - 1))
            return max(addends - 1, 0).bit_length() + 2 * bool(self.multipliers)
        if self.mac:
            return 1.0 * bool(self.mac.bias)
        if self.op == "select":
            return 0.5 * (len(self.args) > 1 and not self.is_row)
        return {
            "add": 1,
            "sub": 1,
            "mul": 3,
            "less": 1,
            "rom": 1,
            "buffer": 0.5,
        }.get(self.op, 0)

    def define(self, op: str, args: tuple["Bits", ...], numbers: tuple[int, ...] = ()) -> "Bits":
        self.op, self.args, self.numbers = op, args, numbers
        # A table stands between two registers. Lacking the second, synthesis moves the first behind the table and
        # copies the logic before its address into every bit of it.
        self.ends_stage = op == "rom"
        self.arrival = (
            self.levels
            + 3 * (1 + self.lag) * self.reads_registers
            + max((arg.arrival for arg in args), default=0)
        )
        return self.bits


class Bits(NamedTuple):
    """A run of a word's bits, `delay` samples ago, perhaps inverted. Without a word, a constant."""

    word: Word | None
    low: int
    width: int
    delay: int = 0
    inverted: bool = False
    constant: int = 0

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1

    @property
    def rest(self) -> int:
        return (
            (self.word.rest >> self.low & self.mask) ^ (self.mask * self.inverted)
            if self.word
            else self.constant
        )

    @property
    def arrival(self) -> float:
        return self.word.arrival if self.word else 0

    def cut(self, start: int, stop: int = 64) -> "Bits":
        """Bits `start` up to `stop`, as far as there are any."""
        width = min(stop, self.width) - start
        if width <= 0:
            return constant(0)
        if not self.word:
            return constant(self.constant >> start & (1 << width) - 1)
        return Bits(self.word, self.low + start, width, self.delay, self.inverted)

    def __invert__(self) -> "Bits":
        if self.word:
            return self._replace(inverted=not self.inverted)
        return self._replace(constant=self.constant ^ self.mask)

    def later(self, samples: int) -> "Bits":
        return self._replace(delay=self.delay + samples) if self.word and samples else self


Row: TypeAlias = tuple[Bits, ...]  # side by side, the lowest first


def joined(parts: Iterable[Bits]) -> Row:
    """With neighbours that make one run of bits as one part."""
    row: list[Bits] = []
    for part in parts:
        last = row[-1] if row else None
        if last and not last.word and not part.word:
            row[-1] = Bits(
                None, 0, last.width + part.width, constant=last.constant | part.constant << last.width
            )
        elif last and part == last._replace(low=last.low + last.width, width=part.width):
            row[-1] = last._replace(width=last.width + part.width)
        else:
            row.append(part)
    return tuple(row)


class Factor(NamedTuple):
    """An operand of a shared multiplier. A signed one has its top bit inverted."""

    bits: Bits
    signed: bool

    @property
    def signed_width(self) -> int:
        return self.bits.width + (not self.signed)

    @property
    def reach(self) -> int:
        return 1 << self.signed_width - 1


class Coefficient(NamedTuple):
    value: int
    signed_width: int
    address: int | None = None  # in the coefficient image, if it is loadable

    @property
    def reach(self) -> int:
        return abs(self.value) if self.address is None else 1 << self.signed_width - 1


@dataclass(frozen=True)
class Mac:
    """A segment of the schedule. Its operands are read `lag` stages before the word's own."""

    unit: int
    phase: int
    pace: Pace
    ready: int
    lag: int
    products: tuple[tuple[Factor, Factor | Coefficient], ...]
    buses: tuple[int | None, ...]
    width: int  # of its sum, in two's complement
    bias: Coefficient | None = None


@dataclass(frozen=True)
class Finish:
    """A neuron that a finisher makes from the sums of its `macs`, its `rest` and its bias."""

    job: Job
    lag: int
    op: Dot | Product
    channel: int
    macs: tuple[Mac, ...]  # in the order in which they are ready
    rest: tuple[Bits, int] | None  # the terms that need no multiplier, and their width in two's complement
    bias: Coefficient
    width: int  # of the total


class Chain(NamedTuple):
    """Some taps of one form of the adaptive filter, on `units` multipliers."""

    form: int
    taps: tuple[int, ...]
    units: int
    lag: int
    gathers: bool  # its input and its taps may come from memories


def constant(value: int) -> Bits:
    return Bits(None, 0, max(1, value.bit_length()), constant=value)


@dataclass(frozen=True, eq=False)
class Netlist:
    graph: FixedGraph
    signals: tuple[Word, ...]  # the word that holds each signal of the graph
    outputs: tuple[tuple[Word, ...], ...]  # per port, 16-bit two's complement
    interval: int = 1  # the initiation interval: clocks a sample
    watcher: Word | None = None  # the `update` word

    @cached_property
    def dependencies(self) -> nx.DiGraph:
        """Edges from each word to its readers, delayed or not."""
        graph = nx.DiGraph()
        pending = [word for port in self.outputs for word in port] + ([self.watcher] if self.watcher else [])
        graph.add_nodes_from(pending)
        while pending:
            word = pending.pop()
            for source in dict.fromkeys(arg.word for arg in word.args if arg.word):
                if source not in graph:
                    pending.append(source)
                graph.add_edge(source, word)
        return graph

    @cached_property
    def words(self) -> list[Word]:
        """All that the outputs need, each after the words that it reads without a delay."""
        order: dict[Word, None] = {}
        for root in sorted(self.dependencies, key=lambda word: word.serial):
            stack = [root]
            while stack:
                sources = (arg.word for arg in stack[-1].args if arg.word and not arg.delay)
                if source := next((word for word in sources if word not in order), None):
                    stack.append(source)
                else:
                    order[stack.pop()] = None
        return list(order)

    @cached_property
    def history(self) -> dict[Word, int]:
        """How many past samples of each word are read."""
        depth: dict[Word, int] = {}
        for arg in (arg for word in self.words for arg in word.args):
            if arg.word and arg.delay:
                depth[arg.word] = max(depth.get(arg.word, 0), arg.delay)
        return depth
