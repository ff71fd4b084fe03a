"""Every canceller family and activation, from the float graph to running kernels."""

import numpy as np
import pytest
from folders import assert_passed
from model_zoo import random_canceller

import fdgen
from fdgen.analyzer.fixed.graph import Dot
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.quantise.flatten import flatten
from fdgen.analyzer.quantise.platform import Platform
from fdgen.codegen.folder import read_folder

FAMILIES = [
    "linear",
    "poly:7",
    "ffnn:5-4",
    "ffnn:4:tanh",
    *(f"cvnn:3-2:{activation}" for activation in ("crelu", "amp_phase", "cardioid", "modrelu", "zrelu")),
    "rnn:4-3",
    "rnn:4-3:stateful",
    "rnn:4:relu:stateful",
]
WITH_HLS = ("cvnn:3-2:cardioid", "rnn:4-3:stateful")  # it prints the same netlist, and is slow to compile
PLATFORMS = [
    (Platform(False), 4),
    (Platform(True), 3),
    (Platform(True, loadable=frozenset({"linear", "hidden1"})), 3),
]


def generated(spec, path, delay=3, **options):
    # These random networks jump, by far more than the noise. 16-bit words cannot place such a step exactly enough.
    budget = 0.5 if spec.endswith(("zrelu", "modrelu")) else 0.1
    result = fdgen.generate(
        *random_canceller(spec, delay=delay, samples=1500), path, max_loss=budget, **options
    )
    assert max(result.loss_db, result.train_loss_db) <= budget
    return result


@pytest.mark.parametrize("spec", FAMILIES)
def test_flattening_keeps_the_function(spec):
    model, capture = random_canceller(spec, samples=500)
    expected = evaluate(model.graph, capture.tx, capture.rx)[0]
    inputs = np.array([capture.tx.real, capture.tx.imag, capture.rx.real, capture.rx.imag])
    for platform, multiplies in PLATFORMS:
        flat = flatten(model.graph, ["residual"], platform, multiplies)
        i, q = flat.run(inputs, float)[flat.output_signals]
        np.testing.assert_allclose(i + 1j * q, expected, atol=1e-9)


@pytest.mark.parametrize("spec", FAMILIES)
def test_c_within_the_budget(spec, tmp_path):
    generated(spec, tmp_path, target="cpu")
    assert_passed(fdgen.verify(tmp_path, backends=["c"]).backends)


@pytest.mark.parametrize("spec", FAMILIES)
def test_hardware_within_the_budget(spec, tmp_path, icarus, short_search):
    generated(spec, tmp_path)
    assert_passed(fdgen.verify(tmp_path, backends=["verilog", *["hls"] * (spec in WITH_HLS)]).backends)


@pytest.mark.parametrize("spec", ["poly:5", "cvnn:3:cardioid", "rnn:3", "rnn:4-3:stateful"])
def test_folded(spec, tmp_path, icarus, short_search):
    hardware = generated(spec, tmp_path, multipliers=6).hardware["k"]
    assert hardware["dsps"] <= 6 and hardware["busy"] >= 0.8 and hardware["interval"] > 1
    assert_passed(
        fdgen.verify(tmp_path, backends=["verilog"]).backends
    )  # its bench checks interval and latency


@pytest.mark.parametrize("delay", [200, -50])
def test_long_and_negative_delays(delay, tmp_path, icarus):
    result = generated("linear", tmp_path, delay)
    assert result.fixed_db > 30 and result.hardware["k"]["memory_bits"] > 20 * 49
    assert_passed(fdgen.verify(tmp_path, backends=["c", "verilog"]).backends)


def test_a_windowed_and_a_stateful_rnn_stay_what_they_are(tmp_path):
    for spec, has_feedback in (("rnn:3", False), ("rnn:3:stateful", True)):
        generated(spec, tmp_path, target="cpu")
        assert bool(read_folder(tmp_path).kernels["k"].phases[1]) == has_feedback


def test_a_tighter_budget_buys_larger_tables(tmp_path, short_search):
    sizes = []
    for budget in (0.5, 0.01):  # below 0.01 dB, 16-bit words keep the budget only by chance
        fdgen.generate(*random_canceller("ffnn:3:tanh"), tmp_path, max_loss=budget)
        ops = read_folder(tmp_path).kernels["k"].ops
        sizes.append(sum(int(op.requant.high.sum()) for op in ops if isinstance(op, Dot) and op.table))
    assert sizes[1] > 3 * sizes[0]


@pytest.mark.parametrize("seed", [411, 413])
def test_a_step_that_only_held_out_data_comes_near_gets_finer_words(seed, tmp_path):
    model, capture = random_canceller("cvnn:2:zrelu", 2, seed=seed, samples=1500)
    result = fdgen.generate(model, capture, tmp_path)
    assert max(result.loss_db, result.train_loss_db) <= 0.1
