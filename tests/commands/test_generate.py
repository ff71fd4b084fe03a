import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from folders import assert_passed

import fdgen
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.analyzer.tasks.model import Model
from fdgen.codegen.folder import read_folder


@pytest.fixture(scope="module")
def generated(radio_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "a folder's name"
    fdgen.generate(*radio_files, folder, target="cpu", name="Echo")
    return folder


@pytest.fixture
def copy(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "copy")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "expected"), [("ffnn18.h5", 44.58), ("two_heads17_keras2.h5", 44.56), ("rnn20.keras", 44.84)]
)
def test_users_files_on_the_real_capture(name, expected, shared, testbed_file, tmp_path, cli, needs):
    needs("cc", "make")
    model = shared / "models/cancellers" / name
    status, out, _ = cli(
        "generate", model, "--capture", testbed_file, "--target", "cpu", "-o", tmp_path, "--json"
    )
    result = json.loads(out)
    assert (status, result["delay"], round(result["linear_db"], 2)) == (0, 7, 37.86)
    assert result["float_db"] == pytest.approx(expected, abs=0.03 if name.startswith("rnn") else 0.005)
    assert (result["tx_scale"], result["rx_scale"]) == (4096, 16384)
    status, out, _ = cli("verify", tmp_path, "--backend", "c", "--json")
    checked = json.loads(out)
    assert status == 0 and checked["bit_exact"] and checked["fixed_db"] == result["fixed_db"]
    assert max(checked["loss_db"], checked["train_loss_db"]) <= 0.1


def test_the_demo(tmp_path, cli, icarus):
    status, out, _ = cli("demo", "-o", tmp_path, "--json")
    result = json.loads(out)
    assert_passed(result["backends"])
    assert status == 0 and result["fixed_db"] > result["generate"]["linear_db"] + 5
    last = result["adaptive"]["over_time"][-1]
    assert last["adapting_db"] > 44 > 20 > last["frozen_db"]


@pytest.mark.parametrize("target", ["cpu", "fpga"])
def test_a_tighter_budget_is_met_with_wider_words(target, radio_files, tmp_path, short_search):
    widest = []
    for budget in (1.0, 0.01):
        result = fdgen.generate(*radio_files, tmp_path, target=target, max_loss=budget)
        assert max(result.loss_db, result.train_loss_db) <= budget
        widest.append(read_folder(tmp_path).kernels["model"].ranges[1][4:-2].max())
    assert widest[0] < widest[1]


def test_an_unreachable_budget_gives_the_best_loss(radio_files, tmp_path, cli):
    model, capture = radio_files
    status, out, err = cli(
        "generate", model, "--capture", capture, "-o", tmp_path / "out", "--weight-bits", 4
    )
    assert (status, out) == (1, "") and "the best with these widths is" in err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_widths_may_be_dictated(radio_files, tmp_path, short_search):
    fdgen.generate(*radio_files, tmp_path, weight_bits=12, signal_bits=12, max_loss=1)
    graph = read_folder(tmp_path).kernels["model"]
    for op in graph.ops:
        multiplied = ~np.isin(op.operands[:, 0], graph.inputs[1].signals)
        assert np.abs(op.weights[:, multiplied]).max() < 2048
        assert (graph.ranges[1][op.operands[multiplied, 0]] >> op.operands[multiplied, 2]).max() < 4096


def test_held_out_data_can_only_make_the_search_back_off(radio, tmp_path):
    capture, canceller = radio
    model, cut = Model("m", None, canceller), int(0.9 * len(capture))
    plain = fdgen.generate(model, capture, tmp_path / "plain", target="cpu", max_loss=0.3)
    results = {}
    for name, noise in (("noisy", 3.0), ("quiet", 0.4)):
        rx = capture.rx.copy()
        rx[cut:] += (noise - 1) * canceller.predict(capture.tx, capture.rx)[cut:]
        results[name] = fdgen.generate(
            model, replace(capture, rx=rx), tmp_path / name, target="cpu", max_loss=0.3
        )
    assert not plain.backed_off and contents(tmp_path / "noisy")["m.c"] == contents(tmp_path / "plain")["m.c"]
    assert results["quiet"].backed_off and results["quiet"].loss_db <= 0.3


def test_the_same_inputs_give_the_same_bytes(generated, radio_files, tmp_path):
    fdgen.generate(*radio_files, tmp_path, target="cpu", name="Echo")
    assert contents(tmp_path) == contents(generated)


