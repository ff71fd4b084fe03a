"""Flow control: which stages hold a sample, and when all of them move on."""

from fdgen.codegen.hardware.cells import RESET, Block, Cell, Port, Register, Wire
from fdgen.codegen.hardware.logic import (
    ALWAYS,
    Expr,
    address_bits,
    any_bit,
    combine,
    concat,
    literal,
    net,
    repeat,
)
from fdgen.codegen.interface import Interface, Stream

OFFERED = net("offered")  # every input has a sample
ADVANCE = net("advance")  # at this clock, every sample moves on a stage
TICK = net("tick")  # at this clock, the shared multipliers move on a step


def data_of(stream: Stream, lanes: int) -> Expr:
    return net(f"{stream.name}_tdata", 16 * stream.words * lanes)


def _valid(stream: Stream) -> Expr:
    return net(f"{stream.name}_tvalid")


def _ready(stream: Stream) -> Expr:
    return net(f"{stream.name}_tready")


def stream_ports(io: Interface) -> list[Port]:
    ports = []
    for stream in io.streams:
        inward = stream in io.inputs
        ports += [
            Port(data_of(stream, io.lanes), inward, f"{stream.name}: {stream.scale} counts per unit"),
            Port(_valid(stream), inward),
            Port(_ready(stream), not inward),
        ]
    return ports


class Flow:
    def __init__(self, stages: int, interval: int) -> None:
        self.stages, self.interval = stages, interval
        self.occupied = net("occupied", stages - 1, low=1)
        self.load = net("load", stages)
        self.phase = net("phase", address_bits(interval))

    def at(self, phases: list[int]) -> Expr:
        """Whether this clock ends one of these phases."""
        if self.interval == 1:
            return TICK
        return TICK & combine("or", (self.phase.equals(phase % self.interval) for phase in phases))

    def occupancy(self) -> Block:
        note = (
            "Stage N loads its registers when bit N of `load` is set: it holds a sample, and that moves on."
        )
        arriving = concat(self.occupied, OFFERED)
        cells: list[Cell] = [Wire(self.load, arriving & repeat(ADVANCE, self.stages), "control")]
        if self.stages > 1:
            cells.insert(0, Register(self.occupied, self.load.part(0, self.stages - 1), ADVANCE, RESET))
        return Block([note], cells)

    def handshake(self, io: Interface, has_multipliers: bool) -> Block:
        """The AXI-Stream handshakes and the phase counter. They drive OFFERED, ADVANCE and TICK."""
        notes = ["Handshakes. A result is pending until it is taken, and while one is held no sample moves."]
        pending, held = net("pending", len(io.outputs)), net("held", len(io.outputs))
        cells: list[Cell] = [
            Register(pending, held | repeat(self.load.part(self.stages - 1), held.width), ALWAYS, RESET),
            Wire(held, pending & ~concat(*map(_ready, reversed(io.outputs)))),
            Wire(OFFERED, combine("and", map(_valid, io.inputs))),
        ]
        if self.interval > 1:
            notes.append(
                f"`phase` counts the {self.interval} clocks that a sample spends in each stage. "
                "It rests at the last while the pipeline is empty or held."
            )
            cells += self._phase_counter(~any_bit(held))
        else:
            cells += [Wire(ADVANCE, ~any_bit(held)), *[Wire(TICK, ADVANCE)] * has_multipliers]
        for stream in io.inputs:
            others = (_valid(other) for other in io.inputs if other != stream)
            cells.append(Wire(_ready(stream), combine("and", (ADVANCE, ~RESET, *others))))
        cells += [Wire(_valid(stream), pending.part(n) & ~RESET) for n, stream in enumerate(io.outputs)]
        return Block(notes, cells)

    def _phase_counter(self, has_room: Expr) -> list[Cell]:
        phase, last, ends = self.phase, self.interval - 1, net("last_phase")
        following = (phase + literal(1, phase.width)) & repeat(~ends, phase.width)
        moves = ~ends | any_bit(self.load.part(0, self.stages - 1))
        return [
            Register(phase, following, moves, RESET, last),
            Register(ends, phase.equals(last - 1), moves, RESET, 1),  # every enable waits for it
            Wire(ADVANCE, ends & has_room),
            Wire(TICK, ADVANCE | ~ends),
        ]
