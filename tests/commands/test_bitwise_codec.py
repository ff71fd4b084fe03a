"""Codecs that send bits and decide each one."""

import json

import numpy as np
import pytest
from folders import assert_passed
from scipy.stats import norm

import fdgen
from fdgen.analyzer.codec import measuring, task
from fdgen.analyzer.codec.link import Link, compare
from fdgen.analyzer.codec.model import find_codec
from fdgen.analyzer.codec.sampling import BitSampler
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.tasks.model import Model
from fdgen.codegen.folder import read_folder

GAIN = 6.0  # from a received cell to its logit


@pytest.fixture(autouse=True)
def fewer_blocks(monkeypatch):
    for module in (task, measuring):
        monkeypatch.setattr(module, "BLOCKS", 1 << 16)


def rotation(size):
    return np.linalg.qr(np.random.default_rng(size).normal(size=(size, size)))[0]


def antipodal(bits=4, takes="0 and 1", gives="sigmoid"):
    """Each bit is +-1 along an axis of its own, so its error rate is Q(sqrt(2 SNR))."""
    b, axes = Builder("sender"), rotation(bits)
    if takes.startswith("index"):
        given = b.input("message", [1 << bits])
        places = np.arange(bits)[:: -1 if "high" in takes else 1]
        grid = b.dense(given, (2.0 * (np.arange(1 << bits)[:, None] >> places & 1) - 1) @ axes)
    else:
        given = b.input("bits", [bits])
        grid = b.dense(given, 2 * axes, -axes.sum(axis=0)) if takes == "0 and 1" else b.dense(given, axes)
    with b.scope("hidden"):
        hidden = b.activation(b.dense(b.activation(grid, "noise"), np.hstack([axes.T, -axes.T])), "relu")
    with b.scope("decoded"):
        cells = b.dense(hidden, np.vstack([np.eye(bits), -np.eye(bits)]))
        output = {
            "sigmoid": b.reshape(b.activation(b.mul(cells, GAIN), "sigmoid"), [bits, 1]),
            "tanh": b.activation(b.mul(cells, GAIN / 2), "tanh"),
            "logits": b.mul(cells, GAIN),
            "negated": b.mul(cells, -GAIN),
            "estimates": b.add(b.mul(cells, 0.5), 0.5),
        }[gives]
    return Model("link", Network(b.graph([given], [output]), ("decoded",), {}))


def one_hot(count, last, cells=None, offset=0.0):
    """Messages on a circle, or on `cells` axes, with a score for each."""
    turns = np.exp(2j * np.pi * np.arange(count) / count).view(float).reshape(count, 2)
    points = turns if cells is None else np.eye(count) - 1 / count
    b = Builder()
    given = b.input("message", [count])
    grid = b.activation(b.dense(given, points), "l2_normalize")
    scores = b.dense(b.activation(grid, "noise"), 8 * points.T, np.full(count, offset))
    output = b.activation(scores, last) if last else scores
    return Model("link", Network(b.graph([given], [output]), ("decoded",), {}))


@pytest.mark.parametrize(
    ("takes", "gives"),
    [
        ("0 and 1", "sigmoid"),
        ("0 and 1", "logits"),
        ("0 and 1", "estimates"),
        ("-1 and 1", "tanh"),
        ("-1 and 1", "negated"),
        ("index, high bit first", "sigmoid"),
        ("index, low bit first", "logits"),
    ],
)
def test_each_way_of_taking_and_giving_bits_is_found(takes, gives):
    codec = find_codec(antipodal(4, takes, gives).network)
    assert (codec.sources[0].spelling, codec.doubt, codec.messages.shape) == (takes, "", (16, 4))
    signs = 2.0 * codec.messages - 1
    np.testing.assert_allclose(codec.codebook, signs @ rotation(4), atol=1e-12)
    logits = codec.receivers[0].score(codec.codebook)
    np.testing.assert_allclose(logits, signs * (0.5 if gives == "estimates" else GAIN))


@pytest.mark.parametrize(
    "model",
    [one_hot(4, "softmax"), one_hot(4, "sigmoid", offset=-6), one_hot(4, None, 4), one_hot(16, "sigmoid")],
    ids=["softmax", "sigmoids", "logits of a simplex", "sixteen"],
)
def test_one_hot_messages_are_not_taken_for_bits(model):
    codec = find_codec(model.network)
    assert (codec.sources[0].bits, codec.receivers[0].rule, codec.doubt) == (0, None, "")


def test_a_codec_that_could_be_either_is_refused_until_the_user_says(tmp_path):
    model = one_hot(4, "sigmoid", 4)  # it gives back all patterns of bits but 0000 and 1111
    with pytest.raises(fdgen.InputError, match="--bitwise or --no-bitwise"):
        fdgen.generate(model, output=tmp_path)
    assert [find_codec(model.network, bitwise=said).sources[0].bits for said in (True, False)] == [4, 0]


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (one_hot(4, "softmax"), {"bitwise": True}, "leave out --bitwise"),
        (one_hot(4, "softmax"), {"llr": True}, "--llr goes with a bit-wise codec"),
        (antipodal(gives="estimates"), {"llr": True}, "holds no log-likelihood ratio"),
    ],
)
def test_options_that_do_not_suit_are_refused(model, options, cause, tmp_path):
    with pytest.raises(fdgen.InputError, match=cause):
        fdgen.generate(model, output=tmp_path, **options)


