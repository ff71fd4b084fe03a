"""Sums as bit heaps, and the pipeline around them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel
from random_graphs import random_graph, random_inputs

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product, Requant
from fdgen.analyzer.fixed.wiring import Port
from fdgen.codegen.hardware.estimate import features
from fdgen.codegen.hardware.reduction import plan_level
from fdgen.codegen.interface import Interface
from fdgen.codegen.settings import Settings
from fdgen.codegen.synthesis import synthesise_fpga
from fdgen.codegen.verilog import emit_verilog


def requant(*channels):
    """Each is a bias, a shift, a low and a high."""
    return Requant(*np.array(channels).T)


def counted(circuit):
    return sum(features(circuit).values(), Counter())


@pytest.mark.parametrize("seed", range(20))
def test_any_heap_is_finished_in_fewer_levels_than_a_tree_of_adders(seed):
    rng = np.random.default_rng(seed)
    heights = (*rng.integers(0, rng.integers(3, 300), rng.integers(1, 20)).tolist(), 0, 0, 0)
    for _ in range(max(heights).bit_length() + 1):
        heights = tuple(column.height for column in plan_level(heights, 0.1, True))
    assert max(heights) <= 1


def test_booth_multipliers_of_every_sign_and_parity(tmp_path, icarus, short_runs):
    ranges = [(-1, 0), (0, 1), (-2, 1), (0, 3), (-4, 3), (0, 7), (-128, 127), (0, 127)]
    count, narrow = (
        len(ranges),
        requant(*((0, 15 - (high - low).bit_length(), low, high) for low, high in ranges)),
    )
    sides = [Dot("narrow", np.array([(n, 0, 0)]), np.ones((count, 1), int), narrow) for n in (0, 1)]
    left, right = np.divmod(np.arange(count**2), count)
    operands = np.outer(np.concatenate([2 + left, 2 + count + right]), [1, 0, 0])
    product = Product(
        "product", operands, requant(*((n - 30, n % 3, -32768, 32767) for n in range(count**2)))
    )
    made = tuple(range(2 + 2 * count, 2 + 2 * count + count**2))
    graph = FixedGraph((Port("x", (0, 1)),), (*sides, product), (Port("y", made),))
    assert_bit_exact(tmp_path, write_kernel(tmp_path, graph, random_inputs(graph, 300)), "verilog")


def test_rounding_saturates_without_a_clamp(tmp_path, icarus, short_runs):
    formats = [(1 << shift - 1, shift, -32768 >> shift, 32767 >> shift) for shift in (1, 9, 14, 15)]
    op = Dot("round", np.array([(0, 0, 0)]), np.ones((4, 1), int), requant(*formats))
    graph = FixedGraph((Port("x", (0,)),), (op,), (Port("y", (1, 2, 3, 4)),))
    assert counted(Settings().hardware(graph))["clamp"] == 4  # a gate for each carry
    inputs = random_inputs(graph, 300)
    inputs[0][::7] = 32767
    assert_bit_exact(tmp_path, write_kernel(tmp_path, graph, inputs), "verilog")


def test_yosys_puts_the_counters_into_the_luts_of_the_adders(tmp_path, needs):
    needs("yosys")
    terms, bits = 21, 8
    operands = np.array([(signal, 0, 16 - bits) for signal in range(terms)])
    op = Dot("sum", operands, (-1) ** np.arange(terms)[None], requant((3, 0, -4096, 4095)))
    graph = FixedGraph((Port("x", tuple(range(terms))),), (op,), (Port("y", (terms,)),))
    circuit = Settings().hardware(graph, Interface.of("k", graph))
    (tmp_path / "k.v").write_text(emit_verilog(circuit)["k.v"])
    sites = synthesise_fpga([tmp_path / "k.v"], "k", "xc7", False)["luts"]
    assert counted(circuit)["compressor"] <= sites < (terms - 1) * bits  # what plain adders take at the least


@pytest.mark.parametrize(("depth", "has_register"), [(2.5, True), (3.5, True), (12, False)])
def test_a_register_follows_each_clamp_unless_the_stages_are_deep(depth, has_register):
    operands = np.array([(signal, 0, 7) for signal in range(12)])
    # The neurons are ready at different depths.
    weights = np.arange(12) < np.resize([1, 1, 12, 1, 5], 10)[:, None]
    hidden = Dot("hidden", operands, weights.astype(int), requant(*[(0, 0, 0, 127)] * 10))
    operands = np.array([(12 + neuron, 0, 0) for neuron in range(10)])
    total = Dot("total", operands, np.ones((1, 10), int), requant((0, 0, 0, 32767)))
    graph = FixedGraph((Port("x", tuple(range(12))),), (hidden, total), (Port("y", (22,)),))
    pipeline = Settings(depth=depth).hardware(graph).pipeline
    reads = pipeline.netlist.dependencies.out_edges(pipeline.netlist.signals[12:22])
    assert {pipeline.stage[reader] > pipeline.stage[clamp] for clamp, reader in reads} == {has_register}


@pytest.mark.parametrize("device", ["xc7", "ecp5"])
def test_a_loop_is_no_deeper_than_a_tree_of_its_feedback(device):
    count = 16
    operands = np.array([*((0, delay, 4) for delay in range(count)), *((1 + n, 1, 0) for n in range(count))])
    weights = np.random.default_rng(0).choice([-2, -1, 1, 2], (count, 2 * count))
    op = Dot("loop", operands, weights, requant(*[(9, 3, -128, 127)] * count))
    graph = FixedGraph((Port("x", (0,)),), (op,), (Port("y", (1,)),))
    # Five levels for the feedback and the input's sum, two for common sums, one for the bias, and a clamp.
    assert Settings(device=device).hardware(graph).pipeline.depth <= 8.5


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7, 8])
def test_retiming_saves_registers_at_the_same_depth_and_latency(seed):
    graph, settings = random_graph(seed), replace(Settings(), depth=1 + seed % 4)
    early, retimed = (settings.hardware(graph, retimes=retimes) for retimes in (False, True))
    assert retimed.pipeline.depth <= settings.depth and retimed.pipeline.latency == early.pipeline.latency
    assert counted(retimed)["register"] <= counted(early)["register"]
