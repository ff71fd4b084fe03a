"""Convolution and pooling, on tensors of shape (batch, channels, *lengths)."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from fdgen.analyzer.graph import sliding, tensors
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.sliding import Slide, span
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor

AutoPad: TypeAlias = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
Sizes: TypeAlias = Sequence[int] | None


def _per_axis(
    op: Op, x: Tensor, taps: Sequence[int], strides: Sizes, dilations: Sizes, pads: Sizes
) -> list[tuple[int, ...]]:
    """The length, taps, stride, dilation and the padding before and after, along each axis."""
    rank = len(x.shape) - 2
    options, pads = [taps, strides or [1] * rank, dilations or [1] * rank], pads or [0] * 2 * rank
    if min(map(min, options)) < 1:
        raise op.error("has a size, stride or dilation below 1; export the model again")
    return list(zip(x.shape[2:], *options, pads[:rank], pads[rank:], strict=True))


def _halved(total: int, auto_pad: AutoPad) -> int:
    """How much of the padding comes before."""
    return total // 2 if auto_pad == "SAME_UPPER" else total - total // 2


def _slides(op: Op, axes: list[tuple[int, ...]], auto_pad: AutoPad, ceil_mode: int = 0) -> list[Slide]:
    slides = []
    for length, taps, stride, dilation, before, after in axes:
        reach = span(taps, dilation)
        if auto_pad.startswith("SAME"):
            steps = -(-length // stride)
            before = _halved(max((steps - 1) * stride + reach - length, 0), auto_pad)
        else:
            steps = (length + before + after - reach + ceil_mode * (stride - 1)) // stride + 1
            steps -= (
                bool(ceil_mode) and (steps - 1) * stride >= length + before
            )  # it would start in the padding
        if steps < 1:
            raise op.error(f"spans {reach} values of an axis that has {length}; give it a longer input")
        slides.append(Slide(taps, stride, dilation, before, steps))
    return slides


def _channels_last(op: Op, x: Tensor) -> Node:
    return op.node(op.move(lambda i: np.moveaxis(i, 1, -1), x))


def _channels_first(op: Op, y: Node, bias: Tensor | None = None) -> Tensor:
    return op.move(lambda i: np.moveaxis(i, -1, 1), y if bias is None else op.b.add(y, op.weights(bias)))


def _convolution(
    op: Op,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sizes = None,
    group: int = 1,
    kernel_shape: Sizes = None,
    pads: Sizes = None,
    strides: Sizes = None,
) -> Tensor:
    kernel = op.known(weights, "a kernel")
    op.b.expect(operations=3 * group)
    slides = _slides(op, _per_axis(op, x, kernel.shape[2:], strides, dilations, pads), auto_pad)
    matrix = np.moveaxis(kernel, (0, 1), (-1, -2)).reshape(-1, len(kernel))
    kernels = [op.weights(part) for part in np.split(matrix, group, axis=1)]
    return _channels_first(op, sliding.convolve(op.b, _channels_last(op, x), slides, kernels), bias)


def _transposed(
    op: Op,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sizes = None,
    group: int = 1,
    kernel_shape: Sizes = None,
    output_padding: Sizes = None,
    output_shape: Sizes = None,
    pads: Sizes = None,
    strides: Sizes = None,
) -> Tensor:
    kernel, slides, lengths = op.known(weights, "a kernel"), [], []
    op.b.expect(operations=3 * group)
    axes = _per_axis(op, x, kernel.shape[2:], strides, dilations, pads)
    for axis, (steps, taps, stride, dilation, before, after) in enumerate(axes):
        full = (steps - 1) * stride + span(taps, dilation) + (output_padding[axis] if output_padding else 0)
        length = full - before - after
        if output_shape or auto_pad.startswith("SAME"):
            length = output_shape[axis - len(axes)] if output_shape else steps * stride
            before = _halved(max(full - length, 0), auto_pad)
        slides.append(Slide(taps, stride, dilation, before, steps))
        lengths.append(length)
    kernels = [
        op.weights(part.reshape(len(part), -1)) for part in np.split(np.moveaxis(kernel, 1, -1), group)
    ]
    y = sliding.convolve_transposed(op.b, _channels_last(op, x), slides, lengths, kernels)
    return _channels_first(op, y, bias)


def _max_pool(
    op: Op,
    x: Tensor,
    /,
    *,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sizes = None,
    pads: Sizes = None,
    storage_order: int = 0,
    strides: Sizes = None,
) -> Tensor:
    slides = _slides(op, _per_axis(op, x, kernel_shape, strides, dilations, pads), auto_pad, ceil_mode)
    return _channels_first(op, sliding.max_pool(op.b, _channels_last(op, x), slides))


def _average_pool(
    op: Op,
    x: Tensor,
    /,
    *,
    kernel_shape: Sequence[int],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sizes = None,
    pads: Sizes = None,
    strides: Sizes = None,
) -> Tensor:
    axes = _per_axis(op, x, kernel_shape, strides, dilations, pads)
    slides, counts = _slides(op, axes, auto_pad, ceil_mode), None
    if count_include_pad:  # but not what `ceil_mode` adds past the padding
        op.b.expect(values=prod(slide.steps * slide.taps for slide in slides))
        ends = [np.inf if auto_pad.startswith("SAME") else axis[0] + axis[-1] for axis in axes]
        counts = reduce(np.multiply.outer, [(s.places < end).sum(1) for s, end in zip(slides, ends)])[
            ..., None
        ]
    return _channels_first(op, sliding.average_pool(op.b, _channels_last(op, x), slides, counts))


def _global_pool(reducer: tensors.Reducer) -> Lowering:
    return lambda op, x, /: tensors.reduced(op.b, op.node(x), range(2, len(x.shape)), reducer)


LOWERINGS: dict[str, Lowering] = {
    "AveragePool": _average_pool,
    "Conv": _convolution,
    "ConvTranspose": _transposed,
    "GlobalAveragePool": _global_pool(tensors.mean),
    "GlobalMaxPool": _global_pool(tensors.largest),
    "MaxPool": _max_pool,
}
