"""Random graphs with loadable coefficients and shared multipliers give the reference's bits."""

import re
import subprocess
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel
from random_graphs import made_loadable, python_integers, random_graph, random_inputs

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Requant, Table, is_wide
from fdgen.analyzer.fixed.image import limits, with_image
from fdgen.analyzer.fixed.wiring import Port
from fdgen.codegen.hardware import jobs, sequencer, stores
from fdgen.codegen.hardware.schedule import Workload
from fdgen.codegen.settings import Settings

OPTIONS = [
    {"multipliers": 3},
    {"loadable": ("all",)},
    {"loadable": ("all",), "multipliers": 4},
    {"multipliers": 1, "target": "asic"},
    {"loadable": ("all",), "multipliers": 24, "target": "asic"},
    {"loadable": ("all",), "multipliers": 1},
    {"loadable": ("all",), "target": "cpu"},
]


def folder_for(seed, path):
    graph, options = random_graph(seed, gated=False), OPTIONS[seed % len(OPTIONS)]
    graph = made_loadable(graph, seed) if "loadable" in options else graph
    return write_kernel(path, graph, random_inputs(graph, 100), **options)


@pytest.mark.parametrize("seed", range(12))
def test_no_image_overflows(seed):
    graph = made_loadable(random_graph(seed), seed)
    rng, most = np.random.default_rng(seed), limits(graph)
    inputs = [rng.choice([-32768, 32767], x.shape).astype(np.int16) for x in random_inputs(graph, 60)]
    for image in (-most, most - 1):
        loaded = with_image(graph, image)  # which proves the 32-bit bound again
        for got, want in zip(loaded.predict(*inputs), python_integers(loaded, inputs)):
            np.testing.assert_array_equal(got, want)


def test_the_seeds_cover_wide_sums():
    assert (
        sum(is_wide(op) for seed in (1, 4, 6, 9) for op in made_loadable(random_graph(seed, False), seed).ops)
        >= 2
    )


@pytest.mark.parametrize("seed", [1, 4, 6, 9])
def test_c(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-Werror -pedantic -O1 -fsanitize=undefined -fno-sanitize-recover=all")
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path), "c")


@pytest.mark.parametrize("seed", [0, 1, 4, 9])
def test_hls(seed, tmp_path):
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path), "hls")


@pytest.mark.parametrize("seed", range(12))
def test_verilog(seed, tmp_path, icarus):
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path), "verilog")


@pytest.mark.parametrize("seed", range(7))
def test_vhdl(seed, tmp_path, short_runs):
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path), "vhdl")


