"""The loss of each kind of design on signals that the quantiser never saw, through the compiled C kernel.

python benchmarks/envelope.py [NAME ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import CAPTURE, FFNN18, row, start_table, trained, verdict

import fdgen
from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.api.folders import stored_task
from fdgen.codegen.folder import read_folder
from fdgen.reference_models.testbed import Testbed, simulate

SIGNALS = {
    "a fresh draw": [Testbed()],
    "+3 dB": [Testbed(drive_db=3)],
    "the whole band, +3 dB": [Testbed(bandwidth=19.9e6, drive_db=3)],
    "the worst 2 MHz, +3 dB": [
        Testbed(bandwidth=2e6, centre_frequency=megahertz * 1e6, drive_db=3) for megahertz in range(-10, 10)
    ],
    "the whole band, -10 dB": [Testbed(bandwidth=19.9e6, drive_db=-10)],
}
MODELS = ("ffnn18.h5", "linear", "poly:5", "poly:9", "ffnn:10-10-10", "cvnn:7:modrelu", "rnn:20:stateful")
SAMPLES = 400_000  # for each column


def signal_losses(cancel, model, left, level, samples=SAMPLES):
    """Of `cancel(tx, rx)`, for each of SIGNALS at an RMS `level`.

    rx is the float model's estimate, and noise of the power that it has `left` on the capture.
    """

    def loss(testbed, samples):
        tx = simulate(testbed, samples, seed=100).tx * level
        noise = np.random.default_rng(101).normal(0, np.sqrt(left / 2), 2 * samples).view(complex)
        error = cancel(tx, noise - evaluate(model, tx, 0 * tx)[0]) - noise
        return ratio_db(left + power(error[256:]), left)

    return [max(loss(one, samples // len(testbeds)) for one in testbeds) for testbeds in SIGNALS.values()]


def losses(folder):
    design, kernel = read_folder(folder), fdgen.Kernel(folder)
    stored, scales = stored_task(design).stored, [stream.scale for stream in kernel.interface.inputs]

    def cancel(tx, rx):
        kernel.reset()
        return to_complex(kernel.process(*map(to_words, (tx, rx), scales)), scales[1])

    left = power(stored.float_residual[stored.parts.train])
    return signal_losses(cancel, stored.float_model, left, design.settings["tx_level"] / scales[0])


def main(names, scratch):
    start_table("model, for a CPU", *SIGNALS, "0.1 and 0.5 dB")
    for number, name in enumerate(names):
        fdgen.generate(
            FFNN18 if name == "ffnn18.h5" else trained(name), CAPTURE, scratch / str(number), target="cpu"
        )
        own, *others = found = losses(scratch / str(number))
        row(name, *(f"{loss:.2f}" for loss in found), verdict(own <= 0.1 and max(others) <= 0.5))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1:] or MODELS, Path(directory))
