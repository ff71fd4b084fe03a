"""A generated folder: writing one without harming the user's files, and reading it back."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import back_up, staging
from fdgen.analyzer.fixed.image import MARK, from_bytes, sections
from fdgen.analyzer.fixed.store import from_json, to_json
from fdgen.analyzer.tasks.design import FORMAT_VERSION, Design
from fdgen.codegen.digests import code_digest, digest, settings_digest
from fdgen.codegen.text import checked_name

MANIFEST, DATA = "fdgen.json", "data.npz"
# Running a bench does not show every edit to these.
_FIXED_CODE = (".h", "_tb.c", "_tb.cpp", "_tb.v", "_tb.vhd", "_axi.v", "_driver.c")


def image_name(kernel: str) -> str:
    return f"{kernel}_image.bin"


def is_image(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MARK)) == MARK


def read_image(path: Path, design: Design, kernel: str) -> Array | None:
    """The coefficients that the folder holds now; None for a kernel that loads none."""
    graph, file = design.kernels[kernel], path / image_name(kernel)
    if graph.adaptation or not sections(graph):
        return None
    if not file.is_file():
        raise InputError(f"{file} is missing; run fdgen update or fdgen generate again")
    return from_bytes(graph, file.read_bytes(), str(file), design.image_format)


def write_folder(path: Path, design: Design, sources: Mapping[str, str | bytes]) -> None:
    """Replace what an earlier run left, and only that, by the rule in `analyzer.files`."""
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **design.data)
    files = {name: text.encode() if isinstance(text, str) else text for name, text in sources.items()}
    files |= {
        f"{name}_model.json": json.dumps(to_json(graph)).encode() for name, graph in design.kernels.items()
    }
    files[DATA] = archive.getvalue()
    digests = {name: digest(content) for name, content in files.items()}
    manifest = {
        "format": design.format,
        "kind": design.kind,
        "kernels": list(design.kernels),
        "settings": design.settings,
        "files": digests,
        "code": {
            name: code_digest(content, name) for name, content in files.items() if name.endswith(_FIXED_CODE)
        }
        | {MANIFEST: settings_digest(design.settings)},
    }
    earlier = _own_files(path)
    for name, new in digests.items():
        if (path / name).exists() and name not in earlier and digest((path / name).read_bytes()) != new:
            raise InputError(
                f"{path / name} is not as fdgen wrote it and would be lost; move it or choose another -o"
            )
    files[MANIFEST] = json.dumps(manifest, indent=2).encode()
    home = path if path.exists() else path.parent
    with staging(path, home) as scratch:
        staged = scratch / "folder"
        staged.mkdir()
        for name, content in files.items():
            (staged / name).write_bytes(content)
        if home != path:
            staged.rename(path)
            return
        for name, is_updated in earlier.items():
            if is_updated and (path / name).read_bytes() != files.get(name):
                back_up(path / name)
        try:
            _move_in(staged, path, files, earlier.keys() - files.keys())
        finally:  # an interruption must not leave half of each design
            _move_in(staged, path, files, earlier.keys() - files.keys())


def _move_in(staged: Path, path: Path, names: Iterable[str], obsolete: Iterable[str]) -> None:
    for name in obsolete:
        (path / name).unlink(missing_ok=True)
    for name in names:  # the manifest goes last
        if (staged / name).exists():
            (staged / name).replace(path / name)


def check_writable(path: Path) -> None:
    """Fail before the slow work, where that can be known."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, not a folder; choose another -o")
    _own_files(path)


def read_folder(path: Path) -> Design:
    manifest = read_manifest(path)
    try:
        names = [checked_name(name) for name in manifest["kernels"]]
        kernels = {name: from_json(json.loads((path / f"{name}_model.json").read_bytes())) for name in names}
        with np.load(path / DATA, allow_pickle=False) as archive:
            design = Design(
                manifest["kind"], kernels, dict(archive), manifest["settings"], manifest["format"]
            )
        for name in names:
            design.stimulus(name)
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged ({error}); run fdgen generate again") from error
    return design


def read_manifest(path: Path) -> dict[str, Any]:
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path} holds no {MANIFEST}; give the folder that fdgen generate wrote")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        is_newer, _ = manifest["format"] > FORMAT_VERSION, dict(manifest["files"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path / MANIFEST} is not fdgen's, or is damaged; move it or use another folder"
        ) from error
    if is_newer:
        raise InputError(
            f"{path} has format {manifest['format']}, newer than this fdgen reads; upgrade fdgen"
        )
    return manifest


def _own_files(path: Path) -> dict[str, bool]:
    """The files that fdgen wrote and nobody has edited, and whether each is an image that was updated since."""
    listed = read_manifest(path)["files"] if (path / MANIFEST).exists() else {}
    present = (file for file in path.iterdir() if file.name in listed and file.is_file()) if listed else ()
    changed = {file: digest(file.read_bytes()) != listed[file.name] for file in present}
    return {file.name: differs for file, differs in changed.items() if not differs or is_image(file)}
