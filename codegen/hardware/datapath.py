"""The cells for the words of a pipelined netlist, and for the registers behind them."""

from fdgen.codegen.hardware.cells import RESET, Cell, Choice, Memory, Register, Rom, Wire
from fdgen.codegen.hardware.flow import Flow, data_of
from fdgen.codegen.hardware.logic import (
    Expr,
    any_bit,
    combine,
    concat,
    less,
    literal,
    multiplied,
    net,
    repeat,
    widened,
)
from fdgen.codegen.hardware.netlist import Bits, Word
from fdgen.codegen.hardware.pipeline import Pipeline, StageRegister, Tap
from fdgen.codegen.hardware.shifters import Shifters
from fdgen.codegen.interface import Interface


def arithmetic(word: Word, pipeline: Pipeline, io: Interface, mark_dsps: bool) -> Cell:
    """The one cell of any word but a `mac`, a `buffer` or one with `rows`."""
    target, width = net(word.name, word.width), word.width
    args = [pipeline.read(bits, pipeline.stage[word]) for bits in word.args]
    match word.op:
        case "input":
            port, position = word.numbers
            value = data_of(io.inputs[port], io.lanes).part(16 * position, 16)
        case "sum":
            terms = [_times(arg, factor, width) for arg, factor in zip(args, word.factors)]
            value = combine("add", terms + [literal(word.numbers[0], width)] * bool(word.numbers[0]))
        case "sub":
            subtrahend = widened(args[1], width, word.numbers[1].bit_length() - 1, fill=1)
            value = _times(args[0], word.numbers[0], width) - subtrahend
        case "join":
            value = concat(*reversed(args))
        case "mul":
            value = multiplied(args[0], args[1], width)
        case "less":
            value = less(*args)
        case "rom":
            return Rom(target, args[0], list(word.numbers))
        case "select":
            cases, value = _cases(args, width)
            if len(cases) > 1 and all(end.op == "constant" for _, end in cases):
                value = _masked(cases, value)
            elif cases:
                return Choice(target, cases, value)
    return Wire(target, value, wants_dsp=mark_dsps and bool(word.multipliers))


def _cases(args: list[Expr], width: int) -> tuple[list[tuple[Expr, Expr]], Expr]:
    """Of a `select`: the cases whose test is not known yet, and the value if none holds."""
    cases: list[tuple[Expr, Expr]] = []
    for test, value in zip(args[:-1:2], args[1::2]):
        if test.op != "constant":
            cases.append((any_bit(test), widened(value, width)))
        elif test.number:
            return cases, widened(value, width)
    return cases, widened(args[-1], width)


def _masked(cases: list[tuple[Expr, Expr]], value: Expr) -> Expr:
    """A clamp as gates. Synthesis would move one end of a choice into a register's reset, which costs more LUTs."""
    for test, end in reversed(cases):
        mask = repeat(test, value.width)
        if end.is_zero:
            value &= ~mask
        elif end == literal(-1, value.width):
            value |= mask
        else:
            value = (value & ~mask) | (end & mask)
    return value


def _times(value: Expr, factor: int, width: int) -> Expr:
    if factor & (factor - 1):
        return multiplied(value, literal(factor, factor.bit_length()), width)
    return widened(value, width, factor.bit_length() - 1)


def stage_register(register: StageRegister, pipeline: Pipeline, shifters: Shifters) -> Register:
    tap, low, width = register.tap, register.low, register.width
    return Register(
        pipeline.net(tap),
        pipeline.net(tap.source).part(low, width),
        shifters.enable(register),
        shifters.reset(register),
        Bits(tap.word, low, width).rest,
        is_kept=_is_between_adder_and_multiplier(tap, pipeline),
    )


def _is_between_adder_and_multiplier(tap: Tap, pipeline: Pipeline) -> bool:
    """yosys 0.23 would take both into a DSP block as its pre-adder, and leave the adder's other readers undriven."""
    is_clamped = tap.word.op == "select" and len(tap.word.args) > 1
    return tap == Tap(tap.word, 1) and not is_clamped and _is_multiplied(tap, pipeline)


def _is_multiplied(tap: Tap, pipeline: Pipeline) -> bool:
    """As it is, or under another name."""
    return any(
        reader.multipliers or (not reader.levels and _is_multiplied(Tap(reader), pipeline))
        for reader in pipeline.netlist.dependencies.successors(tap.word)
        if any(arg.word and pipeline.tap(arg, pipeline.reads_in(reader)) == tap for arg in reader.args)
    )


def ring_buffer(word: Word, pipeline: Pipeline, flow: Flow) -> list[Cell]:
    """A `buffer` word. A memory cannot be reset, so it is not believed until it has been filled once."""
    (size,), stage = word.numbers, pipeline.stage[word]
    load, bits = flow.load.part(stage), (size - 1).bit_length()
    head, following = net(f"{word.name}_head", bits), net(f"{word.name}_following", bits)
    full, wraps = net(f"{word.name}_full"), net(f"{word.name}_wraps")
    oldest = net(f"{word.name}_oldest", word.width)
    memory = Memory(
        net(f"{word.name}_memory", word.width), size, head, pipeline.read(word.args[0], stage), load
    )
    return [
        memory,
        Register(oldest, memory.read(following), load),
        Register(head, following, load, RESET),
        Register(full, full | wraps, load, RESET),
        Wire(wraps, head.equals(size - 1)),
        Choice(following, [(wraps, literal(0, bits))], head + literal(1, bits)),
        Choice(net(word.name, word.width), [(full, oldest)], literal(word.rest, word.width), "clamp"),
    ]
