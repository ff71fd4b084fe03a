"""Element-wise arithmetic, comparisons and casts. A boolean node holds 0 or 1."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.tensors import HIGHEST_POWER, minimum, whole_power
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor
from fdgen.analyzer.onnx.files import dtype

_FLOAT32_MAX = float(np.finfo(np.float32).max)  # exporters write it for "no bound"


def _elementwise(fold: Callable[..., Array], lower: Callable[..., Tensor]) -> Lowering:
    """Constants go through NumPy, which keeps 64-bit integers exact."""

    def run(op: Op, /, *xs: Tensor) -> Tensor:
        if any(isinstance(x, Node) for x in xs):
            return lower(op, *xs)
        op.b.reserve(*np.broadcast_shapes(*(x.shape for x in xs)))
        return np.asarray(fold(*xs))

    return run


def _of_nodes(fold: Callable[..., Array], lower: Callable[..., Node]) -> Lowering:
    return _elementwise(fold, lambda op, *xs: lower(op.b, *map(op.node, xs)))


def _variadic(binary: Lowering) -> Lowering:
    return lambda op, /, *xs: reduce(lambda x, y: binary(op, x, y), xs)


def _is_all(x: Tensor, value: float) -> bool:
    return not isinstance(x, Node) and bool((x == value).all())


def _spread(op: Op, x: Tensor, other: Tensor) -> Tensor:
    shape = np.broadcast_shapes(x.shape, other.shape)
    return op.move(lambda i: np.broadcast_to(i, shape), x, size=int(np.prod(shape)))


def _add(op: Op, x: Tensor, y: Tensor) -> Tensor:
    for signal, other in ((x, y), (y, x)):
        if _is_all(other, 0):
            return _spread(op, signal, other)
        if isinstance(signal, Node) and signal.op == "matmul":
            return op.b.add(signal, op.weights(other))
    return op.b.add(op.node(x), op.node(y))


def _subtract(op: Op, x: Tensor, y: Tensor) -> Tensor:
    return _spread(op, x, y) if _is_all(y, 0) else op.b.sub(op.node(x), op.node(y))


def _multiply(op: Op, x: Tensor, y: Tensor) -> Tensor:
    for signal, factor in ((x, y), (y, x)):
        if _is_all(factor, 0):
            return _spread(op, factor, signal)
        if _is_all(factor, 1):
            return _spread(op, signal, factor)
    return op.b.mul(op.node(x), op.node(y))


def _reciprocal(b: Builder, x: Node) -> Node:
    """A root and then a division make one table."""
    is_root = x.op == "activation" and x.attrs["name"] == "sqrt"
    return b.curve(x.operands[0], "rsqrt") if is_root else b.curve(x, "reciprocal")


def _quotient(x: Array, y: Array) -> Array:
    """Integers round towards zero."""
    return np.sign(x) * np.sign(y) * (abs(x) // abs(y)) if x.dtype.kind == "i" else x / y


def _divide(op: Op, x: Tensor, y: Tensor) -> Tensor:
    if any(is_integer(op, value) for value in (x, y)):
        raise op.error("divides integers that depend on the model's inputs; cast them to float first")
    return _multiply(op, x, _reciprocal(op.b, y) if isinstance(y, Node) else np.asarray(1 / y))


def _modulo(op: Op, x: Tensor, y: Tensor, /, *, fmod: int = 0) -> Array:
    x, y = (op.known(value, "an operand") for value in (x, y))
    op.b.reserve(*np.broadcast_shapes(x.shape, y.shape))
    return np.asarray(np.fmod(x, y) if fmod else np.mod(x, y))


def _power(op: Op, x: Tensor, y: Tensor) -> Tensor:
    exponents = op.known(y, "an exponent")
    if not np.isfinite(exponents).all():
        raise op.error("has an exponent that is not finite; export the model again")
    x, (distinct, which) = _spread(op, x, y), np.unique(exponents, return_inverse=True)
    op.b.expect(operations=2 * len(distinct), values=x.size * len(distinct))
    if len(distinct) == 1:
        return _raised(op, op.node(x), distinct[0])
    which = np.broadcast_to(which.reshape(exponents.shape), x.shape)
    parts = [_raised(op, op.b.take(op.node(x), which == n), p) for n, p in enumerate(distinct)]
    order = np.argsort(np.argsort(which, None, "stable")).reshape(x.shape)
    return op.move(lambda *i: np.concatenate(i)[order], *parts)


def _raised(op: Op, x: Node, exponent: float) -> Tensor:
    b = op.b
    if exponent == 0:
        return np.ones(x.shape)
    if exponent % 1:
        name = {0.5: "sqrt", -0.5: "rsqrt"}.get(exponent)
        return b.activation(x, name) if name else b.activation(x, "magnitude_power", 2 * float(exponent))
    if abs(exponent) > HIGHEST_POWER:
        raise op.error(f"has the exponent {exponent:g}; use one of at most {HIGHEST_POWER}")
    whole = int(abs(exponent))
    if x.op == "activation" and x.attrs["name"] == "sqrt" and whole > 1:  # |x|^2 is there already
        even = whole_power(b, x.operands[0], whole // 2)
        power = b.mul(even, x) if whole % 2 else even
    else:
        power = whole_power(b, x, whole)
    return power if exponent > 0 else _reciprocal(b, power)


def _clip(op: Op, x: Tensor, low: Tensor | None = None, high: Tensor | None = None, /) -> Tensor:
    if isinstance(x, Node) and not isinstance(low, Node) and not isinstance(high, Node):
        ends = [_bound(low, -np.inf), _bound(high, np.inf)]
        return op.b.clamp(x, min(ends), ends[1]) if np.isfinite(ends).any() else x
    x = x if low is None else _maximum(op, x, low)
    return x if high is None else _minimum(op, x, high)


def _bound(given: Array | None, infinite: float) -> float:
    return infinite if given is None or given.item() * np.sign(infinite) >= _FLOAT32_MAX else given.item()


def _extreme(fold: Callable[..., Array], lower: Callable[..., Node], bound: str) -> Lowering:
    def pick(op: Op, x: Tensor, y: Tensor) -> Tensor:
        x, y = (x, y) if isinstance(x, Node) else (y, x)
        if not isinstance(y, Node) and _is_all(y, y.flat[0]):
            return op.b.clamp(op.node(_spread(op, x, y)), **{bound: y.flat[0]})
        return lower(op.b, x, op.node(y))

    return _elementwise(fold, pick)


def _exceeds(step: str) -> Callable[..., Node]:
    def compare(op: Op, x: Tensor, y: Tensor) -> Node:
        if not isinstance(y, Node) and y.size == 1:
            return op.b.curve(op.node(_spread(op, x, y)), step, float(y.item()))
        return op.b.curve(op.b.sub(x, y), step)

    return compare


def _is_not_zero(b: Builder, x: Node) -> Node:
    return b.curve(b.activation(x, "abs"), "above")


def _where(op: Op, condition: Tensor, x: Tensor, y: Tensor, /) -> Tensor:
    if not isinstance(condition, Node):
        size = np.prod(np.broadcast_shapes(condition.shape, x.shape, y.shape))
        return op.move(lambda i, j: np.choose(condition, [j, i]), x, y, size=int(size))
    return add(op, _multiply(op, condition, x), _multiply(op, op.b.sub(1.0, condition), y))


def is_integer(op: Op, x: Tensor) -> bool:
    return x in op.b.integers if isinstance(x, Node) else x.dtype.kind != "f"


def _converted(op: Op, x: Tensor, kind: type) -> Tensor:
    if not isinstance(x, Node):
        op.b.reserve(x.size)
        return x.astype(kind)
    if kind is np.float64:
        return op.distinct(x) if is_integer(op, x) else x
    if kind is np.bool_:
        x = _is_not_zero(op.b, x)
    elif not is_integer(op, x):
        x = op.b.curve(x, "trunc")
    op.b.integers.add(x)
    return x


def _cast(op: Op, x: Tensor, /, *, to: int, saturate: int = 1, round_mode: Any = None) -> Tensor:
    return _converted(op, x, dtype(to))


def _cast_like(op: Op, x: Tensor, like: Tensor, /, *, saturate: int = 1, round_mode: Any = None) -> Tensor:
    if isinstance(like, Node):
        return _converted(op, x, np.int64 if is_integer(op, like) else np.float64)
    return _converted(op, x, like.dtype.type)


def _sign(b: Builder, x: Node) -> Node:
    return b.sub(b.add(b.curve(x, "above"), b.curve(x, "at_least")), 1.0)


add, multiply = _elementwise(np.add, _add), _elementwise(np.multiply, _multiply)
_maximum, _minimum = _extreme(np.maximum, Builder.maximum, "low"), _extreme(np.minimum, minimum, "high")
_greater = _elementwise(np.greater, _exceeds("above"))
_at_least = _elementwise(np.greater_equal, _exceeds("at_least"))

PREDICATES: dict[str, Lowering] = {
    "Equal": _elementwise(np.equal, lambda op, x, y: op.b.sub(1.0, _is_not_zero(op.b, op.b.sub(x, y)))),
    "Greater": _greater,
    "GreaterOrEqual": _at_least,
    "Less": lambda op, x, y, /: _greater(op, y, x),
    "LessOrEqual": lambda op, x, y, /: _at_least(op, y, x),
    "IsNaN": _elementwise(np.isnan, lambda op, x: np.zeros(x.shape, bool)),  # the curves guard against it
    "And": _of_nodes(np.logical_and, Builder.mul),
    "Or": _of_nodes(np.logical_or, Builder.maximum),
    "Xor": _of_nodes(np.logical_xor, lambda b, x, y: b.activation(b.sub(x, y), "abs")),
    "Not": _of_nodes(np.logical_not, lambda b, x: b.sub(1.0, x)),
}
LOWERINGS: dict[str, Lowering] = {
    **PREDICATES,
    "Abs": _of_nodes(np.abs, lambda b, x: b.activation(x, "abs")),
    "Add": add,
    "Cast": _cast,
    "CastLike": _cast_like,
    "Clip": _clip,
    "Div": _elementwise(_quotient, _divide),
    "Max": _variadic(_maximum),
    "Mean": lambda op, /, *xs: multiply(op, _variadic(add)(op, *xs), np.asarray(1 / len(xs))),
    "Min": _variadic(_minimum),
    "Mod": _modulo,
    "Mul": multiply,
    "Neg": _of_nodes(np.negative, lambda b, x: b.mul(x, -1.0)),
    "Pow": _elementwise(lambda x, y: np.power(x, y).astype(x.dtype), _power),
    "Reciprocal": _of_nodes(np.reciprocal, _reciprocal),
    "Sign": _of_nodes(np.sign, _sign),
    "Sub": _elementwise(np.subtract, _subtract),
    "Sum": _variadic(add),
    "Where": _where,
}
