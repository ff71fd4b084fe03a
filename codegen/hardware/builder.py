"""Making the words of a netlist, and naming them."""

from collections import Counter

from fdgen.codegen.hardware.netlist import Bits, Group, Row, Word, constant
from fdgen.codegen.text import identifier

_COMMON_ROLES = ("shared", "delayed", "feed", "filter", "update")
# Tools obey a comment that starts with one of these, and a comment may start with the name of a word.
_DIRECTIVES = ("ambit", "cadence", "pragma", "synopsys", "synthesis", "verilator")


class Builder:
    """Makes words for the current neuron. Equal words are made once.

    Neuron 3 of the layer `dense` is `dense_n3`, its adders are `dense_n3_sum`, `dense_n3_sum2` and so on, and
    those that the layer shares are `dense_shared` and so on. No role and no other net has such a middle part,
    so whatever a layer is called, its words clash with no other name or keyword.
    """

    def __init__(self) -> None:
        self.group = self._common = Group(0, "", "")
        self._serial = 0
        self._counts: Counter[str] = Counter()
        self._made: dict[object, Bits] = {}

    def start_op(self, layer: str) -> None:
        name = identifier(layer, "layer")
        name = "layer_" * name.startswith(_DIRECTIVES) + name
        self.group = self._common = Group(self.serial(), name, layer)

    def start_neuron(self, signal: int) -> None:
        stem = f"{self._common.name}_n"
        self.group = Group(self.serial(), f"{stem}{self._counts[stem]}", self._common.layer, signal)
        self._counts[stem] += 1

    def serial(self) -> int:
        self._serial += 1
        return self._serial

    def declare(self, role: str, width: int, rest: int = 0) -> Word:
        group = self._common if role in _COMMON_ROLES else self.group
        stem = f"{group.name}_{role}"
        count = self._counts[stem] = self._counts[stem] + 1
        return Word(f"{stem}{count}" if count > 1 else stem, role, self.serial(), group, width, rest)

    def make(
        self,
        role: str,
        op: str,
        width: int,
        args: tuple[Bits, ...],
        numbers: tuple[int, ...] = (),
        rest: int = 0,
    ) -> Bits:
        key = op, width, args, numbers
        if key not in self._made:
            self._made[key] = self.declare(role, width, rest).define(op, args, numbers)
        return self._made[key]

    def sum(self, role: str, width: int, terms: list[tuple[Bits, int]], offset: int = 0) -> Bits:
        """offset + the sum of bits * factor, modulo 2^width."""
        terms = [
            (bits.cut(0, width - _trailing_zeros(factor)), factor % (1 << width)) for bits, factor in terms
        ]
        offset = (offset + sum(bits.constant * factor for bits, factor in terms)) % (1 << width)
        terms = [(bits, factor) for bits, factor in terms if bits.word]
        rest = (offset + sum(bits.rest * factor for bits, factor in terms)) % (1 << width)
        if not terms:
            return constant(offset)
        if not offset and len(terms) == 1 and terms[0][1] == 1:
            return terms[0][0]
        return self.make(
            role, "sum", width, tuple(bits for bits, _ in terms), (offset, *(f for _, f in terms)), rest
        )

    def join(self, role: str, row: Row) -> Bits:
        return self.make(role, "join", sum(bits.width for bits in row), row) if row[1:] else row[0]

    def less(self, role: str, a: Bits, b: Bits) -> Bits:
        (a_low, a_high), (b_low, b_high) = (
            (0, x.mask) if x.word else (x.constant, x.constant) for x in (a, b)
        )
        if a_high < b_low or a_low >= b_high:  # known now, and lint would say so
            return constant(int(a_high < b_low))
        return self.make(role, "less", 1, (a, b))

    def sub(self, role: str, width: int, a: Bits, a_shift: int, b: Bits, b_shift: int) -> Bits:
        """(a << a_shift) + ((2^b.width - b) << b_shift), modulo 2^width. The offset keeps it unsigned."""
        rest = ((a.rest << a_shift) + (b.mask + 1 - b.rest << b_shift)) % (1 << width)
        args = a.cut(0, width - a_shift), b.cut(0, width - b_shift)
        if not args[1].word:
            return self.sum(role, width, [(a, 1 << a_shift)], b.mask + 1 - b.constant << b_shift)
        return self.make(role, "sub", width, args, (1 << a_shift, 1 << b_shift), rest)


def _trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1
