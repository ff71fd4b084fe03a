"""Telling what a model file is by its first bytes, whatever its suffix, and what to do with one that is not read."""

import zipfile
from pathlib import Path
from typing import Literal

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.reading.damage import blaming

TORCH_EXPORT = 'export it with torch.onnx.export(model.eval(), (example,), "model.onnx")'
_READABLE = "give a Keras .h5 or .keras file, or an .onnx one"
_MODEL_SUFFIXES = (".keras", ".h5", ".onnx", ".json")
_TORCH_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt", ".pkl", ".safetensors")
_IR_VERSIONS = range(3, 64)  # an ONNX file starts with this field


def model_format(path: Path) -> Literal["keras", "onnx"]:
    """Which reader the file is for."""
    if not path.is_file():
        raise InputError(_why_no_file(path))
    with blaming(f"{path} cannot be read", "check the file"), path.open("rb") as file:
        start = file.read(64)
        members = zipfile.ZipFile(file).namelist() if zipfile.is_zipfile(file) and start[:2] == b"PK" else []
    if start.startswith(b"\x89HDF") or start.lstrip().startswith(b"{") or "config.json" in members:
        return "keras"
    is_torch = start[:1] == b"\x80" or any(name.endswith(("data.pkl", "archive_format")) for name in members)
    if not is_torch and len(start) > 1 and start[0] == 8 and start[1] in _IR_VERSIONS:
        return "onnx"
    if is_torch or path.suffix.lower() in _TORCH_SUFFIXES:
        raise InputError(f"{path} is a PyTorch file or a pickle, which fdgen never loads; {TORCH_EXPORT}")
    if start.startswith((b"MATLAB", b"\x93NUMPY")) or any(name.endswith(".npy") for name in members):
        raise InputError(f"{path} holds arrays, not a model; {_READABLE}, and a capture as --capture")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the model itself; fetch it with git lfs pull")
    if start[4:8] == b"TFL3" or path.suffix == ".pb":
        raise InputError(f"{path} is a TensorFlow graph; save the Keras model, or convert this with tf2onnx")
    if path.suffix == ".index":
        raise InputError(_checkpoint(path))
    if start[:2] == b"PK":
        return "keras"  # whose reader says what the archive lacks
    raise InputError(f"{path} is {'not a Keras or ONNX model' if start else 'empty'}; {_READABLE}")


def _why_no_file(path: Path) -> str:
    if path.is_dir():
        return (
            f"{path} is a folder, not a model file; save the whole model with model.save('model.keras'), "
            "or convert a SavedModel with tf2onnx"
        )
    if Path(f"{path}.index").is_file():
        return _checkpoint(path)
    others = [
        path.parent / f"{stem}{suffix}" for stem in (path.name, path.stem) for suffix in _MODEL_SUFFIXES
    ]
    if other := next(filter(Path.is_file, others), None):
        return f"there is no file {path}, but there is {other}; check the suffix"
    return f"there is no file {path}; check the path"


def _checkpoint(path: Path) -> str:
    return (
        f"{path} is a TensorFlow checkpoint, which holds no architecture; give a spec such as ffnn:18, "
        "with this as --weights-file"
    )
