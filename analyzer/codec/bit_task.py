"""A bit-wise receiver as a task for the quantiser. Its loss is dB of SNR at equal bit error rate."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.codec.soft import LLR_LIMIT, LLR_SCALE, SoftTrial, fixed_llrs
from fdgen.analyzer.codec.task import HELD_OUT_SEED, TRAINING_SEED, ReceiverTasks
from fdgen.analyzer.codec.trials import CloseCalls
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.quantise.flatten import flatten_as
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.task import Task

SOFT_BLOCKS = 8192  # in each condition; an eighth as many serve to choose designs
_SOFT_SHARES = 0.85, 0.92  # of the budget, in training and held out. The rest is for chance
# In deviations of a logit. A design within 0.1 dB moves one by 0.15, so beyond these it seldom changes a bit.
_CLOSE, _SATURATION = 0.4, 0.7
_LEVELS = 64  # counts up to saturation: the half count by which a sign is then off is of no account
_ALLOWANCE = 0.25  # of distortion for each dB, roughly


class BitTasks(ReceiverTasks):
    """The kernel gives logits that saturate, so the quantiser spends nothing on those that decide no bit.

    `soft.with_signs` then cuts them to bits.
    """

    @cached_property
    def network(self) -> Task:
        limit = _SATURATION * float(np.median(self._deviations))
        return self._logit_task(limit, _LEVELS / limit, unit=limit)

    def correlators(self, snr_db: float) -> Task | str:
        return "it decides bits, and correlators decide a message"

    @cached_property
    def _calls(self) -> list[CloseCalls]:
        return self.close_calls(self.bench.receiver.score, (_CLOSE * self._deviations).tolist())

    @cached_property
    def _soft(self) -> list[SoftTrial]:
        return [SoftTrial.of(self.bench, c, SOFT_BLOCKS // 8, TRAINING_SEED) for c in self.conditions]

    @cached_property
    def _deviations(self) -> Array:
        """By which the noise moves a logit, in each condition."""
        return np.sqrt([trial.noise or 1.0 for trial in self._soft])

    def _logit_task(self, limit: float, scale: float, unit: float, port: str = "bits") -> Task:
        """An error of one `unit` in a logit is a distortion of 1."""
        forms = flatten_as(self.bench.receiver.limited(limit), [port], self.platform)
        task = self._task(tuple(form.scaled([self.scale], [scale]) for form in forms), self._calls)

        def pruning_loss(graph: RealGraph) -> float:
            return max(call.judge(_logits(graph, call.trial.grids) > 0).loss_db for call in self._calls)

        data = replace(task.data, output_weights=1 / unit)
        return replace(task, data=data, allowance=_ALLOWANCE * self.budget, pruning_loss=pruning_loss)


class LlrTasks(BitTasks):
    """The budget holds both for the signs of the LLRs and for their sizes."""

    @cached_property
    def network(self) -> Task:
        trials = self._soft
        held_out = [SoftTrial.of(self.bench, c, SOFT_BLOCKS, HELD_OUT_SEED) for c in self.conditions]
        unit = float(self._deviations.min() * np.sqrt(self.bench.receiver.size))
        task = self._logit_task(LLR_LIMIT, LLR_SCALE, unit, "llrs")
        pruning_loss = task.pruning_loss
        assert pruning_loss

        def worst(among: list[SoftTrial], llrs: Callable[[Array], Array]) -> float:
            return max(trial.loss_db(llrs(trial.grids)) for trial in among)

        def soft(design: FixedGraph, is_held_out: bool) -> float:
            among = held_out if is_held_out else trials
            return worst(among, lambda grids: fixed_llrs(design, grids)) / _SOFT_SHARES[is_held_out]

        return replace(
            task,
            training_loss=lambda design: max(task.training_loss(design), soft(design, False)),
            held_out_loss=lambda design: max(task.held_out_loss(design), soft(design, True)),
            pruning_loss=lambda graph: max(pruning_loss(graph), worst(trials, lambda x: _logits(graph, x))),
        )


def _logits(graph: RealGraph, grids: Array) -> Array:
    return graph.run(grids.T, float)[graph.output_signals].T
