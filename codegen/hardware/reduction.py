"""Planning one level of a bit heap's reduction: how many counters and adders each column gets.

As in Dadda's multiplier, each level aims at the tallest heap that the levels after it can finish. Within that, a beam
search from the lowest column up finds the fewest LUTs. The prices are empirical, in LUTs.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

BIT_AREA = 0.62  # to remove a bit later on: a counter removes five for three LUTs, and not all bits find one
_LAST_LEVELS = {1: (0, 0), 2: (0, 1, 1), 5: (0, 0.8, 1.2, 2, 2.8, 3.1)}  # to finish a column of each height
_TOO_TALL = 4.0  # each bit above the aim, which will take another level. The last two aims must be met
_BEAM = 4


class Column(NamedTuple):
    fives: int  # counters of five bits, whose outputs are addends here and in the next two columns
    threes: int  # those of three, here and in the next
    adders: int  # that cover the column. Those without a counter's output take a plain addend
    height: int  # afterwards


def plan_level(heights: tuple[int, ...], wait_area: float, is_complete: bool) -> Sequence[Column]:
    """`wait_area` is the price of each bit that is left. Until the heap `is_complete`, there is no hurry."""
    if not is_complete:
        return _search(heights, 0, wait_area)
    aim, following = 1, 2
    while True:  # a level divides a height by 8/3, and a little more where adders start
        if max(heights) <= 3 * aim:
            plan = _search(heights, aim, wait_area)
            if max(column.height for column in plan) <= aim or max(heights) <= following:
                return plan
        aim, following = following, 3 * following - aim


@lru_cache(4096)
def _search(heights: tuple[int, ...], aim: int, wait_area: float) -> Sequence[Column]:
    # A state is the addends owed to this column and to the next, the carries that come in, and whether all the
    # lower columns are finished.
    beam: list[tuple[float, tuple[int, int, int, bool], tuple[Column, ...]]] = [(0.0, (0, 0, 0, True), ())]
    finish, bit_area = _LAST_LEVELS.get(aim), BIT_AREA + wait_area
    penalty = _TOO_TALL * (len(heights) if aim <= 2 else 1)
    for height in heights:
        best: dict[tuple[int, int, int, bool], tuple[float, float, tuple[Column, ...]]] = {}
        for spent, (owed, owed_next, carries, is_finished), plan in beam:
            for fives, threes, plain in _choices(height, owed):
                adders = owed + fives + threes + plain
                taken = min(height, 5 * fives + 3 * threes + plain + adders + max(adders - carries, 0))
                left = height - taken + max(adders, carries)
                is_done = is_finished and left <= 1
                cost = spent + adders + wait_area * left
                if aim and left > aim:
                    cost += BIT_AREA * left + penalty * (left - aim)
                elif not is_done:
                    cost += finish[left] if finish else BIT_AREA * left
                state = owed_next + fives + threes, fives, adders, is_done
                if state not in best or cost < best[state][1]:
                    rank = cost + state[0] + fives + bit_area * adders
                    best[state] = rank, cost, (*plan, Column(fives, threes, adders, left))
        ranked = sorted(best.items(), key=lambda item: item[1][0])[:_BEAM]
        beam = [(cost, state, plan) for state, (_, cost, plan) in ranked]
    return min(beam)[2]


@lru_cache(4096)
def _choices(height: int, owed: int) -> list[tuple[int, int, int]]:
    """Counters of five and of three, and plain addends. Each takes an augend too, and one of those may be lacking."""

    def choices(room: int) -> Iterator[tuple[int, int, int]]:
        most = min(room // 6, height // 5, height // 8 + 1)
        for fives in range(max(most - 2, 0), most + 1):
            for threes in range(min((room - 6 * fives) // 4, (height - 5 * fives) // 3, 2) + 1):
                for plain in range(min((room - 6 * fives - 4 * threes) // 2, 2) + 1):
                    yield fives, threes, plain

    return list(choices(max(height - owed + 1, 0)))
