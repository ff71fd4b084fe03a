"""Random graphs give the same bits at every level."""

import json
import subprocess

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel
from random_graphs import python_integers, random_graph, random_inputs

from fdgen.analyzer.fixed.store import from_json, to_json
from fdgen.analyzer.fixed.tidy import without_dead_signals
from fdgen.analyzer.fixed.wiring import Port
from fdgen.codegen.c.shifts import without_drops

STRICT = "-Werror -pedantic -O1 -fsanitize=undefined,address -fno-sanitize-recover=all"
HARDWARE = [{"target": "fpga"}, {"target": "cpu"}, {"target": "asic"}]


def folder_for(seed, path, **options):
    graph = random_graph(seed)
    return write_kernel(path, graph, random_inputs(graph, 300), **options)


@pytest.mark.parametrize("seed", range(40))
def test_reference_matches_python_integers(seed):
    graph = random_graph(seed)
    inputs = random_inputs(graph, 120, seed)
    inputs[0][:30] = np.random.default_rng(seed).choice([-32768, 32767], inputs[0][:30].shape)
    expected = python_integers(graph, inputs)
    for form in (graph, without_drops(graph), from_json(json.loads(json.dumps(to_json(graph))))):
        for got, want in zip(form.predict(*inputs), expected, strict=True):
            np.testing.assert_array_equal(got, want)
    last = type(graph)(graph.inputs, graph.ops, (Port("last", graph.outputs[0].signals[-1:]),))
    np.testing.assert_array_equal(without_dead_signals(last).predict(*inputs)[0], expected[0][:, -1:])


@pytest.mark.parametrize("seed", range(9))
def test_c_under_sanitisers(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", STRICT)
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path), "c")


@pytest.mark.parametrize("seed", range(0, 8, 3))
def test_neon(seed, tmp_path):
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path), "neon")


@pytest.mark.parametrize(
    "compiler", ["gcc -O0 -std=c99", "clang -O2 -std=c99", "g++ -O2 -x c++", "clang++ -x c++"]
)
def test_c_is_clean_in_every_compiler(compiler, tmp_path, needs):
    needs(compiler.split()[0])
    folder_for(6, tmp_path)
    flags = ["-Wall", "-Wextra", "-Wconversion", "-Werror", "k.c", "k_tb.c"]
    subprocess.run([*compiler.split(), *flags], cwd=tmp_path, check=True)
    assert "PASS c-portable" in subprocess.check_output(["./a.out"], cwd=tmp_path, text=True)


@pytest.mark.parametrize("seed", range(6))
def test_hls(seed, tmp_path):
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path, **HARDWARE[seed // 2 % len(HARDWARE)]), "hls")


@pytest.mark.parametrize("seed", range(16))
def test_verilog(seed, tmp_path, icarus):
    # Icarus is slow to follow counters, so the largest graphs go to a device that gets plain adders.
    options = {"device": "ecp5"} if seed in (0, 12, 13) else HARDWARE[seed // 2 % len(HARDWARE)]
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path, **options), "verilog")


@pytest.mark.parametrize("seed", range(1, 9))
def test_vhdl(seed, tmp_path, short_runs):
    assert_bit_exact(tmp_path, folder_for(seed, tmp_path, **HARDWARE[seed // 2 % len(HARDWARE)]), "vhdl")


@pytest.mark.parametrize("seed", range(16))
def test_verilog_lints_clean(seed, tmp_path, needs):
    needs("verilator")
    folder_for(seed, tmp_path, **HARDWARE[seed // 2 % len(HARDWARE)])
    lint = subprocess.run(
        ["verilator", "--lint-only", "-Wall", "k.v"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (lint.returncode, lint.stderr) == (0, "")


def test_verilator(tmp_path, needs):
    needs("verilator")
    assert_bit_exact(tmp_path, folder_for(3, tmp_path), "verilog")
