"""Folded kernels in LUT sites on the 7 series, beside their estimates. Each is simulated against the reference.

python benchmarks/folding.py             the designs below, in about ten minutes
python benchmarks/folding.py SPEC ...    those models on 16 and 64 multipliers
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import CAPTURE, SHARED, row, start_table, trained, verdict

import fdgen

LOADABLE = SHARED / "models" / "cancellers" / "two_heads17_keras2.h5"
# A model, its multipliers, and the most sites that it may take.
DESIGNS = [
    ("rnn:20", 16, 4000),
    *((LOADABLE, multipliers, 2718) for multipliers in (16, 23, 32)),
    ("ffnn:18", 16, None),
    ("ffnn:18", 64, None),
    ("cvnn:7", 16, None),
    ("poly:5", 16, None),
]


def measure(model, multipliers, most, folder):
    """The relative error of the estimate."""
    is_loadable = model == LOADABLE
    path, weights = (model, "loadable") if is_loadable else (trained(model), "constant")
    result = fdgen.generate(path, CAPTURE, folder, name="k", multipliers=multipliers, weights=weights)
    figures, checked = result.hardware["k"], fdgen.verify(folder, backends=["verilog"])
    measured = fdgen.synth(folder)
    is_sound = checked.passed and measured.dsps <= multipliers and figures["busy"] >= 0.8
    row(
        f"{model.name}, loadable" if is_loadable else model,
        multipliers,
        measured.dsps,
        f"{figures['busy']:.0%}",
        figures["interval"],
        figures["latency"],
        measured.flip_flops,
        measured.block_rams,
        measured.luts,
        measured.estimated_luts,
        verdict(is_sound),
        verdict(measured.flip_flops <= measured.luts),
        f"{most:,}: {verdict(measured.luts <= most)}" if most else "",
    )
    return abs(measured.estimated_luts / measured.luts - 1)


if __name__ == "__main__":
    designs = [(spec, multipliers, None) for spec in sys.argv[1:] for multipliers in (16, 64)] or DESIGNS
    counts = "DSPs", "busy", "interval", "latency", "flip-flops", "block RAMs", "sites", "estimate"
    start_table("model", "N", *counts, "exact, N DSPs, 80 % busy", "a flip-flop a site", "target")
    with tempfile.TemporaryDirectory() as directory:
        errors = [measure(*design, Path(directory) / str(number)) for number, design in enumerate(designs)]
    start_table("median error of the estimate", "worst", "10 % and 20 %")
    median, worst = np.median(errors), max(errors)
    row(f"{median:.1%}", f"{worst:.1%}", verdict(median <= 0.1 and worst <= 0.2))
