"""The text of the C kernel."""

from dataclasses import dataclass

from fdgen.analyzer.fixed import adaptation
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.image import HEADER_WORDS
from fdgen.codegen.c.memory import LINE, LOOP_LANES
from fdgen.codegen.c.program import LONG_SUM, Program
from fdgen.codegen.interface import Interface
from fdgen.codegen.text import render


@dataclass(frozen=True)
class CodePath:
    """An instruction set. Its primitives are in templates/c/NAME.j2; the loops are the same for all."""

    name: str
    title: str
    lanes: int  # 32-bit lanes in a vector
    unroll: int  # vectors of samples in flight


PATHS = (
    CodePath("portable", "Portable C99", 1, 1),
    CodePath("neon", "NEON", 4, 2),
    CodePath("avx2", "AVX2", 8, 2),
    CodePath("avx512", "AVX-512 VNNI", 16, 4),
)
MAX_DELAY = 1024  # samples either way, unless the user's macro says otherwise


def has_delay(interface: Interface) -> bool:
    """Whether it takes a canceller's streams, as the kernel that watches one for saturation does too."""
    return [(stream.name, stream.words) for stream in interface.inputs] == [("tx", 2), ("rx", 2)]


def emit_c(interface: Interface, graph: FixedGraph) -> dict[str, str]:
    values = {
        "io": interface,
        "program": Program(graph),
        "paths": PATHS,
        "line": LINE,
        "image_header": HEADER_WORDS,
        "long_sum": LONG_SUM,
        "loop_lanes": LOOP_LANES,
        "has_delay": has_delay(interface),
        "rules": adaptation,
        "max_delay": MAX_DELAY,
    }
    files = {".h": "c/header", ".c": "c/kernel", "_tb.c": "c/bench"}
    return {interface.name + suffix: render(template, **values) for suffix, template in files.items()}
