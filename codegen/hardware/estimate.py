"""Area and energy of a circuit, with no tool installed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from fdgen.codegen.hardware.cells import Cell, Choice, Memory, Multiplexer, Register, Rom, Wire
from fdgen.codegen.hardware.circuit import Circuit
from fdgen.codegen.hardware.devices import DEVICES
from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.netlist import Word
from fdgen.codegen.hardware.pipeline import Pipeline, Tap
from fdgen.codegen.hardware.shared_area import SharedArea, rom_kind

# Picojoules at 45 nm, from Horowitz (ISSCC 2014): about 0.1 for a 32-bit add and 3.1 for a 32 x 32 multiply.
# Other logic, and a register, are taken to cost what an adder bit does.
_PJ_PER_BIT, _PJ_PER_PRODUCT_BIT = 0.1 / 32, 3.1 / 32**2
_ROMS = ("rom", "medium_rom", "large_rom", "looped_rom", "schedule_rom")
_LOGIC = (
    "adder",
    "compressor",
    "cascade",
    "encoder",
    "accumulator",
    "clamp",
    "gate",
    "mux",
    "compare",
    "register",
    "shifted",
    "page_register",
    "running_sum",
    *_ROMS,
)
_LUT_BITS, _SHIFTER_BITS = 64, 32
CONTROL = "flow control"


@dataclass(frozen=True)
class Estimate:
    luts: int
    flip_flops: int
    dsps: int
    memory_bits: int
    asic_gates: int  # two-input NAND equivalents
    asic_picojoules: float  # a sample


TOTALS = tuple(field.name for field in fields(Estimate))


def features(circuit: Circuit) -> dict[str, Counter[str]]:
    """Per layer, the bits of each kind of logic."""
    layers: dict[str, Counter[str]] = defaultdict(Counter)
    for layer, counts in _parts(circuit):
        for feature, count in counts.items():
            layers[layer][feature] += count
    return layers


def _parts(circuit: Circuit) -> Iterator[tuple[str, dict[str, int]]]:
    """The layer and the features of each cell.

    An arithmetic word or a stage register is one cell. It is priced as it stands in the pipeline, which is
    quicker than spelling it out first.
    """
    pipeline = circuit.pipeline
    merged = {word for word in pipeline.netlist.words if _is_merged(word, pipeline)}
    for word in pipeline.netlist.words:
        counts = _word(word, pipeline)
        if word in merged:
            counts["merged"] = word.width
        if "carry" in counts and not merged.isdisjoint((word, *(arg.word for arg in word.args))):
            counts["merged_carry"] = counts.pop("carry")
        yield word.layer, counts
    for tap in pipeline.registers:
        bits = pipeline.used[tap].bit_count()
        if (place := circuit.shifters.places.get(tap)) is None:
            yield tap.word.layer, {"register": bits}
        else:
            yield tap.word.layer, {"shifted": bits, "shifter": bits * (place % _SHIFTER_BITS == 0)}
    for word, cells in circuit.compound.items():
        yield from ((word.layer, _cell(cell)) for cell in cells)
    for block in (*circuit.control, *circuit.buses):
        yield from ((block.layer or CONTROL, _cell(cell)) for cell in block.cells)
    shared = SharedArea(circuit.flow)
    for block in (*circuit.folded.storage, *circuit.folded.sequenced):
        for cell in block.cells:
            yield from ((block.layer or CONTROL, counts) for counts in _sequenced(cell, shared))
    for block in (*circuit.folded.tables, *circuit.adaptive):
        in_blocks = set[Expr]()  # a block RAM holds the register behind its ROM
        for cell in block.cells:
            if isinstance(cell, Rom):
                counts = _table(cell.entries, cell.net.width)
                in_blocks.update([cell.net] * ("large_rom" in counts))
                yield block.layer or CONTROL, counts
            elif isinstance(cell, Register) and cell.priced_as and cell.value in in_blocks:
                yield block.layer or CONTROL, {"page_register": cell.net.width}
            else:
                yield from ((block.layer or CONTROL, counts) for counts in _sequenced(cell, shared))


def _sequenced(cell: Cell, shared: SharedArea) -> Iterator[dict[str, int]]:
    yield shared.features(cell)
    if not isinstance(cell, Memory | Multiplexer):
        yield _cell(cell)


def estimate(counts: Counter[str], device: str, interval: int = 1, is_asic: bool = False) -> Estimate:
    def area(name: str) -> int:
        return round(sum(rate * counts[feature] for feature, rate in DEVICES[name].rates.items()))

    # Multipliers work in every clock of an interval, and the rest once.
    energy = (
        _PJ_PER_BIT * sum(counts[f] for f in _LOGIC) + _PJ_PER_PRODUCT_BIT * counts["multiplier"] * interval
    )
    return Estimate(
        area(device),
        counts["register"]
        + counts["page_register"] * is_asic
        + counts["shifted"] * (not DEVICES[device].rates["shifter"])
        + (counts["running_sum"] + counts["dsp_register"]) * (is_asic or not DEVICES[device].dsp_holds_sum),
        counts["dsp"],
        counts["memory"] + counts["table"] + counts["coefficients"],
        area("asic"),
        round(energy, 2),
    )


def summary(circuit: Circuit, device: str) -> dict[str, Any]:
    pipeline, layers = circuit.pipeline, features(circuit)
    interval, units = pipeline.netlist.interval, circuit.folded.units
    ready = {
        word.layer: stage * interval + 1
        for word, stage in sorted(pipeline.stage.items(), key=lambda item: item[1])
    }
    return {
        "device": device,
        **asdict(estimate(sum(layers.values(), Counter()), device, interval, circuit.is_asic)),
        "latency": pipeline.latency,
        "interval": interval,
        "samples_per_clock": circuit.io.lanes,
        "busy": sum(len(unit.turns) for unit in units) / (len(units) * interval) if units else None,
        "logic_depth": pipeline.depth,
        "layers": [
            {
                "name": name,
                **asdict(estimate(counts, device, interval, circuit.is_asic)),
                "latency": ready.get(name, pipeline.latency),
            }
            for name, counts in layers.items()
        ],
    }


def _is_merged(word: Word, pipeline: Pipeline) -> bool:
    """Synthesis joins an adder to the only one that reads it, in the same stage, as a carry-save tree."""
    if word.op not in ("sum", "sub") or Tap(word, 1) in pipeline.used:
        return False
    return [reader.op for reader in pipeline.netlist.dependencies.successors(word)] in (["sum"], ["sub"])


def _cell(cell: Cell) -> dict[str, int]:
    width = cell.net.width
    match cell:
        case Register(value=Expr(op="signed_mul", args=(left, right))):
            return {"dsp": 1, "multiplier": left.width * right.width, "dsp_register": width}
        case Register(priced_as=""):
            return {"dsp_register": width}
        case Memory():
            return {"memory": width * cell.depth}
        case Wire() | Choice() | Register() if cell.priced_as:
            return {cell.priced_as: width}
    return {}


def _word(word: Word, pipeline: Pipeline) -> dict[str, int]:
    if word.op == "rom":
        return _rom(word, pipeline)
    if word.op in ("sum", "sub"):
        return _adder(word)
    if word.op == "add":
        return {"compressor": _compressor(word)}
    if word.op == "mul":
        return {"dsp": 1, "multiplier": word.args[0].width * word.args[1].width}
    if word.op == "select":
        sources = sum(bool(value.word) for value in (*word.args[1::2], word.args[-1]))
        if len(word.args) == 1:
            return {}
        used = pipeline.used[Tap(word)].bit_count()
        return {"gate" if word.is_row else "mux" if sources > 1 else "clamp": used * max(1, sources - 1)}
    if word.op == "less":
        return {"compare": max(arg.width for arg in word.args)}
    return {}


def _adder(word: Word) -> dict[str, int]:
    """`adder` bits have two operands; `carry` bits have one, and only pass a carry on."""
    counts: Counter[str] = Counter()
    spans, covered = [], 0
    for bits, factor in zip(word.args, word.factors if word.op == "sum" else word.numbers):
        if factor & (factor - 1):
            counts.update(dsp=1, multiplier=bits.width * factor.bit_length())
        if bits.word:
            low = (factor & -factor).bit_length() - 1
            spans.append((low, min(word.width, bits.width + factor.bit_length() - (factor == 1 << low))))
            covered |= (1 << spans[-1][1]) - (1 << low)
    counts["adder"] = sum(high - low for low, high in spans) - covered.bit_count()
    if word.levels:
        counts["carry"] = max(0, word.width - max(low for low, _ in spans) - counts["adder"])
    return counts


def _compressor(word: Word) -> int:
    """A LUT for each bit of the adder, and an inverter for each inverted bit that the carry chain reads itself."""
    augend, _, carry = word.rows
    return sum(bits.width for bits in augend) + sum(bits.width for bits in (*augend, *carry) if bits.inverted)


def _rom(word: Word, pipeline: Pipeline) -> dict[str, int]:
    is_looped = any(a.word and not pipeline.tap(a, pipeline.reads_in(word)).place for a in word.args)
    return _table(word.numbers, word.width, is_looped)


def _table(entries: Sequence[int], width: int, is_looped: bool = False) -> dict[str, int]:
    """Between registers, a table that is large enough goes into block RAM."""
    bits = len(entries) * sum(len({value >> bit & 1 for value in entries}) > 1 for bit in range(width))
    kind = rom_kind(bits)
    return {"looped_rom" if is_looped else kind: _rom_luts(entries, width), "table": bits}


def _rom_luts(entries: Sequence[int], width: int) -> int:
    """A six-input LUT for each run of 64 entries of each bit, unless that run is constant or has been seen."""
    runs = {
        tuple(value >> bit & 1 for value in entries[start : start + _LUT_BITS])
        for bit in range(width)
        for start in range(0, len(entries), _LUT_BITS)
    }
    return sum(len(set(run)) > 1 for run in runs)
