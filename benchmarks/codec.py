"""DeepCTC receivers: blocks a second beside tf.function and ONNX Runtime, and LUTs beside alkaid.

python benchmarks/codec.py [speed] [area] [alkaid]

Each part runs with the default options, and with `--envelope capture --retrain`. `area` is fdgen's alone.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import SHARED, best_seconds, row, start_table, use_one_core, verdict
from peer_runtimes import dense_layers, onnx_rate, tensorflow_rate

import fdgen
from fdgen.analyzer.codec.conditions import envelope_conditions
from fdgen.analyzer.codec.correlator import score_matrix, scorer
from fdgen.analyzer.codec.model import find_codec
from fdgen.analyzer.codec.task import ReceiverTasks, bench_for, grid_scale
from fdgen.analyzer.fixed.words import to_words
from fdgen.codegen.folder import read_folder
from fdgen.codegen.settings import Settings

MODEL = SHARED / "models" / "ctc" / "deepctc_keras2.h5"
LAYERS = {"mean": "mean:axis=1", "normalize": "l2_normalize:scale=4"}
CODEC = find_codec(fdgen.load(MODEL, LAYERS).network)
BLOCKS, SNR_DB, BUDGET = 1 << 16, 3.0, 0.1
OPTIONS = {"default": {}, "--envelope capture --retrain": {"envelope": "capture", "retrain": True}}


def speed(folder, options):
    import tensorflow as tf

    fdgen.generate(MODEL, output=folder, layers=LAYERS, target="cpu", name="k", snr_db=SNR_DB, **options)
    start_table("receiver", "C, M blocks/s", "tf.function", "ONNX Runtime", "over tf.function", "4x")
    for receiver in CODEC.receivers:
        kernel, layers = fdgen.Kernel(folder, f"k_{receiver.name}"), dense_layers(receiver.scores)
        grids = np.resize(read_folder(folder).stimulus(f"k_{receiver.name}")[0], (BLOCKS, 16))

        def decide(x):  # the peers are spared the softmax, and the CTC receiver's mean
            for weights, bias, has_relu in layers:  # noqa: B023
                x = tf.nn.relu(x @ weights + bias) if has_relu else x @ weights + bias
            return tf.argmax(x, axis=1)

        ours = BLOCKS / best_seconds(lambda: kernel.process(grids)) / 1e6  # noqa: B023
        peer = tensorflow_rate(decide, (None, 16))
        row(
            receiver.name, ours, peer, onnx_rate(layers, decides=True), ours / peer, verdict(ours >= 4 * peer)
        )


def alkaid_luts(number, envelope, correlating=False):
    """Its widths are chosen on the close calls of the same conditions as fdgen's, and its transmitter is exact."""
    from peer_alkaid import PerLayer, synthesised

    bench, conditions = bench_for(CODEC, number, CODEC.codebook), envelope_conditions(SNR_DB, envelope)
    scale = grid_scale(CODEC, conditions)
    tasks = ReceiverTasks(bench, conditions, scale, BUDGET, Settings().platform)
    graph = tasks.correlators(SNR_DB).graph if correlating else tasks.forms[0]
    calls = tasks.close_calls(scorer(score_matrix(graph)) if correlating else bench.receiver.score)
    peer = PerLayer(graph, to_words(np.vstack([call.trial.grids for call in calls]), scale).T)

    def worst(outputs):
        parts = zip(calls, np.split(outputs[0], len(calls)))
        return max(call.judge(decided).loss_db for call, decided in parts)

    loss = peer.narrow(worst, BUDGET)
    return synthesised(peer.logic())["luts"], loss


def area(folder, options):
    result = fdgen.generate(MODEL, output=folder, layers=LAYERS, name="k", snr_db=SNR_DB, **options)
    kernels = fdgen.synth(folder).kernels
    start_table("device", "LUTs", "flip-flops", "loss, dB", "in the worst condition")
    for name in ("transmitter", *result.receivers):
        figures = result.receivers.get(name)
        losses = [f"{one['loss_db']:.3f}" for one in (figures, figures["worst"])] if figures else ["", ""]
        row(name, kernels[f"k_{name}"]["luts"], kernels[f"k_{name}"]["flip_flops"], *losses)


def alkaid(folder, options):
    """On the user's network. Where fdgen may retrain, the last column lends it fdgen's correlators."""
    envelope = Settings(**options).envelope
    start_table("receiver", "alkaid LUTs", "its worst loss, dB", "on correlators")
    for number, receiver in reversed(list(enumerate(CODEC.receivers))):
        luts, loss = alkaid_luts(number, envelope)
        lent = options.get("retrain") and alkaid_luts(number, envelope, True)[0]
        row(receiver.name, luts, f"{loss:.3f}", lent or "")


if __name__ == "__main__":
    use_one_core()
    parts = {"speed": speed, "area": area, "alkaid": alkaid}
    for part in sys.argv[1:] or parts:
        for title, options in OPTIONS.items():
            print(f"\n{part}, {title}")
            with tempfile.TemporaryDirectory() as directory:
                parts[part](Path(directory) / part, options)
