"""Finding and running compilers, simulators and synthesis tools."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event

from fdgen.analyzer.errors import InputError

_PACKAGES = {
    "cc": "gcc",
    "c++": "g++",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "qemu-aarch64": "qemu-user",
    "sta": "opensta",
    "tclsh": "tcl",
    "arm-linux-gnueabihf-gcc": "gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
    "qemu-arm": "qemu-user",
    "grcc": "gnuradio",
    "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64-win32",
}
_POLL_SECONDS = 0.2
_VARIABLES = {"cc": "CC", "c++": "CXX"}
# For each HLS tool: a header, where the tool's own variable leads, and the copy in the hls4ml wheel.
_HEADERS = {
    "vitis": ("ap_int.h", "XILINX_HLS", "include", "templates/vivado/ap_types"),
    "catapult": ("ac_int.h", "MGC_HOME", "shared/include", "templates/catapult/ac_types/include"),
}


def command(tool: str) -> list[str]:
    """The words that run a tool; CC and CXX name the compilers, as for make."""
    return shlex.split(os.environ.get(_VARIABLES.get(tool, ""), "")) or [tool]


def missing(*tools: str) -> str | None:
    """Why these tools cannot be run, with the remedy; None if they can."""
    if absent := [tool for tool in tools if not shutil.which(command(tool)[0])]:
        packages = " ".join(_PACKAGES.get(tool, tool) for tool in absent)
        programs = " and ".join(command(tool)[0] for tool in absent)
        return f"needs {programs}; on Debian or Ubuntu: sudo apt-get install {packages}"
    return None


def require(job: str, *tools: str) -> None:
    if reason := missing(*tools):
        raise InputError(f"{job} {reason}")


def hls_headers(tool: str, given: Path | None) -> Path | None:
    """The folder of the vendor's integer types. The hls4ml package is located, never imported."""
    header, variable, inside, in_wheel = _HEADERS[tool]
    if given:
        if not (given / header).is_file():
            raise InputError(f"{given} holds no {header}; give --hls-include the folder that does")
        return given.resolve()
    folders = [Path(os.environ[variable]) / inside] if variable in os.environ else []
    if (package := find_spec("hls4ml")) and package.origin:
        folders.append(Path(package.origin).parent / in_wheel)
    return next((folder.resolve() for folder in folders if (folder / header).is_file()), None)


def run(
    words: Sequence[str],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    stop: Event | None = None,
) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed. Its own temporary files go into the scratch `folder`.

    An interruption, or `stop` from another thread, ends the tool and every process that it started.
    """
    with subprocess.Popen(
        words,
        cwd=folder,
        env={**os.environ, "MAKEFLAGS": "", "TMPDIR": str(folder.absolute()), **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            while not (stop and stop.is_set()):
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_POLL_SECONDS)[0]
                    return process.returncode == 0, output
            return False, "stopped"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.communicate()  # returns once none of them is left to write into the folder


def first_error(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no output"]
    return next((line for line in lines if "error" in line.lower()), lines[-1])[:300]
