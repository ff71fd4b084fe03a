"""Small networks, trained in a moment on inputs that NumPy builds the way a user's script would."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from fdgen.analyzer.arrays import windows
from fdgen.analyzer.canceller.fitting.linear import fit_linear
from fdgen.analyzer.canceller.protocol import cancellation_db
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Graph

TAPS, DELAY = 7, 9  # these hold the simulated radio's echo


def columns(tx, names):
    """(samples, features)"""
    size = np.abs(tx)
    known = {"i": tx.real, "q": tx.imag, "cos": np.cos(np.angle(tx)), "sin": np.sin(np.angle(tx))}
    return np.column_stack([known[n] if n in known else size ** float(n[3:] or 1) for n in names.split(",")])


def tapped(features, blocks=True, newest_first=False, taps=TAPS):
    """(samples, features, taps) as blocks, or else (samples, taps, features)."""
    rows = windows(features, taps, DELAY)[:, :: -1 if newest_first else 1]
    return rows.transpose(0, 2, 1) if blocks else rows


@dataclass
class Trained:
    graph: Graph
    db: float  # on the training part, as its author would measure it


def trained(capture, inputs, whole=False, width=8, steps=150, unit=None, seed=0):
    """One ReLU layer on what a linear filter leaves; or, if `whole`, on rx with a linear path beside it.

    The target is divided by `unit`, which is its deviation unless given.
    """
    stage = fit_linear(capture, TAPS, DELAY)
    train = stage.split(capture).train
    received, left = stage.received(capture.rx)[train], stage.predict(capture.tx, capture.rx)[train]
    flat = inputs[train].reshape(len(train), -1)
    mean, spread = flat.mean(axis=0), flat.std(axis=0)
    x = np.column_stack([(flat - mean) / spread, np.ones(len(flat))])
    skip = np.linalg.lstsq(x, received, rcond=1e-6)[0] if whole else np.zeros(x.shape[1], complex)
    left = received - x @ skip if whole else left
    x, y = x.astype(np.float32), (left / left.std()).view(float).reshape(-1, 2).astype(np.float32)

    def layers(weights):
        first, second = np.split(weights, [x.shape[1] * width])
        return first.reshape(-1, width), second.reshape(-1, 2)

    def loss(weights):
        first, second = layers(weights.astype(np.float32))
        hidden = np.maximum(x @ first, 0)
        error = hidden @ second[:-1] + second[-1] - y
        parts = [x.T @ (error @ second[:-1].T * (hidden > 0)), hidden.T @ error, error.sum(axis=0)]
        gradient = np.concatenate([part.ravel() for part in parts]) / len(x) + 2e-4 * weights
        return float(np.vdot(error, error) / len(x) + 2e-4 * weights @ weights) / 2, gradient

    def raw(kernel):
        """For the inputs as they are given."""
        return kernel[:-1] / spread[:, None], kernel[-1] - mean / spread @ kernel[:-1]

    start = np.random.default_rng(seed).normal(0, 0.1, x.shape[1] * width + 2 * width + 2)
    first, second = layers(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x)
    estimate = (np.maximum(x @ first, 0) @ second[:-1] + second[-1]) @ [1, 1j] * left.std()
    unit = unit or (received if whole else left).std()
    second = second * left.std() / unit
    b = Builder()
    given = b.input("x", inputs.shape[1:])
    with b.scope("hidden"):
        hidden = b.activation(b.dense(b.reshape(given, [-1]), *raw(first)), "relu")
    with b.scope("output"):
        out = b.dense(hidden, second[:-1], second[-1])
    if whole:
        with b.scope("skip"):
            out = b.add(out, b.dense(b.reshape(given, [-1]), *raw(skip.view(float).reshape(-1, 2) / unit)))
    return Trained(b.graph([given], [out]), cancellation_db(received, left - estimate))
