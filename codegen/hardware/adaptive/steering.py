"""The variable step of an update."""

from fdgen.analyzer.fixed import adaptation as rules
from fdgen.analyzer.fixed.adaptation import GRADIENT_BITS, OCTAVE_BITS, STEP_FRACTION, Adaptation
from fdgen.codegen.hardware.adaptive.correlator import Correlator
from fdgen.codegen.hardware.adaptive.levels import LEVEL_BITS, extreme, level_of
from fdgen.codegen.hardware.adaptive.whitener import SUM_BITS, Whitener
from fdgen.codegen.hardware.cells import RESET, Memory
from fdgen.codegen.hardware.flow import TICK
from fdgen.codegen.hardware.logic import Expr, any_bit, concat, literal, repeat, widened
from fdgen.codegen.hardware.sketch import Sketch, magnitude, sign, signed

_STEP_BITS = OCTAVE_BITS + STEP_FRACTION + 3  # two's complement, with room for differences
_TREND_BITS = 11
_OWN_LEVEL, _SETTLED = 7, 15  # clocks after the last direction: that level passes; the new step is known


class Steering:
    """`octave` and `moves` hold through a pass. `index` numbers the value of the direction that is ready."""

    def __init__(self, law: Adaptation, correlator: Correlator, whitener: Whitener, layer: str) -> None:
        note = "The step. It follows how well the direction agrees with the gradient of two updates ago."
        self.law, self.sketch = law, Sketch("steering", note, layer, TICK)
        sketch, count = self.sketch, law.taps.size
        holds = correlator.is_frozen | correlator.is_restoring | whitener.sent.below(law.idle_level)
        self.moves = sketch.register("moves", ~holds, reset=RESET)
        self.index = sketch.counter("index", (count - 1).bit_length(), whitener.is_ready, whitener.starts)
        finished = sketch.delays("finished", whitener.is_ready & self.index.equals(count - 1), _SETTLED)
        latest = self._products(correlator, whitener)
        level = level_of(
            sketch, "latest", sketch.register("size", sketch.wire("magnitude", magnitude(latest), "mux"))
        )
        own = sketch.register("own_level", level, finished[_OWN_LEVEL])
        agreement, nudge = self._agreement(own - level, sign(latest))
        step, trend = sketch.net("step", OCTAVE_BITS + STEP_FRACTION), sketch.net("trend", _TREND_BITS)
        is_calm = sign(sketch.wire("to_surge", trend - literal(rules.SURGE_TREND, _TREND_BITS), "compare"))
        surge = sketch.choice(
            "surge", [(is_calm, literal(0, _STEP_BITS))], literal(rules.SURGE, _STEP_BITS), ""
        )
        surged = sketch.register(
            "surged", sketch.wire("with_surge", widened(step, _STEP_BITS) + surge, "adder")
        )
        nudged = sketch.register(
            "nudged", sketch.wire("with_nudge", surged + signed(nudge, _STEP_BITS), "adder")
        )
        capped = extreme(sketch, "capped", nudged, self._highest(correlator, whitener, own))
        bounded = extreme(
            sketch, "bounded", capped, literal(law.least_octave << STEP_FRACTION, _STEP_BITS), True
        )
        fading = sketch.wire("fading", trend.part(rules.TREND_SHIFT, _TREND_BITS - rules.TREND_SHIFT))
        faded = sketch.register(
            "faded", sketch.wire("less_fading", trend - signed(fading, _TREND_BITS), "adder")
        )
        when, restarts = finished[-1] & self.moves, RESET | correlator.is_restoring
        following = sketch.wire("next_step", bounded.part(0, step.width))
        sketch.register("step", following, when, restarts, law.first_octave << STEP_FRACTION)
        sketch.register(
            "trend",
            sketch.wire("next_trend", faded + signed(agreement, _TREND_BITS), "adder"),
            when,
            restarts,
        )
        fixed = correlator.fixed_octave
        chosen = sketch.choice(
            "fixed_or_not", [(any_bit(fixed), fixed)], step.part(STEP_FRACTION, OCTAVE_BITS)
        )
        self.octave = sketch.register("octave", chosen)

    def _products(self, correlator: Correlator, whitener: Whitener) -> Expr:
        """The sums of direction * gradient and of direction * older gradient, which take turns on one multiplier."""
        sketch, bits, direction = self.sketch, rules.DIRECTION_BITS, whitener.direction
        ready, top = sketch.delays("ready", whitener.is_ready, 4), rules.DIRECTION_DROP + bits - 1
        high, negative = direction.part(top, SUM_BITS - top), sign(direction)
        is_over = any_bit(high ^ repeat(negative, high.width))
        limit = concat(negative, repeat(~negative, bits - 2))
        held = sketch.choice("held", [(is_over, limit)], direction.part(rules.DIRECTION_DROP + 1, bits - 1))
        coarse = sketch.register("coarse", concat(held, literal(1, 1)), ready[0])
        gradient = sketch.register(
            "gradient", sketch.pick("picked", self.index, correlator.gradient), ready[0]
        )
        index, past = (
            sketch.register("past_index", self.index, ready[0]),
            sketch.net("past", 2 * GRADIENT_BITS),
        )
        kept = sketch.wire(
            "kept", concat(past.part(0, GRADIENT_BITS), gradient) & repeat(self.moves, past.width)
        )
        writes = TICK & ready[1] & (self.moves | correlator.is_restoring)
        memory = Memory(sketch.net("gradients", past.width), 1 << index.width, index, kept, writes)
        sketch.add(memory)
        sketch.register("past", sketch.wire("read", memory.read(self.index)), ready[0])
        turn = sketch.choice("turn", [(ready[1], gradient)], past.part(GRADIENT_BITS, GRADIENT_BITS))
        left, right = (
            sketch.register(role, x, priced_as="") for role, x in (("left", turn), ("right", coarse))
        )
        width = GRADIENT_BITS + bits + index.width
        added = sketch.wire(
            "added", sketch.product("product", left, right, width) + sketch.net("other", width), "adder"
        )
        latest = sketch.register("latest", added, ready[3] | ready[4], whitener.starts)
        sketch.register("other", latest, ready[3] | ready[4], whitener.starts)
        return latest

    def _agreement(self, gap: Expr, is_negative: Expr) -> tuple[Expr, Expr]:
        """The agreement, and what the step gains by it."""
        sketch, bits = self.sketch, (len(rules.AGREEMENTS) - 1).bit_length()
        gap = sketch.register("gap", sketch.wire("level_gap", gap, "adder"))
        cases = [
            (sign(gap), literal(0, bits)),
            (any_bit(gap.part(bits, LEVEL_BITS - bits)), literal(-1, bits)),
        ]
        address = sketch.wire("entry", concat(is_negative, sketch.choice("near", cases, gap.part(0, bits))))
        columns = zip(*(rules.agreement(n, negative) for negative in (False, True) for n in range(1 << bits)))
        agreement, nudge = (
            sketch.register(role, sketch.rom(f"{role}_entry", 8, address, list(entries)))
            for role, entries in zip(("agreement", "nudge"), columns)
        )
        return agreement, nudge

    def _highest(self, correlator: Correlator, whitener: Whitener, own: Expr) -> Expr:
        sketch, law = self.sketch, self.law
        sent = extreme(sketch, "loud", whitener.sent, literal(law.least_level, LEVEL_BITS), True)
        normalised, polyak = (
            sketch.register(role, sketch.wire(f"{role}_sum", literal(constant, LEVEL_BITS) - level, "adder"))
            for role, constant, level in (
                ("normalised", law.normalised_ceiling, concat(sent.part(0, LEVEL_BITS - 1), literal(0, 1))),
                ("polyak", law.polyak_ceiling, own),
            )
        )
        total = extreme(sketch, "ceiling", normalised, polyak) + level_of(sketch, "left", correlator.left)
        halves = sketch.register("halves", sketch.wire("halves_sum", total, "adder"))
        # Any octave below zero is under the least step too.
        is_high = any_bit(halves.part(OCTAVE_BITS + 1, LEVEL_BITS - OCTAVE_BITS - 1))
        cases = [(sign(halves), literal(0, OCTAVE_BITS)), (is_high, literal(-1, OCTAVE_BITS))]
        octave = sketch.register("highest", sketch.choice("in_range", cases, halves.part(1, OCTAVE_BITS)))
        return widened(concat(octave, literal(-1, STEP_FRACTION)), _STEP_BITS)
