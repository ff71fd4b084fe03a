"""Building and running every kernel in a folder against the Python reference.

The folder's own Makefile does the building, in a scratch copy, so that it is checked too.
"""

import platform
import re
import shutil
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event

import numpy as np

from fdgen.analyzer.fixed.graph import Dot, FixedGraph
from fdgen.analyzer.tasks.design import Design
from fdgen.codegen import tools
from fdgen.codegen.c.emit import PATHS
from fdgen.codegen.folder import read_image, read_manifest
from fdgen.codegen.settings import Settings
from fdgen.codegen.vectors import Vectors, make_vectors

FAMILIES = ("c", "neon", "armv7", "hls", "verilog", "axi", "vhdl")
NO_INSTRUCTIONS = "this processor lacks those instructions"
_NO_VHDL = "an earlier release wrote this folder without VHDL; run fdgen generate again"
_NO_ARMV7 = "this folder's Makefile has no check-armv7; run fdgen generate again"
_NO_AXI = "an earlier release wrote this folder without NAME_axi.v; run fdgen generate again"
_MAX_WORDS = 1 << 20  # that the Verilog test bench holds
_UPDATE_TERMS = 30  # for each tap: about what an update costs a simulator
_SOURCES = (".c", ".h", ".cpp", ".v", ".vhd", ".hex")


@dataclass(frozen=True)
class Check:
    status: str  # passed, failed or not run
    samples: int = 0
    detail: str = ""


@dataclass(frozen=True)
class _Run:
    """One target of the Makefile."""

    target: str
    backends: tuple[str, ...]
    work: float  # samples times terms that it gets through in a few seconds
    obstacle: str | None
    least: int = 768  # samples, however long they take
    printed: str = ""  # what the bench calls its one back end, if that differs


def verify_kernels(
    folder: Path, design: Design, families: Collection[str], hls_include: Path | None
) -> dict[str, dict[str, Check]]:
    """For each kernel, how each back end fared."""
    headers = tools.hls_headers("catapult" if design.settings["target"] == "asic" else "vitis", hls_include)
    listed = read_manifest(folder)["files"]
    has_vhdl, has_axi = (all(name + end in listed for name in design.kernels) for end in (".vhd", "_axi.v"))
    has_armv7 = (folder / "Makefile").is_file() and b"check-armv7" in (folder / "Makefile").read_bytes()
    runs = [
        run
        for family, run in _runs(headers, has_vhdl, has_axi, has_armv7).items()
        if family in families or ("neon" in families and "c-neon" in run.backends)  # on Arm, the C run has it
    ]
    stop = Event()

    @cache
    def vectors(name: str, most: int) -> Vectors:
        image, lanes = read_image(folder, design, name), Settings.stored(design.settings).lanes
        return make_vectors(design.kernels[name], design.stimulus(name), most, image, lanes)

    def check(name: str, run: _Run) -> dict[str, Check]:
        if run.obstacle:
            return dict.fromkeys(run.backends, Check("not run", detail=run.obstacle))
        most = min(_samples(design, name, run), len(design.stimulus(name)[0]) + 12 * 1024)
        return _make(folder, name, run, vectors(name, most), headers, stop)

    jobs = [(name, run) for name in design.kernels for run in runs]
    results: dict[str, dict[str, Check]] = {name: {} for name in design.kernels}
    with ThreadPoolExecutor(4) as pool:
        try:
            for (name, _), checks in zip(jobs, pool.map(lambda job: check(*job), jobs)):
                results[name] |= checks
        finally:
            stop.set()  # after an interruption, the pool would wait for every build
    return results


