"""The reader computes what ONNX Runtime computes, on seeded random models in the exporters' spellings."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import BATCH, Net, check, refusal, session

import fdgen

END = 2**63 - 1


def random_layer(net, x, channels, length, rows):
    """One layer on (batch, channels, length), and the two sizes after it."""
    rng = net.rng

    def draw(low, high):
        return int(rng.integers(low, high + 1))

    taps, stride = draw(1, min(length, 3)), draw(1, 2)
    pads = [draw(0, taps - 1), draw(0, taps - 1)]
    match draw(0, 8):
        case 0:
            groups = int(rng.choice([1, channels]))
            width, gap = groups * draw(1, 2), 1 + (2 * taps - 1 <= length)
            kernel = net.random(width, channels // groups, taps)
            y = net.Conv(
                x, kernel, net.random(width), group=groups, strides=[stride], pads=pads, dilations=[gap]
            )
            return y, width, (length + sum(pads) - gap * (taps - 1) - 1) // stride + 1
        case 1:
            y = net.ConvTranspose(
                x,
                net.random(channels, 1, 3),
                group=channels,
                strides=[stride],
                pads=[1, 0],
                dilations=[3 - stride],
            )
            return y, channels, (length - 1) * stride + 2 * (3 - stride)
        case 2:
            kind, options = [("MaxPool", {}), ("AveragePool", {"count_include_pad": 1})][draw(0, 1)]
            y = getattr(net, kind)(
                x, kernel_shape=[taps], strides=[min(stride, taps)], ceil_mode=1, **options
            )
            return y, channels, -(-(length - taps) // min(stride, taps)) + 1
        case 3 if length < 9:
            kind, ways, units = rng.choice(["RNN", "GRU", "LSTM"]), draw(1, 2), draw(1, 3)
            options = {"linear_before_reset": draw(0, 1)} if kind == "GRU" else {}
            direction = "bidirectional" if ways == 2 else rng.choice(["forward", "reverse"])
            steps = net.Transpose(x, perm=[2, 0, 1])
            shape = net.Concat([ways], net.Unsqueeze(net.Gather(net.Shape(steps), 1), [0]), [units], axis=0)
            first = net.Expand(draw(0, 1) * net.random(ways, 1, units), shape)
            y, *_ = net.recurrent(
                kind, steps, channels, units, first, ways=ways, direction=direction, **options
            )
            return net.Reshape(net.Transpose(y, perm=[2, 1, 3, 0]), [0, -1, length]), ways * units, length
        case 4:  # a dense layer with the batch merged into another axis
            flat = net.linear(net.Reshape(x, [-1, length]), length, width := draw(2, 5))
            batch = net.Slice(net.Shape(x), [0], [1]) if rows == BATCH else [rows]
            return net.Reshape(flat, net.Concat(batch, [channels, width], axis=0)), channels, width
        case 5:
            return net.BatchNormalization(x, *(abs(net.random(channels)) for _ in range(4))), channels, length
        case 6:
            later = net.Pad(net.Slice(x, [1], [END], [2]), [0, 0, 0, 0, 0, 1]) if length > 1 else x
            return net.Concat(x, net.Mul(later, net.Sigmoid(x)), axis=1), 2 * channels, length
        case 7:
            return net.Sub(x, net.ReduceMean(net.Softmax(x, axis=1), [2])), channels, length
    return (
        getattr(net, rng.choice(["Tanh", "LeakyRelu", "Elu", "HardSwish", "Softplus", "Erf"]))(x),
        channels,
        length,
    )


@pytest.mark.parametrize("seed", range(60))
def test_random_models(tmp_path, seed):
    net, rows = Net(seed, 18 + seed % 4), (BATCH, 1, 3, 2)[seed // 4 % 4]
    x, channels, length = net.input("x", rows, 2, 6), 2, 6
    for _ in range(5):
        x, channels, length = random_layer(net, x, channels, length, rows)
    model = check(net.save(tmp_path / "m.onnx", x))
    assert (model.graph.inputs[0].shape, model.graph.outputs[0].shape) == ((2, 6), (channels, length))


def test_the_shared_exports_give_what_pytorch_gave(shared):
    records = sorted(shared.glob("cases/onnx/*.npz"))
    assert len(records) >= 4
    for record in records:
        with np.load(record) as arrays:
            ours = fdgen.load(record.with_suffix("")).predict(arrays["in0"])
            np.testing.assert_allclose(ours, arrays["out0"], atol=1e-5, strict=False)
            assert ours.shape == arrays["out0"].shape


@pytest.mark.parametrize("rows", [BATCH, 1, 4])
def test_the_batch_may_come_second(tmp_path, rows):
    net = Net(opset=13)
    y, h = net.recurrent("GRU", net.input("x", 5, rows, 2), 2, 3)
    model = check(net.save(tmp_path / "m.onnx", net.Squeeze(y, [1]), net.Squeeze(h, [0])))
    assert [node.shape for node in (*model.graph.inputs, *model.graph.outputs)] == [(5, 2), (5, 3), (3,)]
    assert model.predict(np.ones((7, 5, 2)))[0].shape == (7, 5, 3)  # rows first, as the commands take them


def test_a_model_may_have_no_batch_axis(tmp_path):
    net = Net()
    path = net.save(tmp_path / "vector.onnx", net.MatMul(net.input("x", 6), net.random(6, 2)))
    x = np.ones((4, 6), "f")
    np.testing.assert_allclose(fdgen.load(path).predict(x)[3], session(path).run(None, {"x": x[3]})[0], 1e-5)
    net = Net()
    path = net.save(tmp_path / "matrix.onnx", net.ReduceSum(net.input("x", 6, 2), [0], keepdims=0))
    assert "add --layer x=input:shape=6x2" in refusal(path)
    assert fdgen.load(path, {"x": "input:shape=6x2"}).predict(np.ones((1, 6, 2))).tolist() == [[6, 6]]


def test_a_batch_that_tracing_fixed_is_read_though_declared_free(tmp_path):
    net = Net()
    check(
        net.save(tmp_path / "m.onnx", net.linear(net.Reshape(net.input("x", BATCH, 3, 2), [1, 6]), 6, 2)),
        rows=1,
    )


@pytest.mark.parametrize("shape", [(BATCH, "time", 2), (1, "time", 2), ("n0", "n1", 2)])
def test_an_open_length_is_declared(tmp_path, shape):
    net = Net()
    path = net.save(tmp_path / "m.onnx", net.ReduceMax(net.input("x", *shape), [1]))
    assert "--layer x=input:shape=LENGTHx2" in refusal(path)
    assert "make them agree" in refusal(path, {"x": "input:shape=3x5"})
    check(path, {"x": "input:shape=3x2"})


def test_envelope_and_phase_features(tmp_path):
    net = Net()
    x = net.input("x", BATCH, 4, 2)
    size = net.ReduceL2(x, [-1])
    powers = net.Pow(size, np.array([0.0, 1, 2, 3, 1.5, -1]))
    guarded = net.Where(net.Greater(size, 0.8), net.Div(x, size), net.Neg(x))
    model = check(net.save(tmp_path / "m.onnx", net.Concat(powers, guarded, axis=-1)))
    assert np.isfinite(model.predict(np.zeros((1, 4, 2)))).all()


def test_a_loop_from_tf2onnx_costs_what_the_recurrent_op_does(tmp_path):
    net, body = Net(), Net(1)
    steps = net.Transpose(net.input("x", BATCH, 13, 2), perm=[1, 0, 2])
    time, going = body.input("time", kind=TensorProto.INT64), body.input("going", kind=TensorProto.BOOL)
    fed_back = body.MatMul(body.input("h", BATCH, 20), body.random(20, 20))
    h = body.Tanh(body.Add(body.linear(body.Gather(steps, time), 2, 20), fed_back))
    zeros = net.Expand(0.0, net.Concat(net.Shape("x", end=1), [20], axis=0))
    graph = body.graph(body.Identity(going), h, body.Identity(h))
    _, sequence = net.Loop(13, True, zeros, body=graph, outputs=2)
    model = check(net.save(tmp_path / "m.onnx", net.linear(net.Gather(sequence, -1), 20, 2)))
    ours, spec = fdgen.cost(model, linear_taps=13), fdgen.cost("rnn:20")
    assert (ours.flops, ours.executed_flops, ours.parameters) == (
        spec.flops,
        spec.executed_flops,
        spec.parameters,
    )


def test_lists_of_tensors_and_functions(tmp_path):
    scaled = helper.make_node("LeakyRelu", ["a"], ["b"])
    scaled.attribute.append(helper.make_attribute_ref("alpha", 1, ref_attr_name="slope"))
    function = helper.make_function(
        "own", "Leak", ["a"], ["b"], [scaled], [helper.make_opsetid("", 18)], ["slope"]
    )
    net = Net()
    parts = net.SplitToSequence(net.input("x", BATCH, 3, 2), axis=1, keepdims=0)
    last, first = net.Leak(net.SequenceAt(parts, -1), domain="own", slope=0.25), net.SequenceAt(parts, 0)
    lists = net.SequenceConstruct(last, first), net.SequenceInsert(net.SequenceEmpty(), last)
    outputs = [net.ConcatFromSequence(items, axis=1, new_axis=n) for n, items in enumerate(lists)]
    check(net.save(tmp_path / "m.onnx", *outputs, functions=[function]))


def test_an_index_input_has_levels_even_where_tf2onnx_wraps_it(tmp_path):
    net = Net()
    m = net.input("m", BATCH, 1, kind=TensorProto.INT64)
    is_negative = net.Cast(net.Less(net.Cast(m, to=TensorProto.FLOAT), 0.0), to=TensorProto.INT64)
    rows = net.Gather(net.random(4, 3), net.Add(m, net.Mul(is_negative, 4)))
    model = check(net.save(tmp_path / "m.onnx", rows, net.OneHot(m, 5, [0.0, 1.0])))
    assert model.graph.inputs[0].attrs["levels"] == 4
    assert not any(node.op == "curve" for node in model.graph.nodes)


def test_a_computed_index_picks_from_a_table(tmp_path):
    net = Net()
    bits = net.Cast(net.Greater(net.input("x", BATCH, 3), 0.0), to=TensorProto.FLOAT)
    index = net.Sub(net.Cast(net.MatMul(bits, [4.0, 2.0, 1.0]), to=TensorProto.INT64), 2)
    check(net.save(tmp_path / "m.onnx", net.Gather(net.random(8, 2), index)), rows=40)


def test_external_data(tmp_path):
    net = Net()
    y = net.linear(net.input("x", BATCH, 30), 30, 20)
    path = net.save(
        tmp_path / "m.onnx", y, save_as_external_data=True, location="m.onnx.data", size_threshold=0
    )
    assert path.stat().st_size < 1000
    check(path)


def test_onnx_is_imported_only_for_an_onnx_file():
    script = "import sys, fdgen; fdgen.cost('ffnn:2'); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "fdgen.api.models" in modules.split() and "onnx" not in modules.split()
