"""The `fdgen` group of a model file, which holds all of a canceller that Keras knows nothing of."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.canceller.features import parse_features
from fdgen.analyzer.canceller.layout import Layout
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import atomic_file
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.store import from_json, to_json
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.graph.store import from_arrays, to_arrays
from fdgen.analyzer.reading.hdf5 import attribute

GROUP = "fdgen"
FORMAT_VERSION = 3
_PLAIN_VERSION = (
    2  # of a file that stores no features and no adaptation, so that earlier releases still open it
)


@dataclass(frozen=True, eq=False)
class Quantised:
    """A canceller's word lengths, chosen together with its structure, and the loss that they keep."""

    graph: FixedGraph
    max_loss: float
    envelope: Envelope


def is_model_file(path: Path) -> bool:
    """Whether fdgen wrote this file."""
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return GROUP in file


@contextmanager
def new_model_file(path: Path, backup: bool = True) -> Iterator[h5py.File]:
    """The file is built in memory, because HDF5 crashes if a write to disk fails."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        yield file
    with atomic_file(path, is_model_file, backup=backup) as staged:
        staged.write_bytes(buffer.getvalue())


def create_group(file: h5py.File, kind: str) -> h5py.Group:
    group = file.create_group(GROUP)
    group.attrs.update(format=_PLAIN_VERSION, kind=kind)
    return group


def stored_kind(file: h5py.File) -> str | None:
    """What fdgen stored in the file, or None for a plain Keras file."""
    if GROUP not in file:
        return None
    if (version := attribute(file[GROUP], "format")) > FORMAT_VERSION:
        raise InputError(f"the model file has the newer format {version}; upgrade fdgen")
    return str(attribute(file[GROUP], "kind"))


def write_canceller(file: h5py.File, canceller: Canceller) -> None:
    """Add the canceller to a file. Its network is stored as a graph unless Keras has already saved it there."""
    group = create_group(file, "canceller")
    group.attrs.update(
        delay=canceller.delay,
        dc_offset=complex(canceller.dc_offset),
        input_scale=canceller.input_scale,
        output_scale=canceller.output_scale,
        parts=canceller.layout.parts,
        newest_first=canceller.layout.newest_first,
    )
    if not (layout := canceller.layout).is_plain:
        group.attrs.update(format=FORMAT_VERSION, features=",".join(layout.features), level=layout.level)
        if layout.means:
            group["standardisation"] = np.array([layout.means, layout.deviations])
    if canceller.linear is not None:
        group["linear"] = canceller.linear
    if canceller.network is not None and "model_config" not in file.attrs:
        group.update(to_arrays(canceller.network, "network"))


def read_canceller(file: h5py.File, keras_network: Graph | None) -> Canceller:
    group = file[GROUP]
    canceller = Canceller(
        network=from_arrays(group, "network") if "network" in group else keras_network,
        layout=_read_layout(group),
        delay=int(attribute(group, "delay")),
        dc_offset=complex(attribute(group, "dc_offset")),
        input_scale=float(attribute(group, "input_scale")),
        output_scale=float(attribute(group, "output_scale")),
    )
    return replace(canceller, linear=np.asarray(group["linear"])) if "linear" in group else canceller


def _read_layout(group: h5py.Group) -> Layout:
    layout = Layout(attribute(group, "parts"), bool(attribute(group, "newest_first")))
    if (features := attribute(group, "features")) is None:
        return layout
    layout = replace(layout, features=parse_features(str(features)), level=float(attribute(group, "level")))
    if "standardisation" not in group:
        return layout
    means, deviations = np.asarray(group["standardisation"], float).reshape(2, len(layout.features)).tolist()
    return replace(layout, means=tuple(means), deviations=tuple(deviations))


def write_quantised(file: h5py.File, quantised: Quantised) -> None:
    text = json.dumps(
        {
            "graph": to_json(quantised.graph),
            "max_loss": quantised.max_loss,
            "envelope": asdict(quantised.envelope),
        }
    )
    if quantised.graph.adaptation:
        file[GROUP].attrs["format"] = FORMAT_VERSION
    file[GROUP]["quantised"] = np.frombuffer(text.encode(), np.uint8)


def read_quantised(file: h5py.File) -> Quantised | None:
    if "quantised" not in file[GROUP]:
        return None
    stored = json.loads(np.asarray(file[GROUP]["quantised"]).tobytes())
    # Format 1 knew no envelope, and judged its word lengths on the capture alone.
    envelope = Envelope(**stored["envelope"]) if "envelope" in stored else Envelope.of("capture", None)
    return Quantised(from_json(stored["graph"]), float(stored["max_loss"]), envelope)
