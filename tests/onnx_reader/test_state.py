"""State that a model takes and gives back becomes the state of a stream."""

import numpy as np
import pytest
from onnx_models import BATCH, Net, check, refusal, session

import fdgen


def check_stream(path, pairs, layers=None):
    """Call ONNX Runtime once a sample, feeding each output of `pairs` back to its input."""
    runtime, model = session(path), fdgen.load(path, layers)
    feed = {
        x.name: np.zeros([n if isinstance(n, int) else 1 for n in x.shape], "f") for x in runtime.get_inputs()
    }
    stream, expected = np.random.default_rng(0).normal(size=(12, *feed["x"].shape[1:])).astype("f"), []
    for sample in stream:
        results = dict(
            zip((y.name for y in runtime.get_outputs()), runtime.run(None, feed | {"x": sample[None]}))
        )
        feed |= {given: results[result] for given, result in pairs.items()}
        expected.append(results["y"][0])
    np.testing.assert_allclose(model.predict(stream), expected, atol=1e-5)
    assert model.network.output_names == ("y",) and len(model.graph.states) == len(pairs)


@pytest.mark.parametrize(("rows", "steps"), [(BATCH, 1), (1, 1), (2, 1), (BATCH, "time"), (1, "time")])
def test_a_stacked_lstm_whose_names_and_order_say_nothing(tmp_path, rows, steps):
    net = Net()
    y = net.Transpose(net.input("x", rows, steps, 2), perm=[1, 0, 2])
    given, finals = [net.input(name, 2, rows, 2) for name in "ab"], []
    for layer in range(2):
        y, *last = net.recurrent("LSTM", y, 2, 2, *(net.Slice(s, [layer], [layer + 1], [0]) for s in given))
        y = net.Squeeze(y, [1])
        finals.append(last)
    h, c = (net.Concat(*parts, axis=0, out=name) for parts, name in zip(zip(*finals), "qp"))
    path = net.save(tmp_path / "m.onnx", c, net.Transpose(y, perm=[1, 0, 2], out="y"), h)
    if rows != 2:
        check_stream(path, {"a": "q", "b": "p"})
    if steps == 1:
        assert len(check(path).graph.states) == 2


@pytest.mark.parametrize(
    ("names", "order"), [("a b p q", 1), ("h_in c_in h_out c_out", -1), ("h0 c0 hn cn", -1)]
)
def test_a_cell_that_is_written_out(tmp_path, names, order):
    net, (h, c, next_h, next_c) = Net(), names.split()
    total = net.Add(net.linear(net.input("x", BATCH, 2), 2, 3), net.linear(net.input(h, BATCH, 3), 3, 3))
    net.Tanh(net.Add(net.Mul(net.Sigmoid(total), net.input(c, BATCH, 3)), total, out=next_c), out=next_h)
    path = net.save(tmp_path / "m.onnx", net.linear(next_h, 3, 2, out="y"), *[next_h, next_c][::order])
    check_stream(path, {h: next_h, c: next_c})


def test_a_delay_line(tmp_path):
    net = Net()
    window = net.Concat(net.Unsqueeze(net.input("x", 1, 2), [1]), net.input("a", 1, 4, 2), axis=1)
    outputs = net.linear(net.Flatten(window), 10, 2, out="y"), net.Slice(window, [0], [4], [1], out="p")
    check_stream(net.save(tmp_path / "m.onnx", *outputs), {"a": "p"})


def test_what_shows_no_sign_of_being_state_is_not_unless_declared(tmp_path):
    net = Net()
    x, q = net.input("x", BATCH, 2), net.input("q_in", BATCH, 2)
    path = net.save(tmp_path / "m.onnx", net.Sub(x, q, out="y"), net.Mul(net.Tanh(q), x, out="q_out"))
    assert not check(path).graph.states
    check_stream(path, {"q_in": "q_out"}, {"q_in": "state:output=q_out"})
    assert "those are: 'y', 'q_out'" in refusal(path, {"q_in": "state:output=z"})
    assert "its inputs are 'x', 'q_in'" in refusal(path, {"q": "input"})
    assert fdgen.load(path, {"q_in": "constant:value=3"}).predict(np.ones((1, 2)))[0].tolist() == [[-2, -2]]


def test_a_first_state_that_no_output_gives_back_is_zero_unless_declared(tmp_path):
    net = Net()
    steps = net.Transpose(net.input("x", BATCH, 4, 2), perm=[1, 0, 2])
    _, h = net.recurrent("GRU", steps, 2, 3, net.input("h_0", 1, BATCH, 3))
    path = net.save(tmp_path / "m.onnx", net.linear(net.Squeeze(h, [0]), 3, 2, out="y"))
    check(path)
    check_stream(path, {})
    assert len(fdgen.load(path, {"h_0": "input"}).graph.inputs) == 2
