"""From a fixed graph to a netlist."""

from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import Argmax, Dot, FixedGraph, Product, Table, adapts, total_bounds
from fdgen.analyzer.fixed.wiring import DROP, SIGNAL
from fdgen.codegen.hardware.adaptive.words import FilterWords
from fdgen.codegen.hardware.arithmetic import (
    Value,
    add_all,
    clamped,
    known,
    multiply,
    rounded,
    signed_size,
    total_bits,
)
from fdgen.codegen.hardware.builder import Builder
from fdgen.codegen.hardware.heap import Heap
from fdgen.codegen.hardware.netlist import Bits, Netlist, Word, constant, joined
from fdgen.codegen.hardware.products import Products, Resources, bulk_delays

_FEEDBACK_LEVELS = 8  # enough for the other terms of a loop to be added up
# Adders a stage. A deeper stage asks for low latency, so it gets no register that only saves LUTs.
_SHALLOW = 3


def build_netlist(graph: FixedGraph, resources: Resources) -> Netlist:
    return _Lowering(graph, resources).run()


def _only_rounds(terms: list[Value], bias: int, shift: int, bounds: tuple[int, int], result: Value) -> bool:
    """Whether a neuron is one plain term, rounded to nearest, that saturates only where its bits would overflow."""
    if len(terms) != 1 or 2 * bias != 1 << shift:
        return False
    (term,), width = terms, result.bits.width
    is_plain = (term.sign, term.shift, term.bits.width, term.offset) == (
        1,
        0,
        width + shift,
        result.offset << shift,
    )
    return is_plain and bounds == (result.offset, result.offset + result.bits.mask)


