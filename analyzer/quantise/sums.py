"""The integer weights of a sum, the unit that they count in, and the shift from that unit to the result's step.

The constants are empirical unless their comments derive them.
"""

from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import SUM_MAX, WORD_MAX
from fdgen.analyzer.quantise.formats import MAX_DROP, MAX_SHIFT, STEPS_PER_NOISE, balanced_step, bit_lengths
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.pursuit import Dictionary, pursue
from fdgen.analyzer.quantise.rounding import Multiples, SignedDigits
from fdgen.analyzer.quantise.targets import Target
from fdgen.analyzer.quantise.weights import Regression, digit_terms, with_drops

_TRIALS = 12  # grids to try within an octave; more take longer and find slightly fewer digits
_TRIAL_WORK = 3e7  # rows x columns^3 that all trials together may take
_MAX_SPACING = 14  # bits by which weights may be shifted left: 2^14 is the greatest power of two in a word
_WEIGHT_BIT_AREA = 0.5  # one more bit in all the weights of a row, where multipliers take them
_NOTABLE_NOISE = 4  # per row, in units of area: less noise from a column's weights is not worth a dropped bit
_BALANCING_OCTAVES = (
    4  # moving a bit from operand to weight changes each one's noise 4 times, their ratio 2^4
)
_LEAST_LEAD = 2**-10  # of the grid; keeps a row of zeros from having no grid
_SLACK = 1.001  # keeps an exact power of two from being floored to the one below


@dataclass(frozen=True, eq=False)
class Request:
    """What a stage must compute. Weights are in real units per count of each operand."""

    operands: Array
    low: Array  # the operands' ranges
    high: Array
    regression: Regression
    stiffness: Array  # per row: area worth paying to avoid a squared error of one
    step: Array  # of the output; where not `pinned`, the finest that is of use
    pinned: Array
    limit: Array  # the greatest output that must be held
    reserved: Array  # per row: the weight of an input that is added afterwards, exactly
    dictionary: Dictionary | None = None  # the operands, and pre-added pairs of them


@dataclass(frozen=True, eq=False)
class Sum:
    operands: Array
    weights: Array
    step: Array
    shift: Array

    @property
    def unit(self) -> Array:
        return self.step / 2.0**self.shift


def fit_sum(request: Request, platform: Platform, margin: float) -> Sum:
    """`margin` is the room left for weights that grow as they make up for each other."""
    size = np.abs(request.regression.start)
    reach = size @ np.maximum(-request.low, request.high) * margin + request.reserved * (WORD_MAX + 1)
    dropped = np.maximum(bit_lengths(request.high - request.low) - platform.signal_bits, 0)
    largest = (size * 2.0**dropped).max(axis=1, initial=0) * margin
    coarsest = np.maximum((reach + request.limit) / SUM_MAX, largest / platform.weight_max)
    # No unit may be finer than this, or the sum or a weight would not fit.
    finest = np.maximum(coarsest, request.reserved / WORD_MAX)
    if platform.target.signed_digit_weights:
        return _with_adders(request, finest, platform.target)
    return _with_multipliers(request, finest, platform)


def exact_drops(weights: Array, unit: Array) -> Array:
    """The bits that each operand must lose for its weights to be whole multiples of each row's unit."""
    ratios = np.divide(unit[:, None], np.abs(weights), out=np.ones_like(weights), where=weights != 0)
    return np.clip(np.ceil(np.log2(ratios.max(axis=0)) - 1e-9), 0, MAX_DROP).astype(np.int64)


def _shift(step: Array, wanted: Array, finest: Array) -> Array:
    """How many bits below the step the unit lies: near `wanted`, but not below `finest`."""
    return np.clip(
        np.minimum(np.round(np.log2(step / wanted)), np.floor(np.log2(step / finest))), 0, MAX_SHIFT
    ).astype(np.int64)


