"""Signed arithmetic on unsigned words.

A value is its bits, shifted and perhaps negated, plus a constant that is known now. The constants of a whole
sum collect into one, which joins the bias. An adder then costs only the bits where its operands overlap.
"""

import heapq
from dataclasses import dataclass, replace

from fdgen.codegen.hardware.builder import Builder
from fdgen.codegen.hardware.netlist import Bits, constant

_PRODUCTS_PER_CELL = 4


@dataclass(frozen=True)
class Value:
    """sign * (bits << shift) + offset, where bits is at most `top`."""

    bits: Bits
    top: int
    offset: int = 0
    shift: int = 0
    sign: int = 1

    @property
    def span(self) -> int:
        """One more than its bits can hold, shifted."""
        return 1 << self.bits.width + self.shift

    def scaled(self, shift: int, sign: int = 1) -> "Value":
        return Value(self.bits, self.top, sign * self.offset << shift, self.shift + shift, self.sign * sign)

    def later(self, samples: int) -> "Value":
        return Value(self.bits.later(samples), self.top, self.offset, self.shift, self.sign)

    def dropped(self, bits: int) -> "Value":
        """The value shifted right. It must be a plain one, with an offset that the shift leaves whole."""
        return Value(self.bits.cut(bits), self.top >> bits, self.offset >> bits)

    def with_sign(self, sign: int) -> "Value":
        """The same value, its bits inverted if need be."""
        if sign == self.sign:
            return self
        mask = self.bits.mask
        return Value(~self.bits, mask, self.offset + (self.sign * mask << self.shift), self.shift, sign)


def known(value: int) -> Value:
    return Value(constant(0), 0, value)


def add(builder: Builder, a: Value, b: Value, role: str = "sum") -> Value:
    if not a.top or not b.top:
        kept = a if a.top else b
        return Value(kept.bits, kept.top, a.offset + b.offset, kept.shift, kept.sign)
    # Bits of a subtrahend beyond the other operand each need an inverter, so subtract the narrower.
    if b.bits.width > a.bits.width:
        a, b = b, a
    shift, offset = min(a.shift, b.shift), a.offset + b.offset
    if a.sign == b.sign:
        top = sum(v.top << v.shift - shift for v in (a, b))
        bits = builder.sum(role, top.bit_length(), [(v.bits, 1 << v.shift - shift) for v in (a, b)])
    else:
        top = (a.top << a.shift - shift) + (b.span >> shift)
        bits = builder.sub(role, top.bit_length(), a.bits, a.shift - shift, b.bits, b.shift - shift)
        offset -= a.sign * b.span
    return Value(bits, top, offset, shift, a.sign)


def add_all(builder: Builder, values: list[Value]) -> Value:
    """Small and early terms first: that keeps the adders narrow and the tree shallow."""

    def entry(serial: int, value: Value) -> tuple[float, int, int, Value]:
        size = value.top << value.shift
        return value.bits.arrival + size.bit_length(), size, serial, value

    queue = sorted(entry(serial, value) for serial, value in enumerate(values or [known(0)]))
    while len(queue) > 1:
        (*_, a), (*_, serial, b) = heapq.heappop(queue), heapq.heappop(queue)
        heapq.heappush(queue, entry(serial, add(builder, a, b)))
    return queue[0][-1]


def constant_products(
    builder: Builder, terms: list[tuple[Value, int]], per_cell: int = _PRODUCTS_PER_CELL
) -> list[Value]:
    """Partial sums of value * weight, written as multiplications."""
    sums = []
    for start in range(0, len(terms), per_cell):
        group = [
            (v.scaled(0, 1 if w > 0 else -1).with_sign(1), abs(w)) for v, w in terms[start : start + per_cell]
        ]
        top = sum(v.top * w for v, w in group)
        bits = builder.sum("products", max(1, top.bit_length()), [(v.bits, w) for v, w in group])
        sums.append(Value(bits, top, sum(v.offset * w for v, w in group)))
    return sums


