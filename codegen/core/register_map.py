"""The registers of `NAME_axi.v`. Its Verilog, its driver and the manual's table all come from this list."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

IDENTITY, VERSION = int.from_bytes(b"FDGN"), 1
OWN_ADDRESS_BITS = 8  # of the bytes that these registers may take
MEASURE_BITS = 24


@dataclass(frozen=True)
class Entry:
    """A 32-bit register. Its `kind` says where a read comes from and where a write goes.

    | kind     | read                       | write                                         |
    |----------|----------------------------|-----------------------------------------------|
    | constant | a number of the design     | refused                                       |
    | input    | a signal of the wrapper    | refused                                       |
    | sticky   | the events since a clear   | clears the bits that are set in it            |
    | setting  | what was written           | drives a signal, which a reset gives a value  |
    | command  | 1 until it has been obeyed | starts it                                     |
    """

    name: str
    offset: int  # in bytes
    kind: Literal["constant", "input", "sticky", "setting", "command"]
    note: str
    width: int = 32
    flags: Mapping[str, str] = field(default_factory=dict)  # the name and meaning of each bit, from bit 0
    limit: str = ""  # the register that holds the greatest magnitude to be written
    is_signed: bool = False

    @property
    def access(self) -> str:
        return {"constant": "read", "input": "read", "sticky": "read, clear"}.get(self.kind, "read, write")


def _with_flags(
    name: str, offset: int, kind: Literal["sticky", "setting"], note: str, flags: Mapping[str, str]
) -> Entry:
    return Entry(name, offset, kind, note, len(flags), flags)


_IDENTITY = (
    Entry("ID", 0x00, "constant", f"{IDENTITY:#x}, which is FDGN in ASCII"),
    Entry("VERSION", 0x04, "constant", f"Of this map: {VERSION}"),
    Entry("LAYOUT", 0x08, "constant", "A checksum of the quantised model, but for its loadable coefficients"),
    Entry("LANES", 0x0C, "constant", "Samples in a beat"),
    Entry("INTERVAL", 0x10, "constant", "Clocks from one beat to the next, at full rate"),
    Entry("LATENCY", 0x14, "constant", "Clocks from a beat to its result, if nothing stalls"),
    Entry("WINDOW", 0x18, "constant", "The offset of the kernel's own registers; 0 if it has none"),
)
_STATUS_NOTE = "What has happened. Write ones to clear them"
_ANY_KERNEL = {
    "INPUT_FULL_SCALE": "An input word was -32768 or 32767",
    "OUTPUT_FULL_SCALE": "An output word was",
    "INPUT_WAITED": "An input was offered and not taken",
}
_CANCELLER = {
    "TX_FULL_SCALE": "tx was at an end of its converter's range, or of 16 bits after its shift",
    "RX_FULL_SCALE": "rx was",
    "RESIDUAL_CLIPPED": "The kernel's residual was at an end of 16 bits",
    "TX_OVERDRIVEN": "The magnitude of tx passed TX_PEAK, beyond which the kernel may saturate inside",
    "TX_WAITED": "tx was offered and not taken. A converter would have lost it",
    "RX_WAITED": "rx was",
    "TX_IDLE": "Zeros stood in for tx",
}
_CONTROL = {
    "BYPASS": "Give rx in place of the residual, with the same delay. The kernel runs on",
    "FREE_RUNNING": "rx does not wait for tx, which counts as zeros while it is idle",
}
_HIGH_BITS = MEASURE_BITS  # a sample's energy takes 32 bits


def register_map(is_canceller: bool) -> tuple[Entry, ...]:
    if not is_canceller:
        return (*_IDENTITY, _with_flags("STATUS", 0x1C, "sticky", _STATUS_NOTE, _ANY_KERNEL))
    delay = (
        "Samples of offset from the calibrated delay. Positive delays tx; negative delays rx and the residual"
    )
    measure = "Write N to sum the energy of the next N beats, one sample of each. Reads 1 until that is done"
    return (
        *_IDENTITY,
        _with_flags("STATUS", 0x1C, "sticky", _STATUS_NOTE, _CANCELLER),
        _with_flags("CONTROL", 0x20, "setting", "Modes", _CONTROL),
        Entry("DELAY", 0x24, "setting", delay, 16, limit="DELAY_LIMIT", is_signed=True),
        Entry("DELAY_LIMIT", 0x28, "input", "The greatest DELAY either way: MAX_DELAY", 15),
        Entry("MEASURE", 0x2C, "command", measure, MEASURE_BITS, limit="MEASURE_LIMIT"),
        Entry("MEASURE_LIMIT", 0x30, "input", "The greatest N; 0 without POWER_METER", MEASURE_BITS),
        Entry("RX_ENERGY_LOW", 0x34, "input", "The sum of I^2 + Q^2 over rx, in the kernel's counts"),
        Entry("RX_ENERGY_HIGH", 0x38, "input", "Its bits from 32 up", _HIGH_BITS),
        Entry("RESIDUAL_ENERGY_LOW", 0x3C, "input", "The same for the kernel's residual, even in bypass"),
        Entry("RESIDUAL_ENERGY_HIGH", 0x40, "input", "Its bits from 32 up", _HIGH_BITS),
    )
