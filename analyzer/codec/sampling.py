"""Importance sampling of errors, by mean translation.

Plain noise seldom causes an error at a high SNR. Here most blocks have their noise centred on a decision boundary,
and each is weighted by how much likelier that made it. Weighted counts are unbiased wherever the centres lie, so
the boundaries need only be roughly right: they face as those of a linear fit to the receiver's scores do. Some
blocks have wider noise instead, which finds the boundaries that the fit has missed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array

Scorer = Callable[[Array], Array]
_PLAIN, _WIDE, _SHIFTED = _SHARES = (0.05, 0.25, 0.7)  # of the blocks; plain noise bounds every weight
_TEMPER = 0.7  # far boundaries get more than their share, as they may have been misplaced
_VALUES_AT_ONCE = 1 << 20  # blocks, or rows of the codebook, times messages
_FITTED_BLOCKS = 2048
_PLACED = 4096  # the nearest boundaries, whose distance is found with the receiver itself
_BIT_ROWS, _BLOCKS_A_ROW = 1024, 16  # finding the boundaries of a row costs as much as many blocks
_FARTHEST = 12.0  # in deviations of the noise


@dataclass(frozen=True, eq=False)
class _Boundaries:
    """For some rows of the codebook, and each rival message or each bit."""

    rows: Array
    distances: Array  # in deviations of the noise
    strides: Array  # what the sampler needs to step there
    chances: Array  # of being aimed at; they sum to one


class Sampler(ABC):
    """Stands for a uniform choice of row and white noise of deviation `sigma`."""

    def __init__(self, codebook: Array, answers: Array, score: Scorer, sigma: float) -> None:
        self.codebook, self.answers, self.score, self.sigma = codebook, answers, score, sigma
        self.size, self.most_rows = self._prepare()
        is_small = len(codebook) <= self.most_rows
        self._all = self._boundaries(np.arange(len(codebook))) if is_small else None

    def draws(self, blocks: int, seed: int) -> Iterator[tuple[Array, Array, Array]]:
        """Rows of the codebook, noise and weights, a chunk at a time. A huge codebook is sampled for each."""
        rng, cells = np.random.default_rng(seed), self.codebook.shape[1]
        for start in range(0, blocks, self.size):
            count = min(self.size, blocks - start)
            near = self._all or self._boundaries(rng.integers(len(self.codebook), size=self.most_rows))
            _, is_wide, is_shifted = rng.choice(3, count, p=_SHARES) == np.arange(3)[:, None]
            aims = rng.choice(near.chances.size, count, p=near.chances.ravel())
            at, which = np.divmod(aims, near.chances.shape[1])
            at = np.where(is_shifted, at, rng.integers(len(near.rows), size=count))
            widening = np.sqrt(1 + np.sum(near.chances * near.distances**2) / cells)
            unit = rng.standard_normal((count, cells)) * np.where(is_wide, widening, 1)[:, None]
            unit += is_shifted[:, None] * self._shifts(near, at, which)

            # How much likelier than plain noise each way of drawing makes these blocks.
            exponents = self._along(near, at, unit) - (near.distances**2 / 2)[at]
            shifted = len(near.rows) * np.einsum("ij,ij->i", near.chances[at], np.exp(exponents))
            energy = np.einsum("ij,ij->i", unit, unit)
            wide = np.exp(energy * (1 - widening**-2) / 2 - cells * np.log(widening))
            yield near.rows[at], self.sigma * unit, 1 / (_PLAIN + _WIDE * wide + _SHIFTED * shifted)

    @abstractmethod
    def _prepare(self) -> tuple[int, int]:
        """How many blocks to draw at once, and from how many rows at most."""

    @abstractmethod
    def _boundaries(self, rows: Array) -> _Boundaries: ...

    @abstractmethod
    def _shifts(self, near: _Boundaries, at: Array, which: Array) -> Array:
        """From each of those rows to that boundary of it, in deviations of the noise."""

    @abstractmethod
    def _along(self, near: _Boundaries, at: Array, unit: Array) -> Array:
        """The inner product of each block's noise with every shift of its row."""


