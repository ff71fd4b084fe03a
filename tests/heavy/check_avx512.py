"""The AVX-512 path on any processor, through SIMDe's portable intrinsics: pytest tests/heavy/check_avx512.py

This runs the lines that are for MSVC, which have intrinsics where GCC gets two lines of assembly.
"""

import re
import subprocess
from pathlib import Path

import pytest
from folders import write_kernel
from random_graphs import byte_graph, random_graph, random_inputs

STAND_INS = """
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define FD_HAS_AVX512
#define FD_INLINE static inline
#define FD_TARGET(features)
#define FD_UNROLL
#define FD_FOUR_VECTORS
#define FD_ENTER
#define __builtin_cpu_supports(feature) 1
#define EACH(type, count, value) ({ type r[count]; for (int i = 0; i < count; i++) r[i] = (type)(value); \\
    __m512i v = {0}; memcpy(&v, r, sizeof r); v; })
#define AS(type, v) ({ union { __m512i whole; type at[64 / sizeof(type)]; } u = {v}; u; }).at
/* SIMDe 0.7 lacks these, or misspells them. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
static __m512i dpwssd(__m512i s, __m512i a, __m512i b) { return _mm512_add_epi32(s, _mm512_madd_epi16(a, b)); }
static __m512i srav(__m512i a, __m512i n) { return EACH(int32_t, 16, AS(int32_t, a)[i] >> AS(int32_t, n)[i]); }
static __m512i gather(__m512i at, const int32_t *table) { return EACH(int32_t, 16, table[AS(int32_t, at)[i]]); }
static __m512i narrow(__m512i a) { return EACH(int16_t, 16, AS(int32_t, a)[i]); }
#undef _mm512_dpwssd_epi32
#define _mm512_dpwssd_epi32 dpwssd
#define _mm512_srav_epi32 srav
#define _mm512_srai_epi32(a, n) srav(a, _mm512_set1_epi32(n))
#define _mm512_i32gather_epi32(at, table, scale) gather(at, table)
#define _mm512_cvtepi32_epi16(a) _mm512_castsi512_si256(narrow(a))
"""


@pytest.mark.parametrize("graph", [random_graph(0), random_graph(5), byte_graph(0), byte_graph(1)])
def test_it_is_bit_exact(graph, tmp_path, needs):
    needs("gcc")
    if not Path("/usr/include/simde").is_dir():
        pytest.skip("needs SIMDe; on Debian or Ubuntu: sudo apt-get install libsimde-dev")
    write_kernel(tmp_path, graph, random_inputs(graph, 300), target="cpu")
    preamble = re.compile(r"#if defined\(__GNUC__\).*?(?=/\* ---- The model)", re.DOTALL)
    (tmp_path / "k.c").write_text(preamble.sub(lambda _: STAND_INS, (tmp_path / "k.c").read_text(), 1))
    flags = ["-Wno-psabi", "-Werror=implicit-function-declaration"]
    subprocess.run(["gcc", *flags, "k.c", "k_tb.c", "-lm"], cwd=tmp_path, check=True)
    assert "PASS c-avx512" in subprocess.check_output(["./a.out"], cwd=tmp_path, text=True)
