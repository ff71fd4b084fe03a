"""Leaving out the weights, taps and neurons that are not worth their area, one stage at a time.

The method is the optimal brain surgeon (Hassibi and Stork, "Second order derivatives for network pruning:
Optimal Brain Surgeon", NIPS 1992), with a Hessian for each row of weights: the covariance of its operands, times
the sensitivity of its sum.
"""

from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.formats import balanced_step
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import Affine, Multiply, RealGraph, Stage
from fdgen.analyzer.quantise.sensitivity import Sensitivity
from fdgen.analyzer.quantise.targets import Target
from fdgen.analyzer.quantise.weights import for_each_row, standardised

# Both are empirical.
_MAX_WORK = 1e9  # rows x columns^3 of a stage that is pruned; a larger one would take too long
_DAMPING = 1e-9  # of each operand's variance; only keeps the Hessian invertible


class Surgeon:
    """Rows of weights, from which some are removed while the others move to make up for them.

    A change e in a row costs `e @ H @ e`, where `inverse` holds each row's inverse of H. Removing weight q then
    costs at least `w[q]^2 / inverse[q, q]`, its *saliency*. The arrays are changed in place.
    """

    def __init__(self, weights: Array, present: Array, inverse: Array) -> None:
        self.weights, self.present, self.inverse = weights, present, inverse

    def saliencies(self) -> Array:
        """Of each weight; infinite for one that is absent."""
        slack = np.abs(np.diagonal(self.inverse, axis1=1, axis2=2))
        return np.where(self.present, self.weights**2 / slack, np.inf)

    def group_saliency(self, columns: Array) -> Array:
        """The cost of removing these columns from every row. Further axes before the last list several groups."""
        present = self.present[:, columns]
        part = self.weights[:, columns] * present
        block = self.inverse[:, columns[..., None], columns[..., None, :]]
        block = np.where(present[..., None] & present[..., None, :], block, np.eye(columns.shape[-1]))
        return np.sum(part * _solved(block, part), axis=(0, -1))

    def remove(self, rows: Array, columns: Array) -> None:
        """One weight from each of these rows."""
        weights, inverse, at = self.weights, self.inverse, (rows, columns)
        pivot = inverse[at] / inverse[rows, columns, columns][:, None]
        weights[rows] -= pivot * weights[at][:, None]
        inverse[rows] -= pivot[:, :, None] * inverse[at][:, None, :]
        weights[at], self.present[at], inverse[rows, columns, columns] = 0, False, 1

    def remove_groups(self, groups: list[tuple[Array, float]]) -> None:
        """Greedily, while some group of columns costs less than the area that it saves."""
        sizes, areas = (
            np.array([len(columns) for columns, _ in groups]),
            np.array([area for _, area in groups]),
        )
        alike = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
        batches = [(numbers, np.array([groups[n][0] for n in numbers])) for numbers in alike]
        while groups:
            ratios = np.full(len(groups), np.inf)
            for numbers, columns in batches:
                if (left := self.present[:, columns].any(axis=(0, 2))).any():
                    ratios[numbers[left]] = self.group_saliency(columns[left]) / areas[numbers[left]]
            if not ratios.min() < 1:
                break
            for column in groups[ratios.argmin()][0]:
                rows = np.flatnonzero(self.present[:, column])
                self.remove(rows, np.full(len(rows), column))

    def remove_weights(self, areas: Array) -> None:
        """Greedily, while some weight costs less than the area that it saves."""
        while areas.any():
            ratios = self.saliencies() / (areas + 1e-30)
            if not len(rows := np.flatnonzero(ratios.min(axis=1) < 1)):
                break
            self.remove(rows, ratios.argmin(axis=1)[rows])


def _solved(matrices: Array, vectors: Array) -> Array:
    """`numpy.linalg.solve`, which is slow for a great many systems of one or two unknowns."""
    if vectors.shape[-1] == 1:
        return vectors / matrices[..., 0]
    if vectors.shape[-1] > 2:
        return np.linalg.solve(matrices, vectors[..., None])[..., 0]
    (a, b), (c, d), (u, v) = *np.moveaxis(matrices, (-2, -1), (0, 1)), np.moveaxis(vectors, -1, 0)
    second = (v - c / a * u) / (d - c / a * b)
    return np.stack([(u - b * second) / a, second], axis=-1)


