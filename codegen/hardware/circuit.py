"""The whole circuit of a kernel, as blocks of cells: what the printers print and the estimate prices."""

from collections import defaultdict
from functools import cached_property
from itertools import groupby

from fdgen.codegen.hardware.adaptive.update import Update
from fdgen.codegen.hardware.cells import CLOCK, RESET, Block, Cell, Port, Wire
from fdgen.codegen.hardware.compressors import compressor_cells
from fdgen.codegen.hardware.datapath import arithmetic, ring_buffer, stage_register
from fdgen.codegen.hardware.flow import Flow, data_of, stream_ports
from fdgen.codegen.hardware.folded import Folded
from fdgen.codegen.hardware.formulas import Formulas
from fdgen.codegen.hardware.loaders import lite_port, lite_ports
from fdgen.codegen.hardware.logic import concat
from fdgen.codegen.hardware.multipliers import biased
from fdgen.codegen.hardware.netlist import Group, Word
from fdgen.codegen.hardware.pipeline import Pipeline, Tap
from fdgen.codegen.hardware.shifters import Shifters
from fdgen.codegen.interface import Interface
from fdgen.codegen.text import comment


class Circuit:
    """`buses` and `outputs` join it to its ports. HLS leaves those two to its tool, and prints the rest."""

    def __init__(
        self, io: Interface, pipeline: Pipeline, mark_dsps: bool = False, is_asic: bool = False
    ) -> None:
        self.io, self.pipeline, self.mark_dsps, self.is_asic = io, pipeline, mark_dsps, is_asic
        self.flow = flow = Flow(pipeline.stages, pipeline.netlist.interval)
        self.folded = Folded(pipeline, flow, io.registers)
        self.banks = banks = self.folded.banks
        self.update = update = Update(io.adaptation, self.folded.operands) if io.adaptation else None
        self.has_ticks = bool(self.folded.units or update)  # some cells work at every clock of an interval
        self.shifters = Shifters(pipeline, flow, is_asic)
        port = update.lite_port(io.cfg_bits) if update else lite_port(banks) if banks else []
        self.buses = [flow.handshake(io, self.has_ticks), *port]
        self.control = [
            flow.occupancy(),
            *([banks.tracking(is_asic)] if banks else ()),
            *self.shifters.blocks,
        ]
        # The words that are not one cell each. A `mac` without a bias comes whole from its multiplier.
        self.compound: dict[Word, list[Cell]] = {word: [] for word in (update.words if update else ())}
        for word in pipeline.netlist.words:
            if word.op == "buffer":
                self.compound[word] = ring_buffer(word, pipeline, flow)
            elif word.finish or word in pipeline.unwired:
                self.compound[word] = []
            elif word.mac:
                self.compound[word] = (
                    biased(word, banks, pipeline.stage[word]) if banks and word.mac.bias else []
                )

    @property
    def cfg_ports(self) -> list[Port]:
        return lite_ports(self.io.cfg_bits) if self.io.cfg_bits else []

    @property
    def ports(self) -> list[Port]:
        return [Port(CLOCK, True), Port(RESET, True), *self.cfg_ports, *stream_ports(self.io)]

    @property
    def shared(self) -> list[Block]:
        return self.folded.blocks

    @property
    def adaptive(self) -> list[Block]:
        return [*self.update.each_sample, *self.update.each_clock] if self.update else []

    @property
    def has_heaps(self) -> bool:
        return any(word.rows or word.op == "join" for word in self.pipeline.netlist.words)

    @property
    def counters(self) -> list[tuple[int, int]]:
        """The rows and the width of each kind of counter in it."""
        counts = (word for word in self.pipeline.netlist.words if word.op == "count")
        return sorted({(len(word.rows), word.width // len(word.rows).bit_length()) for word in counts})

    @cached_property
    def neurons(self) -> list[Block]:
        """A cell for each other word and for each stage register, by layer and neuron.

        Only printing needs them spelled out, so the quantiser's search does not wait for this.
        """
        pipeline, formulas = self.pipeline, Formulas(self.pipeline.netlist)
        behind: dict[Word, list[Cell]] = defaultdict(list)
        results = {tap for port in self._results for tap in port}
        for tap, register in pipeline.registers.items():
            if tap not in results:
                behind[tap.word].append(stage_register(register, pipeline, self.shifters))
        groups: dict[Group, list[Cell]] = defaultdict(list)
        for word in pipeline.netlist.words:
            cells = compressor_cells(word, pipeline) if word.rows else self.compound.get(word)
            groups[word.group] += (
                [arithmetic(word, pipeline, self.io, self.mark_dsps)] if cells is None else cells
            )
            groups[word.group] += behind[word]
        return [
            Block(self._notes(group, formulas), groups[group], group.layer)
            for group in sorted(groups, key=lambda group: group.order)
        ]

    @property
    def outputs(self) -> Block:
        pipeline, cells = self.pipeline, list[Cell]()
        for stream, taps in zip(self.io.outputs, self._results):
            cells += [stage_register(pipeline.registers[tap], pipeline, self.shifters) for tap in taps]
            cells.append(Wire(data_of(stream, self.io.lanes), concat(*map(pipeline.net, reversed(taps)))))
        return Block(["The last stage loads the results, in two's complement."], cells)

    @cached_property
    def sections(self) -> list[tuple[str, list[Block]]]:
        """Every block in reading order, under its title."""
        layers = groupby(self.neurons, lambda block: block.layer or "")
        sections = [
            ("Control", [*self.control, *self.buses]),
            *((comment(layer), list(blocks)) for layer, blocks in layers),
            ("Shared multipliers, and what feeds and follows them", self.shared),
            ("The adaptive filter's multipliers, and its update", self.adaptive),
            ("Outputs", [self.outputs]),
        ]
        return [(title, blocks) for title, blocks in sections if blocks]

    @property
    def _results(self) -> list[list[Tap]]:
        pipeline = self.pipeline
        return [
            [pipeline.tap(word.bits, pipeline.stages) for word in port] for port in pipeline.netlist.outputs
        ]

    def _notes(self, group: Group, formulas: Formulas) -> list[str]:
        if group.signal is None:
            return ["Partial sums and long delays, made once for all the neurons that need them."]
        stage = self.pipeline.stage.get(self.pipeline.netlist.signals[group.signal])
        when = f"; made in stage {stage}" if stage else ""
        return [formulas.formula(group.signal), f"{formulas.format(group.signal)}{when}."]