def test_the_number_of_threads_changes_no_byte(radio_files, tmp_path):
    model, capture = radio_files
    for threads in "12":
        subprocess.run(
            [
                sys.executable,
                "-m",
                "fdgen",
                "generate",
                model,
                "--capture",
                capture,
                "-o",
                tmp_path / threads,
            ],
            env=os.environ | {"OPENBLAS_NUM_THREADS": threads},
            check=True,
        )
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_python_runs_the_compiled_kernel(generated, radio, needs):
    needs("cc")
    capture, canceller = radio
    kernel, graph = fdgen.Kernel(generated), read_folder(generated).kernels["Echo"]
    tx, rx = (to_words(x, port.scale) for x, port in zip((capture.tx, capture.rx), graph.inputs))
    pieces = [kernel.process(tx[a:b], rx[a:b].ravel()) for a, b in ((0, 1), (1, 1), (1, 700), (700, None))]
    np.testing.assert_array_equal(np.concatenate(pieces), graph.predict(tx, rx)[0])
    residual = to_complex(np.concatenate(pieces), graph.outputs[0].scale)
    assert canceller.score(capture, residual)[1] >= canceller.score(capture)[1] - 0.1
    with pytest.raises(fdgen.InputError, match="int16"):
        kernel.process(capture.tx, capture.rx)


@pytest.mark.parametrize(
    ("file", "after", "family"),
    [
        ("Echo.c", "fd_weight[] = {\n    /* ", "c"),
        ("Echo_model.json", '"weights": [[', "c"),
        ("Echo_hls.cpp", ") * word<", "hls"),
        ("Echo.v", "} * ", "verilog"),
        ("Echo.vhd", " * unsigned'(", "vhdl"),
    ],
)
def test_one_changed_coefficient_fails(copy, file, after, family, cli, icarus):
    assert_passed(fdgen.verify(copy, backends=[family]).backends)
    head, tail = (copy / file).read_text().split(after, 1)
    digit = next(
        i for i, c in enumerate(tail) if c.isdigit() and not (tail[i + 1].isdigit() or tail[i + 1] in "'d>")
    )
    (copy / file).write_text(head + after + tail[:digit] + str(int(tail[digit]) ^ 1) + tail[digit + 1 :])
    status, out, _ = cli("verify", copy, "--backend", family)
    assert status == 1 and "first differs at sample" in out


def test_a_kernel_that_does_not_build_fails(copy, needs):
    needs("cc", "make")
    (copy / "Echo.c").write_text("not C")
    result = fdgen.verify(copy, backends=["c"])
    assert not result.bit_exact and "did not build" in result.backends["c-portable"]["detail"]


def test_back_ends_that_cannot_run_are_named(generated, monkeypatch, needs):
    needs("cc", "make")
    monkeypatch.setenv("CXX", "no-such-compiler")
    result = fdgen.verify(generated, backends=["c", "hls"])
    assert not result.passed and result.backends["hls"]["status"] == "not run"
    with pytest.raises(fdgen.InputError, match="apt-get install g\\+\\+"):
        fdgen.verify(generated, backends=["hls"])


def test_users_files_are_never_overwritten(copy, radio_files):
    (copy / "notes.txt").write_text("mine")
    (copy / "Echo_tb.c").write_text("mine too")
    before = contents(copy)
    with pytest.raises(fdgen.InputError, match="would be lost"):
        fdgen.generate(*radio_files, copy, target="cpu", name="Echo")
    assert contents(copy) == before
    fdgen.generate(*radio_files, copy, target="cpu", name="other")
    assert {name for name in contents(copy) if name.startswith(("Echo", "notes"))} == {
        "Echo_tb.c",
        "notes.txt",
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--max-loss", "0"], "--max-loss must be a positive number"),
        (["--max-loss", "nan"], "--max-loss must be a positive number"),
        (["--name", "module"], "cannot name a C function"),
        (["--name", "a;b"], "cannot name a C function"),
        (["--target", "gpu"], "--target"),
        (["--tx", "absent"], "absent"),
        (["--linear-taps", "-1"], "--linear-taps"),
        (["--input-scale", "nan"], "--input-scale"),
        (["--delay", "9000"], "too short"),
        (["--rx-scale", "1e9"], "--rx-scale"),
    ],
)
def test_bad_options_get_one_line(arguments, cause, radio_files, tmp_path, cli):
    status, out, err = cli(
        "generate", radio_files[0], "--capture", radio_files[1], "-o", tmp_path / "out", *arguments
    )
    assert (
        (status, out) == (2, "")
        and cause in err.splitlines()[-1]
        and err.splitlines()[-1].startswith("error: ")
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("file", ["fdgen.json", "data.npz", "Echo_model.json"])
def test_a_damaged_folder_gets_one_line(copy, file, cli):
    (copy / file).write_bytes((copy / file).read_bytes()[:50])
    status, _, err = cli("verify", copy)
    assert status == 2 and "damaged" in err and err.count("\n") == 1
