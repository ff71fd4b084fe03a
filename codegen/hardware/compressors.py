"""The cells for the words of a bit heap: adders, and the logic that shares their LUTs."""

from fdgen.codegen.hardware.cells import Cell, Wire
from fdgen.codegen.hardware.logic import Expr, concat, count_ones, literal, net, repeat
from fdgen.codegen.hardware.netlist import Row, Word
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.hardware.sketch import Sketch


def compressor_cells(word: Word, pipeline: Pipeline) -> list[Cell]:
    def read(row: Row, inverted: bool = False) -> Expr:
        stage = pipeline.stage[word]
        return concat(*(pipeline.read(~bits if inverted else bits, stage) for bits in reversed(row)))

    sketch, rows = Sketch(word.name, ""), list(map(read, word.rows))
    if word.op == "count":
        value = count_ones(rows)
    elif word.op == "booth":
        value = _booth(sketch, *rows).part(0, word.width)
    else:
        # The carry in is an extra low bit of both operands. Synthesis feeds the carry chain from either operand of a
        # sum, but from the first of a difference: so an addend that takes logic is inverted and subtracted.
        (augend, addend, carry), top = rows, word.width - rows[0].width - 1
        value = concat(literal(0, top), augend, carry)
        if any(bits.word and (bits.inverted or bits.word.is_row) for bits in word.rows[1]):
            value -= concat(literal(-1, top), *(read(row, True) for row in word.rows[1:]))
        else:
            value += concat(literal(0, top), addend, carry)
    return [*sketch.block.cells, Wire(net(word.name, word.width), value)]


def _booth(sketch: Sketch, once: Expr, twice: Expr, low: Expr, middle: Expr, sign: Expr) -> Expr:
    """A factor times a digit from -2 to 2, less the carry in, and offset so that it is never negative."""
    size = once.width
    is_one = sketch.wire("once", low ^ middle)
    is_two = sketch.wire("twice", (sign ^ middle) & ~is_one)
    row = ((once & repeat(is_one, size)) | (twice & repeat(is_two, size))) ^ repeat(sign, size)
    return sketch.wire("all", concat(literal(1, 1), row ^ literal(1 << size - 1, size)))