class MessageSampler(Sampler):
    """One fit serves all rows. A boundary lies its stride times the difference of two slopes away."""

    def _prepare(self) -> tuple[int, int]:
        rng = np.random.default_rng(0)
        grids = self.codebook[rng.integers(len(self.codebook), size=_FITTED_BLOCKS)]
        grids = grids + self.sigma * rng.standard_normal(grids.shape)
        fit = np.linalg.lstsq(np.column_stack([grids, np.ones(len(grids))]), self.score(grids), rcond=None)[0]
        self.slopes, size = fit[:-1].T, max(1, _VALUES_AT_ONCE // fit.shape[1])
        return size, size

    def _shifts(self, near: _Boundaries, at: Array, which: Array) -> Array:
        right = self.answers[near.rows[at]]
        return near.strides[at, which][:, None] * (self.slopes[which] - self.slopes[right])

    def _along(self, near: _Boundaries, at: Array, unit: Array) -> Array:
        moved = unit @ self.slopes.T
        return near.strides[at] * (moved - _own(moved, self.answers[near.rows[at]]))

    def _boundaries(self, rows: Array) -> _Boundaries:
        points, right, slopes = self.codebook[rows], self.answers[rows], self.slopes
        scores, energies = self.score(points), np.sum(slopes**2, axis=1)
        lengths = np.sqrt(np.maximum(energies[right, None] + energies - 2 * slopes[right] @ slopes.T, 0))
        lengths += 1e-6 * lengths.max() + 1e-30
        gaps = _own(scores, right) - scores
        distances = np.clip(gaps / (self.sigma * lengths), 0, _FARTHEST)
        distances[np.arange(len(rows)), right] = _FARTHEST
        at, rivals = near = np.divmod(
            np.argsort(distances, axis=None)[: min(_PLACED, self.size)], len(slopes)
        )
        normals = self.sigma * (slopes[rivals] - slopes[right[at]]) / lengths[near][:, None]
        for _ in range(2):
            there = self.score(points[at] + distances[near][:, None] * normals)
            left = (_own(there, right[at]) - _own(there, rivals))[:, 0]
            distances[near] = _secant_step(distances[near], gaps[near], left)
        chances = np.exp(-_TEMPER * distances**2 / 2)
        chances[np.arange(len(rows)), right] = 0
        return _Boundaries(rows, distances, distances / lengths, chances / chances.sum())


class BitSampler(Sampler):
    """A bit of a good code is far from linear in the grid, so each row has its own slopes. Strides are whole shifts."""

    def _prepare(self) -> tuple[int, int]:
        size = max(_BLOCKS_A_ROW, 4 * _VALUES_AT_ONCE // (self.answers.shape[1] * self.codebook.shape[1]))
        return size, min(size // _BLOCKS_A_ROW, _BIT_ROWS)

    def _shifts(self, near: _Boundaries, at: Array, which: Array) -> Array:
        return near.strides[at, which]

    def _along(self, near: _Boundaries, at: Array, unit: Array) -> Array:
        return np.einsum("ijk,ik->ij", near.strides[at], unit)

    def _boundaries(self, rows: Array) -> _Boundaries:
        points, signs = self.codebook[rows], 2.0 * self.answers[rows] - 1

        def margins(moves: Array) -> Array:
            """(rows, moves, bits): how far each logit then is on its right side."""
            grids = points[:, None] + self.sigma * moves
            return (
                self.score(grids.reshape(-1, grids.shape[2])).reshape(*grids.shape[:2], -1) * signs[:, None]
            )

        axes = np.eye(points.shape[1])
        gaps, falls = margins(0 * axes[:1])[:, 0], (margins(-axes) - margins(axes)).transpose(0, 2, 1) / 2
        lengths = np.linalg.norm(falls, axis=2) + 1e-30
        normals, distances = falls / lengths[:, :, None], np.clip(gaps / lengths, 0, _FARTHEST)
        for _ in range(2):
            there = np.diagonal(margins(distances[:, :, None] * normals), axis1=1, axis2=2)
            distances = _secant_step(distances, gaps, there)
        shifts = distances[:, :, None] * normals
        distances = np.linalg.norm(shifts, axis=2)  # the same, unless a logit has no slope
        chances = np.exp(-_TEMPER * np.where(gaps / lengths < 1e20, distances, _FARTHEST) ** 2 / 2)
        return _Boundaries(rows, distances, shifts, chances / chances.sum())


def _secant_step(distances: Array, gaps: Array, left: Array) -> Array:
    """Nearer to where the `gaps` close, given what is `left` of them at those distances."""
    factor = np.divide(gaps, gaps - left, out=np.full(gaps.shape, 2.0), where=gaps > left)
    return np.minimum(distances * np.clip(factor, 0.5, 2), _FARTHEST)


def _own(scores: Array, answers: Array) -> Array:
    return np.take_along_axis(scores, answers[:, None], axis=1)
