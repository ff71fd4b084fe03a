"""A codec keeps its budget over SNR, level and multipath."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import norm

import fdgen
from fdgen.analyzer.codec import measuring, task
from fdgen.analyzer.codec.conditions import Condition
from fdgen.analyzer.codec.link import Comparison
from fdgen.analyzer.codec.model import find_codec
from fdgen.analyzer.codec.sampling import MessageSampler
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.tasks.model import Model
from fdgen.codegen.folder import read_folder, write_folder

SNR_DB = 4
CODEBOOK = np.random.default_rng(4).normal(size=(8, 5))
CODEBOOK *= np.sqrt(5) / np.linalg.norm(CODEBOOK, axis=1, keepdims=True)


@pytest.fixture(autouse=True)
def fewer_blocks(monkeypatch):
    for module in (task, measuring):
        monkeypatch.setattr(module, "BLOCKS", 1 << 17)


def leaked(grids, leak):
    return grids + leak * np.hstack([0 * grids[:, :1], grids[:, :-1]])


def codec_of(codebook, receiver):
    b = Builder()
    message = b.input("message", [len(codebook)])
    scores = receiver(b, b.activation(b.dense(message, codebook), "noise"))
    return Model("k", Network(b.graph([message], [scores]), ("decoded",), {}))


@cache
def made_for_multipath():
    """Its receiver correlates through ReLUs with what a leak of 0.15 makes of the codebook."""
    expected = leaked(CODEBOOK, 0.15)

    def receiver(b, grid):
        hidden = b.activation(b.dense(grid, np.hstack([expected.T, -expected.T]), np.zeros(16)), "relu")
        return b.dense(hidden, np.vstack([np.eye(8), -np.eye(8)]), -np.sum(expected**2, axis=1) / 2)

    return codec_of(CODEBOOK, receiver)


def loss_through_c(folder, snr_db, level_db, leak):
    """By plain counting, with none of fdgen's own measuring."""
    transmitter, receiver = (fdgen.Kernel(folder, f"k_{name}") for name in ("transmitter", "decoded"))
    scale, rng = receiver.interface.inputs[0].scale, np.random.default_rng(99)
    sent = transmitter.process(np.arange(8, dtype=np.int16)) / scale
    rows, gain = rng.integers(8, size=400_000), 10 ** (level_db / 20)
    noise = rng.normal(0, np.sqrt(0.5 / 10 ** (snr_db / 10)), (len(rows), 5))
    decide = find_codec(made_for_multipath().network).receivers[0].decide
    exact, weaker = (
        np.sum(decide(gain * (leaked(CODEBOOK, leak)[rows] + noise * 10 ** (db / 20))) != rows)
        for db in (0, 0.5)
    )
    fixed = np.sum(receiver.process(to_words(gain * (leaked(sent, leak)[rows] + noise), scale))[:, 0] != rows)
    return 0.5 * np.log(fixed / exact) / np.log(weaker / exact)


@pytest.mark.parametrize("target", ["cpu", "fpga"])
def test_the_budget_holds_between_the_conditions(target, tmp_path, needs, short_search):
    needs("cc")
    result = fdgen.generate(made_for_multipath(), output=tmp_path, snr_db=SNR_DB, target=target)
    assert not result.retrained and len(result.receivers["decoded"]["conditions"]) == 27
    for condition in ((5.5, -2.5, 0.25), (0, 2.5, -0.25), (3, 1, 0.1)):
        assert loss_through_c(tmp_path, *condition) <= 0.1
    for name in ("k_decoded.h", "k_decoded.v", "report.html"):
        assert "SNRs from -2 to 7 dB, with the level up to 3 dB off" in (tmp_path / name).read_text()


def test_correlators_that_multipath_would_break_are_declined(tmp_path):
    result = fdgen.generate(made_for_multipath(), output=tmp_path, snr_db=SNR_DB, target="cpu", retrain=True)
    assert not result.retrained and "leak 0.3" in result.networks_kept["decoded"]


