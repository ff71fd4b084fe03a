"""Loadable coefficients, folding and streaming, as a radio would use them."""

import json
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from folders import assert_passed
from model_zoo import random_canceller

import fdgen
from fdgen.analyzer.canceller.fitting.arrange import Overrides, arrange
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.analyzer.tasks.model import Model
from fdgen.reference_models.demo import train_small_network
from fdgen.reference_models.testbed import Testbed, simulate


@pytest.fixture(scope="module")
def moved():
    """The same radio after its echo paths have changed."""
    return simulate(Testbed(channel_seed=3), samples=8192, seed=6)


@pytest.fixture(scope="module")
def generated(radio_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loadable")
    fdgen.generate(*radio_files, folder, name="canceller", weights="loadable", multipliers=16)
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "kernel")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def words(capture, kernel):
    return [to_words(x, stream.scale) for x, stream in zip((capture.tx, capture.rx), kernel.interface.inputs)]


def test_after_a_channel_change_only_an_update_cancels(folder, radio, moved, needs):
    needs("cc")
    before, kernel, trained = contents(folder), fdgen.Kernel(folder), radio[1]
    judge = replace(trained, dc_offset=complex(moved.rx.mean()))

    def achieved():
        return judge.score(
            moved, to_complex(kernel.process(*words(moved, kernel)), kernel.interface.outputs[0].scale)
        )[1]

    assert achieved() < 5
    result = fdgen.update(folder, moved)
    assert {name for name, content in contents(folder).items() if before.get(name) != content} == {
        "canceller_image.bin",
        "canceller_updates.npz",
    }
    kernel.load(result.image)
    assert achieved() == pytest.approx(result.fixed_db, abs=0.05)
    afresh = train_small_network(moved, taps=7, width=6, steps=120).score(moved)[1]
    assert result.fixed_db >= max(result.float_db, min(afresh, trained.score(radio[0])[1]) - 1) - 0.2


def test_a_loadable_filter_beside_a_frozen_network(radio, tmp_path, short_search):
    capture, trained = radio
    drifted = replace(capture, rx=capture.rx * 1.05 * np.exp(0.1j) + 0.002)
    result = fdgen.generate(Model("k", None, trained), capture, tmp_path, loadable="linear")
    assert result.hardware["k"]["dsps"] == 3 * trained.taps and result.loss_db <= 0.1
    updated = fdgen.update(tmp_path, drifted)
    refitted = arrange(trained.network, drifted, Overrides(output_scale=trained.output_scale))
    assert updated.before_db < 25 and updated.fixed_db >= refitted.score(drifted)[1] - 0.2


@pytest.mark.parametrize("spec", ["cvnn:3", "poly:3", "rnn:3"])
def test_a_retrained_model_is_taken(spec, tmp_path, short_search):
    first, second = (random_canceller(spec, seed=seed) for seed in (0, 1))
    fdgen.generate(*first, tmp_path, weights="loadable", target="asic", headroom=2, rx_scale=8192)
    result = fdgen.update(tmp_path, second[1], model=second[0])
    assert result.float_db == pytest.approx(
        second[0].canceller.score(second[1])[1], abs=0.3
    )  # the offset is estimated
    assert result.before_db < 5 and result.loss_db <= 0.2


def test_what_does_not_fit_is_refused(folder, radio):
    capture, before = radio[0], contents(folder)
    with pytest.raises(
        fdgen.UnreachableError, match=r"tx is at -24.* dB and rx at \+0.0 dB.*more --headroom"
    ):
        fdgen.update(folder, replace(capture, tx=capture.tx / 16))
    with pytest.raises(fdgen.InputError, match="differs from the kernel's"):
        fdgen.update(folder, capture, model=Model("other", None, train_small_network(capture, 7, 5, 20)))
    (folder / "mine.bin").write_text("mine")
    with pytest.raises(fdgen.InputError, match="did not write it"):
        fdgen.update(folder, capture, output=folder / "mine.bin")
    assert contents(folder) == before | {"mine.bin": b"mine"}


