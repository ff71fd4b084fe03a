"""`TensorFlowOpLayer`, in which TensorFlow 2.0 to 2.3 saved one op of a graph.

Such a layer is restated as the function that later versions save. Its `constants` are the op's other inputs,
by position, and its `node_def` is TensorFlow's NodeDef as JSON.
"""

from collections.abc import Callable
from typing import Any

from fdgen.analyzer.keras.dialects import Config
from fdgen.analyzer.keras.wiring import Arguments, leaves

_DTYPES = {
    "DT_FLOAT": "float32",
    "DT_DOUBLE": "float64",
    "DT_COMPLEX64": "complex64",
    "DT_COMPLEX128": "complex128",
}
_TYPE_ATTRIBUTES = ("T", "Tidx", "Tout", "Tshape", "Tperm", "Tdim", "Tlen", "Index", "SrcT", "N")
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")

# These functions take the op's inputs in the same order.
_FUNCTIONS = {
    **dict.fromkeys(("Add", "AddV2"), "math.add"),
    **{op: f"math.{op.lower()}" for op in ("Abs", "Conj", "Cos", "Exp", "Imag", "Log", "Maximum", "Minimum")},
    **{op: f"math.{op.lower()}" for op in ("Pow", "Real", "Reciprocal", "Rsqrt", "Sigmoid", "Sin", "Sqrt")},
    **{op: f"math.{op.lower()}" for op in ("Softplus", "Softsign", "Square", "Tanh")},
    **{op: f"math.reduce_{op.lower()}" for op in ("Max", "Mean", "Sum")},
    **{op: f"nn.{op.lower()}" for op in ("Elu", "Relu", "Relu6", "Selu", "Softmax")},
    **{op: op.lower() for op in ("Cast", "Identity", "Reshape", "Squeeze", "Transpose")},
    "Complex": "dtypes.complex",
    "ComplexAbs": "math.abs",
    "ExpandDims": "expand_dims",
    "LeakyRelu": "nn.leaky_relu",
    "Mul": "math.multiply",
    "Neg": "math.negative",
    "RealDiv": "math.divide",
    "ReverseV2": "reverse",
    "Sub": "math.subtract",
    "Unpack": "unstack",
}
_KEYWORDS = {"keep_dims": "keepdims", "squeeze_dims": "axis", "DstT": "dtype"}


def _strided_slice(inputs: list[Any], attributes: Config) -> list[Any]:
    """Bit i of each mask qualifies entry i of the index."""
    masks = [attributes.pop(name, 0) for name in _MASKS]
    key: list[Any] = []
    for i, (begin, end, stride) in enumerate(zip(*inputs[1:], strict=True)):
        from_start, to_end, is_ellipsis, is_new, is_index = (mask >> i & 1 for mask in masks)
        part = begin if is_index else slice(None if from_start else begin, None if to_end else end, stride)
        key.append(... if is_ellipsis else None if is_new else part)
    return [inputs[0], [slice(None) if part == slice(None, None, 1) else part for part in key]]


# These need the inputs and attributes rearranged.
_RESTATED: dict[str, tuple[str, Callable[[list[Any], Config], list[Any]]]] = {
    "ConcatV2": ("concat", lambda x, _: [x[:-1], x[-1]]),
    "Pack": ("stack", lambda x, _: [x]),
    "Split": ("split", lambda x, attributes: [x[1], attributes.pop("num_split"), x[0]]),
    "SplitV": ("split", lambda x, attributes: [x[0], x[1][: attributes.pop("num_split")], x[2]]),
    "StridedSlice": ("__operators__.getitem", _strided_slice),
}


def as_function(config: Config, calls: list[Arguments]) -> tuple[str, list[Arguments]]:
    """The function's name, and its calls. An op without one keeps its own name, by which it is refused."""
    definition, constants = config.pop("node_def"), config.pop("constants", None) or {}
    if not isinstance(definition, dict):
        return "raw_ops (saved before TensorFlow 2.0)", calls
    op = definition["op"]
    function, restate = _RESTATED.get(op, (_FUNCTIONS.get(op, f"raw_ops.{op}"), lambda x, _: x))
    restated = []
    for call in calls:
        inputs = leaves(call.args)
        for position in sorted(constants, key=int):
            inputs.insert(int(position), constants[position])
        attributes = {
            _KEYWORDS.get(name, name): _attribute(value)
            for name, value in definition.get("attr", {}).items()
            if name not in _TYPE_ATTRIBUTES and not name.startswith("_")
        }
        if not attributes.get("Truncate", True):
            del attributes["Truncate"]
        restated.append(Arguments(restate(inputs, attributes), attributes))
    return function, restated


def _attribute(value: Config) -> Any:
    """Protocol buffers write 64-bit integers as text."""
    match value:
        case {"i": number}:
            return int(number)
        case {"list": items}:
            return [int(number) for number in items.get("i", [])] or None
        case {"type": name}:
            return _DTYPES.get(name, name)
    return next(iter(value.values()), None)
