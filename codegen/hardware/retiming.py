"""Minimum-area retiming (Leiserson and Saxe): the stages that take the fewest register bits, at the same latency.

Every constraint bounds the difference of two stages, so the corners of the linear programme are whole numbers.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdgen.codegen.hardware.netlist import Netlist, Word

_FEW_READERS = 4  # of a word, for which it is worth telling its bits apart
_EARLINESS = 1e-3  # a price for each stage, in bits, that breaks ties

_Gap = tuple[int, int, int]  # two variables, and the least by which the second exceeds the first
_Reader = tuple[int, int]  # a unit, and by how many stages it follows its operands


class Unit(NamedTuple):
    """Words that share a stage: one alone, a batch, or a feedback loop, which cannot be cut."""

    words: list[Word]
    is_loop: bool

    @property
    def is_pinned(self) -> bool:
        """Ports, multipliers and adaptation have timing of their own."""
        return any(
            word.reads_registers or word.op in ("input", "offset") or word.role == "feed"
            for word in self.words
        )


def retime(
    units: list[Unit], stage: dict[Word, int], depth: dict[Word, float], limit: float, netlist: Netlist
) -> dict[Word, int]:
    """From stages that keep the `limit`, at which each word has that `depth`. Units follow those that they read."""
    from scipy.optimize import linprog  # slow to import
    from scipy.sparse import coo_array

    number = {word: n for n, unit in enumerate(units) for word in unit.words}
    now, last = [stage[unit.words[0]] for unit in units], max(stage.values())
    end = len(units)  # a variable for the reader of the output registers
    bounds: list[tuple[int, int | None]] = [
        (at, at) if unit.is_pinned else (0, last) for unit, at in zip(units, now)
    ]
    bounds.append((last + 1, last + 1))
    costs = [_EARLINESS] * len(bounds)
    gaps = {*_order(netlist, number), *_cuts(units, number, now, depth, limit)}
    for (source, readers, free), bits in _waits(netlist, number, end).items():
        costs[source] -= bits
        if len(readers) == 1 and not free:
            costs[min(readers)[0]] += bits
        else:  # a variable for the stage of the last reader
            gaps |= {(source, len(costs), free), *((reader, len(costs), -lag) for reader, lag in readers)}
            costs.append(bits)
            bounds.append((0, None))
    if not gaps:
        return stage
    first, second, least = np.array(sorted(gaps)).T
    rows = np.tile(np.arange(len(gaps)), 2)
    matrix = coo_array(
        (np.repeat([1, -1], len(gaps)), (rows, np.append(first, second))), (len(gaps), len(costs))
    )
    best = np.rint(linprog(costs, matrix, -least, bounds=bounds, method="highs-ds").x).astype(int).tolist()
    return {word: best[number[word]] for word in stage}


def _order(netlist: Netlist, number: dict[Word, int]) -> Iterator[_Gap]:
    for word in netlist.words:
        for arg in word.args:
            if arg.word and number[arg.word] != number[word]:
                yield number[arg.word], number[word], word.lag + (word.reads_registers and not arg.delay)


def _cuts(
    units: list[Unit], number: dict[Word, int], now: list[int], depth: dict[Word, float], limit: float
) -> Iterator[_Gap]:
    """The pairs of units that need a register between them. A table or a loop also needs one before it."""
    paths: list[
        dict[int, float]
    ] = []  # for each unit, the depth at its end from the start of each earlier one
    for n, (words, is_loop) in enumerate(units):
        before: dict[int, float] = {}
        sources = {number[a.word] for word in words for a in word.args if a.word and not a.delay} - {n}
        for start, length in (path for source in sources for path in paths[source].items()):
            before[start] = max(before.get(start, 0), length)
        is_table = words[0].op == "rom"
        own = limit if is_table else max(depth[word] if is_loop else word.levels for word in words)
        paths.append({n: limit if words[0].ends_stage and not is_loop else own} if own else {})
        for start, length in before.items() if is_loop or not words[0].reads_registers else ():
            if now[start] < now[n] and (is_loop or (own and length + own > limit)):
                yield start, n, 1
            else:
                paths[n][start] = length + own


def _waits(
    netlist: Netlist, number: dict[Word, int], end: int
) -> dict[tuple[int, frozenset[_Reader], int], int]:
    """How many bits of a unit wait for each set of readers, and for how many stages a delay line holds them anyway."""
    masks: dict[tuple[Word, int], dict[_Reader, int]] = defaultdict(lambda: defaultdict(int))
    for word in netlist.words:
        for arg in word.args:
            if arg.word and number[arg.word] != number[word]:
                masks[arg.word, arg.delay][number[word], word.lag] |= arg.mask << arg.low
    for word in (word for port in netlist.outputs for word in port):
        masks[word, 0][end, 0] = word.bits.mask
    waits: dict[tuple[int, frozenset[_Reader], int], int] = defaultdict(int)
    for (word, delay), read in masks.items():
        free, everyone = int(delay < netlist.history.get(word, 0)), frozenset(read)
        for bit in range(word.width):
            if readers := frozenset(reader for reader, mask in read.items() if mask >> bit & 1):
                waits[number[word], readers if len(read) <= _FEW_READERS else everyone, free] += 1
    return waits
