"""Clang as a stand-in for Windows compilers. It has no Windows headers, but a kernel needs only string.h."""

import subprocess

# The kernel then takes the lines that are for MSVC, which does not warn of unused inline functions.
_AS_MSVC = "-U__clang__ -Wno-builtin-macro-redefined -Wno-unused-function"
_X64 = "--target=x86_64-pc-windows-msvc"
# Unlike MSVC, Clang needs a flag before it takes an intrinsic.
STAND_INS = {
    "clang-cl": f"{_X64} -fmsc-version=1930",
    "msvc-2017": f"{_X64} -fmsc-version=1916 {_AS_MSVC} -mavx2",
    "msvc-2022": f"{_X64} -fmsc-version=1930 {_AS_MSVC} -mavx512bw -mavx512vnni",
    "msvc-arm64": f"--target=aarch64-pc-windows-msvc -fmsc-version=1930 {_AS_MSVC}",
}


def compile_as(compiler, folder, *flags):
    """Compile k.c, with no warning allowed."""
    (folder / "sdk").mkdir(exist_ok=True)
    (folder / "sdk/string.h").write_text(
        "#include <stddef.h>\nvoid *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);\n"
    )
    common = (
        "-ffreestanding -fbuiltin -isystem sdk -mno-stack-arg-probe -Wall -Wextra -Wconversion -Werror k.c"
    )
    subprocess.run(["clang", *common.split(), *STAND_INS[compiler].split(), *flags], cwd=folder, check=True)
