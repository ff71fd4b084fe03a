"""The quick methods, each against the plain one that it stands for."""

import numpy as np
import pytest
from model_zoo import random_canceller

from fdgen.analyzer.fixed.graph import Dot, Requant
from fdgen.analyzer.fixed.wiring import Port
from fdgen.analyzer.quantise.flatten import flatten
from fdgen.analyzer.quantise.moments import moments
from fdgen.analyzer.quantise.real import Affine, RealGraph
from fdgen.analyzer.quantise.sensitivity import LIMITS, Calibration, Sensitivity, _squared_excess
from fdgen.analyzer.quantise.thinning import importance_sample, rewired, thinned


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_moments_are_the_weighted_covariances(rng):
    x, others = rng.integers(20000, 20100, (90, 3000)).astype(np.int16), rng.normal(size=(2, 3000))
    emphasis = rng.random(3000)
    mean, covariance, cross = moments(x, emphasis / emphasis.mean(), others)
    expected = np.cov(np.vstack([others, x]), aweights=emphasis, ddof=0)
    np.testing.assert_allclose(mean, np.average(x, axis=1, weights=emphasis))
    np.testing.assert_allclose(np.vstack([cross, covariance]), expected[:, 2:], atol=1e-8)


def test_clipping_errors_are_those_of_each_limit_in_turn(rng):
    size, weights = rng.random((3, 200)) ** 4, rng.random((3, 200))
    size[0, :3] = 0, 1, LIMITS[20]
    expected = np.sum(np.maximum(size[:, None] - LIMITS[:, None], 0) ** 2 * weights[:, None], axis=2)
    np.testing.assert_allclose(_squared_excess(size, weights), expected, atol=1e-12)


@pytest.mark.parametrize(("offset", "expected"), [(0.0, np.float32), (1e6, float), (1e30, float)])
def test_single_precision_is_refused_where_terms_cancel(offset, expected, rng):
    stages = (
        Affine("up", np.array([[0, 0, 0]]), np.ones((1, 1)), np.array([offset])),
        Affine("down", np.array([[1, 0, 0]]), np.ones((1, 1)), np.array([-offset])),
    )
    graph = RealGraph((Port("x", (0,)),), stages, (Port("y", (2,), 4096),))
    assert graph.precision(rng.normal(size=(1, 100))) is expected


@pytest.mark.parametrize("peak", [255, 32767])
def test_a_long_run_of_sums_is_exact_on_either_side_of_single_precision(peak, rng):
    weights, x = (
        rng.integers(1500, 1600, (2, 40)),
        rng.integers(peak - 9, peak + 1, (40, 1000)).astype(np.int16),
    )
    zeros = np.zeros(2, int)
    op = Dot("sum", np.zeros((40, 3), int), weights, Requant(zeros, zeros, zeros, zeros + 2**40))
    np.testing.assert_array_equal(op.apply(x), weights @ x.astype(np.int64))


@pytest.mark.parametrize("spec", ["ffnn:3:tanh", "rnn:3"])
def test_thinned_samples_keep_their_values_and_their_total_weight(spec, rng):
    graph = flatten(random_canceller(spec, samples=500)[0].canceller.graph, ["y"]).scaled([500, 900], [900])
    weights = np.repeat([1.9, 0.1], 1000)
    data = Calibration(
        rng.integers(-999, 999, (4, 2020)),
        slice(20, None),
        untouched=frozenset({2, 3}),
        sample_weights=weights,
    )
    whole, few = Sensitivity(graph, data), Sensitivity(*thinned(graph, data, 300))
    places = importance_sample(weights, 300)
    assert few.graph.memory == 0 and len(few.data.rows) == 300
    np.testing.assert_allclose(few.metric.target, whole.metric.target[:, places], atol=1e-12)
    assert few.data.weights[places < 1000].sum() / 300 == pytest.approx(0.95, abs=0.01)
    np.testing.assert_array_equal(few.held(few.graph.ops[-1]), whole.held(graph.ops[-1]))
    np.testing.assert_array_equal(Sensitivity(rewired(few.graph, graph), data).signals, whole.signals)
