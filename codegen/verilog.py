"""The Verilog-2005 text of a circuit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from fdgen.codegen.core.description import Core
from fdgen.codegen.hardware.cells import (
    CLOCK,
    Block,
    Cell,
    Choice,
    Clocked,
    Memory,
    Multiplexer,
    Port,
    Register,
    Rom,
    Wire,
    reads,
)
from fdgen.codegen.hardware.circuit import Circuit
from fdgen.codegen.hardware.logic import ALWAYS, Expr, concat, literal, widened
from fdgen.codegen.text import indented, render, rows

_INFIX = {"and": "&", "or": "|", "xor": "^", "add": "+", "sub": "-", "equal": "==", "less": "<"}
_PREFIX = {"not": "~", "any": "|"}


def emit_verilog(circuit: Circuit) -> dict[str, str]:
    """The bench runs the kernel, or the core around it."""
    io, core = circuit.io, Core(circuit.io, circuit.flow.interval, circuit.pipeline.latency)
    module = module_text(io.name, circuit.ports, circuit.sections, circuit.counters)
    return {
        f"{io.name}.v": render("verilog/kernel", io=io, circuit=circuit, module=module),
        f"{io.name}_tb.v": render("verilog/bench", io=io, circuit=circuit, core=core, sized=sized),
    }


def module_text(
    name: str,
    ports: list[Port],
    sections: list[tuple[str, list[Block]]],
    counters: Sequence[tuple[int, int]] = (),
) -> str:
    printer = _Printer(ports, [block for _, blocks in sections for block in blocks])
    return render(
        "verilog/module",
        name=name,
        ports=ports,
        sections=sections,
        counters=counters,
        printer=printer,
        sized=sized,
    )


class _Printer:
    def __init__(self, ports: list[Port], blocks: list[Block]) -> None:
        self.blocks = blocks
        self.inputs = [port.net for port in ports if port.is_input and port.net != CLOCK]
        self.ports = {port.net.name for port in ports}
        self.early = self._read_before_driven()
        self.declared = self.ports | {cell.net.name for cell in self.early}

    def declaration(self, cell: Cell) -> str:
        match cell:
            case Memory():
                return f"reg  {sized(cell.net)} [0:{cell.depth - 1}];"
            case Register(is_kept=True):
                return f"(* keep *) reg {sized(cell.net)};"
            case Register(initial=int(initial)):
                return f"reg  {sized(cell.net)} = {_number(initial, cell.net.width)};"
        return f"{'reg ' if isinstance(cell, Register) else 'wire'} {sized(cell.net)};"

    def lines(self, block: Block) -> Iterator[str]:
        for cell in block.cells:
            yield from self._cell(cell)
        if updates := block.updates:
            yield "always @(posedge clk) begin"
            for reset, enable, cells in updates:
                test = "" if enable == ALWAYS else f"if ({_text(enable)}) "
                if reset:
                    rests = (cell for cell in cells if isinstance(cell, Register))
                    resets = [f"{cell.net.name} <= {_number(cell.rest, cell.net.width)};" for cell in rests]
                    *lines, last = _statement(f"if ({_text(reset)}) ", resets)
                    yield from indented(lines or [last])
                    test = f"{'end ' * bool(lines)}else {test}"
                yield from indented(_statement(test, list(map(_update, cells))))
            yield "end"

    def unused(self) -> list[str]:
        """Bits that nothing reads, such as those that rounding drops. Lint wants them named."""
        cells = [cell for block in self.blocks for cell in block.cells]
        read: dict[str, int] = defaultdict(int)
        for leaf in (leaf for cell in cells for leaf in reads(cell)):
            read[leaf.source] |= (1 << leaf.width) - 1 << leaf.number
        parts = []
        for net in (*self.inputs, *(cell.net for cell in cells if cell.net.name not in self.ports)):
            flags = [(read[net.name] >> bit & 1, bit) for bit in range(net.number, net.high + 1)]
            runs = (list(run) for is_read, run in groupby(flags, lambda flag: flag[0]) if not is_read)
            parts += [_text(net.part(run[0][1], len(run))) for run in runs]
        return parts

    def _read_before_driven(self) -> list[Cell]:
        """Verilog wants a name declared before it is read. A block's clocked cells are read at its end."""
        read: set[str] = set()
        early = []
        for block in self.blocks:
            for cell in block.cells:
                early += [cell] * (cell.net.name in read)
                read.update(leaf.source for leaf in reads(cell) if not isinstance(cell, Clocked))
            read.update(leaf.source for cell in block.cells for leaf in reads(cell))
        return early

    def _cell(self, cell: Cell) -> Iterator[str]:
        name, width = cell.net.name, cell.net.width
        driven = f"assign {name}" if name in self.declared else f"wire {sized(cell.net)}"
        if isinstance(cell, Clocked) and name not in self.declared:
            yield self.declaration(cell)
        match cell:
            case Wire():
                yield '(* use_dsp = "yes" *) ' * cell.wants_dsp + f"{driven} = {_text(cell.value)};"
            case Choice():
                cases = "".join(f"{_operand(test)} ? {_text(value)} : " for test, value in cell.cases)
                yield f"{driven} = {cases}{_text(cell.otherwise)};"
            case Multiplexer():  # as a part select, each input a power of two wide, it needs no decoder
                stride = 1 << (width - 1).bit_length()
                yield f"wire [{len(cell.inputs) * stride - 1}:0] {name}_inputs = {{"
                for number, value in reversed(list(enumerate(cell.inputs))):
                    yield f"    {_text(widened(value, stride))}{',' * bool(number)} // {number}"
                start = concat(cell.selector, literal(0, stride.bit_length() - 1))
                yield from ("};", f"{driven} = {name}_inputs[{_text(start)} +: {width}];")
            case Rom():
                bits = cell.address.width
                items = (f"{bits}'d{n}: {name}_at = {_number(v, width)};" for n, v in enumerate(cell.entries))
                yield f"function [{width - 1}:0] {name}_at(input [{bits - 1}:0] {name}_address);"
                yield from indented([f"case ({name}_address)", *indented(rows(items)), "endcase"])
                yield from ("endfunction", f"{driven} = {name}_at({_text(cell.address)});")
            case Memory() if cell.initial:
                words = (
                    f"{name}[{place}] = {_number(value, width)};" for place, value in cell.initial.items()
                )
                yield from ("initial begin", *indented(rows(words)), "end")


