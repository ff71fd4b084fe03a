"""Iterative pruning: ever smaller stand-ins for a real graph, by pruning and fine-tuning in turns.

The constants are empirical. Smaller steps in price and more tuning take longer, and find slightly smaller graphs.
"""

from copy import copy

import numpy as np

from fdgen.analyzer.progress import note
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.pruning import prune
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.sensitivity import Sensitivity
from fdgen.analyzer.quantise.task import Task
from fdgen.analyzer.quantise.thinning import rewired, thinned
from fdgen.analyzer.quantise.tuning import tune

_GROWTH = 1.8  # of the price, each round
_RETREAT = 6  # by which the price falls if the very first round prunes too much
_MAX_ROUNDS = 12
_SPENT = 0.7  # the share of the budget that pruning may take; rounding needs the rest
_WORTH_TUNING = 0.1  # the share of the budget that pruning may spend between two tunings
_TUNING_WORK = 6e7  # signals x samples x steps, each round
_TUNING_STEPS = 10, 100  # the least and the most
# Where the target asks for brief tuning:
_BRIEF_STEPS = 8
_BRIEF_SAMPLES, _BRIEF_SAMPLES_PER_OPERAND = 8192, 32  # at least; the latter of the widest stage


def can_prune(graph: RealGraph, platform: Platform) -> bool:
    """Feedback is too slow to run this often, and frozen weights must keep their meaning for loadable ones."""
    return not (graph.phases[1] or platform.loads_network)


def prune_iteratively(task: Task, graph: RealGraph, price: float, platform: Platform) -> list[RealGraph]:
    """Graphs that leave some of the budget, the smallest last. They imitate `graph`, or aim at `task.ideal`."""
    whole, data, is_retraining = graph, task.data, task.ideal is not None
    if not can_prune(graph, platform) or (graph.has_long_filter and not is_retraining):
        return []
    is_brief = platform.target.effort.brief_tuning and not is_retraining
    if is_brief:
        widest = max(len(stage.operands) for stage in graph.ops)
        graph, data = thinned(graph, data, max(_BRIEF_SAMPLES, _BRIEF_SAMPLES_PER_OPERAND * widest))
    sensitivity = Sensitivity(graph, data)
    metric = copy(sensitivity.metric)
    metric.target = metric.target if task.ideal is None else task.ideal
    floor = metric.value(sensitivity.signals)
    steps = (
        _BRIEF_STEPS
        if is_brief
        else int(np.clip(_TUNING_WORK / (graph.signal_count * len(data.rows)), *_TUNING_STEPS))
    )

    def spent(candidate: Sensitivity) -> float:
        return (metric.value(candidate.signals) - floor) / task.allowance

    def overspends(candidate: Sensitivity, smaller: RealGraph) -> bool:
        if task.pruning_loss and task.budget > 0:
            return task.pruning_loss(smaller) > _SPENT * task.budget
        # A model with many weights for its data may fit the calibration data, and yet miss the budget.
        return spent(candidate) > _SPENT or bool(
            task.pruning_loss and task.pruning_loss(smaller) > task.budget
        )

    graphs: list[RealGraph] = []
    tuned_at, overshoots = -np.inf if is_retraining else 0.0, 0
    for number in range(1, _MAX_ROUNDS + 1):
        left = f"{sensitivity.graph.weight_count:,}"
        note("pruning, round %d of at most %d, with %s weights left", number, _MAX_ROUNDS, left)
        pruned = prune(sensitivity, price, platform)
        if pruned.weight_count < sensitivity.graph.weight_count or not np.isfinite(tuned_at):
            trial = Sensitivity(pruned, data, metric)
            if needs_tuning := spent(trial) > tuned_at + _WORTH_TUNING:
                trial = Sensitivity(tune(trial, steps), data, metric)
            smaller = rewired(trial.graph, whole)
            if overspends(trial, smaller):
                if graphs and overshoots:
                    break
                price, overshoots = price / (np.sqrt(_GROWTH) if graphs else _RETREAT), len(graphs)
                continue
            sensitivity, tuned_at = trial, spent(trial) if needs_tuning else tuned_at
            graphs.append(smaller)
        price *= _GROWTH
    return graphs
