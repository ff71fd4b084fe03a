"""Flat streaming graphs: numbered real signals, and ops that each make a run of them.

The real-valued graph that the quantiser starts from and the fixed graph that it ends with share this form.
An operand is a row (signal, delay, drop): that signal `delay` samples ago, shifted right by `drop` bits.
Every signal is zero before the stream starts. Reading a later op's signal, with a delay, is feedback.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Generic, Protocol, TypeVar

import numpy as np

from fdgen.analyzer.arrays import Array

SIGNAL, DELAY, DROP = 0, 1, 2
WARM_UP = 256  # samples that a recurrent state is given in mid-stream, beyond those that fill the delay lines
_STRETCH = 4  # times the samples that feedback takes to settle
_CHUNK_VALUES, _CHUNKS = (
    1 << 17,
    (1024, 16384),
)  # values at a time, to stay in cache; the least and most samples
_FEW = 4  # operands, which are read one by one
_BLOCK = 1 << 16  # samples for which `run_for` holds every signal


class Op(Protocol):
    @property
    def operands(self) -> Array: ...

    @property
    def width(self) -> int:
        """How many signals it makes."""

    def apply(self, x: Array) -> Array:
        """(operands, time) -> (width, time)"""


OpT = TypeVar("OpT", bound=Op)


@dataclass(frozen=True)
class Port:
    """One stream in or out: some signals per sample. Input ports hold the first signals, in order."""

    name: str
    signals: tuple[int, ...]
    scale: float = 1.0  # integer counts per unit


@dataclass(frozen=True, eq=False)
class Wiring(Generic[OpT]):
    inputs: tuple[Port, ...]
    ops: tuple[OpT, ...]
    outputs: tuple[Port, ...]

    @cached_property
    def starts(self) -> Array:
        """The first signal of each op, then the number of signals."""
        return np.cumsum([sum(len(port.signals) for port in self.inputs), *(op.width for op in self.ops)])

    @property
    def signal_count(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def output_signals(self) -> Array:
        return np.array([signal for port in self.outputs for signal in port.signals])

    @cached_property
    def history(self) -> int:
        return max((int(op.operands[:, DELAY].max(initial=0)) for op in self.ops), default=0)

    @cached_property
    def memory(self) -> int:
        """How many samples back an output can depend on an input, feedback aside."""
        ages = np.zeros(self.signal_count, int)
        for index, op in enumerate(self.ops):
            ages[self.made_by(index)] = (ages[op.operands[:, SIGNAL]] + op.operands[:, DELAY]).max(initial=0)
        return int(ages.max())

    @cached_property
    def fed_back(self) -> Array:
        """The signals that are read by the op that makes them, or by an earlier one."""
        read_early = np.zeros(self.signal_count, bool)
        for op, start in zip(self.ops, self.starts):
            read_early[op.operands[op.operands[:, SIGNAL] >= start, SIGNAL]] = True
        return np.flatnonzero(read_early)

    def made_by(self, index: int) -> slice:
        return self._made[index]

    @cached_property
    def _made(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def producers(self, signals: Array) -> Array:
        """The op that makes each signal; -1 for an input."""
        return np.searchsorted(self.starts, signals, side="right") - 1

    @cached_property
    def phases(self) -> tuple[list[int], list[int], list[int]]:
        """Op numbers before, inside and after the feedback loops. Those inside go one sample at a time."""
        reads = [set(self.producers(op.operands[:, SIGNAL]).tolist()) for op in self.ops]
        downstream: set[int] = set()
        upstream = {j for i, read in enumerate(reads) for j in read if j >= i}
        for i, read in enumerate(reads):
            if max(read, default=-1) >= i or read & downstream:
                downstream.add(i)
        for i in reversed(range(len(reads))):
            if i in upstream:
                upstream |= reads[i]
        numbers = range(len(reads))
        return (
            [i for i in numbers if i not in downstream],
            sorted(downstream & upstream),
            sorted(downstream - upstream),
        )

    def run(self, inputs: Array, dtype: type, settling: int = 0) -> Array:
        """Every signal over time, from the input signals as (signals, time).

        With `settling`, feedback is taken to forget its past within so many samples. Stretches of the stream
        then run side by side, each starting that much early: far quicker, but no longer exact.
        """
        signals: Array = np.zeros((self.signal_count, self.history + inputs.shape[1]), dtype)
        signals[: len(inputs), self.history :] = inputs
        self._run_span(signals, self.history, signals.shape[1], settling)
        return signals[:, self.history :]

    def run_for(
        self, wanted: list[int], inputs: Array, dtype: type, swaps: Sequence[tuple[int, "Wiring[OpT]"]] = ()
    ) -> Array:
        """The `wanted` rows of `run`, holding the others for only a block of time. See `FixedGraph.predict`."""
        past, samples, block = self.history, inputs.shape[1], max(_BLOCK, self.history)
        signals: Array = np.zeros((self.signal_count, past + min(block, samples)), dtype)
        found: Array = np.zeros((len(wanted), samples), dtype)
        turns = pairwise([0, *(sample for sample, _ in swaps), samples])
        for graph, (begin, end) in zip([self, *(graph for _, graph in swaps)], turns):
            for start in range(begin, end, block):
                count = min(block, end - start)
                signals[: len(inputs), past : past + count] = inputs[:, start : start + count]
                graph._run_span(signals, past, past + count, 0)
                found[:, start : start + count] = signals[wanted, past : past + count]
                signals[:, :past] = signals[:, count : count + past]
        return found

    def spans(self, begin: int, end: int) -> list[slice]:
        """That stretch of time, in pieces that stay in cache."""
        widest = max((len(op.operands) + op.width for op in self.ops), default=1)
        size = min(max(_CHUNK_VALUES // widest, _CHUNKS[0]), _CHUNKS[1])
        return [slice(start, min(start + size, end)) for start in range(begin, end, size)]

    def _run_span(self, signals: Array, begin: int, end: int, settling: int) -> None:
        before, _, after = self.phases
        self._run_chunks(signals, before, begin, end)
        self._run_loops(signals, begin, end, settling)
        self._run_chunks(signals, after, begin, end)

    def _run_loops(self, signals: Array, begin: int, end: int, settling: int) -> None:
        """What a stretch writes while it settles, the one before it later overwrites."""
        stride, flat = _STRETCH * settling or end - begin, signals.reshape(-1)
        firsts = np.arange(begin, max(end - settling, begin + 1), max(stride, 1))
        steps = []
        for index in self.phases[1]:
            signal, delay, drop = self.ops[index].operands.T[:, :, None]
            steps.append(
                (self.ops[index], self.made_by(index), signal * signals.shape[1] - delay + firsts, drop)
            )
        for step in range(min(stride + settling, end - begin)) if steps else ():
            count = min(len(firsts), -(-(end - begin - step) // stride))
            now = slice(begin + step, begin + step + count * stride, stride)
            for op, made, places, drop in steps:
                x = flat[step:][places[:, :count]]
                signals[made, now] = op.apply(x >> drop if x.dtype.kind == "i" else x)

    def _run_chunks(self, signals: Array, numbers: Sequence[int], begin: int, end: int) -> None:
        for span in self.spans(begin, end) if numbers else ():
            for i in numbers:
                signals[self.made_by(i), span] = self.ops[i].apply(read(signals, self.ops[i].operands, span))


def read(signals: Array, operands: Array, span: slice | None = None) -> Array:
    """The operands' values as (operands, time), over `span` or the whole stream."""
    begin, end = (span.start, span.stop) if span else (0, signals.shape[1])
    rows = operands.tolist()
    if len(rows) > _FEW and signals.flags.c_contiguous and end > begin >= max(delay for _, delay, _ in rows):
        # Every stretch of that length, as a view; `sliding_window_view` takes longer than the copying does.
        shape = (len(signals), signals.shape[1] - (end - begin) + 1, end - begin)
        stretches: Array = np.ndarray(shape, signals.dtype, signals, 0, (*signals.strides, signals.itemsize))
        values: Array = stretches[operands[:, SIGNAL], begin - operands[:, DELAY]]
    else:
        values = np.empty((len(rows), end - begin), signals.dtype)
        for place, (signal, delay, _) in enumerate(rows):
            if (early := min(max(delay - begin, 0), end - begin)) > 0:
                values[place, :early] = 0
            values[place, early:] = (
                signals[signal, begin + early - delay : end - delay] if early < end - begin else 0
            )
    if any(drop for _, _, drop in rows):
        values >>= operands[:, DROP, None].astype(values.dtype)
    return values


def read_at(signals: Array, operands: Array, times: Array) -> Array:
    """`read`, at some times only."""
    values = np.zeros((len(operands), len(times)), signals.dtype)
    for row, operand in zip(values, operands):
        row[:] = read(signals, operand[None])[0, times]
    return values
