"""Networks that take more than I and Q: finding their input, and refusing one that cannot be found."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from feature_networks import DELAY, TAPS, columns, tapped, trained
from folders import assert_passed

import fdgen
from fdgen.analyzer.canceller.fitting.arrange import Overrides, arrange
from fdgen.analyzer.canceller.layout import Layout
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.cost.count import count
from fdgen.analyzer.errors import InputError, UnreachableError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.tasks.model import Model
from fdgen.api.models import save_canceller
from fdgen.codegen.folder import read_folder
from fdgen.reference_models.testbed import simulate

ENVELOPE, OPENDPD = "i,q,abs,abs3", "i,q,abs,abs3,sin,cos"


@pytest.fixture(scope="module")
def capture():
    return simulate(samples=6000, seed=5)


@pytest.fixture(scope="module")
def capture_file(capture, tmp_path_factory):
    path = tmp_path_factory.mktemp("features") / "capture.npz"
    np.savez(path, tx=capture.tx, rx=capture.rx)
    return path


@pytest.fixture(scope="module")
def opendpd(capture):
    """It takes (taps, features), as a recurrent layer does."""
    return trained(capture, tapped(columns(capture.tx, OPENDPD), blocks=False))


def flat(inputs):
    return inputs.reshape(len(inputs), -1)


def as_model(graph):
    return Model("net", Network(graph, ("estimate",), {}))


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_layout_gives_the_network_what_numpy_does(capture, blocks, newest_first):
    names, means, deviations = "sin,abs0.5,q,abs2,cos,abs,i,abs7", np.arange(8) / 8, 1 + np.arange(8)
    inputs = tapped((columns(3 * capture.tx, names) - means) / deviations, blocks, newest_first)
    b = Builder()
    x = b.input("x", inputs.shape[1:])
    network = b.graph([x], [b.dense(b.reshape(x, [-1]), np.random.default_rng(0).normal(size=(x.size, 2)))])
    parts = "blocks" if blocks else "interleaved"
    layout = Layout(parts, newest_first, tuple(names.split(",")), tuple(means), tuple(deviations))
    found = Canceller(network, layout, delay=DELAY, input_scale=3).network_output(capture.tx)
    np.testing.assert_allclose(found[32:], evaluate(network, inputs)[0][32:] @ [1, 1j], rtol=1e-9)


@pytest.mark.parametrize(
    ("names", "blocks", "newest_first", "shape", "whole", "scale"),
    [
        (ENVELOPE, True, False, flat, True, 1),
        (ENVELOPE, True, True, np.asarray, False, 2**0.5),  # channels first
        ("i,q,abs", False, False, flat, False, 1),  # an odd number of values
        (OPENDPD, False, True, np.asarray, True, 1),
        ("i,q,abs5,abs2", False, False, flat, False, 1),  # none of the usual sets
    ],
)
def test_features_are_found_unaided(capture, names, blocks, newest_first, shape, whole, scale):
    network = trained(capture, shape(tapped(columns(scale * capture.tx, names), blocks, newest_first)), whole)
    found = arrange(network.graph, capture, Overrides())
    layout = found.layout
    assert (",".join(layout.features), layout.newest_first, layout.means) == (names, newest_first, ())
    assert (layout.parts == "blocks", found.delay, found.taps) == (blocks, DELAY, TAPS)
    assert found.score(capture)[0] > network.db - 0.1


def test_a_streaming_network_of_one_tap(capture, opendpd):
    b = Builder()
    x, last = b.input("x", [1, 6]), b.state([TAPS, 6])
    window = b.concatenate([b.take(last, slice(1, None)), x], 0)
    b.update(last, window)
    graph = b.graph([x], b.inline(opendpd.graph, {opendpd.graph.inputs[0]: window}))
    short = replace(capture, tx=capture.tx[:2500], rx=capture.rx[:2500])
    found = arrange(graph, short, Overrides())
    assert (",".join(found.layout.features), found.layout.taps(graph), found.delay) == (OPENDPD, 1, DELAY)
    assert found.score(short)[0] > opendpd.db - 0.5


@pytest.mark.parametrize("kind", ["z-score", "0 to 1"])
def test_standardisation_by_the_figures_of_other_samples(capture, kind):
    other = columns(simulate(samples=3000, seed=6).tx, ENVELOPE)
    means, deviations = (
        (other.mean(0), other.std(0)) if kind == "z-score" else (other.min(0), np.ptp(other, 0))
    )
    network = trained(capture, tapped((columns(capture.tx, ENVELOPE) - means) / deviations), whole=True)
    assert arrange(network.graph, capture, Overrides()).score(capture)[0] > network.db - 0.2
    given = Overrides(
        features=ENVELOPE, feature_means=means, feature_deviations=",".join(map(str, deviations))
    )
    found = arrange(network.graph, capture, given)
    assert (found.layout.means, found.layout.deviations) == (tuple(means), tuple(deviations))
    assert found.score(capture)[0] > network.db - 0.1


def unknowable(tx):
    parts, envelope, rng = columns(tx, "i,q"), columns(tx, "abs,abs3"), np.random.default_rng(0)
    return {
        "shuffled": flat(tapped(columns(tx, ENVELOPE)))[:, rng.permutation(4 * TAPS)],
        "rotated": flat(tapped(parts)) @ np.linalg.qr(rng.normal(size=(2 * TAPS, 2 * TAPS)))[0],
        "polynomial terms": flat(tapped(np.hstack([parts, parts * columns(tx, "abs2")]))),
        "pairs, then blocks": np.hstack([flat(tapped(parts, blocks=False)), flat(tapped(envelope))]),
        "one tap's envelope": np.hstack([flat(tapped(parts)), tapped(envelope)[:, :, 4]]),
    }


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("kind", unknowable(np.ones(32, complex)))
def test_an_input_that_cannot_be_known_is_refused(capture, kind, whole):
    network = trained(capture, unknowable(capture.tx)[kind], whole, steps=80)
    assert network.db > 40  # the filter alone gives 35
    with pytest.raises(UnreachableError, match="describe its input with --features, --layout"):
        arrange(network.graph, capture, Overrides())


def test_an_unusual_set_is_refused_until_it_is_stated(capture):
    network = trained(capture, flat(tapped(columns(capture.tx, "q,i"))))
    with pytest.raises(UnreachableError, match="uses little of what the network computes"):
        arrange(network.graph, capture, Overrides())
    assert arrange(network.graph, capture, Overrides(features="Q, i")).score(capture)[0] > network.db - 0.1


@pytest.mark.parametrize("training", [{"width": 1}, {"width": 2, "unit": 1}, {"width": 32, "steps": 10}])
def test_a_weak_network_is_no_wrong_one(capture, training):
    network = trained(capture, tapped(columns(capture.tx, "i,q")), **training)
    assert network.db < 39
    found = arrange(network.graph, capture, Overrides())
    assert (found.layout, found.delay) == (Layout(), DELAY) and found.score(capture)[0] > network.db - 0.1


def test_a_weak_network_in_a_strange_unit_takes_its_output_scale(capture):
    network = trained(capture, tapped(columns(capture.tx, "i,q")), width=2, unit=0.05)
    with pytest.raises(UnreachableError, match="confirm it with --output-scale"):
        arrange(network.graph, capture, Overrides())
    assert arrange(network.graph, capture, Overrides(output_scale=0.05)).score(capture)[0] > network.db - 0.1


def test_a_network_trained_side_by_side_with_its_filter(capture, opendpd):
    b, graph = Builder(), opendpd.graph
    x = b.input("x", graph.inputs[0].shape)
    share = b.take(x, (3, slice(2)))  # of the linear part, which the filter then lacks
    shared = b.graph([x], [b.add(b.inline(graph, {graph.inputs[0]: x})[0], b.mul(share, 3.0))])
    assert arrange(shared, capture, Overrides()).score(capture)[0] > opendpd.db - 0.1


def test_the_kernel_computes_each_feature_once(opendpd, capture_file, tmp_path, icarus, short_runs):
    result = fdgen.generate(as_model(opendpd.graph), capture_file, tmp_path, target="cpu")
    assert result.features == OPENDPD.split(",") and result.loss_db <= 0.1
    ops = [op for op in read_folder(tmp_path).kernels["net"].ops if op.layer == "features"]
    tables = sum(op.width for op in ops if getattr(op, "table", None))
    assert (tables, sum(op.width for op in ops if type(op).__name__ == "Product")) == (3, 4)
    checked = fdgen.verify(tmp_path, backends=["c", "verilog"])
    assert_passed(checked.backends)
    assert checked.passed


def test_features_are_free_by_the_papers_rule(opendpd):
    layout = Layout("interleaved", features=tuple(OPENDPD.split(",")))
    cost = count(Canceller(opendpd.graph, layout).graph).layers["features"]
    assert (cost.paper.flops, cost.executed.multiplications, cost.executed.activations) == (0, 4, 3)


def test_an_odd_number_of_inputs_is_costed_with_a_filter():
    b = Builder("dense")
    x = b.input("x", [3 * TAPS])
    model = as_model(b.graph([x], [b.dense(x, np.ones((3 * TAPS, 2)))]))
    assert fdgen.cost(model, linear_taps=TAPS).multiplications == 2 * 3 * TAPS + 3 * TAPS


def test_a_model_file_keeps_its_features(capture, radio, tmp_path):
    means, deviations = (0.3, -0.2, 2.0), (0.5, 0.8, 3.0)
    network = trained(capture, tapped((columns(capture.tx, "q,i,abs2.5") - means) / deviations))
    given = Overrides(features="q,i,abs2.50", feature_means=means, feature_deviations=deviations)
    canceller = arrange(network.graph, capture, given)
    for name, saved, version in (("features.h5", canceller, 3), ("plain.h5", radio[1], 2)):
        save_canceller(tmp_path / name, saved)
        assert fdgen.load(tmp_path / name).canceller.layout == saved.layout
        with h5py.File(tmp_path / name) as file:
            assert file["fdgen"].attrs["format"] == version
    model = fdgen.load(tmp_path / "features.h5")
    np.testing.assert_array_equal(
        model.cancel(capture.tx, capture.rx), canceller.predict(capture.tx, capture.rx)
    )
    assert arrange(model.network.graph, capture, Overrides(), model.canceller).layout == canceller.layout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"features": "i,q,phase"}, "no feature 'phase'"),
        ({"features": "i,q,abs99"}, "no feature 'abs99'"),
        ({"features": "i,q,abs,abs1"}, "each feature once"),
        ({"features": ENVELOPE}, "cannot hold taps of i, q, abs, abs3"),
        ({"features": OPENDPD, "layout": "complex"}, "cannot hold taps"),
        ({"features": OPENDPD, "feature_means": "0,1"}, "each of the 6 features, not 2"),
        ({"feature_means": "0,1", "feature_deviations": "1"}, "equally many"),
        ({"feature_means": "0,nan"}, "a finite number"),
        ({"feature_deviations": "1,0"}, "a positive number"),
        ({"feature_deviations": [1] * 9}, "give --features too"),
    ],
)
def test_bad_descriptions_are_refused(capture, opendpd, options, cause):
    with pytest.raises(InputError, match=cause):
        arrange(opendpd.graph, capture, Overrides(**options))


def test_a_users_envelope_network(shared, tmp_path, cli):
    model, capture = (shared / "cases" / f"envelope_inputs.{suffix}" for suffix in ("keras", "npz"))
    command = "generate", model, "--capture", capture, "--target", "cpu", "-o", tmp_path
    status, _, err = cli(*command, "--features", "i,q")
    assert status == 1 and "--features" in err and not list(tmp_path.iterdir())
    status, out, _ = cli(*command, "--json")
    result = json.loads(out)
    assert status == 0 and (result["features"], result["taps"]) == (ENVELOPE.split(","), 13)
    assert result["float_db"] == pytest.approx(41.06, abs=0.05) and result["loss_db"] <= 0.1
