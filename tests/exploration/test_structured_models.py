"""The parts of the search: basis functions, the amplifier fits, the selection and the choice among candidates."""

import numpy as np
import pytest

from fdgen.analyzer.arrays import delayed
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured.basis import complex_values, tx_input, weighted_sum
from fdgen.analyzer.cost.count import count
from fdgen.explorer.candidates import Figures, strongest, unbeaten
from fdgen.explorer.fits import Fits
from fdgen.explorer.selection import Regression, select
from fdgen.explorer.space import FAMILIES, SearchSpace
from fdgen.explorer.sparse import PRICES, Filters, Window, find_window
from fdgen.explorer.structures import Structure, offered
from fdgen.explorer.tasks import SpecTask, StructureTask
from fdgen.explorer.validation import DRIFT_SHARES, Data
from fdgen.reference_models.specs import parse_spec
from fdgen.reference_models.testbed import Testbed, simulate


def run(structure, capture):
    data = Data.of(capture)
    window = find_window(data, None)
    return StructureTask(structure, window.taps, window.delay, "flops", 0).run(data)


def planted(weights, needs, part_costs):
    """Independent columns, and two filters with these weights and a little noise."""
    weights = np.array(weights, float)
    energies = (weights**2).sum(axis=1) + 1e-3
    return Regression(
        np.eye(weights.shape[1]), weights, energies, 10_000, np.array(needs, float), np.array(part_costs)
    )


def test_pairs_compute_what_complex_arithmetic_does():
    x, tx = simulate(samples=64).tx, tx_input()
    pairs = [tx.times(tx.later(2), conjugate=True), tx.scaled(tx.energy()).plus(tx.later(1)), tx.times(tx)]
    expected = [x * delayed(x, 2).conj(), x * abs(x) ** 2 + delayed(x, 1), x * x]
    np.testing.assert_allclose([complex_values(pair, x) for pair in pairs], expected, atol=1e-12)


def test_equal_signals_are_one_node_but_equal_weights_are_two():
    tx = tx_input()
    b = tx.builder
    assert tx.energy() is tx.times(tx, conjugate=True).re
    assert tx.later(1) == tx.later(1) != tx.later(2)
    line = b.window(tx.re, [0, 1])
    assert b.take(line, 0) is b.take(line, 0) is not b.take(line, 1)
    assert weighted_sum(b, [(0.5, tx.re)]) is not weighted_sum(b, [(0.5, tx.re)])


def test_selection_keeps_the_planted_weights_and_no_others():
    problem = planted([[1, 0, 0.3, 0, 0], [0, 1, 0, 0, 0.1]], np.zeros((5, 0)), [])
    assert select(problem, 10, 0.01) == [((0,), (1,)), ((0, 2), (1,)), ((0, 2), (1, 4))]


def test_selection_prefers_a_weaker_weight_to_a_costly_signal():
    problem = planted([[1, 0.3, 0.25], [1, 0, 0]], [[0], [1], [0]], [20.0])
    assert select(problem, 10, 0.01)[1] == ((0, 2), (0,))


@pytest.mark.parametrize(
    "structure",
    [Structure("table", True, "cross", 2), Structure("poly5", True, "memory"), Structure("projections4")],
    ids=str,
)
def test_the_selection_pays_for_exactly_what_executes(structure):
    window = find_window(Data.of(simulate(Testbed(even_order=0.01), samples=3000)), None)
    main, taps = offered(structure, window, 0)
    filters = Filters(window, taps)
    problem = filters.regression(PRICES["flops"])
    supports = select(problem, 100, 1.0)
    fits = Fits(filters, supports, main)
    for support in supports:
        flops = count(fits.following(fits.fit(support))(0.0).graph).executed.flops
        assert flops - 2 * problem.cost(support) in (2, 4)  # the DC offset, and perhaps a bias


