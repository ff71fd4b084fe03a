"""Models that are neither canceller nor codec, and the faults that other converters have had with them."""

import re
import subprocess

import numpy as np
import pytest
from folders import assert_passed
from keras_models import MODELS, randomise

import fdgen
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.tasks.model import Model
from fdgen.codegen.folder import read_folder

WITH_OUTPUTS = [
    "cancellers/ffnn18.h5",
    "cancellers/rnn20.keras",
    "cancellers/two_heads17_keras2.h5",
    "layers/hard_sigmoid_keras2.h5",
    "layers/hard_sigmoid_keras3.h5",
    "layers/nested_frozen_keras2.h5",
    "layers/rnn_backwards.keras",
    "layers/shared_layer_odd_names.keras",
    "public/batch_norm.json",
    "public/lstm.h5",
    "public/nested_encoder.h5",
    "public/predistorter.h5",
    "public/relu_rnn.h5",
]
TARGETS = pytest.mark.parametrize("target", ["cpu", "fpga"])
RNG = np.random.default_rng(0)


def built(function, *shapes, names=("y",)):
    b = Builder()
    inputs = [b.input(f"x{n}", shape) for n, shape in enumerate(shapes)]
    outputs = function(b, *inputs)
    return Model(
        "k", Network(b.graph(inputs, outputs if isinstance(outputs, list) else [outputs]), tuple(names), {})
    )


def fixed_function(model, x, folder, **options):
    """The quantised model, on real values."""
    fdgen.generate(model, output=folder, inputs=x, **options)
    (graph,) = read_folder(folder).kernels.values()
    return (
        graph,
        lambda values: graph.predict(to_words(values, graph.inputs[0].scale))[0] / graph.outputs[0].scale,
    )


def like(x, seed):
    """Enough rows to generate from, with the mean and the spread of `x`."""
    return np.random.default_rng(seed).normal(x.mean(), x.std(), (600, *x.shape[1:]))


@pytest.mark.parametrize("name", WITH_OUTPUTS)
def test_the_shared_models_verify(name, shared, tmp_path, monkeypatch):
    """The quantiser never sees the few rows whose Keras outputs are stored."""
    if name == "public/lstm.h5":  # its hardware takes half a minute to print, and only the C is run
        for printer in ("emit_hls", "emit_verilog", "emit_vhdl"):
            monkeypatch.setattr(f"fdgen.codegen.sources.{printer}", lambda *_, **__: {})
    path = shared / "models" / name
    with np.load(f"{path}.npz") as known:
        inputs, outputs = (
            [known[key] for key in sorted(known) if key.startswith(side)] for side in ("in", "out")
        )
    examples = [like(x, seed) for seed, x in enumerate(inputs)]
    assert fdgen.generate(path, output=tmp_path, inputs=examples, target="cpu").loss_db <= -40
    (graph,) = read_folder(tmp_path).kernels.values()
    got = graph.predict(*(to_words(x, port.scale) for x, port in zip(inputs, graph.inputs)))
    for codes, port, keras_output in zip(got, graph.outputs, outputs, strict=True):
        assert np.linalg.norm(codes.ravel() / port.scale - keras_output.ravel()) <= 0.0101 * np.linalg.norm(
            keras_output
        )
    assert_passed(fdgen.verify(tmp_path, backends=["c"]).backends)


@pytest.mark.parametrize("name", MODELS)
def test_every_layer_reaches_the_kernels(name, keras, tmp_path):
    model = MODELS[name](keras)
    randomise(model)
    model.save(tmp_path / "model.keras")
    loaded, rng = fdgen.load(tmp_path / "model.keras"), np.random.default_rng(1)
    inputs = [
        rng.integers(node.attrs["levels"], size=(300, *node.shape))
        if node.attrs["levels"]
        else rng.normal(size=(300, *node.shape))
        for node in loaded.graph.inputs
    ]
    assert (
        fdgen.generate(loaded, output=tmp_path / "out", inputs=inputs, target="cpu", max_loss=-30).loss_db
        <= -30
    )


@TARGETS
def test_softmax_keeps_the_argmax(target, tmp_path):
    x = RNG.normal(0, 4, (3000, 5))
    _, fixed = fixed_function(built(lambda b, x: b.activation(x, "softmax"), [5]), x, tmp_path, target=target)
    second, first = np.sort(x, axis=1)[:, -2:].T
    clear = first - second > 0.1
    np.testing.assert_array_equal(fixed(x).argmax(axis=1)[clear], x.argmax(axis=1)[clear])