def _with_multipliers(request: Request, finest: Array, platform: Platform) -> Sum:
    """Weights are whole multiples of one unit for each row, and all cost the same."""
    fit, bits = request.regression, bit_lengths(request.high - request.low)
    variance = np.diagonal(fit.covariance)
    wanted = balanced_step(request.stiffness * ((fit.start != 0) @ variance + 1), _WEIGHT_BIT_AREA)
    step = np.where(request.pinned, request.step, np.maximum(request.step, finest))
    shift = _shift(step, wanted, finest)
    # Narrow weights may stand further left.
    spacing = np.clip(np.ceil(np.log2(finest / step)), 0, _MAX_SPACING).astype(np.int64)
    unit = step * 2.0 ** (spacing - shift)
    # Where the sum has no room for finer weights, trade bits of the operand for bits of the weight.
    weight_noise = (request.stiffness * unit**2) @ (fit.start != 0) * variance / STEPS_PER_NOISE
    operand_noise = request.stiffness @ fit.start**2 / STEPS_PER_NOISE + 1e-300
    balancing = np.log2(weight_noise / operand_noise + 1) // _BALANCING_OCTAVES
    drops = np.where(weight_noise > _NOTABLE_NOISE * len(unit), balancing, 0)
    largest = (np.abs(fit.start) / unit[:, None]).max(axis=0) + 1e-300
    drops = np.minimum(drops, np.floor(np.log2(platform.weight_max / 2 / largest)))
    drops = np.clip(np.maximum(drops, bits - platform.signal_bits), 0, np.maximum(bits - 1, 0)).astype(
        np.int64
    )
    weights = fit.rounded(
        unit[None], request.stiffness, lambda at, _: Multiples(0.5 ** drops[at], platform.weight_max)
    )[0][0]
    return Sum(
        with_drops(request.operands, drops),
        (weights * 2.0**drops).astype(np.int64) << spacing[:, None],
        step,
        shift,
    )


def _with_adders(request: Request, finest: Array, target: Target) -> Sum:
    """Weights are sums of signed digits, and each term is cut to one grid before it is added.

    Where the step is free, several grids are tried, and each row takes its cheapest.
    """
    fit, rows, bit_area = request.regression, np.arange(len(finest)), target.digit_bit_area
    columns = max(1, np.count_nonzero(fit.start, axis=1).max())
    trials = int(np.clip(_TRIAL_WORK / (len(rows) * columns**3), 1, _TRIALS))
    wanted = np.maximum(balanced_step(request.stiffness, bit_area), finest)
    free = np.maximum(wanted * 2.0 ** ((np.arange(trials)[:, None] + 0.5) / trials - 0.5), finest)
    if trials > 1:  # the grid that makes the largest weight a single digit
        largest = np.maximum(np.abs(fit.start).max(axis=1, initial=0), wanted * _LEAST_LEAD)
        free[0] = np.maximum(largest / 2.0 ** np.round(np.log2(largest / wanted)), finest)
    free_step = free * 2.0 ** np.maximum(np.ceil(np.log2(request.step / free) - 0.5), 0)
    free_step *= np.where(request.limit / free_step > WORD_MAX, 2, 1)
    step = np.where(request.pinned, request.step, free_step)
    shift = _shift(
        step, np.where(request.pinned, wanted, free), np.where(request.pinned, finest, free / _SLACK)
    )
    spacing = np.where(request.pinned, np.clip(np.round(np.log2(wanted / step)), 0, _MAX_SPACING), 0).astype(
        np.int64
    )
    grid = step * 2.0 ** (spacing - shift)
    bits = bit_lengths(request.high - request.low)
    if dictionary := request.dictionary:
        weights, cost = pursue(fit, dictionary, grid, request.stiffness, bit_area)
    else:
        weights, cost = fit.rounded(
            grid,
            request.stiffness,
            lambda at, scale: SignedDigits(bits[at], scale / STEPS_PER_NOISE, bit_area),
        )
    best = (cost + target.signal_bit_area * np.ceil(np.log2(request.limit / step + 0.5))).argmin(axis=0)
    operands, integers = digit_terms((dictionary or request).operands, weights[best, rows])
    return Sum(operands, integers << spacing[best, rows, None], step[best, rows], shift[best, rows])
