"""Activations, and the other functions of one variable."""

from typing import Literal

import numpy as np

from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.tensors import along, parametric_relu
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor

_SELU_ALPHA, _SELU_GAMMA = 1.6732632423543772, 1.0507009873554805
_PLAIN = (
    *("Atan", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Mish", "Relu", "Round", "Sigmoid", "Sin"),
    *("Softplus", "Softsign", "Sqrt", "Tanh"),
)


def _apply(op: Op, x: Tensor, name: str, *args: float) -> Node:
    if not np.isfinite(args).all():
        raise op.error(f"has the non-finite attributes {args}; give it finite ones")
    return op.b.activation(op.node(x), name, *args)


def _named(name: str) -> Lowering:
    return lambda op, x, /: _apply(op, x, name)


def _scaled(op: Op, x: Tensor, name: str, inner: float, outer: float, *args: float) -> Node:
    """outer f(inner x)"""
    y = _apply(op, x if inner == 1 else op.b.mul(x, inner), name, *args)
    return y if outer == 1 else op.b.mul(y, outer)


def _selu(op: Op, x: Tensor, /, *, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA) -> Node:
    is_usual = np.allclose([alpha, gamma], [_SELU_ALPHA, _SELU_GAMMA], 1e-6)
    return _apply(op, x, "selu") if is_usual else _scaled(op, x, "elu", 1, gamma, alpha)


def _gelu(op: Op, x: Tensor, /, *, approximate: Literal["none", "tanh"] = "none") -> Node:
    return _apply(op, x, "gelu" if approximate == "none" else "gelu_tanh")


def _thresholded_relu(op: Op, x: Tensor, /, *, alpha: float = 1.0) -> Node:
    return op.b.mul(x, _apply(op, x, "above", alpha))


def _along_axis(name: str) -> Lowering:
    def lower(op: Op, x: Tensor, /, *, axis: int = -1) -> Node:
        return along(op.b, op.node(x), op.axes(axis, len(x.shape)), lambda row: op.b.activation(row, name))

    return lower


ACTIVATIONS: dict[str, Lowering] = {
    **{name: _named(name.lower()) for name in _PLAIN},
    "Celu": lambda op, x, /, *, alpha=1.0: _scaled(op, x, "elu", 1 / alpha, alpha),
    "Elu": lambda op, x, /, *, alpha=1.0: _apply(op, x, "elu", alpha),
    "Gelu": _gelu,
    "HardSigmoid": lambda op, x, /, *, alpha=0.2, beta=0.5: _apply(op, x, "hard_sigmoid", alpha, beta),
    "HardSwish": _named("hard_silu"),
    "LeakyRelu": lambda op, x, /, *, alpha=0.01: _apply(op, x, "relu", alpha),
    "Selu": _selu,
    "Swish": lambda op, x, /, *, alpha=1.0: _scaled(op, x, "silu", alpha, 1 / alpha),
    "ThresholdedRelu": _thresholded_relu,
}
LOWERINGS: dict[str, Lowering] = {
    **ACTIVATIONS,
    "LogSoftmax": _along_axis("log_softmax"),
    "PRelu": lambda op, x, slope, /: parametric_relu(op.b, op.node(x), op.weights(slope)),
    "Softmax": _along_axis("softmax"),
}
