"""A small ReLU network on what a structured model leaves. The filter may then read any of its neurons."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.structured.basis import weighted_sum
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node

_DECAY, _STEPS = 2e-4, 250
_LAYER = "network"


def train_neurons(
    b: Builder, inputs: Sequence[Node], x: Array, left: Array, width: int, seed: int
) -> list[Node]:
    """`x` holds the values of `inputs` in columns, and `left` the two real parts of what is to be learned."""
    x = np.column_stack([x, np.ones(len(x))]).astype(np.float32)
    y = (left / left.std()).astype(np.float32)
    count = x.shape[1] * width

    def loss(flat: Array) -> tuple[float, Array]:
        first, second = (part.astype(np.float32) for part in (flat[:count], flat[count:]))
        hidden = np.maximum(x @ first.reshape(-1, width), 0)
        features = np.hstack([hidden, x])  # the filter will supply any linear part
        kernel = second.reshape(-1, 2)
        error = features @ kernel - y
        gradients = x.T @ (error @ kernel[:width].T * (hidden > 0)), features.T @ error
        gradient = np.concatenate([part.ravel() for part in gradients]) / len(x) + _DECAY * flat
        return float(np.vdot(error, error) / len(x) + _DECAY * flat @ flat) / 2, gradient

    start = np.random.default_rng(seed).normal(0, 0.3, count + 2 * (width + x.shape[1]))
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
    with b.scope(_LAYER):
        return [
            b.activation(weighted_sum(b, zip(weights, inputs), bias), "relu")
            for *weights, bias in fitted[:count].reshape(-1, width).T
        ]
