"""The multipliers of an adaptive filter, and the registers that hold its taps in force.

Each form is a chain in transposed form, as DSP blocks cascade: all multipliers take the same input, and each adds
its products to what the next one had a sample ago. So multiplier u works u samples ahead, and changes to new taps
that much before the end of a block.
"""

from fdgen.analyzer.fixed.adaptation import TAP_BITS, Adaptation
from fdgen.codegen.hardware.adaptive.words import FORMS
from fdgen.codegen.hardware.cells import RESET, Block, Wire
from fdgen.codegen.hardware.flow import TICK, Flow
from fdgen.codegen.hardware.logic import Expr, concat, literal, net
from fdgen.codegen.hardware.netlist import Word
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.hardware.sketch import Sketch, sign


def form_bits(form: int) -> int:
    return TAP_BITS + (form > 0)


def coming_weight(form: int, tap: int) -> Expr:
    """What the update has ready for the next block."""
    return net(f"taps_coming{form}_{tap}", form_bits(form))


def coming_offset(channel: int) -> Expr:
    return net(f"taps_coming_{('re', 'im')[channel]}", TAP_BITS)


class Filters:
    """`each_sample` moves with the samples, and `each_clock` with the multipliers."""

    def __init__(self, law: Adaptation, words: list[Word], pipeline: Pipeline, flow: Flow) -> None:
        self.law, self.pipeline, self.flow = law, pipeline, flow
        self.lead = max(word.chain.units for word in words if word.chain)
        note = "The taps in force. Bit N of `ending` is set for the sample that is N before the last of its block."
        self._taps = Sketch("taps", note, words[0].layer)
        self._endings: dict[int, list[Expr]] = {}
        self._weights: dict[tuple[int, int, int, int], Expr] = {}
        self.each_clock = [self._chain(word) for word in words if word.chain]
        for word in (word for word in words if not word.chain):
            (channel,), stage = word.numbers, pipeline.stage[word]
            when, rest = self._ending(stage, 0), int(law.taps[-1, channel])
            self._unsigned(
                self._taps, word, self._taps.register(word.name, coming_offset(channel), when, RESET, rest)
            )
        self.each_sample = self._taps.block

    def _ending(self, stage: int, early: int) -> Expr:
        """Whether the sample that leaves this stage is so many before the last of its block."""
        load = self.flow.load.part(stage)
        if stage not in self._endings:
            sketch = Sketch(f"taps_s{stage}", "", enable=load)
            place = sketch.counter("place", self.law.terms.bit_length() - 1)
            flags = sketch.delays("ending", place.equals(self.law.terms - 1 - self.lead), self.lead)
            self._taps.block.cells += sketch.block.cells
            self._endings[stage] = flags[::-1]
        return load & self._endings[stage][early]

    def _weight(self, form: int, tap: int, stage: int, early: int) -> Expr:
        if (key := (form, tap, stage, early)) not in self._weights:
            self._weights[key] = self._taps.register(
                f"form{form}_tap{tap}_s{stage}",
                coming_weight(form, tap),
                self._ending(stage, early),
                RESET,
                int(self.law.taps[tap] @ FORMS[form]),
            )
        return self._weights[key]

    def _chain(self, word: Word) -> Block:
        assert word.chain
        (form, taps, units, _), stage, flow = word.chain, self.pipeline.reads_in(word), self.flow
        listed = ", ".join(map(str, taps))
        note = f"{word.name} is form {form} of the adaptive filter, for the taps {listed}."
        sketch, turns = Sketch(word.name, note, word.layer, TICK), len(word.args)
        occupied = flow.occupied.part(stage)
        works = sketch.delays(
            "works", occupied & flow.phase.below(turns) if turns < flow.interval else occupied, 3
        )
        firsts = sketch.delays("first", flow.phase.equals(0), 2, None) if turns > 1 else []
        lasts = sketch.delays("last", flow.phase.equals(turns - 1), 3, None) if turns > 1 else []
        inputs = [self.pipeline.read(bits, stage) for bits in word.args]
        left = sketch.register("input", sketch.pick("picked", flow.phase, inputs), priced_as="")
        total = literal(0, word.width)
        for unit in reversed(range(units)):
            weights = [self._weight(form, tap, stage, unit) for tap in taps[unit::units]]
            weights += [literal(0, form_bits(form))] * (turns - len(weights))
            right = sketch.register(
                f"weight{unit}", sketch.pick(f"picked{unit}", flow.phase, weights), priced_as=""
            )
            added = sketch.product(f"product{unit}", left, right, word.width)
            if firsts:
                total = sketch.choice(
                    f"carried{unit}", [(firsts[2], total)], sketch.net(f"sum{unit}", word.width)
                )
            if not total.is_zero:
                added = sketch.wire(f"added{unit}", added + total, "cascade")
            total = sketch.register(f"sum{unit}", added, works[2], RESET, priced_as="running_sum")
        self._unsigned(
            sketch, word, sketch.register("kept", total, works[3] & lasts[3] if lasts else works[3])
        )
        return sketch.block

    @staticmethod
    def _unsigned(sketch: Sketch, word: Word, value: Expr) -> None:
        sketch.add(Wire(net(word.name, word.width), concat(~sign(value), value.part(0, word.width - 1))))
