"""Sums of bytes times bytes that fit 16 bits, of which a processor does twice as many at once.

Operands keep their top eight bits, and each row's unit is the finest at which no input can overflow its sum.
That is far noisier than 16-bit operands, so it is taken only where the time saved is worth the distortion.
"""

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import WORD_MAX
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.formats import STEPS_PER_NOISE, bit_lengths
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.rounding import Multiples
from fdgen.analyzer.quantise.sums import Request, Sum
from fdgen.analyzer.quantise.weights import with_drops

BYTE_MAX = 127
_MOST_SHIFT = 7  # leaves a result nine bits, and keeps the half step that rounds it small
_SLACK = 256  # counts of the sum, for that half step and for the mean of what the operands drop
_PACKING_WEIGHTS = 16  # empirical: making a signal into bytes takes as long as is saved on so many weights
_MOST_SAVED = (
    128  # for each row; so a search that misses its budget leaves bytes before it gives up on finer words
)
_TRIES = 6  # to round, each on a coarser grid for the rows that overflowed
_COARSER = 1.01


def byte_sum(request: Request, bias: Array, platform: Platform) -> Sum | None:
    """None unless it pays. `bias` is in real units."""
    fit, signals = request.regression, np.unique(request.operands[:, SIGNAL])
    weights_saved = int(np.count_nonzero(fit.start)) - _PACKING_WEIGHTS * len(signals)
    saved = min(platform.target.byte_weight_saving * weights_saved, _MOST_SAVED * len(fit.start))
    if saved <= 0 or request.pinned.any() or platform.dictates_widths:
        return None
    drop = max(int(bit_lengths(np.maximum(-request.low - 1, request.high)).max()) - 7, 0)
    ideal, drops = fit.start * 2.0**drop, np.full(len(request.operands), drop)
    if (noise := (drop > 0) * request.stiffness @ (ideal**2).sum(axis=1) / STEPS_PER_NOISE) > saved:
        return None
    unit = np.maximum(_fullness(ideal, bias), request.step / 2**_MOST_SHIFT)
    for _ in range(_TRIES):
        rounded, cost = fit.rounded(
            unit[None], request.stiffness, lambda at, _: Multiples(0.5 ** drops[at], BYTE_MAX)
        )
        weights = (rounded[0] * 2.0**drop).astype(np.int64)
        if noise + cost.sum() > saved:
            return None
        if (fullness := _fullness(weights, bias / unit)).max() <= 1:
            shift = np.clip(np.floor(np.log2(request.step / unit)), 0, _MOST_SHIFT).astype(np.int64)
            return Sum(with_drops(request.operands, drops), weights, unit * 2.0**shift, shift)
        unit = unit * np.where(fullness > 1, fullness * _COARSER, 1)
    return None


def _fullness(weights: Array, bias: Array) -> Array:
    """Per row, the largest share that it takes of any limit: on its total, or on two weights of one sign.

    x86 adds two products of unsigned bytes with saturation, and any two weights may end up side by side.
    """
    total = (np.abs(weights).sum(axis=1) * (BYTE_MAX + 1) + np.abs(bias)) / (WORD_MAX - _SLACK)
    pairs = [np.sort(np.maximum(sign * weights, 0))[:, -2:].sum(axis=1) / BYTE_MAX for sign in (1, -1)]
    return np.max([total, *pairs], axis=0)
