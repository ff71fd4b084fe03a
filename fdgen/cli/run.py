"""`fdgen run`"""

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
    show_saturation,
    table,
)


@click.command("run", epilog="Example: fdgen run out --tx tx.cf32 --rx rx.cf32 -o residual.cf32")
@click.argument("folder", type=PATH)
@capture_options
@click.option(
    "-o", "--output", type=PATH, required=True, help="A .npy, .cf32 or .sc16 file for the residual."
)
@click.option("--counts", is_flag=True, help="The capture is in the kernel's own 16-bit words.")
@click.option(
    "--delay-offset",
    type=int,
    metavar="SAMPLES",
    help="How much later than at calibration the echo arrives. A negative one delays rx and the residual.",
)
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Stream a capture of any length through the C kernel in FOLDER."""
    emit(fdgen.run(**given(options)), as_json, _show)


def _show(result: Result) -> None:
    click.echo(f"Cancelled {result.cancellation_db:.2f} dB over all {result.samples:,} samples")
    if "over_time" in result:
        show_over_time(result)
    if result.gaps:
        click.echo(f"Gaps in the capture: {result.gaps:,}. That figure skips the samples just after each.")
    show_saturation(result)
    click.echo(printable(f"Wrote {result.output}"))


def show_over_time(result: Result) -> None:
    rows = [
        (row["start"], f"{row['frozen_db']:.2f}", f"{row['adapting_db']:.2f}") for row in result.over_time
    ]
    table(["from sample", "frozen (dB)", "adapting (dB)"], rows, left=0)
    click.echo(f"Frozen at its calibrated taps, it would have cancelled {result.frozen_db:.2f} dB")
