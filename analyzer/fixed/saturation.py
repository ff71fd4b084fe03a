"""Counting saturation, which a kernel does silently."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.builder import FixedBuilder
from fdgen.analyzer.fixed.graph import WORD_MAX, WORD_MIN, Argmax, Dot, FixedGraph, Product, total_bounds
from fdgen.analyzer.fixed.tidy import without_dead_signals
from fdgen.analyzer.fixed.wiring import Port

_JOINED = 128  # rows


@dataclass(frozen=True, eq=False)
class Monitor:
    """A graph with the same inputs. It gives each sum that can saturate, with its clamp one count wider."""

    graph: FixedGraph
    layers: Array  # of each output word
    below: Array  # the word's value when it saturates downwards; one that it never takes if it cannot
    above: Array

    @classmethod
    def of(cls, graph: FixedGraph) -> "Monitor | None":
        """None if nothing can saturate."""
        builder, watched = FixedBuilder.for_rewriting(graph), []
        ops = graph.ops[: -1 if graph.adaptation else None]  # an adaptive sum clips only as the residual does
        for op, start in zip(ops, graph.starts):
            builder.copy(op, names=range(start, start + op.width))
        for op in ops:
            if isinstance(op, Argmax) or not (ends := _lossy_ends(op, graph)).any():
                continue
            low, high = np.maximum(op.requant.low - 1, WORD_MIN), np.minimum(op.requant.high + 1, WORD_MAX)
            twin = replace(op, requant=replace(op.requant, low=low, high=high))
            sums = builder.copy(replace(twin, table=None) if isinstance(twin, Dot) else twin)
            below, above = np.where(ends, np.column_stack([low, high]), WORD_MAX + 1).T
            watched += [(sums[n], op.layer, below[n], above[n]) for n in np.flatnonzero(ends.any(axis=1))]
        if not watched:
            return None
        signals, layers, below, above = map(np.array, zip(*watched))
        whole = builder.finish([Port("sums", tuple(signals.tolist()))])
        return cls(without_dead_signals(whole), layers, below.astype(np.int32), above.astype(np.int32))

    def count(self, words: Array) -> Counter[str]:
        """The values that saturated in each layer, from the graph's output."""
        counts: Counter[str] = Counter()
        if not len(words):
            return counts
        least, greatest = (_along_time(extreme, words) for extreme in (np.minimum, np.maximum))
        for column in np.flatnonzero((least == self.below) | (greatest == self.above)):
            hits = (words[:, column] == self.below[column]) | (words[:, column] == self.above[column])
            counts[str(self.layers[column])] += int(np.count_nonzero(hits))
        return counts


def _along_time(extreme: np.ufunc, words: Array) -> Array:
    """`extreme.reduce(words)`. NumPy is slow on short rows, so they are first joined into long ones."""
    whole, width = len(words) // _JOINED * _JOINED, words.shape[1]
    joined = extreme.reduce(words[:whole].reshape(-1, _JOINED * width)) if whole else words[:0]
    return extreme.reduce(np.vstack([joined.reshape(-1, width), words[whole:]]))


def at_full_scale(graph: FixedGraph, *streams: Array) -> Counter[str]:
    """The words of each input port that a converter must have clipped."""
    counts = (int(np.count_nonzero((words == WORD_MIN) | (words == WORD_MAX))) for words in streams)
    return +Counter(dict(zip((port.name for port in graph.inputs), counts)))


def _lossy_ends(op: Dot | Product, graph: FixedGraph) -> Array:
    """Per channel, for the low and the high end: whether a sum can pass it, and so depart from the model."""
    totals = total_bounds(op, *graph.ranges)
    assert totals is not None
    least, greatest = (total >> op.requant.shift for total in totals)
    ends = np.column_stack([least < op.requant.low, greatest > op.requant.high])
    if not isinstance(op, Dot):
        return ends
    if op.level_ends is not None:
        return ends & ~op.level_ends
    # Format 1 did not record them. A low end of zero is a ReLU's, and most tables end where their curve is level.
    return ends & np.column_stack([op.requant.low < 0, np.ones(op.width, bool)]) & (op.table is None)
