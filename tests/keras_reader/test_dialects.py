"""Older Keras versions and the complex-valued libraries, against the formulas that they implement."""

import json

import h5py
import numpy as np
import pytest
from forged_models import (
    functional,
    layer,
    refusal,
    sequential,
    source,
    values,
    write_archive,
    write_dense,
    write_h5,
)

from fdgen.analyzer.keras import read_network

X = values(5, 3)
Z = X + 1j * values(5, 3, seed=1)
RE, IM, BIAS_RE, BIAS_IM = values(3, 2), values(3, 2, seed=1), values(2), values(2, seed=1)
AUTHORS = ("kernel_real", "kernel_imag", "bias_real", "bias_imag")
CVNN = ("kernel_r", "kernel_i", "bias_r", "bias_i")


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(("version", "slope"), [("1.2.2", 0.2), ("2.2.4-tf", 0.2), ("3.3.3", 1 / 6)])
def test_hard_sigmoid_follows_the_version(tmp_path, version, slope):
    architecture = sequential(source(3), layer("Activation", "a", activation="hard_sigmoid"))
    network = read_network(write_h5(tmp_path / "m.h5", architecture, version=version))
    close(network.predict(3 * X), np.clip(3 * X * slope + 0.5, 0, 1))


def test_keras1_sequential(tmp_path):
    layers = [
        layer("Convolution1D", "c", batch_input_shape=[None, 4, 2], input_dtype="float32", nb_filter=3,
              filter_length=4, border_mode="valid", subsample_length=1, bias=False, init="uniform"),
        layer("Flatten", "f"),
        layer("Dropout", "p", p=0.5),
        layer("Dense", "d", output_dim=2, input_dim=3, activation="tanh", bias=True, W_regularizer=None),
    ]  # fmt: skip
    architecture, kernel, x = (
        {"class_name": "Sequential", "config": layers},
        values(4, 1, 2, 3),
        values(5, 4, 2),
    )
    weights = {"c": {"c_W:0": kernel}, "d": {"d_W:0": RE, "d_b:0": BIAS_RE}}
    network = read_network(write_h5(tmp_path / "m.h5", architecture, weights, "1.2.2"))
    close(network.predict(x), np.tanh(np.einsum("ntc,tcf->nf", x, kernel[:, 0]) @ RE + BIAS_RE))
    weights = {"c": {"c_W": kernel}, "d": {"d_W": RE, "d_b": BIAS_RE}}
    assert "Theano ('c')" in refusal(write_h5(tmp_path / "m.h5", architecture, weights, "1.2.2"))


@pytest.mark.parametrize(("kind", "saved", "joined"), [("LSTM", "icfo", "ifco"), ("GRU", "zrh", "zrh")])
def test_keras1_saves_each_gate_apart(tmp_path, kind, saved, joined):
    shapes = {"W": (2, 3), "U": (3, 3), "b": (3,)}
    apart = {f"{p}_{g}:0": values(*shape, seed=ord(g)) for g in saved for p, shape in shapes.items()}
    together = {p: np.concatenate([apart[f"{p}_{g}:0"] for g in joined], -1) for p in shapes}
    old = layer(kind, "r", output_dim=3, inner_activation="hard_sigmoid", consume_less="cpu", dropout_W=0.0)
    new = layer(kind, "r", units=3, recurrent_activation="hard_sigmoid")
    first = read_network(write_h5(tmp_path / "1.h5", sequential(source(4, 2), old), {"r": apart}, "1.2.2"))
    second = read_network(write_h5(tmp_path / "2.h5", sequential(source(4, 2), new), {"r": together}))
    close(first.predict(values(5, 4, 2)), second.predict(values(5, 4, 2)))


def test_keras1_merge(tmp_path):
    merge = layer("Merge", "m", mode="mul", mode_type="raw", concat_axis=-1, dot_axes=-1, output_shape=None)
    model = functional([["x", 0, 0]], [["m", 0, 0]], [source(3)], [merge, [("x", 0, 0), ("x", 0, 0)]])
    close(read_network(write_h5(tmp_path / "m.h5", model, version="1.2.2")).predict(X), X * X)


def test_keras2_function_layers(tmp_path):
    def function(name, *call):
        kind = "SlicingOpLambda" if "getitem" in name else "TFOpLambda"
        return layer(kind, name, function=name) | {"inbound_nodes": [list(call)]}

    everything = {"start": None, "stop": None, "step": None}
    model = functional([["x", 0, 0]], [["concat", 0, 0]], [source(3)])
    model["config"]["layers"] += [
        function("math.subtract", "_CONSTANT_VALUE", -1, 2.0, {"y": ["x", 0, 0], "name": None}),
        function("__operators__.getitem", "x", 0, 0, {"slice_spec": [everything, everything | {"start": 1}]}),
        function(
            "concat", ["math.subtract", 0, 0, {"axis": 1}], ["__operators__.getitem", 0, 0, {"axis": 1}]
        ),
    ]
    close(read_network(write_h5(tmp_path / "m.h5", model)).predict(X), np.hstack([2 - X, X[:, 1:]]))


