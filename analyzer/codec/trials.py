"""A float link and its fixed counterpart under one condition, on the same importance-sampled noise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.codec.conditions import Condition
from fdgen.analyzer.codec.link import (
    SLOPE_STEP_DB,
    Comparison,
    comparison,
    deviation,
    error_sums,
    fixed_decider,
    wrong,
)
from fdgen.analyzer.codec.receiver import Receiver
from fdgen.analyzer.codec.sampling import BitSampler, MessageSampler, Sampler, Scorer
from fdgen.analyzer.fixed.graph import FixedGraph

Decider = Callable[[Array], Array]
ROUND = 1 << 14  # blocks
_MOST_ROUNDS = 12
_CLEAR = 1.5  # margins between a loss and the budget, at which more blocks would not change the verdict
_CLOSE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Trial:
    """Weighted blocks as the fixed link receives them, and the float link's errors in them."""

    grids: Array
    answers: Array
    weights: Array
    missed: Array
    weaker: float  # the float link's weighted errors at SLOPE_STEP_DB less SNR

    def sums(self, decided: Array) -> Array:
        """Those that `comparison` takes, for the fixed link's decisions."""
        return error_sums(self.weights, self.missed, self.weaker, wrong(decided, self.answers))

    def first(self, blocks: int) -> "Trial":
        weights, missed = self.weights[:blocks], self.missed[:blocks]
        share = float(weights @ missed) / (float(self.weights @ self.missed) or 1.0)
        return Trial(self.grids[:blocks], self.answers[:blocks], weights, missed, share * self.weaker)


@dataclass(frozen=True, eq=False)
class Bench:
    """One receiver, with the float transmitter's codebook and the fixed one's."""

    receiver: Receiver
    answers: Array
    codebook: Array
    sent: Array
    _samplers: dict[Condition, Sampler] = field(default_factory=dict, init=False)

    def sigma(self, condition: Condition) -> float:
        return condition.gain * float(deviation(self._power, condition.snr_db))

    def decider(self, design: FixedGraph) -> Decider:
        return fixed_decider(design, is_bitwise=self.receiver.rule is not None)

    def received(self, codebook: Array, condition: Condition) -> Array:
        """Without noise."""
        return condition.gain * condition.leaked(codebook, self.receiver.written.inputs[0].is_complex)

    def trial(self, condition: Condition, blocks: int, seed: int) -> Trial:
        exact, sent = (self.received(codebook, condition) for codebook in (self.codebook, self.sent))
        if condition not in self._samplers:
            self._samplers.clear()  # they can be large, and conditions are taken one at a time
            kind = BitSampler if self.receiver.rule else MessageSampler
            self._samplers[condition] = kind(exact, self.answers, self.receiver.score, self.sigma(condition))
        rows, noise, weights = map(np.concatenate, zip(*self._samplers[condition].draws(blocks, seed)))
        missed, weaker = (
            wrong(self.receiver.decide(exact[rows] + louder * noise), self.answers[rows])
            for louder in (1, 10 ** (SLOPE_STEP_DB / 20))
        )
        return Trial(sent[rows] + noise, self.answers[rows], weights, missed, float(weights @ weaker))

    def compare(self, decide: Decider, condition: Condition, budget: float, seed: int) -> Comparison:
        """On as many blocks as it takes to tell which side of the budget the loss is on, within a limit."""
        sums = []
        for turn in range(_MOST_ROUNDS):
            trial = self.trial(condition, ROUND, seed * _MOST_ROUNDS + turn)
            sums.append(trial.sums(decide(trial.grids)))
            measured = comparison(np.sum(sums, axis=0))
            if abs(measured.loss_db - budget) >= _CLEAR * measured.margin_db:
                break
        return measured

    @cached_property
    def _power(self) -> float:
        return power(self.codebook)


@dataclass(frozen=True, eq=False)
class CloseCalls:
    """The blocks of a trial whose right score is nearest to the best wrong one, or with a logit nearest to zero.

    Only those can go the other way in a design that imitates the scores, so they stand for the whole trial.
    """

    trial: Trial
    elsewhere: Array  # the sums of the other blocks
    imitated: Comparison  # of the scores themselves

    @classmethod
    def of(cls, trial: Trial, score: Scorer, reach: float = 0.0) -> "CloseCalls":
        """Any gap within `reach` is close. Among many bits most blocks have one, and then fewer blocks serve."""
        parts = (slice(start, start + ROUND) for start in range(0, len(trial.answers), ROUND))
        calls = (_call(score(trial.grids[part]), trial.answers[part]) for part in parts)
        decided, gaps = map(np.concatenate, zip(*calls))
        most, near = int(_CLOSE_SHARE * len(gaps)), np.flatnonzero(gaps < reach)
        if len(near) > most:
            trial, decided, gaps = trial.first(near[most]), decided[: near[most]], gaps[: near[most]]
        kept = np.argsort(gaps, kind="stable")[:most]
        close = Trial(trial.grids[kept], trial.answers[kept], trial.weights[kept], trial.missed[kept], 0.0)
        sums = trial.sums(decided)
        return cls(close, sums - close.sums(decided[kept]), comparison(sums))

    def judge(self, decided: Array) -> Comparison:
        """Of the whole trial, from a design's decisions on the close calls."""
        return comparison(self.elsewhere + self.trial.sums(decided))


def _call(scores: Array, answers: Array) -> tuple[Array, Array]:
    """Each block's decision, and how close it was."""
    if answers.ndim > 1:
        return scores > 0, np.abs(scores).min(axis=1)
    decided, at = scores.argmax(axis=1), (np.arange(len(scores)), answers)
    right, scores[at] = scores[at], -np.inf
    return decided, np.abs(right - scores.max(axis=1))
