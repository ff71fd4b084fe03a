"""A model's inputs: their shapes, which axis may be the batch, and what `--layer` says of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.onnx.files import dtype
from fdgen.analyzer.reading.declarations import Form, number, parse, shape, shape_flag

_FORMS = {
    "input": Form("input", "input:shape=13x2", {"shape": shape}),
    "state": Form("state", "state:output=NAME", {"output": str}, ("output",)),
    "constant": Form("constant", "constant:value=0", {"value": number}, ("value",)),
}
_BATCH_NAME = re.compile(r"[bn]|bs|.*batch.*", re.IGNORECASE)
_MOST_AXES = 9


@dataclass(frozen=True)
class Input:
    name: str
    sizes: tuple[int | None, ...]  # None for an axis that the file leaves open
    batch_axes: tuple[int | None, ...]  # the likeliest first; None for an input without one
    is_integer: bool
    is_plain: bool = False  # declared to be no state
    next_value: str | None = None  # the output that it is declared to take next
    value: float | None = None  # that it is declared to have

    @property
    def open_lengths(self) -> bool:
        """Whether an axis besides the batch is open."""
        return any(n is None for axis, n in enumerate(self.sizes) if axis != self.batch_axes[0])

    def shape(self, rows: int) -> tuple[int, ...]:
        """An open length is one step, as in a model that carries its own state."""
        return tuple(n or (rows if axis == self.batch_axes[0] else 1) for axis, n in enumerate(self.sizes))

    def open_length_error(self) -> InputError:
        flag = shape_flag(self.name, [n for axis, n in enumerate(self.sizes) if axis != self.batch_axes[0]])
        return InputError(
            f"input {self.name!r} has an axis of unknown length, but a kernel has a fixed size; add {flag}"
        )


def read_inputs(graph: onnx.GraphProto, declared: Mapping[str, str]) -> list[Input]:
    """Old exporters list the weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    values = {value.name: value for value in graph.input if value.name not in weights}
    if unknown := [name for name in declared if name not in values]:
        raise InputError(
            f"--layer names {unknown[0]!r}, which is not an input of the ONNX model; "
            f"its inputs are {', '.join(map(repr, values))}"
        )
    inputs = [_read(value, declared.get(name)) for name, value in values.items()]
    if all(given.value is not None for given in inputs):
        raise InputError("the model has no input that varies; export it with an example input")
    return inputs


def _read(value: onnx.ValueInfoProto, declaration: str | None) -> Input:
    name, tensor = value.name, value.type.tensor_type
    kind, options = parse(name, declaration, _FORMS) if declaration is not None else ("", {})
    if not value.type.HasField("tensor_type"):
        raise InputError(f"input {name!r} is not a tensor; export the model with a tensor for each input")
    sizes = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    if not tensor.HasField("shape"):
        sizes = (None,) * (1 + len(options.get("shape", [None])))
    if len(sizes) > _MOST_AXES:
        raise InputError(f"input {name!r} has {len(sizes)} axes; export it with up to {_MOST_AXES}")
    named = [i for i, axis in enumerate(tensor.shape.dim) if _BATCH_NAME.fullmatch(axis.dim_param)]
    read = Input(
        name,
        sizes,
        _batch_axes(sizes, named),
        dtype(tensor.elem_type) is not np.float64,
        kind == "input" and not options,
        options.get("output"),
        options.get("value"),
    )
    return _with_shape(read, options["shape"]) if "shape" in options else read


def _batch_axes(sizes: tuple[int | None, ...], named: list[int]) -> tuple[int | None, ...]:
    """PyTorch's recurrent layers have the batch second: always in their state, and by default in their input."""
    free = [axis for axis, n in enumerate(sizes) if n is None]
    if named or free[:1] == [0]:
        return (min(named or free),)
    if free:  # (layers, batch, units), or (1, time, features)
        return (free[0], 0) if sizes[0] != 1 else (0, free[0])
    return ((None,), (0, None), (0,), (0, 1))[min(len(sizes), 3)]


def _with_shape(read: Input, sample: list[int]) -> Input:
    """The declared shape of one sample fills in the open axes, and may show which is the batch."""
    for axis in dict.fromkeys((*read.batch_axes, *range(len(read.sizes))[:2], None)):
        rest = [n for i, n in enumerate(read.sizes) if i != axis]
        if len(rest) == len(sample) and all(m > 0 and n in (None, m) for n, m in zip(rest, sample)):
            sizes = sample if axis is None else [*sample[:axis], read.sizes[axis], *sample[axis:]]
            return replace(read, sizes=tuple(sizes), batch_axes=(axis,))
    raise InputError(
        f"input {read.name!r} is declared with shape {tuple(sample)} but exported with {read.sizes}; "
        "make them agree, leaving out the batch"
    )
