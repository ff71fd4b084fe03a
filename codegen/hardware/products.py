"""The terms of each channel's sum, by whichever means each product gets: adders, a DSP block or a shared one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product
from fdgen.analyzer.fixed.image import addresses
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL
from fdgen.analyzer.quantise.rounding import signed_digits
from fdgen.codegen.hardware.arithmetic import Value, add, add_all, constant_products, multiply
from fdgen.codegen.hardware.builder import Builder
from fdgen.codegen.hardware.netlist import Bits, Coefficient, Factor, Finish, Mac
from fdgen.codegen.hardware.pipeline import DEFAULT_DEPTH
from fdgen.codegen.hardware.schedule import Schedule, Segment, adaptive_ops
from fdgen.codegen.hardware.sharing import ADDER_PRICES, COUNTER_PRICES, Digit, share

MEMORY_DELAY = 32  # a bulk delay this long goes into a memory rather than registers


def bulk_delays(graph: FixedGraph) -> list[int]:
    """For each signal, the delay that all its readers share, if that is long."""
    operands = np.concatenate([op.operands for op in graph.ops])
    bulk = np.full(graph.signal_count, np.iinfo(np.int32).max)
    np.minimum.at(bulk, operands[:, SIGNAL], operands[:, DELAY])
    return np.where(bulk < MEMORY_DELAY, 0, bulk).tolist()


@dataclass(frozen=True)
class Resources:
    """How the products that the schedule leaves are built."""

    shift_add: bool = True  # otherwise each is written as `*` and left to the synthesis tool
    dsps: int = 0  # with shift_add: how many of the costliest get a DSP block
    schedule: Schedule | None = None
    counters: bool = False  # with shift_add: the LUTs of an adder have room for a counter (see `heap`)
    depth: float = DEFAULT_DEPTH  # of the pipeline that will follow


class Products:
    def __init__(
        self,
        graph: FixedGraph,
        resources: Resources,
        builder: Builder,
        tap: Callable[[int, int], Value],
    ) -> None:
        """`tap` gives a signal, less some low bits, as it leaves its bulk delay.

        DSP blocks and common sums are chosen for one sample. Every lane of an unrolled graph then gets the same,
        and reads a common sum of an earlier sample from the lane that made it.
        """
        self.unrolling, self.lanes, self.graph = graph.unrolling, graph.lanes, graph.source
        self.resources, self.builder, self.tap = resources, builder, tap
        self.bulk, self._source_bulk = bulk_delays(graph), bulk_delays(self.graph)
        self.segments = resources.schedule.segments if resources.schedule else {}
        self.jobs = resources.schedule.jobs if resources.schedule else {}
        self.addresses = addresses(graph)
        self.granted = self._grant_dsps() if resources.dsps else set()
        self._with_dsps = {(index, channel) for index, channel, _ in self.granted}
        self.taps: list[tuple[int, int]] = []
        self.digits: dict[tuple[int, int], list[Digit]] = {}
        self.sources: dict[tuple[int, int], Value] = {}  # by number and lane
        if resources.shift_add:
            self._share_digits()

    def operand(self, signal: int, delay: int, drop: int) -> Value:
        return self.tap(signal, drop).later(delay - self.bulk[signal])

    def terms(self, index: int, op: Dot | Product, channel: int, operands: list[Value]) -> list[Value]:
        """A loadable bias is among them; a frozen one is not. Nor is a product that `is_in_logic`."""
        shared = [] if (index, channel) in self.jobs else self._partial_sums(index, op, channel, operands)
        index, lane = divmod(index, self.lanes)
        if isinstance(op, Product):
            if shared or self.is_in_logic(index * self.lanes + lane, channel):
                return shared
            return multiply(self.builder, operands[channel], operands[channel + op.width], True)
        weighted = {
            k: (operands[k], int(op.weights[channel, k])) for k in self._unscheduled(index, op, channel)
        }
        if not self.resources.shift_add:
            return shared + constant_products(self.builder, list(weighted.values()))
        granted = [term for k, term in weighted.items() if (index, channel, k) in self.granted]
        return [
            *shared,
            *(self._digit(digit, lane) for digit in self.digits[index, channel]),
            *constant_products(self.builder, granted, 1),
        ]

    def is_in_logic(self, index: int, channel: int) -> bool:
        """Whether no multiplier has a part in this channel."""
        has_multiplier = (index, channel) in self.segments or (
            index // self.lanes,
            channel,
        ) in self._with_dsps
        return self.resources.shift_add and not has_multiplier

    def _unscheduled(self, index: int, op: Dot, channel: int) -> list[int]:
        if op.adaptation:
            return []
        segments = self.segments.get((index * self.lanes, channel), ())
        taken = {column for segment in segments for column in segment.columns}
        return [column for column in np.flatnonzero(op.weights[channel]).tolist() if column not in taken]

    def _width(self, signal: int, drop: int) -> int:
        low, high = (int(bound[signal]) >> drop for bound in self.graph.ranges)
        return (high - low).bit_length()

    def _grant_dsps(self) -> set[tuple[int, int, int]]:
        """(op, channel, operand) of the multiplications that would take the most LUTs."""
        savings = []
        for index, op in enumerate(self.graph.ops):
            if index in adaptive_ops(self.graph):
                continue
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
            for saving, i, c, k in sorted(savings, reverse=True)[: self.resources.dsps // self.lanes]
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
                            delay - self._source_bulk[signal],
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
            COUNTER_PRICES if self.resources.counters else ADDER_PRICES,
        )
        self.digits = dict(zip(self.digits, rows))

    def _digit(self, digit: Digit, lane: int) -> Value:
        clocks, lane = divmod(lane - digit.delay, self.lanes)
        if (key := (digit.source, lane)) not in self.sources:
            if digit.source < len(self.taps):
                signal, drop = self.taps[digit.source]
                row = np.array([[signal, self._source_bulk[signal], drop]])
                (operand,) = (self.unrolling.operands(row, lane) if self.unrolling else row).tolist()
                self.sources[key] = self.operand(*operand)
            else:
                a, b = (self._digit(part, lane) for part in self.pairs[digit.source - len(self.taps)])
                self.sources[key] = add(self.builder, a, b, "shared")
        return self.sources[key].later(-clocks).scaled(digit.shift, digit.sign)

    def finished(
        self, index: int, op: Dot | Product, channel: int, operands: list[Value], reach: int, signal: Value
    ) -> Bits:
        """A neuron that has a job, held as `signal` is. Its total is no larger than `reach`."""
        assert self.resources.schedule
        job, segments = (
            self.jobs[index, channel],
            sorted(self.segments[index, channel], key=lambda s: s.ready),
        )
        # It waits for the operands of the whole op, so that all its neurons read the same registers.
        columns = {
            k for c in range(op.width) for one in self.segments.get((index, c), ()) for k in one.columns
        }
        args = [v.bits for k, v in enumerate(operands) if k in columns or isinstance(op, Product)]
        rest = None
        if isinstance(op, Dot) and self._unscheduled(index, op, channel):
            total = add_all(self.builder, self.terms(index, op, channel, operands)).with_sign(1)
            width = (abs(total.offset) + (total.top << total.shift)).bit_length() + 1
            rest = self.builder.sum("rest", width, [(total.bits, 1 << total.shift)], total.offset), width
            args.append(rest[0])
        word = self.builder.declare("result", signal.bits.width, -signal.offset)
        macs = tuple(self._mac(index, op, channel, operands, segment) for segment in segments)
        lag, bias = job.ready // self.resources.schedule.interval, self._bias(index, op, channel)
        word.finish = Finish(job, lag, op, channel, macs, rest, bias, reach.bit_length() + 1)
        return word.define("finish", tuple(args))

    def _partial_sums(
        self, index: int, op: Dot | Product, channel: int, operands: list[Value]
    ) -> list[Value]:
        sums: list[Value] = []
        for segment in self.segments.get((index, channel), ()):
            mac = self._mac(index, op, channel, operands, segment)
            if not sums and isinstance(op, Dot) and op.loadable:
                bias = self._bias(index, op, channel)
                reach = sum(a.reach * b.reach for a, b in mac.products) + bias.reach
                mac = replace(mac, bias=bias, width=reach.bit_length() + 1)
            word = self.builder.declare("partial", mac.width)
            word.mac = mac
            bits = word.define(
                "mac", tuple(f.bits for pair in mac.products for f in pair if isinstance(f, Factor))
            )
            sums.append(Value(bits, bits.mask, -(1 << word.width - 1)))
        return sums

    def _bias(self, index: int, op: Dot | Product, channel: int) -> Coefficient:
        value = int(op.requant.bias[channel])
        if isinstance(op, Dot) and op.loadable:
            return Coefficient(value, op.loadable.bias_bits, int(self.addresses[index][1][channel]))
        return Coefficient(value, abs(value).bit_length() + 1)

    def _mac(
        self, index: int, op: Dot | Product, channel: int, operands: list[Value], segment: Segment
    ) -> Mac:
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

        assert self.resources.schedule
        products = tuple((factor(column), right(column)) for column in segment.columns)
        width = max(2, sum(a.reach * b.reach for a, b in products).bit_length() + 1)
        lag = segment.ready // self.resources.schedule.interval
        return Mac(
            segment.unit, segment.phase, segment.pace, segment.ready, lag, products, segment.buses, width
        )
