"""Matching pursuit, and the pre-adders that it may choose from."""

from dataclasses import replace

import numpy as np
import pytest

from fdgen.analyzer.fixed.graph import WORD_MAX, WORD_MIN
from fdgen.analyzer.fixed.wiring import Port
from fdgen.analyzer.quantise.lowering import lower
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.pre_adders import pre_adding_stages
from fdgen.analyzer.quantise.pursuit import Dictionary, pursue
from fdgen.analyzer.quantise.real import Affine, RealGraph
from fdgen.analyzer.quantise.sensitivity import Calibration, Sensitivity
from fdgen.analyzer.quantise.weights import Regression
from fdgen.codegen.settings import Settings

BITS, TAPS = 12, 8


def pursued(weights, atoms):
    """On white operands, and a grid that is as coarse as their noise allows."""
    fit = Regression(weights, np.eye(weights.shape[1]) * 4.0**BITS / 48, np.zeros_like(weights))
    entries = len(atoms)
    dictionary = Dictionary(
        np.zeros((entries, 3), int), atoms, np.full(entries, BITS), np.zeros(entries, bool)
    )
    found, cost = pursue(fit, dictionary, np.ones((1, len(weights))), np.ones(len(weights)), 1.0)
    return found[0], cost[0]


def test_alike_weights_take_one_digit_of_their_pair():
    found, _ = pursued(np.array([[0.25, 0.25, -0.5]]), np.vstack([np.eye(3), [1, 1, 0]]))
    assert found.tolist() == [[0, 0, -0.5, 0.25]]


def test_more_entries_give_the_same_accuracy_for_less():
    weights = np.random.default_rng(0).normal(0, 0.2, (30, 8))
    pairs = [np.eye(8)[k] + sign * np.eye(8)[k + 1] for k in range(7) for sign in (1, -1)]
    costs = []
    for atoms in np.eye(8), np.vstack([np.eye(8), *pairs]):
        found, cost = pursued(weights, atoms)
        assert np.sqrt(np.mean((found @ atoms - weights) ** 2)) < 16 / 2**BITS
        costs.append(cost.sum())
    assert costs[1] < 0.9 * costs[0]


def filter_bank(delay):
    """Six filters on one input. Neighbouring taps nearly cancel, as they do for an oversampled signal."""
    rng = np.random.default_rng(1)
    weights = np.diff(rng.normal(0, 0.03, (6, TAPS + 1)) + np.resize([0.04, -0.04], TAPS + 1))
    stage = Affine("bank", np.array([[0, delay + k, 0] for k in range(TAPS)]), weights, np.zeros(6))
    return RealGraph((Port("x", (0,)),), (stage,), (Port("y", tuple(range(1, 7))),))


@pytest.mark.parametrize("delay", [0, 40])
def test_pre_adders_save_area_and_hold_from_the_first_sample_to_full_scale(delay):
    rng, graph, settings = np.random.default_rng(2), filter_bank(delay), Settings()
    sensitivity = Sensitivity(graph, Calibration(rng.integers(-8000, 8000, (1, 4000)), slice(60, None)))
    plain, shared = (lower(sensitivity, 2.0, replace(settings.platform, pre_adds=on)) for on in (False, True))
    assert "bank pre-adder" in [op.layer for op in shared.ops]
    assert settings.area(shared) < 0.95 * settings.area(plain)
    # Each of these samples is four times as loud as any that the weights were fitted to.
    x = rng.choice([WORD_MIN, WORD_MAX], (1, 300))
    exact = np.clip(graph.run(x, float)[graph.output_signals], WORD_MIN, WORD_MAX)
    errors = [
        np.abs(design.run(x, np.int16)[design.output_signals] - exact).max() for design in (plain, shared)
    ]
    assert errors[1] < min(2 * errors[0], 0.01 * WORD_MAX)


def test_only_constant_weights_in_adders_get_pre_adders():
    graph, platform = filter_bank(0), Settings().platform
    assert pre_adding_stages(graph, platform) == [0]
    assert not pre_adding_stages(graph, Platform(False))
    assert not pre_adding_stages(graph, Settings(multipliers=4).platform)
    assert not pre_adding_stages(replace(graph, ops=(replace(graph.ops[0], loadable=True),)), platform)
