"""`fdgen verify`"""

from typing import Any

import click

import fdgen
from fdgen.api import Result
from fdgen.cli.common import (
    PATH,
    capture_options,
    emit,
    given,
    json_option,
    printable,
    show_blocks,
    show_saturation,
)


@click.command("verify", epilog="Example: fdgen verify out --backend c")
@click.argument("folder", type=PATH)
@capture_options
@click.option(
    "--backend",
    "backends",
    multiple=True,
    type=click.Choice(["c", "neon", "armv7", "hls", "verilog", "axi", "vhdl"]),
    help="Run only these; each must run.",
)
@click.option("--hls-include", type=PATH, help="The folder of ap_int.h, or of ac_int.h for an ASIC.")
@click.option(
    "--snr-db", type=float, help="For a codec: the SNR to measure at.  [default: the one it was made for]"
)
@click.option(
    "--report", type=PATH, metavar="FILE.html", help="Write the folder's report again, with these results."
)
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Build and run every kernel in FOLDER, and compare each bit with the Python reference.

    With --capture, a canceller's loss is measured on that capture, and held to what its envelope allows.
    """
    result = fdgen.verify(**given(options))
    emit(result, as_json, show)
    return 0 if result.passed else 1


def show(result: Result) -> None:
    for backend, check in result.backends.items():
        how = " (C-simulated)" if backend == "hls" else ""
        detail = (
            f"bit-exact on {check['samples']:,} samples{how}"
            if check["status"] == "passed"
            else check["detail"]
        )
        click.echo(printable(f"{backend:<11}{check['status']:<8} {detail}"))
    if result.edited:
        click.echo(printable(f"Edited since they were generated: {', '.join(result.edited)}"))
    if result.image_note:
        click.echo(result.image_note)
    show_blocks(result.printed)
    show_saturation(result)
    for file, fault in result.faults.items():
        click.echo(printable(f"FAILED: {file} {fault}; restore it, or generate the folder afresh."))
    if result.missed_backends:
        click.echo(f"FAILED: asked for and not run: {', '.join(result.missed_backends)}.")
    if not result.bit_exact:
        click.echo("FAILED: a kernel differs from the reference, whose loss is shown above.")
    elif not result.within_budget:
        click.echo(f"FAILED: {result.printed_failure}.")
    if "report" in result:
        click.echo(printable(f"Wrote {result.report}"))
