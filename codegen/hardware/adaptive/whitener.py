"""The product of a whitening matrix and the gradient, one real value at a time.

A row of multipliers works as a systolic chain, each on its own few taps and a clock behind the one before it.
A complex row takes four clocks for each of those taps: re * re, less im * im; and then im * re, and re * im.
"""

import numpy as np

from fdgen.analyzer.fixed.adaptation import Adaptation
from fdgen.codegen.hardware.adaptive.correlator import Correlator
from fdgen.codegen.hardware.adaptive.levels import LEVEL_BITS, level_of
from fdgen.codegen.hardware.cells import RESET
from fdgen.codegen.hardware.flow import TICK
from fdgen.codegen.hardware.logic import Expr, concat, less, literal, repeat
from fdgen.codegen.hardware.sketch import Sketch, sign

SUM_BITS = 32
_CHOOSING = 5  # clocks from a block's end until its whitener is known
_AROUND = 19  # clocks of a pass beyond the multipliers' own: to choose, to fill the pipeline, to store taps


def taps_each(law: Adaptation, clocks: int) -> int | None:
    """The most taps, a power of two, that a multiplier can take if a pass is to end within so many clocks."""
    size = len(law.taps)
    options = (1 << n for n in reversed(range((size - 1).bit_length() + 1)))
    return next((each for each in options if 4 * each * size + -(-size // each) + _AROUND <= clocks), None)


class Whitener:
    """`direction` holds the next value of the product for a clock in which `is_ready` is set."""

    def __init__(self, law: Adaptation, correlator: Correlator, each: int, layer: str) -> None:
        self.law, self.each, self.lanes = law, each, -(-len(law.taps) // each)
        note = f"The whitened gradient. Each of {self.lanes} multipliers takes {each} of the taps."
        self.sketch = sketch = Sketch("whitener", note, layer, TICK)
        self.sent = level_of(sketch, "sent", correlator.sent)
        self.choice = self._choose(correlator)
        self.starts = sketch.delays("starts", correlator.has_ended, _CHOOSING, rest=1)[-1]
        tap_bits, row_bits = each.bit_length() - 1, (len(law.taps) - 1).bit_length()
        runs = sketch.net("runs")
        turn = sketch.counter("turn", row_bits + tap_bits + 2, runs, self.starts)
        goes_on = sketch.wire("goes_on", ~turn.equals(4 * each * len(law.taps) - 1), "control")
        sketch.register("runs", goes_on, runs, self.starts, 1)
        column, half = turn.part(0, tap_bits + 1), turn.part(tap_bits + 1)
        taps = [turn.part(1, tap_bits)] if tap_bits else []
        place = sketch.wire(
            "place0", concat(turn.part(tap_bits + 2, row_bits), *taps, half ^ turn.part(0), turn.part(0))
        )
        total = self._chain(place, correlator.gradient, row_bits)
        clocks = self.lanes + 2
        valid = sketch.delays("valid", runs & ~self.starts, clocks)[-1]
        last = sketch.delays("last", column.equals(2 * each - 1), clocks, None)[-1]
        negates = sketch.delays("negates", ~half & turn.part(0), clocks, None)[-1]
        carried = sketch.net("carried", SUM_BITS)
        # The lowest bit only makes the carry that completes a negation.
        both = concat(carried, literal(1, 1)) + concat(total ^ repeat(negates, SUM_BITS), negates)
        summed = sketch.wire("sum", both, "adder").part(1, SUM_BITS)
        sketch.register("carried", summed, reset=sketch.wire("clears", TICK & (last | ~valid), "control"))
        self.direction = sketch.register("direction", summed)
        self.is_ready = sketch.register("is_ready", valid & last, reset=RESET)

    def _choose(self, correlator: Correlator) -> Expr:
        sketch, width = self.sketch, (len(self.law.limits)).bit_length()
        excess = sketch.register("excess", level_of(sketch, "rejected", correlator.rejected) - self.sent)
        ordered = sketch.wire("ordered", concat(~sign(excess), excess.part(0, LEVEL_BITS - 1)))
        cases = [
            (ordered.below(int(limit) + (1 << LEVEL_BITS - 1)), literal(number, width))
            for number, limit in enumerate(self.law.limits)
        ]
        now = sketch.register("now", sketch.choice("by_level", cases, literal(len(cases), width), "control"))
        earlier = correlator.sketch.register("earlier_choice", now, correlator.ends, RESET)
        return sketch.register("choice", sketch.choice("stronger", [(less(earlier, now), earlier)], now))

    def _chain(self, place: Expr, gradient: list[Expr], row_bits: int) -> Expr:
        """`place` is the row, the tap, the matrix's part and the gradient's part."""
        sketch, each, law = self.sketch, self.each, self.law
        padded = np.zeros((len(law.whiteners), 1 << row_bits, self.lanes * each, 2), np.int64)
        padded[:, : len(law.taps), : len(law.taps)] = law.whiteners
        total = literal(0, SUM_BITS)
        for lane in range(self.lanes):
            own, taps = (
                gradient[2 * each * lane :][: 2 * each],
                [place.part(2, each.bit_length() - 1)] if each > 1 else [],
            )
            own += own[-2:] * (each - len(own) // 2)  # the matrix is zero there
            column = sketch.wire(f"column{lane}", concat(*taps, place.part(0)))
            left = sketch.register(f"left{lane}", sketch.pick(f"picked{lane}", column, own), priced_as="")
            entries = padded[:, :, each * lane : each * (lane + 1)].ravel()
            address = sketch.wire(f"address{lane}", concat(self.choice, place.part(1, place.width - 1)))
            entry = sketch.rom(
                f"entry{lane}", int(np.abs(entries).max()).bit_length() + 1, address, entries.tolist()
            )
            right = sketch.register(f"right{lane}", entry, priced_as="")
            added = sketch.product(f"product{lane}", left, right, SUM_BITS)
            if lane:
                added = sketch.wire(f"added{lane}", added + total, "cascade")
            total = sketch.register(f"sum{lane}", added, priced_as="running_sum")
            if lane < self.lanes - 1:
                place = sketch.register(f"place{lane + 1}", place)
        return total
