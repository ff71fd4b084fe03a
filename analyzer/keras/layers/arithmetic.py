"""Merging, reducing and normalising."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph import tensors
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.keras.call import Axes, Call, Lowering
from fdgen.analyzer.keras.layers.activations import real_activation

_LEAST_DEVIATION = 1e-7  # keras.backend.epsilon()


def _merge(combine: Callable[[Builder, Node, Node], Node]) -> Callable[..., Node]:
    return lambda call, /, *xs: reduce(lambda x, y: combine(call.b, x, y), xs)


def _dot(call: Call, x: Node, y: Node, /, axes: Axes, normalize: bool = False) -> Node:
    b = call.b
    x, y = (call.merged(v, axis) for v, axis in zip((x, y), [axes] * 2 if isinstance(axes, int) else axes))
    if x.shape[-1] != y.shape[-1]:
        raise call.error(f"multiplies axes of lengths {x.shape[-1]} and {y.shape[-1]}, which do not match")
    if normalize:
        x, y = (real_activation(call, v, "l2_normalize") for v in (x, y))
    total = b.sum(b.mul(b.reshape(x, (*x.shape[:-1], *[1] * (len(y.shape) - 1), -1)), y))
    return b.reshape(total, total.shape or (1,))


def _reduction(over_last_axis: tensors.Reducer) -> Callable[..., Node]:
    def lower(call: Call, x: Node, /, axis: Axes | None = None, keepdims: bool = False) -> Node:
        if axis is None:
            raise call.error("reduces over the batch too; give it an axis of 1 or more")
        return tensors.reduced(call.b, x, call.axes(axis, x), over_last_axis, keepdims)

    return lower


reduce_sum = _reduction(Builder.sum)
reduce_mean = _reduction(tensors.mean)
reduce_max = _reduction(tensors.largest)


def l2_normalize(call: Call, x: Node, /, axis: Axes = -1) -> Node:
    return call.along(x, axis, lambda row: real_activation(call, row, "l2_normalize"))


def _declared_l2_normalize(call: Call, x: Node, /, axis: Axes | None = None, scale: float = 1.0) -> Node:
    return _rescale(call, l2_normalize(call, x, axis or range(1, len(x.shape) + 1)), scale)


def _rescale(call: Call, x: Node, /, scale: Any, offset: Any = 0.0) -> Node:
    scaled = x if np.all(np.equal(scale, 1)) else call.b.mul(x, np.asarray(scale, float))
    return call.b.add(scaled, np.asarray(offset, float)) if np.any(offset) else scaled


def _spread(call: Call, x: Node, axis: Axes, *present: bool) -> list[Array | None]:
    """A normalisation's optional arrays, shaped to broadcast along the given axes of x."""
    axes = call.axes(axis, x)
    spread = [n if i in axes else 1 for i, n in enumerate(x.shape)][axes[0] :]
    # Batch norm over several axes saves its arrays already spread, batch axis included.
    is_spread = len(axes) > 1 and call.layer.kind == "BatchNormalization"
    saved = [*[1] * (axes[0] + 1), *spread] if is_spread else [x.shape[i] for i in axes]
    arrays = iter(call.weights(*(saved if there else None for there in present)))
    return [next(arrays).astype(float).reshape(spread) if there else None for there in present]


def _batch_normalization(
    call: Call,
    x: Node,
    /,
    axis: Axes = -1,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
) -> Node:
    gamma, beta, mean, variance = _spread(call, x, axis, scale, center, True, True)
    assert mean is not None and variance is not None
    gain = (1.0 if gamma is None else gamma) / np.sqrt(variance + epsilon)
    offset = (0.0 if beta is None else beta) - mean * gain
    return call.b.add(call.b.mul(x, call.parameter("gain", gain)), call.parameter("offset", offset))


def _normalization(
    call: Call,
    x: Node,
    /,
    axis: Axes | None = -1,
    mean: Any = None,
    variance: Any = None,
    invert: bool = False,
) -> Node:
    """The statistics are weights if they came from `adapt`, and options if they were given."""
    axes = call.axes([] if axis is None else axis, x)
    kept = [x.shape[i] for i in axes]
    if mean is None:
        mean, variance, _ = call.weights(kept, kept, ())
    spread = [n if i in axes else 1 for i, n in enumerate(x.shape)]
    mean, variance = (_statistic(values, kept).reshape(spread) for values in (mean, variance))
    deviation = np.maximum(np.sqrt(variance), _LEAST_DEVIATION)
    gain, offset = (deviation, mean) if invert else (1 / deviation, -mean / deviation)
    return call.b.add(call.b.mul(x, call.parameter("gain", gain)), call.parameter("offset", offset))


def _statistic(saved: Any, shape: list[int]) -> Array:
    values = np.asarray(saved["config"]["value"] if isinstance(saved, dict) else saved, float)
    return values.reshape(shape) if values.size == np.prod(shape) else np.broadcast_to(values, shape)


def _layer_normalization(
    call: Call,
    x: Node,
    /,
    axis: Axes = -1,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
) -> Node:
    b = call.b
    gamma, beta = _spread(call, x, axis, scale, center)
    y = tensors.standardised(b, x, call.axes(axis, x), epsilon)
    y = y if gamma is None else b.mul(y, call.parameter("gamma", gamma))
    return y if beta is None else b.add(y, call.parameter("beta", beta))


LOWERINGS: dict[str, Lowering] = {
    "Add": _merge(Builder.add),
    "Average": lambda call, /, *xs: call.b.mul(_merge(Builder.add)(call, *xs), 1 / len(xs)),
    "Dot": _dot,
    "Maximum": _merge(Builder.maximum),
    "Minimum": _merge(tensors.minimum),
    "Multiply": _merge(Builder.mul),
    "Subtract": lambda call, x, y, /: call.b.sub(x, y),
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "Normalization": _normalization,
    "Rescaling": _rescale,
    "UnitNormalization": l2_normalize,
    "declared l2_normalize": _declared_l2_normalize,
    "declared mean": reduce_mean,
    "declared scale": lambda call, x, /, factor, offset=0.0: _rescale(call, x, factor, offset),
    "declared sum": reduce_sum,
}
