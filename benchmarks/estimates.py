"""The area estimates beside yosys.

python benchmarks/estimates.py [DEVICE ...]       errors on 24 designs that the rates were not fitted to
python benchmarks/estimates.py fit [DEVICE ...]   new rates for codegen/hardware/devices.py, from other designs

With the word `folded` or `unfolded`, either takes only the designs with or without shared or loadable multipliers.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import row, start_table, verdict
from scipy.optimize import nnls

from fdgen.api.generating import prepare
from fdgen.codegen.hardware.devices import DEVICES
from fdgen.codegen.hardware.estimate import estimate, features
from fdgen.codegen.interface import Interface
from fdgen.codegen.synthesis import synthesise_asic, synthesise_fpga
from fdgen.codegen.verilog import emit_verilog

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from model_zoo import random_canceller

LIBERTY = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
LOADABLE = {"weights": "loadable"}
# spec, taps, options
CALIBRATION = [
    ("linear", 6, {}),
    ("linear", 9, {"depth": 1}),
    ("poly:3", 3, {}),
    ("poly:3", 2, {"depth": 1}),
    ("ffnn:5", 4, {}),
    ("ffnn:3-3", 3, {"depth": 1.5}),
    ("ffnn:4", 3, {"depth": 5}),
    ("ffnn:3:tanh", 2, {}),
    ("ffnn:2:tanh", 3, {"max_loss": 0.01}),
    ("cvnn:2", 3, {}),
    ("cvnn:1:amp_phase", 2, {}),
    ("rnn:3:stateful", 2, {}),
    ("ffnn:5", 4, {"multipliers": 2}),
    ("cvnn:3", 4, {"multipliers": 6}),
    ("poly:3", 4, {"multipliers": 3}),
    ("ffnn:4", 3, {"multipliers": 4, **LOADABLE}),
    ("linear", 4, LOADABLE),
    ("cvnn:2", 3, {"multipliers": 1, **LOADABLE}),
    ("ffnn:7-4", 7, {"multipliers": 10}),
    ("cvnn:5", 6, {"multipliers": 5}),
    ("ffnn:12", 8, {"multipliers": 2}),
    ("ffnn:8", 7, {"multipliers": 6, **LOADABLE}),
    ("poly:3", 5, {"multipliers": 3, **LOADABLE}),
    ("rnn:2:stateful", 4, {"max_loss": 0.02}),
    ("cvnn:1:modrelu", 2, {"max_loss": 0.02}),
    ("ffnn:6", 5, {"multipliers": 30}),
    ("cvnn:3", 5, {"multipliers": 32}),
    ("ffnn:5-4", 4, {"multipliers": 18}),
    ("rnn:4", 4, {"multipliers": 3}),
]
VALIDATION = [
    ("linear", 13, {}),
    ("poly:3", 5, {"max_loss": 0.3}),
    ("poly:5", 2, {"max_loss": 0.5}),
    ("ffnn:8", 5, {}),
    ("ffnn:6", 2, {"max_loss": 0.02}),
    ("ffnn:4-4", 4, {"depth": 1}),
    ("ffnn:3-3-3", 3, {"max_loss": 0.5}),
    ("ffnn:5:tanh", 3, {}),
    ("cvnn:3", 4, {}),
    ("cvnn:2-2", 2, {"depth": 4}),
    ("cvnn:1:cardioid", 3, {}),
    ("cvnn:2:zrelu", 2, {}),
    ("rnn:2", 3, {}),
    ("rnn:4:stateful", 3, {}),
    ("rnn:3:relu:stateful", 2, {}),
    ("poly:3", 3, {"max_dsps": 4}),
    ("ffnn:10", 6, {"multipliers": 8}),
    ("ffnn:7", 6, {"multipliers": 40}),
    ("cvnn:4", 5, {"multipliers": 4, **LOADABLE}),
    ("ffnn:4", 5, {"loadable": "linear"}),
    ("ffnn:9-5", 9, {"multipliers": 1}),
    ("poly:5", 3, {"multipliers": 5}),
    ("ffnn:6:tanh", 4, {"multipliers": 3}),
    ("rnn:4:stateful", 3, {"multipliers": 4}),
]


def measured(designs, seed, devices, scratch):
    """For each design: its title, and by device the features and the area of the circuit made for that device."""
    for number, (spec, taps, options) in enumerate(designs):
        if ("unfolded" if {"multipliers", "weights", "loadable"} & set(options) else "folded") in sys.argv:
            continue
        job = prepare(
            *random_canceller(spec, taps, seed=seed + number, samples=1500), retrain=False, **options
        )
        graph, source, counts, areas = job.kernels["k"], scratch / "k.v", {}, {}
        for device in devices:
            changes = {"target": "asic", "max_dsps": 0} if device == "asic" else {"device": device}
            circuit = replace(job.settings, **changes).hardware(graph, Interface.of("k", graph))
            source.write_text(emit_verilog(circuit)["k.v"])
            counts[device] = sum(features(circuit).values(), Counter())
            areas[device] = (
                synthesise_asic([source], "k", LIBERTY)["asic_gates"]
                if device == "asic"
                else synthesise_fpga([source], "k", device, job.settings.uses_dsps)["luts"]
            )
        yield f"{spec}, {taps} taps {options or ''}", counts, areas


def fit(devices, scratch):
    """Least relative error, no rate below zero. Many features go together, so it pulls towards the present rates."""
    _, counts, areas = zip(*measured(CALIBRATION, 100, devices, scratch))
    for device in devices:
        names, present = zip(*DEVICES[device].rates.items())
        table = np.array(
            [[count[device][name] / area[device] for name in names] for count, area in zip(counts, areas)]
        )
        pull = np.diag(0.1 / np.maximum(present, 0.02 * present[0]))
        rates = nnls(np.vstack([table, pull]), np.concatenate([np.ones(len(table)), pull @ present]))[0]
        print(
            device, dict(zip(names, np.round(rates, 3).tolist())), np.round(table @ rates - 1, 2), flush=True
        )


def validate(devices, scratch):
    errors = {device: [] for device in devices}
    start_table("design", *(f"{device}: yosys, estimate" for device in devices))
    for title, count, areas in measured(VALIDATION, 400, devices, scratch):
        guesses = {
            d: estimate(count[d], "xc7").asic_gates if d == "asic" else estimate(count[d], d).luts
            for d in devices
        }
        row(title, *(f"{areas[d]}, {guesses[d]}" for d in devices))
        for device in devices:
            errors[device].append(abs(guesses[device] / areas[device] - 1))
    start_table("device", "median error", "worst", "10 % and 20 %")
    for device, each in errors.items():
        row(
            device,
            f"{np.median(each):.1%}",
            f"{max(each):.1%}",
            verdict(np.median(each) <= 0.1 and max(each) <= 0.2),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        chosen = [word for word in sys.argv[1:] if word not in ("fit", "folded", "unfolded")] or list(DEVICES)
        (fit if "fit" in sys.argv else validate)(chosen, Path(directory))
