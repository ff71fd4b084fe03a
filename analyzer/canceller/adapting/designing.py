"""Quantising a canceller whose filter adapts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, evenly, power, with_history
from fdgen.analyzer.canceller.adapting.filter_op import FilterOp, filter_inputs
from fdgen.analyzer.canceller.adapting.law import adaptive_graph
from fdgen.analyzer.canceller.task import Brief
from fdgen.analyzer.fixed.graph import FixedGraph, stack_ports
from fdgen.analyzer.fixed.wiring import WARM_UP, read_at
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.quantise.task import Task

_SAMPLES, _FEW_SAMPLES, _RUN = 32768, 2048, 512  # for the covariance, and for the level alone


@dataclass(frozen=True, eq=False)
class AdaptiveBrief:
    brief: Brief

    def judging(self, task: Task) -> Task:
        """The same task, with each design judged as it will run before its first update."""
        return replace(
            task,
            training_loss=lambda design: task.training_loss(self._filter_op(design).graph()),
            held_out_loss=lambda design: task.held_out_loss(self._filter_op(design).graph()),
            retraining=task.retraining and self.judging(task.retraining),
        )

    def area(self, measure: Callable[[FixedGraph], float]) -> Callable[[FixedGraph], float]:
        """That of the frozen layers alone, since the filter and its update are the same in every design."""
        return lambda design: measure(self._filter_op(design).frozen_layers())

    def kernel(self, design: FixedGraph, stride: int) -> FixedGraph:
        op, brief = self._filter_op(design), self.brief
        residual = math.sqrt(power(brief.residual[brief.parts.train])) * brief.scales[1]
        return adaptive_graph(op, self._window(op.design, op.inputs, _SAMPLES), max(residual, 1.0), stride)

    def _filter_op(self, design: FixedGraph) -> FilterOp:
        rms = math.sqrt(power(self._window(design, filter_inputs(design), _FEW_SAMPLES)))
        return FilterOp.of(design, rms, math.sqrt(self.brief.echo) * self.brief.scales[1])

    def _window(self, design: FixedGraph, operands: Array, samples: int) -> Array:
        """The filter's complex inputs as (samples, taps), from all over the training part."""
        history = design.memory + WARM_UP * bool(design.phases[1])
        rows, places = with_history(evenly(self.brief.parts.train, samples, _RUN), history)
        x = read_at(design.run(self._words[:, rows], np.int16), operands, places)
        return (x[: len(x) // 2] + 1j * x[len(x) // 2 :]).T

    @cached_property
    def _words(self) -> Array:
        capture = self.brief.capture
        return stack_ports(list(map(to_words, (capture.tx, capture.rx), self.brief.scales)))
