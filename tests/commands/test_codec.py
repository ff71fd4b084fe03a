"""Codecs, from a user's autoencoder to a kernel for each device."""

import json

import numpy as np
import pytest
from folders import assert_passed

import fdgen
from fdgen.analyzer.codec import measuring, task
from fdgen.analyzer.codec.link import Link, compare
from fdgen.analyzer.codec.model import find_codec
from fdgen.analyzer.codec.transmitter import _computed, fixed_codebook, keeps_power
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.tasks.model import Model
from fdgen.codegen.folder import read_folder
from fdgen.codegen.settings import Settings
from fdgen.reference_models.ctc.design import CtcDesign

DEEPCTC = {"mean": "mean:axis=1", "normalize": "l2_normalize:scale=4"}


@pytest.fixture
def fewer_blocks(monkeypatch):
    for module in (task, measuring):
        monkeypatch.setattr(module, "BLOCKS", 1 << 17)


def phase_shift_keying(marked=True):
    """8-PSK from an Embedding, and a receiver that correlates."""
    points = np.sqrt(2) * np.exp(2j * np.pi * (np.arange(8) + 0.3) / 8).view(float).reshape(8, 2)
    b = Builder()
    message = b.input("message", [1], levels=8)
    grid = b.reshape(b.lookup(message, b.parameter(points)), [2])
    noisy = b.activation(grid, "noise") if marked else grid
    scores = b.activation(b.dense(noisy, 3 * points.T, np.zeros(8)), "softmax")
    return Model(
        "psk", Network(b.graph([message], [scores]), ("decoded",), {"modulator": grid, "decoded": scores})
    )


def test_each_device_is_costed_as_written_and_as_compiled(shared):
    devices = fdgen.cost(shared / "models/ctc/deepctc_keras2.h5", layers=DEEPCTC).devices
    assert list(devices) == ["transmitter", "intech", "ctc"]
    assert devices["transmitter"]["compiled"] == dict.fromkeys(
        ("flops", "multiplications", "additions", "activations"), 0
    ) | {"rom_values": 256 * 16}
    # The mean and the repeat leave four inputs to the hidden layer, not sixteen.
    assert (devices["ctc"]["multiplications"], devices["ctc"]["compiled"]["multiplications"]) == (
        324,
        4 * 16 + 16 * 4,
    )


def test_deepctc(shared, tmp_path, cli, needs):
    needs("cc", "make")
    model, small = shared / "models/ctc/deepctc_keras2.h5", {"envelope": "capture", "retrain": True}
    assert fdgen.generate(model, output=tmp_path, layers=DEEPCTC, target="cpu", name="k", **small).retrained
    status, out, _ = cli("verify", tmp_path, "--backend", "c", "--snr-db", 3, "--json")
    result = json.loads(out)
    assert status == 0 and result["bit_exact"] and result["keeps_power"]
    for name, bler in (("intech", 5e-4), ("ctc", 3.3e-3)):
        assert result["receivers"][name]["float_bler"] == pytest.approx(bler, rel=0.15)
        assert result["receivers"][name]["loss_db"] <= 0.1


def test_noise_as_a_second_input(shared, tmp_path, cli, fewer_blocks, icarus, short_search):
    model = shared / "models/public/autoencoder22.h5"
    status, _, err = cli("generate", model, "-o", tmp_path)
    assert status == 2 and "--layer lambda_3=" in err
    result = fdgen.generate(model, output=tmp_path, layers={"lambda_3": "l2_normalize:scale=1.41421356"})
    assert result.kernels == ["autoencoder22_transmitter", "autoencoder22_dense_12"]
    checked = fdgen.verify(tmp_path, backends=["c", "hls", "verilog"])
    assert_passed(checked.backends)
    assert checked.passed


