"""Error rates over an AWGN channel, and the loss of one link against another.

The noise variance of each real cell is P / (2 SNR), where P is the float codebook's mean power a cell.
An answer is the index of a message or a row of bits, and the rate is then of blocks or of bits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.words import to_words

Z = 1.96  # intervals are at 95 %
SLOPE_STEP_DB = 0.4
# In nepers a dB. At an error floor no SNR would make up for a loss, so it counts as the ratio of the error rates in dB.
_LEAST_SLOPE = float(np.log(10)) / 10
_CHUNK = 16384


@dataclass(frozen=True, eq=False)
class Link:
    """A codebook, the right answer for each of its rows, and a receiver."""

    codebook: Array
    answers: Array
    decide: Callable[[Array], Array]

    def errors(self, rows: Array, noise: Array) -> Array:
        return wrong(self.decide(self.codebook[rows] + noise), self.answers[rows])


def wrong(decided: Array, answers: Array) -> Array:
    """For each block: whether its message is wrong, or the share of its bits that are."""
    return (decided != answers).mean(axis=1) if answers.ndim > 1 else decided != answers


def fixed_decider(design: FixedGraph, is_bitwise: bool = False) -> Callable[[Array], Array]:
    """A bit is 1 where its word is positive, be that the bit itself or its logit."""

    def decide(grids: Array) -> Array:
        words = design.predict(to_words(grids, design.inputs[0].scale))[0]
        return words > 0 if is_bitwise else words[:, 0]

    return decide


def deviation(power: float, snr_db: float | Array) -> Array:
    return np.sqrt(power / 2 / 10 ** (snr_db / 10))


def draws(codebook: Array, blocks: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Random rows of the codebook and unit noise, a chunk at a time."""
    rng = np.random.default_rng(seed)
    for start in range(0, blocks, _CHUNK):
        count = min(_CHUNK, blocks - start)
        yield rng.integers(len(codebook), size=count), rng.standard_normal((count, codebook.shape[1]))


def count_errors(
    link: Link, sigma: float, blocks: int, seed: int, enough: float = np.inf
) -> tuple[float, int]:
    """Errors, in whole blocks, and the blocks that were sent: it stops early at `enough` errors."""
    errors = sent = 0
    for rows, noise in draws(link.codebook, blocks, seed):
        errors, sent = errors + link.errors(rows, sigma * noise).sum().item(), sent + len(rows)
        if errors >= enough:
            break
    return errors, sent


def bler_interval(errors: float, blocks: float) -> tuple[float, float]:
    """Wilson's score interval."""
    centre, spread = errors + Z**2 / 2, Z * np.sqrt(errors * (1 - errors / blocks) + Z**2 / 4)
    return float(max(centre - spread, 0) / (blocks + Z**2)), float((centre + spread) / (blocks + Z**2))


@dataclass(frozen=True)
class Comparison:
    """Errors of a float and a fixed link that met the very same noise.

    Under importance sampling, and for bits, which go wrong several at a time, they are the counts that
    independent errors would need for the same precision.
    """

    blocks: float
    exact: float
    weaker: float  # the float link's, at SLOPE_STEP_DB less SNR
    fixed: float
    disagreements: float
    least_slope: float = _LEAST_SLOPE
    blers: tuple[float, float] = (0.0, 0.0)  # of both links: the share of blocks with any error

    @property
    def slope(self) -> float:
        return max(float(np.log((self.weaker + 1) / (self.exact + 1))) / SLOPE_STEP_DB, self.least_slope)

    @property
    def loss_db(self) -> float:
        """How much less SNR gives the float link the fixed one's error rate."""
        return float(np.log((self.fixed + 1) / (self.exact + 1))) / self.slope

    @property
    def margin_db(self) -> float:
        """Half the interval. Only the blocks on which the links disagree, and the slope, leave any doubt."""
        of_ratio = (self.disagreements + 1) / ((self.exact + 1) * (self.fixed + 1))
        of_slope = (
            (abs(self.weaker - self.exact) + 1) / ((self.exact + 1) * (self.weaker + 1)) / SLOPE_STEP_DB**2
        )
        return float(Z * np.sqrt(of_ratio + self.loss_db**2 * of_slope) / self.slope)

    @property
    def loss_interval(self) -> tuple[float, float]:
        return self.loss_db - self.margin_db, self.loss_db + self.margin_db


def error_sums(weights: Array, missed: Array, weaker: float, errors: Array) -> Array:
    """Those that `comparison` takes, from the errors of the float and the fixed link. They add up over trials."""
    w, exact, fixed = weights, missed.astype(float), errors.astype(float)
    doubts = w**2 @ (fixed - exact) ** 2, w**2 @ exact**2
    return np.array([len(w), w @ exact, weaker, w @ fixed, *doubts, w @ (exact > 0), w @ (fixed > 0)])


def comparison(sums: Array) -> Comparison:
    blocks, exact, weaker, fixed, disagreements, squares, exact_blocks, fixed_blocks = sums.tolist()
    unit = squares / exact if squares else 1.0  # the weight of a typical error
    counts = blocks / unit, exact / unit, weaker / unit, fixed / unit, disagreements / unit**2
    return Comparison(*counts, blers=(exact_blocks / blocks, fixed_blocks / blocks))


def compare(exact: Link, fixed: Link, sigma: float, blocks: int, seed: int) -> Comparison:
    sums = []
    for rows, noise in draws(exact.codebook, blocks, seed):
        a, b = (link.errors(rows, sigma * noise) for link in (exact, fixed))
        weaker = exact.errors(rows, sigma * 10 ** (SLOPE_STEP_DB / 20) * noise)
        sums.append(error_sums(np.ones(len(rows)), a, float(weaker.sum()), b))
    return comparison(np.sum(sums, axis=0))
