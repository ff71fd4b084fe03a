"""Broken and hostile files are refused in one line, quickly."""

import copy
import json
import random
import time
import zipfile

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

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras import read_network
from fdgen.analyzer.reading.hdf5 import open_hdf5

KERNEL = "model_weights/d/kernel:0"
HUGE = 10**9


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.h5"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\x80\x04pickle", "not a Keras"),
        (b"PK\x03\x04", "damaged"),
        (b"\x89HDF\r\n", "damaged"),
    ],
)
def test_wrong_content(path, content, words):
    path.write_bytes(content)
    assert words in refusal(path)


def test_missing_file_and_folder(path):
    assert "no file" in refusal(path)
    assert "folder" in refusal(path.parent)


def test_truncated(path):
    whole = write_dense(path).read_bytes()
    for length in range(100, len(whole), 997):
        path.write_bytes(whole[:length])
        assert "damaged" in refusal(path)


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (np.full((3, 2), np.nan), "NaN or infinite"),
        (np.full((3, 2), np.inf), "NaN or infinite"),
        (values(2, 3), "[(3, 2), (2,)]"),
        (np.ones((3, 2), "int8"), "int8"),
        (np.full((3, 2), b"text"), "weights of type"),
    ],
)
def test_bad_weights(path, kernel, words):
    assert words in refusal(write_dense(path, kernel))


def test_one_run_names_all_that_is_unsupported(path):
    layers = [
        layer("Attention", "a"),
        layer("Conv1D", "b", filters=2, kernel_size=1, lora_rank=2),
        layer("Dense", "c\nd", units=2, gain=2, activation="snake", future_option=None),
        layer("Lambda", '"; rm x'),
    ]
    message = refusal(write_h5(path, sequential(source(3, 2), *layers)))
    for words in (
        "Attention ('a')",
        "lora_rank of Conv1D",
        "gain of Dense",
        "snake",
        "--layer '\"; rm x=KIND'",
    ):
        assert words in message
    assert "future_option" not in message


def test_a_subclassed_model(path):
    assert "'Canceller'" in refusal(write_h5(path, layer("Canceller", "m")))


@pytest.mark.parametrize(("feeder", "words"), [("a", "cycle"), ("nowhere", "missing output of 'nowhere'")])
def test_bad_wiring(path, feeder, words):
    add = [layer("Add", "a"), [("x", 0, 0), (feeder, 0, 0)]]
    assert words in refusal(write_h5(path, functional([["x", 0, 0]], [["a", 0, 0]], [source(3)], add)))


def test_damage_that_would_hang_the_hdf5_library(path):
    content = bytearray(write_dense(path).read_bytes())
    first_entry = content.index(b"GCOL") + 16
    content[first_entry : first_entry + 16] = bytes(16)
    path.write_bytes(content)
    assert "heap of strings" in refusal(path)


def test_damage_that_would_crash_the_hdf5_library(path):
    content = bytearray(write_dense(path).read_bytes())
    string_type = content.index(b"\x19\x01", content.index(b"model_config"))
    content[string_type + 1] = 0xFF
    path.write_bytes(content)
    assert "neither text nor numbers" in refusal(path)


def test_text_in_place_of_wiring(path):
    model = functional([["x", 0, 0]], [["x", 0, 0]], [source(3)])
    model["config"]["layers"][0]["inbound_nodes"] = ["x"]
    assert "names no layer" in refusal(write_h5(path, model))


def _external_link(file, other):
    file[KERNEL] = h5py.ExternalLink(str(other), KERNEL)


def _external_storage(file, other):
    file.create_dataset(KERNEL, (3, 2), "float32", external=[(str(other), 0, 24)])


def _virtual(file, other):
    layout = h5py.VirtualLayout((3, 2), "float32")
    layout[:] = h5py.VirtualSource(str(other), KERNEL, (3, 2))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize(
    ("replace", "words"),
    [
        (_external_link, "external"),
        (_external_storage, "external"),
        (_virtual, "virtual"),
        (lambda file, _: file.update({KERNEL: h5py.SoftLink("/" + KERNEL)}), "symbolic"),
        (lambda file, _: file.create_dataset(KERNEL, (HUGE, 1000), "float32"), "bytes of stored arrays"),
        (lambda file, _: file.create_dataset(KERNEL, (10**8,), "float16"), "40,000,000 weights"),
        (lambda file, _: file.create_dataset(KERNEL, (10**7,), "float32", chunks=(1,)), "chunks"),
    ],
)
def test_hostile_storage(path, tmp_path, replace, words):
    with h5py.File(write_dense(path), "r+") as file:
        del file[KERNEL]
        replace(file, write_dense(tmp_path / "other.h5"))
    assert words in refusal(path)


