"""Pre-adders: sums of two signals, such as I + Q or x[n] - x[n-1], that the digits of a stage may multiply too.

A pre-adder is exact but for its last bits, and cannot saturate. It costs an adder and a delay line once, and then
serves every row, every tap and every later stage. They are chosen before the weights are rounded, by a model of
what `pursuit` will save with them. Areas are in bits of a term.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.draft import Draft
from fdgen.analyzer.quantise.formats import balanced_step, bit_lengths
from fdgen.analyzer.quantise.platform import WORD_BITS, Platform
from fdgen.analyzer.quantise.pursuit import Dictionary
from fdgen.analyzer.quantise.real import Affine, RealGraph

_RATIOS = np.array([1, -1, 2, -2, 0.5, -0.5])  # of the second term's range to the first's
_LAGS = 0, 1  # samples by which the second is older
_MAX_PAIRS = 1024  # that are scored for a stage; beyond that, only neighbouring signals are paired
_MAX_GAP = WORD_BITS - 3  # between the two signals' widths: the shift that aligns them must fit a weight
# The rest are empirical.
_LEAST_WEIGHTS = 12  # of a stage; fewer repay no pre-adder
_MAX_WORK, _MAX_OPERANDS = 4e6, 384  # rows x columns^2, and columns; a larger stage would take too long
_DIGIT_BITS = 3.7  # of a weight that one digit settles. Twice as many entries to choose from add one
_CHANCE, _STRUCTURE = 0.8, 0.5  # how far to believe that saving, and the one from weights that are alike
_ADDER_BIT, _DELAY_BIT = 2.5, 0.6  # an adder comes with a register

_Columns = dict[tuple[int, int], int]  # of a stage, by signal and delay


def pre_adding_stages(graph: RealGraph, platform: Platform) -> list[int]:
    """Those that may use pre-adders. In a feedback loop they would lengthen the clock."""
    return [
        index
        for index, stage in enumerate(graph.ops)
        if platform.target.signed_digit_weights
        and isinstance(stage, Affine)
        and not stage.loadable
        and index not in graph.phases[1]
        and np.count_nonzero(stage.weights) >= _LEAST_WEIGHTS
        and stage.weights.size * len(stage.operands) <= _MAX_WORK
        and len(stage.operands) <= _MAX_OPERANDS
    ]


class PreAdder(NamedTuple):
    """first + ratio * second, `lag` samples ago. Signals are the real graph's, each scaled to the same range."""

    first: int
    second: int
    lag: int
    ratio: float


@dataclass(eq=False)
class _Reader:
    """A stage's weights on the signals that exist so far, each as the size of its term in steps of its grid."""

    columns: _Columns
    sizes: Array  # those that are left, once each chosen pre-adder has taken what it can
    areas: Array  # without pre-adders
    entries: Array  # for each column, its share of the dictionary


