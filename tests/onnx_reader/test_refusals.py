"""What fdgen cannot read is refused by name, in one line, before much time or memory is spent."""

import pickle
import time
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import BATCH, Net, refusal

import fdgen


def dense_file(path, opset=18, **options):
    net = Net(opset=opset)
    return net.save(path, net.Relu(net.linear(net.input("x", BATCH, 4), 4, 3)), **options)


def test_everything_unsupported_is_named_at_once(tmp_path):
    net = Net()
    x = net.Hardmax(net.Det(net.input("x", BATCH, 2, 2), name="/head/Det"), name="one\x1b[0m\n")
    x = net.Resize(net.Relu(net.Fused(x, domain="com.vendor"), leak=1), mode="cubic")
    message = refusal(net.save(tmp_path / "m.onnx", net.recurrent("GRU", x, 2, 2, clip=1.0)[0]))
    for words in (
        "Det ('head')",
        "Hardmax",
        "com.vendor.Fused",
        "leak of Relu",
        "mode=cubic of Resize",
        "clip of GRU",
    ):
        assert words in message


@pytest.mark.parametrize("opset", [11, 99])
def test_opsets_out_of_range(tmp_path, opset):
    assert f"opset {opset}" in refusal(dense_file(tmp_path / "m.onnx", opset))


@pytest.mark.parametrize(
    ("rows", "build", "words"),
    [
        (
            BATCH,
            lambda n, x: n.Div(x, n.ReduceL2(x, name="/power/ReduceL2")),
            "'power' works across the batch",
        ),
        (8, lambda n, x: n.Softmax(x, axis=0), "across the batch"),
        (BATCH, lambda n, x: n.Slice(x, [-1], [-9], [0], [-1]), "no axis for the batch"),
        (3, lambda n, x: n.Add(x, n.random(3, 4)), "rows of its batch differently"),
        (BATCH, lambda n, x: n.Reshape(x, n.Cast(x, to=TensorProto.INT64)), "depends on the model's inputs"),
        (BATCH, lambda n, x: n.Dropout(x, 0.5, True), "model.eval()"),
        (BATCH, lambda n, x: n.Add(x, n.Mul(x, n.RandomNormalLike(x))), "random values"),
        (BATCH, lambda n, x: n.Shape(x), "no tensor computed from the inputs"),
        (BATCH, lambda n, x: n.MatMul(x, np.full((4, 2), np.nan)), "NaN"),
        (BATCH, lambda n, x: n.MatMul(x, n.random(5, 2)), "weights of shape (5, 2)"),
        (BATCH, lambda n, x: n.Add(x, "nowhere"), "nowhere"),
        (BATCH, lambda n, x: n.Cast(x, to=TensorProto.COMPLEX64), "last axis of 2"),
    ],
)
def test_what_a_kernel_cannot_compute(tmp_path, rows, build, words):
    net = Net()
    assert words in refusal(net.save(tmp_path / "m.onnx", build(net, net.input("x", rows, 4))))


def endless(net, x):
    body = Net()
    body.input("time", kind=TensorProto.INT64)
    graph = body.graph(body.input("going", kind=TensorProto.BOOL), body.input("y", BATCH, 4))
    return net.Loop("", True, x, body=graph)


def doubling(net, x):
    for _ in range(40):
        x = net.Concat(x, x, axis=1)
    return x


@pytest.mark.parametrize(
    "build",
    [
        lambda n, x: n.Add(x, n.ConstantOfShape([10**6, 10**6])),
        lambda n, x: n.Add(x, n.Cast(n.Range(0, 10**12, 1), to=TensorProto.FLOAT)),
        lambda n, x: n.Add(n.Expand(1.0, [10**5, 1]), n.Expand(1.0, [10**5])),
        lambda n, x: n.Expand(x, [10**9, 1, 1]),
        lambda n, x: n.Tile(x, [1, 10**10]),
        lambda n, x: n.Pad(x, [0, 0, 0, 10**11]),
        lambda n, x: n.Conv(n.Unsqueeze(x, [1]), n.random(1, 1, 2), pads=[0, 10**11]),
        lambda n, x: n.ConvTranspose(n.Unsqueeze(x, [1]), n.random(1, 1, 2), strides=[10**11]),
        lambda n, x: n.recurrent("RNN", n.Expand(x, [20_000, 1, 1]), 4, 1)[0],
        lambda n, x: n.Relu(n.input("big", BATCH, 10**6, 10**6)),
        endless,
        doubling,
    ],
)
def test_limits_are_met_quickly(tmp_path, build):
    net = Net()
    path, start = net.save(tmp_path / "m.onnx", build(net, net.input("x", BATCH, 4))), time.process_time()
    assert "limit" in refusal(path)
    assert time.process_time() - start < 10


