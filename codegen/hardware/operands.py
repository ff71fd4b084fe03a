"""The cells that bring an inlet its operands: from registers, or from the memories that `stores` plans."""

from collections import defaultdict
from collections.abc import Mapping

from fdgen.codegen.hardware.cells import RESET, Block, Memory
from fdgen.codegen.hardware.flow import Flow
from fdgen.codegen.hardware.logic import Expr, address_bits, concat, literal, net, repeat, widened
from fdgen.codegen.hardware.netlist import Bits, Word
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.hardware.sequencer import Sequencer, resized
from fdgen.codegen.hardware.sketch import Sketch, sign
from fdgen.codegen.hardware.stores import result_behind, ring_depth, wait_for
from fdgen.codegen.hardware.units import Inlet, Operand


class Operands:
    def __init__(self, results: Mapping[Word, Expr], pipeline: Pipeline, flow: Flow) -> None:
        """`results` has the net on which a finisher shows each of its words, in two's complement."""
        self.results, self.pipeline, self.flow = results, pipeline, flow
        self.inlets = pipeline.inlets
        ringed = [one for row in self.inlets.values() for one in row.values() if self._is_in_ring(one)]
        self._bits = max((address_bits(ring_depth(one, pipeline.stage)) for one in ringed), default=0)
        self.each_sample, self.each_clock = list[Block](), list[Block]()
        if ringed:
            last = max(max(one.stage, pipeline.stage[one.word] + 1) for one in ringed if one.word)
            self.each_sample, self.each_clock = [self._counter()], [self._numbers(last)]

    def brought(self, block: Sequencer, role: str, inlet: Inlet, width: int) -> dict[int, Expr]:
        """Its operands in two's complement, by clock. If it gathers them, they come a clock after their phase."""
        row = self.inlets.get(inlet, {})
        ringed = {phase: one for phase, one in row.items() if self._is_in_ring(one)}
        queued = {p: one for p, one in row.items() if one.word in self.pipeline.stored and p not in ringed}
        values, blank = self._from_queues(block, role, queued, width), None
        if ringed:
            address, blank = self._address(block, role, ringed)  # a memory cannot be reset
            if len(ringed) < len(row):
                blank &= block.constant(f"{role}_is_ring", 1, {phase: int(phase in ringed) for phase in row})
            values |= self._from_rings(block, role, ringed, address, width)
        for phase in row.keys() - values.keys():
            values[phase] = self._from_register(row[phase], width)
        return block.gathered(role, values, blank) if inlet.gathers and values else values

    def _is_in_ring(self, operand: Operand) -> bool:
        return operand.word in self.pipeline.stored and operand.word in self.pipeline.netlist.history

    def _from_register(self, operand: Operand, width: int) -> Expr:
        (bits, is_signed), stage = operand
        if not bits.word:
            return literal(bits.constant - operand.factor.reach * is_signed, width)
        return _extended(self.pipeline.net(self.pipeline.tap(bits, stage)), bits, is_signed, width)

    def _from_queues(
        self, block: Sequencer, role: str, row: Mapping[int, Operand], width: int
    ) -> dict[int, Expr]:
        pipeline, waits = self.pipeline, defaultdict[Expr, dict[int, int]](dict)
        for phase, one in row.items():
            result = one.word and result_behind(one.word, pipeline.netlist)
            assert result
            waits[self.results[result]].update(
                [wait_for(result, one, phase, pipeline.stage, self.flow.interval)]
            )
        queues: list[tuple[Expr, Mapping[int, int]]] = []
        for source, taken in waits.items():
            size = max(row[phase].factor.bits.low + row[phase].factor.signed_width for phase in taken)
            queues.append((source.part(0, min(size, source.width)), taken))
        return {
            phase: resized(value, width, row[phase].factor.bits.low)
            for value, (_, taken) in zip(block.queued(f"{role}_queue", queues), queues)
            for phase in taken
        }

    def _number(self, stage: int) -> Expr:
        return net(f"sample_s{stage}", self._bits + 1)

    def _counter(self) -> Block:
        note = (
            "The samples taken, which gives each its place in the rings. The top bit stays set once it wraps."
        )
        sketch, count, bits = Sketch("sample", note), self._number(0), self._bits
        following = sketch.wire(
            "next", widened(count.part(0, bits), bits + 1) + literal(1, bits + 1), "adder"
        )
        value = concat(sign(count) | sign(following), following.part(0, bits))
        sketch.register("s0", value, self.flow.load.part(0), RESET)
        return sketch.block

    def _numbers(self, last: int) -> Block:
        note = "The number of the sample in each stage. It moves on a clock before its sample does."
        sketch = Sketch("sample", note, enable=self.flow.at([-2]))
        for stage in range(last):
            sketch.register(f"s{stage + 1}", self._number(stage), reset=None if stage else RESET)
        return sketch.block

    def _address(self, block: Sequencer, role: str, row: Mapping[int, Operand]) -> tuple[Expr, Expr]:
        """The place to read, and whether that sample is from before the stream. Both are found a clock ahead."""
        # The clock before a sample's first may follow a rest, in which nothing could be looked up ahead for it.
        look_up = block.table if 0 in row and row[0].stage == 1 else block.constant
        stages, width = sorted({one.stage for one in row.values()}), self._bits + 2
        picks = {phase - 1: stages.index(one.stage) for phase, one in row.items()}
        pick = look_up(f"{role}_stage", address_bits(len(stages)), picks)
        number = block.pick(f"{role}_sample", pick, list(map(self._number, stages)))
        delays = {phase - 1: one.factor.bits.delay for phase, one in row.items()}
        delay = look_up(f"{role}_delay", max(1, *delays.values()).bit_length(), delays)
        past = block.wire(f"{role}_past", widened(number, width) - widened(delay, width), "adder")
        return block.address(f"{role}_place", past.part(0, self._bits)), block.register(
            f"{role}_early", sign(past)
        )

    def _from_rings(
        self, block: Sequencer, role: str, row: Mapping[int, Operand], address: Expr, width: int
    ) -> dict[int, Expr]:
        stages, values = self.pipeline.stage, {}
        for number, word in enumerate(dict.fromkeys(one.word for one in row.values() if one.word)):
            own, stage = {phase: one for phase, one in row.items() if one.word is word}, stages[word]
            low = min(one.factor.bits.low for one in own.values())
            bits = address_bits(max(ring_depth(one, stages) for one in own.values()))
            ring = Memory(
                block.net(f"{role}_ring{number}", word.width - low),
                1 << bits,
                self._number(stage + 1).part(0, bits),
                self.pipeline.read(word.bits.cut(low), stage),
                self.flow.load.part(stage),
            )
            block.storage.append(
                Block([f"The delay line of {word.name}, for {block.prefix}."], [ring], word.layer)
            )
            value = block.wire(f"{role}_read{number}", ring.read(address.part(0, bits)))
            for phase, ((taken, is_signed), _) in own.items():
                values[phase] = _extended(value, taken._replace(low=taken.low - low), is_signed, width)
        return values


def _extended(source: Expr, bits: Bits, is_signed: bool, width: int) -> Expr:
    """Those bits of a net in two's complement. A signed word is held with its top bit inverted."""
    if not is_signed:
        return widened(source.part(bits.low, bits.width), width)
    rest = [source.part(bits.low, bits.width - 1)] if bits.width > 1 else []
    return concat(repeat(~source.part(bits.low + bits.width - 1), width - bits.width + 1), *rest)
