"""Making cores for tests, and simulating them under cocotb."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fdgen
from fdgen.codegen.core.description import Core
from fdgen.codegen.core.emit import emit_core
from fdgen.codegen.core.register_map import register_map
from fdgen.codegen.folder import read_folder
from fdgen.codegen.interface import Interface, Stream

STAND_IN = """
module k #(parameter L = {lanes}, LAG = {lag}) (
    input wire clk, rst, tx_tvalid, rx_tvalid, residual_tready,
    input wire [32*L-1:0] tx_tdata, rx_tdata,
    output wire tx_tready, rx_tready,
    output reg residual_tvalid,
    output reg [32*L-1:0] residual_tdata
);
    reg  [32*(LAG+1)-1:0] history;
    wire [32*(L+LAG+1)-1:0] window = {{rx_tdata, history}};
    wire moves = !rst && (!residual_tvalid || residual_tready), takes = moves && tx_tvalid && rx_tvalid;
    assign tx_tready = moves && rx_tvalid, rx_tready = moves && tx_tvalid;
    integer n;
    always @(posedge clk) begin
        residual_tvalid <= !rst && (takes || !moves);
        if (rst) history <= 0;
        else if (takes) history <= window[32*L +: 32*(LAG+1)];
        for (n = 0; n < 2*L; n = n + 1)
            if (takes) residual_tdata[16*n +: 16] <= window[32 + 16*n +: 16] - tx_tdata[16*n +: 16];
    end
endmodule
"""


def stand_in(folder, lanes, lag):
    """A core around a kernel that only subtracts."""
    tx, rx, residual = (Stream(name, 2, 1.0) for name in ("tx", "rx", "residual"))
    core = Core(Interface("k", (tx, rx), (residual,), lanes=lanes), 1, 1, layout=7, lag=lag)
    for name, text in {
        **emit_core(core, 100, "part", 2),
        "k.v": STAND_IN.format(lanes=lanes, lag=lag),
    }.items():
        (folder / name).write_text(text)
    return core


def simulate(folder, scenes, parameters, **given):
    """Fails unless every test in the module `scenes` passes."""
    runner = pytest.importorskip("cocotb_tools.runner", reason="needs cocotb")
    pytest.importorskip("cocotbext.axi", reason="needs cocotbext-axi")
    flags = next(list(entry.flags) for entry in register_map(True) if entry.name == "STATUS")
    (folder / "given.json").write_text(json.dumps({"parameters": parameters, "flags": flags, **given}))
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    subprocess.run(
        ["cc", *strict, "-shared", "-fPIC", "k_driver.c", "-lm", "-o", "driver.so"], cwd=folder, check=True
    )
    icarus = runner.get_runner("icarus")
    sources = [folder / "k.v", folder / "k_axi.v"]
    icarus.build(sources=sources, hdl_toplevel="k_axi", parameters=parameters, build_dir=folder / "build")
    quiet = {"COCOTB_LOG_LEVEL": "WARNING", "PYTHONWARNINGS": "ignore::DeprecationWarning"}
    results = icarus.test(test_module=scenes, hdl_toplevel="k_axi", test_dir=folder, extra_env=quiet)
    written = (Path(__file__).parent / f"{scenes}.py").read_text().count("\n@scene\n")
    assert runner.get_results(results) == (written, 0)


def run_wrapper_scenes(folder, lanes, lag, **parameters):
    defaults = {parameter.name: parameter.default for parameter in stand_in(folder, lanes, lag).parameters}
    simulate(folder, "wrapper_scenes", defaults | {"TX_PEAK": 12000} | parameters, lanes=lanes, lag=lag)


def run_kernel_scenes(folder):
    """On a generated folder with loadable weights. Its lanes must divide ten."""
    other = np.fromfile(folder / "k_image.bin", "<i4")
    other[4:] //= -2
    other.tofile(folder / "other.bin")
    kernel, (tx, rx), steps, start = fdgen.Kernel(folder), read_folder(folder).stimulus("k"), [], 0
    plan = [(40, 0, "k_image"), (1000, 1024, "other"), (30, -1024, "k_image"), (30, -7, "other")]
    for samples, delay, image in [*plan, (10, 0, "k_image"), (40, 0, "k_image")]:
        kernel.set_delay(delay)
        kernel.load(folder / f"{image}.bin")
        words = {"tx": tx[start : start + samples], "rx": rx[start : start + samples]}
        words["residual"], start = kernel.process(*words.values()), start + samples
        steps.append({"delay": delay, "image": f"{image}.bin"} | {k: x.tolist() for k, x in words.items()})
    simulate(folder, "kernel_scenes", {}, steps=steps)