def _runs(headers: Path | None, has_vhdl: bool, has_axi: bool, has_armv7: bool) -> dict[str, _Run]:
    is_arm = platform.machine().startswith(("aarch64", "arm"))
    native = tuple(f"c-{path.name}" for path in PATHS if is_arm or path.name != "neon")
    no_headers = None if headers else "needs the vendor's headers: pip install hls4ml, or give --hls-include"
    runs = {"c": _Run("check-c", native, 3e9, tools.missing("make", "cc"))}
    if not is_arm:
        runs["neon"] = _Run(
            "check-neon", ("c-neon",), 1e8, tools.missing("make", "aarch64-linux-gnu-gcc", "qemu-aarch64")
        )
    no_armv7 = tools.missing("make", "arm-linux-gnueabihf-gcc", "qemu-arm") if has_armv7 else _NO_ARMV7
    runs["armv7"] = _Run("check-armv7", ("c-armv7",), 2e7, no_armv7, printed="c-neon")
    runs["hls"] = _Run("check-hls", ("hls",), 4e6, tools.missing("make", "c++") or no_headers)
    runs["verilog"] = _Run("check-verilator", ("verilog",), 1e8, tools.missing("make", "c++", "verilator"))
    if runs["verilog"].obstacle and not tools.missing("make", "iverilog"):
        runs["verilog"] = _Run("check-icarus", ("verilog",), 6e5, None)
    no_icarus = tools.missing("make", "iverilog") if has_axi else _NO_AXI
    runs["axi"] = _Run("check-axi", ("axi",), 5e4, no_icarus, least=192)
    no_ghdl = tools.missing("make", "ghdl") if has_vhdl else _NO_VHDL
    runs["vhdl"] = _Run("check-vhdl", ("vhdl",), 2e5, no_ghdl, least=192)
    return runs


def _terms(graph: FixedGraph) -> int:
    return sum(int(np.sum(op.present)) if isinstance(op, Dot) else len(op.operands) for op in graph.ops) + 1


def _samples(design: Design, name: str, run: _Run) -> int:
    graph = design.kernels[name]
    is_folded = Settings.stored(design.settings).platform.folded
    update, block = (_UPDATE_TERMS * law.length, law.block) if (law := graph.adaptation) else (0, 0)
    most = max(run.least, int(run.work / (_terms(graph) + update) / (8 if is_folded else 1)))
    words = sum(len(port.signals) for port in (*graph.inputs, *graph.outputs))
    return (
        min(most, max(768, _MAX_WORDS // words * 3 // 4 - 2 * graph.history - 24 * block))
        if run.backends in (("verilog",), ("axi",))
        else most
    )


def _make(
    folder: Path, name: str, run: _Run, vectors: Vectors, headers: Path | None, stop: Event
) -> dict[str, Check]:
    with tempfile.TemporaryDirectory(prefix="fdgen-") as scratch:
        for file in folder.iterdir():
            if file.name == "Makefile" or (file.name.startswith(name) and file.suffix in _SOURCES):
                shutil.copyfile(file, Path(scratch) / file.name)
        (Path(scratch) / f"{name}_vectors.hex").write_bytes(vectors.text())
        words = ["make", "--silent", run.target, f"KERNELS={name}"]
        succeeded, output = tools.run(words, Path(scratch), {"HLS_INCLUDE": str(headers or "")}, stop)
    output = output.replace(run.printed, run.backends[0]) if run.printed else output
    reported = succeeded or re.search("^FAIL ", output, re.MULTILINE)
    return {backend: _outcome(backend, output, vectors, bool(reported)) for backend in run.backends}


def _outcome(backend: str, output: str, vectors: Vectors, reported: bool) -> Check:
    if failure := re.search(rf"^FAIL {backend} (?:sample (\d+) )?(.*)", output, re.MULTILINE):
        where = f"first differs at {vectors.describe(int(failure[1]))}: " if failure[1] else ""
        return Check("failed", len(vectors), where + failure[2].strip())
    if reported and re.search(rf"^PASS {backend} {len(vectors)} samples", output, re.MULTILINE):
        return Check("passed", len(vectors))
    if reported and re.search(rf"^SKIP {backend}$", output, re.MULTILINE):
        return Check("not run", detail=NO_INSTRUCTIONS)
    return Check("failed", detail=f"did not build or run: {tools.first_error(output)}")
