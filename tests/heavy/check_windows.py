"""Windows builds of the C kernel, run under Wine: pytest tests/heavy/check_windows.py"""

import os
import subprocess

import pytest
from folders import write_kernel
from random_graphs import byte_graph, random_graph, random_inputs
from windows_compilers import compile_as

MINGW = "x86_64-w64-mingw32-gcc"


@pytest.fixture(scope="module")
def wine(tmp_path_factory, needs):
    needs(MINGW, "wine", "clang")
    environment = os.environ | {"WINEPREFIX": str(tmp_path_factory.mktemp("wine")), "WINEDEBUG": "-all"}
    yield environment
    subprocess.run(["wineserver", "--kill"], env=environment)  # this prefix's alone


@pytest.mark.parametrize("graph", [random_graph(0), byte_graph(0)])
@pytest.mark.parametrize("compiler", ["mingw -O0", "mingw -O2", "clang-cl -O2", "msvc-2017 -O2"])
def test_avx2_is_bit_exact(compiler, graph, tmp_path, wine):
    name, level = compiler.split()
    write_kernel(tmp_path, graph, random_inputs(graph, 300))
    if name == "mingw":
        subprocess.run([MINGW, level, "-Wall", "-Werror", "-c", "k.c"], cwd=tmp_path, check=True)
    else:
        compile_as(name, tmp_path, level, "-c", "-o", "k.o")
    subprocess.run([MINGW, "k_tb.c", "k.o", "-o", "bench.exe"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["wine", "bench.exe"], cwd=tmp_path, env=wine, text=True)
    assert "PASS c-portable" in printed and "PASS c-avx2" in printed
