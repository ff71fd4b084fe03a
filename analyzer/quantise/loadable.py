"""Stages whose weights load at run time. Their formats must suit weights that are not known yet."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import (
    SUM_MAX,
    WIDE_BIAS_BITS,
    WIDE_REACH,
    WIDE_SHIFT,
    WORD_MAX,
    Dot,
    Loadable,
)
from fdgen.analyzer.quantise.formats import MAX_SHIFT, STEPS_PER_NOISE, DoesNotFit, bit_lengths, unclamped
from fdgen.analyzer.quantise.moments import mean_of
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import Affine
from fdgen.analyzer.quantise.rounding import Multiples
from fdgen.analyzer.quantise.sums import exact_drops
from fdgen.analyzer.quantise.weights import Regression, corrected_bias, with_drops

# A 32-bit sum is shared out: this much for loadable terms, and the rest for frozen terms and the bias.
_LOADABLE_SHARE = 0.75  # empirical
_BIAS_REACH = 2  # times the greatest total; a bias may have to cancel the terms as well as give the result
_BIAS_ROOM = 2 * _BIAS_REACH  # because its format rounds that up to a power of two
_LEAST_OPERAND_BITS = 7  # empirical: narrower operands are not worth trying
_UNCOMPENSATED = 0.25  # empirical: the share of the weights' rounding noise that error feedback leaves
_TRIALS = 6  # roundings in different orders, of which each row takes its best


@dataclass(frozen=True, eq=False)
class Demand:
    """What a loadable stage is given and must give. Its result is to be `(total - origin) / step`."""

    stage: Affine
    exact: Array  # the columns that stay frozen
    x_variance: Array  # of the operands' codes on the calibration data
    x_steps: Array
    x_range: tuple[Array, Array]
    step: Array
    origin: Array
    limit: float  # of a total, in real units
    stiffness: Array  # per row: the cost of a squared error, of which 1 is negligible
    in_loop: bool


def loadable_dot(demand: Demand, platform: Platform) -> Dot:
    """The stage with its loadable weights zero, in the most exact format whose sums fit for any of them.

    Operands and weights share the 32 bits of a sum. Only if that is too few does the sum become wide.
    """
    widths = range(platform.signal_bits, min(platform.signal_bits, _LEAST_OPERAND_BITS) - 1, -1)
    options = [option for bits in widths if (option := _format(demand, bits, False, platform))]
    is_coarse = min((noise for noise, _ in options), default=np.inf) > demand.stage.width
    if is_coarse and not demand.in_loop:
        options += islice(filter(None, (_format(demand, bits, True, platform) for bits in widths)), 1)
    if not options:
        raise DoesNotFit
    return min(options, key=lambda option: option[0])[1]


def _format(demand: Demand, operand_bits: int, wide: bool, platform: Platform) -> tuple[float, Dot] | None:
    """The noise and the op, if it fits."""
    stage, exact, (low, high) = demand.stage, demand.exact, demand.x_range
    mask, real = (stage.weights != 0) & ~exact, stage.weights * demand.x_steps
    size, frozen = np.maximum(-low, high), np.abs(real * exact)
    drops = np.maximum(bit_lengths(high - low) - operand_bits, 0) * ~exact
    reach = (mask @ ((size >> drops) + 1)).max()
    weight_bits = (
        platform.weight_bits
        if wide
        else int(min(platform.weight_bits, np.log2(_LOADABLE_SHARE * SUM_MAX / reach) + 1))
    )
    others = (
        _BIAS_REACH * demand.limit / 2 ** (WIDE_BIAS_BITS - 1)
        if wide
        else (frozen @ size + _BIAS_ROOM * demand.limit) / ((1 - _LOADABLE_SHARE) * SUM_MAX)
    )
    largest = np.abs(real * mask * 2.0**drops).max() * 2**platform.headroom
    finest = np.maximum(np.maximum(frozen.max(axis=1) / WORD_MAX, others), largest / 2 ** (weight_bits - 1))
    shift = np.minimum(np.floor(np.log2(demand.step / finest)), MAX_SHIFT).astype(np.int64)
    if shift.min() < WIDE_SHIFT * wide or weight_bits < 2:
        return None
    unit = demand.step / 2.0**shift
    weight_noise = unit**2 * (mask @ (demand.x_variance / 4.0**drops)) * _UNCOMPENSATED
    noise = weight_noise + (real**2 * mask) @ (4.0**drops - 1)
    drops = np.where(exact, exact_drops(real, unit), drops)
    if wide and np.maximum(-(low >> drops), high >> drops).sum() > WIDE_REACH:
        return None
    bias_bits = min(int(np.log2(_BIAS_REACH * demand.limit / unit.min() + 2)) + 2, WIDE_BIAS_BITS)
    form = Loadable(mask, weight_bits, bias_bits, demand.x_steps * 2.0**drops, unit, demand.origin, wide)
    weights = np.round(real * exact * 2.0**drops / unit[:, None]).astype(np.int64)
    op = Dot(
        stage.layer,
        with_drops(stage.operands, drops),
        weights,
        unclamped(0 * shift, shift),
        loadable=form,
    )
    return float(demand.stiffness @ noise) / STEPS_PER_NOISE, op


def usage(op: Dot, stage: Affine) -> Array:
    """Each of the stage's loadable weights, as a share of what the op's format holds."""
    assert op.loadable
    form = op.loadable
    return np.abs(stage.weights * form.mask * form.operand_steps / form.unit[:, None]) / 2 ** (
        form.weight_bits - 1
    )


def load_weights(op: Dot, stage: Affine, x: Array, target: Array, emphasis: Array) -> tuple[Dot, bool]:
    """The op with the stage's weights and bias, for operand codes `x`; and whether the bias fits its format."""
    assert op.loadable
    form = op.loadable
    frozen, goal = op.weights * ~form.mask, (target - form.origin[:, None]) / form.unit[:, None]
    start = stage.weights * form.mask * form.operand_steps / form.unit[:, None]
    rows, most = np.ones(op.width), 2 ** (form.weight_bits - 1) - 1
    fit = Regression.of(start, x, goal - frozen @ x, emphasis)
    trials, cost = fit.rounded(
        np.ones((_TRIALS, op.width)), rows, lambda at, _: Multiples(np.ones(at.shape), most)
    )
    weights = frozen + trials[cost.argmin(axis=0), np.arange(op.width)].astype(np.int64)
    bias = corrected_bias(mean_of(goal, emphasis) - weights @ mean_of(x, emphasis))
    held = np.clip(bias, *op.bias_bounds)
    return replace(op, weights=weights, requant=replace(op.requant, bias=held)), bool((held == bias).all())
