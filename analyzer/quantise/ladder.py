"""The search over the price of area, for one real graph.

Rounding weighs every bit at one price: the distortion that a unit of area must save to be worth having. A high
price gives a small, coarse design and a low price a large, exact one. The edge is the highest price whose design
meets the goal. It is bracketed in strides, then bisected on a logarithmic scale.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.progress import note
from fdgen.analyzer.quantise.formats import DoesNotFit
from fdgen.analyzer.quantise.lowering import lower
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.pre_adders import pre_adding_stages
from fdgen.analyzer.quantise.sensitivity import Sensitivity
from fdgen.analyzer.quantise.task import Task

_STRIDE = 4.0  # between prices, until the goal lies between two of them
_MAX_STRIDES = 12
_BACK_OFF = 1.2  # the first step down in price after a rejection; each further one is this much longer
_MAX_BACK_OFFS = 14  # on one ladder, by when the price has fallen a hundred million times
_LEAST_GAIN = 0.02  # of the way to the goal, that finer words must bring
_NEAR_MISS = 1.15  # times the budget
# With pre-adders the edge lies a little above the one without: a short stride, and the octaves to draw from.
_SHORT_STRIDE, _NEAR_EDGE = 1.5, (-0.08, 0.45)


class Ladder:
    """The designs that one real graph gives, from coarse at a high price of area to exact at a low one.

    It looks for the edge at once, from the price `start` and with `rounds` bisections. Each price is rounded and
    judged only once. With `is_near`, it trusts `start` to be near the edge, and gives up sooner.
    """

    def __init__(
        self,
        task: Task,
        sensitivity: Sensitivity,
        platform: Platform,
        start: float,
        rounds: int,
        is_near: bool = False,
        stride: float = _STRIDE,
    ) -> None:
        self.task, self.sensitivity, self.platform = task, sensitivity, platform
        self.tried: dict[float, tuple[FixedGraph | None, float]] = {}
        self._goal, self._back_offs = task.budget, 0
        # Loadable formats must serve later weights too, and a long filter fits its calibration data too well.
        if platform.loads_network or sensitivity.graph.has_long_filter:
            self._goal = task.budget / 2 if task.budget > 0 else task.budget - 3
        self._waiting = self._coarsest(start, rounds, is_near, stride)  # prices whose designs are on offer
        self._lowest = min(self._waiting or self.tried)

    @property
    def offers(self) -> list[tuple[FixedGraph, float]]:
        """Designs that meet the goal and have not been rejected, with their training loss."""
        return [(design, loss) for design, loss in map(self.tried.__getitem__, self._waiting) if design]

    @property
    def price(self) -> float:
        """The highest price whose design is on offer."""
        return max(self._waiting)

    @property
    def least_loss(self) -> float:
        return min(loss for _, loss in self.tried.values())

    def loss(self, price: float) -> float:
        """The training loss of the design at this price; infinite if it does not fit its words."""
        if price not in self.tried:
            self.tried[price] = None, np.inf
            weights = f"{self.sensitivity.graph.weight_count:,}"
            note("rounding a model of %s weights, design %d", weights, len(self.tried))
            with suppress(DoesNotFit):
                design = lower(self.sensitivity, price, self.platform)
                self.tried[price] = design, self.task.training_loss(design)
        return self.tried[price][1]

    def offer_near_edge(self, octaves: Iterable[float]) -> None:
        """Also offer the designs this far above the edge, or below it, that meet the goal.

        Rounding is a lottery: designs at nearly the same price differ in area by several per cent.
        """
        prices = [self.price * 2**octave for octave in octaves]
        self._waiting += [p for p in prices if p not in self._waiting and self.loss(p) <= self._goal]

    def with_pre_adders(self, draws: int) -> "Ladder | None":
        """The same graph again, if any stage of it may have them. Its designs take several times as long to round."""
        if not (self.offers and pre_adding_stages(self.sensitivity.graph, self.platform)):
            return None
        platform = replace(self.platform, pre_adds=True)
        ladder = Ladder(self.task, self.sensitivity, platform, self.price, 1, stride=_SHORT_STRIDE)
        if ladder.offers:
            ladder.offer_near_edge(np.linspace(*_NEAR_EDGE, draws).tolist())
        return ladder

    def take(self, area: Callable[[FixedGraph], float]) -> FixedGraph:
        """The cheapest design on offer, which is then on offer no more."""
        place, (design, _) = min(enumerate(self.offers), key=lambda offer: area(offer[1][0]))
        del self._waiting[place]
        return design

    def back_off(self) -> None:
        """Offer a more exact design. An error that is rare but large, as at a step in a curve, may need many."""
        while self._back_offs < _MAX_BACK_OFFS:
            self._back_offs += 1
            self._lowest /= _BACK_OFF**self._back_offs
            if self.loss(self._lowest) <= self.task.budget:
                return self._waiting.append(self._lowest)

    def offer_best(self) -> None:
        """Where nothing met the goal. It holds a margin, so the held-out check may still accept a near miss."""
        near = max(self.task.budget, _NEAR_MISS * self.task.budget)
        self._waiting = sorted((p for p in self.tried if self.loss(p) <= near), key=self.loss)[:3]

    def _coarsest(self, price: float, rounds: int, is_near: bool, stride: float) -> list[float]:
        """The highest prices whose designs meet the goal."""
        goal = self._goal
        passes = self.loss(price) <= goal
        for taken in range(_MAX_STRIDES):
            previous, price = price, price * stride if passes else price / stride
            if (self.loss(price) <= goal) != passes:
                break
            # Far from the edge, all coarse designs may be equally bad.
            earlier = previous * stride if taken else previous
            gained, lacking = self.loss(earlier) - self.loss(price), self.loss(price) - goal
            if not passes and (is_near or taken > 2) and gained < _LEAST_GAIN * lacking:
                break  # finer words no longer help
        for _ in range(rounds):
            good = max((p for p in self.tried if self.loss(p) <= goal), default=np.inf)
            if bad := [p for p in self.tried if p > good]:
                self.loss(float(np.sqrt(good * min(bad))))
        return sorted((p for p in self.tried if self.loss(p) <= goal), reverse=True)[: (rounds + 1) // 2]