def test_verify_swaps_images_in_mid_stream(folder, moved):
    fdgen.update(folder, moved)
    assert_passed(fdgen.verify(folder, backends=["c", "hls", "verilog"]).backends)


def test_a_kernel_that_mixes_banks_fails(folder, icarus):
    source = (folder / "canceller.v").read_text()
    assert "_bank = bank[1];" in source
    (folder / "canceller.v").write_text(source.replace("_bank = bank[1];", "_bank = active;"))
    assert "first differs" in fdgen.verify(folder, backends=["verilog"]).backends["verilog"]["detail"]


def test_an_impossible_rate_names_the_least_multipliers(tmp_path, short_search):
    model, capture = random_canceller("ffnn:6")
    options = {"clock": 200, "sample_rate": 20, "retrain": False}
    with pytest.raises(fdgen.InputError, match="the least that works is --multipliers") as refusal:
        fdgen.generate(model, capture, tmp_path, multipliers=2, **options)
    least = int(str(refusal.value).split()[-1])
    for asked in (least, None):
        hardware = fdgen.generate(model, capture, tmp_path, multipliers=asked, **options).hardware["k"]
        assert hardware["dsps"] == least and hardware["interval"] <= 10
    with pytest.raises(fdgen.InputError, match=f"--multipliers {least}$"):
        fdgen.generate(model, capture, tmp_path, multipliers=least - 1, **options)


def test_cost_prints_the_trade_off(cli):
    model, capture = random_canceller("cvnn:3")
    rows = fdgen.cost(model, capture=capture, multipliers=5, retrain=False).hardware["k"]["folding"]
    assert [row["multipliers"] for row in rows][:5] == [1, 2, 4, 5, 8]
    assert all(a["interval"] >= b["interval"] and b["dsps"] <= b["multipliers"] for a, b in pairwise(rows))
    assert {"multipliers": 16, "interval": 34} in json.loads(
        cli("cost", "ffnn:18", "--multipliers", 16, "--json")[1]
    )["folding"]


def test_the_sdr_example_agrees_with_run(folder, moved, tmp_path, needs, cli):
    needs("cc")
    image = fdgen.update(folder, moved).image
    for name, stream in zip(("tx", "rx"), words(moved, fdgen.Kernel(folder))):
        stream.tofile(tmp_path / f"{name}.sc16")
    example = Path(__file__).parents[2] / "examples" / "sdr_loop.c"
    strict = ["-Wall", "-Wextra", "-Wconversion", "-Werror"]
    subprocess.run(
        ["cc", "-O2", *strict, "-I", folder, example, folder / "canceller.c", "-o", "loop"],
        cwd=tmp_path,
        check=True,
    )
    subprocess.run(["./loop", "tx.sc16", "rx.sc16", "a.sc16", image], cwd=tmp_path, check=True)
    files = ["--tx", tmp_path / "tx.sc16", "--rx", tmp_path / "rx.sc16", "-o", tmp_path / "b.sc16"]
    status, _, err = cli("run", folder, *files)
    assert status == 2 and "--counts" in err and not (tmp_path / "b.sc16").exists()
    status, out, _ = cli("run", folder, *files, "--counts", "--json")
    assert status == 0 and json.loads(out)["cancellation_db"] > 25
    assert (tmp_path / "a.sc16").read_bytes() == (tmp_path / "b.sc16").read_bytes()


def test_run_keeps_the_captures_units(generated, radio, radio_files, tmp_path, needs):
    needs("cc")
    capture, trained = radio
    assert fdgen.run(generated, radio_files[1], tmp_path / "residual.npy").samples == len(capture)
    assert trained.score(capture, np.load(tmp_path / "residual.npy"))[1] >= trained.score(capture)[1] - 0.1


def test_run_does_not_score_the_samples_whose_tx_came_before_the_capture(generated, radio, tmp_path, needs):
    needs("cc")
    capture, trained = radio
    np.savez(tmp_path / "cut.npz", tx=capture.tx[3000:5000], rx=capture.rx[3000:5000])
    result = fdgen.run(generated, tmp_path / "cut.npz", tmp_path / "residual.npy")
    assert result.cancellation_db == pytest.approx(trained.score(capture)[0], abs=1)
