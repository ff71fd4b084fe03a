"""`fdgen synth`"""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish
from fdgen.api import Result
from fdgen.codegen.folder import read_folder
from fdgen.codegen.hardware.cells import CLOCK
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.settings import FPGAS, Settings
from fdgen.codegen.synthesis import synthesise_asic, synthesise_fpga

log = logging.getLogger("fdgen")


def synth(folder: Pathish, *, device: str | None = None, liberty: Pathish | None = None) -> Result:
    """Synthesise the Verilog with yosys, for an FPGA family or for the standard cells in a `liberty` file.

    Each figure stands beside its estimate. Those of a folder's kernels are added up, and the slowest sets the clock.
    """
    design = read_folder(Path(folder))
    settings = Settings.stored(design.settings)
    if device not in (None, *FPGAS) or (device and liberty):
        raise InputError(f"give either --liberty or a --device among {', '.join(FPGAS)}")
    if settings.target == "asic" and not (device or liberty):
        raise InputError("this folder is for an ASIC; give --liberty CELLS.lib, or --device for an FPGA")
    device = device or settings.device
    kernels: dict[str, dict[str, Any]] = {}
    for name, graph in design.kernels.items():
        log.info("Synthesising %s", name)
        sources, estimated = [Path(folder) / f"{name}.v"], summary(settings.hardware(graph), device)
        measured = (
            synthesise_asic(sources, name, Path(liberty), CLOCK.name)
            if liberty
            else synthesise_fpga(sources, name, device, settings.uses_dsps)
        )
        kernels[name] = measured | {
            f"estimated_{key}": estimated[key] for key in measured if key in estimated
        }
    totals: Counter[str] = Counter()
    for figures in kernels.values():
        totals.update(figures)
    if "clock_mhz" in totals:
        totals["clock_mhz"] = min(figures["clock_mhz"] for figures in kernels.values())
    return Result(**totals, device="asic" if liberty else device, kernels=kernels)
