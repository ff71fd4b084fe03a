"""The VHDL-2008 text of a circuit. A single bit is a std_logic, and anything wider is unsigned."""

from collections.abc import Iterator

from fdgen.codegen.hardware.cells import (
    Block,
    Cell,
    Choice,
    Clocked,
    Memory,
    Multiplexer,
    Register,
    Rom,
    Wire,
)
from fdgen.codegen.hardware.circuit import Circuit
from fdgen.codegen.hardware.logic import ALWAYS, Expr, concat, literal
from fdgen.codegen.text import TIE, indented, render, rows

_INFIX = {"and": "and", "or": "or", "xor": "xor", "add": "+", "sub": "-", "equal": "?=", "less": "?<"}
_PREFIX = {"not": "not", "any": "or"}
_INTEGER_BITS = 31  # of a positive integer, as far as every tool goes
# Keywords up to VHDL-2019, and the library names that an entity of the same name would hide from its own code.
_TAKEN = frozenset(
    """
    abs access after alias all and architecture array assert assume assume_guarantee attribute begin block body
    buffer bus case component configuration constant context cover default disconnect downto else elsif end
    entity exit fairness file for force function generate generic group guarded if impure in inertial inherit
    inout is label library linkage literal loop map mod nand new next nor not null of on open or others out
    package parameter port postponed private procedure process property protected pure range record register
    reject release rem report restrict restrict_guarantee return rol ror select sequence severity shared signal
    sla sll sra srl strong subtype then to transport type unaffected units until use variable view vmode vpkg
    vprop vunit wait when while with xnor xor
    count_ones ieee integer_vector resize rising_edge signed std std_logic std_logic_vector string to_integer to_signed
    unsigned work
    """.split()  # noqa: SIM905 - a list would take a line a word
)


def emit_vhdl(circuit: Circuit) -> dict[str, str]:
    io = circuit.io
    entity = f"\\{io.name}\\" if io.name.lower() in _TAKEN else io.name  # an extended identifier
    values = {"io": io, "circuit": circuit, "entity": entity, "printer": _Printer(circuit)}
    return {
        f"{io.name}.vhd": render("vhdl/kernel", **values),
        f"{io.name}_tb.vhd": render("vhdl/bench", **values),
    }


