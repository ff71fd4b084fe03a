"""The multipliers of an adaptive filter, and what holds its taps in force.

Each form is a chain in transposed form, as DSP blocks cascade: all multipliers take the same input, and each adds
its products to what the next one had a sample ago. So multiplier u works u samples ahead, and changes to new taps
that much before the end of a block.
"""

from fdgen.analyzer.fixed.adaptation import Adaptation
from fdgen.codegen.hardware.adaptive.taps import Taps
from fdgen.codegen.hardware.cells import RESET, Memory, Wire
from fdgen.codegen.hardware.flow import ADVANCE, TICK
from fdgen.codegen.hardware.logic import Expr, address_bits, concat, literal, net
from fdgen.codegen.hardware.netlist import Chain, Word
from fdgen.codegen.hardware.operands import Operands
from fdgen.codegen.hardware.sequencer import Sequencer
from fdgen.codegen.hardware.sketch import Sketch, sign
from fdgen.codegen.hardware.units import filter_inlet


class Filters:
    """`each_sample` moves with the samples, and `each_clock` with the multipliers."""

    def __init__(self, law: Adaptation, words: list[Word], update: Taps, operands: Operands) -> None:
        self.law, self.update, self.operands = law, update, operands
        self.pipeline, self.flow = operands.pipeline, operands.flow
        self.lead = max(word.chain.units for word in words if word.chain)
        note = "The taps in force. Bit N of `ending` is set for the sample that is N before the last of its block."
        self._taps = Sketch("taps", note, words[0].layer)
        self._endings: dict[int, list[Expr]] = {}
        self._changes: dict[tuple[int, int], Expr] = {}
        self._banks: dict[tuple[int, int], tuple[Expr, Expr]] = {}
        chains = [self._chain(word) for word in words if word.chain]
        for word in (word for word in words if not word.chain):
            (channel,), stage = word.numbers, self.pipeline.stage[word]
            when, rest = self._ending(stage, 0), int(law.taps[-1, channel])
            self._unsigned(
                self._taps, word, self._taps.register(word.name, update.offset[channel], when, RESET, rest)
            )
        self.each_clock = [chain.block for chain in chains]
        self.each_sample = [self._taps.block, *(block for chain in chains for block in chain.storage)]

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

    def _weight(self, block: Sequencer, chain: Chain, unit: int, stage: int, turns: int) -> Expr:
        """The register that has a multiplier's weight for each turn, a clock later."""
        role, taps = f"weight{unit}", chain.taps[unit :: chain.units]
        if chain.gathers:
            return block.register(role, self._remembered(block, chain, unit, stage), priced_as="")
        coming = self.update.coming[chain.form]
        if turns == 1:  # so the register of the DSP block is enough to keep it
            return block.register(role, coming[taps[0]], self._change(stage, unit), priced_as="")
        when, weights = self._ending(stage, unit), []
        for tap in taps:
            rest = self.update.calibrated(chain.form, tap)
            weights.append(self._taps.register(f"form{chain.form}_tap{tap}", coming[tap], when, RESET, rest))
        weights += [literal(0, weights[0].width)] * (turns - len(weights))
        return block.register(role, block.pick(f"picked{unit}", self.flow.phase, weights), priced_as="")

    def _change(self, stage: int, early: int) -> Expr:
        """It is set in the interval after an ending, and after a reset."""
        if (stage, early) not in self._changes:
            self._changes[stage, early] = self._taps.register(
                f"change{early}_s{stage}", self._ending(stage, early), ADVANCE, RESET, 1
            )
        return self._changes[stage, early]

    def _bank(self, stage: int, early: int) -> tuple[Expr, Expr]:
        """The bank in force, and whether this is the first block, for which no bank has been written."""
        if (stage, early) not in self._banks:
            role, when = f"bank{early}_s{stage}", self._ending(stage, early)
            self._banks[stage, early] = (
                self._taps.register(role, ~self._taps.net(role), when, RESET),
                self._taps.register(f"{role}_unwritten", literal(0, 1), when, RESET, 1),
            )
        return self._banks[stage, early]

    def _remembered(self, block: Sequencer, chain: Chain, unit: int, stage: int) -> Expr:
        """A multiplier's weight in each phase, from a memory of two banks. A ROM serves the first block."""
        update, phase, taps = self.update, self.flow.phase, chain.taps[unit :: chain.units]
        value, bits = update.forms[chain.form], address_bits(len(taps))
        numbers = range(1 << update.number.width)
        place = block.rom(
            f"place{unit}", bits, update.number, [taps.index(n) if n in taps else 0 for n in numbers]
        )
        is_own = block.rom(f"owns{unit}", 1, update.number, [int(n in taps) for n in numbers])
        target = block.net(f"weights{unit}", value.width)
        memory = Memory(target, 2 << bits, concat(place, update.bank), value, TICK & update.is_whole & is_own)
        block.add(memory)
        bank, lacks = self._bank(stage, unit)
        if len(taps) < self.flow.interval:
            lacks |= ~phase.below(len(taps))
        first = block.rom(
            f"calibrated{unit}", value.width, phase, [update.calibrated(chain.form, n) for n in taps]
        )
        return block.choice(
            f"picked{unit}", [(lacks, first)], memory.read(concat(phase.part(0, bits), bank)), ""
        )

    def _input(self, block: Sequencer, word: Word) -> Expr:
        """The register that has the input of each turn, a clock later."""
        if word.args[0].word in self.pipeline.stored:
            (value,) = set(
                self.operands.brought(block, "input", filter_inlet(word), word.args[0].width).values()
            )
            return value
        inputs = [self.pipeline.read(bits, self.pipeline.reads_in(word)) for bits in word.args]
        return block.register("input", block.pick("picked", self.flow.phase, inputs), priced_as="")

    def _chain(self, word: Word) -> Sequencer:
        assert word.chain
        (form, taps, units, *_), stage, flow = word.chain, self.pipeline.reads_in(word), self.flow
        listed = ", ".join(map(str, taps))
        note = f"{word.name} is form {form} of the adaptive filter, for the taps {listed}."
        sketch, turns = Sequencer(word.name, note, word.layer, flow), len(word.args)
        occupied, is_folded = flow.occupied.part(stage), flow.interval > 1
        has_turn = occupied & flow.phase.below(turns) if turns < flow.interval else occupied
        works = sketch.delays("works", has_turn, 2 + is_folded)
        firsts = sketch.delays("first", flow.phase.equals(0), 2, None) if turns > 1 else []
        lasts = sketch.delays("last", flow.phase.equals(turns - 1), 3, None) if turns > 1 else []
        left, total = self._input(sketch, word), literal(0, word.width)
        for unit in reversed(range(units)):
            right = self._weight(sketch, word.chain, unit, stage, turns)
            added = sketch.product(f"product{unit}", left, right, word.width)
            if firsts:
                total = sketch.choice(
                    f"carried{unit}", [(firsts[2], total)], sketch.net(f"sum{unit}", word.width)
                )
            if not total.is_zero:
                added = sketch.wire(f"added{unit}", added + total, "cascade")
            total = sketch.register(f"sum{unit}", added, works[2], RESET, priced_as="running_sum")
        if is_folded:
            total = sketch.register("kept", total, works[3] & lasts[3] if lasts else works[3])
        self._unsigned(sketch, word, total)
        return sketch

    @staticmethod
    def _unsigned(sketch: Sketch, word: Word, value: Expr) -> None:
        sketch.add(Wire(net(word.name, word.width), concat(~sign(value), value.part(0, word.width - 1))))
