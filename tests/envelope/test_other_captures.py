"""`verify --capture`, and the count of saturation."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from model_zoo import random_canceller

import fdgen
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Requant
from fdgen.analyzer.fixed.saturation import Monitor
from fdgen.analyzer.fixed.wiring import Port
from fdgen.reference_models.testbed import Testbed, simulate


@pytest.fixture(scope="module")
def folders(radio_files, tmp_path_factory):
    made = {envelope: tmp_path_factory.mktemp(envelope) for envelope in ("band", "capture")}
    for envelope, folder in made.items():
        fdgen.generate(*radio_files, folder, target="cpu", envelope=envelope)
    return made


def saved(path, testbed):
    capture = simulate(testbed, 16000, seed=50)
    np.savez(path / "new.npz", tx=capture.tx, rx=capture.rx)
    return capture, path / "new.npz"


@pytest.mark.parametrize(
    ("envelope", "testbed", "allowed", "inside", "status"),
    [
        ("band", Testbed(), 0.1, True, 0),
        ("band", Testbed(bandwidth=18e6), 0.5, True, 0),
        ("capture", Testbed(), 0.1, True, 0),
        ("capture", Testbed(drive_db=12, saturation_db=60), 0.1, False, 1),
        ("band", Testbed(drive_db=18, saturation_db=60), 0.5, False, 1),
    ],
)
def test_verify_on_another_capture(
    envelope, testbed, allowed, inside, status, folders, radio, tmp_path, cli, needs
):
    needs("cc", "make")
    capture, file = saved(tmp_path, testbed)
    code, out, _ = cli("verify", folders[envelope], "--capture", file, "--backend", "c", "--json")
    result = json.loads(out)
    assert (code, result["allowed_db"], result["in_envelope"]) == (status, allowed, inside)
    assert result["bit_exact"] and result["drive_db"] == pytest.approx(testbed.drive_db, abs=0.3)
    left = radio[1].predict(capture.tx, capture.rx)[30:]
    assert result["float_db"] == pytest.approx(
        10 * np.log10(capture.rx.var() / np.mean(abs(left) ** 2)), abs=0.05
    )
    assert result["loss_db"] == pytest.approx(result["float_db"] - result["fixed_db"])


def test_the_page_and_the_text_of_such_a_check(folders, tmp_path, cli, needs):
    needs("cc", "make")
    file, page = saved(tmp_path, Testbed(drive_db=2))[1], tmp_path / "page.html"
    status, out, _ = cli("verify", folders["band"], "--capture", file, "--backend", "c", "--report", page)
    assert status == 0 and "dB of drive: inside its envelope" in out
    assert "the capture given" in page.read_text()
    assert cli("verify", folders["band"], "--capture", file, "--capture", file)[0] == 2


def test_a_format_1_folder_is_checked_on_another_capture(tmp_path, needs):
    needs("cc", "make")
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format1.zip", tmp_path)
    result = fdgen.verify(tmp_path / "folder", tmp_path / "capture.npz", backends=["c"])
    assert result.passed and result.same_waveform and result.allowed_db == result.max_loss


def test_run_and_verify_name_the_layer_that_saturates(radio_files, tmp_path, cli, needs, short_search):
    needs("cc", "make")
    folder, scales = tmp_path / "k", {"tx_scale": 1024, "rx_scale": 8192}
    fdgen.generate(*radio_files, folder, envelope="capture", max_loss=0.5, **scales)
    assert fdgen.run(folder, saved(tmp_path, Testbed())[1], tmp_path / "usual.npy").clipped == 0
    file = saved(tmp_path, Testbed(drive_db=12))[1]
    ran = fdgen.run(folder, file, tmp_path / "loud.npy")
    assert ran.saturation.keys() <= {
        "hidden",
        "linear",
    }  # the filter has a sum of its own with three products
    assert ran.saturation["hidden"] > 100 and ran.clipped == sum(ran.saturation.values())
    assert fdgen.verify(folder, file, backends=["c"]).saturation == ran.saturation
    assert "in 'hidden'" in cli("run", folder, "--capture", file, "-o", tmp_path / "again.npy")[1]


def test_a_level_activation_is_no_saturation(tmp_path, needs):
    needs("cc")
    model, capture = random_canceller("ffnn:4:tanh")
    steep = replace(model, canceller=replace(model.canceller, input_scale=6))
    rx = (
        capture.rx
        - steep.canceller.predict(capture.tx, capture.rx)
        + model.canceller.predict(capture.tx, capture.rx)
    )
    np.savez(tmp_path / "c.npz", tx=capture.tx, rx=rx)
    fdgen.generate(steep, tmp_path / "c.npz", tmp_path / "k", target="cpu")
    assert fdgen.run(tmp_path / "k", tmp_path / "c.npz", tmp_path / "r.npy").saturation == {}


def test_exactly_the_values_beyond_a_clamp_are_counted():
    requant = Requant(*np.array([[0, 0], [1, 0], [-4, 0], [3, 7]]))
    level_ends = np.array([[False, False], [True, False]])  # the second channel is a ReLU
    op = Dot("layer", np.array([[0, 0, 0]]), np.array([[1], [1]]), requant, level_ends=level_ends)
    monitor = Monitor.of(FixedGraph((Port("x", (0,)),), (op,), (Port("y", (1, 2)),)))
    for value, count in {-9: 1, -8: 0, 0: 0, 7: 0, 8: 2, 30000: 2}.items():
        sums = monitor.graph.predict(np.array([[value]], np.int16))[0]
        assert monitor.count(sums).total() == count
        for place in 0, 129, 299:
            among = np.insert(np.zeros((299, sums.shape[1]), np.int16), place, sums, axis=0)
            assert monitor.count(among).total() == count
    assert not monitor.count(sums[:0])