@pytest.mark.parametrize("seed", range(14))
def test_verilog_lints_clean(seed, tmp_path, needs):
    needs("verilator")
    folder_for(seed, tmp_path)
    lint = subprocess.run(
        ["verilator", "--lint-only", "-Wall", "k.v"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (lint.returncode, lint.stderr) == (0, "")


def test_a_gated_loop_is_refused_by_name():
    with pytest.raises(InputError, match="'gate' multiplies twice in a row"):
        Settings(multipliers=4).hardware(random_graph(0))


def layered_graph(seed):
    """A delay line into three dense layers. They have uneven clamps, tables of every kind and a column of shifts."""
    rng, ops, first = np.random.default_rng(seed), [], 2
    operands = np.array([(part, delay, 3) for delay in range(5) for part in (0, 1)])
    for number, width in enumerate((9, 7, 6)):
        shape = width, len(operands)
        weights = rng.integers(-200, 200, shape) * (rng.random(shape) < (0.8 if seed % 2 else 1))
        if number == 1:
            weights[:, 0] = rng.choice([-64, 0, 32], width)
        high, table = rng.choice([1023, 255, 700][: 1 + seed % 3], width), None
        low = [0 * high, -high - 1, -high // 3, high // 4][(seed + number) % 4]
        if number == seed % 3:
            fraction, entries = rng.choice([0, 2, 5], width), rng.choice([16, 512], width)
            base, end = rng.integers(-500, 500, (2, width, 512))
            table = Table(base, (end - base) * (np.arange(width) % 3 > 0)[:, None], fraction)
            low, high = rng.choice([0, 3], width), (entries << fraction) - 1 - seed % 2
        shift = np.log2((3e5 if number else 1e6) / (high - low)).astype(int) + rng.integers(-1, 2, width)
        bias = (low + high << shift) // 2 + rng.integers(-999, 999, width)
        ops.append(Dot(f"layer{number}", operands, weights, Requant(bias, shift, low, high), table))
        operands, first = np.array([(first + n, 0, 0) for n in range(width)]), first + width
    return FixedGraph((Port("x", (0, 1)),), tuple(ops), (Port("y", tuple(range(2, first))),))


def layered_folder(seed, path):
    graph, options = layered_graph(seed), {"multipliers": (9, 5, 14, 2)[seed % 4]}
    if seed % 3 == 1:
        graph, options["loadable"] = made_loadable(graph, seed), ("all",)
    return write_kernel(path, graph, random_inputs(graph, 100), **options)


@pytest.fixture
def free_finishers(monkeypatch):
    """Send every neuron that can go through a finisher, however few there are."""
    monkeypatch.setattr(jobs, "_FINISHER_CONTROL", -1e6)


@pytest.mark.parametrize(("family", "seed"), [("verilog", 0), ("verilog", 2), ("vhdl", 1), ("hls", 0)])
def test_buses_and_finishers(family, seed, tmp_path, icarus, short_runs, free_finishers):
    design = layered_folder(seed, tmp_path)
    text = (tmp_path / "k.v").read_text()
    assert all(part in text for part in ("bus0_operand", "_rest", "_fall_rom", "finisher1_hold"))
    assert_bit_exact(tmp_path, design, family)


@pytest.fixture
def free_memories(monkeypatch):
    """Keep every operand and partial sum that can wait in a memory there."""
    monkeypatch.setattr(stores, "_RING_CONTROL", -1e6)
    monkeypatch.setattr(stores, "_QUEUE_CONTROL", -1e6)


@pytest.mark.parametrize(
    ("family", "seed", "is_long"),
    [("verilog", 1, False), ("verilog", 2, True), ("vhdl", 3, True), ("hls", 2, True)],
)
def test_operands_in_memories(
    family, seed, is_long, tmp_path, monkeypatch, icarus, short_runs, free_finishers, free_memories
):
    monkeypatch.setattr(sequencer, "_LONGEST_IN_LUTS", 4 if is_long else 1000)
    design = layered_folder(seed, tmp_path)
    text = (tmp_path / "k.v").read_text()
    assert re.search(r"_ring0\[", text) and re.search(r"(group|lefts)_queue0\[", text)
    assert re.search(r"finisher\d_queue\d+\[", text)
    assert ("control_store_word1" in text) == is_long
    assert_bit_exact(tmp_path, design, family)


@pytest.mark.parametrize("family", ["verilog", "vhdl", "hls"])
def test_a_run_of_a_delay_line_is_hidden_until_it_has_filled(family, tmp_path, icarus, short_runs):
    graph = dense_layer(2, 4)
    operands = np.array([(0, delay, 3) for delay in (0, 5, 6, 17)])
    graph = replace(graph, ops=(replace(graph.ops[0], operands=operands),))
    design = write_kernel(tmp_path, graph, random_inputs(graph, 100), multipliers=3)
    assert "filled_s0" in (tmp_path / "k.v").read_text()
    assert_bit_exact(tmp_path, design, family)


def test_the_sums_of_several_multipliers_share_a_queue(tmp_path, icarus, short_runs):
    graph = dense_layer(18, 26)
    design = write_kernel(tmp_path, graph, random_inputs(graph, 100), multipliers=14)
    assert re.search(r"finisher\d_queue\d+_source", (tmp_path / "k.v").read_text())
    assert_bit_exact(tmp_path, design, "verilog")


def test_a_multiplier_reads_few_delay_lines():
    operands = np.array([(part, delay, 3) for delay in range(12) for part in (0, 1)])
    layer = replace(dense_layer(1, 24).ops[0], operands=operands)
    graph = FixedGraph((Port("x", (0, 1)),), (layer,), (Port("y", (2,)),))
    segments = Workload(graph, True).schedule(12).segments[0, 0]
    assert [set(operands[list(one.columns), 0]) for one in segments] == [{0}, {1}]


@pytest.mark.parametrize(("target", "has_registers"), [("fpga", False), ("asic", True)])
def test_only_an_asic_keeps_a_folded_delay_line_in_registers(target, has_registers):
    circuit = Settings(target=target, multipliers=4).hardware(dense_layer(4, 26))
    assert any(tap.place > 1 for tap in circuit.pipeline.registers) == has_registers


def test_a_table_may_be_clamped_within_its_first_entry(tmp_path, icarus, short_runs, free_finishers):
    graph = dense_layer(2, 6)
    table = Table(np.array([[5, 0], [-90, 0]]), np.array([[700, 0], [-333, 0]]), np.array([9, 7]))
    requant = Requant(*np.array([[0, 0], [9, 9], [0, 2], [20, 11]]))
    graph = replace(graph, ops=(replace(graph.ops[0], requant=requant, table=table),))
    design = write_kernel(tmp_path, graph, random_inputs(graph, 100), multipliers=3)
    assert "finisher0_rise" in (tmp_path / "k.v").read_text()
    assert_bit_exact(tmp_path, design, "verilog")


def dense_layer(neurons, inputs):
    weights = np.full((neurons, inputs), 3)
    requant = Requant(*np.array([[0], [9], [0], [2047]]).repeat(neurons, axis=1))
    layer = Dot("dense", np.array([(0, delay, 3) for delay in range(inputs)]), weights, requant)
    return FixedGraph((Port("x", (0,)),), (layer,), (Port("y", tuple(range(1, neurons + 1))),))


@pytest.mark.parametrize("interval", [9, 17, 26, 40])
def test_a_dense_layer_needs_a_third_of_the_multiplexers_and_loses_no_clock(interval):
    schedule = Workload(dense_layer(20, 26), True).schedule(interval)
    assert schedule.units == -(-20 * 26 // interval)
    carried, inputs = defaultdict(set), set()
    for row in schedule.segments.values():
        assert sorted(column for segment in row for column in segment.columns) == list(range(26))
        for segment in row:
            for phase, (bus, column) in enumerate(zip(segment.buses, segment.columns), segment.phase):
                carried[bus, phase].add(column)
                inputs |= {("bus", bus, column), ("multiplier", segment.unit, bus)}
    assert all(len(columns) == 1 for columns in carried.values())
    assert len(inputs) < schedule.units * min(interval, 26) / 3


def test_only_a_layer_that_fills_a_finisher_gets_one():
    assert len(Workload(dense_layer(30, 26), True).schedule(52).jobs) == 30
    assert not Workload(dense_layer(2, 26), True).schedule(52).jobs
    assert not Workload(dense_layer(30, 26), True).schedule(2).jobs
