"""A canceller's run-time delay."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest

import fdgen
from fdgen.codegen.folder import read_folder


@pytest.fixture(scope="module")
def folder(radio_files, tmp_path_factory, needs):
    needs("cc", "make")
    path = tmp_path_factory.mktemp("delay")
    fdgen.generate(*radio_files, path, name="k", target="cpu")
    return path


@pytest.fixture(scope="module")
def kernel(folder):
    return fdgen.Kernel(folder)


def delayed(stream, delays):
    times = np.arange(len(stream)) - np.maximum(delays, 0)
    return np.where(times[:, None] >= 0, stream[np.maximum(times, 0)], 0).astype(np.int16)


@pytest.mark.parametrize("seed", range(6))
def test_the_offset_may_change_between_any_two_calls(seed, folder, kernel):
    rng = np.random.default_rng(seed)
    edges = np.cumsum([0, *rng.choice([0, 1, 7, 255, 256, 300, 1023, 1024, 1025, 1281, 3000], 60)])
    offsets = rng.choice([0, 0, 0, 0, 1, -1, 40, -300, 1024, -1024], 60)
    tx, rx = rng.integers(-9000, 9000, (2, edges[-1], 2), dtype=np.int16)
    kernel.reset()
    got = []
    for offset, (start, stop) in zip(offsets, pairwise(edges)):
        kernel.set_delay(offset)
        got.append(kernel.process(tx[start:stop], rx[start:stop]))
    delays = np.repeat(offsets, np.diff(edges))
    (expected,) = read_folder(folder).kernels["k"].predict(delayed(tx, delays), delayed(rx, -delays))
    np.testing.assert_array_equal(np.concatenate(got), expected)


@pytest.mark.parametrize("offset", [1025, -1025, 2**32, 1.5])
def test_an_offset_past_the_limit_is_refused(offset, kernel):
    with pytest.raises(fdgen.InputError, match=r"from -1024 to 1024.*K_MAX_DELAY"):
        kernel.set_delay(offset)


def test_the_limit_may_be_changed_in_the_header(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "k.h").write_text((copy / "k.h").read_text().replace("K_MAX_DELAY 1024", "K_MAX_DELAY 3000"))
    fdgen.Kernel(copy).set_delay(-3000)
    monkeypatch.setenv("CFLAGS", "-Werror -pedantic -fsanitize=undefined,address -fno-sanitize-recover=all")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    assert fdgen.verify(copy, backends=["c"]).passed
    (copy / "k.c").write_text((copy / "k.c").read_text().replace("delay = samples;", "delay = samples / 2;"))
    monkeypatch.setenv("CFLAGS", "-O0 -DK_PORTABLE_ONLY")
    assert "delay offset" in fdgen.verify(copy, backends=["c"]).backends["c-portable"]["detail"]


@pytest.mark.parametrize("slip", [40, -40])
def test_run_cancels_a_capture_that_has_slipped(slip, folder, radio, tmp_path, cli):
    tx, rx = radio[0].tx, radio[0].rx
    np.savez(tmp_path / "slipped.npz", tx=tx[100:-100], rx=rx[100 - slip : -100 - slip])
    options = "--capture", tmp_path / "slipped.npz", "-o", tmp_path / "residual.npy", "--json"
    status, printed, _ = cli("run", folder, *options, "--delay-offset", slip)
    result = json.loads(printed)
    assert status == 0 and result["cancellation_db"] > 35 and result["samples"] == len(tx) - 200
