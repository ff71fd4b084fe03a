"""The files of a core."""

import math

import numpy as np

from fdgen.analyzer.canceller.envelope import PEAK_DB
from fdgen.analyzer.fixed.adaptation import OCTAVES
from fdgen.analyzer.fixed.image import HEADER_WORDS, MARK, layout_id
from fdgen.analyzer.tasks.design import Design
from fdgen.codegen.core.description import NO_PEAK, Core
from fdgen.codegen.core.register_file import RegisterFile
from fdgen.codegen.hardware.circuit import Circuit
from fdgen.codegen.text import render
from fdgen.codegen.verilog import module_text, sized

_FILES = {
    "_axi.v": "top",
    "_driver.h": "driver_header",
    "_driver.c": "driver",
    "_axi.core": "fusesoc",
    "_axi.tcl": "vivado",
    "_axi.xdc": "clock",
}


def core_of(circuit: Circuit, design: Design) -> Core:
    io, pipeline = circuit.io, circuit.pipeline
    layout = io.registers.layout if io.registers else layout_id(design.kernels[io.name], design.image_format)
    lag, peak = design.settings.get("lag", 0), _tx_peak(design, io.name)
    return Core(io, circuit.flow.interval, pipeline.latency, layout, lag, peak)


def emit_core(core: Core, clock_mhz: float, part: str, image_format: int) -> dict[str, str]:
    registers = RegisterFile(core)
    values = {
        "core": core,
        "io": core.io,
        "registers": registers,
        "register_module": module_text(f"{core.name}_registers", registers.ports, registers.sections),
        "sized": sized,
        "octaves": OCTAVES,
        "period": round(1000 / clock_mhz, 3),
        "part": part,
        "image": {"mark": int.from_bytes(MARK, "little"), "format": image_format, "header": HEADER_WORDS},
    }
    return {
        core.io.name + suffix: render(f"core/{template}", **values) for suffix, template in _FILES.items()
    }


def _tx_peak(design: Design, name: str) -> int:
    """The peak of a canceller's envelope, or of its capture if that is higher."""
    if not (level := design.settings.get("tx_level")):
        return NO_PEAK
    recorded = np.hypot(*design.stimulus(name)[0].T.astype(float)).max()
    driven = 10 ** (design.settings["drive_margin"] / 20) * max(level * 10 ** (PEAK_DB / 20), recorded)
    return min(math.ceil(driven), NO_PEAK)
