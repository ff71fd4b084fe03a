"""Lowering a stage that multiplies signals by signals."""

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import Dot, Product
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.draft import Draft
from fdgen.analyzer.quantise.formats import MAX_SHIFT, balanced_step, bit_lengths, unclamped
from fdgen.analyzer.quantise.real import Multiply
from fdgen.analyzer.quantise.sensitivity import LEAST_GAIN

_LEAST_FACTOR_BITS = 3  # empirical: with fewer, rounding error is no longer like independent noise


def lower_multiply(draft: Draft, stage: Multiply, index: int) -> Product:
    """Only a shift follows a product, so its step is that of its factors times a power of two."""
    made, formats = draft.graph.made_by(index), draft.formats
    drops = _factor_drops(draft, stage, made)
    operands = _rounded_factors(draft, stage, drops)
    unit = (formats.step[stage.operands[:, SIGNAL]] * 2.0**drops).reshape(2, -1).prod(axis=0)
    nearest = np.round(np.log2(formats.step[made] / unit))
    fitting = np.ceil(np.log2(formats.limit[made] / unit / draft.platform.signal_max))
    shift = np.clip(np.maximum(nearest, fitting), 0, MAX_SHIFT).astype(np.int64)
    formats.step[made] = unit * 2.0**shift
    return draft.clamped(
        Product(stage.layer, operands, unclamped((1 << shift) >> 1, shift)), *draft.bounds(made)
    )


def _factor_drops(draft: Draft, stage: Multiply, made: slice) -> Array:
    """The low bits that each factor can spare. A multiplier grows with the widths of both."""
    sensitivity, bit_area = draft.sensitivity, draft.platform.target.factor_bit_area
    low, high = draft.builder.ranges(draft.builder.operands(stage.operands))
    bits = bit_lengths(high - low)
    needed = np.maximum(bits - draft.platform.signal_bits, 0)
    if not bit_area:
        return needed
    # A factor's error is scaled by its partner. One that several products share is rounded once for them all.
    _, which = np.unique(stage.operands, axis=0, return_inverse=True)
    partners = sensitivity.operands(stage).reshape(2, stage.width, -1)[::-1]
    gain = (sensitivity.importance[made] * partners**2).mean(axis=2).ravel().astype(float)
    gain *= 1 + (which == np.roll(which, stage.width))  # a square doubles its factor's error
    step = balanced_step(np.bincount(which, gain) + LEAST_GAIN, draft.price * bit_area * np.bincount(which))
    wanted = np.round(np.log2(step[which] / draft.formats.step[stage.operands[:, SIGNAL]]))
    return np.clip(wanted, needed, np.maximum(bits - _LEAST_FACTOR_BITS, needed)).astype(np.int64)


def _rounded_factors(draft: Draft, stage: Multiply, drops: Array) -> Array:
    """The product's operands. Those that drop bits come from an op, added here, that rounds them to nearest."""
    distinct, first, which = np.unique(stage.operands, axis=0, return_index=True, return_inverse=True)
    factors, rounded = draft.builder.operands(distinct), drops[first] > 0
    if rounded.any():
        shift, (low, high) = drops[first][rounded], draft.builder.ranges(factors[rounded])
        identity = np.eye(len(shift), dtype=np.int64)
        op = Dot(stage.layer, factors[rounded], identity, unclamped(1 << shift - 1, shift))
        copies = draft.add(draft.clamped(op, low >> shift, high >> shift))
        factors[rounded] = np.outer(copies, [1, 0, 0])  # with no delay or drop
    return factors[which]
