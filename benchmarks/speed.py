"""Samples a second on one core: the C kernels beside float runtimes and bit-true peers, and cold start-up.

python benchmarks/speed.py [PART or MODEL ...]

A part is `main` (ffnn18.h5 beside ONNX Runtime and TensorFlow), `peers` (the simulations of hls4ml and alkaid),
`commands` (the time to a compiled kernel, beside hls4ml) or `families`; all run by default. A model is a spec such as
cvnn:7, or a canceller's file for the paper's capture.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import CAPTURE, FFNN18, SHARED, best_seconds, row, start_table, trained, use_one_core, verdict
from kernel_rates import SAMPLES, Built
from peer_hls4ml import hls4ml_compiled, hls4ml_input
from peer_runtimes import dense_layers, onnx_rate, tensorflow_rate

import fdgen
from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.canceller.fitting.arrange import Overrides, arrange
from fdgen.analyzer.canceller.recordings.loading import load_capture
from fdgen.analyzer.canceller.task import Brief
from fdgen.analyzer.fixed.graph import stack_ports
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.quantise.platform import Platform

FAMILIES = [
    "linear",
    "poly:5",
    "poly:9",
    "ffnn:10-10-10",
    "cvnn:4-4-4",
    "cvnn:7",
    "cvnn:7:amp_phase",
    "cvnn:7:cardioid",
    "cvnn:7:modrelu",
    "cvnn:7:zrelu",
    "rnn:20",
    "rnn:16-16-16",
    "rnn:20:stateful",
    "rnn:16-16-16:stateful",
]


def keras_rate(path):
    import keras

    import fdgen.reference_models.training.layers  # noqa: F401 - registers the complex layer

    model = keras.saving.load_model(path, compile=False)
    if any(
        getattr(layer, "stateful", False) for layer in model.layers
    ):  # one long sequence is its fastest form
        layers = [
            keras.layers.SimpleRNN(layer.units, return_sequences=True)
            for layer in model.layers
            if hasattr(layer, "cell")
        ]
        return tensorflow_rate(
            keras.Sequential([keras.Input((None, 2)), *layers, keras.layers.Dense(2)]), (1, None, 2)
        )
    return tensorflow_rate(model, model.input_shape, model.inputs[0].dtype)


def filter_rate(path):
    """A linear or polynomial canceller as one real matrix product on prebuilt basis functions."""
    import tensorflow as tf

    kernel = tf.random.normal((fdgen.cost(path).parameters, 2))
    return tensorflow_rate(lambda x: x @ kernel, (None, len(kernel)))


def hls4ml_rate(folder):
    converted, x = (
        hls4ml_compiled(hls4ml_input(), folder),
        np.random.default_rng(0).normal(0, 0.7, (4096, 26)),
    )
    return len(x) / best_seconds(lambda: converted.predict(x)) / 1e6


def alkaid_rate():
    from peer_alkaid import PerLayer

    capture = load_capture(CAPTURE)
    canceller = arrange(fdgen.load(FFNN18).graph, capture, Overrides())
    graph = Brief(canceller, capture, Envelope.of("capture", None), 0.1, Platform(False)).task().graph
    words = [to_words(x, port.scale) for x, port in zip((capture.tx, capture.rx), graph.inputs)]
    peer, rows = PerLayer(graph, stack_ports(words)), canceller.split(capture).train
    floor = np.mean(peer.run()[:, rows] ** 2)
    peer.narrow(lambda y: 10 * np.log10(np.mean(y[:, rows] ** 2) / floor), 0.1)
    logic = peer.logic()
    x = np.random.default_rng(0).normal(0, 0.1, (16384, logic.shape[0]))
    return len(x) / best_seconds(lambda: logic.predict(x, n_threads=1)) / 1e6


def seconds(call):
    """On the clock and on the processor, children included: the quickest of three calls, after one to warm up."""

    def once():
        start, used = time.perf_counter(), sum(os.times()[:4])
        call()
        return time.perf_counter() - start, sum(os.times()[:4]) - used

    once()
    return min(once() for _ in range(3))


def cold_seconds(*commands):
    """Each is the arguments of a new Python process. The call that warms up leaves bytecode, as an install does."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}

    def run():
        for command in commands:
            subprocess.run(
                [sys.executable, *map(str, command)], check=True, capture_output=True, env=environment
            )

    return seconds(run)


