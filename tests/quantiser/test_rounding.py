"""Steps, signed digits and error-feedback rounding, against brute force."""

from itertools import pairwise, product

import numpy as np
import pytest

from fdgen.analyzer.fixed.wiring import DROP, SIGNAL
from fdgen.analyzer.quantise.formats import balanced_step
from fdgen.analyzer.quantise.rounding import Multiples, SignedDigits, round_weights, signed_digits
from fdgen.analyzer.quantise.weights import digit_terms


def rounded(weights, hessian, grid=None):
    row = np.array([weights], float)
    grid = grid or Multiples(np.ones(row.shape), 100)
    values, cost = round_weights(row, np.array([hessian], float), row != 0, grid, np.ones(row.shape))
    return values[0], cost[0]


def cost_of(values, weights, hessian):
    error = np.subtract(values, weights)
    return error @ hessian @ error


def test_the_balanced_step_minimises_distortion_plus_priced_bits():
    steps, gain, price = np.geomspace(1e-3, 1, 20001), 40.0, 0.003
    best = steps[np.argmin(gain * steps**2 / 12 - price * np.log2(steps))]
    assert balanced_step(np.array(gain), price) == pytest.approx(best, rel=1e-3)


def test_canonical_signed_digits_are_exact_apart_and_fewest():
    fewest = {}
    for digits in product((-1, 0, 1), repeat=8):
        value = sum(digit << place for place, digit in enumerate(digits))
        fewest[value] = min(fewest.get(value, 8), 8 - digits.count(0))
    for value in range(-128, 129):
        digits = signed_digits(value)
        assert sum(sign << place for sign, place in digits) == value
        assert all(high - low > 1 for (_, low), (_, high) in pairwise(digits))
        assert len(digits) == fewest[value]


def test_unrelated_weights_round_to_nearest_within_their_limit():
    values, _ = rounded([1.4, -2.6, 0, 250], np.diag([1, 5, 2, 3]))
    assert values.tolist() == [1, -3, 0, 100]


def test_alike_operands_absorb_each_others_errors():
    weights, hessian = [2.4, 1.4], np.array([[1, 0.99], [0.99, 1]])
    best = min(cost_of(values, weights, hessian) for values in product(range(-2, 7), repeat=2))
    values, cost = rounded(weights, hessian)
    assert values.sum() == 4  # to nearest, each would lose 0.4
    assert cost == pytest.approx(best)


@pytest.mark.parametrize("seed", range(5))
def test_each_weight_is_the_rounded_optimum_given_those_before_it(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(size=(4, 6)), rng.normal(0, 8, 4)
    hessian, expected, free = x @ x.T, weights.copy(), [0, 1, 2, 3]
    while free:
        fixed = np.setdiff1d(range(4), free)
        pull = hessian[np.ix_(free, fixed)] @ (expected - weights)[fixed]
        expected[free] = weights[free] - np.linalg.solve(hessian[np.ix_(free, free)], pull)
        largest = max(free, key=lambda i: expected[i] ** 2 * hessian[i, i])
        expected[largest] = np.round(expected[largest])
        free.remove(largest)
    values, cost = rounded(weights, hessian)
    np.testing.assert_allclose(values, expected)
    assert cost == pytest.approx(cost_of(values, weights, hessian))


@pytest.mark.parametrize(("stiffness", "expected"), [(1e-4, 0), (0.01, 128), (0.5, 112), (100, 115)])
def test_a_weight_gets_the_digits_that_repay_their_adders(stiffness, expected):
    def cost(value):  # an adder for 8 bits has an area of 8
        return stiffness * (value - 115) ** 2 + 8 * len(signed_digits(value))

    (value,), found = rounded([115], [[stiffness]], SignedDigits(np.array([[8]]), np.zeros(1), 1.0))
    assert value == expected == min(range(256), key=cost)
    assert found == pytest.approx(cost(expected))


def test_a_digit_below_one_becomes_a_term_that_drops_bits():
    operands, weights = digit_terms(np.array([[5, 1, 0]]), np.array([[3.75], [0.5]]))  # 4 - 1/4, and 1/2
    assert operands[:, [SIGNAL, DROP]].tolist() == [[5, 0], [5, 1], [5, 2]]
    assert weights.tolist() == [[4, 0, -1], [0, 1, 0]]
