"""A GNU Radio block that runs the C kernel, its Companion definition and an example flowgraph."""

from fdgen.analyzer.fixed.adaptation import OCTAVES
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.image import HEADER_WORDS, to_bytes
from fdgen.codegen.folder import image_name
from fdgen.codegen.interface import Interface
from fdgen.codegen.text import render

_BATCH_WORDS = 1 << 17  # of the widest stream in one call, which then far outweighs the call's own cost
_FILES = {"_gnuradio.py": "block", ".block.yml": "definition", "_example.grc": "flowgraph"}


def emit_gnuradio(interface: Interface, graph: FixedGraph, image_format: int) -> dict[str, str]:
    values = {"io": interface, "image": image_name(interface.name)}
    values["batch"] = max(_BATCH_WORDS // max(stream.words for stream in interface.streams), 1)
    values["octaves"] = OCTAVES
    if interface.registers:
        values["image_start"] = to_bytes(graph, image_format)[: 4 * HEADER_WORDS].hex()
    return {interface.name + suffix: render(f"gnuradio/{file}", **values) for suffix, file in _FILES.items()}
