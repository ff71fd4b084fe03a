"""From the training part of a capture to the cheapest canceller that meets an ask, and the front around it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.errors import UnreachableError
from fdgen.explorer.candidates import Candidate, cheapest, strongest
from fdgen.explorer.pricing import PricingTask
from fdgen.explorer.space import SearchSpace
from fdgen.explorer.sparse import Window, find_window
from fdgen.explorer.structures import STRUCTURED
from fdgen.explorer.sweep import Sweep
from fdgen.explorer.tasks import Task

# A float model that is this much better than the goal leaves that much for rounding.
_FIRST_SLACK_DB = 0.4
_FINALIST_SLACKS_DB = ((0.2, 0.3, 0.4, 0.5, 0.6, 0.9), (0.3, 0.4, 0.5, 0.7), (0.3, 0.5))
_LEAST_SLACK_DB = 0.005
_NEAR_DB, _PAPER_LOSS_DB = 1.0, 0.1
_OTHER_GOALS_DB = (-8.0, -5.0, -3.0, -1.5, -0.7, 0.4, 0.8)  # from the goal, to draw the front
_DRAWS, _FEW_DRAWS = 64, 6
log = logging.getLogger("fdgen")

Group = list[Candidate]  # the sizes of one structure, or all of one of the paper's families


@dataclass(frozen=True)
class Findings:
    fitted: list[Candidate]  # in floating point
    priced: list[Candidate]  # what the choice is among: the same, or their fixed-point designs
    chosen: Candidate
    margin_db: float
    spared: list[Task]  # not run, as they could not have been the cheapest


def search(
    sweep: Sweep, space: SearchSpace, min_db: float, margin_db: float, noise_floor_db: float | None
) -> Findings:
    """The cheapest candidate that reaches `min_db` and a margin, on the training part and in validation."""

    def goal(candidates: Sequence[Candidate]) -> float:
        """The margin shrinks to half of what the strongest has to spare.

        Validation is as noisy as the test part, so near the noise floor it may fall short by the margin.
        """
        if not candidates:
            raise UnreachableError(f"no model reaches {min_db:g} dB in fixed point; lower --min-db")
        if able := _able(candidates, min_db, margin_db):
            best = strongest(able).figures
            spare_db = (best.assured_db if best.assured_db >= min_db else best.training_db) - min_db
            return min(min_db + margin_db, best.assured_db - spare_db / 2)
        best = strongest(candidates).figures
        floor = "" if noise_floor_db is None else f", and the noise floor is at {noise_floor_db:.2f} dB"
        raise UnreachableError(
            f"{min_db:g} dB is out of reach: the best reached is {math.floor(best.assured_db * 100) / 100:.2f} dB, "
            f"by {best.model} with {best.price}{floor}; lower --min-db" + ", or try --full" * (not space.full)
        )

    window = find_window(sweep.data, space.taps)
    log.info(
        f"Searching {', '.join(space.searched)}; the echo lies in {window.taps} taps from delay {window.delay}"
    )
    results, spared = _fit(sweep, space, window, min_db + margin_db)
    priced = fitted = [one for found in results for one in found]
    goal_db = goal(fitted)
    if space.minimize == "luts" and not space.adapt:  # adaptive kernels come priced
        priced = _price(sweep, _groups(results), goal_db, space.envelope)
        goal_db = goal_db if cheapest(_able(priced, min_db, margin_db), goal_db) else goal(priced)
    chosen = cheapest(_able(priced, min_db, margin_db), goal_db)
    assert chosen is not None
    return Findings(fitted, priced, chosen, goal_db - min_db, spared)


def _fit(sweep: Sweep, space: SearchSpace, window: Window, goal_db: float) -> tuple[list[Group], list[Task]]:
    """The results of the tasks that could win, and the other tasks."""
    bounds = {task: space.least_cost(task) for task in space.tasks(window)}
    results = sweep.run([task for task, least in bounds.items() if not least])
    best = cheapest((one for found in results for one in found), goal_db)
    spared = [task for task, least in bounds.items() if best and least > best.figures.cost]
    if rivals := [task for task, least in bounds.items() if least and task not in spared]:
        results += sweep.run(rivals)
    return results, spared


def _able(candidates: Sequence[Candidate], min_db: float, margin_db: float) -> list[Candidate]:
    return [
        one
        for one in candidates
        if min(one.figures.training_db, one.figures.validation_db + margin_db) >= min_db
    ]


def _groups(results: Sequence[Group]) -> list[Group]:
    groups: dict[int | str, Group] = {}
    for number, found in enumerate(results):
        family = found[0].figures.family
        groups.setdefault(number if family in STRUCTURED else family, []).extend(found)
    return list(groups.values())


def _price(sweep: Sweep, groups: Sequence[Group], goal_db: float, envelope: Envelope) -> list[Candidate]:
    """Quantise one model of each group; then the best structures at other sizes, and for other goals."""
    log.info("Pricing one model of each kind in LUTs")
    first = {
        task: group
        for group in groups
        if (task := _pricing(group, envelope, goal_db, _FIRST_SLACK_DB, _FEW_DRAWS))
    }
    results = sweep.run(list(first))
    ranks = [
        (best.figures.rank, group)
        for group, found in zip(first.values(), results)
        if (best := cheapest(found, goal_db)) and best.figures.family in STRUCTURED
    ]
    ranked = [group for _, group in sorted(ranks, key=lambda pair: pair[0])]
    tasks = [
        _pricing(group, envelope, goal_db, slack, _DRAWS)
        for group, slacks in zip(ranked, _FINALIST_SLACKS_DB)
        for slack in slacks
    ]
    structured = [group for group in groups if group[0].figures.family in STRUCTURED]
    for goal in (goal_db + offset for offset in _OTHER_GOALS_DB):
        able = [group for group in (*ranked, *structured) if cheapest(group, goal + _FIRST_SLACK_DB / 2)]
        # The weakest structure that can reach a goal is often the smallest.
        for group in (*able[:1], *sorted(able, key=lambda group: strongest(group).figures.assured_db)[:1]):
            tasks.append(_pricing(group, envelope, goal, _FIRST_SLACK_DB, 0))
    for group in groups:  # a family of the paper that misses the goal is priced at what it nearly reaches
        if group not in structured and group not in first.values():
            one = cheapest(group, goal_db - _NEAR_DB) or strongest(group)
            tasks.insert(
                0, PricingTask(one.figures, envelope, one.figures.assured_db - _PAPER_LOSS_DB, 0, one.image)
            )
    log.info("Pricing the best structures at other sizes")
    results += sweep.run([task for task in dict.fromkeys(tasks) if task])
    return [one for found in results for one in found]


def _pricing(
    group: Group, envelope: Envelope, goal_db: float, slack_db: float, draws: int
) -> PricingTask | None:
    """For the cheapest model with that slack; or, where none has so much, with most of what there is."""
    most = strongest(group).figures.assured_db - goal_db
    least = _LEAST_SLACK_DB if group[0].figures.family in STRUCTURED else _PAPER_LOSS_DB
    one = cheapest(group, goal_db + max(min(slack_db, 0.95 * most), least))
    return PricingTask(one.figures, envelope, goal_db, draws, one.image) if one else None
