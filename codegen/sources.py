"""Every source file of a generated folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fdgen.analyzer.collector import collector_paused
from fdgen.analyzer.fixed import adaptation
from fdgen.analyzer.fixed.image import to_bytes
from fdgen.analyzer.tasks.design import Design
from fdgen.codegen.c.emit import emit_c
from fdgen.codegen.core.emit import core_of, emit_core
from fdgen.codegen.folder import image_name
from fdgen.codegen.gnuradio import emit_gnuradio
from fdgen.codegen.hardware.devices import DEVICES
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.hls import CATAPULT, VITIS, emit_hls
from fdgen.codegen.interface import Interface
from fdgen.codegen.settings import Settings
from fdgen.codegen.text import render
from fdgen.codegen.vectors import make_vectors
from fdgen.codegen.verilog import emit_verilog
from fdgen.codegen.vhdl import emit_vhdl

_STORED_WORDS = 32768  # of test vectors; `fdgen verify` makes longer ones


@dataclass(frozen=True)
class Sources:
    files: dict[str, str | bytes]
    hardware: dict[str, dict[str, Any]]  # each kernel's estimated area and latency


@collector_paused()
def emit_sources(design: Design, settings: Settings, notes: Mapping[str, tuple[str, ...]]) -> Sources:
    dialect, hardware = CATAPULT if settings.target == "asic" else VITIS, {}
    files: dict[str, str | bytes] = {
        "Makefile": render("folder/makefile", kernels=list(design.kernels), dialect=dialect)
    }
    for name, graph in design.kernels.items():
        interface = Interface.of(name, graph, notes.get(name, ()), design.image_format)
        circuit = settings.hardware(graph, interface)
        hardware[name] = summary(circuit, settings.device)
        files |= emit_c(interface, graph) | emit_gnuradio(interface, graph, design.image_format)
        clock, part = settings.clock_for(circuit.pipeline), DEVICES[settings.device].part
        plain = (
            settings.hardware(graph, interface, circuit.has_ticks, for_hls=True)
            if circuit.has_heaps
            else circuit
        )
        files |= emit_hls(plain, dialect, clock, part)
        files |= emit_verilog(circuit) | emit_vhdl(circuit)
        files |= emit_core(core_of(circuit, design), clock, part, design.image_format)
        if interface.registers:
            files |= {
                f"{name}_registers.h": render("c/registers", io=interface),
                image_name(name): to_bytes(graph, design.image_format),
            }
        elif interface.adaptation:
            files[f"{name}_registers.h"] = render("c/controls", io=interface, rules=adaptation)
        samples = max(192, _STORED_WORDS // sum(stream.words for stream in interface.streams))
        files[f"{name}_vectors.hex"] = make_vectors(
            graph, design.stimulus(name), samples, lanes=settings.lanes
        ).text()
    return Sources(files, hardware)
