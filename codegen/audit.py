"""Checking what no test bench can: the files and constants that a user's program takes from a folder.

Kernels may be edited, since their benches judge them, and so may the Makefile and the Tcl script.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fdgen.analyzer.fixed.image import HEADER_WORDS
from fdgen.analyzer.tasks.design import Design
from fdgen.codegen.digests import code_digest, digest, settings_digest, without_comments
from fdgen.codegen.folder import DATA, MANIFEST, image_name, read_manifest
from fdgen.codegen.hardware.loaders import CONSTANTS
from fdgen.codegen.interface import Interface
from fdgen.codegen.settings import Settings
from fdgen.codegen.text import render

_AS_WRITTEN = ("_vectors.hex", "_model.json", "report.json", DATA)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+(\w+)(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Audit:
    faults: dict[str, str]  # the first of each file
    edited: list[str]  # files that have changed, with no fault found here


def audit(folder: Path, design: Design) -> Audit:
    manifest = read_manifest(folder)
    images = set(map(image_name, design.kernels))  # they are scored, and a page is read by no program
    listed = [name for name in manifest["files"] if name not in images and not name.endswith(".html")]
    present = {file.name: file for file in folder.iterdir() if file.is_file()}
    contents = {name: present[name].read_bytes() for name in listed if name in present}
    faults = {name: "is missing" for name in listed if name not in contents}
    texts = {name: content.decode(errors="replace") for name, content in contents.items() if name != DATA}
    lanes = Settings.stored(design.settings).lanes
    for name, graph in design.kernels.items():
        for file, fault in _constants(
            replace(Interface.of(name, graph, image_format=design.image_format), lanes=lanes), texts
        ):
            faults.setdefault(file, fault)
    for fault in _settings(design, manifest):
        faults.setdefault(MANIFEST, fault)
    changed = [name for name, content in contents.items() if not _matches(content, manifest["files"][name])]
    for name in changed:
        code = manifest.get("code", {}).get(name)  # format 1 has none
        if name.endswith(_AS_WRITTEN):
            faults.setdefault(name, "has changed since it was generated")
        elif code and code != code_digest(contents[name], name):
            faults.setdefault(name, "has changed in more than its comments")
    return Audit(faults, [name for name in changed if name not in faults])


def _matches(content: bytes, expected: str) -> bool:
    """A checkout on Windows may have changed the line ends."""
    return expected in (digest(content), digest(content.replace(b"\r\n", b"\n")))


def _settings(design: Design, manifest: Mapping[str, Any]) -> Iterator[str]:
    for port in (port for graph in design.kernels.values() for port in graph.inputs):
        if (stated := design.settings.get(f"{port.name}_scale", port.scale)) != port.scale:
            yield f"gives {port.name}_scale as {stated}, but the model has {port.scale}"
    if manifest.get("code", {}).get(MANIFEST) not in (None, settings_digest(design.settings)):
        yield "has settings that have changed since it was generated"


def _constants(io: Interface, texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each constant that disagrees with the quantised model, after the name of its file."""
    name, prefix = io.name, io.name.upper()
    macros: dict[str, object] = {}
    for stream in io.streams:
        macros[f"{prefix}_{stream.name.upper()}_SCALE"] = stream.scale
        macros[f"{prefix}_{stream.name.upper()}_WORDS"] = stream.words
    headers = {f"{name}.h": macros}
    stated: list[
        tuple[str, str, list[str], object]
    ] = []  # a file, a constant, its values there, the right one
    if registers := io.registers:
        image = {"HEADER": HEADER_WORDS, "LAYOUT": registers.layout, "VALUES": registers.count}
        macros |= {f"{prefix}_IMAGE_{key}": value for key, value in image.items()}
        headers[f"{name}_registers.h"] = dict(_macros(render("c/registers", io=io)))
        for register, value in (("LAYOUT", registers.layout), ("COUNT", registers.count)):
            # Release 0.1 has the constant in the `case` that answers a read.
            source = rf"(?:\b{CONSTANTS[register]}|'d{registers.offsets[register]}\s*:\s*read_data)"
            for file in sorted(texts.keys() & {f"{name}.v", f"{name}.vhd"}):
                values = re.findall(
                    source + r"""\s*<?=\s*32(?:'d|d")(\d+)""", without_comments(texts[file], file)
                )
                stated.append((file, f"the {register} register", values, value))
    for file, expected in headers.items():
        found = _macros(texts.get(file, ""))
        stated += [(file, key, [v for k, v in found if k == key], value) for key, value in expected.items()]
    hls = texts.get(f"{name}_hls.h", "")
    for stream in io.streams:
        beat = f"{name}_{stream.name}_beat"
        for what, pattern, right in (
            ("word length", r"\s*{[^}<]*<\s*(\d+)", 16),
            ("length", r"\s*{[^}]*word\s*\[(\w+)\]", stream.words * io.lanes),
        ):
            values = re.findall(beat + pattern, without_comments(hls))
            stated.append((f"{name}_hls.h", f"the {what} of {beat}", values, right))
        if scales := re.findall(rf"struct {beat} .*// ([-+.e\d]+) counts per unit", hls):
            stated.append((f"{name}_hls.h", f"the scale of {beat}", scales, stream.scale))
    for file, constant, values, wanted in stated:
        if not values:
            yield file, f"lacks {constant}"
        for text in values:
            if _value(text) != _value(str(wanted)):
                yield file, f"gives {constant} as {text or 'nothing'}, but the model has {wanted}"


def _macros(text: str) -> list[tuple[str, str]]:
    """Every definition in order. An `#undef` is one with no value."""
    return [(name, value.strip()) for name, value in _DIRECTIVE.findall(without_comments(text))]


def _value(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return "".join(text.split())
