"""`verify` judges the folder as it is now, and can fail."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from folders import assert_passed

import fdgen
from fdgen.analyzer.canceller.update import evidence
from fdgen.codegen import tools, updates
from fdgen.codegen.audit import audit
from fdgen.codegen.folder import read_folder


@pytest.fixture(scope="module")
def generated(radio_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    fdgen.generate(*radio_files, folder, name="k", target="cpu", loadable="linear")
    return folder


@pytest.fixture
def folder(generated, tmp_path, needs):
    needs("cc", "make")
    return shutil.copytree(generated, tmp_path / "kernel")


def turned(capture, angle=0.1):
    """Another channel, which the generated image cancels poorly."""
    return replace(capture, rx=capture.rx * np.exp(1j * angle))


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), count=1)
    assert count
    file.write_text(text)


def faults(folder):
    return audit(folder, read_folder(folder)).faults


def test_an_image_of_zeros_fails(folder, cli):
    content = (folder / "k_image.bin").read_bytes()
    (folder / "k_image.bin").write_bytes(content[:16] + bytes(len(content) - 16))
    status, out, _ = cli("verify", folder, "--backend", "c", "--json")
    result = json.loads(out)
    assert (status, result["image"], result["bit_exact"]) == (1, "unknown", True) and result["fixed_db"] < 1
    (folder / "k_image.bin").write_bytes(bytes(len(content)))
    status, _, err = cli("verify", folder, "--backend", "c")
    assert status == 2 and "is no image" in err
    (folder / "k_image.bin").unlink()
    with pytest.raises(fdgen.InputError, match="is missing"):
        fdgen.verify(folder)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_an_update_for_a_new_channel_passes_with_its_own_figures(folder, radio, tmp_path, elsewhere):
    updated = fdgen.update(folder, turned(radio[0]), output=tmp_path / "other.bin" if elsewhere else None)
    if elsewhere:
        assert fdgen.verify(folder, backends=["c"]).image == "generated"
        shutil.copyfile(updated.image, folder / "k_image.bin")
    result = fdgen.verify(folder, backends=["c"], report=tmp_path / "page.html")
    assert result.passed and result.image == "updated" and result.max_loss == 0.2
    assert (result.float_db, result.fixed_db) == pytest.approx((updated.float_db, updated.fixed_db))
    assert "is from fdgen update" in (tmp_path / "page.html").read_text()

    values = np.fromfile(folder / "k_image.bin", "<i4")
    values[4] ^= 1  # evidence vouches for one image, and not for its neighbours
    values.tofile(folder / "k_image.bin")
    result = fdgen.verify(folder, backends=["c"])
    assert not result.passed and result.image == "unknown" and result.fixed_db < 25


def test_evidence_is_bounded_and_spares_the_image_in_use(folder, radio, tmp_path, monkeypatch):
    monkeypatch.setattr(updates, "MOST_KEPT", 2)
    monkeypatch.setattr(evidence, "MOST_SAMPLES", 300)
    updated = fdgen.update(folder, turned(radio[0]))
    for angle in (0.02, 0.04, 0.06):
        fdgen.update(folder, turned(radio[0], angle), output=tmp_path / "trial.bin")
    kept = updates.read_updates(folder / "k_updates.npz")
    assert [(one.train.scored.sum(), len(one.test.tx) < 600) for one in kept.values()] == [(300, True)] * 2
    result = fdgen.verify(folder, backends=["c"])
    assert result.passed and result.fixed_db == pytest.approx(updated.fixed_db, abs=2)


def test_damaged_evidence_gets_one_line(folder, radio, cli):
    fdgen.update(folder, turned(radio[0]))
    (folder / "k_updates.npz").write_text("mine")
    status, _, err = cli("verify", folder)
    assert status == 2 and "k_updates.npz is not fdgen's" in err
    with pytest.raises(fdgen.InputError, match="is not fdgen's"):
        fdgen.update(folder, radio[0])


@pytest.mark.parametrize("file", ["k.h", "k_registers.h"])
def test_every_macro_is_checked(folder, file):
    original = (folder / file).read_text()
    names = set(re.findall(r"#define (\w+)\S* +\S", original)) - {"K_MAX_DELAY"}  # users may change that one
    assert len(names) >= 7 and not faults(folder)
    for name in names:
        (folder / file).write_text(original)
        edit(folder / file, rf"(#define {name}\b\S* +)", r"\g<1>1 + ")
        assert list(faults(folder)) == [file], name


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "cause"),
    [
        ("k.h", r"K_RX_SCALE \S+", "K_RX_SCALE 3.0", "K_RX_SCALE as 3.0"),
        ("k.h", r"\Z", "#undef K_TX_SCALE\n", "K_TX_SCALE as nothing"),
        ("k.h", r"history\[", "history[-1 + ", "more than its comments"),
        ("k_hls.h", r"word\[2\]", "word[3]", "length of k_tx_beat"),
        ("k_hls.h", r"// \S+ counts per unit", "// 3.0 counts per unit", "scale of k_tx_beat"),
        ("k.v", r"(coefficient_count = 32'd)", r"\g<1>1", "COUNT register"),
        ("k.vhd", r'(layout_checksum <= 32d")', r"\g<1>1", "LAYOUT register"),
        ("k_tb.vhd", r"LATENCY : natural := ", "LATENCY : natural := 1", "more than its comments"),
        ("k_tb.v", r"LATENCY = ", "LATENCY = 1", "more than its comments"),
        ("k_vectors.hex", r"\n[0-9a-f]{4}", "\n7abc", "has changed"),
        ("k_model.json", r'"layer": "', '"layer": "a', "has changed"),
        ("fdgen.json", r'"rx_scale": ', '"rx_scale": 1', "rx_scale as 1"),
        ("fdgen.json", r'"max_loss": 0.1', '"max_loss": 9', "settings that have changed"),
    ],
)
def test_an_edit_is_named(folder, file, pattern, replacement, cause):
    edit(folder / file, pattern, replacement)
    assert list(faults(folder)) == [file] and cause in faults(folder)[file]


def test_every_missing_source_is_named(folder, cli, tmp_path):
    gone = ["k.v", "k.vhd", "k_hls.cpp", "k_hls.tcl", "k_registers.h", "k_vectors.hex"]
    for name in gone:
        (folder / name).unlink()
    assert faults(folder) == dict.fromkeys(gone, "is missing")
    status, out, _ = cli("verify", folder, "--backend", "c", "--report", tmp_path / "page.html")
    assert status == 1 and "FAILED: k_registers.h is missing" in out
    assert "not as generated" in (tmp_path / "page.html").read_text()


def test_harmless_edits_pass(folder):
    edit(folder / "k_hls.tcl", r"set_part \S+", "set_part {xczu28dr-ffvg1517-2-e}")
    edit(folder / "k.h", r"\A", "/* Ours.\n#define K_RX_SCALE 1\n*/\n#define K_PORTABLE_ONLY\n")
    for name in ("k.c", "k.v", "k_tb.c", "k_hls.h", "k_registers.h"):
        edit(folder / name, r"\A", "// Reviewed.\n")
    edit(folder / "k_tb.vhd", r"\A", "-- Reviewed.\n")
    (folder / "k_vectors.hex").write_bytes((folder / "k_vectors.hex").read_bytes().replace(b"\n", b"\r\n"))
    (folder / "report.html").unlink()
    result = fdgen.verify(folder, backends=["c"])
    assert result.passed and len(result.edited) == 8


def test_only_a_back_end_that_was_named_must_run(folder, monkeypatch, cli):
    missing = tools.missing
    monkeypatch.setattr(tools, "missing", lambda *names: missing(*names) if "cc" in names else "needs a tool")
    status, out, _ = cli("verify", folder, "--backend", "verilog", "--backend", "c")
    assert status == 1 and "asked for and not run: verilog." in out
    assert cli("verify", folder, "--backend", "verilog")[0] == 2
    result = fdgen.verify(folder)
    assert result.passed and result.backends["verilog"]["status"] == "not run"


def test_the_bench_reads_the_count_register(folder, icarus):
    assert_passed(fdgen.verify(folder, backends=["verilog"]).backends)
    edit(folder / "k.v", r"(coefficient_count = 32'd)", r"\g<1>1")
    assert "wrong count" in fdgen.verify(folder, backends=["verilog"]).backends["verilog"]["detail"]
