"""The three ways a model is saved: one HDF5 file, a .keras archive, or JSON beside a weights file."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras.checkpoint import checkpoint_index
from fdgen.analyzer.keras.damage import blaming_model
from fdgen.analyzer.reading import limits
from fdgen.analyzer.reading.hdf5 import attribute, dataset_names, open_hdf5

_WEIGHT_FILES = ("{}_weights.h5", "{}.weights.h5", "{}.h5", "{}_weights.hdf5", "{}.hdf5")
_HOW_TO_SAVE = "save the whole model with model.save('model.keras')"


@dataclass(frozen=True)
class Saved:
    architecture: dict[str, Any]
    version: int  # Keras's major version
    weights: h5py.Group
    is_theano: bool  # it flips convolution kernels


@contextmanager
def open_saved(path: Path, weights: Path | None) -> Iterator[Saved]:
    """The file's first bytes, not its suffix, say what it is."""
    with blaming_model(f"{path} is damaged or is not a Keras model"):
        start = _first_bytes(path)
        if start.lstrip().startswith(b"{"):
            opened = _open_json(path, weights or _weights_beside(path))
        elif weights:
            raise InputError(
                f"--weights-file goes with a spec or a JSON architecture, and {path} is neither; drop it"
            )
        elif start.startswith(b"PK"):
            opened = _open_archive(path)
        elif start.startswith(b"\x89HDF"):
            opened = _open_single(path)
        else:
            what = "not a Keras .h5, .keras or JSON file" if start else "empty"
            raise InputError(f"{path} is {what}; {_HOW_TO_SAVE}")
        with opened as saved:
            yield saved


def as_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def is_listed(group: h5py.Group) -> bool:
    """Keras 1 and 2, and .h5 in Keras 3: each top-level layer has a flat list of weights."""
    return "layer_names" in group.attrs or "layer_names0" in group.attrs


def _first_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a model file; {_HOW_TO_SAVE}")
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the path")
    with path.open("rb") as file:
        return file.read(64)


def _weights_beside(path: Path) -> Path:
    candidates = [path.with_name(pattern.format(path.stem)) for pattern in _WEIGHT_FILES]
    found = next(filter(Path.is_file, candidates), None)
    if found is None:
        raise InputError(
            f"{path} holds no weights and there is no {candidates[0].name} beside it; give --weights-file"
        )
    return found


@contextmanager
def _open_single(path: Path) -> Iterator[Saved]:
    with open_hdf5(path) as file:
        if "model_config" not in file.attrs:
            if not is_listed(file) and not any("vars" in name for name in dataset_names(file)):
                raise InputError(
                    f"{path} is an HDF5 file without a Keras model; if it is a capture, give it as --capture"
                )
            raise InputError(
                f"{path} holds no architecture, as after save_weights(); {_HOW_TO_SAVE}, or give this file as "
                "--weights-file, with a spec such as ffnn:18 or a .json file from model.to_json()"
            )
        yield _saved(as_text(attribute(file, "model_config")), file)


@contextmanager
def _open_json(path: Path, weights: Path) -> Iterator[Saved]:
    limits.ARCHITECTURE_BYTES.check(path.stat().st_size)
    if checkpoint_index(weights):
        raise InputError(
            f"{weights} is a TensorFlow checkpoint, which goes with a spec; save the weights as .h5"
        )
    _first_bytes(weights)
    with open_hdf5(weights) as file, blaming_model(f"{path} or its weights file is damaged"):
        yield _saved(path.read_text("utf-8"), file)


@contextmanager
def _open_archive(path: Path) -> Iterator[Saved]:
    with zipfile.ZipFile(path) as archive:

        def read(name: str, limit: limits.Limit) -> bytes:
            if name not in archive.namelist():
                raise InputError(f"{path} is a zip archive without {name}; {_HOW_TO_SAVE}")
            member = archive.getinfo(name)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path} is compressed in a way that Keras never uses; {_HOW_TO_SAVE}")
            limit.check(member.file_size)
            if member.file_size > limits.ARCHITECTURE_BYTES.most:
                limits.COMPRESSION.check(member.file_size / max(member.compress_size, 1))
            with archive.open(member) as stream:
                return stream.read(member.file_size)  # bounds the unpacking even if the header lies

        text = read("config.json", limits.ARCHITECTURE_BYTES).decode()
        metadata = json.loads(read("metadata.json", limits.ARCHITECTURE_BYTES))
        content = read("model.weights.h5", limits.ARRAY_BYTES)
    with open_hdf5(path, content) as file:
        yield _saved(text, file, metadata.get("keras_version"))


def _saved(text: str, file: h5py.File, version: str | None = None) -> Saved:
    limits.ARCHITECTURE_BYTES.check(len(text))
    with blaming_model("the model's architecture is not valid JSON"):
        architecture = json.loads(text, object_hook=_untuple)
    stated = version or architecture.get("keras_version") or attribute(file, "keras_version")
    # Keras 3's to_json() states no version, and neither do the earliest releases.
    major = int(as_text(stated).split(".")[0]) if stated else 3 if '"batch_shape"' in text else 1
    if major > 3:
        raise InputError(f"the model comes from Keras {major}, but fdgen reads 1 to 3; save it with Keras 3")
    # Keras 1 names no back end, but only TensorFlow ends the names of weights in ":0".
    is_theano = as_text(attribute(file, "backend")) == "theano" or (
        major == 1 and not any(name.endswith(":0") for name in dataset_names(file))
    )
    return Saved(architecture, major, file.get("model_weights", file), is_theano)


def _untuple(entry: dict[str, Any]) -> Any:
    if entry.get("class_name") == "__tuple__":
        return tuple(entry["items"] if "items" in entry else entry["config"])
    return entry