def _statement(head: str, body: list[str]) -> list[str]:
    return [head + body[0]] if len(body) == 1 else [f"{head}begin", *indented(body), "end"]


def _update(cell: Clocked) -> str:
    place = f"[{_text(cell.address)}]" if isinstance(cell, Memory) else ""
    return f"{cell.net.name}{place} <= {_text(cell.value)};"


def sized(net: Expr) -> str:
    return f"[{net.high}:{net.number}] {net.name}" if net.width > 1 else net.name


def _number(value: int, width: int) -> str:
    return f"{'-' * (value < 0)}{width}'d{abs(value)}"


def _operand(value: Expr) -> str:
    return f"({_text(value)})" if value.op in (*_INFIX, "any", "mul") else _text(value)


def _text(value: Expr) -> str:
    op, args = value.op, value.args
    if op in _INFIX:
        return f" {_INFIX[op]} ".join(map(_operand, args))
    if op in _PREFIX:
        return _PREFIX[op] + (f"({_text(args[0])})" if args[0].op in _PREFIX else _operand(args[0]))
    match op:
        case "net":
            return value.name
        case "constant":
            return _number(value.number, value.width)
        case "slice":
            return f"{value.source}[{f'{value.high}:' * (value.width > 1)}{value.number}]"
        case "read":
            return f"{value.name}[{_text(args[0])}]"
        case "concat":
            return "{" + ", ".join(map(_text, args)) + "}"
        case "count":
            return f"count{len(args)}x{args[0].width}({', '.join(map(_text, args))})"
        case "repeat":
            return f"{{{value.width}{{{_text(args[0])}}}}}"
        case "mul":
            return " * ".join(_operand(widened(arg, value.width)) for arg in args)
    assert op == "signed_mul"
    return " * ".join(f"$signed({_text(arg)})" for arg in args)
