"""--adapt through the commands, for each kind of canceller."""

import json
from dataclasses import replace

import numpy as np
import pytest

import fdgen
from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.canceller.adapting.timeline import Timeline
from fdgen.analyzer.canceller.layout import Layout
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.trials.trial import running_residual
from fdgen.analyzer.graph.build import Builder
from fdgen.api.generating import prepare
from fdgen.api.models import load, save_canceller
from fdgen.reference_models.testbed import Testbed, simulate


def test_generate_and_verify_give_both_figures(adaptive_folder, cli, needs):
    needs("cc", "make")
    folder, generated = adaptive_folder
    assert "after the amplifier model" in generated.adapts and "frozen" not in generated.adapts
    assert generated.frozen_loss_db <= 0.1 and 0 < abs(generated.frozen_db - generated.fixed_db) < 0.3
    assert generated.loss_db == pytest.approx(generated.float_db - generated.fixed_db)
    assert "Following the channel" in (folder / "report.html").read_text() and not list(folder.glob("*.bin"))
    status, out, _ = cli("verify", folder, "--backend", "c", "--json")
    assert status == 0 and json.loads(out)["fixed_db"] == generated.fixed_db


def test_run_shows_a_change_of_channel(adaptive_folder, still_radio, cli, tmp_path, needs):
    needs("cc")
    capture = simulate(replace(still_radio[0], change_at=30_000), 80_000, seed=2)
    np.savez(tmp_path / "moved.npz", tx=capture.tx, rx=capture.rx)
    status, out, _ = cli(
        "run", adaptive_folder[0], "--capture", tmp_path / "moved.npz", "-o", tmp_path / "r.npy", "--json"
    )
    rows = json.loads(out)["over_time"]
    assert (
        status == 0
        and rows[1]["frozen_db"] > 48
        and rows[-1]["frozen_db"] < 10 < 47 < rows[-1]["adapting_db"]
    )


def test_a_timeline_does_not_depend_on_how_the_stream_is_cut():
    signals = np.random.default_rng(0).normal(size=(3, 20_000)).view(complex) * [[30], [3], [1]]
    whole, cut = Timeline(8), Timeline(8)
    whole.add(*signals)
    for piece in np.split(signals, [0, 1, 300, 2048, 2049, 7777], axis=1):
        cut.add(*piece)
    assert [row["start"] for row in cut.rows()] == [0, 2048, 4096, 6144, 8192]
    assert cut.rows() == [pytest.approx(row) for row in whole.rows()]
    assert cut.rows()[0]["frozen_db"] == pytest.approx(20, abs=0.5)


def cancellation_after(change, model, capture_file, testbed):
    """What adapts, and the dB well after that change to the capture's echo."""
    design = prepare(model, capture_file, name="k", adapt=True, target="cpu").design
    capture = simulate(testbed, 50_000, seed=3)
    echo = change(capture.rx - testbed.dc_offset)
    left = running_residual(design.kernels["k"], capture.tx, echo + testbed.dc_offset + 0.01)
    return design.settings["adapts"], ratio_db(power(echo), power(left[35_000:]))


@pytest.mark.parametrize("has_filter", [True, False])
def test_a_network_stays_frozen_while_a_filter_adapts(radio, radio_files, has_filter, tmp_path):
    capture, canceller = radio
    if (
        not has_filter
    ):  # the same canceller, with its filter inside its network, in a layer that is also called linear
        b = Builder("inside")
        x, graph = b.input("x", is_complex=True), replace(canceller, delay=0, dc_offset=0j).graph
        (residual,) = b.inline(graph, dict(zip(graph.inputs, (x, b.constant(0j)))))
        network = b.graph([x], [b.mul(residual, -1.0)])
        canceller = Canceller(network, Layout("complex"), None, canceller.delay, canceller.dc_offset)
    save_canceller(tmp_path / "model.h5", canceller)
    adapts, reached = cancellation_after(
        lambda echo: echo * 1.1 * np.exp(0.1j), tmp_path / "model.h5", radio_files[1], Testbed()
    )
    assert adapts.endswith("the network stays frozen") and reached > canceller.score(capture)[1] - 1.5


@pytest.mark.parametrize("min_db", [44, 48.6])
def test_a_sparse_cascade_gets_a_whole_filter(still_radio, min_db, tmp_path_factory):
    (testbed, capture), model = still_radio, tmp_path_factory.getbasetemp() / "cascade.h5"
    found = fdgen.explore(capture, model, min_db=min_db, families="cascade", taps=13, jobs=1)
    adapts, reached = cancellation_after(
        lambda echo: 0.6j * echo - 0.7 * np.roll(echo, 1), model, capture, testbed
    )
    assert "after the amplifier model" in adapts and reached > found.cancellation_db - 2


def test_explore_counts_the_update(still_radio, tmp_path):
    model = tmp_path / "model.h5"
    found = fdgen.explore(still_radio[1], model, min_db=45, adapt=True, taps=11, jobs=1)
    cost = fdgen.cost(model, adapt=True)
    assert (
        found.met
        and found.executed_flops == cost.executed_flops + cost.adaptation["flops"] > cost.executed_flops
    )
    assert cost.adaptation["taps"] == load(model).canceller.taps == 11


def test_hammerstein_needs_few_operations(adaptive_folder):
    cost = fdgen.cost("hammerstein:5")
    assert (cost.multiplications, cost.parameters) == (3 * 13 + 2 + 11, 2 * 13 + 4 + 4)
    assert fdgen.cost(adaptive_folder[0].with_name("model.h5")).flops == cost.flops
    assert adaptive_folder[1].float_db > 48.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--weights", "loadable"), "--adapt loads no weights"),
        (("--weight-bits", 8), "16-bit taps"),
        (("--linear-taps", 65), "up to 64 taps"),
    ],
)
def test_what_cannot_adapt_is_refused(radio_files, options, message, cli, tmp_path):
    status, _, err = cli(
        "generate", radio_files[0], "--capture", radio_files[1], "--adapt", *options, "-o", tmp_path
    )
    assert status == 2 and message in err


def test_update_is_refused(adaptive_folder, still_radio, cli):
    status, _, err = cli("update", adaptive_folder[0], "--capture", still_radio[1])
    assert status == 2 and "adapts by itself" in err
