"""The ROMs of a long schedule, side by side in words that suit block RAM. In LUTs, each bit would take four or more."""

from itertools import groupby

from fdgen.codegen.hardware.cells import Block, Rom, Wire
from fdgen.codegen.hardware.flow import TICK, Flow
from fdgen.codegen.hardware.logic import Expr, concat, literal
from fdgen.codegen.hardware.sequencer import Sequencer
from fdgen.codegen.hardware.sketch import Sketch

_WORD_BITS = 36

_Column = tuple[int, ...]  # one bit of a ROM, by phase


def control_store(parts: list[Sequencer], flow: Flow) -> list[Block]:
    """It takes from the parts each ROM that they read a clock ahead, and leaves a wire in place of its register."""
    found = [(part.block, *pair) for part in parts if part.is_long for pair in part.looked_ahead]
    columns = list(dict.fromkeys(c for _, rom, _ in found for c in _columns(rom) if len(set(c)) > 1))
    note = "The control store: the weights and selects of the next phase, for all that is shared."
    sketch, places = Sketch("control_store", note, enable=TICK), dict[_Column, tuple[Expr, int]]()
    for number, start in enumerate(range(0, len(columns), _WORD_BITS)):
        own = columns[start : start + _WORD_BITS]
        entries = [sum(bit << place for place, bit in enumerate(bits)) for bits in zip(*own)]
        word = sketch.register(f"word{number}", sketch.rom(f"rom{number}", len(own), flow.phase, entries))
        places |= {column: (word, place) for place, column in enumerate(own)}
    for block, rom, register in found:
        bits = [places.get(column, (literal(column[0], 1), 0)) for column in _columns(rom)]
        block.cells[block.cells.index(register)] = Wire(register.net, _joined(bits))
        block.cells.remove(rom)
    return [sketch.block] if columns else []


def _columns(rom: Rom) -> list[_Column]:
    return [tuple(entry >> bit & 1 for entry in rom.entries) for bit in range(rom.net.width)]


def _joined(bits: list[tuple[Expr, int]]) -> Expr:
    """Each is a constant, or a place in a word. The lowest comes first."""
    parts = []
    for (word, _), run in groupby(enumerate(bits), lambda item: (item[1][0], item[1][1] - item[0])):
        places = [place for _, (_, place) in run]
        parts.append(word if word.op == "constant" else word.part(places[0], len(places)))
    return concat(*reversed(parts))
