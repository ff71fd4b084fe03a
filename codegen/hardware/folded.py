"""All that is shared in time: operand buses, multipliers, finishers, and the memories of their coefficients."""

from collections import defaultdict

from fdgen.codegen.hardware.banks import Banks
from fdgen.codegen.hardware.cells import Block
from fdgen.codegen.hardware.finishers import Finisher
from fdgen.codegen.hardware.flow import Flow
from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.multipliers import Multiplier, operand
from fdgen.codegen.hardware.netlist import Finish, Word
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.hardware.sequencer import Sequencer
from fdgen.codegen.hardware.units import Turn, units_of
from fdgen.codegen.registers import RegisterMap


class Folded:
    """`each_clock` has the blocks that work in every phase, and `storage` those that a loader writes."""

    def __init__(self, pipeline: Pipeline, flow: Flow, registers: RegisterMap | None) -> None:
        self.pipeline, self.flow, self.units = pipeline, flow, units_of(pipeline.netlist)
        jobs: dict[int, dict[Word, Finish]] = defaultdict(dict)
        for word in pipeline.netlist.words:
            if word.finish:
                jobs[word.finish.job.finisher][word] = word.finish
        self.banks = banks = Banks(registers, flow, len(self.units) + len(jobs)) if registers else None
        self._fed: dict[int, dict[int, Expr]] = defaultdict(dict)  # operands, by multiplier and phase
        buses = self._buses()
        multipliers = {
            unit.number: Multiplier(unit, pipeline, flow, banks, self._fed[unit.number])
            for unit in self.units
        }
        totals = {number: multiplier.total for number, multiplier in multipliers.items()}
        finishers = [Finisher(jobs[number], totals, pipeline, flow, banks) for number in sorted(jobs)]
        parts, decoder = [*buses, *multipliers.values(), *finishers], banks.decoder() if banks else []
        self.tables = [block for finisher in finishers for block in finisher.tables]
        self.sequenced = [part.block for part in parts]
        self.each_clock = [*self.sequenced, *self.tables]
        self.storage = [*decoder, *(block for part in parts for block in part.storage)]
        self.blocks: list[Block] = [
            *decoder,
            *(block for part in parts for block in (*part.storage, part.block)),
            *self.tables,
        ]

    def _buses(self) -> list[Sequencer]:
        riders: dict[tuple[int, bool], list[Turn]] = defaultdict(list)
        for turn in (turn for unit in self.units for turn in unit.turns):
            if turn.bus is not None:
                riders[turn.bus, turn.mac.pace.gathers].append(turn)
        buses = []
        for number, ((_, gathers), turns) in enumerate(sorted(riders.items())):
            note = f"bus{number} brings one operand a phase to several multipliers."
            bus = Sequencer(f"bus{number}", note, turns[0].word.layer, self.flow)
            width, carried = max(turn.left.signed_width for turn in turns), dict[int, Expr]()
            for turn in turns:
                value = operand(turn.left, turn.word, width, self.pipeline)
                if carried.setdefault(turn.phase, value) == value:  # else it reads in another stage
                    self._fed[turn.mac.unit][turn.phase] = bus.net("operand", width)
            bus.wire("operand", bus.select("picked", bus.gathered("group", carried) if gathers else carried))
            buses.append(bus)
        return buses
