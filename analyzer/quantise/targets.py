"""What each kind of target charges for arithmetic, and what it rules out.

Prices are areas. The unit is one LUT, which is about one bit of an adder; a processor's time is stated in the
same unit. They only steer the choices inside one design, and finished designs are ranked by the back end's own
estimate. Every figure here is empirical unless its comment derives it: a higher price gives a design with less
of that thing, and more of something else to make up the distortion.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL

MAX_INDEX_BITS = 12  # of a table
REGISTER_INDEX_BITS = 5  # a table this small is one vector permute on a CPU

_MULTIPLY_ADD_AREA = 6.0  # one turn of a lane or of a shared multiplier
_GATHER_AREA = 8.0  # a processor's look-up in memory, before one more for each index bit
_LUT_INPUTS = 6  # so one LUT stores one bit of 64 entries
_SLOPE_GUARD_BITS = 2  # a curve's steepest part is taken to be four times as steep as its average
_INTERPOLATION_ADDERS = 2  # as wide as the slope, besides one for each fraction bit
_CODE_BIT_AREA = 2  # one bit of the sum that addresses a table
# A constant multiplier that is exact to b bits has more digits, and wider ones, as b grows: 2.4 b + 0.15 b^2.
_ADDERS_LINEAR, _ADDERS_QUADRATIC, _LEAST_ADDER_AREA = 2.4, 0.15, 4


@dataclass(frozen=True)
class Effort:
    """How long the search works for a smaller design. Each pair is for a small model, and for a large one."""

    bisections: tuple[int, int]  # of the price, once the budget lies between two prices
    pruned_models: tuple[int, int]  # that compete with the whole model
    brief_tuning: bool  # a few steps on part of the data, after each round of pruning


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """The prices and constraints that the quantiser's passes ask for."""

    range_bit_area: float  # doubling a signal's range
    signal_bit_area: float = 3.0  # one more bit of a signal, where it is made and where it is used
    signal_area: float = 25.0  # a signal apart from its weights: bias, activation, registers
    digit_bit_area: float = 0.0  # each bit of the adder for one signed digit; 0 if any weight costs the same
    factor_bit_area: float = (
        0.0  # each bit of a factor in a product of signals; 0 if multipliers have one size
    )

    byte_weight_saving: float = 0.0  # each weight of a sum that is done in bytes

    complex_multiplies: tuple[int, ...]  # the numbers of real products in a complex one that are worth trying
    spares_multipliers: bool = False  # steps are powers of two, so that a plain sum needs only shifts
    signed_digit_weights: bool = False  # a weight may have digits below one, which drop bits of its operand
    free_table_scales: bool = False  # a table's output may take the scale that makes the next weight a shift
    uniform_loops: bool = False  # the channels of a stage in a feedback loop share one format and one table
    prunes_single_weights: bool = True  # otherwise only whole groups of columns save anything
    least_index_bits: int  # a smaller table is no cheaper
    plain_table_trials: int  # how many coarser tables without interpolation are worth trying

    effort: Effort
    pruning_discount: int = 96  # pruning starts at the price that rounding found, divided by this

    def weight_areas(self, bits: Array) -> Array:
        """Of weights whose terms stand so many bits above the noise that their sum may have."""
        return np.full(bits.shape, _MULTIPLY_ADD_AREA)

    def column_groups(self, operands: Array) -> list[Array]:
        """The columns of a sum that are computed together, and so are best pruned together."""
        return []

    @abstractmethod
    def table_area(self, index_bits: Array, fraction_bits: Array, output_bits: Array) -> Array:
        """Per channel, of a table that interpolates over `fraction_bits`."""


@dataclass(frozen=True, kw_only=True)
class ProcessorLanes(Target):
    """16-bit vector lanes. Fewer multiply-adds, sums of bytes and tables that fit a register save time."""

    range_bit_area: float = 0.01  # only breaks ties
    byte_weight_saving: float = _MULTIPLY_ADD_AREA / 2
    complex_multiplies: tuple[int, ...] = (4,)  # a lane does two of the four at once
    uniform_loops: bool = True  # there the lanes are channels, not samples
    prunes_single_weights: bool = False
    least_index_bits: int = REGISTER_INDEX_BITS
    plain_table_trials: int = 0
    effort: Effort = Effort((1, 1), (1, 1), brief_tuning=True)  # there is little to gain by waiting

    def column_groups(self, operands: Array) -> list[Array]:
        """A lane holds two neighbouring signals at one delay, such as I and Q."""
        pairs = np.column_stack([operands[:, SIGNAL] // 2, operands[:, DELAY]])
        _, lanes = np.unique(pairs, axis=0, return_inverse=True)
        return [np.flatnonzero(lanes == lane) for lane in range(lanes.max(initial=-1) + 1)]

    def table_area(self, index_bits: Array, fraction_bits: Array, output_bits: Array) -> Array:
        return np.where(index_bits > REGISTER_INDEX_BITS, _GATHER_AREA + index_bits, 0)


@dataclass(frozen=True, kw_only=True)
class _Logic(Target):
    """An FPGA or an ASIC, where every bit of a signal or a table has a price."""

    range_bit_area: float = 4.0
    least_index_bits: int = 2
    plain_table_trials: int = 3
    effort: Effort = Effort((5, 3), (4, 2), brief_tuning=False)

    def table_area(self, index_bits: Array, fraction_bits: Array, output_bits: Array) -> Array:
        slope_bits = (np.maximum(output_bits - index_bits, 0) + _SLOPE_GUARD_BITS) * (fraction_bits > 0)
        stored = (output_bits + slope_bits) * np.maximum(1, 2.0 ** (index_bits - _LUT_INPUTS))
        interpolation = slope_bits * (fraction_bits + _INTERPOLATION_ADDERS)
        return stored + interpolation + _CODE_BIT_AREA * (index_bits + fraction_bits)


@dataclass(frozen=True, kw_only=True)
class ShiftAddLogic(_Logic):
    """A sample every clock. Each constant weight becomes an adder for each of its canonical signed digits."""

    digit_bit_area: float = 1.0  # the unit of area
    # Counters and common sums make a digit's bit cheaper than a LUT, but a signal's clamp and last adder stay whole.
    signal_bit_area: float = 4.5
    signal_area: float = 42.0
    factor_bit_area: float = 7.0  # one more row of an array multiplier, as long as a typical other factor
    complex_multiplies: tuple[int, ...] = (4, 3)
    signed_digit_weights: bool = True
    free_table_scales: bool = True
    pruning_discount: int = 8

    def weight_areas(self, bits: Array) -> Array:
        return np.maximum(_ADDERS_LINEAR * bits + _ADDERS_QUADRATIC * bits**2, _LEAST_ADDER_AREA)


@dataclass(frozen=True, kw_only=True)
class SharedMultipliers(_Logic):
    """Folded hardware: a few multipliers take all the products in turn, so only their number counts."""

    complex_multiplies: tuple[int, ...] = (3,)
    spares_multipliers: bool = True
