"""The netlist's words for an adaptive filter.

A complex product takes three real ones. With x = a + jb and w = c + jd, the three *forms* of the filter are the
sums of c(a + b), of (c + d)b and of (d - c)a. The estimate is the first less the second, plus j times the first
and the third.
"""

from collections import defaultdict
from functools import reduce

from fdgen.analyzer.fixed.adaptation import INPUT_BITS, TAP_BITS
from fdgen.analyzer.fixed.graph import Dot
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.codegen.hardware.arithmetic import Value, add, add_all, twos_complement
from fdgen.codegen.hardware.builder import Builder
from fdgen.codegen.hardware.netlist import Bits, Chain, Word
from fdgen.codegen.hardware.products import Products
from fdgen.codegen.hardware.schedule import MULTIPLIER_CLOCKS

FORMS = ((1, 0), (1, 1), (-1, 1))  # the factors of c and d in each form's weights
_INPUTS = ((1, 1), (0, 1), (1, 0))  # the factors of a and b in its input


def chain_length(taps: int, interval: int) -> int:
    """How many multipliers a form takes."""
    return -(-taps // interval)


class FilterWords:
    def __init__(self, op: Dot, builder: Builder, products: Products, interval: int) -> None:
        assert op.adaptation
        self.op, self.law, self.builder, self.products = op, op.adaptation, builder, products
        # With several samples a clock, the taps that read one lane make a chain of their own.
        phases = defaultdict(list)
        for tap, signal in enumerate(op.operands[: self.law.length, SIGNAL].tolist()):
            phases[signal].append(tap)
        self.forms = [
            add_all(builder, [self._chain(form, taps, interval) for taps in phases.values()])
            for form in range(len(FORMS))
        ]

    def total(self, channel: int) -> Value:
        """The terms are added in this order so that each filter, however early its input, works just in time."""
        law, column = self.law, 2 * self.law.length + channel
        rest = self.products.operand(*self.op.operands[column].tolist())
        offset = self.builder.declare("offset", TAP_BITS)
        bits = offset.define("offset", (), (channel,))
        terms = [
            rest.scaled(int(self.op.requant.shift[channel])),
            Value(bits, bits.mask, -(1 << TAP_BITS - 1)).scaled(law.dc_bits, -1),
            self.forms[1] if channel == 0 else self.forms[2].scaled(0, -1),
            self.forms[0].scaled(0, -1),
        ]
        return reduce(lambda a, b: add(self.builder, a, b), terms)

    def watcher(self, residual: list[Value]) -> Word:
        """It reads I + Q and I - Q for each tap, then the probe and the residual. Nothing reads it."""
        law, probe = self.law, self.products.operand(*self.op.operands[-1].tolist())
        inputs = [
            self._input(tap, (1, factor), law.drop + INPUT_BITS).cut(law.drop)
            for tap in range(law.length)
            for factor in (1, -1)
        ]
        others = [twos_complement(self.builder, "feed", [value]) for value in (probe, *residual)]
        word = self.builder.declare("update", 1)
        word.define("update", (*inputs, *others))
        return word

    def _input(self, tap: int, factors: tuple[int, int], width: int = 0) -> Bits:
        """A sum of that tap's I and Q. It is made once, before the delay line."""
        parts = [self.op.operands[tap + part * self.law.length].tolist() for part in (0, 1)]
        bulk = max(self.products.bulk[signal] for signal, _, _ in parts)
        terms = [
            self.products.operand(signal, bulk, drop).scaled(0, factor)
            for (signal, _, drop), factor in zip(parts, factors)
            if factor
        ]
        return twos_complement(self.builder, "feed", terms, width).later(parts[0][1] - bulk)

    def _chain(self, form: int, taps: list[int], interval: int) -> Value:
        units = chain_length(len(taps), interval)
        args = tuple(self._input(tap, _INPUTS[form]) for tap in taps[::units])
        word = self.builder.declare("filter", args[0].width + TAP_BITS + len(taps).bit_length())
        schedule = self.products.resources.schedule
        gathers = bool(schedule and schedule.gathers) and len(args) > 1 == len({arg.word for arg in args})
        ready = len(args) - 1 + MULTIPLIER_CLOCKS + (interval > 1)  # when folded, a register keeps the result
        word.chain = Chain(form, tuple(taps), units, ready // interval, gathers)
        bits = word.define("filter", args)
        return Value(bits, bits.mask, -(1 << word.width - 1))
