"""All that is shared in time: operand buses, multipliers, finishers, and the memories of their coefficients."""

from collections import defaultdict

from fdgen.codegen.hardware.banks import Banks
from fdgen.codegen.hardware.cells import Block
from fdgen.codegen.hardware.control_store import control_store
from fdgen.codegen.hardware.finishers import Finisher
from fdgen.codegen.hardware.flow import Flow
from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.multipliers import Multiplier
from fdgen.codegen.hardware.netlist import Finish, Word
from fdgen.codegen.hardware.operands import Operands
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.hardware.sequencer import Sequencer
from fdgen.codegen.hardware.units import Inlet, units_of
from fdgen.codegen.registers import RegisterMap


class Folded:
    """`each_clock` has the blocks that work in every phase, and `storage` those that a loader or a sample writes."""

    def __init__(self, pipeline: Pipeline, flow: Flow, registers: RegisterMap | None) -> None:
        self.flow, self.units = flow, units_of(pipeline.netlist)
        jobs: dict[int, dict[Word, Finish]] = defaultdict(dict)
        for word in pipeline.netlist.words:
            if word.finish:
                jobs[word.finish.job.finisher][word] = word.finish
        self.banks = banks = Banks(registers, flow, len(self.units) + len(jobs)) if registers else None
        totals = {unit.number: unit.total for unit in self.units}
        finishers = [Finisher(jobs[number], totals, pipeline, flow, banks) for number in sorted(jobs)]
        results = {word: value for finisher in finishers for word, value in finisher.results.items()}
        self.operands = operands = Operands(results, pipeline, flow)
        buses: dict[Inlet, Expr] = {}
        parts: list[Sequencer] = []
        for inlet in sorted(inlet for inlet in operands.inlets if inlet.kind == "bus"):
            bus, buses[inlet] = self._bus(f"bus{len(buses)}", inlet, operands)
            parts.append(bus)
        parts += [*(Multiplier(unit, operands, banks, buses) for unit in self.units), *finishers]
        common = [*(banks.decoder() if banks else ()), *operands.each_sample]
        self.tables = [block for finisher in finishers for block in finisher.tables]
        self.tables += control_store(parts, flow)
        self.sequenced = [*operands.each_clock, *(part.block for part in parts)]
        self.each_clock = [*self.sequenced, *self.tables]
        self.storage = [*common, *(block for part in parts for block in part.storage)]
        self.blocks: list[Block] = [
            *common,
            *operands.each_clock,
            *(block for part in parts for block in (*part.storage, part.block)),
            *self.tables,
        ]

    def _bus(self, name: str, inlet: Inlet, operands: Operands) -> tuple[Sequencer, Expr]:
        layer = next(
            turn.word.layer for unit in self.units for turn in unit.turns if turn.bus == inlet.number
        )
        bus = Sequencer(name, f"{name} brings one operand a phase to several multipliers.", layer, self.flow)
        width = max(one.factor.signed_width for one in operands.inlets[inlet].values())
        return bus, bus.wire("operand", bus.select("picked", operands.brought(bus, "group", inlet, width)))
