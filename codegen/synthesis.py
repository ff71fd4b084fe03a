"""Measuring Verilog with yosys, and its timing in standard cells with OpenSTA."""

import json
import logging
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fdgen.analyzer.errors import InputError
from fdgen.codegen import tools
from fdgen.codegen.hardware.devices import DEVICES, UNDRIVEN_CARRY

log = logging.getLogger("fdgen")

_NAND = "module fd_nand(input a, input b, output y); assign y = ~(a & b); endmodule\n"
_FLIP_FLOP = r"\$_(S|AL)?DFF\w+"
# ABC's plain mapping leaves one gate to drive a thousand enables. This one builds buffer trees and sizes the gates.
_BUFFERED = "+strash;dch;map,-G,250;topo;buffer,-p;upsize;dnsize"
# With a period of zero, the worst slack is minus the shortest period. `worst_slack` gives it in the unit set here.
_TIMING = """
read_liberty cells.lib
read_verilog netlist.v
link_design {top}
set_cmd_units -time ns
create_clock -name clock -period 0 [get_ports {clock}]
set_input_delay -clock clock 0 [delete_from_list [all_inputs] [get_ports {clock}]]
set_output_delay -clock clock 0 [all_outputs]
puts "period [expr {{-[worst_slack -max]}}]"
"""


def synthesise_fpga(sources: Sequence[Path], top: str, device: str, use_dsps: bool) -> dict[str, int]:
    """LUT sites, flip-flops, DSP blocks and the like, for any Verilog."""
    family = DEVICES[device]
    script = f"{family.synthesis} -top {top}{'' if use_dsps else ' -nodsp'}"
    if use_dsps and script.startswith("synth_xilinx"):
        # If packing DSP blocks leaves a net undriven, later passes quietly drop all that reads it.
        script = f"{script} -run :coarse; opt_clean; check -assert; {script} -run coarse:"
    with _yosys(_named(sources), f"{script}; write_json netlist.json") as scratch:
        cells = json.loads((scratch / "netlist.json").read_bytes())["modules"][top]["cells"]
    return count_resources(list(cells.values()), device)


def count_resources(cells: Sequence[Mapping[str, Any]], device: str) -> dict[str, int]:
    """From the cells of a flat netlist, as yosys writes them in JSON."""
    counts = Counter(cell["type"] for cell in cells)
    # Only a LUT reaches the S input of a carry cell, so any other signal takes one to get there.
    free = {"0", "1", "x"}.union(
        *(cell["connections"].get("O", ()) for cell in cells if re.fullmatch("LUT[1-6]|INV", cell["type"]))
    )
    counts[UNDRIVEN_CARRY] = sum(
        bit not in free
        for cell in cells
        if cell["type"] in ("CARRY4", "CARRY8")
        for bit in cell["connections"]["S"]
    )
    return {
        resource: sum(size * _matching(counts, pattern) for pattern, size in kinds.items())
        for resource, kinds in (DEVICES[device].cells or {}).items()
    }


def synthesise_asic(
    sources: Sequence[Path], top: str, liberty: Path, clock: str | None = None
) -> dict[str, Any]:
    """Cell area in the library's unit, usually square micrometres, and in its two-input NAND gates.

    Given the name of the `clock` port, and if OpenSTA is installed, also the clock that a buffered netlist reaches.
    """
    if clock and (reason := tools.missing("sta")):
        log.info("The clock is not measured: that %s", reason)
        clock = None
    mapping = "dfflibmap -liberty cells.lib; design -save unmapped; abc -liberty cells.lib"
    with _yosys(
        {"0.v": _NAND, "cells.lib": liberty}, f"synth -top fd_nand; {mapping}; {_measuring('plain')}"
    ) as scratch:
        nand = _area(scratch / "plain", liberty)
    script = f"synth -flatten -top {top}; tee -o generic.json stat -json; {mapping}; {_measuring('plain')}"
    if clock:
        script += (
            f"; design -load unmapped; abc -liberty cells.lib -script {_BUFFERED} ; {_measuring('buffered')}"
        )
        script += "; splitnets; opt_clean -purge; write_verilog -noattr -noexpr -simple-lhs netlist.v"
    with _yosys({**_named(sources), "cells.lib": liberty}, script) as scratch:
        area, cells = _area(scratch / "plain", liberty), _statistics(scratch / "generic.json")
        figures = {
            "area": area,
            "asic_gates": round(area / nand),
            "flip_flops": _matching(cells["num_cells_by_type"], _FLIP_FLOP),
        }
        if clock:
            figures["buffered_area"] = _area(scratch / "buffered", liberty)
            figures["clock_mhz"] = round(1000 / _period(scratch, top, clock), 1)
    return figures


def _matching(counts: Mapping[str, int], pattern: str) -> int:
    return sum(count for cell, count in counts.items() if re.fullmatch(pattern, cell))


def _measuring(report: str) -> str:
    return f"opt_clean; tee -o {report}.json stat -json -liberty cells.lib; tee -o {report} stat -liberty cells.lib"


def _statistics(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes())["design"]


def _area(report: Path, liberty: Path) -> float:
    """An old yosys, such as 0.23, gives it only as text."""
    in_text = re.search(r"Chip area for (?:top )?module .*: ([\d.]+)", report.read_text(errors="replace"))
    area = float(_statistics(report.with_suffix(".json")).get("area") or (in_text[1] if in_text else 0))
    if not area:
        raise InputError(f"{liberty} gives no cell areas; give --liberty a standard-cell library")
    return area


def _period(scratch: Path, top: str, clock: str) -> float:
    """In ns, with an ideal clock and no wires."""
    (scratch / "timing.tcl").write_text(_TIMING.format(top=top, clock=clock))
    output = tools.run(["sta", "-no_init", "-no_splash", "-exit", "timing.tcl"], scratch)[1]
    found = re.search(r"^period (\d[\d.]*)$", output, re.MULTILINE)
    # OpenSTA carries on after an error, and ends with status 0.
    if not found or not float(found[1]) or re.search("^Error", output, re.MULTILINE):
        raise InputError(
            f"OpenSTA could not time the design ({tools.first_error(output)}); give --liberty a library with delays"
        )
    return float(found[1])


def _named(sources: Sequence[Path]) -> dict[str, Path]:
    """Plain names, so that no user's path reaches a yosys script."""
    return {f"{number}.v": source for number, source in enumerate(sources)}


@contextmanager
def _yosys(files: Mapping[str, Path | str], script: str) -> Iterator[Path]:
    """The scratch folder in which the script has run."""
    tools.require("synthesis", "yosys")
    with tempfile.TemporaryDirectory(prefix="fdgen-") as directory:
        scratch = Path(directory)
        for name, content in files.items():
            if isinstance(content, Path):
                shutil.copyfile(content, scratch / name)
            else:
                (scratch / name).write_text(content)
        reading = " ".join(name for name in files if name.endswith(".v"))
        succeeded, output = tools.run(["yosys", "-q", "-p", f"read_verilog {reading}; {script}"], scratch)
        if not succeeded:
            raise InputError(f"yosys failed ({tools.first_error(output)}); check the files that it was given")
        yield scratch
