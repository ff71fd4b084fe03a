"""The commands work from an ONNX file, for each task."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import BATCH, Net, check

import fdgen
from fdgen.analyzer.canceller.fitting.phase import with_bounded_divisions
from fdgen.analyzer.canceller.layout import Layout
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.codec.model import find_codec
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.sequence import one_step


def canceller_file(path, canceller, gain=1.0):
    """The fixture's network as a convolution over (steps, 2) with an output for each step, as amplifier models have."""
    w1, b1, w2, b2 = (n.attrs["value"] for n in canceller.network.nodes if n.attrs.get("parameter"))
    net, taps = Net(), len(w1) // 2
    x = net.Transpose(net.input("x", 1, taps, 2), perm=[0, 2, 1])
    hidden = net.Relu(net.Conv(x, w1.T.reshape(-1, 2, taps), b1, pads=[taps - 1, 0], name="/hidden/Conv"))
    y = net.Conv(hidden, gain * w2.T[..., None], gain * b2, name="/head/Conv")
    return net.save(path, net.Transpose(y, perm=[0, 2, 1]))


def test_a_canceller_is_generated_verified_and_updated(tmp_path, radio, radio_files, needs):
    needs("cc", "make")
    (capture, canceller), file, out = radio, radio_files[1], tmp_path / "out"
    path = canceller_file(tmp_path / "m.onnx", canceller)
    assert fdgen.cost(path, linear_taps=7).flops == fdgen.cost("ffnn:6", taps=7).flops
    made = fdgen.generate(path, file, out, target="cpu", loadable=["linear", "head"], envelope="capture")
    assert made.float_db == pytest.approx(canceller.score(capture)[1], abs=0.2)
    assert fdgen.verify(out, backends=["c"]).passed
    updated = fdgen.update(out, file, model=canceller_file(tmp_path / "new.onnx", canceller, 0.9))
    assert updated.fixed_db == pytest.approx(made.fixed_db, abs=0.2)


@pytest.mark.parametrize(("pads", "step"), [([2, 0], 6), ([1, 1], 5), ([0, 2], 4)])
def test_of_a_sequence_the_last_step_that_sees_all_it_needs_is_used(tmp_path, pads, step):
    net = Net()
    path = net.save(
        tmp_path / "m.onnx", net.Conv(net.input("x", BATCH, 2, 7), net.random(2, 2, 3), pads=pads)
    )
    model, x = check(path), np.random.default_rng(0).normal(size=(4, 2, 7))
    np.testing.assert_allclose(evaluate(one_step(model.graph), x)[0], model.predict(x)[..., step])


@pytest.mark.parametrize("guard", [0.0, 1e-8])
def test_a_phase_feature_inside_a_canceller_is_bounded(tmp_path, radio, guard):
    net, tx = Net(), radio[0].tx
    x = net.input("x", 1, 1, 2)
    phase = net.Flatten(net.Div(x, net.Add(net.ReduceL2(x, [-1]), guard)))
    exact = Canceller(
        fdgen.load(net.save(tmp_path / "m.onnx", phase)).graph, Layout("interleaved"), input_scale=30.0
    )
    bounded = with_bounded_divisions(exact, tx)
    assert len(bounded.graph.nodes) == len(exact.graph.nodes)
    assert np.mean(abs(bounded.network_output(tx) - tx / abs(tx)) > 1e-6) < 1e-3
    faint = 1e-4 * tx.std() * np.ones(1, complex)
    assert abs(exact.network_output(faint)) > 0.99 and abs(bounded.network_output(faint)) < 0.05


def codec_file(path, channel):
    """QPSK, from one-hot messages to log-probabilities."""
    net, points = Net(), np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    sent = net.LpNormalization(net.MatMul(net.input("m", 1, 4), points), name="/encoder/norm/Div", out="sent")
    return net.save(path, net.LogSoftmax(net.MatMul(channel(net, sent), points.T), out="scores"))


def noise_first(net, x):
    return net.Add(net.Mul(net.RandomNormalLike(x), 0.25), x)


def noise_of_a_shape(net, x):
    return net.Add(x, net.Div(net.Reshape(net.RandomNormal(shape=[2], scale=0.5), [1, 2]), 2.0))


def noise_at_a_given_level(net, x):
    return net.Add(x, net.Mul(net.Sqrt(net.input("no", 1)), net.RandomNormalLike(x, scale=0.25)))


def noise_on_each_part(net, x):
    return net.Concat(*(noise_first(net, part) for part in net.Split(x, [1, 1], axis=1, outputs=2)), axis=1)


@pytest.mark.parametrize(
    "channel", [noise_first, noise_of_a_shape, noise_at_a_given_level, noise_on_each_part]
)
def test_a_noise_op_is_the_channel(tmp_path, channel):
    network = fdgen.load(codec_file(tmp_path / "m.onnx", channel)).network
    assert [n.attrs["args"] for n in network.graph.nodes if n.attrs.get("name") == "noise"] == [(0.25,)]
    assert network.predict(np.eye(4)).argmax(1).tolist() == [0, 1, 2, 3]
    codec = find_codec(network)
    np.testing.assert_allclose(abs(codec.codebook), 0.5**0.5)
    assert (
        codec.receivers[0].scores.outputs[0].op == "matmul"
    )  # the logarithm and the softmax are not computed


def test_a_codec_is_cut_at_a_module_a_node_or_a_tensor(tmp_path, needs):
    needs("cc", "make")
    path = codec_file(tmp_path / "m.onnx", lambda net, x: x)
    for name in ("encoder", "encoder.norm", "/encoder/norm/Div", "sent"):
        assert list(fdgen.cost(path, channel=name).devices) == ["transmitter", "scores"]
    fdgen.generate(path, output=tmp_path / "out", channel="encoder", snr_db=3, target="cpu")
    assert fdgen.verify(tmp_path / "out", backends=["c"]).passed


def test_a_plain_network_with_state(tmp_path, needs):
    needs("cc", "make")
    net = Net()
    y, h = net.recurrent("GRU", net.input("x", 1, 1, 2), 2, 2, net.input("h", 1, 1, 2))
    path = net.save(tmp_path / "m.onnx", net.linear(net.Flatten(y), 2, 2), h)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(400, 1, 2)))
    fdgen.generate(path, output=tmp_path / "out", inputs=[tmp_path / "x.npy"], target="cpu")
    assert fdgen.verify(tmp_path / "out", backends=["c"]).passed


def test_layers_are_named_after_their_modules(tmp_path):
    net = Net()
    x = net.linear(net.input("x", 1, 2), 2, 2, name="/body/net/net.0/Gemm")
    x = net.linear(net.linear(x, 2, 2, name="model/dense_1/MatMul"), 2, 2, name="/linear/Gemm")
    x = net.linear(x, 2, 2, name="node_linear")
    helper.set_metadata_props(
        net.nodes[-1], {"pkg.torch.onnx.name_scopes": "['', 'head', 'head.2', 'linear']"}
    )
    names = [layer["name"] for layer in fdgen.cost(net.save(tmp_path / "m.onnx", x)).layers]
    assert names == [
        "body.net.0",
        "dense_1",
        "/linear/Gemm",
        "head.2",
    ]  # `linear` is the canceller's own filter
