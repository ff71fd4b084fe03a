"""Common subexpressions: a pair of terms that recurs is added once.

A pair matches at any common shift, sign and delay, so one adder serves a whole matrix and, through a delay
line, several samples of a filter.
"""

import heapq
from collections import Counter, defaultdict
from itertools import chain, compress
from typing import NamedTuple

from fdgen.analyzer.collector import collector_paused

_GROUP = 160  # terms of a row that are compared with each other; the work is quadratic in this
_MAX_PAIRS = 1_500_000


class Digit(NamedTuple):
    """sign * (source, `delay` samples ago) << shift"""

    source: int
    delay: int
    shift: int
    sign: int


class Prices(NamedTuple):
    """In LUTs. The prices of flip-flops are empirical."""

    term_bit: float  # each bit that a row has to add
    delay_bit: float  # a flip-flop of the delay line of a common sum
    stage_bit: float  # each bit of that sum, for the flip-flops that carry it to its readers


ADDER_PRICES, COUNTER_PRICES = Prices(1.0, 0.12, 0.0), Prices(0.64, 0.2, 0.25)
Pair = tuple[Digit, Digit]  # with least delay and shift zero, and the first sign positive


@collector_paused()
def share(
    rows: list[list[Digit]], widths: list[int], origins: list[int], prices: Prices = ADDER_PRICES
) -> tuple[list[list[Digit]], list[Pair]]:
    """Rewrite the rows over more sources: source `len(widths) + i` is the sum of pair i.

    Only sources of the same origin are paired. Others are ready at other times, and waiting takes registers.
    """
    size = max(8, min(_GROUP, 2 * _MAX_PAIRS // max(1, sum(map(len, rows)))))
    owners = []
    for number, row in enumerate(rows):
        for origin in sorted({origins[digit.source] for digit in row}):
            digits = sorted(digit for digit in row if origins[digit.source] == origin)
            owners += [(number, digits[start : start + size]) for start in range(0, len(digits), size)]
    search = _Search([group for _, group in owners], widths, prices)
    search.run()
    result: list[list[Digit]] = [[] for _ in rows]
    for (number, _), group in zip(owners, search.rows):
        result[number] += (search.digits[key] for key in group)
    return result, search.pairs


# A pattern is (first source, second source, delay, shift, whether the signs agree), with the lesser digit first.
# It is packed into an integer that sorts as that tuple would, because the search makes millions of them.
_SHIFT_BITS, _DELAY_BITS, _SOURCE_BITS = 9, 33, 24
_Place = tuple[int, int, int]  # a row, and the keys of two digits in it


def _packed(first: int, second: int, delay: int, shift: int) -> int:
    return (((((first << _SOURCE_BITS) + second) << _DELAY_BITS) + delay << _SHIFT_BITS) + shift) << 1


_ORIGIN = _packed(0, 0, 1 << _DELAY_BITS - 1, 1 << _SHIFT_BITS - 1)  # keeps the differences positive


class _Search:
    """Greedily, the pattern that saves most. A digit is known by its key, which is its place in `digits`."""

    def __init__(self, rows: list[list[Digit]], widths: list[int], prices: Prices) -> None:
        self.widths, self.prices = list(widths), prices
        self.pairs: list[Pair] = []
        self.digits: list[Digit] = []
        self.rows: list[dict[int, int]] = [{} for _ in rows]  # for each digit, its part as a pattern's first
        # The places of each pattern that recurs; those whose digits have since gone are dropped when read.
        self.places: dict[int, list[_Place]] = {}
        self._queue: list[tuple[float, int]] = []
        self._insert([(number, digit) for number, row in enumerate(rows) for digit in row], is_sorted=True)

    def run(self) -> None:
        while self._queue:
            promised, pattern = heapq.heappop(self._queue)
            if (saving := self._saving(pattern)) >= -promised:
                self._extract(pattern)
            elif saving > 0:
                heapq.heappush(self._queue, (-saving, pattern))

    def _insert(self, arrivals: list[tuple[int, Digit]], is_sorted: bool) -> None:
        """Their sources are new, so a pattern that does not recur among their pairs never will."""
        found = []
        for number, digit in arrivals:
            row, key = self.rows[number], len(self.digits)
            self.digits.append(digit)
            second, flip = _packed(0, *digit[:3]) + _ORIGIN, digit.sign < 0
            first = _packed(digit.source, 0, -digit.delay, -digit.shift) + (digit.sign > 0)
            others, patterns = list(row), [part + second ^ flip for part in row.values()]
            for place in () if is_sorted else range(len(others) - 1, -1, -1):
                if (other := self.digits[others[place]]).source != digit.source:
                    break
                if digit < other:
                    patterns[place] = first + _packed(0, *other[:3]) + _ORIGIN ^ (other.sign < 0)
            found.append((number, key, others, patterns))
            row[key] = first
        counts = Counter(chain.from_iterable(patterns for *_, patterns in found))
        recurs = {pattern for pattern, count in counts.items() if count > 1}.__contains__
        fresh: dict[int, list[_Place]] = defaultdict(list)
        for number, key, others, patterns in found:
            for partner, pattern in compress(zip(others, patterns), map(recurs, patterns)):
                fresh[pattern].append((number, partner, key))
        self.places |= fresh
        for pattern in fresh:
            if (saving := self._saving(pattern)) > 0:
                heapq.heappush(self._queue, (-saving, pattern))

    def _uses(self, pattern: int) -> list[_Place]:
        rows, digits = self.rows, self.digits
        live = self.places[pattern] = [
            p for p in self.places[pattern] if p[1] in (row := rows[p[0]]) and p[2] in row
        ]
        if len(live) < 2 or digits[live[0][1]].source != digits[live[0][2]].source:
            return live
        uses, taken = [], set[int]()  # pairs from one source may overlap
        for place in live:
            if taken.isdisjoint(place[1:]):
                taken.update(place[1:])
                uses.append(place)
        return uses

    def _saving(self, pattern: int) -> float:
        """The adder bits spared, less the delay line that the sum will need."""
        if len(uses := self._uses(pattern)) < 2:
            return 0
        digits = self.digits
        a, b = self._pair(uses[0])
        shift = b.shift - a.shift
        delays = [digits[first].delay + digits[second].delay for _, first, second in uses]
        width = self._width(a, b)
        registers = (max(delays) - min(delays)) // 2 * width
        spared = len(uses) * (self.widths[a.source] + self.widths[b.source] - width)
        adder, prices = width - 1 - abs(shift), self.prices
        return prices.term_bit * spared - adder - prices.delay_bit * registers - prices.stage_bit * width

    def _pair(self, place: _Place) -> Pair:
        a, b = self.digits[place[1]], self.digits[place[2]]
        return (a, b) if a < b else (b, a)

    def _width(self, a: Digit, b: Digit) -> int:
        shift = b.shift - a.shift
        return max(self.widths[a.source], self.widths[b.source] + shift) - min(0, shift) + 1

    def _extract(self, pattern: int) -> None:
        uses, source = self._uses(pattern), len(self.widths)
        pairs = list(map(self._pair, uses))
        # The sum is made as late as its earliest use allows, so that its own delay line is short.
        earliest, (a, b) = min(min(a.delay, b.delay) for a, b in pairs), pairs[0]
        delay, shift = b.delay - a.delay, b.shift - a.shift
        self.pairs.append(
            (
                Digit(a.source, earliest + max(0, -delay), max(0, -shift), 1),
                Digit(b.source, earliest + max(0, delay), max(0, shift), a.sign * b.sign),
            )
        )
        self.widths.append(self._width(a, b))
        for number, first, second in uses:
            del self.rows[number][first], self.rows[number][second]
        sums = [
            (number, Digit(source, min(a.delay, b.delay) - earliest, min(a.shift, b.shift), a.sign))
            for (number, _, _), (a, b) in zip(uses, pairs)
        ]
        self._insert(sums, is_sorted=False)
