"""Real functions of one variable. In fixed point each becomes a table, so any function will do."""

import math
from collections.abc import Callable

import numpy as np

from fdgen.analyzer.arrays import Array

_TINY = 1e-24  # stands in for zero under a root or a division
_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _root(x: Array) -> Array:
    return np.sqrt(np.maximum(x, _TINY))


def _elu(x: Array, alpha: float = 1.0) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


CURVES: dict[str, Callable[..., Array]] = {
    "atan": np.arctan,
    "ceil": np.ceil,
    "cos": np.cos,
    "elu": _elu,
    "erf": _erf,
    "exp": lambda x: np.exp(np.minimum(x, 80.0)),
    "floor": np.floor,
    "gelu": lambda x: 0.5 * x * (1 + _erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "log": lambda x: np.log(np.maximum(x, _TINY)),
    "log_sigmoid": lambda x: -np.logaddexp(-x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "reciprocal": lambda x, floor=_TINY: np.where(x < 0, -1, 1) / np.maximum(np.abs(x), floor),
    "round": np.rint,
    "rsqrt": lambda x, floor=_TINY: 1 / _root(np.maximum(x, floor)),
    "selu": lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "sin": np.sin,
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "sqrt": _root,
    "tanh": np.tanh,
    "tanh_shrink": lambda x: x - np.tanh(x),
    "trunc": np.trunc,
    # 1 from the threshold up, or only above it
    "at_least": lambda x, threshold=0.0: (x >= threshold).astype(float),
    "above": lambda x, threshold=0.0: (x > threshold).astype(float),
    # Gains that complex activations apply to z, as functions of |z|^2
    "amp_phase_gain": lambda s: np.tanh(_root(s)) / _root(s),
    "mod_relu_gain": lambda s, offset, guard=0.0: np.maximum(0, _root(s) + offset) / (_root(s) + guard),
    "magnitude_power": lambda s, exponent: _root(s) ** exponent,  # |z|^exponent, from |z|^2
    # Straight lines through (x0, y0, x1, y1, ...), level outside them
    "polyline": lambda x, *points: np.interp(x, points[0::2], points[1::2]),
}
