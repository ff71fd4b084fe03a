"""The cells of a shared multiplier. Its operands, their product and the sum take a clock each."""

from collections.abc import Mapping
from itertools import groupby

from fdgen.codegen.hardware.banks import Banks
from fdgen.codegen.hardware.cells import Cell, Register, Wire
from fdgen.codegen.hardware.flow import TICK
from fdgen.codegen.hardware.logic import Expr, concat, literal, net, sign_extended
from fdgen.codegen.hardware.netlist import Coefficient, Factor, Word
from fdgen.codegen.hardware.operands import Operands
from fdgen.codegen.hardware.schedule import MULTIPLIER_CLOCKS
from fdgen.codegen.hardware.sequencer import Sequencer, resized
from fdgen.codegen.hardware.units import Inlet, Turn, Unit

_TO_SUM = MULTIPLIER_CLOCKS - 1  # phases from a turn until its product is added


def products_of(word: Word) -> Expr:
    """What a multiplier gives for a `mac` word: all of it but a loadable bias."""
    assert word.mac
    return net(word.name + "_products" * bool(word.mac.bias), word.width)


def biased(word: Word, banks: Banks, stage: int) -> list[Cell]:
    """The cells that add its loadable bias to a `mac` word."""
    assert word.mac and word.mac.bias
    cells = banks.bias(f"{word.name}_bias", word.mac.bias, stage)
    bias = cells[-1].net
    # Inverting the top bit of either term makes their sum unsigned. That of the bias needs no inverter of its own.
    bias = concat(~bias.part(bias.high), sign_extended(bias, bias.width, word.width - 1))
    return [*cells, Wire(net(word.name, word.width), products_of(word) + bias, "adder")]


class Multiplier(Sequencer):
    def __init__(
        self, unit: Unit, operands: Operands, banks: Banks | None, buses: Mapping[Inlet, Expr]
    ) -> None:
        """`buses` has the net of each bus."""
        super().__init__(unit.name, _note(unit), unit.turns[0].word.layer, operands.flow)
        self.unit, self.operands = unit, operands
        left_bits, right_bits, total_bits = unit.widths
        self.late = late = unit.pace.gathers
        lefts = operands.brought(self, "lefts", Inlet("left", unit.number, late), left_bits)
        for turn in unit.turns:
            if turn.bus is not None and turn.phase + late not in lefts:
                lefts[turn.phase + late] = resized(buses[Inlet("bus", turn.bus, late)], left_bits)
        left, right = (
            self.register(side, self.select(f"{side}_picked", values), priced_as="")
            for side, values in (("left", lefts), ("right", self._rights(right_bits, banks)))
        )
        product = self.product("product", left, right, total_bits)
        if unit.accumulates:
            self._accumulate(product)
        elif unit.pace.holds:  # for a longer sum that nothing reads
            self.register("sum", product)
        for turn in unit.turns:
            if turn.is_last and turn.word.mac:
                self._keep(turn)

    def _rights(self, width: int, banks: Banks | None) -> dict[int, Expr]:
        """In each phase a signal or a weight: from a ROM or, if it is loadable, from a memory."""
        rights = self.operands.brought(self, "rights", Inlet("right", self.unit.number, self.late), width)
        frozen, loadable = dict[int, int](), dict[int, tuple[Coefficient, int]]()
        for turn in self.unit.turns:
            if isinstance(turn.right, Factor):
                continue
            if turn.right.address is None:
                frozen[turn.phase + self.late] = turn.right.value
            else:
                loadable[turn.phase] = turn.right, self.operands.pipeline.reads_in(turn.word)
        if frozen:
            rights |= dict.fromkeys(frozen, self.frozen("weight", width, frozen))
        if banks and loadable:
            weight = self.loadable("weights", width, loadable, banks, self.late)
            rights |= {phase + self.late: weight for phase in loadable}
        return rights

    def _accumulate(self, product: Expr) -> None:
        total, turns, wait = self.unit.total, self.unit.turns, _TO_SUM + self.late
        # This is the form in which a DSP block holds the adder, the register and the restart.
        if self.unit.pace.holds:
            starts = {turn.phase + wait: int(turn.phase == turn.mac.phase) for turn in turns}
            restarts = self.constant("restarts", 1, starts)
            carried = self.choice("carried", [(restarts, literal(0, total.width))], total, "restart")
            added = self.wire("added", product + carried, "cascade")
            self.register("sum", added, priced_as="running_sum")
            return
        carried = self.net("carried", product.width)
        restarts = self.flow.at([turn.phase + wait - 1 for turn in turns if turn.phase == turn.mac.phase])
        self.add(Register(carried, total, TICK, restarts, priced_as="running_sum"))
        # With one sum to make, the adder may fit in the DSP block.
        is_alone = sum(turn.is_last for turn in turns) == 1
        self.add(Wire(total, product + carried, "accumulator" if is_alone else "adder"))

    def _keep(self, turn: Turn) -> None:
        """Hold a finished sum for an interval. Inverting its top bit makes it unsigned, unless a bias will."""
        width = turn.word.width
        kept = self.keep(f"{turn.word.name}_kept", self.unit.total.part(0, width), [turn.mac.ready - 1])
        unsigned = concat(~kept.part(width - 1), kept.part(0, width - 1))
        self.add(Wire(products_of(turn.word), kept if turn.mac.bias else unsigned))


def _note(unit: Unit) -> str:
    sums = []
    for word, run in groupby(unit.turns, lambda turn: turn.word):
        first, *others = (turn.phase for turn in run)
        phases = f"phases {first} to {others[-1]}" if others else f"phase {first}"
        sums.append(f"{word.group.name if word.finish else word.name} in {phases}")
    return f"{unit.name} works on {', '.join(sums)}."
