"""`TensorFlowOpLayer`, as TensorFlow 2.0 to 2.3 saved it. TensorFlow itself supplies each op's definition."""

import numpy as np
import pytest
from forged_models import functional, layer, refusal, source, values, write_h5

from fdgen.analyzer.keras import read_network

FUNCTIONS = {
    "slices": lambda tf, x: tf.stack([x[:, 1:, 0], x[:, :-1, 1], x[..., ::-1, -1][:, :3]], -1)[:, None],
    "envelope": lambda tf, x: tf.concat([x, tf.sqrt(tf.reduce_sum(tf.square(x), -1, True)) ** 3.0], 2),
    "arithmetic": lambda tf, x: (2.0 - x) * [1.0, -3.0] / (tf.abs(x) + 0.5) + tf.maximum(-x, 0.1),
    "normalise": lambda tf, x: tf.math.l2_normalize(x, 1) - tf.reduce_mean(x, [1, 2], True),
    "shapes": lambda tf, x: tf.squeeze(
        tf.expand_dims(tf.reshape(tf.transpose(x, [0, 2, 1]), [-1, 8]), 1), [1]
    ),
    "splits": lambda tf, x: tf.split(x, 2, 1)[1] * tf.split(x, [1, 2, -1], 1)[1] + tf.reverse(x, [1])[:, :2],
    "complex": lambda tf, x: (
        tf.abs(z := tf.complex(*tf.unstack(x, axis=2))) + tf.math.imag(tf.math.conj(z) * z * z)
    ),
    "activations": lambda tf, x: (
        tf.nn.softmax(tf.nn.leaky_relu(tf.tanh(x), 0.3))
        + tf.nn.relu(tf.cast(tf.cast(x, "float64"), "float32"))
    ),
}


def saved(tf, function, path):
    from google.protobuf.json_format import MessageToDict

    graph = (
        tf.function(lambda x: function(tf, x), autograph=False)
        .get_concrete_function(tf.TensorSpec([None, 4, 2]))
        .graph
    )
    wired = [(source(4, 2),)]
    for op in graph.get_operations()[1:]:
        known = {i: tf.get_static_value(x) for i, x in enumerate(op.inputs) if x.op.type == "Const"}
        if op.type != "Const":
            constants = {i: value.tolist() for i, value in known.items()}
            entry = layer(
                "TensorFlowOpLayer",
                op.name,
                node_def=MessageToDict(op.node_def),
                constants=constants,
                dtype="float32",
            )
            wired.append(
                (entry, [(x.op.name, 0, x.value_index) for i, x in enumerate(op.inputs) if i not in known])
            )
    return write_h5(path, functional([["x", 0, 0]], [[op.name, 0, 0]], *wired), version="2.2.4-tf")


@pytest.fixture
def tf(keras):
    return pytest.importorskip("tensorflow")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_ops_compute_what_tensorflow_does(tf, tmp_path, name):
    network, x = read_network(saved(tf, FUNCTIONS[name], tmp_path / "m.h5")), values(3, 4, 2)
    expected = FUNCTIONS[name](tf, tf.constant(x)).numpy()
    assert network.predict(x).shape == expected.shape
    np.testing.assert_allclose(network.predict(x), expected, atol=1e-4)


def test_other_ops_are_refused_by_name(tf, tmp_path):
    message = refusal(saved(tf, lambda tf, x: tf.cumsum(tf.math.lgamma(x), 1), tmp_path / "m.h5"))
    assert "Cumsum" in message and "Lgamma" in message