def main(scratch):
    built, layers = Built(FFNN18, scratch / "main"), dense_layers(fdgen.load(FFNN18).graph)
    kernel, fastest, avx2, onnx = (
        fdgen.Kernel(built.folder),
        built.rate(),
        built.rate("avx2"),
        onnx_rate(layers),
    )
    python = SAMPLES / best_seconds(lambda: kernel.process(*built.streams)) / 1e6

    def against_onnx(label, rate, target):
        row(label, rate, f"{rate / onnx:.2f}x ONNX Runtime; {target}x {verdict(rate >= target * onnx)}")

    start_table("ffnn18.h5", "MS/s", "target")
    for compiler in filter(shutil.which, ("cc", "clang")):
        against_onnx(f"fdgen C, {kernel.path}, {compiler}", built.rate(compiler=compiler), 6)
        against_onnx(f"fdgen C, portable, {compiler}", built.rate("portable", compiler=compiler), 0.75)
    if kernel.path == "avx512":
        row("fdgen C, avx2, cc", avx2, "")
    row("fdgen C, in calls of 64 samples", built.rate(call=64), "")
    row(
        "fdgen.Kernel from Python",
        python,
        f"{python / fastest:.0%} of C; 80% {verdict(python >= 0.8 * fastest)}",
    )
    for label, rate in (
        ("ONNX Runtime", onnx),
        ("ONNX Runtime, rewritten with the batch last", onnx_rate(layers, batch_last=True)),
        ("TensorFlow, the better of XLA and none", keras_rate(FFNN18)),
    ):
        row(f"{label}; network alone, float", rate, f"fdgen {fastest / rate:.1f}x")
    print(
        f"\nThe kernel loses {built.result.loss_db:.3f} dB and has {built.weights} weights, with the linear filter."
    )
    print(f"The peers have {sum(np.count_nonzero(layer[0]) for layer in layers)}, without it.")
    if np.isfinite(avx2):
        alone, with_adds = built.shares_of_peak(avx2)
        print(
            f"On AVX2 it multiplies at {alone:.0%} of the core's peak, and {with_adds:.0%} of its peak with adds."
        )


def peers(scratch):
    start_table("ffnn18.h5, bit-true", "MS/s")
    row("alkaid", f"{alkaid_rate():.2f}")
    row("hls4ml, network alone", f"{hls4ml_rate(scratch / 'hls4ml'):.3f}")


def commands(scratch):
    """From a model to a compiled bit-true kernel. Only fdgen searches for word lengths and checks the result."""
    ours, theirs, network = scratch / "kernel", scratch / "converted", hls4ml_input()

    def in_python():
        fdgen.generate(FFNN18, CAPTURE, ours, target="cpu")
        assert fdgen.verify(ours, backends=["c"]).passed

    cost = cold_seconds(["-m", "fdgen", "cost", FFNN18])
    generate = ["-m", "fdgen", "generate", FFNN18, "--capture", CAPTURE, "--target", "cpu", "-o", ours]
    cold = cold_seconds(generate, ["-m", "fdgen", "verify", ours, "--backend", "c"])
    peer_cold = cold_seconds([Path(__file__).with_name("peer_hls4ml.py"), theirs])
    warm, peer_warm = seconds(in_python), seconds(lambda: hls4ml_compiled(network, theirs))
    start_table("seconds on one core: clock, processor", "fdgen", "hls4ml", "ratio", "target")

    def shown(times):
        return f"{times[0]:.2f}, {times[1]:.2f}"

    row("cost, from a cold process", shown(cost), "", "", f"1 s {verdict(cost[0] < 1)}")
    for title, own, peer in (
        ("generate and verify --backend c, both tools from cold processes", cold, peer_cold),
        ("the same, both with their imports done", warm, peer_warm),
        ("fdgen from cold processes, hls4ml with its imports done", cold, peer_warm),
    ):
        ratio = peer[0] / own[0]
        row(title, shown(own), shown(peer), ratio, f"2x {verdict(ratio >= 2)}")


def models(scratch, names):
    start_table(
        "model",
        "loss, dB",
        "weights",
        "C, MS/s",
        "64-sample calls",
        "portable",
        "TensorFlow",
        "ratio",
        "4x, and 20 MS/s unless windowed",
    )
    for number, spec in enumerate(names):
        files = {"rnn:20": SHARED / "models/cancellers/rnn20.keras"}
        model = Path(spec) if Path(spec).is_file() else files.get(spec) or trained(spec)
        built = Built(model, scratch / str(number))
        rate, peer = (
            built.rate(),
            filter_rate(model) if spec.startswith(("linear", "poly")) else keras_rate(model),
        )
        is_met = rate >= 4 * peer and (rate > 20 or (spec.startswith("rnn") and "stateful" not in spec))
        row(
            spec,
            f"{built.result.loss_db:.3f}",
            int(built.weights),
            rate,
            built.rate(call=64),
            built.rate("portable"),
            f"{peer:.2f}",
            rate / peer,
            verdict(is_met),
        )


if __name__ == "__main__":
    use_one_core()
    with tempfile.TemporaryDirectory() as directory:
        parts = {part.__name__: part for part in (main, peers, commands)}
        asked = sys.argv[1:] or [*parts, "families"]
        for part in filter(None, map(parts.get, asked)):
            part(Path(directory))
        names = [
            m for word in asked if word not in parts for m in (FAMILIES if word == "families" else [word])
        ]
        if names:
            models(Path(directory), names)
