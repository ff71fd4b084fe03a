"""Following a channel that drifts. A canceller runs after its capture, so the latest samples say the most."""

from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.fitting.ridge import filter_equations
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.protocol import Capture

_MEMORY = 0.25  # of the training part; a sample this much older counts 1/e as much
_STEPS = 256  # in which the weights rise; each one adds to the work of a fit


def root_recency(capture: Capture, rows: Array) -> Array:
    """What to multiply these rows of a least-squares fit by. Each recording has its own latest samples."""
    ages = [np.linspace(1, 0, len(part)) for part in capture.by_recording(rows)]
    return np.exp(-0.5 / _MEMORY * np.round(_STEPS * np.concatenate(ages)) / _STEPS)


def following_drift(canceller: Canceller, capture: Capture, residual: Array | None = None) -> Canceller:
    """Refit the linear filter with weights that grow towards the end of the training part.

    `residual` is the canceller's on the capture, if that is at hand.
    """
    assert canceller.linear is not None
    train = canceller.split(capture).train
    residual = (canceller.predict(capture.tx, capture.rx) if residual is None else residual)[train]
    newest, weights = train - max(0, canceller.delay), root_recency(capture, train) ** 2
    correction = filter_equations(capture.tx, len(canceller.linear), newest, residual, weights)
    # The ridge must hold the whole filter down, not just the change to it.
    return replace(canceller, linear=correction.keeping(slice(-1)).less(-canceller.linear).solve())
