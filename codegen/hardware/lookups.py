"""The tables of a finisher's neurons, side by side in a few ROMs that suit block RAM, and one interpolator."""

from collections.abc import Mapping
from typing import NamedTuple

from fdgen.codegen.hardware.cells import Block
from fdgen.codegen.hardware.flow import TICK
from fdgen.codegen.hardware.jobs import TO_CODE, TO_ENTRY
from fdgen.codegen.hardware.logic import Expr, address_bits, literal, repeat, widened
from fdgen.codegen.hardware.netlist import Word
from fdgen.codegen.hardware.sequencer import Sequencer, resized, signed_bits
from fdgen.codegen.hardware.sketch import Sketch, signed

_PAGE_BITS = 11  # the address of one ROM, unless a table is longer


class Lookup(NamedTuple):
    clock: int  # at which its code is in the register
    bases: tuple[int, ...]
    slopes: tuple[int, ...]  # none if it does not interpolate
    fraction_bits: int
    width: int  # of its result, in two's complement


def look_up(
    finisher: Sequencer, code: Expr, lookups: Mapping[Word, Lookup], fraction_bits: int
) -> tuple[dict[Word, Expr], list[Block]]:
    """The register in which each result appears, and the block of ROMs. Every code has `fraction_bits`.

    If any table interpolates, all pass through the interpolator, so that one queue can take their results.
    """
    if not lookups:
        return {}, []
    # Longest first, so that each table starts at a multiple of its length. Equal ones are stored once.
    starts: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {}
    bases: list[int] = []
    slopes: list[int] = []
    for one in sorted(lookups.values(), key=lambda one: (-address_bits(len(one.bases)), not one.slopes)):
        if starts.setdefault((one.bases, one.slopes), len(bases)) == len(bases):
            size = 1 << address_bits(len(one.bases))
            bases += _padded(one.bases, size)
            slopes += _padded(one.slopes, size)
    bits, longest = address_bits(len(bases)), max(address_bits(len(one.bases)) for one in lookups.values())
    start = finisher.constant("start", bits, {one.clock: starts[one[1:3]] for one in lookups.values()})
    index = widened(resized(code, longest, fraction_bits), bits)
    address = finisher.register("address", index if start.is_zero else start | index)
    roms = Sketch(finisher.prefix, f"The tables of {finisher.prefix}.", finisher.block.layer, TICK)
    page_bits, width = min(bits, max(_PAGE_BITS, longest)), max(one.width for one in lookups.values())

    def read(role: str, entries: list[int], width: int, wanted: list[Lookup]) -> Expr:
        pages, by_clock = dict[int, Expr](), {}
        for one in wanted:
            page = starts[one[1:3]] >> page_bits
            if page not in pages:
                part = entries[page << page_bits : page + 1 << page_bits]
                rom = roms.rom(f"{role}_rom{page}", width, address.part(0, address_bits(len(part))), part)
                pages[page] = roms.register(f"{role}_page{page}", rom)
            by_clock[one.clock + TO_ENTRY - TO_CODE - 1] = pages[page]
        return finisher.register(role, finisher.select(f"{role}_picked", by_clock))

    value = read("base", bases, width, list(lookups.values()))
    if sloping := [one for one in lookups.values() if one.slopes]:
        falls = [-slope for slope in slopes]
        fall = read("fall", falls, max(2, signed_bits(*falls, *slopes)), sloping)
        # A code that was scaled up has bits below its own fraction, which must not count.
        masks = {
            one.clock: (1 << one.fraction_bits) - 1 << fraction_bits - one.fraction_bits
            for one in lookups.values()
        }
        fraction = resized(code, fraction_bits) & finisher.constant("mask", fraction_bits, masks)
        for step in range(TO_ENTRY - TO_CODE):
            fraction = finisher.register(f"early_fraction{step}", fraction)
        value = _interpolated(finisher, value, fall, fraction)
    return dict.fromkeys(lookups, value), [roms.block]


def _interpolated(finisher: Sequencer, base: Expr, fall: Expr, fraction: Expr) -> Expr:
    """base + (-fall * fraction >> its width). A clock for each bit adds the slope and halves, which floors exactly.

    It subtracts a fall rather than adding a rise, since only then does the gate fit inside the adder's LUTs.
    """
    width = fall.width + 1
    rise = literal(0, width - 1)
    for step in range(steps := fraction.width):
        gated = resized(fall, width) & repeat(fraction.part(0), width)
        total = finisher.wire(f"rise_sum{step}", signed(rise, width) - gated, "adder")
        rise = finisher.register(f"rise{step}", total.part(1, width - 1))
        base = finisher.register(f"base{step}", base)
        if step < steps - 1:
            fall = finisher.register(f"fall{step}", fall)
            fraction = finisher.register(f"fraction{step}", fraction.part(1, fraction.width - 1))
    return finisher.register("value", finisher.wire("value_sum", base + resized(rise, base.width), "adder"))


def _padded(entries: tuple[int, ...], size: int) -> list[int]:
    return [*entries, *[0] * (size - len(entries))]
