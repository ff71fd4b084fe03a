"""Choosing the few weights, of two least-squares filters, that are worth their cost.

A local search minimises log(error) + price * cost by adding, dropping and swapping weights. It first lowers
the price, to collect whatever helps, and then raises it. Weights share the cost of the signals that they read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fdgen.analyzer.arrays import Array

Support: TypeAlias = tuple[tuple[int, ...], ...]  # the columns that each filter reads
_PRICE_STEP = 1.3
_HIGHEST_PRICE = 0.5  # of one weight, in nepers of error
_CHANCE = 8.0  # a weight must explain this many times what a column of noise would
_OPENING_SHARE = 0.15  # of a signal's cost that its first weight bears while the price falls


@dataclass(frozen=True, eq=False)
class Regression:
    """Columns of zero mean and unit variance. Costs are in units of one weight."""

    gram: Array  # (columns, columns), damped
    moments: Array  # (filters, columns)
    energies: Array  # of each filter's target
    samples: int
    needs: Array  # (columns, parts): the shared computations that each column depends on
    part_costs: Array

    def cost(self, support: Support) -> float:
        columns = [column for own in support for column in own]
        return len(columns) + float(self.needs[columns].any(axis=0) @ self.part_costs)


class _Filter:
    """The least-squares fit on some columns, and what each change to them would do to its error."""

    def __init__(self, problem: Regression, output: int, columns: list[int]) -> None:
        rows, moments = problem.gram[columns], problem.moments[output]
        self.columns, self.inverse = columns, np.linalg.inv(rows[:, columns])
        self.weights = self.inverse @ moments[columns]
        self.error = max(float(problem.energies[output] - self.weights @ moments[columns]), 1e-14)
        self.explained = self.inverse @ rows  # each column in terms of the chosen ones
        self.pull = moments - self.weights @ rows
        self.novelty = np.maximum(np.diagonal(problem.gram) - (rows * self.explained).sum(axis=0), 1e-12)
        self.novelty[columns] = np.inf
        self.gains = self.pull**2 / self.novelty
        self.harms = self.weights**2 / np.diagonal(self.inverse)

    def swap_gains(self) -> Array:
        """(chosen, columns): what a column gains once a chosen one has gone."""
        share = self.explained / np.diagonal(self.inverse)[:, None]
        return (self.pull + share * self.weights[:, None]) ** 2 / (self.novelty + share * self.explained)

    def harm(self, going: Array) -> float:
        weights = self.weights[going]
        return float(weights @ np.linalg.solve(self.inverse[np.ix_(going, going)], weights))


class _Search:
    def __init__(self, problem: Regression, max_weights: int) -> None:
        self.problem, self.max_weights = problem, max_weights
        self.filters = [
            _Filter(problem, output, [int(np.abs(moments).argmax())])
            for output, moments in enumerate(problem.moments)
        ]
        self.visited: dict[Support, float] = {self.support: self.error}

    @property
    def support(self) -> Support:
        return tuple(tuple(sorted(one.columns)) for one in self.filters)

    @property
    def error(self) -> float:
        return sum(one.error for one in self.filters)

    @property
    def size(self) -> int:
        return sum(len(one.columns) for one in self.filters)

    def settle(self, price: float, share: float) -> None:
        """Move until no move pays. Signals are charged at `share` of their cost."""
        seen = {self.support}
        while (
            move := self._step(price, share, False)
            or self._step(price, share, True)
            or self._close(price * share)
        ):
            for output, columns in move.items():
                self.filters[output] = _Filter(self.problem, output, columns)
            self.visited[self.support] = self.error
            if self.support in seen:  # rounding can make a move and its reverse both seem to pay
                break
            seen.add(self.support)

    def _step(self, price: float, share: float, swapping: bool) -> dict[int, list[int]]:
        """The best change of one weight, if it pays."""
        needs, costs, error = self.problem.needs, self.problem.part_costs * share, self.error
        readers = sum(needs[one.columns].sum(axis=0) for one in self.filters)
        opening = needs @ (costs * (readers == 0))
        best, move = 1e-3 * price, {}
        for output, one in enumerate(self.filters):
            sole = needs[one.columns] * (costs * (readers == 1))
            closing, columns = sole.sum(axis=1), one.columns
            options = []
            if swapping:
                added = opening - closing[:, None] + sole @ needs.T
                profit = (one.swap_gains() - one.harms[:, None]) / error - price * added
                old, new = np.unravel_index(profit.argmax(), profit.shape)
                options.append((profit[old, new], [*columns[:old], *columns[old + 1 :], int(new)]))
            if not swapping and self.size < self.max_weights:
                profit = -np.log1p(-np.minimum(one.gains / error, 1 - 1e-12)) - price * (1 + opening)
                options.append((profit.max(), [*columns, int(profit.argmax())]))
            if not swapping and len(columns) > 1:
                profit = price * (1 + closing) - np.log1p(one.harms / error)
                old = profit.argmax()
                options.append((profit[old], [*columns[:old], *columns[old + 1 :]]))
            for gained, changed in options:
                if gained > best:
                    best, move = gained, {output: changed}
        return move

    def _close(self, price: float) -> dict[int, list[int]]:
        """Give up the shared computation, with all its weights, that is least worth its cost."""
        reading = np.concatenate([self.problem.needs[one.columns] for one in self.filters])
        readers, sizes = reading.sum(axis=0), [len(one.columns) for one in self.filters]
        groups = np.array([*{row.tobytes(): row for row in reading.T[readers > 1]}.values()])
        groups = groups.reshape(-1, len(reading))
        closed = (groups @ reading == readers) & (readers > 0)
        savings = price * (groups.sum(axis=1) + closed @ self.problem.part_costs)
        # Losing a group harms at least as much as losing any one of its weights.
        least_harms = (groups * np.concatenate([one.harms for one in self.filters])).max(axis=1)
        hopeful = savings > np.log1p(least_harms / self.error)
        best, move = 0.0, {}
        for group, saving in zip(groups[hopeful] > 0, savings[hopeful]):
            going = np.split(group, np.cumsum(sizes)[:-1])
            if not any(own.all() for own in going):
                harm = sum(one.harm(own) for one, own in zip(self.filters, going))
                if (profit := saving - np.log1p(harm / self.error)) > best:
                    kept = (np.array(one.columns)[~own].tolist() for one, own in zip(self.filters, going))
                    best, move = profit, dict(enumerate(kept))
        return move


def select(problem: Regression, max_weights: int, step_db: float) -> list[Support]:
    """Supports from the cheapest up, each at least `step_db` better than the one before."""
    search, prices = _Search(problem, max_weights), []
    for price in _falling_prices(_CHANCE / (2 * problem.samples)):
        prices.append(price)
        search.settle(price, _OPENING_SHARE)
        if search.size >= max_weights:
            break
    for price in reversed(prices):
        search.settle(price, 1.0)
    chosen, bar = [], np.inf
    for _, error, support in sorted((problem.cost(s), error, s) for s, error in search.visited.items()):
        if error < bar:
            chosen.append(support)
            bar = error * 10 ** (-step_db / 10)
    return chosen


def _falling_prices(lowest: float) -> Iterator[float]:
    price = _HIGHEST_PRICE
    while price > lowest:
        yield price
        price /= _PRICE_STEP
    yield lowest
