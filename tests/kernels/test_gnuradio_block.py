"""The GNU Radio block, with a stand-in for its base class. tests/heavy runs it in GNU Radio itself."""

import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import fdgen
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.codegen.folder import read_folder


class SyncBlock:
    def __init__(self, name, inputs, outputs):
        pass

    set_tag_propagation_policy = set_history = set_min_output_buffer = lambda *_: None

    def get_tags_in_window(self, port, start, stop):
        return []


@pytest.fixture(scope="module")
def folder(radio_files, tmp_path_factory, needs):
    needs("cc")
    path = tmp_path_factory.mktemp("a radio's folder")
    fdgen.generate(*radio_files, path, name="on", target="cpu", weights="loadable")
    subprocess.run([sys.executable, path / "on_gnuradio.py", "libon.so"], cwd=path, check=True)
    return path


@pytest.fixture
def block(folder, monkeypatch):
    gr = SimpleNamespace(sync_block=SyncBlock, TPP_DONT=0)
    monkeypatch.setitem(sys.modules, "gnuradio", SimpleNamespace(gr=gr))
    made = runpy.run_path(str(folder / "on_gnuradio.py"))["Block"]
    return lambda *given, **options: made(*given, **{"library": folder / "libon.so", "batch": 1} | options)


def test_floats_are_rounded_and_saturated_as_the_reference_does(block, folder, radio):
    tx, rx = (np.complex64(x) for x in (radio[0].tx, radio[0].rx))
    tx[100], rx[200] = 1e9, -1e9j
    got = np.zeros_like(rx)
    assert block("float32", [4096, 8192]).work([tx, rx], [got]) == len(rx)
    (expected,) = read_folder(folder).kernels["on"].predict(to_words(tx, 4096), to_words(rx, 8192))
    np.testing.assert_array_equal(got, to_complex(expected, 8192))


def test_words_pass_through_with_a_delay(block, folder):
    design = read_folder(folder)
    tx, rx = design.stimulus("on")
    got = np.zeros_like(rx)
    block("int16", delay=5, batch=4).work([np.pad(x, [(3, 0), (0, 0)]) for x in (tx, rx)], [got])
    np.testing.assert_array_equal(got, design.kernels["on"].predict(np.pad(tx, [(5, 0), (0, 0)])[:-5], rx)[0])


@pytest.mark.parametrize(
    "options", [{"kind": "int8"}, {"scales": [1]}, {"scales": [1, 0]}, {"delay": 2**32}, {"image": __file__}]
)
def test_bad_parameters_are_refused(options, block):
    with pytest.raises(ValueError, match=next(iter(options))):
        block(**options)


def test_the_example_connects_the_defined_block(folder):
    definition, example = (
        yaml.safe_load((folder / f).read_text()) for f in ("on.block.yml", "on_example.grc")
    )
    (kernel,) = (block["name"] for block in example["blocks"] if block["id"] == definition["id"])
    assert [port["label"] for port in definition["inputs"] + definition["outputs"]] == [
        "tx",
        "rx",
        "residual",
    ]
    assert [port for _, _, to, port in example["connections"] if to == kernel] == ["0", "1"]
