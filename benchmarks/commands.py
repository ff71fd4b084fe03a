"""Wall time and peak memory of the commands, cold from the shell and warm from Python, on simulated inputs.

Large means ten times the samples or the weights; `cost` and `run` have sizes of their own.

python benchmarks/commands.py [basics] [features]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import row, start_table, verdict

RUN_SAMPLES = 100_000_000
# A child starts with its parent's peak memory, so whatever imports fdgen runs in this other process.
PYTHON = ProcessPoolExecutor(1)


def python_seconds(command, arguments, options):
    import fdgen

    call, start = getattr(fdgen, command), time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def timed(title, command, *arguments, limit=None, in_python=True, **options):
    """One row. `limit` is a test on seconds and megabytes, with its description."""
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in options.items())
    flags = [word for pair in pairs for word in pair if word is not True]
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "fdgen", command, *map(str, [*arguments, *flags])],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    cold, megabytes, warm = time.perf_counter() - start, usage.ru_maxrss // 1024, "-"
    if status:
        raise SystemExit(f"{title} failed")
    if in_python:
        warm = f"{PYTHON.submit(python_seconds, command, arguments, options).result():.2f}"
    row(
        title,
        f"{cold:.2f}",
        megabytes,
        warm,
        f"{limit[0]} {verdict(limit[1](cold, megabytes))}" if limit else "",
    )
    return cold


def prepare():
    import numpy as np

    from fdgen.analyzer.canceller.model import Canceller
    from fdgen.analyzer.fixed.words import to_words
    from fdgen.analyzer.graph.build import Builder
    from fdgen.api.models import save_canceller
    from fdgen.reference_models.demo import train_small_network
    from fdgen.reference_models.testbed import Testbed, simulate

    radio = Testbed(channel_seed=11, amplifier_memory=0.2, delay=23)
    for name, samples in (("small", 20480), ("large", 204800)):
        capture = simulate(radio, samples, seed=7)
        np.savez(f"{name}.npz", tx=capture.tx, rx=capture.rx)
    capture = simulate(radio, seed=7)
    for name, width in (("small", 18), ("large", 180)):
        save_canceller(Path(f"{name}.h5"), train_small_network(capture, 13, width, 150))
    b = Builder()
    x = b.input("x", [3162])
    hidden = b.activation(b.dense(x, np.ones((3162, 3162)), np.ones(3162)), "relu")
    save_canceller(Path("huge.h5"), Canceller(b.graph([x], [b.dense(hidden, np.ones((3162, 2)))])))
    for name, signal in (("tx", capture.tx), ("rx", capture.rx)):
        with open(f"{name}.sc16", "wb") as file:
            for _ in range(-(-RUN_SAMPLES // len(signal))):
                to_words(signal, 4096 if name == "tx" else 16384).tofile(file)


def features():
    """The envelope's options, adaptation and several samples a clock."""
    for size in ("small", "large"):
        data = {"capture": f"{size}.npz"}
        timed(
            f"train hammerstein:5, {size} capture", "train", "hammerstein:5", output="hammerstein.h5", **data
        )
        timed(
            f"generate --adapt, {size} capture",
            "generate",
            "hammerstein.h5",
            adapt=True,
            output="adaptive",
            **data,
        )
        timed(f"run --adapt, {size} capture", "run", "adaptive", output=f"{size}.npy", **data)
        options = {"envelope": "capture", "retrain": True, "target": "cpu", "output": "retrained"}
        timed(
            f"generate --retrain for cpu, {size} capture",
            "generate",
            "small.h5",
            in_python=False,
            **options,
            **data,
        )
        timed(
            f"verify --capture, {size} capture", "verify", "retrained", in_python=False, backend="c", **data
        )
    for lanes in (1, 16):
        options = {"capture": "small.npz", "samples_per_clock": lanes, "output": "wide"}
        timed(f"generate, {lanes} sample(s) a clock", "generate", "small.h5", in_python=False, **options)
    timed(
        "explore --adapt",
        "explore",
        in_python=False,
        capture="small.npz",
        min_db=44,
        adapt=True,
        output="found.h5",
    )


def basics():
    timed("demo", "demo")
    timed("cost, ffnn:18", "cost", "small.h5", limit=("1 s", lambda s, _: s < 1))
    timed("cost, 10 million parameters", "cost", "huge.h5", limit=("2 s", lambda s, _: s < 2))
    for target in ("cpu", "fpga"):
        usual = timed(
            f"generate for {target}, ffnn:18",
            "generate",
            "small.h5",
            capture="small.npz",
            target=target,
            output=target,
        )
        scales = ("10x", lambda s, _, usual=usual: s <= 10 * usual)
        for what, model, capture in (
            ("capture", "small.h5", "large.npz"),
            ("model", "large.h5", "small.npz"),
        ):
            timed(
                f"generate for {target}, large {what}",
                "generate",
                model,
                limit=scales,
                capture=capture,
                target=target,
                output=what,
            )
    timed("verify, all back ends", "verify", "fpga")
    timed("verify, large capture", "verify", "capture")
    timed("synth", "synth", "fpga")
    timed(
        "generate, loadable on 16 multipliers",
        "generate",
        "small.h5",
        capture="small.npz",
        weights="loadable",
        multipliers=16,
        output="loadable",
    )
    for size in ("small", "large"):
        timed(f"update, {size} capture", "update", "loadable", capture=f"{size}.npz")
    timed(
        "run, 100 million samples",
        "run",
        "cpu",
        "--counts",
        limit=("500 MB", lambda _, mb: mb < 500),
        in_python=False,
        tx="tx.sc16",
        rx="rx.sc16",
        output="out.sc16",
    )
    for spec in ("poly:5", "ffnn:18", "cvnn:7", "rnn:20"):
        timed(f"train {spec}", "train", spec, capture="small.npz", output="trained.h5")
        timed(
            f"generate for cpu, {spec}",
            "generate",
            "trained.h5",
            capture="small.npz",
            target="cpu",
            output="trained",
        )
    timed("train ctc", "train", "ctc", limit=("30 s", lambda s, _: s < 30), output="codec.h5")
    timed("generate for cpu, ctc", "generate", "codec.h5", target="cpu", output="codec")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        PYTHON.submit(prepare).result()
        start_table("command", "cold, s", "peak MB", "from Python, s", "target")
        for part in (basics, features):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
