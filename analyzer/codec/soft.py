"""The output of a bit-wise receiver: logits that are cut to their sign, or kept as log-likelihood ratios (LLRs)."""

from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db
from fdgen.analyzer.codec.conditions import Condition
from fdgen.analyzer.codec.link import draws
from fdgen.analyzer.codec.trials import Bench
from fdgen.analyzer.fixed.graph import Dot, FixedGraph
from fdgen.analyzer.fixed.words import to_words

LLR_SCALE = 256.0  # counts a unit of log(P(1) / P(0))
LLR_LIMIT = 32.0  # odds of 1e14, beyond which no decoder can tell


def with_signs(design: FixedGraph) -> FixedGraph:
    """The same, giving 1 for each positive output and 0 for the rest. Only the last clamps change."""
    ops = list(design.ops)
    for index, op in enumerate(ops):
        if np.isin(design.starts[index], design.output_signals):
            assert isinstance(op, Dot) and op.table is None
            low, high = (np.clip(end, 0, 1) for end in (op.requant.low, op.requant.high))
            ops[index] = replace(
                op, requant=replace(op.requant, low=low, high=high), level_ends=np.ones((op.width, 2), bool)
            )
    return FixedGraph(design.inputs, tuple(ops), tuple(replace(port, scale=1) for port in design.outputs))


@dataclass(frozen=True, eq=False)
class SoftTrial:
    """A decoder weighs the size of each LLR, which an error rate does not test.

    So their errors count as more noise: the loss is that of the LLRs' own signal-to-noise ratio.
    """

    grids: Array  # as the fixed link receives them
    exact: Array  # the float link's LLRs
    noise: float  # the power by which the channel moves those

    @classmethod
    def of(cls, bench: Bench, condition: Condition, blocks: int, seed: int) -> "SoftTrial":
        rows, noise = map(np.concatenate, zip(*draws(bench.sent, blocks, seed)))
        noise *= bench.sigma(condition)
        exact, sent = (bench.received(codebook[rows], condition) for codebook in (bench.codebook, bench.sent))
        own, other = (bench.receiver.score(exact + draw) for draw in (noise, np.roll(noise, 1, axis=0)))
        return cls(sent + noise, np.clip(own, -LLR_LIMIT, LLR_LIMIT), power(own - other) / 2)

    def loss_db(self, llrs: Array) -> float:
        return ratio_db(self.noise + power(llrs - self.exact), self.noise)


def fixed_llrs(design: FixedGraph, grids: Array) -> Array:
    return design.predict(to_words(grids, design.inputs[0].scale))[0] / design.outputs[0].scale