@TARGETS
@pytest.mark.parametrize("activation", ["softmax", "tanh", "sigmoid"])
def test_a_curve_whose_input_never_varies(activation, target, tmp_path):
    """One class always wins, and the terms of that channel cancel."""
    x = RNG.normal(size=(2000, 3))[:, [0, 1, 2, 2]]
    weights = np.array([[0, 1, 0.3], [0, 0.2, -1], [0.7, 0, 0], [-0.7, 0, 0]]) / 2
    model = built(lambda b, x: b.activation(b.dense(x, weights, np.array([3.0, 0, 0])), activation), [4])
    _, fixed = fixed_function(model, x, tmp_path, target=target)
    assert np.linalg.norm(fixed(x) - model.predict(x)) <= 0.0101 * np.linalg.norm(model.predict(x))


def test_a_table_is_indexed_with_no_more_bits_than_its_word_has(tmp_path):
    x = RNG.normal(size=(2000, 1))
    graph, fixed = fixed_function(
        built(lambda b, x: b.curve(x, "tanh"), [1]), x, tmp_path, signal_bits=7, max_loss=-18, target="cpu"
    )
    assert graph.ops[0].requant.high.max() < 128
    sweep = fixed(np.linspace(-50, 50, 999)[:, None])
    assert (np.diff(sweep[:, 0]) >= 0).all() and sweep[0] < -0.9 < 0.9 < sweep[-1]


@TARGETS
@pytest.mark.parametrize("factor", [1.0, 1 / 64])
def test_sums_and_means_saturate_at_full_scale(factor, target, tmp_path):
    model = built(lambda b, x: b.mul(b.sum(x), factor), [64])
    graph, _ = fixed_function(model, RNG.normal(size=(2000, 64)), tmp_path, target=target)
    extremes = np.repeat([[32767], [-32768]], 64, axis=1).astype(np.int16)
    assert graph.predict(extremes)[0].ravel().tolist() == [32767, -32768]


@TARGETS
def test_a_huge_bias_and_all_zero_columns(target, tmp_path):
    weights, bias = RNG.normal(0, 0.01, (6, 4)), np.array([5000.0, -3000, 0, 2])
    weights[:, 2], weights[3] = 0, 0
    model = built(
        lambda b, x: b.dense(b.clamp(b.dense(x, weights, bias), low=0), np.eye(4), -np.maximum(bias, 0)), [6]
    )
    x = RNG.normal(size=(2000, 6))
    with pytest.raises(
        fdgen.UnreachableError, match="out of reach"
    ):  # what varies is below a 16-bit step of 5000
        fixed_function(model, x, tmp_path, target=target)
    model = built(lambda b, x: b.dense(x, weights, bias), [6])
    np.testing.assert_allclose(
        fixed_function(model, x, tmp_path, target=target, max_loss=-80)[1](x), model.predict(x), atol=0.6
    )


def test_users_names_stay_text(tmp_path, icarus):
    hostile = ['*/ #include "x"\n#error \\', '"; rm x; $(touch y) `z` ??/', "verilator lint_off", "<script>"]

    def layers(b, x):
        outputs = []
        for name in hostile:
            with b.scope(name):
                outputs.append(
                    x := b.clamp(b.dense(x, RNG.normal(size=(2, 2)) + 2 * np.eye(2), np.ones(2)), low=0)
                )
        return outputs

    model = built(layers, [2], names=["a-b", "a b", "int", hostile[0]])
    folder = tmp_path / '"; rm x $(touch y)'
    fdgen.generate(
        Model("9 lives; rm x", model.network), output=folder, inputs=RNG.normal(size=(500, 2)), max_loss=-25
    )
    assert_passed(fdgen.verify(folder, backends=["c", "hls", "verilog"]).backends)
    header = (folder / "kernel_9_lives_rm_x.h").read_text()
    assert len(set(re.findall(r"int16_t \*(\w+)", header))) == 5
    for file in folder.iterdir():
        assert file.suffix in (".json", ".npz", ".html") or not re.search(
            r"#error|rm x;|\$\(touch|`z`", file.read_text()
        )
    assert "<script>" not in (folder / "report.html").read_text()
    assert subprocess.run(["make", "-s", "check-c"], cwd=folder, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [(np.ones((50, 4)), "rows of shape"), (np.ones((2, 3)), "at least"), (np.full((50, 3), np.nan), "NaN")],
)
def test_bad_inputs_are_named(inputs, cause, tmp_path):
    with pytest.raises(fdgen.InputError, match=cause):
        fdgen.generate(built(lambda b, x: b.dense(x, np.ones((3, 1))), [3]), output=tmp_path, inputs=inputs)
