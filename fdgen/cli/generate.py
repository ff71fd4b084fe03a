"""`fdgen generate`"""

import shlex
from typing import Any

import click

import fdgen
from fdgen.analyzer.tasks.reporting import BACKED_OFF
from fdgen.api import Result
from fdgen.cli.common import (
    PATH,
    captures_options,
    channel_option,
    emit,
    given,
    hardware_options,
    json_option,
    model_options,
    printable,
    show_blocks,
)


@click.command("generate", epilog="Example: fdgen generate model.h5 --capture radio.mat --target cpu -o out")
@click.argument("model", type=PATH)
@captures_options
@click.option(
    "--inputs", type=PATH, multiple=True, help="For any other model: a .npy file of examples for each input."
)
@click.option("-o", "--output", type=PATH, required=True, help="The folder to write.")
@click.option("--name", help="The name of the C functions and the hardware module.  [default: the file's]")
@click.option(
    "--target", type=click.Choice(["fpga", "asic", "cpu"]), help="What to make cheap.  [default: fpga]"
)
@click.option(
    "--max-loss",
    type=float,
    metavar="DB",
    help="The loss allowed.  [default: 0.1; with --inputs, an error of -40]",
)
@click.option("--weight-bits", type=int, help="The most bits that a weight may have.")
@click.option("--signal-bits", type=int, help="The most bits that a multiplied signal may have.")
@hardware_options
@click.option("--delay", type=int, help="By how many samples rx follows the newest tx sample of the window.")
@click.option("--dc-offset", type=complex, metavar="COMPLEX", help="The offset of rx, such as 0.01-0.02j.")
@click.option("--linear-taps", type=int, help="The length of the linear filter; 0 for none.")
@click.option(
    "--features",
    metavar="NAMES",
    help="What the network takes for each tap, in order, from i, q, abs, absP, cos and sin: such as i,q,abs,abs3.",
)
@click.option(
    "--feature-means", metavar="NUMBERS", help="What was subtracted from each feature, with commas between."
)
@click.option("--feature-deviations", metavar="NUMBERS", help="What each feature was then divided by.")
@click.option(
    "--layout",
    type=click.Choice(["blocks", "interleaved", "complex"]),
    help="The network's input runs feature by feature, or tap by tap, or holds complex values.",
)
@click.option("--newest-first/--oldest-first", default=None, help="The order of the network's window.")
@click.option("--input-scale", type=float, help="The factor from tx to the network's input.")
@click.option("--output-scale", type=float, help="The factor from the network's output to rx.")
@click.option("--refit", is_flag=True, help="Find all of these again, even if the file holds them.")
@click.option(
    "--tx-scale", type=float, help="Counts per unit of tx at the kernel's input; 1 for a capture in counts."
)
@click.option("--rx-scale", type=float, help="The same for rx and the residual.")
@click.option(
    "--snr-db",
    type=float,
    help="For a codec: the budget holds from 6 dB below this SNR to 3 above.  [default: near a BLER or BER of 1e-3]",
)
@click.option(
    "--bitwise/--no-bitwise",
    default=None,
    help="For a codec: it carries bits, or one-hot messages.  [default: found by decoding]",
)
@click.option(
    "--llr", is_flag=True, help="For a bit-wise codec: log-likelihood ratios out, in place of bits."
)
@channel_option
@model_options
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Quantise MODEL to a loss budget and write C, HLS, Verilog and VHDL kernels."""
    result = fdgen.generate(**given(options))
    emit(result, as_json, show)
    if not as_json:
        click.echo(printable(f"Check it with: fdgen verify {shlex.quote(result.folder)}"))


def show(result: Result) -> None:
    show_blocks(result.printed)
    for name, figures in result.hardware.items() if result.target != "cpu" else ():
        click.echo(f"{name}: {describe_hardware(figures, result.target)}")
    if result.backed_off:
        click.echo(BACKED_OFF)
    click.echo(printable(f"Wrote {', '.join(result.kernels)} for {result.target} to {result.folder}"))


def describe_hardware(figures: dict[str, Any], target: str) -> str:
    fpga = "about {luts:,} LUTs, {flip_flops:,} flip-flops and {dsps} DSPs on {device}"
    asic = "about {asic_gates:,} gates and {asic_picojoules:g} pJ a sample"
    rate = (
        "a sample every {interval} clock(s)"
        if figures["samples_per_clock"] == 1
        else "{samples_per_clock} samples a clock"
    )
    timing = "; " + rate + ", {latency} clocks of latency"
    busy = "; the multipliers are {busy:.0%} busy" if figures["busy"] else ""
    return ((asic if target == "asic" else fpga) + timing + busy).format_map(figures)
