"""LUT sites from yosys (synth_xilinx -flatten -nodsp), and each design's loss on the capture and on other signals.

fdgen's default stands beside alkaid with per-layer widths, and its retrained design beside HGQ2 with alkaid. The peers
have to keep the budget on the capture alone. Their results are kept with the trained models.

python benchmarks/area.py [NAME ...]

HGQ2 needs an older Keras than the rest, so it has a row only if it is on PYTHONPATH:
pip install --no-deps --target build/hgq hgq2==0.2.0 keras==3.15.1 tqdm
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import CAPTURE, FFNN18, MODELS, OPENDPD, row, start_table, trained
from envelope import SIGNALS, signal_losses
from peer_alkaid import PerLayer, synthesised

import fdgen
from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.canceller.fitting.arrange import Overrides, arrange
from fdgen.analyzer.canceller.recordings.loading import load_capture
from fdgen.analyzer.canceller.task import Brief
from fdgen.analyzer.canceller.trials.trial import residual_of
from fdgen.analyzer.fixed.graph import stack_ports
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.quantise.platform import Platform
from fdgen.codegen.folder import read_folder

BUDGET = 0.1
SAMPLES = 100_000  # of each other signal
OPTIONS = {
    "default": {},
    "--envelope capture": {"envelope": "capture"},
    "--envelope capture --retrain": {"envelope": "capture", "retrain": True},
}
TESTBED = {"capture": CAPTURE}
CASES = {
    "ffnn18.h5": (lambda: FFNN18, TESTBED),
    "cvnn:4-4-4": (lambda: trained("cvnn:4-4-4"), TESTBED),
    "poly:5": (lambda: trained("poly:5"), TESTBED),
    "ffnn:10-10-10": (lambda: trained("ffnn:10-10-10"), TESTBED),
    "OpenDPD": (lambda: trained("ffnn:18", "opendpd", **OPENDPD), {"capture": None, **OPENDPD}),
}
HEADLINE = "ffnn18.h5"  # the one that HGQ2 retrains, and on which alkaid's settings are chosen


class Case:
    def __init__(self, name):
        model, self.source = CASES[name]
        self.path, self.capture = model(), load_capture(**self.source)
        loaded = fdgen.load(self.path)
        self.canceller = loaded.canceller or arrange(loaded.graph, self.capture, Overrides())
        self.parts = self.canceller.split(self.capture)
        self.exact = self.canceller.predict(self.capture.tx, self.capture.rx)

    @cached_property
    def graph(self):
        envelope = Envelope.of("capture", None)
        return Brief(self.canceller, self.capture, envelope, BUDGET, Platform(False)).task().graph

    def loss(self, residual):
        """On the worse part of the capture."""
        parts = self.parts.train, self.parts.test
        return max(ratio_db(power(residual[part]), power(self.exact[part])) for part in parts)

    def losses(self, cancel):
        tx, left = self.capture.tx, power(self.exact[self.parts.train])
        others = signal_losses(cancel, self.canceller.graph, left, np.sqrt(power(tx)), SAMPLES)
        return [self.loss(cancel(tx, self.capture.rx)), *others]

    def ours(self, options):
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            fdgen.generate(self.path, output=folder, **self.source, **options)
            seconds, (graph,) = time.process_time() - start, read_folder(Path(folder)).kernels.values()
            losses = self.losses(partial(residual_of, graph))
            return {**fdgen.synth(folder), "losses": losses, "seconds": seconds}

    def alkaid(self, fuses):
        """Unlike fdgen's, its widths may be chosen on the test part too."""

        def codes(*streams):
            return stack_ports([to_words(x, port.scale) for x, port in zip(streams, self.graph.inputs)])

        start, peer = time.process_time(), PerLayer(self.graph, codes(self.capture.tx, self.capture.rx))
        peer.narrow(lambda outputs: self.loss(outputs[0] + 1j * outputs[1]), BUDGET)
        logic, seconds = peer.logic(), time.process_time() - start
        losses = self.losses(lambda tx, rx: np.array([1, 1j]) @ peer.run(codes(tx, rx)))
        return {**synthesised(logic, fuses), "losses": losses, "seconds": seconds}

    def hgq(self, fuses):
        from peer_hgq import Retrained

        start = time.process_time()
        peer = Retrained(self.graph, self.capture.tx, self.capture.rx, self.parts, BUDGET)
        logic, seconds = peer.logic(), time.process_time() - start
        return {**synthesised(logic, fuses), "losses": self.losses(peer.cancel), "seconds": seconds}

    def peer(self, name, fuses):
        """Measured anew when the model, the peer's script or a tool has changed."""
        tools = subprocess.check_output(["yosys", "-V"]) + version("alkaid").encode()
        script = Path(__file__).with_name(f"peer_{name}.py").read_bytes()
        key = hashlib.sha256(self.path.read_bytes() + script + tools + bytes([fuses])).hexdigest()[:16]
        if not (file := MODELS / "peers" / f"{name}_{key}.json").exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(getattr(self, name)(fuses)))
        return json.loads(file.read_text())


def main(names):
    headline = Case(HEADLINE)
    sites = {fuses: headline.peer("alkaid", fuses)["luts"] for fuses in (False, True)}
    fuses = min(sites, key=sites.get)
    print(f"alkaid on {HEADLINE}: {sites[True]:,} sites with ternary adders, and {sites[False]:,} without")
    start_table(
        "model", "flow", "sites", "LUT cells", "flip-flops", "CPU s", "dB lost: the capture", *SIGNALS
    )
    for name in names:
        case = Case(name)
        flows = {title: partial(case.ours, options) for title, options in OPTIONS.items()}
        flows["alkaid"] = partial(case.peer, "alkaid", fuses)
        if name == HEADLINE and find_spec("hgq"):
            flows["HGQ2 + alkaid"] = partial(case.peer, "hgq", fuses)
        for title, measure in flows.items():
            found = measure()
            counts = (found[key] for key in ("luts", "lut_cells", "flip_flops", "seconds"))
            row(name, title, *counts, *(f"{loss:.2f}" for loss in found["losses"]))


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
