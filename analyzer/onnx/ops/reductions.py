"""Reductions, and the normalisations that are made of them."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph import tensors
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.onnx.context import Integers, Lowering, Op, Tensor


def _reduction(reducer: tensors.Reducer, fold: Callable[..., Array] | None = None) -> Lowering:
    """`axes` is an attribute before opset 18 and an input from then on."""

    def lower(
        op: Op,
        x: Tensor,
        /,
        axes: Integers | None = None,
        *,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        chosen = [] if axes is None else op.axes(axes, len(x.shape))
        chosen = sorted(chosen or ([] if noop_with_empty_axes else range(len(x.shape))))
        if fold and not isinstance(x, Node):
            return np.asarray(fold(x, axis=tuple(chosen), keepdims=bool(keepdims)))
        if reducer is tensors.mean and isinstance(x, Node) and x in op.b.integers:
            raise op.error("averages integers; cast them to float first")
        return tensors.reduced(op.b, op.node(x), chosen, reducer, bool(keepdims))

    return lower


def _product(b: Builder, x: Node) -> Node:
    while (count := x.shape[-1]) > 1:
        pairs = b.mul(b.take(x, np.s_[..., 0 : count - 1 : 2]), b.take(x, np.s_[..., 1::2]))
        x = b.concatenate([pairs, b.take(x, np.s_[..., -1:])]) if count % 2 else pairs
    return b.take(x, np.s_[..., 0])


def _smallest(b: Builder, x: Node) -> Node:
    return b.mul(tensors.largest(b, b.mul(x, -1.0)), -1.0)


def _energy(b: Builder, x: Node) -> Node:
    return b.sum(b.mul(x, x))


def _l1_norm(b: Builder, x: Node) -> Node:
    return b.sum(b.activation(x, "abs"))


def _log_sum_exp(b: Builder, x: Node) -> Node:
    peak = tensors.largest(b, x)
    return b.add(peak, b.curve(b.sum(b.curve(b.sub(x, b.take(peak, (..., None))), "exp")), "log"))


def _argmax(
    op: Op, x: Tensor, /, *, axis: int = 0, keepdims: int = 1, select_last_index: Literal[0] = 0
) -> Node:
    return tensors.reduced(op.b, op.node(x), op.axes(axis, len(x.shape)), Builder.argmax, bool(keepdims))


def _affine(op: Op, x: Tensor, gain: Tensor, offset: Tensor | None) -> Node:
    y = op.b.mul(x, op.weights(gain))
    return y if offset is None else op.b.add(y, op.weights(offset))


def _per_channel(op: Op, x: Tensor, *arrays: Tensor) -> list[Array]:
    return [op.known(a, "a statistic or a gain").reshape(-1, *[1] * (len(x.shape) - 2)) for a in arrays]


def _batch_normalization(
    op: Op,
    x: Tensor,
    /,
    *arrays: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: Literal[0] = 0,
) -> Node:
    if op.outputs > 1:
        raise op.error("is a batch normalisation in training mode; call model.eval() and export again")
    gamma, beta, mean, variance = _per_channel(op, x, *arrays)
    gain = gamma / np.sqrt(variance + epsilon)
    return _affine(op, x, gain, beta - mean * gain)


def _last_axes(op: Op, x: Tensor, first: int) -> Sequence[int]:
    return range(op.axes(first, len(x.shape))[0], len(x.shape))


def _layer_normalization(
    op: Op,
    x: Tensor,
    gain: Tensor,
    offset: Tensor | None = None,
    /,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Node, ...]:
    b, axes = op.b, _last_axes(op, x, axis)
    mean = tensors.reduced(b, op.node(x), axes, tensors.mean)
    scale = tensors.inverse_rms(b, centred := b.sub(x, mean), axes, epsilon)
    return _affine(op, b.mul(centred, scale), gain, offset), mean, scale


def _rms_normalization(
    op: Op, x: Tensor, gain: Tensor, /, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Node:
    scale = tensors.inverse_rms(op.b, op.node(x), _last_axes(op, x, axis), epsilon)
    return _affine(op, op.b.mul(x, scale), gain, None)


def _group_normalization(
    op: Op,
    x: Tensor,
    gain: Tensor,
    offset: Tensor,
    /,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Node:
    """Before opset 21 the gain and the offset are given for each group, not each channel."""
    groups = tensors.standardised(op.b, op.b.reshape(op.node(x), (x.shape[0], num_groups, -1)), [2], epsilon)
    gain, offset = (a.repeat(x.shape[1] // len(a), axis=0) for a in _per_channel(op, x, gain, offset))
    return _affine(op, op.b.reshape(groups, x.shape), gain, offset)


def _instance_normalization(
    op: Op, x: Tensor, gain: Tensor, offset: Tensor, /, *, epsilon: float = 1e-5
) -> Node:
    return _group_normalization(op, x, gain, offset, num_groups=x.shape[1], epsilon=epsilon)


def _lp_normalization(op: Op, x: Tensor, /, *, axis: int = -1, p: Literal[1, 2] = 2) -> Node:
    b, axes = op.b, op.axes(axis, len(x.shape))
    if p == 2:
        return tensors.along(b, op.node(x), axes, lambda row: b.activation(row, "l2_normalize"))
    return b.mul(x, b.curve(tensors.reduced(b, op.node(x), axes, _l1_norm), "reciprocal"))


LOWERINGS: dict[str, Lowering] = {
    "ArgMax": _argmax,
    "ReduceL1": _reduction(_l1_norm),
    "ReduceL2": _reduction(lambda b, x: b.activation(_energy(b, x), "sqrt")),
    "ReduceLogSumExp": _reduction(_log_sum_exp),
    "ReduceMax": _reduction(tensors.largest, np.max),
    "ReduceMean": _reduction(tensors.mean),
    "ReduceMin": _reduction(_smallest, np.min),
    "ReduceProd": _reduction(_product, np.prod),
    "ReduceSum": _reduction(Builder.sum, np.sum),
    "ReduceSumSquare": _reduction(_energy),
    "BatchNormalization": _batch_normalization,
    "GroupNormalization": _group_normalization,
    "InstanceNormalization": _instance_normalization,
    "LayerNormalization": _layer_normalization,
    "LpNormalization": _lp_normalization,
    "RMSNormalization": _rms_normalization,
}