def test_nested_weights_whose_names_tell_nothing_go_trainable_first(tmp_path):
    inner = sequential(
        layer("Dense", "a", units=3, use_bias=False, trainable=False),
        layer("Dense", "b", units=3, use_bias=False),
        name="inner",
    )
    a, b = values(3, 3), values(3, 3, seed=1)
    weights = {"inner": {"b_1/kernel:0": b, "a_1/kernel:0": a}}
    close(
        read_network(write_h5(tmp_path / "m.h5", sequential(source(3), inner), weights)).predict(X), X @ a @ b
    )


@pytest.mark.parametrize("folder", ["layers\\dense", "_layer_checkpoint_dependencies\\dense"])
def test_archives_saved_on_windows(tmp_path, folder):
    arrays = {f"{folder}/vars/0": RE, f"{folder}/vars/1": BIAS_RE}
    path = write_archive(tmp_path / "m.keras", sequential(source(3), layer("Dense", "d", units=2)), arrays)
    close(read_network(path).predict(X), X @ RE + BIAS_RE)


def test_json_with_weights_saved_under_other_layer_names(tmp_path):
    (path := tmp_path / "net.json").write_text(
        json.dumps(sequential(source(3), layer("Dense", "e", units=2)))
    )
    assert "--weights-file" in refusal(path)
    weights = write_dense(tmp_path / "elsewhere.h5")
    close(read_network(path, weights=weights).predict(X), X @ RE + BIAS_RE)
    assert "goes with a spec or a JSON" in refusal(weights, {}, weights)


def test_long_name_lists_in_parts_and_foreign_groups(tmp_path):
    with h5py.File(path := write_dense(tmp_path / "m.h5"), "r+") as file:
        attributes = file["model_weights/d"].attrs
        attributes["weight_names0"], attributes["weight_names1"] = np.split(attributes.pop("weight_names"), 2)
        file["fdgen/structure"] = "{}"
    close(read_network(path).predict(X), X @ RE + BIAS_RE)


def _first_quadrant(z):
    return z * ((z.real > 0) & (z.imag > 0))


def _both(function):
    return lambda z: function(z.real) + 1j * function(z.imag)


@pytest.mark.parametrize(
    ("names", "activation", "function"),
    [
        (AUTHORS, "linear", lambda z: z),
        (AUTHORS, "complex_split_relu", _both(lambda x: x.clip(0))),
        (AUTHORS, "complex_cardioid", lambda z: z * (1 + np.cos(np.angle(z))) / 2),
        (AUTHORS, "complex_amp_phase_exp", lambda z: np.tanh(abs(z)) * z / abs(z)),
        (AUTHORS, "complex_mod_relu", lambda z: (abs(z) + 0.5) * z / abs(z)),
        (AUTHORS, "complex_z_relu", _first_quadrant),
        (CVNN, "cart_relu", _both(lambda x: x.clip(0))),
        (CVNN, "cart_tanh", _both(np.tanh)),
        (CVNN, "cart_sigmoid", _both(lambda x: 1 / (1 + np.exp(-x)))),
        (CVNN, "pol_tanh", lambda z: np.tanh(abs(z)) * z / abs(z)),
        (CVNN, "modrelu", lambda z: (abs(z) + 1) * z / (abs(z) + 1e-3)),
        (CVNN, "zrelu", _first_quadrant),
    ],
)
def test_complex_dense_on_complex_tensors(tmp_path, names, activation, function):
    dense = layer("fdgen>ComplexDense", "d", units=2, activation=activation, use_bias=True)
    weights = {"d": dict(zip(names, (RE, IM, BIAS_RE, BIAS_IM)))}
    network = read_network(
        write_h5(tmp_path / "m.h5", sequential(source(3, dtype="complex64"), dense), weights)
    )
    close(network.predict(Z), function(Z @ (RE + 1j * IM) + BIAS_RE + 1j * BIAS_IM))


def test_keras_complex_conjugates_its_kernel(tmp_path):
    dense = layer("ComplexDense", "d", units=2, activation="relu")
    weights = {"d": {"real_kernel:0": RE, "imag_kernel:0": IM, "bias:0": np.hstack([BIAS_RE, BIAS_IM])}}
    network = read_network(write_h5(tmp_path / "m.h5", sequential(source(6), dense), weights))
    y = Z @ (RE - 1j * IM) + BIAS_RE + 1j * BIAS_IM
    close(network.predict(np.hstack([Z.real, Z.imag])), np.hstack([y.real, y.imag]).clip(0))


def test_real_layers_refuse_complex_inputs(tmp_path):
    z = source(3, dtype="complex64")
    dense = sequential(z, layer("Dense", "d", units=2, use_bias=False))
    assert "imaginary part" in refusal(write_h5(tmp_path / "m.h5", dense, {"d": {"kernel:0": RE}}))
    assert "complex activation" in refusal(write_h5(tmp_path / "m.h5", sequential(z, layer("ReLU", "r"))))
