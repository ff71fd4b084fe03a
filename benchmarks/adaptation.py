"""Adaptive kernels: on simulated radios that the update was not tuned on, over 10^9 samples, and their speed and area.

python benchmarks/adaptation.py [scenes | endurance | paper | speed | area | clock ...]

`speed` needs liquid-dsp (Debian's libliquid-dev).
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import CAPTURE, row, start_table, trained, use_one_core, verdict
from kernel_rates import TIMER, Built
from placing import placed

import fdgen
from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.reference_models.testbed import Reflector, Testbed, far_end, simulate

SPEC, SEEDS, SAMPLES, FLOOR_DB = "hammerstein:5", range(101, 106), 300_000, 49
MOVING = {"reflectors": (Reflector(),), "far_end_db": 10 - FLOOR_DB}
CHANGE, SETTLED = {"change_at": 200_000}, slice(50_000, None)
AFTER = slice(220_000, 230_000)
# What differs from the calibration, the samples scored, and the target.
SCENES = {
    "Still channel": ({}, slice(30, None), None),
    "Wanted signal 20 dB above the noise": ({"far_end_db": 20 - FLOOR_DB}, slice(30, None), 2.5),
    "Far end as strong as the echo": ({"far_end_db": 0}, slice(30, None), None),
    "Reflector at -20 dB and 50 Hz, wanted signal 10 dB above the noise": (MOVING, SETTLED, 2.5),
    "The same on 18 MHz": (MOVING | {"bandwidth": 18e6}, SETTLED, None),
    "The same on 12 MHz": (MOVING | {"bandwidth": 12e6}, SETTLED, None),
    "The same on 2 MHz": (MOVING | {"bandwidth": 2e6}, SETTLED, None),
    "Reflector at -20 dB and 200 Hz": ({"reflectors": (Reflector(doppler=200),)}, SETTLED, None),
    "20,000 samples after the whole channel changes": (CHANGE, AFTER, 2.0),
    "The same, 10 dB quieter": (CHANGE | {"drive_db": -10}, AFTER, None),
    "The same on 18 MHz, at the usual level": (CHANGE | {"bandwidth": 18e6}, AFTER, None),
    "The same on 13 MHz": (CHANGE | {"bandwidth": 13e6}, AFTER, None),
    "The same on 5 MHz, 5 MHz off centre": (
        CHANGE | {"bandwidth": 5e6, "centre_frequency": 5e6},
        AFTER,
        None,
    ),
}
LIQUID = """
#include <complex.h>
#include <liquid/liquid.h>
static float complex x[4096], d[4096];
int main(void) {
    eqlms_cccf q = eqlms_cccf_create(NULL, 13);
    float complex y;
    eqlms_cccf_set_bw(q, 0.01f);
    for (int n = 0; n < 4096; n++) x[n] = randnf() + I * randnf(), d[n] = 0.5f * x[n] + 0.01f * randnf();
    PRINT_BEST_RATE(4096, for (int n = 0; n < 4096; n++) {
        eqlms_cccf_push(q, x[n]); eqlms_cccf_execute(q, &y); eqlms_cccf_step(q, d[n], y); });
}
"""


class Radio:
    """A simulated radio, with the default kernel for a capture of it."""

    def __init__(self, seed, folder):
        self.testbed, self.seed = Testbed(noise_floor_db=FLOOR_DB, channel_seed=seed), seed
        capture, files = (
            simulate(self.testbed, seed=seed),
            [folder / f"{seed}{end}" for end in (".npz", ".h5", "")],
        )
        np.savez(files[0], tx=capture.tx, rx=capture.rx)
        fdgen.train(SPEC, *files[:2])
        fdgen.generate(files[1], files[0], files[2], name="k", adapt=True)
        self.kernel = fdgen.Kernel(files[2])
        self.scales = [stream.scale for stream in self.kernel.interface.inputs]

    def scene(self, samples=SAMPLES, **changes):
        """The words of tx and rx, and the wanted signal."""
        testbed, self.seed = replace(self.testbed, **changes), self.seed + 1000
        capture = simulate(testbed, samples, self.seed)
        return *map(to_words, (capture.tx, capture.rx), self.scales), far_end(testbed, samples, self.seed)

    def excess_db(self, scene, scored):
        """Of the residual less the wanted signal, over the noise."""
        left = to_complex(self.kernel.process(*scene[:2]), self.scales[1]) - scene[2]
        return ratio_db(power(left[scored]), self.testbed.rx_amplitude**2) + FLOOR_DB

    def both(self, scene, scored):
        figures = []
        for frozen in True, False:
            self.kernel.reset()
            self.kernel.freeze(frozen)
            figures.append(self.excess_db(scene, scored))
        return figures

    def after_silence(self):
        self.kernel.reset()
        self.excess_db(self.scene(50_000), slice(None))
        heard = far_end(replace(self.testbed, far_end_db=0), 1_000_000) + self.testbed.dc_offset
        self.kernel.process(to_words(0 * heard, 1), to_words(heard, self.scales[1]))
        return self.excess_db(self.scene(2000), slice(30, None))


def span(values):
    return f"{min(values):.2f} to {max(values):.2f}"


def scenes(folder):
    radios = [Radio(seed, folder) for seed in SEEDS]
    start_table("dB above the noise floor", "frozen", "adapting", "target")
    for title, (changes, scored, target) in SCENES.items():
        frozen, adapting = np.transpose([radio.both(radio.scene(**changes), scored) for radio in radios])
        aim = f"{target}: {verdict(adapting.max() <= target)}" if target else ""
        row(
            title,
            span(frozen),
            span(adapting),
            aim if changes else f"frozen + 0.3: {verdict(max(adapting - frozen) <= 0.3)}",
        )
    resumed = [radio.after_silence() for radio in radios]
    row(
        "The first 2,000 samples after 1,000,000 of silence under a strong far end",
        "",
        span(resumed),
        f"1: {verdict(max(resumed) <= 1)}",
    )


def endurance(folder, total=10**9, length=1152 * 1024):
    """Each pass has new noise. The signal is a million samples, played round without a seam."""
    radio, rng = Radio(SEEDS[0], folder), np.random.default_rng(0)
    deviation = radio.testbed.rx_amplitude * radio.scales[1] * 10 ** (-FLOOR_DB / 20) / np.sqrt(2)
    noise = np.round(rng.normal(0, deviation, (8 * length, 2))).astype(np.int16)
    usual = radio.scene(20_000)
    start_table(
        "10^9 samples of",
        "greatest move of a tap, over the largest tap",
        "dB above the floor: at the end",
        "on the usual signal, at once",
        "10,000 samples later",
    )
    for title, changes in {
        "The usual signal": {},
        "Two tones": {"bandwidth": 4e4, "centre_frequency": 2e6},
        "1 MHz, 7 MHz off centre": {"bandwidth": 1e6, "centre_frequency": 7e6},
        "The usual signal under a far end as strong": {"far_end_db": 0},
    }.items():
        tx, rx, wanted = radio.scene(length, noise_floor_db=200, **changes)
        radio.kernel.reset()
        taps, moved = radio.kernel.taps[:-1], 0.0
        for _ in range(-(-total // length)):
            start = rng.integers(len(noise) - length)
            noisy = rx + noise[start : start + length]
            radio.kernel.process(tx, noisy)
            moved = max(moved, np.abs(radio.kernel.taps[:-1] - taps).max() / np.abs(taps).max())
        figures = [radio.excess_db((tx, noisy, wanted), slice(30, None))]
        figures += [
            radio.excess_db([x[part] for x in usual], scored)
            for part, scored in ((slice(1000), slice(30, None)), (slice(1000, None), slice(9000, None)))
        ]
        row(title, f"{moved:.1%}", *(f"{figure:.2f}" for figure in figures))


def paper(folder):
    result = fdgen.generate(trained(SPEC), CAPTURE, folder / "paper", adapt=True)
    start_table("the paper's capture, last tenth", "float, frozen", "frozen", "adapting", "44.8 dB")
    row(
        SPEC,
        *(f"{result[key]:.2f}" for key in ("float_db", "frozen_db", "fixed_db")),
        verdict(result.fixed_db >= 44.8),
    )


def speed(folder):
    use_one_core()
    built = Built(trained(SPEC), folder / "speed", adapt=True)
    (folder / "liquid.c").write_text(TIMER + LIQUID)
    subprocess.run(["cc", "-O2", "-w", "liquid.c", "-o", "liquid", "-lliquid", "-lm"], cwd=folder, check=True)
    ours, theirs = built.rate(), float(subprocess.check_output([folder / "liquid"]))
    start_table(
        "million samples a second", "in calls of 64", "portable", "liquid-dsp eqlms_cccf", "ratio", "20 times"
    )
    row(
        ours, built.rate(call=64), built.rate("portable"), theirs, ours / theirs, verdict(ours >= 20 * theirs)
    )


def area(folder):
    start_table("options", "DSPs", "LUT sites", "estimated", "flip-flops", "block RAMs", "target")
    for options, dsps, sites in ({}, 64, 4000), ({"clock": 200, "sample_rate": 20}, 10, 2000):
        fdgen.generate(trained(SPEC), CAPTURE, folder / "area", name="k", adapt=True, **options)
        found = fdgen.synth(folder / "area")
        aim = f"{dsps} DSPs: {verdict(found.dsps <= dsps)}; {sites:,} sites: {verdict(found.luts <= sites)}"
        row(
            options or "default",
            found.dsps,
            found.luts,
            found.estimated_luts,
            found.flip_flops,
            found.block_rams,
            aim,
        )


def clock(folder):
    fdgen.generate(trained(SPEC), CAPTURE, folder / "clock", name="k", adapt=True, device="ecp5", clock=125)
    megahertz, used = placed(folder / "clock", "--45k", "CABGA554", use_dsps=True)
    start_table("LUT4s", "flip-flops", "multipliers", "MHz on an LFE5U-45F", "125 MHz")
    row(
        *(used[kind] for kind in ("TRELLIS_COMB", "TRELLIS_FF", "MULT18X18D")),
        megahertz,
        verdict(megahertz >= 125),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scenes, endurance, paper, area, clock, speed)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
