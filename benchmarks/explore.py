"""`fdgen explore` beside its targets. LUTs are from yosys, and every search starts from nothing.

python benchmarks/explore.py [flops] [luts] [others]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from common import CAPTURE, OPENDPD, row, start_table, verdict

import fdgen
from fdgen.analyzer.canceller.recordings.loading import load_capture
from fdgen.reference_models.testbed import Testbed, simulate

RADIOS = {
    "simulated": Testbed(),
    "strong IQ imbalance": Testbed(iq_gain_db=1.0, iq_phase_degrees=5.0, channel_seed=1),
    "hard-driven amplifier with memory": Testbed(saturation_db=10.0, amplifier_memory=0.3, channel_seed=2),
    "even orders, rx early": Testbed(even_order=0.02, delay=-5, channel_seed=3),
    "quiet receiver, long delay, counts": Testbed(
        noise_floor_db=65.0, delay=300, tx_amplitude=4e3, channel_seed=4
    ),
}


def timed(*arguments, **options):
    start = time.perf_counter()
    return fdgen.explore(*arguments, **options), time.perf_counter() - start


def report(name, result, cost, most, unit, seconds, most_seconds=None):
    is_met = result.met and cost <= most and (most_seconds is None or seconds < most_seconds)
    row(
        name,
        f"{result.min_db:.2f} dB in {most:,} {unit}" + (f", {most_seconds} s" if most_seconds else ""),
        f"{cost:,} {unit}",
        f"{result.training_db:.2f}",
        f"{result.cancellation_db:.2f}",
        result.model,
        round(seconds),
        verdict(is_met),
    )


def flops(scratch):
    for min_db, most in (44.45, 200), (45.3, 600):
        result, seconds = timed(CAPTURE, scratch / f"flops{most}.h5", min_db=min_db)
        report("testbed", result, result.executed_flops, most, "FLOPs", seconds, 60)


def luts(scratch):
    """The target is for --envelope capture."""
    for envelope in "capture", "band":
        options = {"min_db": 44.45, "minimize": "luts", "envelope": envelope}
        result, seconds = timed(CAPTURE, scratch / f"{envelope}.h5", **options)
        fdgen.generate(result.output, CAPTURE, scratch / "kernel", envelope=envelope)
        measured = fdgen.synth(scratch / "kernel")
        assert not measured.dsps
        title = f"testbed, --envelope {envelope}; {measured.estimated_luts} LUTs estimated"
        report(title, result, measured.luts, 800, "LUTs", seconds, 300)


def others(scratch):
    """The ask is what poly:5 reaches on both parts, and the target a quarter of its FLOPs by the paper's rule."""
    captures = {"OpenDPD": load_capture(None, **OPENDPD)} | {
        name: simulate(radio, seed=seed) for seed, (name, radio) in enumerate(RADIOS.items())
    }
    for number, (name, capture) in enumerate(captures.items()):
        poly = fdgen.train("poly:5", capture, scratch / "poly.h5")
        ask = min(poly.training_db, poly.cancellation_db)
        try:
            result, seconds = timed(
                capture, scratch / f"{number}.h5", min_db=ask, families="cascade,gmp,hybrid"
            )
        except fdgen.UnreachableError as error:
            row(name, f"{ask:.2f} dB", "", "", "", error, "", verdict(False))
        else:
            report(name, result, result.executed_flops, poly.flops // 4, "FLOPs", seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flops, luts, others)}
    print(f"On {len(os.sched_getaffinity(0))} core(s).")
    start_table("capture", "target", "cost", "training dB", "held-out dB", "model", "seconds", "verdict")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))
