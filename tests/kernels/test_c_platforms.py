"""The C kernel takes a vector path on 32-bit Arm and on Windows. tests/heavy runs the Windows builds."""

import re
import subprocess

import pytest
from folders import write_kernel
from random_graphs import random_graph, random_inputs
from windows_compilers import compile_as

import fdgen
from fdgen.codegen.verify import verify_kernels

ARM = "arm-linux-gnueabihf-gcc"


def folder_for(seed, path):
    graph = random_graph(seed)
    return write_kernel(path, graph, random_inputs(graph, 300))


def output(command, folder):
    return subprocess.check_output(command.split(), cwd=folder, text=True)


@pytest.mark.parametrize("seed", [0, 5])
def test_verify_runs_neon_on_armv7(seed, tmp_path, needs, short_runs):
    needs("make", ARM, "qemu-arm")
    checks = verify_kernels(tmp_path, folder_for(seed, tmp_path), ["armv7"], None)["k"]
    assert {name: check.status for name, check in checks.items()} == {"c-armv7": "passed"}


@pytest.mark.parametrize(
    ("flags", "processor", "verdict"),
    [("", "cortex-a9,neon=off", "SKIP"), ("-march=armv7-a -mfpu=neon", "cortex-a9", "PASS")],
)
def test_armv7_takes_neon_only_where_it_is(flags, processor, verdict, tmp_path, needs):
    needs(ARM, "qemu-arm")
    folder_for(1, tmp_path)
    output(f"{ARM} -O2 {flags} -std=c99 -Wall -Wextra -Wconversion -Werror -static k.c k_tb.c", tmp_path)
    printed = output(f"qemu-arm -cpu {processor} a.out", tmp_path)
    assert "PASS c-portable" in printed and f"{verdict} c-neon" in printed


@pytest.mark.parametrize(
    ("compiler", "wanted"),
    [
        ("clang-cl", ["xgetbv", "vpmaddwd", "vpdpwssd"]),
        ("msvc-2022", ["xgetbv", "vpmaddwd", "vpdpwssd"]),
        ("msvc-arm64", ["block_neon"]),
    ],
)
def test_windows_compilers_get_vector_paths(compiler, wanted, tmp_path, needs):
    needs("clang")
    folder_for(6, tmp_path)
    compile_as(compiler, tmp_path, "-S")
    assembly = (tmp_path / "k.s").read_text()
    assert [word for word in wanted if word not in assembly] == []


def test_gcc_for_windows_moves_no_vector_as_aligned(tmp_path, needs):
    """Debian's MinGW is patched, so the native GCC plays the part: unoptimised, it spills everything."""
    needs("gcc", "objdump")
    if "x86_64" not in output("gcc -dumpmachine", tmp_path):
        pytest.skip("needs GCC for x86-64")
    folder_for(1, tmp_path)
    output("gcc -O0 -D__SEH__ -save-temps k.c k_tb.c -o bench", tmp_path)
    aligned = re.compile(r"vmov(?:dqa|ap)\w*\s.*%[yz]mm")
    assert aligned.search((tmp_path / "bench-k.s").read_text())
    assert not aligned.search(output("objdump -d bench-k.o", tmp_path))
    assert "PASS c-portable" in output("./bench", tmp_path)


def test_the_kernel_tells_its_path(tmp_path, needs):
    needs("cc")
    folder_for(1, tmp_path)
    kernel = fdgen.Kernel(tmp_path)
    first = kernel.path
    usable = [path for path in ("portable", "neon", "avx2", "avx512") if kernel.select(path)]
    assert first == usable[-1] and kernel.select("portable") and kernel.path == "portable"
    (tmp_path / "ask.c").write_text(
        '#include <stdio.h>\n#include "k.c"\n'
        "int main(void) { static k_state s; k_init(&s); return puts(k_path_name(k_selected(&s))) < 0; }"
    )
    output("cc ask.c -o ask", tmp_path)
    assert output("./ask", tmp_path).strip() == first
    with pytest.raises(fdgen.InputError, match="no delay to set"):
        kernel.set_delay(1)