class _Printer:
    def __init__(self, circuit: Circuit) -> None:
        self.ports = {port.net.name: port.net for port in circuit.ports}

    def type_of(self, net: Expr) -> str:
        vector = "std_logic_vector" if net.name in self.ports else "unsigned"
        return f"{vector}({net.high} downto {net.number})" if net.width > 1 else "std_logic"

    def declarations(self, block: Block) -> Iterator[str]:
        for cell in (cell for cell in block.cells if cell.net.name not in self.ports):
            name, width, kind, start = cell.net.name, cell.net.width, self.type_of(cell.net), ""
            match cell:
                case Rom() if width > _INTEGER_BITS:
                    yield f"type {name}_type is array (0 to {len(cell.entries) - 1}) of {kind};"
                    yield f"constant {name}_table : {name}_type := ("
                    yield from (*indented(rows((_number(n, width) for n in cell.entries), ",")), ");")
                case Rom():
                    yield f"constant {name}_table : integer_vector(0 to {len(cell.entries) - 1}) := ("
                    yield from (*indented(rows(cell.entries, ",")), ");")
                case Memory():
                    yield f"type {name}_type is array (0 to {cell.depth - 1}) of {kind};"
                    words = [f"{place} => {_number(value, width)}, " for place, value in cell.initial.items()]
                    start = f" := ({''.join(words)}others => {_number(0, width)})" * bool(words)
                    kind = f"{name}_type"
                case Register(initial=int(initial)):
                    start = f" := {_number(initial, width)}"
            yield f"signal {name} : {kind}{start};"
            if isinstance(cell, Wire) and cell.wants_dsp:
                yield f'attribute use_dsp of {name} : signal is "yes";'

    def lines(self, block: Block) -> Iterator[str]:
        for cell in block.cells:
            yield from self._cell(cell)
        if updates := block.updates:
            yield from ("process (clk) begin", "    if rising_edge(clk) then")
            for update in updates:
                yield from indented(indented(self._clocked(*update)))
            yield from ("    end if;", "end process;")

    def _cell(self, cell: Cell) -> Iterator[str]:
        name, width = cell.net.name, cell.net.width
        match cell:
            case Wire() if name in self.ports and width > 1:
                text = self._text(cell.value)
                yield f"{name} <= {text if cell.value.op == 'constant' else f'std_logic_vector({text})'};"
            case Wire():
                yield f"{name} <= {self._text(cell.value)};"
            case Choice():
                cases = "".join(
                    f"{self._text(value)} when {self._text(test)} else " for test, value in cell.cases
                )
                yield f"{name} <= {cases}{self._text(cell.otherwise)};"
            case Multiplexer():
                *values, last = map(self._text, cell.inputs)
                yield f"with {self._index(cell.selector)} select {name} <="
                yield from indented(f"{value} when {number}," for number, value in enumerate(values))
                yield f"    {last} when others;"
            case Rom() if width > _INTEGER_BITS:
                yield f"{name} <= {name}_table({self._index(cell.address)});"
            case Rom():
                entry = f"to_signed({name}_table({self._index(cell.address)}), {width + 1})"
                yield f"{name} <= {f'unsigned({entry}({width - 1} downto 0))' if width > 1 else f'{entry}(0)'};"

    def _clocked(self, reset: Expr | None, enable: Expr, cells: list[Clocked]) -> list[str]:
        loads = [
            f"{cell.net.name}{f'({self._index(cell.address)})' if isinstance(cell, Memory) else ''}"
            f" <= {self._text(cell.value)};"
            for cell in cells
        ]
        if not reset:
            return (
                loads if enable == ALWAYS else [f"if {self._text(enable)} then", *indented(loads), "end if;"]
            )
        rests = [f"{c.net.name} <= {_number(c.rest, c.net.width)};" for c in cells if isinstance(c, Register)]
        otherwise = "else" if enable == ALWAYS else f"elsif {self._text(enable)} then"
        return [f"if {self._text(reset)} then", *indented(rests), otherwise, *indented(loads), "end if;"]

    def _index(self, value: Expr) -> str:
        return str(value.number) if value.op == "constant" else f"to_integer({self._vector(value)})"

    def _vector(self, value: Expr) -> str:
        """As an unsigned, even if it is one bit, or a literal that would not show its type."""
        if value.width == 1:
            return f"unsigned'(0 => {self._text(value)})"
        return f"unsigned'({self._text(value)})" if value.op == "constant" else self._operand(value)

    def _operand(self, value: Expr) -> str:
        return f"({self._text(value)})" if value.op in (*_INFIX, *_PREFIX) else self._text(value)

    def _text(self, value: Expr) -> str:
        op, args, width = value.op, value.args, value.width
        if op in _INFIX:
            return f" {_INFIX[op]} ".join(map(self._operand, args))
        if op in _PREFIX:
            return f"{_PREFIX[op]} {self._operand(args[0])}"
        match op:
            case "net" | "slice":
                span = f"({f'{value.high}{TIE}downto{TIE}' * (width > 1)}{value.number})" * (op == "slice")
                is_logic_vector = value.source in self.ports and width > 1
                return f"unsigned({value.source}{span})" if is_logic_vector else value.source + span
            case "constant":
                return _number(value.number, width)
            case "read":
                return f"{value.name}({self._index(args[0])})"
            case "concat" if args[0].is_zero:
                return f"resize({self._vector(concat(*args[1:]))}, {width})"
            case "concat":
                return f"unsigned'({' & '.join(map(self._operand, args))})"
            case "count":
                return f"count_ones({', '.join(map(self._vector, args))})"
            case "repeat":
                return f"unsigned'({width - 1} downto 0 => {self._text(args[0])})"
            case "mul":
                return f"resize({' * '.join(map(self._vector, args))}, {width})"
        assert op == "signed_mul"
        return f"unsigned(resize({' * '.join(f'signed({self._text(arg)})' for arg in args)}, {width}))"


def _number(value: int, width: int) -> str:
    value = literal(value, width).number
    return f'{width}d"{value}"' if width > 1 else f"'{value}'"
