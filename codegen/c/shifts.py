"""Vector dot products cannot drop bits of single operands, so shifted copies become signals of their own."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, FixedOp, Requant, operand_ranges
from fdgen.analyzer.fixed.wiring import DELAY, DROP, SIGNAL


def without_drops(graph: FixedGraph, spared: Collection[int] = ()) -> FixedGraph:
    """The same function, with no operand shifted but in the `spared` ops."""
    used = np.concatenate([op.operands * [1, 0, index not in spared] for index, op in enumerate(graph.ops)])
    shifted = np.unique(used[used[:, DROP] > 0][:, ::-1], axis=0)[:, ::-1]  # by drop, so I and Q stay a pair
    producers = graph.producers(shifted[:, SIGNAL])
    number = {(signal, 0): signal for signal in range(graph.starts[0])}
    ops: list[FixedOp] = []
    kept: set[int] = set()
    for index in range(-1, len(graph.ops)):
        made = []
        if index >= 0:
            kept |= {len(ops)} if index in spared else set()
            ops.append(graph.ops[index])
            made = [(signal, 0) for signal in range(graph.starts[index], graph.starts[index + 1])]
        if len(copies := shifted[producers == index]):
            requant = Requant(copies[:, DELAY], copies[:, DROP], *operand_ranges(copies, *graph.ranges))
            sources, which = np.unique(copies * [1, 0, 0], axis=0, return_inverse=True)
            ops.append(Dot("shifted copies", sources, np.eye(len(sources), dtype=np.int64)[which], requant))
            made += [(signal, drop) for signal, _, drop in copies.tolist()]
        number |= {key: len(number) + n for n, key in enumerate(made)}

    def renumbered(place: int, op: FixedOp) -> FixedOp:
        rows = [
            (number[signal, 0], delay, drop) if place in kept else (number[signal, drop], delay, 0)
            for signal, delay, drop in op.operands.tolist()
        ]
        return replace(op, operands=np.array(rows, np.int64).reshape(-1, 3))

    outputs = [
        replace(port, signals=tuple(number[signal, 0] for signal in port.signals)) for port in graph.outputs
    ]
    return FixedGraph(graph.inputs, tuple(map(renumbered, range(len(ops)), ops)), tuple(outputs))
