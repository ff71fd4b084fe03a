"""Lowering: a real graph and a price of area in, a fixed graph out.

1. `allocation` gives every signal a step and a range.
2. Each stage becomes an integer op, in order. It is fitted to the float result from the integers that it will
   really get, so it makes up for the errors of the stages before it.
3. `tidy` removes the signals whose weights were all rounded to zero.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fdgen.analyzer.fixed.graph import WORD_MAX, WORD_MIN, Argmax, Dot, FixedGraph, FixedOp, Requant, Table
from fdgen.analyzer.fixed.tidy import without_dead_signals
from fdgen.analyzer.quantise.allocation import choose_formats
from fdgen.analyzer.quantise.draft import Draft
from fdgen.analyzer.quantise.lower_affine import lower_affine
from fdgen.analyzer.quantise.lower_multiply import lower_multiply
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.pre_adders import PreAdders
from fdgen.analyzer.quantise.real import Affine, Multiply, Rom
from fdgen.analyzer.quantise.sensitivity import Sensitivity


def lower(sensitivity: Sensitivity, price: float, platform: Platform) -> FixedGraph:
    """`price` is the distortion that one LUT's worth of area must save to be worth having."""
    graph = sensitivity.graph
    draft = Draft(sensitivity, price, platform, choose_formats(sensitivity, price, platform))
    # Each returns the op that makes the stage's signals, and leaves their final steps in `draft.formats`.
    lowerings: dict[type, Callable[[Draft, Any, int], FixedOp]] = {
        Affine: partial(lower_affine, pre_adders=PreAdders(draft)),
        Multiply: lower_multiply,
        Rom: _lower_rom,
        Argmax: _lower_argmax,
    }
    for index, stage in enumerate(graph.ops):
        op = lowerings[type(stage)](draft, stage, index)
        draft.add(op, names=range(graph.starts[index], graph.starts[index + 1]))
    return without_dead_signals(draft.builder.finish(map(draft.builder.port, graph.outputs)))


def _lower_rom(draft: Draft, stage: Rom, index: int) -> Dot:
    """A sum that gives the address, and a table that does not interpolate."""
    made, step = draft.graph.made_by(index), draft.formats.step
    finest = np.abs(stage.table).max(axis=1) / draft.platform.signal_max
    step[made] = np.where(draft.formats.pinned[made], step[made], np.maximum(step[made], finest))
    base = np.clip(np.round(stage.table / step[made, None]), WORD_MIN, WORD_MAX).astype(np.int64)
    zeros = np.zeros(stage.width, np.int64)
    return Dot(
        stage.layer,
        draft.builder.operands(stage.operands),
        np.tile(stage.strides.astype(np.int64), (stage.width, 1)),
        Requant(zeros, zeros, zeros, zeros + base.shape[1] - 1),
        Table(base, 0 * base, zeros),
        level_ends=np.ones((stage.width, 2), bool),
    )


def _lower_argmax(draft: Draft, stage: Argmax, index: int) -> Argmax:
    """Its scores already share a step, and its result is a whole number."""
    draft.formats.step[draft.graph.made_by(index)] = 1.0
    return replace(stage, operands=draft.builder.operands(stage.operands))
