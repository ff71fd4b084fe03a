"""What a release wrote still opens. Add an archive for each new format version, and never rewrite one.

Each holds a simulated capture, a model file, the start of its float residual, and a folder with a loadable filter.
From format 2 the model file holds word lengths, and the folder an updated image. In format 3 the filter adapts
instead, at two samples a clock, and a second model file holds features.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from folders import assert_passed

import fdgen
from fdgen.codegen import tools

FIXED_DB = {"format1.zip": 38.38, "format2.zip": 38.62, "format3.zip": 34.17}


@pytest.fixture(params=FIXED_DB)
def fixed_db(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path)
    monkeypatch.chdir(tmp_path)
    return FIXED_DB[request.param]


def test_the_model_file_computes_what_it_did(fixed_db):
    capture, expected = np.load("capture.npz"), np.load("residual.npy")
    residual = fdgen.load("model.h5").cancel(capture["tx"], capture["rx"])
    np.testing.assert_allclose(residual[: len(expected)], expected, atol=1e-6)


def test_the_folder_and_its_image_verify(fixed_db, needs, icarus):
    needs("cc", "make")
    result = fdgen.verify("folder", backends=["c", "verilog"], report="checked.html")
    assert_passed(result.backends)
    assert result.passed and result.fixed_db == pytest.approx(fixed_db, abs=0.01)


@pytest.mark.parametrize("fixed_db", ["format1.zip"], indirect=True)
def test_a_folder_without_vhdl_passes_and_says_why(fixed_db, needs, monkeypatch):
    needs("cc", "make")
    missing = tools.missing
    monkeypatch.setattr(tools, "missing", lambda *names: missing(*names) if "cc" in names else "hidden")
    result = fdgen.verify("folder")
    assert result.passed and result.backends["vhdl"]["status"] == "not run"
    assert "without VHDL" in result.backends["vhdl"]["detail"]


@pytest.mark.parametrize("fixed_db", ["format1.zip", "format2.zip"], indirect=True)
def test_the_folder_takes_an_update(fixed_db):
    assert fdgen.update("folder", "capture.npz").fixed_db > fixed_db - 0.1


@pytest.mark.parametrize("fixed_db", ["format2.zip"], indirect=True)
def test_stored_word_lengths_keep_their_envelope(fixed_db):
    stored = fdgen.load("model.h5").quantised
    assert (stored.envelope.kind, stored.envelope.drive_margin, stored.max_loss) == ("band", 3, 0.3)


@pytest.mark.parametrize("fixed_db", ["format3.zip"], indirect=True)
def test_features_and_adaptation_are_kept(fixed_db):
    assert fdgen.load("model.h5").quantised.graph.adaptation.length == 3
    capture, expected = np.load("capture.npz"), np.load("features.npy")
    residual = fdgen.load("features.h5").cancel(capture["tx"], capture["rx"])
    np.testing.assert_allclose(residual[: len(expected)], expected, atol=1e-6)
