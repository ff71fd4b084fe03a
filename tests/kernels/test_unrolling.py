"""Several samples a clock give the words of one sample a clock."""

import json

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel
from random_graphs import made_loadable, random_graph, random_inputs

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Requant
from fdgen.analyzer.fixed.unrolling import unrolled
from fdgen.analyzer.fixed.wiring import Port
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.settings import Settings

GRAPHS = [graph for graph in map(random_graph, range(40)) if not len(graph.fed_back)]


def fir(weights, delay=0, feedback=()):
    operands = [(0, delay + age, 0) for age in range(len(weights))] + [(1, age, 0) for age in feedback]
    requant = Requant(*np.array([[0], [8], [-32768], [32767]]))
    op = Dot("echo", np.array(operands), np.array([[*weights, *[100] * len(feedback)]]), requant)
    return FixedGraph((Port("x", (0,)),), (op,), (Port("y", (1,)),))


@pytest.mark.parametrize("lanes", [2, 3, 16])
def test_the_pass_keeps_every_word(lanes):
    for graph in [*GRAPHS[:8], fir([3, -5], feedback=[16])]:
        inputs = random_inputs(graph, 96)
        beats = unrolled(graph, lanes).predict(*(x.reshape(96 // lanes, -1) for x in inputs))
        for got, want in zip(beats, graph.predict(*inputs)):
            np.testing.assert_array_equal(got.reshape(want.shape), want)


@pytest.mark.parametrize(
    ("number", "lanes", "loadable", "family"),
    [
        (0, 2, False, "verilog"),
        (1, 5, False, "verilog"),
        (2, 3, True, "verilog"),
        (-1, 3, True, "hls"),
        (-1, 2, True, "vhdl"),
    ],
)
def test_hardware(number, lanes, loadable, family, tmp_path, icarus, short_runs):
    graph = [*GRAPHS, fir([45, -91, 45, 23])][number]
    graph = made_loadable(graph, 2) if loadable else graph
    options = {"samples_per_clock": lanes, "loadable": ("all",) * loadable}
    assert_bit_exact(tmp_path, write_kernel(tmp_path, graph, random_inputs(graph, 100), **options), family)


@pytest.mark.parametrize(("delay", "lanes"), [(41, 4), (131, 3)])
def test_long_delays_and_common_sums(delay, lanes, tmp_path, icarus, short_runs):
    graph = fir([45, -91, 45, 23, -91, 181, 23], delay)
    design = write_kernel(tmp_path, graph, random_inputs(graph, 300), samples_per_clock=lanes)
    assert "_shared" in (tmp_path / "k.v").read_text()
    assert_bit_exact(tmp_path, design, "verilog")


@pytest.mark.parametrize("lanes", [2, 7])
def test_it_takes_no_more_than_that_many_kernels(lanes):
    for graph in [*GRAPHS[:5], fir([45, -91, 45, 23, -91, 181, 23])]:
        one, many = (summary(Settings(samples_per_clock=n).hardware(graph), "xc7") for n in (1, lanes))
        assert many["luts"] <= lanes * one["luts"] and many["interval"] == 1


def test_short_feedback_is_refused_by_name():
    with pytest.raises(InputError, match="'echo' needs its own result of 3 sample"):
        unrolled(fir([1], feedback=[3]), 4)


@pytest.mark.parametrize(("rate", "lanes"), [(250, 1), (251, 2), (1000, 4), (4000, 16)])
def test_the_rates_choose_the_lanes(rate, lanes):
    assert Settings(clock=250, sample_rate=rate).lanes == lanes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples_per_clock": 17}, "from 1 to 16"),
        ({"samples_per_clock": 2, "multipliers": 8}, "leave out --multipliers"),
        ({"samples_per_clock": 2, "clock": 250, "sample_rate": 1000}, "--clock of 500 or more"),
        ({"clock": 50, "sample_rate": 1000}, "--clock of 62.5 or more"),
    ],
)
def test_impossible_requests(options, message):
    with pytest.raises(InputError, match=message):
        Settings(**options)


def test_the_command(radio_files, cli, tmp_path, icarus, short_runs):
    model, capture = radio_files
    options = "--target", "cpu", "--clock", 250, "--sample-rate", 500, "--name", "k", "--json"
    status, out, _ = cli("generate", model, "--capture", capture, "-o", tmp_path, *options)
    assert status == 0 and json.loads(out)["hardware"]["k"]["samples_per_clock"] == 2
    assert "wire [63:0] residual_tdata" in (tmp_path / "k.v").read_text()
    assert cli("verify", tmp_path, "--backend", "verilog")[0] == 0
