"""Tensor functions used as layers: `keras.ops` in Keras 3, TensorFlow functions in Keras 2.

Their arguments keep the names that Keras and TensorFlow give them, and their axes count the batch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fdgen.analyzer.graph.build import Builder, Operand
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.tensors import HIGHEST_POWER, minimum, whole_power
from fdgen.analyzer.keras.architecture import OP, TF_OP
from fdgen.analyzer.keras.call import Axes, Call, Lowering
from fdgen.analyzer.keras.dialects import dtype_name
from fdgen.analyzer.keras.layers import activations, arithmetic, shapes
from fdgen.analyzer.keras.layers.activations import real_activation


def _operands(call: Call, *values: Any) -> list[Operand]:
    """Tensors as they are, and constants without their batch axis."""
    ranks = {len(value.shape) for value in values if isinstance(value, Node)}
    operands = [value if isinstance(value, Node) else np.asarray(value) * 1.0 for value in values]
    constants = [value for value in operands if not isinstance(value, Node)]
    rank = max(ranks)
    if len(ranks) > 1 or any(c.ndim > rank and c.shape[: c.ndim - rank] != (1,) for c in constants):
        raise call.error("broadcasts across the batch; give its operands the same number of axes")
    return [x if isinstance(x, Node) or x.ndim <= rank else x[0] for x in operands]


def _binary(combine: Callable[[Builder, Operand, Operand], Node]) -> Lowering:
    return lambda call, x, /, y: combine(call.b, *_operands(call, x, y))


def _divide(b: Builder, x: Operand, y: Operand) -> Node:
    return b.mul(x, b.curve(y, "reciprocal") if isinstance(y, Node) else 1 / y)


def _power(call: Call, x: Node, /, y: Any) -> Node:
    if not isinstance(x, Node) or isinstance(y, Node) or y not in (0.5, *range(1, HIGHEST_POWER + 1)):
        raise call.error(f"has an unsupported exponent; use 0.5 or a whole number from 1 to {HIGHEST_POWER}")
    return real_activation(call, x, "sqrt") if y == 0.5 else whole_power(call.b, x, int(y))


def _absolute(call: Call, x: Node, /) -> Node:
    if x.is_complex:
        return call.b.curve(call.b.squared_magnitude(x), "sqrt")
    return real_activation(call, x, "abs")


def _clip(call: Call, x: Node, /, x_min: float, x_max: float) -> Node:
    if not x_min <= x_max:
        raise call.error(f"clips from {x_min} to {x_max}; give it the lower bound first")
    return call.b.clamp(x, x_min, x_max)


def _cast(call: Call, x: Node, /, dtype: Any) -> Node:
    name = dtype_name(dtype)
    if name.startswith("complex"):
        return x if x.is_complex else call.b.complex(x, call.b.constant(np.zeros(x.shape)))
    if name not in ("float32", "float64"):
        raise call.error(f"casts to {name!r}; only float32, float64 and complex types are supported")
    return call.b.real(x) if x.is_complex else x


def _get_item(call: Call, x: Node, /, key: Any) -> Node:
    parts = list(key) if isinstance(key, list | tuple) else [key]
    if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
        raise call.error("indexes with a list or a tensor; use integers and slices")
    indexed = sum(isinstance(part, int | slice) for part in parts)
    if parts[0] is ... and indexed <= len(x.shape):
        return call.b.take(x, tuple(parts))
    if parts[0] not in (slice(None), slice(0, None)):
        raise call.error("indexes the batch; start its index with ':'")
    return call.b.take(x, tuple(parts[1:]))


def _reshape(call: Call, x: Node, /, newshape: Sequence[int]) -> Node:
    if newshape[0] not in (-1, None) or (-1 not in newshape[1:] and np.prod(newshape[1:]) != x.size):
        raise call.error(f"reshapes across the batch, to {newshape}; use -1 and then the shape of one sample")
    return call.b.reshape(x, newshape[1:])


def _transpose(call: Call, x: Node, /, axes: Sequence[int] | None = None) -> Node:
    if not axes or axes[0] != 0:
        raise call.error("moves the batch axis; keep axis 0 first")
    return shapes.permute(call, x, axes[1:])


def _expand_dims(call: Call, x: Node, /, axis: int) -> Node:
    return call.b.rearrange(lambda i: np.expand_dims(i, call.axis(axis, i.ndim + 1)), x)


def _squeeze(call: Call, x: Node, /, axis: Axes | None = None) -> Node:
    return call.b.rearrange(lambda i: i.squeeze(None if axis is None else tuple(call.axes(axis, x))), x)


def _flip(call: Call, x: Node, /, axis: Axes | None = None) -> Node:
    return call.b.rearrange(lambda i: np.flip(i, tuple(call.axes(axis or 0, x))), x)


def _stack(call: Call, xs: Sequence[Node], /, axis: int = 0) -> Node:
    return call.b.stack(xs, call.axis(axis, len(xs[0].shape) + 1))


def _split(call: Call, x: Node, /, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Node]:
    axis = call.axis(axis, len(x.shape))
    call.b.expect(operations=indices_or_sections if isinstance(indices_or_sections, int) else 0)
    pieces = np.split(np.arange(x.shape[axis]), indices_or_sections)
    return [call.b.rearrange(partial(np.take, indices=piece, axis=axis), x) for piece in pieces]


def _tf_split(call: Call, x: Node, /, num_or_size_splits: int | Sequence[int], axis: int = 0) -> list[Node]:
    if isinstance(num_or_size_splits, int):
        return _split(call, x, num_or_size_splits, axis)
    rest = x.shape[call.axis(axis, len(x.shape))] - sum(n for n in num_or_size_splits if n >= 0)
    sizes = [rest if n < 0 else n for n in num_or_size_splits]
    return _split(call, x, np.cumsum(sizes)[:-1].tolist(), axis)


def _unstack(call: Call, x: Node, /, num: int | None = None, axis: int = 0) -> list[Node]:
    axis = call.axis(axis, len(x.shape))
    call.b.expect(operations=x.shape[axis])
    return [call.b.rearrange(partial(np.take, indices=i, axis=axis), x) for i in range(x.shape[axis])]


def _tf_l2_normalize(call: Call, x: Node, /, axis: Axes | None = None, epsilon: float = 1e-12) -> Node:
    return call.along(x, axis or 0, lambda row: real_activation(call, row, "l2_normalize", epsilon))


def _gelu(call: Call, x: Node, /, approximate: bool = False) -> Node:
    return real_activation(call, x, "gelu_tanh" if approximate else "gelu")


def _function(name: str) -> Lowering:
    return lambda call, x, /: real_activation(call, x, name)


# Keras 3 classes, TensorFlow functions, and what they lower to
_TABLE: list[tuple[str, str, Lowering]] = [
    ("Add", "__operators__.add math.add", _binary(Builder.add)),
    ("Subtract", "math.subtract", _binary(Builder.sub)),
    ("Multiply", "math.multiply", _binary(Builder.mul)),
    ("Divide TrueDivide", "math.divide math.truediv", _binary(_divide)),
    ("Maximum", "math.maximum", _binary(Builder.maximum)),
    ("Minimum", "math.minimum", _binary(minimum)),
    ("Negative", "math.negative", lambda call, x, /: call.b.mul(x, -1.0)),
    ("Square", "math.square", lambda call, x, /: call.b.mul(x, x)),
    ("Power", "math.pow", _power),
    ("Abs Absolute", "math.abs", _absolute),
    ("Clip", "", _clip),
    (
        "",
        "clip_by_value",
        lambda call, x, /, clip_value_min, clip_value_max: _clip(call, x, clip_value_min, clip_value_max),
    ),
    ("Cast", "cast", _cast),
    ("Real", "math.real", lambda call, z, /: call.b.real(z) if z.is_complex else z),
    ("Imag", "math.imag", lambda call, z, /: call.b.imag(z) if z.is_complex else call.b.mul(z, 0.0)),
    ("Conj Conjugate", "math.conj", lambda call, z, /: call.b.conj(z) if z.is_complex else z),
    ("", "dtypes.complex", lambda call, real, /, imag: call.b.complex(real, imag)),
    *[
        (f.title(), f"math.{f}", _function(f))
        for f in ("cos", "exp", "log", "rsqrt", "sin", "sqrt", "reciprocal")
    ],
    *[(f.title(), f"math.{f} nn.{f}", _function(f)) for f in ("sigmoid", "softplus", "softsign", "tanh")],
    *[(f.title(), f"nn.{f}", activations.named(f)) for f in ("relu", "relu6", "selu", "silu")],
    ("HardSigmoid", "", activations.named("hard_sigmoid")),
    ("Elu", "nn.elu", activations.elu),
    ("Gelu", "nn.gelu", _gelu),
    ("ReLU", "", activations.relu),
    ("LeakyRelu", "", lambda call, x, /, negative_slope=0.2: activations.relu(call, x, negative_slope)),
    ("", "nn.leaky_relu", lambda call, x, /, alpha=0.2: activations.relu(call, x, alpha)),
    ("Softmax", "nn.softmax", activations.softmax),
    ("", "math.l2_normalize", _tf_l2_normalize),
    ("Sum", "math.reduce_sum", arithmetic.reduce_sum),
    ("Mean", "math.reduce_mean", arithmetic.reduce_mean),
    ("Max Amax", "math.reduce_max", arithmetic.reduce_max),
    ("GetItem", "", _get_item),
    ("", "__operators__.getitem", lambda call, x, /, slice_spec: _get_item(call, x, slice_spec)),
    ("Reshape", "", _reshape),
    ("", "reshape", lambda call, x, /, shape: _reshape(call, x, shape)),
    ("Transpose", "", _transpose),
    (
        "",
        "transpose compat.v1.transpose",
        lambda call, x, /, perm=None, conjugate=False: _transpose(
            call, call.b.conj(x) if conjugate and x.is_complex else x, perm
        ),
    ),
    ("ExpandDims", "expand_dims", _expand_dims),
    ("Squeeze", "squeeze compat.v1.squeeze", _squeeze),
    ("Flip", "reverse", _flip),
    ("Concatenate", "concat", lambda call, xs, /, axis=0: shapes.concatenate(call, *xs, axis=axis)),
    ("Stack", "stack", _stack),
    ("", "unstack", _unstack),
    ("", "identity", lambda call, x, /: x),
    ("Split", "", _split),
    ("", "split", _tf_split),
]
LOWERINGS = {
    prefix + name: lowering
    for classes, functions, lowering in _TABLE
    for prefix, names in ((OP, classes), (TF_OP, functions))
    for name in names.split()
}