@pytest.mark.parametrize("bits", [3, 12])
def test_importance_sampling_finds_a_known_bit_error_rate(bits):
    codec = find_codec(antipodal(bits).network)
    link, sigma = task.float_link(codec, 0), 0.2
    sampler = BitSampler(link.codebook, link.answers, codec.receivers[0].score, sigma)
    rows, noise, weights = map(np.concatenate, zip(*sampler.draws(1 << 14, 0)))
    assert np.mean(weights * link.errors(rows, noise)) == pytest.approx(norm.sf(1 / sigma), rel=0.1)


def test_a_known_loss_in_bit_errors_is_measured_within_its_interval():
    exact = task.float_link(find_codec(antipodal().network), 0)
    weaker = Link(exact.codebook * 10 ** (-0.2 / 20), exact.answers, exact.decide)
    measured = compare(exact, weaker, 0.5, 1 << 17, 0)
    assert abs(measured.loss_db - 0.2) < measured.margin_db < 0.02
    assert measured.exact / measured.blocks == pytest.approx(norm.sf(2), rel=0.03)
    assert measured.blers[0] == pytest.approx(1 - norm.cdf(2) ** 4, rel=0.03)


def through(folder, bits, sigma):
    """The receiver's words for these bits, and the noise that they met."""
    transmitter, receiver = read_folder(folder).kernels.values()
    noise = sigma * np.random.default_rng(7).standard_normal(bits.shape)
    grids = transmitter.predict(bits.astype(np.int16))[0] / transmitter.outputs[0].scale + noise
    return receiver.predict(to_words(grids, receiver.inputs[0].scale))[0], noise


@pytest.mark.parametrize(("bits", "target", "backend"), [(4, "fpga", "verilog"), (16, "cpu", "c")])
def test_the_kernels_carry_bits(bits, target, backend, tmp_path, icarus, short_runs):
    """Sixteen bits have too many combinations for a ROM."""
    fdgen.generate(antipodal(bits), output=tmp_path, snr_db=3, envelope="capture", target=target)
    sent = np.random.default_rng(0).integers(2, size=(200_000 // bits, bits))
    np.testing.assert_array_equal(through(tmp_path, sent, 0)[0], sent)
    decided, noise = through(tmp_path, sent, 0.5)
    ideal = (2 * sent - 1 + noise @ rotation(bits).T > 0) != sent
    assert set(np.unique(decided)) == {0, 1} and np.mean(decided != sent) < 1.06 * ideal.mean()  # 0.1 dB
    checked = fdgen.verify(tmp_path, backends=[backend])
    assert_passed(checked.backends)
    assert checked.passed and not checked.saturation.get("decoded")


def test_log_likelihood_ratios(tmp_path, needs):
    needs("cc", "make")
    options = {"snr_db": 3, "envelope": "capture", "target": "cpu", "llr": True}
    result = fdgen.generate(antipodal(gives="tanh"), output=tmp_path, **options)
    assert "#define LINK_DECODED_LLRS_SCALE 256" in (tmp_path / "link_decoded.h").read_text()
    sent = np.random.default_rng(0).integers(2, size=(20_000, 4))
    words, noise = through(tmp_path, sent, 0.5)
    error = words / 256 - GAIN * (2 * sent - 1 + noise @ rotation(4).T)
    loss = 10 * np.log10(1 + np.mean(error**2) / (0.5 * GAIN) ** 2)
    assert 0 < loss < result.receivers["decoded"]["llr_loss_db"] <= 0.1
    assert fdgen.verify(tmp_path, backends=["c"]).passed


def test_bits_and_a_message_side_by_side(tmp_path):
    b, turns = Builder("sender"), np.exp(0.5j * np.pi * np.arange(4)).view(float).reshape(4, 2) * 2**0.5
    message, bits = b.input("message", [4]), b.input("bits", [2])
    sent = b.concatenate([b.dense(message, turns), b.dense(bits, 2 * np.eye(2), -np.ones(2))])
    grid = b.activation(sent, "noise")
    outputs = [
        b.activation(b.dense(b.take(grid, slice(2, 4)), GAIN * np.eye(2)), "sigmoid"),
        b.activation(b.dense(b.take(grid, slice(2)), turns.T), "softmax"),
    ]
    model = Model("link", Network(b.graph([message, bits], outputs), ("flags", "index"), {}))
    result = fdgen.generate(model, output=tmp_path, snr_db=3, envelope="capture", target="cpu")
    assert (result.bits, result.decodes) == ([0, 2], [1, 0]) and "float_ber" not in result.receivers["index"]
    assert result.receivers["flags"]["float_ber"] == pytest.approx(norm.sf(2), rel=0.05)


def test_a_users_bitwise_autoencoder(shared, tmp_path, cli, needs):
    needs("cc", "make")
    model = shared / "cases/bitwise_autoencoder.keras"
    status, out, _ = cli("generate", model, "--target", "cpu", "--envelope", "capture", "-o", tmp_path)
    assert status == 0 and "4 bits" in out and "float BER" in out
    assert "Bit error rate" in (tmp_path / "report.html").read_text()
    status, out, _ = cli("verify", tmp_path, "--backend", "c", "--snr-db", 3, "--json")
    figures = json.loads(out)["receivers"]["decoded"]
    assert status == 0 and figures["worst"]["loss_db"] <= 0.1
    assert figures["float_ber"] == pytest.approx(1.06e-3, rel=0.2)
    assert figures["fixed_ber"] < figures["fixed_bler"] < 4 * figures["fixed_ber"]
