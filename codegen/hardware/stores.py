"""Which operands of shared multipliers wait in LUT RAM, rather than in registers behind a wide multiplexer.

A delay line becomes a ring that takes a word a sample. A finisher's results go into a queue as they appear.
LUT RAM has one read port, so each inlet has memories of its own.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from fdgen.codegen.hardware.broadcast import LUT_INPUTS
from fdgen.codegen.hardware.netlist import Bits, Netlist, Word
from fdgen.codegen.hardware.units import Inlet, Operand

_RAM_SITES, _RAM_SHAPES = 4, ((32, 6), (64, 3))  # of a LUT RAM; its words and bits
# Rough sites, which only decide whether a memory pays: for a bit of a register, and of a multiplexer's input.
# A Xilinx slice has two flip-flops for each LUT.
REGISTER_PRICE, INPUT_PRICE = 0.5, 0.36
_RING_CONTROL, _QUEUE_CONTROL = 8, 16  # for the addresses


def ram_sites(depth: int, width: int) -> int:
    """With the multiplexer among its rows."""
    rows = {bits: -(-depth // words) for words, bits in _RAM_SHAPES}
    return min(
        _RAM_SITES * -(-width // bits) * count + width * -(-(count - 1) // (LUT_INPUTS - 1))
        for bits, count in rows.items()
    )


def pushes_between(shown: Iterable[int], start: int, stop: int, interval: int) -> int:
    """How many values a queue takes from clock `start` up to `stop`, if it takes those `shown` in every interval."""
    phases = {clock % interval for clock in shown}
    return sum(len(range(start + (phase - start) % interval, stop, interval)) for phase in phases)


def queue_depth(waits: Mapping[int, int], interval: int) -> int:
    """`waits` has the clock in which each value is shown, by the clock in which it is taken."""
    return max(pushes_between(waits.values(), shown, taken, interval) for taken, shown in waits.items())


def queue_price(waits: Mapping[int, int], width: int, interval: int) -> float:
    return ram_sites(queue_depth(waits, interval), width) + _QUEUE_CONTROL + INPUT_PRICE * width


def result_behind(word: Word, netlist: Netlist) -> Word | None:
    """The `finish` word that a signal only renames, if nothing reads its past."""
    source = word.args[0].word if word.op == "select" and len(word.args) == 1 else None
    return source if source and source.finish and word not in netlist.history else None


def wait_for(
    result: Word, operand: Operand, phase: int, stage: Mapping[Word, int], interval: int
) -> tuple[int, int]:
    """The clocks in which a finisher's result is taken and shown, from the start of the stage that takes it."""
    assert result.finish
    return phase, result.finish.job.ready - 1 - (operand.stage - stage[result] + result.lag) * interval


def ring_depth(operand: Operand, stage: Mapping[Word, int]) -> int:
    """It also holds the newer samples in the stages between."""
    bits = operand.factor.bits
    assert bits.word
    return bits.delay + operand.stage - stage[bits.word]


def is_multiplied(bits: Bits, reader: Word) -> bool:
    """Whether only shared multipliers take this argument of a word."""
    finish = reader.finish
    return bool(reader.mac or reader.chain or (finish and not (finish.rest and finish.rest[0] == bits)))


def plan_stores(
    inlets: Mapping[Inlet, Mapping[int, Operand]], netlist: Netlist, stage: Mapping[Word, int]
) -> set[Word]:
    """The words that multipliers read from memories. Only those that gather their operands have the time."""
    hurried = {one.word for inlet, row in inlets.items() if not inlet.gathers for one in row.values()}
    groups: dict[Hashable, dict[Inlet, dict[int, Operand]]] = defaultdict(lambda: defaultdict(dict))
    for inlet, row in inlets.items():
        for phase, operand in row.items():
            if not (word := operand.word) or word in hurried:
                continue
            if word in netlist.history:
                groups[word][inlet][phase] = operand
            elif (result := result_behind(word, netlist)) and result.finish:
                groups[result.finish.job.finisher, result.finish.op][inlet][phase] = operand
    stored: set[Word] = set()
    for group in groups.values():
        words = {one.word for row in group.values() for one in row.values() if one.word}
        saving = REGISTER_PRICE * sum(_registers_saved(word, netlist, stage) for word in words)
        saving += INPUT_PRICE * sum(
            one.factor.bits.width for row in group.values() for one in set(row.values())
        )
        if saving > sum(_price(row, netlist, stage) for row in group.values()):
            stored |= words
    return stored


def _price(row: Mapping[int, Operand], netlist: Netlist, stage: Mapping[Word, int]) -> float:
    """Of one inlet's memory."""
    width, waits = max(one.factor.bits.width for one in row.values()), []
    for phase, one in row.items():
        if one.word and (result := result_behind(one.word, netlist)):
            waits.append(wait_for(result, one, phase, stage, netlist.interval))
    if waits:
        return queue_price(dict(waits), width, netlist.interval)
    depth = max(ring_depth(one, stage) for one in row.values())
    return ram_sites(depth, width) + _RING_CONTROL + INPUT_PRICE * width


def _registers_saved(word: Word, netlist: Netlist, stage: Mapping[Word, int]) -> int:
    """In bits. Other readers keep the registers that they need."""
    reads = {
        (bits.delay, stage[reader] - reader.lag - stage[word], is_multiplied(bits, reader))
        for reader in netlist.dependencies.successors(word)
        for bits in reader.args
        if bits.word is word
    }

    def registers(reads: set[tuple[int, int, bool]]) -> int:
        copies = {delay: max(later - 1, 0) for delay, later, _ in sorted(reads)}
        places = max((delay + min(later, 1) for delay, later, _ in reads), default=0)
        return places + sum(copies.values()) + bool(reads and result_behind(word, netlist))

    return word.width * (registers(reads) - registers({read for read in reads if not read[2]}))
