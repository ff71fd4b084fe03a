"""The devices that area is estimated for, and how yosys synthesises for each."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    title: str
    rates: Mapping[str, float]
    adder_ns: float  # rough delays, for turning a clock into a logic depth
    register_ns: float
    synthesis: str = ""  # the yosys command
    part: str = ""  # for the Vitis script
    cells: Mapping[str, Mapping[str, int]] | None = None  # yosys cell patterns, and what each counts as
    counters: bool = False  # yosys puts logic of five inputs into the LUTs of an adder
    dsp_holds_sum: bool = False  # yosys puts a multiplier's running sum into a register of its DSP block


# The area of one unit of each feature that `estimate` counts, fitted to yosys by benchmarks/estimates.py.
# On Xilinx the bits of adders are counted, not fitted: each takes a site, even if it only passes a carry on.
_COLUMNS = ("xc7", "xcup", "ecp5", "asic")  # LUTs, or for an ASIC two-input NAND gates
_RATES = {
    "adder": (1.0, 1.0, 1.08, 7.03),
    "compressor": (1.0, 1.0, 2.0, 12.0),
    "accumulator": (0.26, 1.44, 0.51, 2.65),
    "cascade": (0.0, 1.0, 1.08, 7.03),  # an adder behind a multiplier, which a DSP block may hold
    "encoder": (1.2, 1.2, 2.0, 6.0),
    "carry": (1.0, 1.0, 0.71, 2.27),
    "merged_carry": (0.5, 0.56, 0.71, 2.27),  # in a carry-save tree, where only the last adder has a chain
    "restart": (0.0, 0.45, 0.63, 0.0),  # the gate that empties a running sum
    "merged": (0.1, 0.11, 0.33, 0.0),
    "clamp": (1.1, 1.1, 2.27, 1.67),
    "gate": (0.03, 0.03, 0.6, 0.69),
    "mux": (1.0, 1.0, 1.0, 3.0),
    "compare": (0.69, 0.69, 0.99, 3.95),
    "schedule_rom": (1.0, 1.0, 1.72, 16.74),
    "schedule_bits": (0.0, 0.0, 0.025, 0.0),
    "rom": (1.0, 1.0, 2.85, 16.74),  # on Xilinx this and the next are not fitted: a LUT holds 64 bits
    "medium_rom": (1.0, 1.0, 0.0, 13.31),
    "large_rom": (0.0, 0.0, 0.0, 13.31),
    "looped_rom": (3.59, 3.13, 8.32, 12.06),
    "memory": (0.02, 0.02, 0.14, 11.0),
    "control": (1.81, 1.99, 4.39, 19.68),
    "decoder": (1.0, 1.0, 2.0, 6.0),
    "bias": (0.56, 0.57, 1.33, 3.93),
    "bank": (1.0, 1.37, 0.0, 0.0),
    "bank_bits": (0.0, 0.0, 0.132, 0.0),
    "coefficients": (0.0, 0.0, 0.0, 11.0),
    "picker": (1.0, 1.0, 0.0, 0.0),
    "picked": (0.0, 0.0, 0.54, 1.59),
    "wide_picker": (0.4, 0.4, 0.0, 0.0),
    "enable": (1.86, 1.69, 1.45, 4.0),
    "register": (0.0, 0.0, 0.0, 6.03),
    "shifted": (0.0, 0.0, 0.0, 6.03),  # a register that is part of a `shifter`, if the device has those
    "shifter": (1.0, 1.0, 0.0, 0.0),
    "page_register": (0.0, 0.0, 0.0, 6.03),
    "running_sum": (0.01, 0.0, 0.0, 6.03),
    "multiplier": (0.0, 0.0, 0.0, 8.51),
}


def _rates(device: str) -> dict[str, float]:
    return {feature: rates[_COLUMNS.index(device)] for feature, rates in _RATES.items()}


UNDRIVEN_CARRY = "carry input"  # counted like a cell: a LUT that only passes a signal on to a carry chain
_SLICE_RAMS = "RAM(32M16|64M8|256X1D|512X1S|32X16DR8|64X8SW)"  # these fill an UltraScale slice
# `luts` are sites: every LUT of the chip that the design occupies. `lut_cells` are those that compute a function.
_XILINX_CELLS = {
    "luts": {
        "LUT[1-6]|INV|SRL.*": 1,
        UNDRIVEN_CARRY: 1,
        f"(?!{_SLICE_RAMS})RAM[0-9].*": 4,
        _SLICE_RAMS: 8,
    },
    "lut_cells": {"LUT[1-6]": 1},
    "carry_inputs": {UNDRIVEN_CARRY: 1},
    "inverters": {"INV": 1},
    "flip_flops": {"FD.*": 1},
    "dsps": {"DSP48.*": 1},
    "block_rams": {"RAMB.*": 1},
}
DEVICES = {
    "xc7": Device(
        "7-series",
        _rates("xc7"),
        1.6,
        1.0,
        "synth_xilinx -flatten",
        "xc7k160tffg676-2",
        _XILINX_CELLS,
        counters=True,
        dsp_holds_sum=True,
    ),
    "xcup": Device(
        "UltraScale+",
        _rates("xcup"),
        0.9,
        0.6,
        "synth_xilinx -flatten -family xcup",
        "xczu7ev-ffvc1156-2-e",
        _XILINX_CELLS,
        counters=True,
    ),
    "ecp5": Device(
        "ECP5",
        _rates("ecp5"),
        3.0,
        2.0,
        "synth_ecp5",
        "xc7k160tffg676-2",
        {
            "luts": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
            "lut_cells": {"LUT4": 1},
            "flip_flops": {"TRELLIS_FF": 1},
            "dsps": {"MULT18X18D": 1},
            "block_rams": {"P?DPW?16KD": 1},
        },
    ),
    "asic": Device(
        "ASIC",
        _rates("asic"),
        0.4,
        0.2,
    ),
}