def test_verify_fails_a_receiver_that_is_good_in_white_noise_alone(tmp_path, cli, needs):
    needs("cc", "make")
    small, claimed = tmp_path / "small", tmp_path / "claimed"
    options = {"snr_db": SNR_DB, "target": "cpu", "retrain": True, "envelope": "capture"}
    result = fdgen.generate(made_for_multipath(), output=small, **options)
    for figures in (result, result.receivers["decoded"]):
        gain, loss = figures["retraining_gain_db"], figures["quantising_loss_db"]
        assert gain > 0.05 and figures["loss_db"] == pytest.approx(loss - gain)
    assert "white noise at the nominal level only" in (small / "k_decoded.h").read_text()
    assert fdgen.verify(small, backends=["c"]).passed and loss_through_c(small, SNR_DB, 0, 0.25) > 0.2

    design = read_folder(small)
    conditions = np.vstack([design.data["conditions"], [SNR_DB, 0, 0.3]])
    sources = {f.name: f.read_bytes() for f in small.iterdir() if f.suffix not in (".json", ".npz")}
    write_folder(claimed, replace(design, data={**design.data, "conditions": conditions}), sources)
    checked = fdgen.verify(claimed, backends=["c"])
    assert checked.bit_exact and checked.loss_db <= 0.1 and not checked.within_budget
    assert checked.receivers["decoded"]["worst"]["leak"] == 0.3
    status, out, _ = cli("verify", claimed, "--backend", "c")
    assert status == 1 and f"{checked.worst_loss_db:.3f}" in out
    assert f"Retraining gained {checked.retraining_gain_db:.3f} dB; quantising lost" in out


def test_a_folder_that_lists_no_conditions_is_judged_in_white_noise(tmp_path):
    result = fdgen.generate(made_for_multipath(), output=tmp_path, snr_db=SNR_DB, target="cpu")
    design = read_folder(tmp_path)
    figures = measuring.measure(
        replace(design, data={k: v for k, v in design.data.items() if k != "conditions"})
    ).results()
    assert figures["loss_db"] == result.loss_db and "worst_loss_db" not in figures


def test_a_link_that_multipath_puts_on_an_error_floor_still_generates(tmp_path):
    """A leak of 0.3 carries the corners of 16-QAM across a boundary, so no SNR clears their errors."""
    points = np.array([(i, q) for i in (-3, -1, 1, 3) for q in (-3, -1, 1, 3)]) / np.sqrt(5)
    model = codec_of(points, lambda b, grid: b.dense(grid, points.T, -np.sum(points**2, axis=1) / 2))
    result = fdgen.generate(model, output=tmp_path, target="cpu")
    floor = max(result.receivers["decoded"]["conditions"][-9:], key=lambda one: one["float_bler"])
    assert floor["float_bler"] > 0.1 and floor["fixed_bler"] <= 1.03 * floor["float_bler"]
    assert result.least_loss_db <= 0.1


def test_at_an_error_floor_the_loss_is_the_ratio_of_error_rates():
    assert Comparison(1e7, 1e6, 1e6, 2e6, 1e6).loss_db == pytest.approx(3.01, abs=0.01)


@pytest.mark.parametrize(("bits", "sigma"), [(1, 0.2), (4, 0.18), (4, 0.8), (11, 0.25)])
def test_importance_sampling_gives_the_known_error_rate(bits, sigma):
    """Antipodal bits, at error rates down to 1e-7. The largest codebook is sampled a chunk at a time."""
    answers = np.arange(2**bits)
    codebook = 2.0 * (answers[:, None] >> np.arange(bits) & 1) - 1
    sampler = MessageSampler(codebook, answers, lambda grids: grids @ codebook.T, sigma)
    rows, noise, weights = map(np.concatenate, zip(*sampler.draws(1 << 13, 0)))
    errors = (noise * codebook[rows] < -1).any(axis=1)
    assert np.mean(weights * errors) == pytest.approx(1 - norm.cdf(1 / sigma) ** bits, rel=0.12)


def test_a_complex_cell_leaks_into_the_next_complex_cell():
    cells = np.array([[1 + 2j, 3 - 1j, 1j]])
    got = Condition(0, leak=0.25).leaked(cells.view(float), True).view(complex)
    np.testing.assert_allclose(got, leaked(cells, 0.25))
