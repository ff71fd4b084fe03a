"""Hardware estimates, beside what yosys makes of the Verilog."""

import json
from pathlib import Path

import numpy as np
import pytest
from folders import write_kernel
from model_zoo import random_canceller

import fdgen
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product, Requant
from fdgen.analyzer.fixed.wiring import Port
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.quantise.flatten import flatten
from fdgen.analyzer.quantise.lowering import lower
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.sensitivity import Calibration, Sensitivity
from fdgen.codegen.hardware.sharing import Digit, share
from fdgen.codegen.synthesis import count_resources, synthesise_fpga

LIBERTY = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")


@pytest.fixture(scope="module")
def small():
    return random_canceller("ffnn:3", taps=3)


def test_luts_are_near_the_estimate(small, tmp_path, cli, needs):
    needs("yosys")
    fdgen.generate(*small, tmp_path)
    result = json.loads(cli("synth", tmp_path, "--json")[1])
    assert result["dsps"] == 0 and result["estimated_luts"] == pytest.approx(result["luts"], rel=0.25)
    assert result["estimated_flip_flops"] == pytest.approx(result["flip_flops"], rel=0.1)
    other = fdgen.synth(tmp_path, device="ecp5")
    assert other.estimated_luts == pytest.approx(other.luts, rel=0.25)


def test_sites_are_counted_in_any_verilog(tmp_path, needs):
    needs("yosys")
    # Eight bits add, the four above only take the carry, and one inverts.
    (tmp_path / "peer.v").write_text(
        "module peer(input [11:0] a, input [7:0] b, input c, output [11:0] y, output z);"
        "assign y = a + b, z = ~c; endmodule"
    )
    found = synthesise_fpga([tmp_path / "peer.v"], "peer", "xcup", False)
    assert [found[key] for key in ("lut_cells", "carry_inputs", "inverters", "luts")] == [8, 4, 1, 13]


def test_memories_and_shift_registers_take_sites():
    def sites(device, *kinds):
        return count_resources([{"type": kind, "connections": {}} for kind in kinds], device)["luts"]

    assert sites("xc7", "SRL16E", "SRLC32E", "RAM32M", "RAM64X1D", "RAMB18E1", "MUXF7") == 10
    assert sites("xcup", "RAM64M8", "RAM64M") == 12
    assert sites("ecp5", "LUT4", "CCU2C", "TRELLIS_DPR16X4", "PFUMX") == 9


@pytest.mark.parametrize(("entries", "luts", "block_rams"), [(256, 4 * 8, 0), (2048, 0, 1)])
def test_a_table_takes_a_lut_for_64_bits_or_a_block_ram(entries, luts, block_rams, tmp_path, needs):
    needs("yosys")
    table, b = np.random.default_rng(0).integers(-128, 128, (entries, 1)), Builder()
    index = b.input("index", levels=entries)
    graph = flatten(b.graph([index], [b.lookup(index, b.constant(table))]), ["y"]).scaled([1], [1])
    codes = np.arange(entries, dtype=np.int16)[:, None]
    write_kernel(
        tmp_path, lower(Sensitivity(graph, Calibration(codes.T, slice(None))), 1e-9, Platform(True)), [codes]
    )
    result = fdgen.synth(tmp_path)
    assert result.block_rams == block_rams
    assert luts <= result.luts <= luts + 32 and luts <= result.estimated_luts <= luts + 40


@pytest.mark.parametrize("options", [{"max_dsps": 3}, {"multipliers": 3, "weights": "loadable"}])
def test_no_more_dsps_than_granted(options, tmp_path, needs, short_search):
    needs("yosys")
    fdgen.generate(*random_canceller("poly:3", taps=2), tmp_path, **options)
    assert 0 < fdgen.synth(tmp_path).dsps <= 3


