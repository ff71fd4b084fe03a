"""Loadable coefficients: two banks, of which one is in use while the other is written."""

from collections.abc import Mapping
from itertools import groupby

from fdgen.codegen.hardware.cells import RESET, Block, Cell, Choice, Memory, Register, Rom, Wire, choice
from fdgen.codegen.hardware.flow import ADVANCE, Flow
from fdgen.codegen.hardware.logic import (
    Expr,
    any_bit,
    concat,
    literal,
    net,
    repeat,
    sign_extended,
    widened,
)
from fdgen.codegen.hardware.netlist import Coefficient
from fdgen.codegen.registers import COEFFICIENTS, RegisterMap

# What a loader drives, besides `Banks.index`.
STORES = net("stores")  # at this clock, DATA goes into the spare bank
SWAPS = net("swaps")  # at this clock, the spare bank becomes the active one
DATA = net("write_data", 32)
# What it must heed.
BUSY = net("busy")  # samples in flight still use the spare bank

_ACTIVE = net("active")


class Banks:
    def __init__(self, registers: RegisterMap, flow: Flow, memories: int) -> None:
        """There will be no more than so many `memories`."""
        self.registers, self.flow = registers, flow
        self.index = net("write_index", registers.index_bits)  # the word of the register map being written
        self._bank = net("bank", flow.stages - 1, low=1)
        self._place = net("write_place", (flow.interval - 1).bit_length())  # in the memory that it goes to
        self._chosen = net("write_memory", memories.bit_length())  # counted from 1
        self._memories: list[Mapping[int, Coefficient]] = []

    def is_within(self, address: int, count: int) -> Expr:
        """Whether one of these words of the image is being written."""
        first = COEFFICIENTS + address
        if count == 1:
            return self.index.equals(first)
        return ~self.index.below(first) & self.index.below(first + count)

    def tracking(self, resets: bool) -> Block:
        """`resets` is for a device whose registers have no value at power-up."""
        bank = self._bank
        earlier = [bank.part(1, bank.width - 1)] if bank.width > 1 else []
        note = (
            "Coefficient banks. Writes go to the spare one. Each sample carries along the number of the bank "
            "that was active when it came in, so no output mixes the two."
        )
        return Block(
            [note],
            [
                Register(_ACTIVE, ~_ACTIVE, SWAPS, RESET if resets else None, initial=0),
                Register(bank, concat(*earlier, _ACTIVE), ADVANCE),
                Wire(BUSY, any_bit(self.flow.occupied & (bank ^ repeat(_ACTIVE, bank.width)))),
            ],
        )

    def bias(self, name: str, bias: Coefficient, stage: int) -> list[Cell]:
        """A register for each bank. The last cell picks the one for the sample in `stage`."""
        assert bias.address is not None
        width, takes = bias.signed_width, net(f"{name}_takes")
        first, second = net(f"{name}0", width), net(f"{name}1", width)
        return [
            Wire(takes, STORES & self.is_within(bias.address, 1), "control"),
            Register(first, DATA.part(0, width), takes & _ACTIVE, initial=bias.value),
            Register(second, DATA.part(0, width), takes & ~_ACTIVE, initial=bias.value),
            Choice(net(name, width), [(self._bank.part(stage), second)], first, "bias"),
        ]

    def of(self, stage: int) -> Expr:
        """The bank of the sample in that stage."""
        return self._bank.part(stage)

    def memory(
        self, name: str, width: int, values: Mapping[int, Coefficient], is_offset: bool
    ) -> tuple[list[Cell], Memory]:
        """A memory addressed by place and bank, after the cells that feed it. It has at most a place a phase.

        If it `is_offset`, it holds each value with the top bit inverted.
        """
        listed = sorted((c.address, c.signed_width) for c in values.values() if c.address is not None)
        if self.flow.interval == 1:
            takes = self.is_within(listed[0][0], 1)
        else:
            self._memories.append(values)
            takes = self._chosen.equals(len(self._memories))
        # Each value is cut to its own format, so that no image can overflow a sum.
        formats = [
            (self.index.below(COEFFICIENTS + max(run)[0] + 1), sign_extended(DATA, bits, width))
            for bits, run in groupby(listed, lambda value: value[1])
        ]
        written, enable, bits = net(f"{name}_written", width), net(f"{name}_takes"), max(values).bit_length()
        address = concat(self._place.part(0, bits), ~_ACTIVE) if bits else ~_ACTIVE
        offset = is_offset << width - 1
        initial = {2 * place + bank: c.value + offset for place, c in values.items() for bank in (0, 1)}
        cells: list[Cell] = [Wire(enable, STORES & takes, "decoder"), choice(written, formats)]
        depth, value = (
            2 * min(1 << bits, self.flow.interval),
            written ^ literal(offset, width) if offset else written,
        )
        return cells, Memory(net(name, width), depth, address, value, enable, initial)

    def decoder(self) -> list[Block]:
        """It finds the memory and the place of a word of the image, once every memory has been made."""
        if not self._memories:
            return []
        bits, size = self._place.width, 1 << self.index.width
        numbers, offsets = [0] * size, [0] * size
        for number, values in enumerate(self._memories, 1):
            for place, value in values.items():
                assert value.address is not None
                index = COEFFICIENTS + value.address
                numbers[index], offsets[index] = number, (place - index) % (1 << bits)
        offset = net("write_offset", bits)
        cells: list[Cell] = [Rom(self._chosen, self.index, numbers)]
        if any(max(values) for values in self._memories):
            low_bits = widened(self.index.part(0, min(bits, self.index.width)), bits)
            cells += [Rom(offset, self.index, offsets), Wire(self._place, low_bits + offset, "adder")]
        note = "Where each word of the image goes: into which memory, if any, and how far its place is from its index."
        return [Block([note], cells)]