class PreAdders:
    """Those of one draft."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._stages = pre_adding_stages(draft.graph, draft.platform) if draft.platform.pre_adds else []
        self._made: dict[PreAdder, tuple[int, int, Array]] = {}  # its signal, its first's delay, its weights

    def dictionary(self, index: int, named: Array) -> Dictionary | None:
        """For those operands of stage `index`, after adding the pre-adders that it and later stages repay."""
        if index not in self._stages or not len(named):
            return None
        draft, signals = self._draft, np.unique(named[:, SIGNAL])
        stages = [
            self._reader(index, later)
            for later in self._stages[self._stages.index(index) :]
            if np.isin(draft.graph.ops[later].operands[:, SIGNAL], signals).any()
        ]
        for adder, delay in list(self._worthwhile(signals.tolist(), stages)):
            self._add(adder, delay, f"{draft.graph.ops[index].layer} pre-adder".lstrip())
        own, operands = _columns(named), [draft.builder.operands(named)]
        atoms, is_rounded = [np.eye(len(named))], [False] * len(named)
        for adder, (signal, earliest, weights) in self._made.items():
            for delay, *columns in _pairs(own, *adder[:3]).T.tolist():
                if delay >= earliest:
                    operands.append(np.array([[signal, delay - earliest, 0]]))
                    atoms.append(weights @ atoms[0][columns])
                    is_rounded.append(bool((weights % 1).any()))
        if len(operands) == 1:
            return None
        low, high = draft.builder.ranges(entries := np.vstack(operands))
        return Dictionary(entries, np.vstack(atoms), bit_lengths(high - low), np.array(is_rounded))

    def _bits(self, signals: Array) -> Array:
        low, high = self._draft.builder.ranges(self._draft.builder.operands(np.outer(signals, [1, 0, 0])))
        return bit_lengths(high - low)

    def _reader(self, now: int, index: int) -> _Reader:
        draft, stage = self._draft, self._draft.graph.ops[index]
        assert isinstance(stage, Affine)
        known = (stage.operands[:, SIGNAL] < draft.graph.starts[now]) & stage.weights.any(axis=0)
        known &= ~draft.sensitivity.held(stage)
        signals, target = stage.operands[known, SIGNAL], draft.platform.target
        grid = balanced_step(draft.sensitivity.total_gain[index] / draft.price, target.digit_bit_area)
        sizes = (
            stage.weights[:, known] * draft.formats.step[signals] * 2.0 ** self._bits(signals) / grid[:, None]
        )
        return _Reader(_columns(stage.operands[known]), sizes, _area(sizes), np.ones(len(signals)))

    def _worthwhile(self, signals: list[int], stages: list[_Reader]) -> Iterator[tuple[PreAdder, int]]:
        """Greedily, with the least delay at which each is read. A saving only falls as others are chosen."""
        for adder in self._made:
            _Pair(stages, *adder[:3]).take(adder.ratio)
        reach = _MAX_PAIRS // len(signals) + 1
        bits = dict(zip(signals, self._bits(np.array(signals)).tolist()))
        pairs = [
            _Pair(stages, first, second, lag)
            for place, first in enumerate(signals)
            for lag in _LAGS
            for second in signals[max(place - reach, 0) if lag else place + 1 : place + reach + 1]
            if min(bits[first], bits[second]) > 1 and abs(bits[first] - bits[second]) <= _MAX_GAP
        ]
        queue = [(-np.inf, number) for number, pair in enumerate(pairs) if pair.places]
        taken = set(self._made)
        while queue:
            pair = pairs[number := heapq.heappop(queue)[1]]
            adders = [PreAdder(*pair.signals, ratio) for ratio in _RATIOS.tolist()]
            savings = np.where([adder in taken for adder in adders], 0, pair.savings())
            if (saving := savings.max()) <= 0:
                continue
            if not queue or -saving <= queue[0][0]:
                taken.add(best := adders[savings.argmax()])
                pair.take(best.ratio)
                yield best, pair.delays[0]
            heapq.heappush(queue, (-saving, number))

    def _add(self, adder: PreAdder, delay: int, layer: str) -> None:
        builder, delay = self._draft.builder, max(delay - 1, 0)  # readers then find it in a register
        operands = builder.operands(np.array([[adder.first, delay, 0], [adder.second, delay + adder.lag, 0]]))
        weights = np.array([1, adder.ratio]) / 2.0 ** self._bits(np.array(adder[:2]))
        weights = np.rint(weights / np.abs(weights).min()).astype(np.int64)
        (signal,), (shift,) = self._draft.add_sums(layer, operands, weights[None])
        self._made[adder] = int(signal), delay, weights / 2.0**shift


class _Pair:
    """Two signals at a lag, wherever the stages read both."""

    def __init__(self, stages: list[_Reader], first: int, second: int, lag: int) -> None:
        self.signals = first, second, lag
        self.places = [
            (stage, found) for stage in stages if (found := _pairs(stage.columns, *self.signals)).size
        ]
        self.delays = sorted({delay for _, found in self.places for delay in found[0].tolist()})

    def savings(self) -> Array:
        """For each of the ratios, less the pre-adder's own area."""
        saved, widths = np.zeros(len(_RATIOS)), defaultdict[int, float](float)
        for stage, (delays, *columns) in self.places:
            first, second = (stage.sizes[:, some] for some in columns)
            shares = sum(_share(stage.entries[some] + 0.5) - _share(stage.entries[some]) for some in columns)
            saved += _CHANCE * np.sum(np.minimum(*(stage.areas[:, some] for some in columns)) * shares)
            saved += _STRUCTURE * _lifted(first, second, _RATIOS[:, None, None])[0].sum(axis=(1, 2))
            sizes = np.maximum(np.abs(first), np.abs(second)).max(axis=0)
            for delay, bits in zip(delays.tolist(), np.log2(2 + sizes).tolist()):
                widths[delay] = min(max(widths[delay], bits), WORD_BITS)
        line = np.maximum.accumulate([widths[d] for d in range(self.delays[-1], self.delays[0] - 1, -1)])
        return saved - _ADDER_BIT * line[-1] - _DELAY_BIT * line[:-1].sum()

    def take(self, ratio: float) -> None:
        for stage, found in self.places:
            for _, first, second in found.T.tolist():
                _, share = _lifted(stage.sizes[:, first], stage.sizes[:, second], np.array(ratio))
                stage.sizes[:, [first, second]] -= np.outer(share, [1, ratio])
                stage.entries[[first, second]] += 0.5


def _columns(operands: Array) -> _Columns:
    return {(signal, delay): column for column, (signal, delay, _) in enumerate(operands.tolist())}


def _pairs(columns: _Columns, first: int, second: int, lag: int) -> Array:
    """Three rows: the delays at which both signals are read, the second `lag` older; and the columns of each."""
    found = [
        (delay, column, columns[second, delay + lag])
        for (signal, delay), column in columns.items()
        if signal == first and (second, delay + lag) in columns
    ]
    return np.array(found, int).reshape(-1, 3).T


def _area(sizes: Array) -> Array:
    """Of a weight: a term as wide as its size, and narrower ones every third bit, down to about three bits."""
    bits = np.log2(1 + np.abs(sizes))
    return np.maximum(bits * (bits + 3) - 18, 0) / 6 + np.clip(bits - 1.5, 0, 1.5)


def _share(entries: Array) -> Array:
    """Of a weight's area, which so many entries for each operand save by chance."""
    return 1 - _DIGIT_BITS / (_DIGIT_BITS + np.log2(entries))


def _lifted(first: Array, second: Array, ratio: Array) -> tuple[Array, Array]:
    """What is saved if the pre-adder takes over one of two weights whole, or none; and the weight that it gets."""
    shares = np.stack(np.broadcast_arrays(0 * first, first, second / ratio))
    areas = (
        _area(first - shares) + _area(second - shares * ratio) + _area(shares * 2 * np.maximum(1, abs(ratio)))
    )
    best = areas.argmin(axis=0)[None]
    return areas[0] - areas.min(axis=0), np.take_along_axis(shares, best, axis=0)[0]