def test_a_function_that_calls_itself(tmp_path):
    again = helper.make_node("Again", ["a"], ["b"], domain="own")
    net = Net()
    y = net.Again(net.input("x", BATCH, 4), domain="own")
    function = helper.make_function("own", "Again", ["a"], ["b"], [again], [])
    assert "levels of nesting" in refusal(net.save(tmp_path / "m.onnx", y, functions=[function]))


def test_external_data_comes_from_the_models_own_folder_only(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = dense_file(folder / "m.onnx", save_as_external_data=True, location="w.data", size_threshold=0)
    (tmp_path / "other.data").write_bytes(content := (folder / "w.data").read_bytes())
    (folder / "link.data").symlink_to(tmp_path / "other.data")
    (folder / "short.data").write_bytes(content[:-4])

    def edited(location, rows=None):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            next(entry for entry in tensor.external_data if entry.key == "location").value = location
            tensor.dims[0] = rows or tensor.dims[0]
        (folder / "edited.onnx").write_bytes(model.SerializeToString())
        return folder / "edited.onnx"

    for location in ("../other.data", str(tmp_path / "other.data"), "link.data"):
        assert "outside its own folder" in refusal(edited(location))
    assert "'gone.data', which is missing" in refusal(edited("gone.data"))
    assert "cut short" in refusal(edited("short.data"))
    assert "limit of 40,000,000 weights" in refusal(edited("w.data", 10**9))
    (tmp_path / "alias.onnx").symlink_to(path)
    assert fdgen.cost(tmp_path / "alias.onnx").parameters == 15


def test_damaged_files_load_or_are_refused(tmp_path):
    net, rng, refused = Net(), np.random.default_rng(0), 0
    y, _ = net.recurrent("GRU", net.Transpose(net.input("x", BATCH, 2, 1), perm=[1, 0, 2]), 1, 1)
    content = net.save(path := tmp_path / "m.onnx", net.Gather(y, -1)).read_bytes()
    for trial in range(300):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(damaged))] = rng.integers(128)
        path.write_bytes(damaged.tobytes() if trial % 10 else content[: rng.integers(len(content))])
        try:
            fdgen.load(path)
        except fdgen.InputError as error:
            refused += 1
            assert str(error).isprintable()
    assert refused > 100


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["m.pt", "m.pth", "m.onnx", "m.h5"])
def test_a_pytorch_file_is_never_unpickled(tmp_path, name):
    content, path = pickle.dumps(Marker(tmp_path / "ran")), tmp_path / name
    path.write_bytes(content)
    assert "torch.onnx.export(" in refusal(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("m/data.pkl", content)
    assert "torch.onnx.export(" in refusal(path)
    assert not (tmp_path / "ran").exists()


def test_the_content_says_what_a_file_is_and_not_its_suffix(tmp_path):
    assert fdgen.cost(dense_file(tmp_path / "m.h5")).flops == 27
    assert "but there is " in refusal(tmp_path / "m.onnx") and "m.h5; check the suffix" in refusal(
        tmp_path / "m"
    )
    np.savez(tmp_path / "capture.npz", tx=np.zeros(3))
    assert "--capture" in refusal(tmp_path / "capture.npz")
    for content, words in (
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\x1c\0\0\0TFL3", "tf2onnx"),
        (b"", "empty"),
        (b"hello", "not a Keras or ONNX model"),
    ):
        (tmp_path / "other.onnx").write_bytes(content)
        assert words in refusal(tmp_path / "other.onnx")
