"""A small part of the calibration data that stands for all of it."""

from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array, evenly, with_history
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL, Port, read_at
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.sensitivity import Calibration, input_steps

_RUN, _RUN_MEMORIES = 64, 4  # runs have at least so many samples, and times the graph's memory


def importance_sample(weights: Array, count: int) -> Array:
    """Places from all over, each with a chance that follows the root of its weight. Some may repeat."""
    chances = np.cumsum(np.sqrt(weights))
    return np.searchsorted(chances, (np.arange(count) + 0.5) / count * chances[-1])


def thinned(graph: RealGraph, data: Calibration, most: int) -> tuple[RealGraph, Calibration]:
    """About `most` samples, and the graph that reads them. `rewired` undoes any change to the graph.

    Neighbouring samples say nearly the same, so single ones are taken where only the inputs are delayed. Each tap
    of a delay line then becomes an input of its own. Other graphs get runs of samples, each with its history.
    """
    if len(data.rows) <= most:
        return graph, data
    operands = np.concatenate([stage.operands for stage in graph.ops])
    if operands[operands[:, SIGNAL] >= graph.starts[0], DELAY].any():
        places = evenly(np.arange(len(data.rows)), most, max(_RUN, _RUN_MEMORIES * graph.memory))
        (kept, valid), weights = with_history(data.rows[places], graph.memory), data.weights[places]
        return graph, replace(
            data, codes=data.codes[:, kept], valid=valid, sample_weights=weights / weights.mean()
        )
    places = importance_sample(data.weights, most)
    unrolled, taps = _without_delays(graph, operands)
    weights = np.sqrt(data.weights[places])
    return unrolled, replace(
        data,
        codes=read_at(data.codes, taps, data.rows[places]),
        valid=slice(None),
        sample_weights=weights / weights.mean(),
        untouched=frozenset(np.flatnonzero(np.isin(taps[:, SIGNAL], list(data.untouched))).tolist()),
    )


def rewired(graph: RealGraph, like: RealGraph) -> RealGraph:
    """The graph's weights, with the ports and operands of the graph that it was thinned from."""
    stages = (replace(stage, operands=other.operands) for stage, other in zip(graph.ops, like.ops))
    return replace(like, ops=tuple(stages))


def _without_delays(graph: RealGraph, operands: Array) -> tuple[RealGraph, Array]:
    """The graph, and the operand for which each of its inputs stands.

    The taps come first, in pairs, so that signals which share a processor's lane still do.
    """
    inputs, steps = int(graph.starts[0]), input_steps(graph)
    pairs = sorted({(delay, signal // 2) for signal, delay, _ in operands.tolist() if delay})
    taps = [(min(2 * pair + half, inputs - 1), delay, 0) for delay, pair in pairs for half in (0, 1)]
    numbers, added = {pair: 2 * place for place, pair in enumerate(pairs)}, len(taps)

    def moved(old: Array) -> Array:
        signals = [numbers[d, s // 2] + s % 2 if d else s + added for s, d, _ in old.tolist()]
        return np.outer(np.array(signals, int), [1, 0, 0])

    def shifted(ports: tuple[Port, ...]) -> tuple[Port, ...]:
        return tuple(replace(port, signals=tuple(s + added for s in port.signals)) for port in ports)

    ports = tuple(Port("tap", (place,), 1 / steps[signal]) for place, (signal, _, _) in enumerate(taps))
    stages = tuple(replace(stage, operands=moved(stage.operands)) for stage in graph.ops)
    unrolled = RealGraph(ports + shifted(graph.inputs), stages, shifted(graph.outputs))
    return unrolled, np.array(taps + [(signal, 0, 0) for signal in range(inputs)])