class _Lowering:
    def __init__(self, graph: FixedGraph, resources: Resources) -> None:
        self.graph, self.resources, self.builder = graph, resources, Builder()
        operands = np.concatenate([op.operands for op in graph.ops])
        drops = np.zeros(graph.signal_count, int)
        np.maximum.at(drops, operands[:, SIGNAL], operands[:, DROP])
        self.bulk = bulk_delays(graph)
        # Declared up front, because feedback reads a signal before it is defined.
        self.signals = [
            self._declare(*format) for format in zip(*(v.tolist() for v in (*graph.ranges, drops)))
        ]
        self.interval = resources.schedule.interval if resources.schedule else 1
        self.arrivals: dict[Word, float] = {}  # of the signals that the current op has made
        self.watcher: Word | None = None
        self.products = Products(graph, resources, self.builder, self._tap)

    def run(self) -> Netlist:
        for number, port in enumerate(self.graph.inputs):
            self.builder.start_op(port.name)
            for position, signal in enumerate(port.signals):
                self.builder.start_neuron(signal)
                raw = self.builder.make("in", "input", 16, (), (number, position))
                self._define(signal, "sum", (raw,), (1 << 15, 1))
        for index, op in enumerate(self.graph.ops):
            self.builder.start_op(op.layer)
            if index in self.graph.phases[1][:1]:
                self._expect_feedback(index)
            if isinstance(op, Argmax):
                self._argmax(op, int(self.graph.starts[index]))
            else:
                self._arithmetic(index, op)
            for word, arrival in self.arrivals.items():
                word.arrival = arrival
            self.arrivals.clear()
        return Netlist(
            self.graph,
            tuple(map(self._word, range(len(self.signals)))),
            tuple(tuple(map(self._output, port.signals)) for port in self.graph.outputs),
            self.interval,
            self.watcher,
        )

    def _expect_feedback(self, first: int) -> None:
        """It counts as late, so that a loop's other terms are added up before the loop, where they can be pipelined."""
        start = int(self.graph.starts[first])
        late = max(self._word(signal).arrival for signal in range(start)) + _FEEDBACK_LEVELS
        for signal in range(start, len(self.signals)):
            self._word(signal).arrival = late

    def _declare(self, low: int, high: int, drop: int = 0) -> Value:
        """A signed value is stored with its top bit inverted, which makes it unsigned."""
        offset = -(1 << max((-low - 1).bit_length(), high.bit_length(), drop)) if low < 0 else 0
        width = max(1, (high - offset).bit_length())
        return Value(Word("", "signal", 0, self.builder.group, width, -offset).bits, high - offset, offset)

    def _word(self, signal: int) -> Word:
        word = self.signals[signal].bits.word
        assert word is not None
        return word

    def _define(self, signal: int, op: str, args: tuple[Bits, ...], numbers: tuple[int, ...] = ()) -> None:
        word, group = self._word(signal), self.builder.group
        word.name, word.serial, word.group = group.name, self.builder.serial(), group
        expected = word.arrival
        word.define(op, args, numbers)
        # The op's other neurons read it only as feedback, which reaches them all at once.
        self.arrivals[word], word.arrival = word.arrival, expected

    def _tap(self, signal: int, drop: int) -> Value:
        """The signal after its bulk delay."""
        value, bulk = self.signals[signal], self.bulk[signal]
        if bulk:
            bits = value.bits.later(1)  # a register first, so that a buffer may close a feedback loop
            value = replace(
                value,
                bits=self.builder.make("delayed", "buffer", bits.width, (bits,), (bulk - 1,), bits.rest),
            )
        return value.dropped(drop)

    def _arithmetic(self, index: int, op: Dot | Product) -> None:
        operands = [self.products.operand(*operand) for operand in op.operands.tolist()]
        totals = total_bounds(op, *self.graph.ranges)
        assert totals is not None
        is_loadable = isinstance(op, Dot) and op.loadable is not None
        table = op.table if isinstance(op, Dot) else None
        adaptive = FilterWords(op, self.builder, self.products, self.interval) if adapts(op) else None
        for channel, (least, greatest) in enumerate(zip(*(total.tolist() for total in totals))):
            signal = int(self.graph.starts[index]) + channel
            self.builder.start_neuron(signal)
            if (index, channel) in self.products.jobs:
                reach, held = max(-least, greatest), self.signals[signal]
                bits = self.products.finished(index, op, channel, operands, reach, held)
                self._define(signal, "select", (bits,))
                continue
            bias, shift, low, high = (int(values[channel]) for values in vars(op.requant).values())
            origin, width = (
                (0, max(1, high.bit_length()))
                if table
                else (self.signals[signal].offset, self.signals[signal].bits.width)
            )
            base = origin << shift
            terms = (
                [adaptive.total(channel)] if adaptive else self.products.terms(index, op, channel, operands)
            )
            in_logic = not adaptive and self.products.is_in_logic(index, channel)
            if in_logic and not table and _only_rounds(terms, bias, shift, (low, high), self.signals[signal]):
                self._define(signal, "select", (rounded(self.builder, terms[0], shift),))
                continue
            factors = None
            if in_logic and isinstance(op, Product):
                factors = operands[channel], operands[channel + op.width]
            terms.append(known(bias * (not is_loadable) - base))
            codes = least - base >> shift, greatest - base >> shift
            code = self._total(terms, factors, in_logic, shift, signed_size(codes))
            choices = clamped(self.builder, code, codes, (low - origin, high - origin), width)
            if table:
                self._look_up(table, channel, self.builder.make("code", "select", width, choices), signal)
            else:
                self._define(signal, "select", choices)
                if len(choices) > 1 and index not in self.graph.phases[1]:
                    self._register_clamp(self._word(signal))
        if adaptive and op is self.graph.ops[-1]:
            self.watcher = adaptive.watcher(self.signals[-2:])

    def _register_clamp(self, word: Word) -> None:
        """Lacking a register after a clamp, synthesis copies its logic into each counter that reads it."""
        if self.resources.counters and (depth := max(1, int(self.resources.depth))) <= _SHALLOW:
            word.ends_stage = True
            self.arrivals[word] += -int(self.arrivals[word]) % depth

    def _look_up(self, table: Table, channel: int, code: Bits, signal: int) -> None:
        bits, result = int(table.fraction_bits[channel]), self.signals[signal]
        address = code.cut(bits)

        def rom(role: str, values: Array, form: Value) -> Value:
            entries = values[np.minimum(np.arange(1 << address.width), len(values) - 1)] - form.offset
            return replace(
                form,
                bits=self.builder.make(role, "rom", form.bits.width, (address,), tuple(entries.tolist())),
            )

        value, slope = rom("base", table.base[channel], result), table.slope[channel]
        if not bits or not slope.any():
            return self._define(signal, "select", (value.bits,))
        fraction = code.cut(0, bits)
        rise = rom("slope", slope, self._declare(min(int(slope.min()), 0), max(int(slope.max()), 0)))
        terms, factors = [replace(value, offset=0).scaled(bits)], (rise, Value(fraction, fraction.mask))
        if not (in_logic := self.resources.shift_add):
            terms = [*multiply(self.builder, *factors, True), *terms]
        total = self._total(
            terms, factors if in_logic else None, in_logic, bits, signed_size((0, result.top))
        )
        self._define(signal, "select", (total,))

    def _total(
        self, terms: list[Value], factors: tuple[Value, Value] | None, in_logic: bool, shift: int, size: int
    ) -> Bits:
        """So many bits of (the terms + the product of any factors) >> shift.

        A sum of what multipliers give takes plain adders, which a DSP block may hold.
        """
        builder, resources = self.builder, self.resources
        if in_logic and resources.counters:
            row = Heap(builder, shift + size, resources.depth).total(terms, factors)
            return builder.join("total", joined(row[shift:]))
        terms = [*(multiply(builder, *factors, False) if factors else ()), *terms]
        return total_bits(builder, add_all(builder, terms), shift + size).cut(shift)

    def _argmax(self, op: Argmax, signal: int) -> None:
        self.builder.start_neuron(signal)
        values = [self.products.operand(*operand) for operand in op.operands.tolist()]
        origin = min(value.offset for value in values)
        width = max(1, max(value.top + value.offset - origin for value in values).bit_length())
        field = [
            (self.builder.sum("score", width, [(v.bits, 1)], v.offset - origin), constant(n))
            for n, v in enumerate(values)
        ]
        while len(field) > 1:
            winners = []
            for first, second in zip(field[0::2], field[1::2]):
                beats = self.builder.less("beats", first[0], second[0])
                score, position = (
                    self.builder.make(role, "select", max(a.width, b.width), (beats, b, a))
                    for role, a, b in zip(("best", "position"), first, second)
                )
                winners.append((score, position))
            field = winners + field[2 * len(winners) :]
        self._define(signal, "select", (field[0][1],))

    def _output(self, signal: int) -> Word:
        value = self.signals[signal]
        self.builder.group = self._word(signal).group
        word = self.builder.declare("out", 16)
        word.define("sum", (value.bits,), (value.offset % (1 << 16), 1))
        return word