def test_a_sum_that_is_squared_keeps_its_multiplier(tmp_path, needs):
    """yosys 0.23 loses it if the register between the two may go into the DSP block."""
    needs("yosys")
    rounding = Requant(*np.array([[64], [7], [-256], [255]]))
    total = Dot("rounded", np.array([(0, 0, 0)]), np.array([[1]]), rounding)
    square = Product("square", np.array([(1, 0, 0)] * 2), Requant(*np.array([[16], [5], [0], [2047]])))
    graph = FixedGraph((Port("x", (0,)),), (total, square), (Port("y", (2,)),))
    write_kernel(tmp_path, graph, [np.zeros((9, 1), np.int16)], max_dsps=1)
    assert fdgen.synth(tmp_path).dsps == 1


def test_asic_area(small, tmp_path, needs):
    needs("yosys", "sta")
    if not LIBERTY.exists():
        pytest.skip("needs a cell library: sudo apt-get install qflow-tech-osu018")
    fdgen.generate(*small, tmp_path, target="asic")
    result = fdgen.synth(tmp_path, liberty=LIBERTY)
    assert result.estimated_asic_gates == pytest.approx(result.asic_gates, rel=0.25)
    assert result.flip_flops == pytest.approx(result.estimated_flip_flops, rel=0.1)
    # A 180 nm gate takes about 0.1 ns. Without buffers on the enables the clock would be 35 MHz.
    assert 120 < result.clock_mhz < 600 and result.area < result.buffered_area < 2 * result.area
    with pytest.raises(fdgen.InputError, match="--liberty"):
        fdgen.synth(tmp_path)


def test_without_yosys_the_message_installs_it(small, tmp_path, monkeypatch):
    fdgen.generate(*small, tmp_path, target="cpu")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(fdgen.InputError, match="apt-get install yosys"):
        fdgen.synth(tmp_path)


def test_cost_needs_no_tool_and_adds_up(small, monkeypatch, short_search):
    monkeypatch.setenv("PATH", "")
    cost = fdgen.cost(small[0], capture=small[1], device="xcup")
    for key in ("luts", "flip_flops", "asic_gates"):
        assert sum(layer[key] for layer in cost.hardware["k"]["layers"]) == pytest.approx(cost[key], abs=4)
    assert cost.latency > 1 and cost.asic_picojoules > 0


def test_a_faster_clock_means_shallower_stages(small, short_search):
    slow, fast = (
        fdgen.cost(small[0], capture=small[1], clock=clock, retrain=False).hardware["k"]
        for clock in (100, 380)
    )
    assert fast["logic_depth"] == 1 < slow["logic_depth"] and fast["latency"] > slow["latency"]
    with pytest.raises(fdgen.InputError, match="--clock"):
        fdgen.cost(small[0], capture=small[1], clock=2000)


def test_a_pair_is_shared_across_rows_shifts_signs_and_time():
    rows = [
        [Digit(0, 0, 0, 1), Digit(1, 1, 2, -1)],
        [Digit(0, 3, 1, -1), Digit(1, 4, 3, 1), Digit(0, 0, 5, 1)],
        [Digit(0, 1, 4, 1), Digit(1, 2, 6, -1)],  # two uses would not pay for the sum's delay line
    ]
    shared, pairs = share(rows, [10, 10], [0, 0])
    assert pairs == [(Digit(0, 0, 0, 1), Digit(1, 1, 2, -1))]
    assert shared == [[Digit(2, 0, 0, 1)], [Digit(0, 0, 5, 1), Digit(2, 3, 1, -1)], [Digit(2, 1, 4, 1)]]


def test_the_users_file_still_gives_a_small_design(shared, testbed_file, tmp_path):
    model = shared / "models/cancellers/ffnn18.h5"
    result = fdgen.generate(model, testbed_file, tmp_path, envelope="capture", retrain=True)
    assert result.retrained and max(result.loss_db, result.train_loss_db) <= 0.1
    assert result.hardware["ffnn18"]["luts"] <= 2400
