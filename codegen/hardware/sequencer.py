"""A block that works at every clock, and does the same in the same phase of every interval."""

from collections.abc import Mapping

from fdgen.codegen.hardware.banks import Banks
from fdgen.codegen.hardware.broadcast import LUT_INPUTS
from fdgen.codegen.hardware.cells import RESET, Block, Memory, Multiplexer, Register, Rom
from fdgen.codegen.hardware.flow import TICK, Flow
from fdgen.codegen.hardware.logic import Expr, address_bits, any_bit, combine, concat, literal, net, repeat
from fdgen.codegen.hardware.netlist import Coefficient
from fdgen.codegen.hardware.sketch import Sketch
from fdgen.codegen.hardware.stores import pushes_between, queue_depth

_LONGEST_IN_LUTS = 128  # clocks of an interval
_LUT_RAM_PLACES = 64  # in each bank; more may go into block RAM


class Sequencer(Sketch):
    """Its methods take values by clock, which counts on past the end of an interval. Other clocks do not matter."""

    def __init__(self, prefix: str, note: str, layer: str, flow: Flow) -> None:
        super().__init__(prefix, note, layer, TICK)
        self.flow, self.is_long = flow, flow.interval > _LONGEST_IN_LUTS  # its ROMs go into `control_store`
        self.storage: list[Block] = []  # the memories that are written from outside the phases
        self.looked_ahead: list[tuple[Rom, Register]] = []

    def table(self, role: str, width: int, values: Mapping[int, int]) -> Expr:
        """A constant for each clock, straight from a ROM."""
        by_phase = {clock % self.flow.interval: value for clock, value in values.items()}
        assert len(by_phase) == len(values)
        last = by_phase[max(by_phase)]
        if set(values.values()) == {last}:
            return literal(last, width)
        entries = [by_phase.get(phase, last) for phase in range(1 << self.flow.phase.width)]
        return self.add(Rom(self.net(role, width), self.flow.phase, entries))

    def constant(self, role: str, width: int, values: Mapping[int, int]) -> Expr:
        """The same from a register, having been looked up a clock ahead."""
        ahead = self.table(f"{role}_next", width, {clock - 1: value for clock, value in values.items()})
        if ahead.op == "constant":
            return ahead
        rom, register = self.block.cells[-1], Register(self.net(role, width), ahead, TICK)
        assert isinstance(rom, Rom)
        self.looked_ahead.append((rom, register))
        return self.add(register)

    def frozen(self, role: str, width: int, values: Mapping[int, int]) -> Expr:
        """A weight for each clock, which only a long schedule looks up ahead."""
        return (self.constant if self.is_long else self.table)(role, width, values)

    def select(self, role: str, values: Mapping[int, Expr]) -> Expr:
        """Picking among the distinct values by number takes fewer LUTs than decoding the phase."""
        numbers: dict[Expr, int] = {}
        picks = {clock: numbers.setdefault(values[clock], len(numbers)) for clock in sorted(values)}
        first, *others = numbers
        if not others:
            return first
        pick = self.constant(f"{role}_pick", len(others).bit_length(), picks)
        return self.add(Multiplexer(self.net(role, first.width), pick, list(numbers)))

    def gathered(self, role: str, values: Mapping[int, Expr], blank: Expr | None = None) -> dict[int, Expr]:
        """The same values a clock later, or zero after a clock that is `blank`, from a quarter as many registers.

        A multiplexer of four inputs between registers is exactly a LUT a bit. Synthesis does worse on a wider one.
        """
        distinct = list(dict.fromkeys(values[clock] for clock in sorted(values)))
        distinct.sort(key=lambda value: -sum(leaf.width for leaf in set(value.leaves())))
        places = {value: divmod(number, LUT_INPUTS) for number, value in enumerate(distinct)}
        picks = {clock: places[value][1] for clock, value in values.items()}
        if bits := max(picks.values()).bit_length():
            pick = self.constant(f"{role}_pick", bits, picks)
        starts, groups = range(0, len(distinct), LUT_INPUTS), []
        numbers = {clock: places[value][0] for clock, value in values.items()}
        # Of many registers, all but one are cleared. That is free, and a LUT can then join six of them.
        chosen = (
            self.constant(f"{role}_chosen", (len(starts) - 1).bit_length(), numbers)
            if starts[LUT_INPUTS:]
            else None
        )
        for number, start in enumerate(starts):
            inputs = distinct[start : start + LUT_INPUTS]
            picked = self.pick(f"{role}{number}_picked", pick, inputs) if inputs[1:] else inputs[0]
            reasons = [*([~chosen.equals(number)] if chosen else ()), *([blank] if blank else ())]
            clear = TICK & combine("or", reasons) if reasons else None
            groups.append(self.register(f"{role}{number}", picked, reset=clear))
        if chosen:
            groups = [self.wire(f"{role}_joined", combine("or", groups))] * len(groups)
        return {clock + 1: groups[number] for clock, number in numbers.items()}

    def keep(self, name: str, value: Expr, clocks: list[int]) -> Expr:
        """A register that loads only at the end of these clocks."""
        return self.add(Register(net(name, value.width), value, self.flow.at(clocks)))

    def address(self, role: str, value: Expr) -> Expr:
        """A register before a LUT RAM. Without a first value, yosys would make it twice, with a multiplexer."""
        return self.add(Register(self.net(role, value.width), value, TICK, initial=0))

    def queued(self, role: str, queues: list[tuple[Expr, Mapping[int, int]]]) -> list[Expr]:
        """A memory for each source. In each clock of its waits, it has what was shown in the clock given with that.

        No two are read in one phase, so one ROM gives the age of every value.
        """
        if not queues:
            return []
        interval = self.flow.interval
        sizes = [address_bits(queue_depth(waits, interval)) for _, waits in queues]
        ages = {
            taken - 1: pushes_between(waits.values(), shown, taken - 1, interval) % (1 << bits)
            for (_, waits), bits in zip(queues, sizes)
            for taken, shown in waits.items()
        }
        age = self.constant(f"{role}_age", max(sizes), ages)
        return [
            self._queue(
                f"{role}{number}", source, {clock % interval for clock in waits.values()}, cut(age, bits)
            )
            for number, ((source, waits), bits) in enumerate(zip(queues, sizes))
        ]

    def _queue(self, role: str, source: Expr, phases: set[int], age: Expr) -> Expr:
        flags = {phase: int(phase in phases) for phase in range(self.flow.interval)}
        pushes = TICK & self.constant(f"{role}_pushes", 1, flags)
        if 0 in phases:  # an empty pipeline rests with that phase looked up
            pushes &= any_bit(self.flow.occupied)
        head = self.net(f"{role}_head", age.width)
        following = self.wire(f"{role}_following", head + literal(1, age.width), "adder")
        ring = Memory(self.net(role, source.width), 1 << age.width, head, source, pushes)
        self.block.cells += [ring, Register(head, following, pushes, RESET)]
        place = self.wire(f"{role}_past", head - age, "adder")
        return self.wire(f"{role}_read", ring.read(self.address(f"{role}_place", place)))

    def loadable(
        self, role: str, width: int, values: Mapping[int, tuple[Coefficient, int]], banks: Banks, late: bool
    ) -> Expr:
        """A coefficient for each clock, from the bank of the sample that is then in the stage given with it.

        If `late`, it comes a clock after that.
        """
        interval, phase = self.flow.interval, self.flow.phase
        places = {clock + late: (clock + late) % interval for clock in values}
        if (len(values) - 1).bit_length() < max(places.values()).bit_length():  # few, so close up the gaps
            places = {clock: number for number, clock in enumerate(places)}
            phase = self.constant(f"{role}_place", (len(values) - 1).bit_length(), places)
        contents = {places[clock + late]: value for clock, (value, _) in values.items()}
        # yosys gives a memory the register that it feeds directly. Behind LUT RAM, a DSP block should have that.
        is_offset = interval > 1 and max(contents) < _LUT_RAM_PLACES
        cells, memory = banks.memory(f"{self.prefix}_{role}", width, contents, is_offset)
        note = f"The loadable {role} of {self.prefix}, by place and bank."
        self.storage.append(Block([note], [*cells, memory], self.block.layer))
        stages = {clock: banks.of(stage) for clock, (_, stage) in values.items()}
        bank, bits = self.wire("bank", self.select("sample_bank", stages)), max(contents).bit_length()
        bank = self.register("late_bank", bank) if late else bank
        value = memory.read(concat(phase.part(0, bits), bank) if bits else bank)
        return value ^ literal(1 << width - 1, width) if is_offset else value


def resized(value: Expr, width: int, shift: int = 0) -> Expr:
    """A two's complement net shifted right, or left if `shift` is negative, and cut or extended to `width` bits."""
    zeros = min(max(-shift, 0), width)
    low = min(max(shift, 0), value.width - 1)
    count = min(value.width - low, width - zeros)
    kept = [value.part(low, count)] if count else []
    return concat(repeat(value.part(value.high), width - zeros - count), *kept, literal(0, zeros))


def cut(value: Expr, width: int, low: int = 0) -> Expr:
    """Some bits of a net or a constant."""
    return literal(value.number >> low, width) if value.op == "constant" else value.part(low, width)


def signed_bits(*values: int) -> int:
    """The width that holds them all in two's complement."""
    return 1 + max((~value if value < 0 else value).bit_length() for value in values)