@pytest.mark.parametrize("validating", [False, True])
@pytest.mark.parametrize("delay", [11, -5])
def test_scores_from_sums_are_those_of_the_running_model(delay, validating):
    data = Data.of(simulate(Testbed(even_order=0.02, delay=delay), samples=3000))
    window = Window(data, 20, delay - 8)
    main, taps = offered(Structure("poly3", True, "cross"), window, 0)
    filters = Filters(window, taps)
    supports = select(filters.regression(PRICES["flops"]), 60, 3.0)
    fits = Fits(filters, supports, main, validating)
    for fit in map(fits.fit, supports):
        models = list(map(fits.following(fit), DRIFT_SHARES))
        run = [model.score(data.trial)[1] if validating else model.score(data.final)[0] for model in models]
        assert fits.scores(fit, models[0].taps, models[0].delay) == pytest.approx(run, abs=1e-6)


@pytest.mark.parametrize("amplifier", ["poly5", "table", "projections4"])
def test_each_amplifier_model_nearly_reaches_the_noise_floor(amplifier):
    radio = Testbed(iq_gain_db=0.8, iq_phase_degrees=4.0, channel_seed=3, noise_floor_db=45.0)
    capture = simulate(radio, samples=8192)
    best = strongest(run(Structure(amplifier, mixer=True), capture))
    assert best.canceller.score(capture)[1] > 44.3
    assert best.figures.executed_flops < 140


@pytest.mark.parametrize(
    "radio",
    [
        Testbed(saturation_db=12.0, amplifier_memory=0.3, channel_seed=2),
        Testbed(even_order=0.02, delay=-5, tx_amplitude=4e3, rx_amplitude=1e-3, dc_offset=2e-4j),
    ],
    ids=["memory", "even orders, early and scaled"],
)
def test_other_radios_match_the_polynomial_with_a_quarter_of_its_flops(radio):
    capture = simulate(radio, samples=6000)
    (poly,) = SpecTask(parse_spec("poly:5"), ()).run(Data.of(capture))
    cheap = [one for one in run(Structure("table", True, "cross"), capture) if one.figures.cost <= 1556 // 4]
    assert strongest(cheap).canceller.score(capture)[1] >= poly.canceller.score(capture)[1]


def test_the_window_grows_to_hold_a_far_reflection():
    capture = simulate(samples=10000)
    echoed = Capture(capture.tx, capture.rx + 0.05 * delayed(capture.rx, 45))
    assert find_window(Data.of(capture), None).taps < 56
    window = find_window(Data.of(echoed), None)
    assert window.delay <= 11 and window.delay + window.taps > 56


def test_a_drifting_channel_is_followed():
    capture = simulate(samples=6000)
    drifting = Capture(capture.tx, capture.rx * np.exp(0.02j * np.linspace(0, 1, len(capture))))
    (poly,) = SpecTask(parse_spec("poly:3"), ()).run(Data.of(drifting))
    assert poly.figures.drift_share > 0.5
    assert strongest(run(Structure("poly3", True), drifting)).figures.drift_share > 0.5


def test_unbeaten_drops_what_is_dearer_and_no_better():
    costs_and_dbs = [(30, 40.0), (10, 20.0), (40, 39.0), (30, 41.0), (31, 41.01), (50, 45.0)]
    figures = [Figures("m", "gmp", 1, 0.0, db, db + 1, cost) for cost, db in costs_and_dbs]
    assert unbeaten(figures) == [1, 3, 4, 5]
    assert unbeaten(figures, step_db=0.1) == [1, 3, 5]


def test_the_full_plan_holds_the_papers_grid():
    tasks = SearchSpace(full=True).tasks(Window(Data.of(simulate(samples=2000)), 20, 3))
    specs = [task for task in tasks if isinstance(task, SpecTask)]
    assert len(set(map(repr, tasks))) == len(tasks)
    assert sum(len(task.seeds) for task in specs) == 60 * 3 * 20
    assert {task.spec.family for task in specs} == set(FAMILIES[3:])
