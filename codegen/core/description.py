"""All that the files of a core need to know of its kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fdgen.codegen.c.emit import MAX_DELAY
from fdgen.codegen.core.register_map import IDENTITY, OWN_ADDRESS_BITS, VERSION, Entry, register_map
from fdgen.codegen.hardware.cells import Port
from fdgen.codegen.hardware.loaders import lite_ports, lite_slave
from fdgen.codegen.hardware.logic import net
from fdgen.codegen.interface import Interface

NO_PEAK = 46341  # more than any magnitude of 16-bit I and Q
_LEAST_ADDRESS_BITS = 12  # an AXI interconnect gives a slave 4 KiB at least


class Parameter(NamedTuple):
    """Of the Verilog module."""

    name: str
    default: int
    least: int
    greatest: int
    note: str


@dataclass(frozen=True)
class Core:
    io: Interface
    interval: int
    kernel_latency: int  # in clocks
    layout: int = 0
    lag: int = 0  # samples by which a canceller's kernel itself delays rx
    tx_peak: int = NO_PEAK  # the greatest magnitude of tx that its ranges were chosen for, in counts

    @property
    def name(self) -> str:
        return f"{self.io.name}_axi"

    @property
    def latency(self) -> int:
        """A register slice on either side, and a canceller's delay lines."""
        return self.kernel_latency + 2 + 3 * self.io.is_canceller

    @property
    def queue_bits(self) -> int:
        """Of the address of a queue that holds more than the beats inside the kernel."""
        return (self.kernel_latency // self.interval + 1).bit_length()

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        return register_map(self.io.is_canceller)

    @property
    def constants(self) -> dict[str, int]:
        return {
            "ID": IDENTITY,
            "VERSION": VERSION,
            "LAYOUT": self.layout,
            "LANES": self.io.lanes,
            "INTERVAL": self.interval,
            "LATENCY": self.latency,
            "WINDOW": self.window,
        }

    @property
    def cfg_ports(self) -> list[Port]:
        """The kernel's AXI4-Lite port, if it has one."""
        return lite_ports(self.io.cfg_bits) if self.io.cfg_bits else []

    @property
    def cfg_address_bits(self) -> int:
        return self.io.cfg_bits + 2

    @property
    def window(self) -> int:
        """Where that port's registers appear."""
        return 1 << max(self.cfg_address_bits, OWN_ADDRESS_BITS) if self.cfg_ports else 0

    @property
    def address_bits(self) -> int:
        return max(self.window.bit_length(), _LEAST_ADDRESS_BITS)

    @property
    def bus_ports(self) -> list[Port]:
        """The core's AXI4-Lite port."""
        ports = lite_slave("s_axi", self.address_bits)
        return [*ports, *(Port(net(f"s_axi_{channel}prot", 3), True) for channel in ("aw", "ar"))]

    @property
    def parameters(self) -> list[Parameter]:
        user = Parameter("USER_BITS", 1, 1, 256, "The width of tuser")
        if not self.io.is_canceller:
            return [user]
        converters = [
            parameter
            for side in ("TX", "RX")
            for parameter in (
                Parameter(f"{side}_BITS", 16, 2, 16, "Bits of the converter, in each 16-bit word"),
                Parameter(
                    f"{side}_LEFT_JUSTIFIED", 1, 0, 1, "1 if they are the high bits, 0 if the low ones"
                ),
                Parameter(f"{side}_SHIFT", 0, -15, 15, "The kernel gets that word times 2^SHIFT"),
            )
        ]
        return [
            user,
            *converters,
            Parameter("FREE_RUNNING", 0, 0, 1, "That bit of CONTROL after a reset"),
            Parameter("MAX_DELAY", MAX_DELAY, 0, 32767, "The greatest DELAY either way; 0 takes no memory"),
            Parameter("POWER_METER", 1, 0, 1, "0 leaves out MEASURE and its four multipliers"),
            Parameter("TX_PEAK", self.tx_peak, 0, NO_PEAK, "For TX_OVERDRIVEN, in the kernel's counts"),
        ]
