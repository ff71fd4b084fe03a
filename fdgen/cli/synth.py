"""`fdgen synth`"""

from typing import Any

import click

import fdgen
from fdgen.api import Result
from fdgen.cli.common import DEVICE, PATH, emit, given, json_option, table

_TITLES = {
    "luts": "LUT sites",
    "lut_cells": "  LUT cells",
    "carry_inputs": "  carry inputs",
    "inverters": "  inverters",
    "clock_mhz": "clock, MHz",
}


@click.command("synth", epilog="Example: fdgen synth out --device ecp5")
@click.argument("folder", type=PATH)
@click.option("--device", type=DEVICE, help="The FPGA family.  [default: the folder's]")
@click.option("--liberty", type=PATH, help="A standard-cell library, for ASIC area and clock instead.")
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Synthesise the Verilog in FOLDER with yosys, and show measured beside estimated."""
    emit(fdgen.synth(**given(options)), as_json, _show)


def _show(result: Result) -> None:
    rows = (
        [name, _TITLES.get(key, key.replace("_", " ")), value, figures.get(f"estimated_{key}", "")]
        for name, figures in result.kernels.items()
        for key, value in figures.items()
        if not key.startswith("estimated_")
    )
    table(["kernel", result.device, "measured", "estimated"], rows, left=2)
