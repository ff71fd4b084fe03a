"""The clock rate of the ffnn18.h5 canceller after place and route with nextpnr, on an ECP5 (LFE5U-25F, speed 6).

python benchmarks/clock.py [DEPTH ...]
"""

import sys
import tempfile

from common import CAPTURE, FFNN18, row, start_table, verdict
from placing import placed

import fdgen

SAMPLE_RATE = 20

if __name__ == "__main__":
    start_table(
        "logic depth", "LUT4s", "flip-flops", "latency, clocks", "MHz", f"well above {SAMPLE_RATE} MS/s"
    )
    for depth in map(float, sys.argv[1:] or (2.5, 1)):
        with tempfile.TemporaryDirectory() as folder:
            result = fdgen.generate(FFNN18, CAPTURE, folder, name="k", device="ecp5", depth=depth)
            clock, used = placed(folder)
        row(
            f"{depth:g}",
            *(used[kind] for kind in ("TRELLIS_COMB", "TRELLIS_FF")),
            result.hardware["k"]["latency"],
            clock,
            verdict(clock >= 3 * SAMPLE_RATE),
        )
