"""A codec's receiver as a task for the quantiser. Its loss is dB of SNR at equal error rate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.codec.codebook import Codec
from fdgen.analyzer.codec.conditions import Condition
from fdgen.analyzer.codec.correlator import as_correlators, score_matrix, scorer
from fdgen.analyzer.codec.link import Link, comparison, count_errors, deviation, draws
from fdgen.analyzer.codec.trials import ROUND, Bench, CloseCalls
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.words import scale_for, to_words
from fdgen.analyzer.quantise.flatten import flatten_as
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.sensitivity import Calibration
from fdgen.analyzer.quantise.task import Task

BLOCKS = 1 << 20
TRAINING_SEED, HELD_OUT_SEED, VERIFY_SEED = 1, 2, 3
_DESIGN_RATE = 2e-3
_CALIBRATION = 1 << 13  # close calls, and as many ordinary blocks
_TRAINING_BLOCKS = 1 << 18  # over all conditions, though each gets at least a round
_LEAST_ERRORS = 20
_MOST_GAIN_DB = 0.5  # a network further behind the correlators was trained for some other channel
_MOST_DOUBT = 0.8  # the share of the budget that the doubt in a count of errors may take


def float_link(codec: Codec, number: int) -> Link:
    return Link(codec.codebook, codec.answers(number), codec.receivers[number].decide)


def design_snr(codec: Codec) -> float:
    """The least whole dB at which the best receiver loses under two blocks, or bits, in a thousand."""
    links = [float_link(codec, number) for number in range(len(codec.receivers))]
    for snr in range(-15, 30):
        counts = [
            count_errors(link, float(deviation(codec.power, snr)), 1 << 16, TRAINING_SEED, 200)
            for link in links
        ]
        if any(errors < _DESIGN_RATE * sent for errors, sent in counts):
            break
    return float(snr)


def bench_for(codec: Codec, number: int, sent: Array) -> Bench:
    """`sent` is the quantised transmitter's codebook, so the loss is that of the whole link."""
    return Bench(codec.receivers[number], codec.answers(number), codec.codebook, sent)


def grid_scale(codec: Codec, conditions: Sequence[Condition]) -> float:
    """One scale for the transmitter's output and the receivers' input, with room for every condition."""
    bench = bench_for(codec, 0, codec.codebook)
    peaks = [np.abs(bench.received(codec.codebook, c)).max() + 3 * bench.sigma(c) for c in conditions]
    return scale_for(np.array(peaks))


def noisy_grids(bench: Bench, conditions: Sequence[Condition], blocks: int, seed: int) -> Array:
    """Blocks that take the conditions in turn."""
    rows, grids = map(np.concatenate, zip(*draws(bench.sent, blocks, seed)))
    for number, condition in enumerate(conditions):
        own = slice(number, None, len(conditions))
        grids[own] = bench.received(bench.sent[rows[own]], condition) + bench.sigma(condition) * grids[own]
    return grids


def require_errors(codec: Codec, snr_db: float) -> None:
    """The error rates that are reported are plain counts, so each receiver must make some errors."""
    for number, receiver in enumerate(codec.receivers):
        trial = bench_for(codec, number, codec.codebook).trial(Condition(snr_db), ROUND, TRAINING_SEED)
        if (errors := BLOCKS * float(np.mean(trial.weights * (trial.missed > 0)))) < _LEAST_ERRORS:
            raise InputError(
                f"receiver {receiver.name!r} loses only {errors:.0f} of {BLOCKS:,} blocks at "
                f"{snr_db:g} dB, too few to measure a loss by; give a lower --snr-db"
            )


def transmitter_keeps(codec: Codec, sent: Array, conditions: Sequence[Condition], budget: float) -> bool:
    """Whether the float receivers may lose as little as `budget` by `sent`, in every condition."""
    for number, receiver in enumerate(codec.receivers):
        bench = bench_for(codec, number, sent)
        for condition in (c for c in conditions if c.snr_db == conditions[-1].snr_db):
            trial = bench.trial(condition, ROUND, TRAINING_SEED)
            measured = comparison(trial.sums(receiver.decide(trial.grids)))
            if measured.loss_db - measured.margin_db / 2 > budget:
                return False
    return True