def test_failures_inside_open_hdf5_become_input_errors(path):
    with pytest.raises(InputError, match="damaged"), open_hdf5(write_dense(path)) as file:
        file["absent"]


def test_zip_bombs(tmp_path):
    arrays = {"layers/dense/vars/0": np.zeros(4_000_000, "float32")}
    path = tmp_path / "m.keras"
    assert "unpacked bytes" in refusal(write_archive(path, {}, arrays, compression=zipfile.ZIP_DEFLATED))
    assert "never uses" in refusal(write_archive(path, {}, {}, compression=zipfile.ZIP_BZIP2))
    assert "bytes of architecture" in refusal(write_archive(path, " " * 9_000_000, {}))


def _nested(depth, calls):
    """Each level calls the one below `calls` times in a row."""
    model = layer("Identity", "m")
    for _ in range(depth):
        chain = [[("x", 0, 0)], *([("m", n, 0)] for n in range(calls - 1))]
        model = functional([["x", 0, 0]], [["m", calls - 1, 0]], [source(1)], [model, *chain], name="m")
    return model


@pytest.mark.parametrize(
    "model",
    [
        _nested(20, 1),
        _nested(12, 10),
        sequential(source(1), *(layer("Identity", f"n{i}") for i in range(3000))),
        sequential(source(HUGE, HUGE)),
        sequential(source(4), layer("RepeatVector", "r", n=HUGE)),
        sequential(source(4, 1), layer("ZeroPadding1D", "p", padding=HUGE)),
        sequential(source(4, 1), layer("UpSampling1D", "u", size=HUGE)),
        sequential(source(4, 1), layer("MaxPooling1D", "p", pool_size=HUGE, padding="same")),
        sequential(source(10**6, 1), layer("TimeDistributed", "t", layer=layer("ReLU", "r"))),
        sequential(source(9000, 3000), layer("TimeDistributed", "t", layer=layer("Identity", "i"))),
        sequential(source(5000, 5000), layer("Softmax", "s", axis=1)),
        sequential(source(5000, 5000), layer("MaxPooling1D", "p")),
    ],
)
def test_oversized_graphs(path, model):
    write_h5(path, model)
    start = time.process_time()
    assert "limit" in refusal(path)
    assert time.process_time() - start < 2


def test_deeply_nested_json(path, tmp_path):
    (tmp_path / "m.json").write_text('{"a":' * 100_000)
    assert "not valid JSON" in refusal(tmp_path / "m.json", {}, write_dense(path))


def test_ten_million_parameters_read_quickly(path):
    model = sequential(source(4000), layer("Dense", "d", units=2500, use_bias=False))
    write_h5(path, model, {"d": {"kernel:0": np.ones((4000, 2500), "float32")}})
    start = time.process_time()
    assert read_network(path).graph.outputs[0].shape == (2500,)
    assert time.process_time() - start < 1


def _slots(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _slots(tree[key])


def test_mutated_architectures_run_or_are_refused(tmp_path):
    pool = layer("AveragePooling1D", "p", pool_size=[2], strides=[1], padding="same")
    recurrent = layer("SimpleRNN", "r", units=2, activation="elu", use_bias=False, return_sequences=True)
    original = functional(
        [["x", 0, 0]],
        [["c", 0, 0]],
        [source(3, 2)],
        [sequential(pool, layer("ReLU", "a", max_value=1.0), name="s"), [("x", 0, 0)]],
        [recurrent, [("s", 1, 0)]],
        [layer("Concatenate", "c", axis=1), [("r", 0, 0), ("x", 0, 0)]],
    )
    write_h5(tmp_path / "m.h5", original, {"r": {"kernel:0": values(2, 2), "recurrent:0": values(2, 2)}})
    oddities = [None, True, -1, 0, 1, 2.5, HUGE, float("nan"), "", "x", "a\nb", [], {}, [0], [[]], [1, 1]]
    rng, messages = random.Random(0), []
    for _ in range(500):
        holder, key = rng.choice(list(_slots(model := copy.deepcopy(original))))
        holder[key] = rng.choice(oddities)
        (tmp_path / "m.json").write_text(json.dumps(model))
        try:
            network = read_network(tmp_path / "m.json")
        except InputError as error:
            messages.append(str(error))
        else:
            assert np.isfinite(network.predict(np.ones((2, *network.graph.inputs[0].shape)))).all()
    assert 250 < len(messages) < 500
    assert all(map(str.isprintable, messages))
