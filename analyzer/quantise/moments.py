"""Weighted means and covariances of long rows of samples, always in double precision."""

from collections.abc import Iterator

import numpy as np

from fdgen.analyzer.arrays import Array

_BLOCK_VALUES, _LEAST_BLOCK = 1 << 16, 512  # values and samples taken at a time, to stay in cache


def blocks(rows: int, samples: int) -> Iterator[slice]:
    size = max(_BLOCK_VALUES // max(rows, 1), _LEAST_BLOCK)
    return (slice(start, min(start + size, samples)) for start in range(0, samples, size))


def mean_of(x: Array, emphasis: Array) -> Array:
    """Of each row. `emphasis` weighs the samples, and has a mean of 1."""
    total = np.zeros(len(x))
    for block in blocks(*x.shape):
        total += x[:, block].astype(float, copy=False) @ emphasis[block]
    return total / len(emphasis)


def moments(x: Array, emphasis: Array, others: Array | None = None) -> tuple[Array, Array, Array]:
    """The mean of `x`, its covariance, and the covariance of the rows of `others` with it."""
    others = x[:0] if others is None else others
    mean, other_mean = mean_of(x, emphasis), mean_of(others, emphasis)
    root = np.sqrt(emphasis / len(emphasis))
    covariance, cross = np.zeros((len(x), len(x))), np.zeros((len(others), len(x)))

    def weighted(values: Array, centre: Array, block: slice) -> Array:
        part = values[:, block].astype(float)
        part -= centre[:, None]
        part *= root[block]
        return part

    for block in blocks(len(x) + len(others), len(root)):
        part = weighted(x, mean, block)
        covariance += part @ part.T
        cross += weighted(others, other_mean, block) @ part.T
    return mean, covariance, cross
