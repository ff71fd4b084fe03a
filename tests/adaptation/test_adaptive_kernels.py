"""Every back end adapts bit for bit. The vectors hold each control, garbage, silence and a change of channel."""

import subprocess

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel

import fdgen
from fdgen.analyzer.errors import InputError
from fdgen.api.generating import prepare
from fdgen.codegen.folder import read_folder
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.settings import Settings


@pytest.fixture(scope="module")
def small(still_radio, tmp_path_factory):
    """Writes the folder of a short filter after a mixer, which simulates quickly."""
    model, jobs = tmp_path_factory.mktemp("small") / "model.h5", {}
    fdgen.train("hammerstein:1", still_radio[1], model, taps=4)

    def write(path, samples_per_clock=1, **options):
        common = {"adapt": True, "samples_per_clock": samples_per_clock}
        if samples_per_clock not in jobs:
            jobs[samples_per_clock] = prepare(model, still_radio[1], name="k", target="cpu", **common).design
        design = jobs[samples_per_clock]
        return write_kernel(
            path, design.kernels["k"], design.stimulus("k"), loadable=("filter",), **common, **options
        )

    return write


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("verilog", {}),
        ("verilog", {"multipliers": 9}),
        ("verilog", {"samples_per_clock": 3, "depth": 1}),
        ("verilog", {"multipliers": 6}),
        ("vhdl", {}),
        ("hls", {"clock": 100, "sample_rate": 20}),
    ],
    ids=str,
)
def test_hardware(small, family, options, tmp_path, icarus, short_runs):
    assert_bit_exact(tmp_path, small(tmp_path, **options), family)


def test_c_has_no_undefined_behaviour(small, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-Werror -pedantic -O1 -fsanitize=undefined -fno-sanitize-recover=all")
    assert_bit_exact(tmp_path, small(tmp_path, samples_per_clock=3), "c")


@pytest.mark.parametrize("options", [{}, {"multipliers": 9}], ids=str)
def test_verilog_lints_clean(small, options, tmp_path, needs):
    needs("verilator")
    small(tmp_path, **options)
    lint = subprocess.run(
        ["verilator", "--lint-only", "-Wall", "k.v"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (lint.returncode, lint.stderr) == (0, "")


def test_the_update_counts_among_the_multipliers(adaptive_folder):
    graph = read_folder(adaptive_folder[0]).kernels["k"]

    def figures(**options):
        return summary(Settings(adapt=True, loadable=("filter",), **options).hardware(graph), "xc7")

    for most in (7, 16, 40):
        assert figures(multipliers=most)["dsps"] <= most
    folded = figures(clock=200, sample_rate=20)
    assert folded["interval"] <= 10 and np.all(
        [layer["luts"] for layer in folded["layers"] if layer["name"] == "update"]
    )
    with pytest.raises(InputError, match="at least --multipliers 6"):
        figures(multipliers=5)
