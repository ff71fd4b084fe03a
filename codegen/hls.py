"""The HLS text of a circuit. A call is one initiation interval, and registers are static variables.

The tool makes the handshakes and buses itself, from streams and arguments, and a loop stands for the phase
counter. Unless multipliers are shared it also does the pipelining, so it is given a circuit of one stage.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

import networkx as nx

from fdgen.analyzer.fixed import adaptation
from fdgen.codegen.hardware.cells import (
    RESET,
    Block,
    Cell,
    Choice,
    Clocked,
    Memory,
    Multiplexer,
    Register,
    Rom,
    Wire,
    reads,
)
from fdgen.codegen.hardware.circuit import Circuit
from fdgen.codegen.hardware.flow import data_of
from fdgen.codegen.hardware.loaders import array_copier
from fdgen.codegen.hardware.logic import ALWAYS, Expr
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.text import commented, indented, render, rows

CellT = TypeVar("CellT", bound=Cell)
_WIRING_BITS = 64  # the most that `part` and `pad` take
_INT_BITS = 31
_INFIX = {"and": "&", "or": "|", "xor": "^", "add": "+", "sub": "-", "mul": "*", "equal": "==", "less": "<"}


@dataclass(frozen=True)
class Dialect:
    tool: str  # also the name of its Tcl template
    headers: tuple[str, str]
    unsigned: str  # the types of W bits
    signed: str
    stream: str
    poll: str  # its read that does not block


VITIS = Dialect("vitis", ("ap_int.h", "hls_stream.h"), "ap_uint<W>", "ap_int<W>", "hls::stream", "read_nb")
CATAPULT = Dialect(
    "catapult", ("ac_int.h", "ac_channel.h"), "ac_int<W, false>", "ac_int<W, true>", "ac_channel", "nb_read"
)


def emit_hls(circuit: Circuit, dialect: Dialect, clock_mhz: float, part: str) -> dict[str, str]:
    if not circuit.has_ticks:
        circuit = Circuit(circuit.io, Pipeline(circuit.pipeline.netlist, None))
    values = {
        "io": circuit.io,
        "dialect": dialect,
        "circuit": circuit,
        "printer": _Printer(circuit, dialect),
        "rules": adaptation,
        "period": round(1000 / clock_mhz, 3),
        "part": part,
    }
    files = {"_hls.h": "header", "_hls.cpp": "kernel", "_hls_tb.cpp": "bench", "_hls.tcl": dialect.tool}
    return {
        circuit.io.name + suffix: render(f"hls/{template}", **values) for suffix, template in files.items()
    }


class _Printer:
    def __init__(self, circuit: Circuit, dialect: Dialect) -> None:
        self.pipeline, self.has_pragmas = circuit.pipeline, dialect == VITIS
        self.samples = {data_of(stream, 1).name: f"{stream.name}_sample" for stream in circuit.io.inputs}
        self.each_phase = list(circuit.folded.each_clock)
        if update := circuit.update:
            self.each_phase += update.each_clock
        copier = [array_copier(circuit.banks)] if circuit.banks else []
        # A reset clears the register behind `request`. A copy that outlived it would swap in half an image.
        self.copying = {cell.net.name for block in copier for cell in block.cells}
        self.each_call = [
            *circuit.control,
            *copier,
            *circuit.folded.storage,
            *circuit.neurons,
            *([*update.each_sample, update.arguments()] if update else ()),
        ]
        self.buffers = {cell.net.name for cells in circuit.compound.values() for cell in cells}
        # What the multipliers show in the last phase, for the rest of the call to read.
        wanted = {leaf.source for block in self.each_call for cell in block.cells for leaf in reads(cell)}
        self.kept = {
            cell.net.name: cell.net
            for block in self.each_phase
            for cell in block.cells
            if cell.net.name in wanted and not isinstance(cell, Clocked)
        }

    def results(self, port: int) -> list[str]:
        pipeline = self.pipeline
        return [
            self._value(pipeline.read(w.bits, pipeline.stages - 1)) for w in pipeline.netlist.outputs[port]
        ]

    def longest_array(self) -> int:
        cells = (cell for block in (*self.each_call, *self.each_phase) for cell in block.cells)
        return max((cell.depth for cell in cells if isinstance(cell, Memory)), default=0)

    def statics(self) -> Iterator[str]:
        for cell in (cell for block in (*self.each_call, *self.each_phase) for cell in block.cells):
            name, kind, pragma = cell.net.name, f"word<{cell.net.width}>", ""
            match cell:
                case Register():
                    yield f"static {kind} {name} = {cell.rest if cell.initial is None else cell.initial};"
                    pragma = f"RESET variable={name}" * (
                        RESET in (cell.reset or ALWAYS).leaves() or name in self.copying
                    )
                case Memory() if cell.initial:
                    words = (cell.initial.get(place, 0) for place in range(cell.depth))
                    yield from (f"static {kind} {name}[{cell.depth}] = {{", *indented(rows(words, ",")), "};")
                case Memory() if cell.net.name in self.buffers:  # it reads the word that it will write next
                    yield f"static {kind} {name}[{cell.depth}];"
                    pragma = f"DEPENDENCE variable={name} inter RAW distance={cell.depth - 1} true"
                case Memory():
                    yield f"static {kind} {name}[{cell.depth}];"
            if pragma and self.has_pragmas:
                yield f"#pragma HLS {pragma}"

    def wires(self, blocks: list[Block]) -> Iterator[str]:
        """Each after those that it reads, and under the comment of its block."""
        owners = {cell.net.name: block for block in blocks for cell in block.cells}
        cells = _ordered(cell for block in blocks for cell in block.cells if not isinstance(cell, Clocked))
        for _, run in groupby(cells, lambda cell: id(owners[cell.net.name])):
            first, *others = run
            yield from ("", *commented(owners[first.net.name].notes, "//"))
            for cell in (first, *others):
                yield from self._cell(cell)

    def updates(self, blocks: list[Block]) -> Iterator[str]:
        """Each register after those that read it, so that all of them take old values, as at a clock edge."""
        clocked = [cell for block in blocks for cell in block.cells if isinstance(cell, Clocked)]
        clocked.sort(key=lambda cell: self._condition(cell.enable))
        ordered = _ordered(clocked, readers_first=True)
        for (enable, clear), run in groupby(ordered, lambda cell: (cell.enable, _clear(cell))):
            lines, clears = [], []
            for cell in run:
                place = f"[{self._index(cell.address)}]" if isinstance(cell, Memory) else ""
                lines.append(f"{cell.net.name}{place} = {self._value(cell.value)};")
                if clear and isinstance(cell, Register):
                    clears.append(f"if ({self._condition(clear)}) {cell.net.name} = {cell.rest};")
            if enable != ALWAYS:
                head = f"if ({self._condition(enable)})"
                lines = [f"{head} {lines[0]}"] if len(lines) == 1 else [f"{head} {{", *indented(lines), "}"]
            yield from (*lines, *clears)

    def _cell(self, cell: Cell) -> Iterator[str]:
        name, kind = cell.net.name, f"word<{cell.net.width}>"
        driven = name if name in self.kept else f"const {kind} {name}"
        match cell:
            case Wire():
                yield f"{driven} = {self._value(cell.value)};"
            case Choice():
                cases = "".join(
                    f"{self._condition(test)} ? {self._word(value)} : " for test, value in cell.cases
                )
                yield f"{driven} = {cases}{self._word(cell.otherwise)};"
            case Multiplexer():
                labels = [*(f"case {number}" for number in range(len(cell.inputs) - 1)), "default"]
                yield from (f"{kind} {name};", f"switch ({self._index(cell.selector)}) {{")
                yield from (
                    f"{n}: {name} = {self._value(value)}; break;" for n, value in zip(labels, cell.inputs)
                )
                yield "}"
            case Rom():
                entry = "long long" if cell.net.width > _INT_BITS else "int"
                yield f"static const {entry} {name}_table[{len(cell.entries)}] = {{"
                yield from (*indented(rows(cell.entries, ",")), "};")
                yield f"{driven} = {name}_table[{self._index(cell.address)}];"

    def _index(self, value: Expr) -> str:
        return f"{self._word(value)}.to_uint()"

    def _condition(self, bit: Expr) -> str:
        if bit.op == "and":
            return " && ".join(map(self._condition, bit.args))
        if bit.op == "slice":
            return f"{bit.source}[{bit.number - bit.args[0].number}]"
        return self._value(bit) if bit.op in ("equal", "less", "any") else self._word(bit)

    def _word(self, value: Expr) -> str:
        """With the type of its own width."""
        text = self._value(value)
        return text if value.op == "net" or _is_wiring(value) else f"word<{value.width}>({text})"

    def _value(self, value: Expr) -> str:
        """Right once it is cut to its width. The vendors' integers widen sums and products."""
        op, args, width = value.op, value.args, value.width
        if op in _INFIX:
            return f" {_INFIX[op]} ".join(map(self._word, args))
        match op:
            case "net" | "slice" if value.source in self.samples:
                return f"{self.samples[value.source]}.word[{value.number // 16}]"
            case "net":
                return value.name
            case "slice":
                low = value.number - args[0].number
                return (
                    f"part<{width}>({value.source}, {low})"
                    if _is_wiring(value)
                    else f"{value.source} >> {low}"
                )
            case "constant":
                return str(value.number)
            case "read":
                return f"{value.name}[{self._index(args[0])}]"
            case "concat":
                return self._concat(value)
            case "repeat":
                return f"number<1>({self._word(args[0])})"
            case "not":
                return f"~{self._word(args[0])}"
            case "any":
                return f"{self._word(args[0])}.or_reduce()"
        assert op == "signed_mul"
        return " * ".join(f"number<{arg.width}>({self._word(arg)})" for arg in args)

    def _concat(self, value: Expr) -> str:
        placed = [(part, sum(p.width for p in value.args[n + 1 :])) for n, part in enumerate(value.args)]
        if not _is_wiring(value):
            terms = ((self._word(part), shift) for part, shift in placed if not part.is_zero)
            return " | ".join(
                f"word<{value.width}>({text}) << {shift}" if shift else text for text, shift in terms
            )
        ones = sum(part.number << shift for part, shift in placed if part.op == "constant")
        ((part, shift),) = ((part, shift) for part, shift in placed if part.op != "constant")
        options = f", {shift}, {ones:#x}" if ones else f", {shift}" * bool(shift)
        return f"pad<{value.width}>({self._word(part)}{options})"


def _clear(cell: Clocked) -> Expr | None:
    """Its reset, unless that is only the one that the tool makes."""
    return cell.reset if isinstance(cell, Register) and cell.reset != RESET else None


def _is_wiring(value: Expr) -> bool:
    """Whether the kernel's `part` or `pad` can make it."""
    if value.op == "concat":
        return value.width <= _WIRING_BITS and sum(part.op != "constant" for part in value.args) == 1
    return value.op == "slice" and value.args[0].width <= _WIRING_BITS


def _ordered(cells: Iterable[CellT], readers_first: bool = False) -> list[CellT]:
    """Each cell after those that it reads, or before them, and otherwise in the order given."""
    listed = list(cells)
    numbers = {cell.net.name: number for number, cell in enumerate(listed)}
    graph = nx.empty_graph(len(listed), nx.DiGraph)
    for number, cell in enumerate(listed):
        sources = {numbers.get(leaf.source, number) for leaf in reads(cell)} - {number}
        graph.add_edges_from((number, source) if readers_first else (source, number) for source in sources)
    return [listed[number] for number in nx.lexicographical_topological_sort(graph)]
