"""ONNX models written node by node, as the exporters spell them, and ONNX Runtime to compare with."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import fdgen

BATCH = "batch"


class Net:
    """Each ONNX op is a method, which gives the name of its output. Arrays and numbers become initialisers."""

    def __init__(self, seed=0, opset=18):
        self.rng, self.opset = np.random.default_rng(seed), opset
        self.nodes, self.inputs, self.weights = [], [], []

    def input(self, name, *shape, kind=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def random(self, *shape):
        return (
            self.rng.uniform(0.2, 1, shape) * self.rng.choice([-1, 1], shape) / np.sqrt(shape[-1])
        ).astype("f")

    def constant(self, value):
        array = np.asarray(value)
        name = f"c{id(self):x}_{len(self.weights)}"
        self.weights.append(
            numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array, name)
        )
        return name

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, name=None, out=None, **attributes):
            name = name or f"node_{kind}_{len(self.nodes)}"
            results = [out] if out else [f"{name}:{i}:{id(self):x}" for i in range(outputs)]
            given = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self.nodes.append(helper.make_node(kind, given, results, name, **attributes))
            return results if outputs > 1 else results[0]

        return add

    def linear(self, x, inputs, outputs, **options):
        return self.Gemm(x, self.random(outputs, inputs), self.random(outputs), transB=1, **options)

    def recurrent(self, kind, x, inputs, units, *states, ways=1, **options):
        rows = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * units
        arrays = self.random(ways, rows, inputs), self.random(ways, rows, units), self.random(ways, 2 * rows)
        outputs = 2 + (kind == "LSTM")
        return getattr(self, kind)(x, *arrays, "", *states, hidden_size=units, outputs=outputs, **options)

    def graph(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "net", self.inputs, results, self.weights)

    def save(self, path, *outputs, functions=(), **options):
        opsets = [helper.make_opsetid("", self.opset), *(helper.make_opsetid(f.domain, 1) for f in functions)]
        model = helper.make_model(
            self.graph(*outputs), opset_imports=opsets, ir_version=10, functions=functions
        )
        onnx.save(model, str(path), "protobuf", **options)
        return path


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(str(path), options)


def random_feed(runtime, rows=3, seed=0):
    """An array for each input. Integers are from 0 to 3."""
    rng, feed = np.random.default_rng(seed), {}
    for given in runtime.get_inputs():
        shape = [n if isinstance(n, int) else rows for n in given.shape]
        is_float = given.type == "tensor(float)"
        feed[given.name] = (
            rng.normal(size=shape).astype("f") if is_float else rng.integers(0, 4, shape, given.type[7:-1])
        )
    return feed


def as_list(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


def check(path, layers=None, rows=3):
    """Load the model, and compare one call of it with ONNX Runtime's."""
    runtime, model = session(path), fdgen.load(path, layers)
    feed = random_feed(runtime, rows)
    for ours, theirs in zip(as_list(model.predict(*feed.values())), runtime.run(None, feed), strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, atol=2e-5, rtol=1e-4)
    return model


def refusal(path, layers=None):
    """The message with which the file is refused, which must be one line."""
    with pytest.raises(fdgen.InputError) as caught:
        fdgen.load(path, layers)
    assert str(caught.value).isprintable()
    return str(caught.value)
