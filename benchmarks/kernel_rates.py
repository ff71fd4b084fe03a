"""Timing a generated C kernel in processor time, and the core's own peak multiply rate."""

import subprocess

import numpy as np
from common import CAPTURE

import fdgen
from fdgen.analyzer.fixed.graph import Dot
from fdgen.codegen.c.program import Program
from fdgen.codegen.folder import read_folder

SAMPLES = 1 << 16
PATHS = {"portable": 0, "neon": 1, "avx2": 2, "avx512": 3}
_AVX2_PAIRS = 8  # of 16-bit products in one instruction
TIMER = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}
#define PRINT_BEST_RATE(count, ...) do { double best = 1e9; \\
    for (double spent = 0, took; spent < 0.4; spent += took) { \\
        took = now(); __VA_ARGS__; took = now() - took; best = took < best ? took : best; } \\
    printf("%f\\n", (count) / best / 1e6); } while (0)
"""
_DRIVER = """
#include "k.h"
static k_state state;
static int16_t tx[2 * SAMPLES], rx[2 * SAMPLES], out[2 * SAMPLES];
int main(int argc, char **argv) {
    size_t call = (size_t)atoi(argv[2]);
    if (argc < 3 || fread(tx, 4, SAMPLES, stdin) + fread(rx, 4, SAMPLES, stdin) != 2 * SAMPLES) return 1;
    k_init(&state);
    if (!k_select(&state, (k_path)atoi(argv[1]))) return puts("nan"), 0;
    PRINT_BEST_RATE(SAMPLES,
        for (size_t n = 0; n < 2 * SAMPLES; n += 2 * call) k_process(&state, tx + n, rx + n, out + n, call));
}
"""
_PEAK = r"""
#define MULTIPLY "vpmaddwd %%ymm14, %%ymm13, %%ymm15\n"
#define TWELVE(then) for (int i = 0; i < 100000; i++) \
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" MULTIPLY then ".endr" :::)
int main(void) {
    PRINT_BEST_RATE(1200000, TWELVE(""));
    PRINT_BEST_RATE(1200000, TWELVE("vpaddd %%ymm15, %%ymm\\n, %%ymm\\n\n"));
}
"""


class Built:
    """A canceller's C kernel, compiled with -O2 and no other flag."""

    def __init__(self, model, folder, **options):
        self.folder, self.result = (
            folder,
            fdgen.generate(model, CAPTURE, folder, name="k", target="cpu", **options),
        )
        design = read_folder(folder)
        self.graph, self.streams = (
            design.kernels["k"],
            [np.resize(x, (SAMPLES, 2)) for x in design.stimulus("k")],
        )
        self.weights = sum(np.count_nonzero(op.weights) for op in self.graph.ops if isinstance(op, Dot))
        (folder / "driver.c").write_text(TIMER + _DRIVER)

    def rate(self, path=None, call=SAMPLES, compiler="cc"):
        """Millions of samples a second; by default on the fastest vector path."""
        if path is None:
            return float(np.nanmax([self.rate(name, call, compiler) for name in ("neon", "avx2", "avx512")]))
        if not (driver := self.folder / f"driver-{compiler}").exists():
            words = [compiler, "-O2", f"-DSAMPLES={SAMPLES}", "driver.c", "k.c", "-o", driver]
            subprocess.run(words, cwd=self.folder, check=True)
        data = b"".join(x.tobytes() for x in self.streams)
        return float(subprocess.check_output([driver, str(PATHS[path]), str(call)], input=data))

    def shares_of_peak(self, avx2_rate):
        """Its AVX2 multiply instructions a second, over the core's for multiplies alone and for each with its add."""
        (self.folder / "peak.c").write_text(TIMER + _PEAK)
        subprocess.run(["cc", "-O2", "peak.c", "-o", "peak"], cwd=self.folder, check=True)
        issued = Program(self.graph).work / _AVX2_PAIRS * avx2_rate
        return [issued / float(peak) for peak in subprocess.check_output([self.folder / "peak"]).split()]
