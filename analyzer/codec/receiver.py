"""One output of a codec, and how it is turned into a message or into bits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node

_CHUNK = 8192
_SOFTMAXES = ("softmax", "log_softmax")
_LOGIT_GAINS = {"sigmoid": 1.0, "tanh": 2.0}  # from the input of a last activation to log(P(1) / P(0))


@dataclass(frozen=True)
class BitRule:
    """A bit is 1 where `sign * (output - threshold)` is positive, for the output before any sigmoid or tanh."""

    threshold: float = 0.0
    sign: float = 1.0


@dataclass(frozen=True, eq=False)
class Receiver:
    name: str
    written: Graph  # from the grid to the model's output
    rule: BitRule | None = None  # None if it decides a message

    @property
    def size(self) -> int:
        return self.written.outputs[0].size

    @property
    def last_activation(self) -> str | None:
        return _last_activation(self.written.outputs[0])

    @property
    def bit_rules(self) -> list[BitRule]:
        """The ways in which it could give bits, the likeliest first."""
        if self.last_activation in _SOFTMAXES or self.written.outputs[0].is_complex:
            return []
        is_squashed = self.last_activation in _LOGIT_GAINS
        return [BitRule()] if is_squashed else [BitRule(), BitRule(threshold=0.5), BitRule(sign=-1.0)]

    @cached_property
    def scores(self) -> Graph:
        """The same without a final softmax, which never changes the winner. For bits, their logits."""
        output, last = self.written.outputs[0], self.last_activation
        if self.rule is None:
            is_softmax = output.op == "activation" and last in _SOFTMAXES
            return Graph(self.written.inputs, output.operands if is_softmax else (output,))
        b, gain = Builder(output.layer), _LOGIT_GAINS.get(last or "")
        logits = b.reshape(_before_activation(output) if gain else output, [-1])
        return b.graph(
            self.written.inputs, [b.mul(b.sub(logits, self.rule.threshold), self.rule.sign * (gain or 1.0))]
        )

    @cached_property
    def decider(self) -> Graph:
        """From the grid to the index of a message, or to bits."""
        b, scores = Builder(self.written.outputs[0].layer), self.scores.outputs[0]
        decided = b.curve(scores, "above") if self.rule else b.argmax(b.reshape(scores, [-1]))
        return b.graph(self.scores.inputs, [decided])

    def limited(self, limit: float) -> Graph:
        """From the grid to logits that saturate."""
        b = Builder(self.written.outputs[0].layer)
        return b.graph(self.scores.inputs, [b.clamp(self.scores.outputs[0], -limit, limit)])

    def decide(self, grids: Array) -> Array:
        """(blocks,) of messages, or (blocks, bits)."""
        parts = (self.score(grids[n : n + _CHUNK]) for n in range(0, len(grids), _CHUNK))
        return np.concatenate([part > 0 if self.rule else part.argmax(axis=1) for part in parts])

    def score(self, grids: Array) -> Array:
        """(blocks, real cells) -> (blocks, messages or bits)"""
        grids = grids.view(complex) if self.written.inputs[0].is_complex else grids
        parts = (evaluate(self.scores, grids[n : n + _CHUNK])[0] for n in range(0, len(grids), _CHUNK))
        return np.concatenate(list(parts)).reshape(len(grids), -1)


def _last_activation(node: Node) -> str | None:
    """Behind any reshapes and joins."""
    if node.op == "gather":
        names = {_last_activation(x) for x in node.operands}
        return names.pop() if len(names) == 1 else None
    return str(node.attrs["name"]) if node.op in ("activation", "curve") else None


def _before_activation(node: Node) -> Node:
    if node.op == "gather":
        return replace(node, operands=tuple(map(_before_activation, node.operands)))
    return node.operands[0]
