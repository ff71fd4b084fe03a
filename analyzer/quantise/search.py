"""Finding the cheapest design within a loss budget."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from fdgen.analyzer.collector import collector_paused
from fdgen.analyzer.errors import UnreachableError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.progress import note
from fdgen.analyzer.quantise.iterative_pruning import prune_iteratively
from fdgen.analyzer.quantise.ladder import Ladder
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.sensitivity import Sensitivity
from fdgen.analyzer.quantise.task import Task

_SMALL = 2500  # weights; a model this small gets the most thorough search


@dataclass(frozen=True, eq=False)
class Outcome:
    graph: FixedGraph
    backed_off: bool  # the first choice missed the budget on held-out data
    retrained: RealGraph | None  # the float model that it rounds, if that no longer imitates the user's
    area: float
    tried: list[tuple[float, float]]  # the area and training loss of each design that was priced


def quantise(task: Task, platform: Platform, area: Callable[[FixedGraph], float]) -> Outcome:
    """The design of least `area`. Designs are chosen on training data alone; held-out data can only reject one."""
    if task.stand_in:
        with suppress(UnreachableError):
            return _search(task.stand_in, platform, area, is_stand_in=True)
    return _search(task, platform, area, is_stand_in=False)


def _search(
    task: Task, platform: Platform, area: Callable[[FixedGraph], float], is_stand_in: bool
) -> Outcome:
    """Best first: after a rejection comes the next cheapest design of any ladder, so area grows by small steps."""
    area, tried = cache(collector_paused()(area)), dict[FixedGraph, tuple[float, float]]()

    def priced(ladder: Ladder) -> float:
        for design, loss in ladder.offers:
            note("estimating the cost of design %d", len(tried) + 1)
            tried[design] = area(design), loss
        return min((area(design) for design, _ in ladder.offers), default=np.inf)

    is_small = sum(stage.width * len(stage.operands) for stage in task.graph.ops) <= _SMALL
    rounds = platform.target.effort.bisections[not is_small]
    start = task.allowance / (8 * task.graph.signal_count)
    if task.graph.has_long_filter:  # each design is slow to judge, and most of its noise is the weights'
        rounds, start = 1, start * task.graph.signal_count / task.graph.weight_count
    note("measuring what the errors of %s signals cost", f"{task.graph.signal_count:,}")
    forms = [Ladder(task, Sensitivity(form, task.data), platform, start, rounds) for form in task.forms]
    plain = min(forms, key=lambda ladder: (priced(ladder), ladder.least_loss))
    if not plain.offers:
        plain.offer_best()
    if not plain.offers:
        raise _unreachable(task, platform, plain.least_loss)
    price = plain.price

    def pruned_ladders(aim: Task) -> Iterator[Ladder]:
        """The most pruned first."""
        for graph in prune_iteratively(
            aim, plain.sensitivity.graph, price / platform.target.pruning_discount, platform
        )[::-1]:
            yield Ladder(aim, Sensitivity(graph, task.data), platform, price, rounds, is_near=not is_small)

    supplies = [pruned_ladders(aim) for aim in (task.retraining, task) if aim]
    ladders = [plain]
    for supply in supplies:
        wanted = platform.target.effort.pruned_models[not is_small] - len(ladders) + 1
        while wanted > 0 and (ladder := next(supply, None)):
            ladders += [ladder] * bool(ladder.offers)
            wanted -= bool(ladder.offers)
    rejected, refined = list[float](), set[Task]()
    while np.isfinite(priced(ladder := min(ladders, key=priced))):
        if ladder.task not in refined:  # pre-adders are slow to try, so only the best of each aim gets them
            refined.add(ladder.task)
            ladders += filter(None, [ladder.with_pre_adders(draws=rounds)])
            continue
        design = ladder.take(area)
        note("checking design %d on held-out data", len(rejected) + 1)
        if (loss := ladder.task.held_out_loss(design)) <= task.budget:
            note("a design keeps the budget; measuring it and writing it out")
            is_retrained = is_stand_in or ladder.task is task.retraining
            source = ladder.sensitivity.graph if is_retrained else None
            return Outcome(design, bool(rejected), source, float(area(design)), sorted(tried.values()))
        rejected.append(loss)
        ladder.back_off()
        # The fault may lie in the pruning or the retraining, which no finer rounding would mend.
        ladders += filter(None, [next(supplies[len(rejected) % len(supplies)], None)])
    raise _unreachable(task, platform, min(rejected))


def _unreachable(task: Task, platform: Platform, best: float) -> UnreachableError:
    if not np.isfinite(best):
        return UnreachableError(
            "the budget is out of reach: the model's weights do not fit 16-bit words; rescale its layers"
        )
    widths = "these widths" if platform.dictates_widths else "16-bit words"
    return UnreachableError(
        f"a budget of {task.budget:g} dB is out of reach: the best with {widths} is {best:.4g} dB; {task.remedy}"
    )
