"""Loading and saving model files."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import h5py

from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.store import (
    Quantised,
    new_model_file,
    read_canceller,
    read_quantised,
    stored_kind,
    write_canceller,
    write_quantised,
)
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.keras import read_network
from fdgen.analyzer.reading.damage import blaming
from fdgen.analyzer.reading.formats import TORCH_EXPORT, model_format
from fdgen.analyzer.reading.hdf5 import open_hdf5
from fdgen.analyzer.tasks.model import Model
from fdgen.api.spec_weights import spec_network
from fdgen.reference_models.specs import is_spec


class LiveModel(Protocol):
    """A Keras model in memory."""

    name: str

    def save(self, path: str, /) -> None: ...


def load(
    path: Pathish | LiveModel, layers: Mapping[str, str] | None = None, weights_file: Pathish | None = None
) -> Model:
    """Read a Keras or ONNX file, a live Keras model, or a spec with its `weights_file`.

    `layers` says what the file leaves out, such as what a Lambda layer does: {"mean": "mean:axis=1"}.
    """
    if not isinstance(path, str | PathLike):
        return _from_memory(path, layers, weights_file)
    if is_spec(text := str(path)) and not Path(path).is_file():
        if weights_file is None:
            raise InputError(
                f"the spec {text} has no weights; give --weights-file, or run fdgen train {text}"
            )
        return Model(
            Path(weights_file).name.split(".")[0], spec_network(text, Path(weights_file), layers or {})[1]
        )
    path = Path(path)
    if model_format(path) == "onnx":
        if weights_file is not None:
            raise InputError(f"{path} is an ONNX model, which names its own weights; drop --weights-file")
        from fdgen.analyzer import onnx  # which imports the onnx package

        return Model(path.stem, onnx.read_network(path, layers or {}))

    def keras_network() -> Network:
        return read_network(path, layers or {}, None if weights_file is None else Path(weights_file))

    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if stored_kind(file) == "canceller":
                network = keras_network() if "model_config" in file.attrs else None
                canceller = read_canceller(file, network.graph if network else None)
                if canceller.network and not network:
                    network = Network(canceller.network, ("estimate",), {})
                return Model(path.stem, network, canceller, read_quantised(file))
    return Model(path.stem, keras_network())


def _from_memory(model: LiveModel, layers: Mapping[str, str] | None, weights_file: Pathish | None) -> Model:
    """Keras saves it, so that it is read exactly as its file would be."""
    if not all(hasattr(model, name) for name in ("save", "get_weights", "layers")):
        if hasattr(model, "state_dict"):
            raise InputError(f"fdgen reads a PyTorch module from ONNX; {TORCH_EXPORT}")
        raise InputError(f"a model is a path, a spec or a Keras model, not a {type(model).__name__}")
    if weights_file is not None:
        raise InputError("a live Keras model has its weights; drop weights_file, or call model.load_weights")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.keras"
        with blaming("Keras cannot save this model", "build it, and give each custom layer a get_config"):
            model.save(str(path))
        return Model(model.name, read_network(path, layers or {}))


def save_canceller(
    path: Path,
    canceller: Canceller,
    save_network: Callable[[h5py.File], None] | None = None,
    quantised: Quantised | None = None,
    backup: bool = True,
) -> None:
    """Write one .h5 file. `save_network` writes the network there as Keras does, so that Keras can load it."""
    with new_model_file(path, backup) as file:
        if save_network:
            save_network(file)
        write_canceller(file, canceller)
        if quantised:
            write_quantised(file, quantised)