class ReceiverTasks:
    """What to ask of the quantiser for one receiver. Each loss is that of the worst condition."""

    def __init__(
        self, bench: Bench, conditions: Sequence[Condition], scale: float, budget: float, platform: Platform
    ) -> None:
        self.bench, self.conditions, self.scale, self.budget = bench, conditions, scale, budget
        self.platform = platform

    @cached_property
    def forms(self) -> tuple[RealGraph, ...]:
        forms = flatten_as(self.bench.receiver.decider, ["message"], self.platform)
        return tuple(form.scaled([self.scale], [1]) for form in forms)

    @cached_property
    def network(self) -> Task:
        return self._task(self.forms, self.close_calls(self.bench.receiver.score))

    def correlators(self, snr_db: float) -> Task | str:
        """The task for a bank of correlators in place of the network, or why there is none."""
        link = Link(self.bench.codebook, self.bench.answers, self.bench.receiver.decide)
        if not (graph := as_correlators(self.forms[0], link, self.bench.sigma(Condition(snr_db)))):
            return "correlators would be no smaller, or it holds more than dense layers"
        calls = self.close_calls(scorer(score_matrix(graph)))
        counts = {condition: call.imitated for condition, call in zip(self.conditions, calls)}
        worst = max(counts, key=lambda condition: counts[condition].loss_db)
        if (loss := counts[worst].loss_db) > self.budget / 2:
            return f"correlators lose {loss:.2f} dB to it at {worst}"
        if counts[Condition(self.conditions[0].snr_db)].loss_db < -_MOST_GAIN_DB:
            return (
                "it is so far behind correlators in white noise that it was likely made for another channel"
            )
        return replace(self._task((graph,), calls), allowance=self.budget - loss)

    def close_calls(self, score: Callable[[Array], Array], reaches: Sequence[float] = ()) -> list[CloseCalls]:
        blocks = max(ROUND, _TRAINING_BLOCKS // len(self.conditions))
        trials = (self.bench.trial(condition, blocks, TRAINING_SEED) for condition in self.conditions)
        return [CloseCalls.of(trial, score, reach) for trial, reach in zip(trials, reaches or repeat(0.0))]

    def _task(self, forms: tuple[RealGraph, ...], calls: list[CloseCalls]) -> Task:
        def training_loss(design: FixedGraph) -> float:
            # The worst of many noisy figures already errs on the safe side, so they need less of a margin.
            margins = 1.5 / np.sqrt(len(calls))
            counts = (call.judge(self.bench.decider(design)(call.trial.grids)) for call in calls)
            return max(c.loss_db + min(margins * c.margin_db, _MOST_DOUBT * self.budget) for c in counts)

        rng = np.random.default_rng(TRAINING_SEED)
        close = rng.permutation(np.concatenate([call.trial.grids for call in calls]))[:_CALIBRATION]
        ordinary = noisy_grids(self.bench, self.conditions, len(close), TRAINING_SEED)
        grids = np.stack([close, ordinary], axis=1).reshape(-1, close.shape[1])
        data = Calibration(to_words(grids, self.scale).T, slice(0, len(grids)))
        return Task(forms, data, self.budget, self.budget, training_loss, self._held_out_loss)

    def _held_out_loss(self, design: FixedGraph) -> float:
        """It stops at the first condition that fails, and so starts at the highest SNR, where most do."""
        worst = -np.inf
        for condition in reversed(self.conditions):
            measured = self.bench.compare(self.bench.decider(design), condition, self.budget, HELD_OUT_SEED)
            worst = max(worst, measured.loss_db + min(measured.margin_db, _MOST_DOUBT * self.budget))
            if worst > self.budget:
                break
        return worst
