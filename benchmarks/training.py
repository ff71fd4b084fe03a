"""Training on one core: its time beside Keras's `fit`, and Table III's models beside the paper's.

python benchmarks/training.py [speed] [quality]
"""

import sys
import time

import numpy as np
from common import CAPTURE, row, start_table, use_one_core, verdict

from fdgen.analyzer.canceller.recordings.loading import load_capture
from fdgen.reference_models.reproduction.published import TABLE_III
from fdgen.reference_models.specs import parse_spec
from fdgen.reference_models.training.drift import following_drift
from fdgen.reference_models.training.fitting import fit
from fdgen.reference_models.training.problem import Problem

DELAY, SEEDS, ALLOWANCE_DB = 7, 5, 0.15
FFNN18 = parse_spec("ffnn:18")


def keras_fit(capture):
    """The usual way, with a third of fdgen's epochs and two thirds of its steps. Returns the time and the dB."""
    from fdgen.reference_models.training.backend import keras

    start = time.perf_counter()
    problem = Problem(capture, FFNN18, DELAY)
    train, test = problem.parts.train, problem.parts.test
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((26,)), keras.layers.Dense(18, "relu"), keras.layers.Dense(2)])
    model.compile(keras.optimizers.Adam(0.004), "mse")
    targets = problem.targets[train].view(np.float32).reshape(-1, 2)
    model.fit(problem.inputs(train), targets, batch_size=32, epochs=20, verbose=0)
    seconds = time.perf_counter() - start
    return seconds, problem.cancellation_db(model(problem.inputs(test)).numpy() @ [1, 1j], test)


def fdgen_fit(capture, count):
    start = time.perf_counter()
    fits = fit(capture, FFNN18, DELAY, range(count), follow_drift=False)
    return time.perf_counter() - start, np.mean([one.canceller.score(capture)[1] for one in fits])


def speed(capture):
    """TensorFlow's import is left out of every time, and compilation is in."""
    import fdgen.reference_models.training.backend  # noqa: F401

    runs = {count: fdgen_fit(capture, count) for count in (1, 20)}  # first, so that they pay for any warm-up
    keras_seconds, keras_db = min(keras_fit(capture) for _ in range(2))
    start_table("ffnn:18", "seconds", "held-out dB", "share of as many Keras fits", "target", "")
    row("one Keras fit", keras_seconds, f"{keras_db:.2f}", "", "", "")
    for (count, (seconds, mean_db)), target in zip(runs.items(), (0.5, 0.2)):
        share = seconds / (count * keras_seconds)
        row(
            f"fdgen, {count} at once",
            seconds,
            f"{mean_db:.2f}",
            f"{share:.3f}",
            target,
            verdict(share <= target),
        )


def quality(capture):
    """The paper follows no drift, so the verdict is on fits that follow none. The last column refits them all."""
    start_table("model", "published dB", "target", f"mean of {SEEDS} seeds", "worst", "", "following drift")
    for text, paper in TABLE_III.items():
        fits = [
            one.canceller for one in fit(capture, parse_spec(text), DELAY, range(SEEDS), follow_drift=False)
        ]
        scores, target = [one.score(capture)[1] for one in fits], paper.cancellation_db - ALLOWANCE_DB
        following = np.mean([following_drift(one, capture).score(capture)[1] for one in fits])
        figures = (f"{db:.2f}" for db in (paper.cancellation_db, target, np.mean(scores), min(scores)))
        row(text, *figures, verdict(np.mean(scores) >= target), f"{following:.2f}")


if __name__ == "__main__":
    use_one_core()
    for name in sys.argv[1:] or ["speed", "quality"]:
        {"speed": speed, "quality": quality}[name](load_capture(CAPTURE))
