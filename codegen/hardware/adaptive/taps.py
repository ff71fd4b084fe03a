"""Moving the taps, one real value at a time, and lining them up for the filter."""

from functools import cached_property

from fdgen.analyzer.fixed.adaptation import OCTAVES, TAP_BITS, TAP_FRACTION, UNITY_OCTAVE, Adaptation
from fdgen.codegen.hardware.adaptive.correlator import Correlator
from fdgen.codegen.hardware.adaptive.steering import Steering
from fdgen.codegen.hardware.adaptive.whitener import Whitener
from fdgen.codegen.hardware.adaptive.words import FORMS
from fdgen.codegen.hardware.cells import RESET, Memory
from fdgen.codegen.hardware.flow import TICK
from fdgen.codegen.hardware.logic import Expr, any_bit, concat, literal, repeat
from fdgen.codegen.hardware.sketch import Sketch, sign, signed

_FINE_BITS = TAP_BITS + TAP_FRACTION


class Taps:
    """`memory` holds each part of each tap, with its fraction.

    `forms` show the weights of tap `number` in a clock in which `is_whole` is set. `offset` is the next DC offset.
    """

    def __init__(
        self, law: Adaptation, correlator: Correlator, whitener: Whitener, steering: Steering, layer: str
    ) -> None:
        note = (
            "Each tap takes its step, unless that would leave its range. Then it is made ready for each form."
        )
        self.law, self.correlator, self.sketch = law, correlator, Sketch("taps", note, layer, TICK)
        sketch = self.sketch
        ready, index = sketch.delays("ready", whitener.is_ready, 5), steering.index
        indices = [index]
        for age in range(1, 6):
            indices.append(sketch.register(f"index{age}", indices[-1]))
        new = sketch.net("new", _FINE_BITS)
        self.memory = Memory(
            sketch.net("memory", _FINE_BITS), 1 << index.width, indices[4], new, TICK & ready[4]
        )
        sketch.add(self.memory)
        step = self._shifted(whitener.direction, steering.octave)
        old = sketch.register("old", sketch.wire("read", self.memory.read(indices[1])))
        # The step's lowest bit is a half, which rounds.
        total = sketch.wire("total", concat(signed(old, step.width - 1), literal(1, 1)) + step, "adder")
        moved, unmoved = (
            sketch.register("moved", total.part(1, step.width - 1)),
            sketch.register("unmoved", old),
        )
        high = moved.part(_FINE_BITS - 1, moved.width - _FINE_BITS + 1)
        is_least = moved.part(TAP_FRACTION, TAP_BITS).equals(1 << TAP_BITS - 1)
        stays = ~steering.moves | any_bit(high ^ repeat(sign(moved), high.width)) | is_least
        calibrated = sketch.rom("calibrated", TAP_BITS, indices[3], law.taps.ravel().tolist())
        cases = [
            (correlator.is_restoring, concat(calibrated, literal(1 << TAP_FRACTION - 1, TAP_FRACTION))),
            (sketch.wire("stays", stays, "control"), unmoved),
        ]
        sketch.register("new", sketch.choice("chosen", cases, moved.part(0, _FINE_BITS)))
        # The DC offset comes last, and so stays in these two.
        im = sketch.register("coming_im", new.part(TAP_FRACTION, TAP_BITS), ready[4])
        re = sketch.register("coming_re", im, ready[4])
        is_whole = ready[5] & indices[5].part(0) & indices[5].below(2 * law.length)
        self.is_whole, self.offset = sketch.wire("is_whole", is_whole, "control"), (re, im)
        self.number = indices[5].part(1, index.width - 1)
        wide_re, wide_im = (signed(part, TAP_BITS + 1) for part in (re, im))
        self.forms = [
            re,
            sketch.wire("sum", wide_re + wide_im, "adder"),
            sketch.wire("rise", wide_im - wide_re, "adder"),
        ]

    def calibrated(self, form: int, tap: int) -> int:
        return int(self.law.taps[tap] @ FORMS[form])

    @cached_property
    def coming(self) -> list[list[Expr]]:
        """By form and tap, a queue of registers with the weights for the next block. A reset leaves the calibrated."""
        queues = []
        for form, value in enumerate(self.forms):
            queue = []
            for tap in reversed(range(self.law.length)):
                rest = self.calibrated(form, tap)
                queue.append(
                    value := self.sketch.register(f"coming{form}_{tap}", value, self.is_whole, RESET, rest)
                )
            queues.append(queue[::-1])
        return queues

    @cached_property
    def bank(self) -> Expr:
        """Instead of queues, memories may hold the weights of even and odd blocks. This bank is the next block's."""
        sketch = self.correlator.sketch
        return sketch.register("bank", ~sketch.net("bank"), self.correlator.ends, RESET, 1)

    def _shifted(self, direction: Expr, octave: Expr) -> Expr:
        """direction * 2^(octave - UNITY_OCTAVE) with one bit of fraction, two clocks later."""
        sketch = self.sketch
        value = sketch.wire("raised", concat(direction, literal(0, OCTAVES - UNITY_OCTAVE)))
        for low, bits in ((3, 2), (1, 2), (0, 1)):
            shifts = [number << low for number in reversed(range(1 << bits))]
            options = [concat(repeat(sign(value), n), value.part(n, value.width - n)) for n in shifts]
            value = sketch.pick(f"shifted{low}", sketch.wire(f"amount{low}", octave.part(low, bits)), options)
            if low != 1:
                value = sketch.register(f"step{low}", value)
        return value
