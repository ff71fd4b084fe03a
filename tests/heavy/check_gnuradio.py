"""The generated block in GNU Radio 3.10: pytest tests/heavy/check_gnuradio.py"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from folders import write_kernel
from random_graphs import random_graph, random_inputs

import fdgen
from fdgen.analyzer.fixed.image import image_of, with_image
from fdgen.codegen.folder import read_folder

# 16-bit streams, a tag on each, and a first argument that calls the block's setters.
FLOWGRAPH = """
import json, sys, numpy as np, pmt, Echo_gnuradio
from gnuradio import blocks, gr
top, kernel, sink = gr.top_block(), Echo_gnuradio.Block("int16"), blocks.vector_sink_s(2)
exec(sys.argv[1])
for port, key in enumerate(["tx_sob", "rx_time"]):
    tag = gr.python_to_tag({"offset": 5000, "key": pmt.intern(key), "value": pmt.PMT_T})
    words = np.load("data.npz")[f"Echo.{port}"].ravel().tolist()
    top.connect(blocks.vector_source_s(words, False, 2, [tag]), (kernel, port))
top.connect(kernel, sink)
top.run(333)
print(json.dumps([sink.data(), [[tag.offset, str(tag.key)] for tag in sink.tags()], kernel.path()]))
"""


@pytest.fixture
def run(tmp_path, needs):
    """Run grcc, or with "python" the interpreter that has GNU Radio."""
    needs("grcc", "cc")
    python = Path(shutil.which("grcc")).read_text().splitlines()[0].removeprefix("#!").split()
    paths = {"GRC_BLOCKS_PATH": ".", "PYTHONPATH": ".", "HOME": str(tmp_path)}
    return lambda program, *words: subprocess.check_output(
        [*(python if program == "python" else [program]), *words], cwd=tmp_path, env=os.environ | paths
    )


def assert_example_is_exact(run, folder, name, suffix):
    run("grcc", f"{name}_example.grc")
    run("python", f"{name}_example.py")
    design = read_folder(folder)
    graph = design.kernels[name]
    for port, words in zip(graph.outputs, graph.predict(*design.stimulus(name)), strict=True):
        got = np.fromfile(folder / f"{name}_example_{port.name}.{suffix}", np.float32)
        np.testing.assert_array_equal(got * port.scale, words.ravel())


def test_a_loadable_cancellers_example(run, radio_files, tmp_path):
    fdgen.generate(*radio_files, tmp_path, name="Echo", target="cpu", weights="loadable")
    assert_example_is_exact(run, tmp_path, "Echo", "cf32")


def test_an_adaptive_cancellers_example_and_controls(run, radio_files, tmp_path):
    fdgen.generate(*radio_files, tmp_path, name="Echo", target="cpu", adapt=True)
    assert_example_is_exact(run, tmp_path, "Echo", "cf32")
    kernel, streams, results = fdgen.Kernel(tmp_path), read_folder(tmp_path).stimulus("Echo"), []
    for method, *arguments in ("freeze", True), ("set_step", kernel.step + 1):
        call = f"kernel.restore()\nkernel.{method}(*{arguments})"
        kernel.reset()
        exec(call)
        results.append(json.loads(run("python", "-c", FLOWGRAPH, call).splitlines()[-1])[0])
        np.testing.assert_array_equal(results[-1], kernel.process(*streams).ravel())
    assert results[0] != results[1]


def test_the_example_of_a_network_with_several_ports(run, tmp_path):
    graph = random_graph(5)
    write_kernel(tmp_path, graph, random_inputs(graph, 3000))
    assert_example_is_exact(run, tmp_path, "k", "f32")


def test_words_tags_and_setters(run, radio_files, tmp_path):
    fdgen.generate(*radio_files, tmp_path, name="Echo", target="cpu", weights="loadable")
    design = read_folder(tmp_path)
    graph, (tx, rx) = design.kernels["Echo"], design.stimulus("Echo")
    halved = image_of(graph) // 2
    header = (tmp_path / "Echo_image.bin").read_bytes()[:16]
    (tmp_path / "new.bin").write_bytes(header + halved.astype("<i4").tobytes())
    setters = "kernel.set_delay(-9); kernel.load('new.bin')"
    words, tags, path = json.loads(run("python", "-c", FLOWGRAPH, setters).splitlines()[-1])
    (expected,) = with_image(graph, halved).predict(tx, np.pad(rx, [(9, 0), (0, 0)])[:-9])
    np.testing.assert_array_equal(words, expected.ravel())
    assert tags == [[5009, "rx_time"]] and path == fdgen.Kernel(tmp_path).path
