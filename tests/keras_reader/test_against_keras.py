"""The reader computes what Keras computes, in every format that Keras saves."""

import numpy as np
import pytest
from forged_models import refusal
from keras_models import MODELS, random_inputs, randomise

from fdgen.analyzer.keras import read_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

# Batch norm keeps two of its four arrays once folded.
FOLDED = {"batch_norm_twice", "batch_norm_partial", "nested", "time_distributed_model"}


def as_list(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


def saved_forms(model, folder):
    model.save(folder / "whole.h5")
    model.save(folder / "whole.keras")
    model.save_weights(folder / "split.weights.h5")
    (folder / "split.json").write_text(model.to_json())
    return [folder / name for name in ("whole.h5", "whole.keras", "split.json")]


@pytest.mark.parametrize("name", MODELS)
def test_outputs_and_parameters_match(keras, tmp_path, name):
    model = MODELS[name](keras)
    assert all(np.all(weight) for weight in model.get_weights())
    inputs = random_inputs(model)
    expected = as_list(model(inputs if len(inputs) > 1 else inputs[0]))
    for path in saved_forms(model, tmp_path):
        network = read_network(path)
        for ours, theirs in zip(as_list(network.predict(*inputs)), expected, strict=True):
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-5, err_msg=path.name)
        assert len(set(network.output_names)) == len(expected)
        if name not in FOLDED:
            learned = sum(node.size for node in network.graph.nodes if node.attrs.get("parameter"))
            assert learned == model.count_params()


@pytest.mark.parametrize("kind", ["SimpleRNN", "GRU", "LSTM"])
def test_rows_are_successive_calls_of_a_stateful_layer(keras, tmp_path, kind):
    recurrent = getattr(keras.layers, kind)(3, stateful=True)
    model = randomise(keras.Sequential([keras.Input(batch_shape=(1, 2, 2)), recurrent]))
    model.save(tmp_path / "m.keras")
    (rows,) = random_inputs(model)
    expected = np.concatenate([model(row[None]) for row in rows])
    np.testing.assert_allclose(read_network(tmp_path / "m.keras").predict(rows), expected, atol=1e-5)


def test_an_open_time_axis_is_declared(keras, tmp_path):
    model = randomise(keras.Sequential([keras.Input((None, 2), name="x"), keras.layers.GRU(3)]))
    model.save(path := tmp_path / "m.keras")
    assert "--layer x=input:shape=LENGTHx2" in refusal(path)
    assert "make them agree" in refusal(path, {"x": "input:shape=5x3"})
    rows = np.random.default_rng(0).normal(size=(4, 5, 2))
    np.testing.assert_allclose(
        read_network(path, {"x": "input:shape=5x2"}).predict(rows), model(rows), atol=1e-5
    )


def test_dict_inputs_follow_the_order_of_model_inputs(keras, tmp_path):
    b, a = keras.Input((2,), name="b"), keras.Input((2,), name="a")
    model = keras.Model({"b": b, "a": a}, b - 2 * a)
    model.save(tmp_path / "m.keras")
    names = [node.attrs["name"] for node in read_network(tmp_path / "m.keras").graph.inputs]
    assert names == [tensor.name for tensor in model.inputs]


def test_layers_name_their_nodes(keras, tmp_path):
    MODELS["nested"](keras).save(tmp_path / "m.keras")
    network = read_network(tmp_path / "m.keras")
    assert network.layer_outputs["block/core/last"].layer == "block/core/last"
    assert network.layer_outputs["block/core"] is network.layer_outputs["block/core/last"]


def test_an_embedding_takes_indices_and_noise_marks_the_channel(keras, tmp_path):
    MODELS["autoencoder"](keras).save(tmp_path / "m.keras")
    network = read_network(tmp_path / "m.keras")
    assert network.graph.inputs[0].attrs["levels"] == 4
    channel = network.layer_outputs["channel"]
    assert (channel.attrs, channel.tally) == ({"name": "noise", "args": (0.3,)}, "folded")
    assert channel in network.graph.nodes
    assert network.graph.outputs[0].attrs["name"] == "softmax"


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda keras, x: keras.ops.mean(x), "batch"),
        (lambda keras, x: keras.ops.sum(x, axis=0), "batch"),
        (lambda keras, x: x[0], "batch"),
        (lambda keras, x: keras.ops.reshape(x, (-1, 2)), "batch"),
        (lambda keras, x: keras.ops.transpose(x), "batch"),
        (lambda keras, x: x**0.3, "exponent"),
        (lambda keras, x: keras.ops.cast(x, "int32"), "int32"),
        (lambda keras, x: keras.ops.average(x, axis=1), "Average"),
        (lambda keras, x: keras.layers.Dropout(0.5)(x, training=True), "training"),
        (lambda keras, x: keras.layers.Embedding(4, 2, mask_zero=True)(x), "mask_zero"),
        (lambda keras, x: keras.layers.Embedding(4, 2)(x + 1), "Input of its own"),
        (lambda keras, x: keras.layers.Lambda(lambda v: 2 * v, name="f")(x), "--layer f=KIND"),
    ],
)
def test_what_would_differ_from_keras_is_refused(keras, tmp_path, build, words):
    x = keras.Input((4,))
    keras.Model(x, build(keras, x)).save(tmp_path / "m.keras")
    assert words in refusal(tmp_path / "m.keras")


def test_a_subclass_is_not_taken_for_the_keras_layer_of_its_name(keras, tmp_path):
    class Dense(keras.layers.Dense):
        pass

    keras.Sequential([keras.Input((2,)), Dense(2, name="mine")]).save(tmp_path / "m.keras")
    assert "Dense ('mine')" in refusal(tmp_path / "m.keras")


def test_quantised_weights_are_refused(keras, tmp_path):
    model = MODELS["dense"](keras)
    model.quantize("int8")
    model.save(tmp_path / "m.keras")
    assert "option dtype of Dense" in refusal(tmp_path / "m.keras")


@pytest.mark.parametrize("axis", [-1, 1, (1, 2), None])
def test_normalization_adapted_or_given(keras, tmp_path, axis):
    k, x = keras.layers, np.random.default_rng(0).normal([1, -2], [3, 0.1], (20, 3, 2)).astype("float32")
    (adapted := k.Normalization(axis)).adapt(x)
    given = k.Normalization(mean=[0.5, 1.0], variance=[4.0, 0.25], invert=True)
    inner = keras.Sequential(
        [keras.Input((3, 2)), adapted, k.Dense(2), given, k.Normalization(None, 1.0, 2.0)]
    )
    model = keras.Sequential([keras.Input((3, 2)), inner])
    for path in saved_forms(model, tmp_path):
        np.testing.assert_allclose(read_network(path).predict(x), model(x), atol=1e-4, err_msg=path.name)
