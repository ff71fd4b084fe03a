"""The terms of each channel's sum, by whichever means each product gets: adders, a DSP block or a shared one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product
from fdgen.analyzer.fixed.image import addresses
from fdgen.analyzer.quantise.rounding import signed_digits
from fdgen.codegen.hardware.arithmetic import Value, add, constant_products, multiply
from fdgen.codegen.hardware.builder import Builder
from fdgen.codegen.hardware.netlist import Coefficient, Factor, Mac
from fdgen.codegen.hardware.schedule import Schedule, Segment
from fdgen.codegen.hardware.sharing import Digit, share


@dataclass(frozen=True)
class Resources:
    """How the products that the schedule leaves are built."""

    shift_add: bool = True  # otherwise each is written as `*` and left to the synthesis tool
    dsps: int = 0  # with shift_add: how many of the costliest get a DSP block
    schedule: Schedule | None = None


class Products:
    def __init__(
        self,
        graph: FixedGraph,
        resources: Resources,
        builder: Builder,
        tap: Callable[[int, int], Value],
        bulk: list[int],
    ) -> None:
        """`tap` gives a signal, less some low bits, as it leaves its `bulk` delay."""
        self.graph, self.resources, self.builder, self.tap, self.bulk = graph, resources, builder, tap, bulk
        self.segments = resources.schedule.segments if resources.schedule else {}
        self.addresses = addresses(graph)
        self.granted = self._grant_dsps() if resources.dsps else set()
        self.taps: list[tuple[int, int]] = []
        self.digits: dict[tuple[int, int], list[Digit]] = {}
        self.sources: dict[int, Value] = {}
        if resources.shift_add:
            self._share_digits()

    def operand(self, signal: int, delay: int, drop: int) -> Value:
        return self.tap(signal, drop).later(delay - self.bulk[signal])

    def terms(self, index: int, op: Dot | Product, channel: int, operands: list[Value]) -> list[Value]:
        """A loadable bias is among them; a frozen one is not."""
        segments = self.segments.get((index, channel), [])
        shared = [
            self._mac(index, op, channel, operands, segment, segment is segments[0]) for segment in segments
        ]
        if isinstance(op, Product):
            dedicated = not self.resources.shift_add or (index, channel, 0) in self.granted
            return shared or multiply(
                self.builder, operands[channel], operands[channel + op.width], dedicated
            )
        weighted = {
            k: (operands[k], int(op.weights[channel, k])) for k in self._unscheduled(index, op, channel)
        }
        if not self.resources.shift_add:
            return shared + constant_products(self.builder, list(weighted.values()))
        granted = [term for k, term in weighted.items() if (index, channel, k) in self.granted]
        return [
            *shared,
            *map(self._digit, self.digits[index, channel]),
            *constant_products(self.builder, granted, 1),
        ]

    def _unscheduled(self, index: int, op: Dot, channel: int) -> list[int]:
        if op.adaptation:
            return []
        taken = {column for segment in self.segments.get((index, channel), ()) for column in segment.columns}
        return [column for column in np.flatnonzero(op.weights[channel]).tolist() if column not in taken]

    def _width(self, signal: int, drop: int) -> int:
        low, high = (int(bound[signal]) >> drop for bound in self.graph.ranges)
        return (high - low).bit_length()

    def _grant_dsps(self) -> set[tuple[int, int, int]]:
        """(op, channel, operand) of the multiplications that would take the most LUTs."""
        savings = []
        for index, op in enumerate(self.graph.ops):
            widths = [self._width(signal, drop) for signal, _, drop in op.operands.tolist()]
            for c in range(op.width):
                if isinstance(op, Product):
                    savings.append((max(widths[c] - 2, 0) * max(widths[c + op.width] - 2, 0), index, c, 0))
                elif isinstance(op, Dot):
                    for k in self._unscheduled(index, op, c):
                        digits = signed_digits(int(op.weights[c, k]))
                        spread = digits[-1][1] - digits[0][1]
                        savings.append(((len(digits) - 1) * widths[k] - spread // 2, index, c, k))
        return {
            (i, c, k)
            for saving, i, c, k in sorted(savings, reverse=True)[: self.resources.dsps]
            if saving > 0
        }

    def _share_digits(self) -> None:
        numbers: dict[tuple[int, int], int] = {}
        for index, op in ((index, op) for index, op in enumerate(self.graph.ops) if isinstance(op, Dot)):
            for channel in range(op.width):
                row = self.digits[index, channel] = []
                for column in self._unscheduled(index, op, channel):
                    if (index, channel, column) not in self.granted:
                        signal, delay, drop = op.operands[column].tolist()
                        source, age = (
                            numbers.setdefault((signal, drop), len(numbers)),
                            delay - self.bulk[signal],
                        )
                        row += [
                            Digit(source, age, shift, sign)
                            for sign, shift in signed_digits(int(op.weights[channel, column]))
                        ]
        self.taps = list(numbers)
        rows, self.pairs = share(
            list(self.digits.values()),
            [self._width(*tap) for tap in self.taps],
            self.graph.producers(np.array([signal for signal, _ in self.taps])).tolist(),
        )
        self.digits = dict(zip(self.digits, rows))

    def _digit(self, digit: Digit) -> Value:
        if digit.source not in self.sources:
            if digit.source < len(self.taps):
                self.sources[digit.source] = self.tap(*self.taps[digit.source])
            else:
                a, b = self.pairs[digit.source - len(self.taps)]
                self.sources[digit.source] = add(self.builder, self._digit(a), self._digit(b), "shared")
        return self.sources[digit.source].later(digit.delay).scaled(digit.shift, digit.sign)

    def _mac(
        self,
        index: int,
        op: Dot | Product,
        channel: int,
        operands: list[Value],
        segment: Segment,
        with_bias: bool,
    ) -> Value:
        def factor(column: int) -> Factor:
            return Factor(operands[column].bits, operands[column].offset < 0)

        def right(column: int) -> Factor | Coefficient:
            if isinstance(op, Product):
                return factor(column + op.width)
            weight = int(op.weights[channel, column])
            if op.loadable and op.loadable.mask[channel, column]:
                return Coefficient(
                    weight, op.loadable.weight_bits, int(self.addresses[index][0][channel, column])
                )
            return Coefficient(weight, abs(weight).bit_length() + 1)

        bias = None
        if with_bias and isinstance(op, Dot) and op.loadable:
            bias = Coefficient(
                int(op.requant.bias[channel]), op.loadable.bias_bits, int(self.addresses[index][1][channel])
            )
        products = tuple((factor(column), right(column)) for column in segment.columns)
        reach = sum(a.reach * b.reach for a, b in products) + (bias.reach if bias else 0)
        word = self.builder.declare("partial", max(2, reach.bit_length() + 1))
        word.mac = Mac(segment.unit, segment.phase, segment.lag, products, bias)
        bits = word.define("mac", tuple(f.bits for pair in products for f in pair if isinstance(f, Factor)))
        return Value(bits, bits.mask, -(1 << word.width - 1))
