"""The part of an update that sees every sample: the gradient, and the levels of three signals."""

from fdgen.analyzer.fixed.adaptation import GRADIENT_BITS, INPUT_BITS, OCTAVE_BITS, Adaptation
from fdgen.codegen.hardware.cells import RESET
from fdgen.codegen.hardware.flow import ADVANCE, Flow
from fdgen.codegen.hardware.logic import Expr, combine, concat, literal, net, repeat, widened
from fdgen.codegen.hardware.netlist import Word
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.hardware.sketch import Sketch, magnitude, sign, signed

# What a port drives. They are read as a block ends.
FREEZES, RESTORES, FIXED_OCTAVE = net("freezes"), net("restores"), net("fixed_octave", OCTAVE_BITS)


class Correlator:
    """What it holds stays as it is from the end of one block to the end of the next. A reset acts as a restore."""

    def __init__(self, law: Adaptation, word: Word, pipeline: Pipeline, flow: Flow, layer: str) -> None:
        note = (
            f"Over each block of {law.terms} samples: the sums of sign(residual) * conj(input), one for each part "
            "of each tap, and the sizes of the input, the probe and the residual."
        )
        self.law, self.stage = law, pipeline.stage[word]
        self._load = flow.load.part(self.stage)
        self.sketch = sketch = Sketch("update", note, layer)
        *inputs, probe, re, im = (
            sketch.wire(f"reads{number}", pipeline.read(bits, self.stage))
            for number, bits in enumerate(word.args)
        )
        place = sketch.counter("place", law.terms.bit_length() - 1, self._load)
        is_last = sketch.register("is_last", place.equals(law.terms - 2), self._load, RESET)
        self.ends = sketch.wire("ends", self._load & is_last, "control")
        self.has_ended = sketch.register("has_ended", self.ends, ADVANCE, RESET, 1)
        self.is_frozen = sketch.register("is_frozen", FREEZES, self.ends, RESET)
        self.is_restoring = sketch.register("is_restoring", RESTORES, self.ends, RESET, 1)
        self.fixed_octave = sketch.register("fixed_octave", FIXED_OCTAVE, self.ends, RESET)
        unlike = sketch.wire("unlike", sign(re) ^ sign(im), "control")
        dc = literal(1 << law.dc_bits >> law.drop, INPUT_BITS)
        self.gradient = []
        for tap, pair in enumerate([*zip(inputs[0::2], inputs[1::2]), (dc, dc)]):
            for part, (usual, other), residual in (("re", pair, re), ("im", pair[::-1], im)):
                role = f"tap{tap}_{part}"
                term = (
                    usual if usual == other else sketch.choice(f"{role}_input", [(unlike, other)], usual, "")
                )
                self.gradient.append(
                    self._sum(role, sketch.wire(f"{role}_term", term ^ repeat(sign(residual), INPUT_BITS)))
                )
        self.sent, self.rejected, self.left = (
            self._size(role, words)
            for role, words in (("sent", inputs[:2]), ("rejected", [probe]), ("left", [re, im]))
        )

    def _sum(self, role: str, term: Expr) -> Expr:
        """An inverted input is its negative less one, so half a count for each term is the sum's first value."""
        sketch, shift = self.sketch, self.law.gradient_shift
        high, low = sketch.net(f"{role}_high", GRADIENT_BITS), sketch.net(f"{role}_low", shift)
        total = sketch.wire(f"{role}_sum", concat(high, low) + signed(term, GRADIENT_BITS + shift), "adder")
        whole = total.part(shift, GRADIENT_BITS)
        sketch.register(f"{role}_high", whole, self._load, RESET | self.ends, self.law.terms // 2 >> shift)
        sketch.register(f"{role}_low", total.part(0, shift), self._load, RESET)
        return sketch.register(role, whole, self.ends, RESET)

    def _size(self, role: str, words: list[Expr]) -> Expr:
        sketch, bits = self.sketch, max(word.width for word in words)
        joined = sketch.wire(
            f"{role}_size", combine("or", (widened(magnitude(x), bits - 1) for x in words)), "mux"
        )
        width = joined.width + self.law.terms.bit_length() - 1
        total = sketch.wire(
            f"{role}_sum", sketch.net(f"{role}_so_far", width) + widened(joined, width), "adder"
        )
        sketch.register(f"{role}_so_far", total, self._load, RESET | self.ends)
        return sketch.register(role, total, self.ends, RESET)
