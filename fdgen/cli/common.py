"""What the commands share: options, and printing a result."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from fdgen.analyzer.tasks.reporting import Block
from fdgen.api import Result

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path)
DEVICE = click.Choice(["xc7", "xcup", "ecp5"])


def options(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _declarations(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise click.BadParameter("write NAME=KIND, such as mean=mean:axis=1")
    return dict(text.split("=", 1) for text in texts)


def _only_one(_context: click.Context, _option: click.Parameter, paths: Sequence[Path]) -> Path | None:
    if len(paths) > 1:
        raise click.BadParameter("this command takes one capture")
    return paths[0] if paths else None


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
_signal_options = options(
    click.option("--tx", help="The transmitted signal: a variable in --capture, or a file."),
    click.option("--rx", help="The received signal: a variable in --capture, or a file."),
)
capture_options = options(
    click.option(
        "--capture",
        type=PATH,
        multiple=True,
        callback=_only_one,
        help="A file that holds the transmitted and received signals.",
    ),
    _signal_options,
)
captures_options = options(
    click.option(
        "--capture",
        type=PATH,
        multiple=True,
        help="A file that holds the transmitted and received signals. Repeat it for several of one radio.",
    ),
    _signal_options,
)
envelope_options = options(
    click.option(
        "--envelope",
        type=click.Choice(["band", "capture"]),
        help="Keep the budget on any spectrum, or on the capture's waveform alone.  [default: band]",
    ),
    click.option(
        "--drive-margin",
        type=float,
        metavar="DB",
        help="How far above the capture's level --envelope band reaches.  [default: 3]",
    ),
)
hardware_options = options(
    envelope_options,
    click.option("--device", type=DEVICE, help="7-series, UltraScale+ or ECP5.  [default: xc7]"),
    click.option("--max-dsps", type=int, help="DSP blocks for the costliest multiplications.  [default: 0]"),
    click.option("--clock", type=float, metavar="MHZ", help="Pipeline for this clock."),
    click.option("--multipliers", type=int, help="Share this many multipliers among all the products."),
    click.option(
        "--sample-rate",
        type=float,
        metavar="MSPS",
        help="With --clock: use the fewest multipliers, or the fewest samples a clock, that keep up.",
    ),
    click.option("--samples-per-clock", type=int, help="Take this many at once, from 1 to 16.  [default: 1]"),
    click.option(
        "--weights",
        type=click.Choice(["constant", "loadable"]),
        help="Loadable ones change at run time.  [default: constant]",
    ),
    click.option(
        "--loadable",
        multiple=True,
        metavar="LAYER",
        help="Make only this layer loadable; the filter is `linear`.",
    ),
    click.option(
        "--adapt", is_flag=True, default=None, help="For a canceller: follow the channel as it moves."
    ),
    click.option(
        "--headroom", type=float, metavar="BITS", help="By how much loadable weights may grow.  [default: 1]"
    ),
    click.option(
        "--depth", type=float, help="Pipeline to this many adders between registers.  [default: 2.5]"
    ),
    click.option(
        "--retrain/--no-retrain",
        default=None,
        help="Let fdgen change the model: fine-tune a canceller on rx, or replace a receiver with correlators.",
    ),
)
channel_option = click.option(
    "--channel", metavar="LAYER", help="For a codec: the layer to cut at.  [default: its noise layer]"
)
model_options = options(
    click.option(
        "--layer",
        "layers",
        multiple=True,
        callback=_declarations,
        metavar="NAME=KIND",
        help="What a Lambda layer does, or an input's shape or role.",
    ),
    click.option("--weights-file", type=PATH, help="The weights for a spec or a JSON architecture."),
)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that were set, so that each default stands once, in the Python function."""
    return {name: value for name, value in values.items() if value not in (None, (), {})}


def emit(result: Result, as_json: bool, show: Callable[[Result], None]) -> None:
    if as_json:
        click.echo(json.dumps(result, indent=2))
    else:
        show(result)


def show_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, str):
            click.echo(printable(block))
        else:
            table(block.header, block.rows)


def show_notes(result: Result) -> None:
    for note in result.get("notes", ()):
        click.echo(printable(note))


def show_saturation(result: Result) -> None:
    if result.saturation:
        places = ", ".join(f"{count:,} in {place!r}" for place, count in result.saturation.items())
        click.echo(printable(f"Saturated values: {places}"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are text and the rest figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(header):
        grid.add_column(Text(printable(title)), justify="left" if number < left else "right")
    for row in rows:
        grid.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else printable(str(cell))) for cell in row))
    Console(width=160, highlight=False).print(grid)


def printable(text: str) -> str:
    """Users' names, without the characters that would steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)
