"""`fdgen demo`"""

from typing import Any

import click

import fdgen
from fdgen.api import Result
from fdgen.cli import cost, generate, run, verify
from fdgen.cli.common import PATH, emit, given, json_option


@click.command("demo", epilog="Example: fdgen demo -o demo")
@click.option(
    "-o", "--output", type=PATH, help="Where to leave the capture, model and kernels.  [default: fdgen-demo]"
)
@click.option(
    "--target", type=click.Choice(["fpga", "asic", "cpu"]), help="What to make cheap.  [default: fpga]"
)
@json_option
def command(as_json: bool, **options: Any) -> int:
    """Run the whole job on a simulated radio: train, cost, generate, verify, and follow a moving channel."""
    result = fdgen.demo(**given(options))
    emit(result, as_json, _show)
    return 0 if result.passed else 1


def _show(result: Result) -> None:
    for title, show, part in (
        ("cost", cost.show, result.cost),
        ("generate", generate.show, result.generate),
        ("verify", verify.show, result),
        (
            "run, for hammerstein:5 with --adapt: a reflector moves, and halfway the channel changes",
            run.show_over_time,
            result.adaptive,
        ),
    ):
        click.secho(f"\nfdgen {title}", bold=True)
        show(part)
