"""Combinational expressions on unsigned words of known width, as every hardware language can write them.

| op              | args              | value, modulo 2^width                                     |
|-----------------|-------------------|-----------------------------------------------------------|
| net             |                   | the net called `name`, whose lowest bit has index `number`|
| constant        |                   | `number`                                                  |
| slice           | a net             | its bits from index `number` up                           |
| read            | an address        | that word of the memory called `name`                     |
| concat          | parts             | the parts side by side, the first one highest             |
| repeat          | a bit             | that bit in every place                                   |
| not             | a                 | every bit inverted                                        |
| and, or, xor    | terms             | bit by bit                                                |
| add, sub        | terms             | their sum or difference                                   |
| mul, signed_mul | a, b              | a * b; the second takes both as two's complement          |
| equal, less     | a, b              | one bit                                                   |
| count           | 3 or 5 rows       | the ones, twos and fours of each column's sum, as rows    |
| any             | a                 | one bit, set if any bit of a is                           |

Only a multiplication or a count changes the width of its operands, so no language's rules of extension come into play.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(slots=True, unsafe_hash=True)
class Expr:
    op: str
    width: int
    args: tuple["Expr", ...] = ()
    number: int = 0
    name: str = ""

    @property
    def high(self) -> int:
        """The index of the highest bit of a net or slice."""
        return self.number + self.width - 1

    @property
    def is_zero(self) -> bool:
        return self.op == "constant" and not self.number

    def part(self, low: int, width: int = 1) -> "Expr":
        """Some bits of a net."""
        assert self.op == "net" and self.number <= low and low + width - 1 <= self.high
        return self if width == self.width else Expr("slice", width, (self,), low)

    def leaves(self) -> Iterator["Expr"]:
        """The nets, slices and memories that it reads."""
        if self.op in ("net", "slice", "read"):
            yield self
        for arg in self.args if self.op != "slice" else ():
            yield from arg.leaves()

    @property
    def source(self) -> str:
        """The name of what a leaf reads."""
        return self.name or self.args[0].name

    def __invert__(self) -> "Expr":
        return self.args[0] if self.op == "not" else Expr("not", self.width, (self,))

    def __and__(self, other: "Expr") -> "Expr":
        return combine("and", (self, other))

    def __or__(self, other: "Expr") -> "Expr":
        return combine("or", (self, other))

    def __xor__(self, other: "Expr") -> "Expr":
        return combine("xor", (self, other))

    def __add__(self, other: "Expr") -> "Expr":
        return combine("add", (self, other))

    def __sub__(self, other: "Expr") -> "Expr":
        return combine("sub", (self, other))

    def equals(self, value: int) -> "Expr":
        return Expr("equal", 1, (self, literal(value, self.width)))

    def below(self, value: int) -> "Expr":
        return less(self, literal(value, self.width))


def address_bits(count: int) -> int:
    """The width that numbers so many things. A net has at least one bit."""
    return max(1, (count - 1).bit_length())


def net(name: str, width: int = 1, low: int = 0) -> Expr:
    return Expr("net", width, (), low, name)


def literal(value: int, width: int) -> Expr:
    return Expr("constant", width, (), value % (1 << width))


ALWAYS = literal(1, 1)


def combine(op: str, terms: Iterable[Expr]) -> Expr:
    """Terms of one width, joined by and, or, xor, add or sub."""
    first, *others = terms
    assert all(term.width == first.width for term in others)
    if not others:
        return first
    if first.width == 1 and op in ("add", "sub"):
        op = "xor"
    return Expr(op, first.width, (*(first.args if first.op == op else (first,)), *others))


def concat(*parts: Expr) -> Expr:
    """Parts without bits are left out."""
    kept = tuple(p for part in parts for p in (part.args if part.op == "concat" else (part,)) if p.width)
    return kept[0] if len(kept) == 1 else Expr("concat", sum(part.width for part in kept), kept)


def repeat(bit: Expr, width: int) -> Expr:
    return bit if width == 1 else Expr("repeat", width, (bit,))


def widened(value: Expr, width: int, shift: int = 0, fill: int = 0) -> Expr:
    """The value shifted left, and padded on the left with `fill` bits."""
    if value.op == "constant" and not fill:
        return literal(value.number << shift, width)
    return concat(literal(-fill, width - value.width - shift), value, literal(0, shift))


def sign_extended(source: Expr, bits: int, width: int) -> Expr:
    """The low `bits` of a net, taken as two's complement."""
    return concat(repeat(source.part(bits - 1), width - bits), source.part(0, bits))


def multiplied(a: Expr, b: Expr, width: int) -> Expr:
    return a & b if width == 1 else Expr("mul", width, (a, b))


def count_ones(rows: list[Expr]) -> Expr:
    return Expr("count", rows[0].width * len(rows).bit_length(), tuple(rows))


def less(a: Expr, b: Expr) -> Expr:
    width = max(a.width, b.width)
    return Expr("less", 1, (widened(a, width), widened(b, width)))


def any_bit(value: Expr) -> Expr:
    return value if value.width == 1 else Expr("any", 1, (value,))
