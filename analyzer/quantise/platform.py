"""The user's choice of hardware and word widths, and the target that follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property

from fdgen.analyzer.quantise.targets import ProcessorLanes, SharedMultipliers, ShiftAddLogic, Target

WORD_BITS = 16


@dataclass(frozen=True)
class Platform:
    """What is to be cheap, and any widths that the user dictates."""

    hardware: bool  # otherwise a CPU
    weight_bits: int = WORD_BITS
    signal_bits: int = WORD_BITS
    folded: bool = False  # a few multipliers take all the products in turn
    loadable: frozenset[str] = frozenset()  # layers whose weights load at run time
    headroom: float = 1.0  # bits by which those weights, and the signals that follow, may grow
    output_filters: frozenset[str] = frozenset()  # layers that only filter an input and add it to the output
    adapts: bool = False  # the one loadable layer is a complex filter, which the task will make adaptive
    pre_adds: bool = False  # signed digits may multiply sums of two operands, which takes longer to search

    @cached_property
    def target(self) -> Target:
        """The one place where the options above become prices and constraints."""
        target: Target = ProcessorLanes()
        if self.hardware:
            target = SharedMultipliers() if self.folded else ShiftAddLogic()
        if self.shares_multipliers:
            target = replace(target, spares_multipliers=True, free_table_scales=False)
        if self.folded or (self.hardware and self.loadable):
            target = replace(target, complex_multiplies=(3,))
        if self.dictates_widths:  # a sum of signed digits has no width to limit
            target = replace(target, signed_digit_weights=False)
        return target

    @property
    def shares_multipliers(self) -> bool:
        return self.folded or bool(self.loadable)

    @property
    def multiplies(self) -> tuple[int, ...]:
        """The numbers of real products in a complex one that are worth trying."""
        return self.target.complex_multiplies

    @property
    def loads_network(self) -> bool:
        """Whether more than an output filter is loadable, so that the frozen part must suit unknown weights."""
        return bool(self.loadable - self.output_filters) and not self.adapts

    @property
    def dictates_widths(self) -> bool:
        return min(self.weight_bits, self.signal_bits) < WORD_BITS

    @property
    def weight_max(self) -> int:
        return 2 ** (self.weight_bits - 1) - 1

    @property
    def signal_max(self) -> int:
        return 2 ** (self.signal_bits - 1) - 1
