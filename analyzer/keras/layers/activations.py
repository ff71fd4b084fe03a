"""Activations: by name, as layers, and as layers that stand in another layer's `activation`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.tensors import parametric_relu
from fdgen.analyzer.keras.architecture import read_activation_layer
from fdgen.analyzer.keras.call import Axes, Call, Lowering

Spec = tuple[str, *tuple[float, ...]]  # a graph activation and its arguments

_REAL: dict[str, Spec] = {
    **{name: (name,) for name in ("relu", "tanh", "sigmoid", "softmax", "softplus", "softsign")},
    **{name: (name,) for name in ("elu", "selu", "gelu", "silu", "mish", "hard_tanh", "hard_silu")},
    **{name: (name,) for name in ("log_sigmoid", "tanh_shrink")},
    "celu": ("elu",),  # the same at the default alpha of 1
    "exponential": ("exp",),
    "hard_sigmoid": ("hard_sigmoid", 1 / 6),
    "hard_swish": ("hard_silu",),
    "leaky_relu": ("relu", 0.2),
    "relu6": ("relu", 0.0, 6.0),
    "softmax_v2": ("softmax",),
    "swish": ("silu",),
}
_BEFORE_KERAS_3: dict[str, Spec] = {"hard_sigmoid": ("hard_sigmoid", 0.2)}
_COMPLEX: dict[str, Spec] = {
    # The cancellers paper's authors
    "complex_split_relu": ("crelu",),
    "complex_cardioid": ("cardioid",),
    "complex_amp_phase_exp": ("amp_phase",),
    "complex_mod_relu": ("modrelu", 0.5),
    "complex_z_relu": ("zrelu",),
    # cvnn
    "cart_relu": ("crelu",),
    "crelu": ("crelu",),
    "cart_tanh": ("split_tanh",),
    "cart_sigmoid": ("split_sigmoid",),
    "pol_tanh": ("amp_phase",),
    "modrelu": ("modrelu", 1.0, 1e-3),
    "zrelu": ("zrelu",),
}


def activation_name(activation: Any) -> str | None:
    """The function's name, or None if the activation is a layer."""
    if isinstance(activation, dict):
        if activation["class_name"] != "function":
            return None
        activation = activation["config"]
    name = str(activation or "linear")
    bare = name.rpartition(">")[2]
    return bare if bare in _COMPLEX else name


def is_known_activation(name: str) -> bool:
    return name == "linear" or name in _REAL or name in _COMPLEX


def activate(call: Call, x: Node, /, activation: Any) -> Node:
    name = activation_name(activation)
    if name is None:
        return call.run(read_activation_layer(activation, call.layer.path), [x])[0]
    if name == "linear":
        return x
    if name in _COMPLEX:
        if not x.is_complex:
            raise call.error(f"applies {name} to real values; give the model's Input a complex dtype")
        return call.b.activation(x, *_COMPLEX[name])
    return real_activation(call, x, *(_REAL if call.version >= 3 else _REAL | _BEFORE_KERAS_3)[name])


def real_activation(call: Call, x: Node, name: str, *args: float) -> Node:
    if x.is_complex:
        raise call.error(f"applies the real function {name} to complex values; use a complex activation")
    if not all(np.isfinite(arg) or (name == "relu" and i == 1 and arg > 0) for i, arg in enumerate(args)):
        raise call.error(f"has the non-finite options {args}; give it finite ones")
    if name in ("softmax", "l2_normalize") and not x.shape:
        raise call.error(f"applies {name} across the batch; give its input an axis of features")
    return call.b.activation(x, name, *map(float, args))


def named(activation: str) -> Callable[..., Node]:
    return lambda call, x, /: activate(call, x, activation)


def relu(
    call: Call,
    x: Node,
    /,
    negative_slope: float = 0.0,
    max_value: float | None = None,
    threshold: float = 0.0,
) -> Node:
    ceiling = np.inf if max_value is None else _scalar(max_value)
    args = _scalar(negative_slope), ceiling, _scalar(threshold)
    if args[1] < 0 or args[2] < 0:
        raise call.error("has a negative max_value or threshold, which Keras does not allow")
    return real_activation(call, x, "relu", *(() if args == (0, np.inf, 0) else args))


def elu(call: Call, x: Node, /, alpha: float = 1.0) -> Node:
    return real_activation(call, x, "elu", _scalar(alpha))


def softmax(call: Call, x: Node, /, axis: Axes | None = -1) -> Node:
    return call.along(x, -1 if axis is None else axis, lambda row: real_activation(call, row, "softmax"))


def _prelu(call: Call, x: Node, /, shared_axes: Sequence[int] | None = None) -> Node:
    b, shared = call.b, call.axes([axis for axis in shared_axes or [] if axis is not None], x)
    (slopes,) = call.weights([1 if axis in shared else n for axis, n in enumerate(x.shape)])
    return parametric_relu(b, x, call.parameter("alpha", slopes))


def _scalar(value: Any) -> float:
    """Keras 2 saves some options as NumPy scalars, wrapped."""
    return float(value.get("config", value)["value"] if isinstance(value, dict) else value)


LOWERINGS: dict[str, Lowering] = {
    "Activation": activate,
    "ELU": elu,
    "LeakyReLU": lambda call, x, /, negative_slope=0.3: relu(call, x, negative_slope),
    "PReLU": _prelu,
    "ReLU": relu,
    "Softmax": softmax,
    "ThresholdedReLU": lambda call, x, /, theta=1.0: relu(call, x, threshold=theta),
}
