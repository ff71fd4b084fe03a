"""Ops that make constants, from attributes or from shapes."""

from math import ceil
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor


def _constant(
    op: Op,
    /,
    *,
    value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Array:
    if value_ints is not None:
        return np.array(value_ints, np.int64)
    (given,) = (x for x in (value, value_float, value_floats, value_int) if x is not None)
    return np.asarray(given)


def _constant_of_shape(op: Op, shape: Tensor, /, *, value: Any = 0.0) -> Array:
    op.b.reserve(*op.integers(shape))
    return np.full(op.integers(shape), np.ravel(value)[0])


def _range(op: Op, /, *bounds: Tensor, stash_type: int = 1) -> Array:
    start, limit, step = (op.known(bound).item() for bound in bounds)
    op.b.reserve(count := max(ceil((limit - start) / step), 0))
    return start + step * np.arange(count)


LOWERINGS: dict[str, Lowering] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "Shape": lambda op, x, /, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Size": lambda op, x, /: np.array(x.size, np.int64),
}