def multiply(builder: Builder, a: Value, b: Value, dedicated: bool) -> list[Value]:
    """Terms of a * b, for plain values whose offset is zero or minus the weight of their top bit."""
    if not (a.top or a.offset) or not (b.top or b.offset):
        return []
    if dedicated:
        top = a.top * b.top
        terms = [
            Value(
                builder.make(
                    "product", "mul", max(top.bit_length(), a.bits.width, b.bits.width), (a.bits, b.bits)
                ),
                top,
            )
        ]
        crossed = [replace(x, offset=0).scaled(y.bits.width - 1, -1) for x, y in ((a, b), (b, a)) if y.offset]
        return [*terms, *crossed, known(a.offset * b.offset)]
    if b.bits.width > a.bits.width:
        a, b = b, a
    # Each row is taken away inverted rather than added: only then does its gate fit inside the adder's LUTs.
    total = known(0)
    for place in range(b.bits.width):
        is_sign, bit = bool(b.offset) and place == b.bits.width - 1, b.bits.cut(place, place + 1)
        flips = place > 0 and not is_sign
        chosen, otherwise = (
            (~a.bits, constant(a.bits.mask + a.offset)) if flips else (a.bits, constant(-a.offset))
        )
        gated = builder.make("row", "select", a.bits.width, (~bit if is_sign else bit, chosen, otherwise))
        row = Value(gated, gated.mask, a.offset + gated.mask * flips, sign=-1 if flips else 1)
        total = add(builder, total, row.scaled(place, -1 if is_sign else 1))
    return [total]


def twos_complement(builder: Builder, role: str, terms: list[Value], width: int = 0) -> Bits:
    """The sum of unshifted values, by default in as many bits as it can need."""
    terms = [term.with_sign(1) for term in terms]
    least = sum(term.offset for term in terms)
    width = (
        width or max((-least - 1).bit_length(), (least + sum(term.top for term in terms)).bit_length(), 1) + 1
    )
    args = tuple(term.bits.cut(0, width) for term in terms)
    rest = (least + sum(term.bits.rest for term in terms)) % (1 << width)
    return builder.make(role, "sum", width, args, (least % (1 << width), *[1] * len(args)), rest)


def total_bits(builder: Builder, total: Value, size: int) -> Bits:
    """The value modulo 2^size."""
    if total.sign > 0:
        return builder.sum("total", size, [(total.bits, 1 << total.shift)], total.offset)
    start = constant((total.offset - total.span) % (1 << size))
    return builder.sub("total", size, start, 0, total.bits, total.shift)


def rounded(builder: Builder, value: Value, shift: int) -> Bits:
    """The bits of a plain value, rounded to nearest at `shift` but never past all ones. That takes no clamp."""
    kept, half = value.bits.cut(shift), value.bits.cut(shift - 1, shift)
    carry = builder.make("carry", "select", 1, (~kept, half, constant(0)))
    return builder.sum("sum", kept.width, [(kept, 1), (carry, 1)])


def signed_size(reach: tuple[int, int]) -> int:
    """The bits that hold any value within reach, with a sign if that takes one."""
    least, greatest = reach
    return max(greatest.bit_length() * (greatest > 0), (-least - 1).bit_length() * (least < 0), 1) + (
        least < 0
    )


def clamped(
    builder: Builder, bits: Bits, reach: tuple[int, int], bounds: tuple[int, int], width: int
) -> tuple[Bits, ...]:
    """The arguments of a `select` that clamps a value of `signed_size(reach)` bits, to one `width` bits wide.

    The value is proven to lie within `reach`; the `bounds` are not negative.
    """
    (least, greatest), (low, high) = reach, bounds
    magnitude = signed_size(reach) - (least < 0)
    field, choices = bits.cut(0, magnitude), []
    if least < 0:
        choices += [bits.cut(magnitude), constant(low)]
    if max(least, 0) < low:
        choices += [builder.less("under", field, constant(low)), constant(low)]
    if greatest > high:
        aligned = high & (high + 1) == 0
        over = field.cut(high.bit_length()) if aligned else builder.less("over", constant(high), field)
        choices += [over, constant(high)]
    return (*choices, field.cut(0, width))
