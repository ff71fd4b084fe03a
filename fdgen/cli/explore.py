"""`fdgen explore`"""

from pathlib import Path
from typing import Any

import click

import fdgen
from fdgen.api import Result
from fdgen.cli.common import (
    PATH,
    captures_options,
    emit,
    envelope_options,
    given,
    json_option,
    printable,
    seed_option,
    show_notes,
    table,
)


@click.command("explore", epilog="Example: fdgen explore --capture capture.mat --min-db 44.5 -o model.h5")
@captures_options
@click.option("--min-db", type=float, required=True, metavar="DB", help="The cancellation to reach.")
@click.option("--minimize", type=click.Choice(["flops", "luts"]), help="What to make few.  [default: flops]")
@click.option("--adapt", is_flag=True, help="Search among cancellers that follow their channel.")
@envelope_options
@click.option("-o", "--output", type=PATH, help="The file to write.  [default: model.h5]")
@click.option(
    "--margin", type=float, metavar="DB", help="To keep in hand.  [default: by the capture's length]"
)
@click.option(
    "--families",
    metavar="A,B",
    help="Among cascade, gmp, hybrid, linear, poly, and with TensorFlow ffnn, cvnn, rnn.  [default: all but rnn]",
)
@click.option("--full", is_flag=True, help="Sweep every structure and the paper's whole grid; takes hours.")
@click.option(
    "--taps", type=int, help="The memory length.  [default: from the data; 13 for the paper's models]"
)
@seed_option
@click.option("--jobs", type=int, help="Processes to run on this machine.  [default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Find the cheapest canceller that reaches --min-db, and show the trade-off.

    Beside NAME.h5 it writes the page NAME.html, every model of the front in NAME_front, and its finished
    work in NAME_work, from which a search that was stopped goes on.
    """
    emit(fdgen.explore(**given(options)), as_json, _show)


def _show(result: Result) -> None:
    costs = {"executed_flops": "FLOPs"} | ({"luts": "LUTs"} if "luts" in result else {})
    parts = {"training_db": "training dB", "validation_db": "validation dB", "cancellation_db": "held-out dB"}
    table(
        ["", "model", *costs.values(), *parts.values()],
        (
            [
                "chosen" * all(point[key] == result[key] for key in costs),
                point["model"],
                *(point[key] for key in costs),
                *(f"{point[key]:.2f}" for key in parts),
            ]
            for point in result.front
        ),
        left=2,
    )
    click.echo(
        f"\nCancellation   {result.cancellation_db:.2f} dB on the held-out part "
        f"({result.training_db:.2f} dB on the training part){', in fixed point' * ('luts' in result or result.adapt)}"
    )
    luts = f", about {result.luts:,} LUTs" if "luts" in result else ""
    click.echo(f"Cost           {result.executed_flops:,} FLOPs executed{luts}, by {result.model}")
    if result.noise_floor_db is not None:
        click.echo(f"Noise floor    {result.noise_floor_db:.2f} dB")
    if "luts" in result:
        click.echo(f"Envelope       {result.envelope}, with a budget of {result.max_loss:g} dB")
    show_notes(result)
    if not result.met:
        click.echo(
            f"Short of {result.min_db:g} dB on samples that the search did not see; "
            "raise --margin, or take a later model of the front"
        )
    folder = Path(result.front[0]["output"]).parent
    click.echo(printable(f"Wrote {result.output}, the page {result.report} and the front in {folder}"))
