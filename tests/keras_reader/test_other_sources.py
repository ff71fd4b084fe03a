"""Models that come in other ways than one whole file: live, or as weights with a spec."""

import json

import h5py
import numpy as np
import pytest
from forged_models import layer, refusal, sequential, source, values, write_h5
from keras_models import MODELS, random_inputs, randomise

import fdgen

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def write_weights(path, layers):
    """As `save_weights` does in Keras 2."""
    with h5py.File(path, "w") as file:
        file.attrs["layer_names"] = np.array(["input_1", *layers], "S")
        file.create_group("input_1").attrs["weight_names"] = np.array([], "S")
        for name, arrays in layers.items():
            names = [f"{name}/w{9 - i}:0" for i in range(len(arrays))]
            file.create_group(name).attrs["weight_names"] = np.array(names, "S")
            file[name].update(dict(zip(names, arrays)))
    return path


def test_a_live_model_and_its_inputs_in_a_list_or_a_dict(keras):
    model = MODELS["merges"](keras)
    inputs, loaded = random_inputs(model), fdgen.load(model)
    named = {given._keras_history.operation.name: x for given, x in zip(model.inputs, inputs)}
    for outputs in (loaded.predict(inputs), loaded.predict(*inputs), loaded.predict(named)):
        for ours, theirs in zip(outputs, model(inputs), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert fdgen.cost(model).parameters == model.count_params()
    with pytest.raises(fdgen.InputError, match="inputs are"):
        loaded.predict({"other": inputs[0]})


def test_a_list_is_one_input_or_its_rows(keras):
    model, x = fdgen.load(MODELS["dense"](keras)), values(3, 5)
    for given, rows in (([x], x), (x.tolist(), x), ([x[0]], x[:1])):
        np.testing.assert_array_equal(model.predict(given), model.predict(rows))


def test_other_objects_are_refused():
    class Module:
        def state_dict(self):
            raise AssertionError

    for model, words in ((Module(), "torch.onnx.export"), (3, "not a int"), ("ffnn:4", "--weights-file")):
        with pytest.raises(fdgen.InputError, match=words):
            fdgen.load(model)


@pytest.mark.parametrize("spec", ["ffnn:" + "-".join("3" * 11), "ffnn:4:tanh", "rnn:3-2"])
def test_keras_3_weights_with_a_spec(keras, tmp_path, spec):
    k, (family, widths, *activation) = keras.layers, spec.split(":")
    if family == "rnn":
        shape, hidden = (5, 2), [k.SimpleRNN(3, return_sequences=True), k.SimpleRNN(2)]
    else:
        shape, hidden = (10,), [k.Dense(int(n), (activation or ["relu"])[0]) for n in widths.split("-")]
    model = randomise(keras.Sequential([keras.Input(shape), *hidden, k.Dense(2)]))
    model.save_weights(path := tmp_path / "m.weights.h5")
    loaded = fdgen.load(spec, {"window": "input:shape=5x2"} if family == "rnn" else {}, path)
    np.testing.assert_allclose(loaded.predict(x := values(4, *shape)), model(x), atol=1e-5)
    assert fdgen.cost(spec, weights_file=path, taps=5).flops == fdgen.cost(spec, taps=5).flops


def test_two_heads_and_complex_parts(tmp_path):
    hidden, heads = [values(6, 4), values(4)], [[values(4, 1, seed=n), values(1, seed=n)] for n in (1, 2)]
    path = write_weights(tmp_path / "real.h5", {"z": hidden, "re": heads[0], "im": heads[1]})
    expected = [np.maximum((x := values(5, 6)) @ hidden[0] + hidden[1], 0) @ w + b for w, b in heads]
    np.testing.assert_allclose(
        fdgen.load("ffnn:4", weights_file=path).predict(x), np.hstack(expected), atol=1e-5
    )
    for spec, words in (
        ("ffnn:5", r"holds \[\[\(6, 4\)"),
        ("cvnn:4", "needs weights"),
        ("poly:3", "network's spec"),
    ):
        with pytest.raises(fdgen.InputError, match=words):
            fdgen.load(spec, weights_file=path)
    assert "with a spec such as ffnn:18" in refusal(path)

    first, last = (
        [values(*shape, seed=n) for shape in shapes for n in (1, 2)]
        for shapes in ([(6, 4), (4,)], [(4, 1), (1,)])
    )
    path = write_weights(tmp_path / "complex.h5", {"a": first, "b": last})
    h = (z := x + 1j * x[::-1]) @ (first[0] + 1j * first[1]) + first[2] + 1j * first[3]
    expected = (h.real.clip(0) + 1j * h.imag.clip(0)) @ (last[0] + 1j * last[1]) + last[2] + 1j * last[3]
    np.testing.assert_allclose(fdgen.load("cvnn:4", weights_file=path).predict(z), expected, atol=1e-4)


def test_a_tensorflow_checkpoint_with_a_spec(keras, tmp_path):
    """These are Keras 2's objects. Each weight is stored under its shortest name, which hides its layer."""
    import tensorflow as tf

    k = keras.layers
    model = randomise(keras.Sequential([keras.Input((13, 2)), k.SimpleRNN(3), k.Dense(2)]))
    weights = [tf.Variable(array) for array in model.get_weights()]
    cell = tf.train.Checkpoint(**dict(zip(("kernel", "recurrent_kernel", "bias"), weights)))
    layers = tf.train.Checkpoint(cell=cell), tf.train.Checkpoint(bias=weights[4], kernel=weights[3])
    root = tf.train.Checkpoint(
        variables=weights, **{f"layer_with_weights-{n}": x for n, x in enumerate(layers)}
    )
    root.write(str(tmp_path / "best"))
    for name in ("best", "best.index", "best.data-00000-of-00001"):
        loaded = fdgen.load("rnn:3", weights_file=tmp_path / name)
        np.testing.assert_allclose(loaded.predict(x := values(4, 13, 2)), model(x), atol=1e-5)
    with pytest.raises(fdgen.InputError, match="checkpoint, which holds no architecture"):
        fdgen.load(tmp_path / "best")
    index, content = tmp_path / "best.index", (tmp_path / "best.index").read_bytes()
    for damaged in (content[:-9], content[40:], b""):
        index.write_bytes(damaged)
        with pytest.raises(fdgen.InputError, match="damaged"):
            fdgen.load("rnn:3", weights_file=index)


def test_generate_takes_a_spec_with_weights(tmp_path, radio, radio_files, cli):
    arrays = [node.attrs["value"] for node in radio[1].network.nodes if node.attrs.get("parameter")]
    path = write_weights(tmp_path / "w.h5", {"dense": arrays[:2], "dense_1": arrays[2:]})
    options = "--capture", radio_files[1], "--target", "cpu", "--envelope", "capture", "-o", tmp_path / "out"
    status, out, _ = cli("generate", "ffnn:6", "--weights-file", path, *options, "--json")
    assert status == 0 and json.loads(out)["float_db"] == pytest.approx(radio[1].score(radio[0])[1], abs=0.2)


def test_an_hdf5_capture_is_not_taken_for_weights(tmp_path):
    with h5py.File(tmp_path / "capture.h5", "w") as file:
        file["tx"] = np.zeros(4)
    assert "--capture" in refusal(tmp_path / "capture.h5")


def test_a_complex_input_that_was_saved_as_float(tmp_path):
    arrays = {"kernel_real:0": values(3, 2), "kernel_imag:0": values(3, 2, seed=1)}
    dense = layer("ComplexDense", "d", units=2, use_bias=False)
    path = write_h5(
        tmp_path / "m.h5",
        sequential(source(3, 1, dtype="float32"), layer("Flatten", "f"), dense),
        {"d": arrays},
    )
    z = values(4, 3) + 1j * values(4, 3, seed=2)
    expected = z @ (arrays["kernel_real:0"] + 1j * arrays["kernel_imag:0"])
    np.testing.assert_allclose(fdgen.load(path).predict(z), expected, atol=1e-5)
    assert fdgen.cost(path).flops == 6 * 8 + 4 * 2


def test_the_shared_cases(shared):
    assert fdgen.cost(shared / "cases/complex_saved_as_float.h5").flops == 994
    with np.load(shared / "cases/normalised_separable.keras.npz") as arrays:
        ours = fdgen.load(shared / "cases/normalised_separable.keras").predict(arrays["in0"])
        np.testing.assert_allclose(ours, arrays["out0"], atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"channel": "noise"}])
def test_a_one_hot_input_to_an_embedding_is_named_as_the_cause(keras, tmp_path, options):
    k = keras.layers
    stack = (
        k.Embedding(8, 2, name="table"),
        k.Flatten(),
        k.Dense(2),
        k.GaussianNoise(0.1, name="noise"),
        k.Dense(8, "softmax"),
    )
    with pytest.raises(fdgen.InputError, match=r"Embedding 'table' looks up 8 indices.*one-hot"):
        fdgen.generate(
            randomise(keras.Sequential([keras.Input((8,)), *stack])), output=tmp_path / "out", **options
        )
