"""Between real values and the 16-bit words at a kernel's ports."""

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import WORD_MAX, WORD_MIN

HEADROOM = 1.25  # full scale lies at least this far above the peak that a scale was chosen for


def real_parts(values: Array) -> Array:
    """(samples, ...) as (samples, width), a complex value as its real and then its imaginary part."""
    flat = np.ascontiguousarray(values.reshape(len(values), -1))
    return flat.astype(complex).view(float) if np.iscomplexobj(flat) else flat


def scale_for(values: Array, headroom: float = HEADROOM) -> float:
    """Counts per unit: the greatest power of two that leaves headroom."""
    peak = float(np.abs(real_parts(values)).max())
    return float(2.0 ** np.floor(np.log2(WORD_MAX / (headroom * peak)))) if peak else 1.0


def to_words(values: Array, scale: float) -> Array:
    """Round to nearest and saturate, as a converter does."""
    counts = real_parts(values) * scale
    return np.clip(counts.round(out=counts), WORD_MIN, WORD_MAX, out=counts).astype(np.int16)


def to_complex(words: Array, scale: float) -> Array:
    """An interleaved I/Q stream in real units."""
    return (words.reshape(-1) / scale).view(complex)
