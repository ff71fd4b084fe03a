"""A sum as a bit heap: columns of bits of equal weight, which counters and adders reduce to one row.

An adder takes a six-input LUT for each bit, and uses two of its inputs. The other four have room for one output bit
of a counter of five rows. Three adders thus take in five rows for the price of three, with no more delay. They may
take in a row of a Booth multiplier instead, which stands for two plain ones.

Every bit counts positively: a negative term is inverted. A carry chain needs one operand, its augend, straight from a
net. Inverted augends are served by inverting everything, the result included, since addition is self-dual.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from fdgen.codegen.hardware.arithmetic import Value
from fdgen.codegen.hardware.builder import Builder
from fdgen.codegen.hardware.netlist import Bits, Row, Word, constant, joined
from fdgen.codegen.hardware.reduction import Column, plan_level

_CHOICES = 24  # of a column's bits, among which the best fit for a row is sought
_REGISTER_AREA = 0.15  # empirical: in LUTs, of a bit that waits for the next stage


@dataclass(eq=False, slots=True)
class _Term:
    bits: Bits
    low: int  # the column of its lowest bit
    urgency: int  # what waiting would cost in registers


_Columns = list[dict[_Term, None]]


class Heap:
    """A sum modulo 2^size, for a pipeline of `depth` adders a stage."""

    def __init__(self, builder: Builder, size: int, depth: float) -> None:
        self.builder, self.size, self.depth = builder, size, max(1, int(depth))
        self.columns: _Columns = [{} for _ in range(size)]
        self.pending: list[tuple[int, _Term]] = []  # with the logic level at which each is ready

    def total(self, values: Iterable[Value], factors: tuple[Value, Value] | None = None) -> list[Bits]:
        """Each bit of the sum of the values, and of the product of two plain ones."""
        offset = 0
        for value in (value.with_sign(1) if value.top else value for value in values):
            offset += value.offset + (value.bits.constant << value.shift)
            if value.bits.word and value.top:
                self._expect(value.bits, value.shift, 0 if value.bits.word.role == "signal" else 1)
        rows = list(_booth_rows(*factors)) if factors else []
        offset -= sum(3 << len(once) - 1 + 2 * number for number, (once, _, _) in enumerate(rows))
        for column in (column for column in range(self.size - 1) if offset >> column & 1):
            self.columns[column][_Term(constant(1), column, -1)] = None
        for number, row in enumerate(rows[: (self.size + 1) // 2]):
            self._add_booth_row(2 * number, *row)
        self._reduce()
        *lower, top = (_take(self.columns, column, column + 1)[0] for column in range(self.size))
        return [*lower, ~top if offset >> self.size - 1 & 1 else top]

    def _level(self, bits: Bits) -> int:
        """An earlier sample is ready at the start of the stage that made it."""
        level = math.ceil(bits.arrival - 0.5)
        return max(level - 1, 0) // self.depth * self.depth if bits.delay else level

    def _expect(self, bits: Bits, low: int, urgency: int) -> None:
        if low < self.size:
            self.pending.append((self._level(bits), _Term(bits.cut(0, self.size - low), low, urgency)))

    def _admit(self, level: float) -> None:
        """Each column stays in the order in which its bits are best taken, the best last."""
        due = [term for at, term in self.pending if at <= level]
        self.pending = [(at, term) for at, term in self.pending if at > level]
        for term in sorted(due, key=lambda term: (term.urgency, term.low + term.bits.width)):
            for column in self.columns[term.low : term.low + term.bits.width]:
                column[term] = None

    def _reduce(self) -> None:
        level = 0
        while self.pending or max(map(len, self.columns)) > 1:
            self._admit(level)
            last = max((at for at, _ in self.pending), default=level)
            stages = max(last, level + 1) // self.depth - level // self.depth
            heights = tuple(map(len, self.columns))
            if max(heights) > 1:
                self._build(plan_level(heights, _REGISTER_AREA * min(stages, 4), not self.pending), level)
            level += 1

    def _build(self, plan: Sequence[Column], level: int) -> None:
        """One level. The augends choose their bits first, from those that the addends can spare."""
        fives, threes, adders, _ = map(list, zip(*plan))
        counted = [
            sum(fives[max(c - 2, 0) : c + 1] + threes[max(c - 1, 0) : c + 1]) for c in range(self.size)
        ]
        spare = [
            len(column) - 5 * step.fives - 3 * step.threes - step.adders + outputs
            for column, step, outputs in zip(self.columns, plan, counted)
        ]
        spans = [(low, stop, self._prefers_inverted(low, stop)) for low, stop in _runs(adders)]
        augends = [_take(self.columns, *span, spare) for span in spans]
        carries = [_take(self.columns, low, low + 1, inverted, spare) for low, _, inverted in spans]
        addends: _Columns = [{} for _ in plan]
        words = [
            self._count(rows, *span, addends)
            for rows, counters in ((5, fives), (3, threes))
            for span in _runs(counters)
        ]
        for (low, stop, inverted), augend, carry in zip(spans, augends, carries):
            addend: list[Bits] = []
            while (at := low + sum(bits.width for bits in addend)) < stop:
                source = addends if addends[at] else self.columns
                end = next((c for c in range(at, stop) if bool(addends[c]) != bool(addends[at])), stop)
                addend += _take(source, at, end)
            words.append(self._add(low, (augend, joined(addend), carry), inverted, level))
        for word in words:
            word.batch = words[0]

    def _count(self, rows: int, low: int, stop: int, addends: _Columns) -> Word:
        width, outputs = stop - low, rows.bit_length()
        word = self._make(
            "count", "count", width * outputs, [_take(self.columns, low, stop) for _ in range(rows)]
        )
        for place in range(outputs):
            term = _Term(word.bits.cut(place * width, (place + 1) * width), low + place, 0)
            for column in addends[low + place : stop + place]:
                column[term] = None
        return word

    def _add(self, low: int, rows: tuple[Row, Row, Row], inverted: bool, level: int) -> Word:
        """Of an augend, an addend and a carry."""
        width = min(sum(bits.width for bits in rows[0]) + 1, self.size - low)
        word = self._make(
            "sum", "add", width + 1, [tuple(~bits for bits in row) if inverted else row for row in rows]
        )
        word.arrival, result = level + 1, word.bits.cut(1)
        self._expect(~result if inverted else result, low, 2)
        return word

    def _add_booth_row(self, low: int, once: list[Bits], twice: list[Bits], digit: list[Bits]) -> None:
        self._admit(math.inf)
        width = min(len(once) + 1, self.size - low)
        row = self._make("row", "booth", width, [joined(once), joined(twice), *((bit,) for bit in digit)])
        augend = _take(self.columns, low, low + width, False)
        level = max(map(self._level, (*augend, *row.args)))
        row.batch = self._add(low, (augend, (row.bits,), (digit[-1],)), False, level).batch = row

    def _make(self, role: str, op: str, width: int, rows: Sequence[Row]) -> Word:
        word = self.builder.declare(role, width)
        word.rows = tuple(rows)
        word.define(op, tuple(bits for row in rows for bits in row if bits.word))
        return word

    def _prefers_inverted(self, low: int, stop: int) -> bool:
        """Whether inverted bits would fill more of a row."""
        kinds = (
            {term.bits.inverted for term in islice(reversed(column), _CHOICES) if term.bits.word}
            for column in self.columns[low:stop]
        )
        return sum((True in kind) - (False in kind) for kind in kinds) > 0


def _runs(counts: list[int]) -> Iterator[tuple[int, int]]:
    """Spans of columns, as long as can be, that cover each column so many times."""
    for layer in range(max(counts)):
        for is_covered, run in groupby(range(len(counts)), lambda column: counts[column] > layer):  # noqa: B023
            if is_covered:
                columns = list(run)
                yield columns[0], columns[-1] + 1


def _take(
    columns: _Columns, low: int, stop: int, inverted: bool | None = None, spare: list[int] | None = None
) -> Row:
    """A bit from each of these columns, in long runs, or zero where there is none to `spare`.

    With `inverted`, bits of that kind if possible.
    """
    parts, at = [], low
    spare = spare or list(map(len, columns))

    def merit(term: _Term) -> tuple[bool, int, bool, int]:
        is_fit = inverted in (None, term.bits.inverted) or not term.bits.word
        return is_fit, term.urgency, term.bits.inverted, -abs(term.low + term.bits.width - stop)

    while at < stop:
        if spare[at] <= 0:
            parts.append(constant(0))
            at += 1
            continue
        start, term = at, max(islice(reversed(columns[at]), _CHOICES), key=merit)
        end = stop if merit(term)[0] else at + 1
        while at < end and spare[at] > 0 and term in columns[at]:
            del columns[at][term]
            spare[at] -= 1
            at += 1
        parts.append(term.bits.cut(start - term.low, at - term.low))
    return joined(parts)


def _booth_rows(a: Value, b: Value) -> Iterator[tuple[list[Bits], list[Bits], list[Bits]]]:
    """For each radix-4 digit of one factor: the bits of the other, of twice the other, and of the digit."""
    if not (a.top or a.offset) or not (b.top or b.offset):
        return
    x, y = min(
        ((_signed_bits(a), _signed_bits(b)), (_signed_bits(b), _signed_bits(a))),
        key=lambda pair: (len(pair[0]) + 1) * ((len(pair[1]) + 1) // 2),
    )
    digits = [constant(0), *y, y[-1]]
    for start in range(0, len(y), 2):
        yield [*x, x[-1]], [constant(0), *x], digits[start : start + 3]


def _signed_bits(value: Value) -> list[Bits]:
    """In two's complement, the lowest first."""
    bits = [value.bits.cut(place, place + 1) for place in range(value.bits.width)]
    return [*bits[:-1], ~bits[-1]] if value.offset else [*bits, constant(0)]
