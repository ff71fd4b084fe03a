"""Sums of bytes: the kernel takes them only where they are exact, and the quantiser only where they pay."""

from dataclasses import replace

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel
from random_graphs import byte_graph, made_loadable, random_inputs

from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Requant, is_wide
from fdgen.analyzer.fixed.wiring import Port
from fdgen.analyzer.quantise.byte_sums import byte_sum
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.sums import Request
from fdgen.analyzer.quantise.weights import Regression
from fdgen.codegen.c.byte_rows import byte_ops

SANITISED = "-Werror -pedantic -O1 -fsanitize=undefined,address -fno-sanitize-recover=all"


@pytest.mark.parametrize("seed", range(12))
def test_a_sum_past_a_limit_is_left_in_words(seed):
    assert byte_ops(byte_graph(seed)) == ([] if seed % 3 == 2 else [0, 1])


@pytest.mark.parametrize(
    ("seed", "family", "compiler", "flags"),
    [
        (0, "c", "gcc", SANITISED),
        (1, "c", "clang++", "-x c++ -std=c++17 -Werror -O2"),
        (4, "armv7", "gcc", ""),
        (6, "neon", "gcc", ""),
    ],
)
def test_every_path_is_bit_exact(seed, family, compiler, flags, tmp_path, monkeypatch):
    for name, value in {"CC": compiler, "CFLAGS": flags, "ASAN_OPTIONS": "detect_leaks=0"}.items():
        monkeypatch.setenv(name, value)
    graph = byte_graph(seed)
    inputs = random_inputs(graph, 600)
    inputs[0][:300] = np.random.default_rng(seed).choice([-32768, 32767], (300, 3))
    assert_bit_exact(tmp_path, write_kernel(tmp_path, graph, inputs, target="cpu"), family)


def test_a_long_wide_sum_is_bit_exact(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O2 -DK_PORTABLE_ONLY")
    graph = made_loadable(byte_graph(0), 0)
    assert is_wide(graph.ops[-1])
    assert_bit_exact(tmp_path, write_kernel(tmp_path, graph, random_inputs(graph, 600), target="cpu"), "c")


def filter_bank(stiffness):
    """Twelve filters of 13 complex taps, in real units for 4,096 counts."""
    rng = np.random.default_rng(0)
    operands = np.array([(signal, delay, 0) for signal in (0, 1) for delay in range(13)])
    weights, x = rng.laplace(0, 0.2, (12, 26)) / 4096, rng.normal(0, 4096, (26, 2000))
    ones, word = np.ones(12), np.full(26, 32767)
    fit = Regression.of(weights, x, weights @ x, np.ones(2000))
    return Request(operands, -word - 1, word, fit, stiffness * ones, ones / 64, ones < 0, 8 * ones, 0 * ones)


def test_the_quantisers_sums_are_ones_that_the_kernel_takes():
    request, bias = filter_bank(100), np.linspace(-3, 3, 12)
    fitted = byte_sum(request, bias, Platform(hardware=False))
    requant = Requant(np.round(bias / fitted.unit).astype(int), fitted.shift, *np.outer([0, 511], [1] * 12))
    op = Dot("", fitted.operands, fitted.weights, requant)
    assert byte_ops(FixedGraph((Port("in", (0, 1)),), (op,), (Port("out", (2,)),))) == [0]
    error = fitted.weights * fitted.unit[:, None] / 256 - request.regression.start
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(request.regression.start)


def test_the_quantiser_keeps_words_where_bytes_do_not_pay():
    cheap, bias, cpu = filter_bank(100), np.zeros(12), Platform(hardware=False)
    assert byte_sum(filter_bank(1e6), bias, cpu) is None
    assert byte_sum(cheap, bias, Platform(hardware=True)) is None
    assert byte_sum(replace(cheap, pinned=bias == 0), bias, cpu) is None
