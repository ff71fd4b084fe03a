"""Tensor functions that are made of several ops. Axes are those of a node's shape, counted from zero."""

from collections.abc import Callable, Sequence

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.build import Builder, Operand
from fdgen.analyzer.graph.nodes import Node

Reducer = Callable[[Builder, Node], Node]  # over the last axis
HIGHEST_POWER = 16  # that is multiplied out


def minimum(b: Builder, x: Operand, y: Operand) -> Node:
    return b.add(x, b.clamp(b.sub(y, x), high=0.0))


def whole_power(b: Builder, x: Node, exponent: int) -> Node:
    """By repeated squaring, for an exponent of one or more."""
    if exponent == 1:
        return x
    root = whole_power(b, x, exponent // 2)
    square = b.mul(root, root)
    return b.mul(square, x) if exponent % 2 else square


def parametric_relu(b: Builder, x: Node, slopes: Node) -> Node:
    return b.add(b.activation(x, "relu"), b.mul(b.clamp(x, high=0.0), slopes))


def largest(b: Builder, x: Node) -> Node:
    while (count := x.shape[-1]) > 1:
        half = (count + 1) // 2
        x = b.maximum(b.take(x, np.s_[..., :half]), b.take(x, np.s_[..., -half:]))
    return b.take(x, np.s_[..., 0])


def mean(b: Builder, x: Node) -> Node:
    return b.mul(b.sum(x), 1 / x.shape[-1])


def merged(b: Builder, x: Node, axes: Sequence[int]) -> Node:
    """x with the given axes joined into one, which comes last."""

    def merge(positions: Array) -> Array:
        moved = np.moveaxis(positions, axes, range(-len(axes), 0))
        return moved.reshape(*moved.shape[: moved.ndim - len(axes)], -1)

    return b.rearrange(merge, x)


def reduced(b: Builder, x: Node, axes: Sequence[int], reduce: Reducer, keepdims: bool = True) -> Node:
    result = reduce(b, merged(b, x, axes))
    return b.rearrange(lambda i: np.expand_dims(i, tuple(axes)), result) if keepdims else result


def along(b: Builder, x: Node, axes: Sequence[int], function: Callable[[Node], Node]) -> Node:
    """Apply a function of the last axis along other axes."""
    result, shape = function(merged(b, x, axes)), [*np.delete(x.shape, axes), *np.take(x.shape, axes)]
    return b.rearrange(lambda i: np.moveaxis(i.reshape(shape), range(-len(axes), 0), axes), result)


def inverse_rms(b: Builder, x: Node, axes: Sequence[int], epsilon: float) -> Node:
    """1 / sqrt(mean(x^2) + epsilon)"""
    mean_square = reduced(b, b.mul(x, x), axes, mean)
    return b.curve(b.add(mean_square, epsilon), "rsqrt", epsilon)


def standardised(b: Builder, x: Node, axes: Sequence[int], epsilon: float) -> Node:
    """With zero mean and unit variance along the axes."""
    centred = b.sub(x, reduced(b, x, axes, mean))
    return b.mul(centred, inverse_rms(b, centred, axes, epsilon))
