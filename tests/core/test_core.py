"""The core for a block design: its wrapper, its driver, and the files that package it."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cores import run_kernel_scenes, run_wrapper_scenes, simulate, stand_in
from folders import assert_bit_exact, write_kernel
from model_zoo import random_canceller
from random_graphs import random_inputs

import fdgen
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Requant
from fdgen.analyzer.fixed.wiring import Port
from fdgen.codegen.audit import audit
from fdgen.codegen.core.register_map import register_map
from fdgen.codegen.folder import read_folder
from fdgen.codegen.verify import verify_kernels

MANUAL = Path(__file__).parents[2] / "docs/block-design.md"
TWELVE_BITS = {"TX_BITS": 12, "RX_BITS": 12, "RX_LEFT_JUSTIFIED": 0, "RX_SHIFT": 4, "USER_BITS": 5}
SHIFTED = {"TX_BITS": 14, "TX_LEFT_JUSTIFIED": 0, "TX_SHIFT": -1, "RX_BITS": 10, "RX_SHIFT": 1}


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core")
    model = random_canceller("linear", taps=2)
    fdgen.generate(*model, folder, weights="loadable", multipliers=3, envelope="capture")
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "a folder")


@pytest.mark.parametrize(
    ("lanes", "lag", "parameters"),
    [
        (1, 0, {"MAX_DELAY": 32, **TWELVE_BITS}),
        (3, 5, {"MAX_DELAY": 23, "TX_PEAK": 1500, **SHIFTED}),
        (16, 0, {"MAX_DELAY": 64}),
        (2, 1, {"MAX_DELAY": 0, "POWER_METER": 0}),
    ],
)
def test_the_wrapper_under_cocotb(lanes, lag, parameters, tmp_path, needs):
    needs("iverilog", "cc")
    run_wrapper_scenes(tmp_path, lanes, lag, **parameters)


def test_the_core_and_its_driver_match_the_c_kernel(folder, needs):
    needs("iverilog", "cc")
    run_kernel_scenes(folder)


def test_the_driver_steers_adaptation_as_the_c_kernels_functions_do(tmp_path, needs):
    needs("iverilog", "cc")
    fdgen.generate(*random_canceller("linear", taps=2), tmp_path, adapt=True, envelope="capture")
    kernel, (tx, rx), steps = fdgen.Kernel(tmp_path), read_folder(tmp_path).stimulus("k"), []
    samples, rx = 3 * kernel.interface.adaptation.block, rx // 2  # the channel has changed
    plan = [
        [],
        [("freeze", 1)],
        [("set_step", kernel.step + 1), ("freeze", 0)],
        [("freeze", 1)],
        [("restore",), ("set_step", 0)],
    ]
    for number, calls in enumerate(plan):
        for function, *arguments in calls:
            getattr(kernel, function)(*(value or None for value in arguments))
        rows = np.arange(number * samples, (number + 1) * samples) % len(tx)
        words = {"tx": tx[rows], "rx": rx[rows], "residual": kernel.process(tx[rows], rx[rows])}
        step = {"calls": calls} | {name: x.tolist() for name, x in words.items()}
        is_frozen = number in (1, 3, 4)
        steps.append(
            step | ({"taps": kernel.taps.view(float).tolist(), "step": kernel.step} if is_frozen else {})
        )
    assert len({tuple(step["taps"]) for step in steps if "taps" in step}) == 3
    simulate(tmp_path, "adaptive_scenes", {}, steps=steps)


def test_no_input_reaches_an_output_in_the_same_clock(folder, needs):
    needs("yosys")

    def reached(top):
        cone = "i:* %co*:-$dff,$adff,$memwr_v2 o:* %i"
        script = (
            f"read_verilog k.v k_axi.v; hierarchy -top {top}; proc; flatten; tee -o cone select -list {cone}"
        )
        subprocess.run(
            ["yosys", "-q", "-p", script.replace("flatten;", f"flatten; cd {top};")], cwd=folder, check=True
        )
        return {name.split("/")[-1] for name in (folder / "cone").read_text().split()}

    assert reached("k_axi") == set()
    assert "rx_tready" in reached("k") and not {"cfg_awready", "cfg_wready"} & reached("k")


def test_any_kernel_gets_a_core(tmp_path, needs, short_runs):
    needs("verilator", "cc")
    requant = Requant(*np.array([[9, -70, 0], [4, 5, 0], [-2048, 0, -32768], [2047, 1000, 32767]]))
    dot = Dot("d", np.array([(0, 0, 0), (2, 3, 0)]), np.array([[3, -11], [1, 7], [1, 1]]), requant)
    inputs, outputs = (Port("in", (0, 1)), Port("status", (2,))), (Port("a", (3,)), Port("room", (4, 5)))
    graph = FixedGraph(inputs, (dot,), outputs)
    assert_bit_exact(tmp_path, write_kernel(tmp_path, graph, random_inputs(graph, 100)), "axi")
    subprocess.run(["make", "-s", "lint"], cwd=tmp_path, check=True)
    subprocess.run(
        ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "k_driver.c"], cwd=tmp_path, check=True
    )


def test_verify_sees_an_edited_or_missing_wrapper(folder, needs, short_runs):
    needs("iverilog", "make")
    design, file = read_folder(folder), folder / "k_axi.v"
    assert_bit_exact(folder, design, "axi")
    file.write_text("// Reviewed.\n" + file.read_text())
    assert not audit(folder, design).faults
    file.write_text(file.read_text().replace("{marks3, rx_tdata}", "{marks1, rx_tdata}"))
    assert list(audit(folder, design).faults) == [file.name]
    assert "lost tuser" in verify_kernels(folder, design, ["axi"], None)["k"]["axi"].detail
    file.unlink()
    assert audit(folder, design).faults == {file.name: "is missing"}


def test_a_parameter_beyond_its_range_stops_the_build(tmp_path, needs):
    needs("iverilog")
    stand_in(tmp_path, 1, 0)
    done = subprocess.run(
        ["iverilog", "-Pk_axi.RX_BITS=17", "k.v", "k_axi.v"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode and b"RX_BITS_must_be_from_2_to_16" in done.stderr


def test_the_driver_maps_memory_and_knows_another_core(tmp_path, needs):
    needs("c++")
    stand_in(tmp_path, 1, 0)
    (tmp_path / "main.cpp").write_text("""#include "k_driver.h"
        int main() {
            static volatile uint32_t words[K_AXI_SPAN / 4];
            k_axi core;
            if (k_axi_open(&core, words) != K_AXI_NOT_FOUND) return 1;
            words[0] = 0x4644474e, words[1] = 1;
            if (k_axi_open(&core, words) != K_AXI_OTHER_MODEL) return 2;
            words[K_AXI_REG_LAYOUT / 4] = 7, words[K_AXI_REG_DELAY_LIMIT / 4] = 9;
            return k_axi_open(&core, words) || k_axi_set_delay(&core, -9) || words[K_AXI_REG_DELAY / 4] != -9u;
        }""")
    subprocess.run(["c++", "main.cpp", "-x", "c", "k_driver.c"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_every_bus_signal_is_declared_to_vivado(folder):
    head = (folder / "k_axi.v").read_text().split(");")[0]
    ports = re.findall(r"(?:input|output) +wire (?:\[.*?\] )?(\w+)", head)
    declared = re.findall(r'X_INTERFACE_INFO = "xilinx.com:interface:(?:axis|aximm):1.0 (\w+) (\w+)"', head)
    assert ports == ["aclk", "aresetn", *(f"{bus}_{signal.lower()}" for bus, signal in declared)]
    assert set(re.search(r"ASSOCIATED_BUSIF ([\w:]+)", head)[1].split(":")) == {bus for bus, _ in declared}


def test_the_vivado_script_is_tcl_and_finds_its_files(folder, needs):
    needs("tclsh")
    stubs = 'proc unknown args {puts $args}; proc add_files args {puts "FILE [join [lindex $args end] "\\nFILE "]"}'
    script = f"{stubs}; set argc 0; source {{{folder / 'k_axi.tcl'}}}"
    printed = subprocess.run(["tclsh"], input=script, capture_output=True, text=True).stdout
    assert re.findall("^FILE (.*)", printed, re.MULTILINE) == [
        str(folder / f) for f in ("k.v", "k_axi.v", "k_axi.xdc")
    ]
    assert printed.endswith("close_project\n")


def test_the_manuals_program_builds(folder, needs):
    needs("cc")
    program = re.search(r"```c\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (folder / "main.c").write_text(program.replace("canceller_", "k_").replace("CANCELLER_", "K_"))
    subprocess.run(["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "main.c"], cwd=folder, check=True)


def test_the_manual_lists_every_register_flag_and_parameter(tmp_path):
    page = MANUAL.read_text()
    for entry in (*register_map(True), *register_map(False)):
        assert f"| {entry.offset:#04x} | `{entry.name}` | {entry.access} | {entry.note} |" in page
        for bit, (flag, note) in enumerate(entry.flags.items()):
            assert f"| `{entry.name}` | {bit} | `{flag}` | {note} |" in page
    for name, _, least, greatest, note in stand_in(tmp_path, 1, 0).parameters:
        assert re.search(rf"\| `{name}` \|[^|]+\| {least} to {greatest} \| {re.escape(note)} \|", page)
