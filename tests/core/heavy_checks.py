"""Checks of the hardware that are too slow, or need too much, for `make test`. `make check-hardware` runs them.

They need a current yosys as well as the one on the path: NEW_YOSYS names the folder of its programs.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cores import run_kernel_scenes, run_wrapper_scenes
from folders import write_kernel
from model_zoo import random_canceller
from proofs import is_proven
from random_graphs import made_loadable, random_inputs

import fdgen
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Requant
from fdgen.analyzer.fixed.wiring import Port

LIBERTY = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
LOADABLE = {"loadable": ("all",), "multipliers": 3}
KINDS = {"constant": {}, "loadable": LOADABLE, "asic": {**LOADABLE, "target": "asic"}}
# The delay lines' memories and the meter take no part in a handshake. The modes may change at any clock.
SMALL = "chparam -set MAX_DELAY 2 -set POWER_METER 0 k_axi; proc; cutpoint k_axi/w:control"


@pytest.fixture
def new_yosys(monkeypatch):
    """Call it to put that one first on the path."""
    folder = Path(os.environ["NEW_YOSYS"]).resolve()
    assert (folder / "yosys").is_file()
    return lambda: monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def small_kernel(folder, inputs, **options):
    """Control logic depends on the number of stages and phases, and not on what they compute. Gives its latency."""
    requant = Requant(*np.array([[9, -70], [2, 2], [-2048, -2048], [2047, 2047]]))
    count = 2 * len(inputs)
    dot = Dot(
        "d", np.array([(0, 0, 8), (1, 1, 8), (count - 1, 0, 8)]), np.array([[3, -5, 1], [1, 7, 2]]), requant
    )
    ports = tuple(Port(name, (2 * n, 2 * n + 1)) for n, name in enumerate(inputs))
    graph = FixedGraph(ports, (dot,), (Port("residual", (count, count + 1)),))
    graph = made_loadable(graph, 0) if "loadable" in options else graph
    write_kernel(folder, graph, random_inputs(graph, 100), depth=4, **options)
    return int(re.search(r"WRAPPED = 1, LATENCY = (\d+)", (folder / "k_tb.v").read_text())[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_kernel_keeps_the_handshake_rules(kind, tmp_path, new_yosys):
    new_yosys()
    assert is_proven(tmp_path, "k", small_kernel(tmp_path, ("tx", "rx"), **KINDS[kind]) + 4)


def test_an_adaptive_kernel_keeps_them(tmp_path, new_yosys):
    new_yosys()
    result = fdgen.generate(*random_canceller("linear", taps=2), tmp_path, adapt=True, envelope="capture")
    assert is_proven(tmp_path, "k", result.hardware["k"]["latency"] + 4)


@pytest.mark.parametrize("inputs", [("tx", "rx"), ("x",)])
def test_a_core_keeps_the_handshake_rules(inputs, tmp_path, new_yosys):
    new_yosys()
    assert is_proven(tmp_path, "k_axi", small_kernel(tmp_path, inputs) + 4, SMALL * (len(inputs) - 1))


def test_the_window_onto_a_loadable_kernel_keeps_them(tmp_path, new_yosys):
    """Counting beats through both the wrapper and a folded kernel takes PDR too long. Each is proven above."""
    new_yosys()
    small_kernel(tmp_path, ("tx", "rx"), **LOADABLE)
    assert is_proven(tmp_path, "k_axi", None, SMALL)


@pytest.mark.parametrize(
    ("top", "kind", "right", "wrong"),
    [
        ("k", "constant", "residual_tvalid = pending & ~rst", "residual_tvalid = pending"),
        ("k", "loadable", "cfg_bvalid = write_answered & ~rst", "cfg_bvalid = write_answered"),
        ("k_axi", "constant", "if (moves && waiting) out_data", "if (waiting) out_data"),
        ("k_axi", "constant", "{occupied[2:1], paired}", "{occupied[2:1], tx_offered}"),
        ("k_axi", "loadable", "cfg_arvalid = offering_ar", "cfg_arvalid = 1'b0"),
    ],
)
def test_the_proofs_see_a_fault(top, kind, right, wrong, tmp_path, new_yosys):
    new_yosys()
    clocks, file = small_kernel(tmp_path, ("tx", "rx"), **KINDS[kind]) + 4, tmp_path / f"{top}.v"
    assert file.read_text().count(right) == 1
    file.write_text(file.read_text().replace(right, wrong))
    assert not is_proven(tmp_path, top, clocks if kind == "constant" else None, SMALL)


@pytest.mark.parametrize("kind", ["asic", "loadable"])
def test_from_any_state_only_an_asics_reset_selects_the_first_bank(kind, tmp_path):
    small_kernel(tmp_path, ("tx", "rx"), **KINDS[kind])
    script = (
        "prep -top k; memory; setattr -unset init; sat -seq 2 -set-at 1 rst 1 -prove-skip 1 -prove active 0"
    )
    printed = subprocess.run(
        ["yosys", "-p", script, "k.v"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert ("SUCCESS!" if kind == "asic" else "FAIL!") in printed


@pytest.mark.parametrize("lanes", range(1, 17))
def test_every_number_of_lanes(lanes, tmp_path):
    run_wrapper_scenes(tmp_path, lanes, lanes % 3, MAX_DELAY=37 + lanes)
    (tmp_path / "k.v").write_text("/* verilator lint_off UNUSED */" + (tmp_path / "k.v").read_text())
    lint = ["verilator", "--lint-only", "-Wall", "--top-module", "k_axi", "k.v", "k_axi.v"]
    others = ["-GMAX_DELAY=0", "-GPOWER_METER=0", "-GTX_BITS=2", "-GRX_SHIFT=-15", "-GUSER_BITS=9"]
    subprocess.run(lint + others * (lanes % 2), cwd=tmp_path, check=True)


def test_a_real_kernel_of_five_lanes(tmp_path):
    model = random_canceller("linear", taps=2)
    fdgen.generate(*model, tmp_path, weights="loadable", samples_per_clock=5, envelope="capture")
    run_kernel_scenes(tmp_path)
    assert fdgen.verify(tmp_path, backends=["axi"]).passed


def test_fusesoc_lints_simulates_and_sets_up_vivado(tmp_path):
    small_kernel(tmp_path, ("tx", "rx"), **LOADABLE)

    def run(*words):
        command = ["fusesoc", "--cores-root", ".", "run", *words]
        kept_here = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=kept_here, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    name = "fdgen:kernels:k_axi"
    assert run("--target", "lint", name, "--RX_BITS=12")[0] == 0
    assert "RX_BITS_must_be" in run("--target", "lint", name, "--RX_BITS=17")[1]
    assert "PASS" in run("--target", "sim", name)[1]
    assert b"s_axis_rx_tuser" in next(tmp_path.glob("build/*/sim/*k_axi_1.0.0")).read_bytes()
    assert run("--target", "synth", "--setup", name)[0] == 0
    assert any("read_xdc" in file.read_text() for file in tmp_path.glob("build/*/synth*/*.tcl"))


def test_the_clock_constraint_is_sdc(tmp_path):
    small_kernel(tmp_path, ("x",), clock=125)
    (tmp_path / "port.v").write_text("module top (aclk); input aclk; endmodule")
    script = f"read_liberty {LIBERTY}\nread_verilog port.v\nlink_design top\nread_sdc k_axi.xdc\n"
    (tmp_path / "read.tcl").write_text(script + "report_clock_properties\n")
    printed = subprocess.check_output(["sta", "-no_init", "-exit", "read.tcl"], cwd=tmp_path, text=True)
    assert re.search(r"aclk +8\.00", printed) and not re.search("Error|Warning", printed)


def test_each_kernel_of_a_codec_has_a_core(shared, tmp_path):
    model, layers = shared / "models/public/autoencoder22.h5", {"lambda_3": "l2_normalize:scale=1.41421356"}
    fdgen.generate(model, output=tmp_path, layers=layers)
    assert len(list(tmp_path.glob("*_axi.v"))) == 2 and fdgen.verify(tmp_path, backends=["axi"]).passed
    subprocess.run(["make", "-s", "lint"], cwd=tmp_path, check=True)


def test_an_old_and_a_new_yosys_agree(tmp_path, new_yosys):
    fdgen.generate(*random_canceller("ffnn:2", taps=2), tmp_path, envelope="capture")
    figures, clocks, programs = [], [], set()
    for _ in range(2):
        programs.add(subprocess.check_output([shutil.which("yosys"), "-V"]))
        cells = fdgen.synth(tmp_path, liberty=LIBERTY)
        figures.append([cells.flip_flops, cells.asic_gates])
        clocks.append(cells.clock_mhz)
        for device in ("xc7", "xcup", "ecp5"):
            fpga = fdgen.synth(tmp_path, device=device)
            figures[-1] += [fpga.luts, fpga.flip_flops]
        new_yosys()
    assert clocks[1] == pytest.approx(clocks[0], rel=0.3)  # each ABC maps the longest carry chain its own way
    assert len(programs) == 2 and min(figures[0]) > 100 and figures[1] == pytest.approx(figures[0], rel=0.1)