def prune(sensitivity: Sensitivity, price: float, platform: Platform) -> RealGraph:
    """The same signals with fewer weights; those that remain make up for the rest as far as they can."""
    graph, stages, target = sensitivity.graph, list(sensitivity.graph.ops), platform.target
    areas = {
        i: _weight_areas(sensitivity, i, price, target)
        for i, stage in enumerate(stages)
        if isinstance(stage, Affine)
    }
    owned = _signal_areas(sensitivity, areas, price, target)
    readers = _readers(graph)
    for index in reversed(areas):
        stage, made = stages[index], graph.made_by(index)
        assert isinstance(stage, Affine)
        if stage.loadable:
            continue
        stage = replace(stage, weights=stage.weights * (readers[made, None] > 0))
        if stage.weights.size * stage.weights.shape[1] ** 2 <= _MAX_WORK:
            groups = _groups(stage, areas[index], owned * (readers == 1), target)
            stage = _pruned(
                sensitivity, index, stage, price, groups, areas[index] * target.prunes_single_weights
            )
        readers[_signals_read(stages[index])] -= 1
        readers[_signals_read(stage)] += 1
        stages[index] = stage
    return replace(graph, ops=tuple(stages))


def _weight_areas(sensitivity: Sensitivity, index: int, price: float, target: Target) -> Array:
    """The area of each weight, from the bits by which its term stands above the noise that its sum may have."""
    stage = sensitivity.graph.ops[index]
    assert isinstance(stage, Affine)
    spread = sensitivity.spread[stage.operands[:, SIGNAL]]
    bits = np.log2(
        1 + np.abs(stage.weights) * spread * np.sqrt(sensitivity.total_gain[index] / price)[:, None]
    )
    return target.weight_areas(bits) * (stage.weights != 0)


def _signal_areas(sensitivity: Sensitivity, areas: dict[int, Array], price: float, target: Target) -> Array:
    """The area that would go with each signal: its own, and its share of what it is made from."""
    graph, owned = sensitivity.graph, np.zeros(sensitivity.graph.signal_count)
    reads = [
        (s.weights != 0)
        if isinstance(s, Affine)
        else np.tile(np.eye(s.width), 2)
        if isinstance(s, Multiply)
        else None
        for s in graph.ops
    ]
    uses = np.zeros(graph.signal_count)
    for stage, read_by in zip(graph.ops, reads):
        np.add.at(uses, stage.operands[:, SIGNAL], 1 if read_by is None else read_by.sum(axis=0))
    for index, (stage, read_by) in enumerate(zip(graph.ops, reads)):
        made, sources = graph.made_by(index), stage.operands[:, SIGNAL]
        bits = np.log2(2 + 2 * sensitivity.peak[made] / balanced_step(sensitivity.gain[made], price))
        # Any other stage is priced as an array multiplier of that width.
        owned[made] = target.signal_area + (areas[index].sum(axis=1) if index in areas else bits**2)
        # What many read will stay whichever of them goes.
        owned[made] += (
            0 if read_by is None else read_by @ (owned[sources] / np.maximum(uses[sources], 1) ** 2)
        )
    return owned


def _readers(graph: RealGraph) -> Array:
    """How many stages and ports read each signal."""
    counts = np.zeros(graph.signal_count, int)
    counts[graph.output_signals] = 1
    for stage in graph.ops:
        counts[_signals_read(stage)] += 1
    return counts


def _signals_read(stage: Stage) -> Array:
    used = stage.weights.any(axis=0) if isinstance(stage, Affine) else slice(None)
    return np.unique(stage.operands[used, SIGNAL])


def _groups(stage: Affine, areas: Array, owned: Array, target: Target) -> list[tuple[Array, float]]:
    """Columns that save something only by going together, and how much."""
    signals = stage.operands[:, SIGNAL]
    groups = [(np.flatnonzero(signals == s), float(owned[s])) for s in np.unique(signals) if owned[s]]
    groups += [(columns, 0.0) for columns in target.column_groups(stage.operands)]
    return [(columns, extra + areas[:, columns].sum()) for columns, extra in groups]


def _pruned(
    sensitivity: Sensitivity,
    index: int,
    stage: Affine,
    price: float,
    groups: list[tuple[Array, float]],
    areas: Array,
) -> Affine:
    """First the groups go, then single weights, which save `areas`. The bias takes up the change in the mean."""
    mean, size, covariance = standardised(sensitivity.operands(stage), sensitivity.emphasis[index], _DAMPING)
    free = ~sensitivity.held(stage)
    present = (stage.weights != 0) & free
    inverse = for_each_row(np.linalg.inv, covariance, present)
    inverse *= (price / sensitivity.total_gain[index])[:, None, None]
    surgeon = Surgeon(stage.weights * size, present, inverse)
    surgeon.remove_groups(groups)
    surgeon.remove_weights(areas)
    kept = np.where(free, surgeon.weights * surgeon.present / size, stage.weights)
    return replace(stage, weights=kept, bias=stage.bias + (stage.weights - kept) @ mean)
