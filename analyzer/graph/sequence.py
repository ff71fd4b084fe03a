"""Networks that give an output for every step of their input, as amplifier models are trained to."""

import logging

import numpy as np

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.elements import highest_labels
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.graph.restrict import restrict

log = logging.getLogger("fdgen")


def one_step(graph: Graph) -> Graph:
    """A graph from (steps, features) to (steps, 2), or the transposes, cut down to one step. Others are unchanged.

    That is the last step that sees all the later inputs that the first one does: the very last in a causal
    network. If every step sees the whole input, it is the middle one.
    """
    if len(graph.inputs) != 1 or len(graph.outputs) != 1 or graph.memory:
        return graph
    (x,), (y,) = graph.inputs, graph.outputs
    axes = [
        a
        for a in (0, 1)
        if len(x.shape) == len(y.shape) == 2 and y.shape[1 - a] == 2 and y.shape[a] == x.shape[a] > 1
    ]
    if not axes or y.is_complex:
        return graph
    axis, steps = axes[0], x.shape[axes[0]]
    if graph.states:
        raise InputError(
            f"the model takes {steps} samples a call and carries its state between calls, but a kernel takes one "
            "at a time; export it with a sequence of length 1"
        )
    ahead = max(int(highest_labels(graph, {x: np.indices(x.shape)[axis]})[y].take(0, axis).max()), 0)
    step = max(steps - 1 - ahead, steps // 2)
    log.info("The model gives a sequence of %d steps; using step %d", steps, step + 1)
    b = Builder()
    nodes = restrict(graph, {y: np.indices(y.shape)[axis] == step}, {x: (np.ones(x.shape, bool), x)})
    with b.scope(y.layer):
        return b.graph([x], [b.reshape(nodes[y], [2])])