@pytest.mark.parametrize("options", [{}, {"multipliers": 2}])
def test_the_kernels_carry_every_message(options, tmp_path, fewer_blocks, icarus, short_search):
    result = fdgen.generate(phase_shift_keying(marked=False), output=tmp_path, channel="modulator", **options)
    assert result.loss_db <= 0.1 and 0.99 < result.power <= 1
    transmitter, receiver = read_folder(tmp_path).kernels.values()
    messages = np.arange(8, dtype=np.int16)[:, None]
    np.testing.assert_array_equal(receiver.predict(*transmitter.predict(messages))[0], messages)
    assert_passed(fdgen.verify(tmp_path, backends=["verilog"]).backends)


def with_hidden_layer(angle=0.0, blind=False):
    """8-PSK, correlated through 16 ReLUs that expect a turn of `angle`. A third cell repeats I; `blind` ignores it."""
    turns = np.exp(2j * np.pi * np.arange(8) / 8)
    points, expected = (
        z.view(float).reshape(8, 2)[:, [0, 1, 0]] for z in (turns, turns * np.exp(1j * angle))
    )
    expected = expected * [1, 1, not blind]
    bias = -np.sum(expected**2, axis=1) / 2
    b = Builder()
    message = b.input("message", [1], levels=8)
    grid = b.reshape(b.lookup(message, b.parameter(points)), [3])
    hidden = b.dense(b.activation(grid, "noise"), np.hstack([expected.T, -expected.T]), np.zeros(16))
    scores = b.dense(b.activation(hidden, "relu"), np.vstack([np.eye(8), -np.eye(8)]), bias)
    return Model("psk", Network(b.graph([message], [scores]), ("decoded",), {}))


@pytest.mark.parametrize(
    ("model", "options", "replaced"),
    [
        ({}, {"retrain": True}, True),
        ({"blind": True}, {"retrain": True}, True),
        ({}, {}, False),
        ({"angle": 0.2}, {"retrain": True}, False),  # made for a channel that turns the phase
    ],
)
def test_correlators_stand_in_for_a_network_that_learnt_them(
    model, options, replaced, tmp_path, fewer_blocks
):
    result = fdgen.generate(
        with_hidden_layer(**model), output=tmp_path, snr_db=9, envelope="capture", **options
    )
    receiver = read_folder(tmp_path).kernels["psk_decoded"]
    stages = [op for op in receiver.ops if not op.layer.endswith("pre-adder")]
    assert result.retrained == replaced and len(stages) == 3 - replaced
    assert result.loss_db <= 0.1 and ("retraining_gain_db" in result) == replaced
    assert bool(result.networks_kept) == (bool(options) and not replaced)
    assert any(2 in op.operands[:, 0] for op in receiver.ops) == ("blind" not in model)


def test_a_channel_that_is_none_is_refused(tmp_path):
    for channel, cause in ((None, "--channel LAYER"), ("absent", "modulator, decoded")):
        with pytest.raises(fdgen.InputError, match=cause):
            fdgen.generate(phase_shift_keying(marked=False), output=tmp_path, channel=channel)
    with pytest.raises(fdgen.InputError, match="of its messages right"):
        fdgen.generate(Model("untrained", CtcDesign().untrained()), output=tmp_path)


def test_a_known_loss_is_measured_within_its_interval():
    codec = find_codec(phase_shift_keying().network)
    exact = task.float_link(codec, 0)
    weaker = Link(exact.codebook * 10 ** (-0.2 / 20), exact.answers, exact.decide)
    measured = compare(exact, weaker, 0.2, 1 << 18, 0)
    assert abs(measured.loss_db - 0.2) < measured.margin_db < 0.05
    assert compare(exact, exact, 0.2, 1 << 15, 0).loss_db == 0


def test_a_computed_transmitter_keeps_the_power_too():
    codec, settings = (
        find_codec(CtcDesign(messages=64, ctc_messages=32, grid="2x2", receivers=("4x1",)).untrained()),
        Settings(),
    )
    (design,) = _computed(codec, 4096.0, 0.5, 0.015, settings.platform, settings.area)
    fixed = fixed_codebook(codec.messages, design)
    assert keeps_power(codec.codebook, fixed) and np.abs(fixed - codec.codebook).max() < 0.02
