"""Dot products of bytes whose totals fit 16 bits, which take half the vector lanes of others.

Their operands are first shifted and packed, a pair of bytes a sample, into a part of the work area that holds
nothing from step to step. So each path lays it out as it likes.
"""

from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import WORD_MAX, Dot, FixedGraph, operand_ranges, total_bounds
from fdgen.analyzer.fixed.wiring import DELAY, DROP
from fdgen.codegen.c.memory import LINE, Memory

LIFT = 128  # x86 multiplies unsigned bytes by signed ones, so it adds this to each operand
_LEAST_WIDTH = 3  # fewer channels do not repay the packing


@dataclass(frozen=True)
class Pack:
    """From `history` samples ago on, a row's words, shifted right by `drop`, go to `to`."""

    row: int
    drop: int
    history: int
    to: int


def byte_ops(graph: FixedGraph) -> list[int]:
    """The ops that can run on bytes, for any input."""
    return [
        index
        for index, op in enumerate(graph.ops)
        if isinstance(op, Dot) and index not in graph.phases[1] and _fits(op, graph)
    ]


def _fits(op: Dot, graph: FixedGraph) -> bool:
    if op.table or op.loadable or op.width < _LEAST_WIDTH or not op.weights.any():
        return False
    low, high = operand_ranges(op.operands, *graph.ranges)
    if low.min() < -LIFT or high.max() >= LIFT or np.abs(op.weights).max() >= LIFT:
        return False
    totals = total_bounds(op, *graph.ranges)
    # x86 saturates the sum of two neighbouring products.
    pairs = [np.sort(np.maximum(sign * op.weights, 0))[:, -2:].sum(axis=1) for sign in (1, -1)]
    return bool(
        np.max(pairs) <= LIFT and totals and np.abs(totals).max() <= WORD_MAX and op.requant.shift.max() < 16
    )


def packed(op: Dot, memory: Memory) -> tuple[list[Pack], Array]:
    """What to pack, and each operand's place: twice the offset of its pair of bytes, plus its half of the pair."""
    places = np.array([memory.rows[signal].offset for signal, _, _ in op.operands.tolist()])
    rows, which = np.unique(np.column_stack([places & ~1, op.operands[:, DROP]]), axis=0, return_inverse=True)
    packs, start = [], memory.size
    for number, (row, drop) in enumerate(rows.tolist()):
        packs.append(Pack(row, drop, int(op.operands[which == number, DELAY].max()), start))
        start += room(packs[-1], memory)
    now = np.array([pack.to + pack.history for pack in packs])[which]
    return packs, 2 * (now - op.operands[:, DELAY]) + places % 2


def room(pack: Pack, memory: Memory) -> int:
    """Words, up to the end of the last vector."""
    return -(-pack.history // LINE) * LINE + memory.block
