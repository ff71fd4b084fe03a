"""The features of the cells that only shared multipliers have, for `estimate`."""

from collections import Counter
from collections.abc import Hashable

from fdgen.codegen.hardware.broadcast import LUT_INPUTS
from fdgen.codegen.hardware.cells import Cell, Memory, Multiplexer, Register, Rom, Wire
from fdgen.codegen.hardware.flow import TICK, Flow
from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.stores import ram_sites

_LUT_BITS, _GATE_INPUTS = 64, 6
_ECP5_BLOCK_BITS, _XILINX_BLOCK_BITS = 2048, 8256  # past these, yosys finds a block RAM cheaper than LUTs


def rom_kind(bits: int) -> str:
    """The feature of a ROM that has a register behind it."""
    return "large_rom" if bits > _XILINX_BLOCK_BITS else "medium_rom" if bits > _ECP5_BLOCK_BITS else "rom"


class SharedArea:
    """Synthesis makes equal logic once, so this remembers what it has priced."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._seen: set[Hashable] = set()

    def features(self, cell: Cell) -> Counter[str]:
        counts: Counter[str] = Counter()
        match cell:
            case Multiplexer():
                for column in zip(*map(_bits, cell.inputs)):
                    if len(set(column)) > 1 and self._is_new((cell.selector, column)):
                        inputs = len(set(column) - {0, 1})
                        counts["picker"] += 1
                        counts["picked"] += inputs
                        counts["wide_picker"] += max(0, inputs - LUT_INPUTS)
            case Rom():
                is_large = (
                    cell.address == self.flow.phase
                    and rom_kind(len(cell.entries) * cell.net.width) == "large_rom"
                )
                for bit in range(cell.net.width):
                    column = tuple(value >> bit & 1 for value in cell.entries)
                    runs = (column[start : start + _LUT_BITS] for start in range(0, len(column), _LUT_BITS))
                    new = sum(len(set(run)) > 1 and self._is_new((cell.address, run)) for run in runs)
                    counts["large_rom" if is_large else "schedule_rom"] += new
                    counts["schedule_bits"] += new * min(len(column), _LUT_BITS) * (not is_large)
                counts["table"] = cell.net.width * min(len(cell.entries), self.flow.interval)
            case Memory():
                counts["bank"] = ram_sites(cell.depth, cell.net.width)
                counts["bank_bits"] = cell.net.width * max(cell.depth, 16)
                counts["coefficients"] = cell.net.width * (len(cell.initial) or cell.depth)
            case Register():
                conditions = {cell.enable, cell.reset or TICK} - {TICK}
                counts["enable"] = sum(map(self._is_new, conditions))
            case Wire(value=Expr(op="or", args=terms)):
                counts["picker"] = cell.net.width * -(-(len(terms) - 1) // (_GATE_INPUTS - 1))
        return counts

    def _is_new(self, logic: Hashable) -> bool:
        is_new = logic not in self._seen
        self._seen.add(logic)
        return is_new


def _bits(value: Expr) -> list[Hashable]:
    """What drives each bit, the lowest first, inverted or not."""
    match value.op:
        case "constant":
            return [value.number >> bit & 1 for bit in range(value.width)]
        case "concat":
            return [bit for part in reversed(value.args) for bit in _bits(part)]
        case "repeat":
            return _bits(value.args[0]) * value.width
        case "not":
            return _bits(value.args[0])
    return [(value.source, value.number + bit) for bit in range(value.width)]
