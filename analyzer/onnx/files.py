"""Opening an ONNX file, and reading its tensors from it or from the files beside it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.reading import limits
from fdgen.analyzer.reading.damage import blaming

STANDARD_DOMAINS = ("", "ai.onnx")


def blaming_model(complaint: str) -> AbstractContextManager[None]:
    return blaming(complaint, "export the model again")


def open_model(path: Path) -> onnx.ModelProto:
    """The model, with any external data read into it."""
    limits.ARRAY_BYTES.check(path.stat().st_size)
    model = onnx.load_model_from_string(path.read_bytes())
    if not model.graph.output:
        raise InputError(f"{path} holds no ONNX graph; export the model again")
    nodes = list(all_nodes(model))
    tensors = [*model.graph.initializer]
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        tensors += [*attribute.g.initializer, *[attribute.t] * attribute.HasField("t")]
    if any(n < 0 for tensor in tensors for n in tensor.dims):
        raise ValueError("a tensor has a negative length")
    limits.WEIGHTS.check(sum(prod(tensor.dims) for tensor in tensors))
    for tensor in tensors:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            _read_external(tensor, path)
    return model


def all_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """Those in loops, branches and the model's own functions too."""
    pending = [(model.graph.node, 0), *((function.node, 1) for function in model.functions)]
    count = 0
    for nodes, depth in pending:
        limits.NESTING.check(depth)
        limits.ONNX_NODES.check(count := count + len(nodes))
        for node in nodes:
            yield node
            pending += [
                (attribute.g.node, depth + 1) for attribute in node.attribute if attribute.HasField("g")
            ]


def opset(model: onnx.ModelProto) -> int:
    return max((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), default=0)


def to_array(tensor: onnx.TensorProto) -> Array:
    """Every kind of float as a double, and every kind of integer as an int64."""
    return numpy_helper.to_array(tensor).astype(dtype(tensor.data_type))


def dtype(code: int) -> type:
    name = onnx.TensorProto.DataType.Name(code)
    if name in ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16"):
        return np.float64
    if name == "BOOL" or name.endswith(("INT8", "INT16", "INT32", "INT64")):
        return np.bool_ if name == "BOOL" else np.int64
    raise InputError(
        f"the model holds {name.lower()} values; export it in float32, with I and Q on a last axis of 2"
    )


def _read_external(tensor: onnx.TensorProto, model: Path) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries["location"]
    folders = (model.parent.resolve(), model.resolve().parent)  # they differ if the model is a link
    inside = [file for folder in folders if (file := (folder / name).resolve()).is_relative_to(folder)]
    if not inside or Path(name).is_absolute():
        raise InputError(
            f"{model} keeps weights in {name!r}, outside its own folder; export it again with them beside it"
        )
    file = next(filter(Path.is_file, inside), None)
    if file is None:
        raise InputError(f"{model} keeps its weights in {name!r}, which is missing; copy that file beside it")
    size = prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    with file.open("rb") as stream:
        stream.seek(int(entries.get("offset", 0)))
        tensor.raw_data = stream.read(size)
    if len(tensor.raw_data) != size or int(entries.get("length", size)) != size:
        raise InputError(f"{name!r} is cut short or is not the data of {model}; export the model again")
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
