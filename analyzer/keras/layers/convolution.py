"""Convolution and pooling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.sliding import Slide, average_pool, convolve, convolve_transposed, max_pool, span
from fdgen.analyzer.keras.call import Call, Lowering
from fdgen.analyzer.keras.layers.activations import activate
from fdgen.analyzer.keras.layers.arithmetic import reduce_max, reduce_mean
from fdgen.analyzer.keras.layers.shapes import per_axis, with_channels_last

Sizes = int | Sequence[int]


def _per_axis(call: Call, x: Node, padding: str, *options: Sizes) -> list[tuple[int, ...]]:
    """The length, size, stride and dilation along each axis."""
    axes = [per_axis(option, len(x.shape) - 1) for option in options]
    if min(map(min, axes)) < 1:
        raise call.error("has a size, stride or dilation below 1; save the model again from Keras")
    if padding not in ("valid", "same", "causal"):
        raise call.error(f"has the padding {padding!r}; use 'valid', 'same' or 'causal'")
    return list(zip(x.shape, *axes))


def _slides(call: Call, x: Node, size: Sizes, strides: Sizes, dilation: Sizes, padding: str) -> list[Slide]:
    slides = []
    for length, taps, stride, gap in _per_axis(call, x, padding, size, strides, dilation):
        reach = span(taps, gap)
        steps = (length - reach if padding == "valid" else length - 1) // stride + 1
        if steps < 1:
            raise call.error(f"spans {reach} values of an axis that has {length}; give it a longer input")
        before = {"valid": 0, "causal": reach - 1, "same": max((steps - 1) * stride + reach - length, 0) // 2}
        slides.append(Slide(taps, stride, gap, before[padding], steps))
    return slides


def _grouped(call: Call, x: Node, slides: Sequence[Slide], kernel: Array, groups: int) -> Node:
    """The kernel's last axis holds the filters of one group after another."""
    call.require_real(x)
    call.b.expect(operations=3 * groups)
    parts = np.split(kernel.reshape(-1, kernel.shape[-1]), groups, axis=1)
    return convolve(call.b, x, slides, [call.parameter(f"group {i}", part) for i, part in enumerate(parts)])


def _biased(call: Call, x: Node, bias: Sequence[Array]) -> Node:
    return call.b.add(x, call.parameter("bias", bias[0])) if bias else x


def _convolution(rank: int) -> Lowering:
    def lower(
        call: Call,
        x: Node,
        /,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        dilation_rate: Sizes = 1,
        padding: str = "valid",
        groups: int = 1,
        data_format: str | None = None,
        activation: Any = None,
        use_bias: bool = True,
    ) -> Node:
        def apply(x: Node) -> Node:
            taps = per_axis(kernel_size, rank) + [1] * (call.version == 1 and rank == 1)
            shape = (*taps, x.shape[-1] // groups, filters)
            kernel, *bias = call.weights(shape, (filters,) if use_bias else None)
            slides = _slides(call, x, kernel_size, strides, dilation_rate, padding)
            return _biased(call, _grouped(call, x, slides, kernel, groups), bias)

        call.require_rank(x, rank + 1)
        if call.version == 1 and data_format == "channels_first":
            raise call.error("has Keras 1's dim_ordering 'th'; load it in Keras 2 and save it again")
        return activate(call, with_channels_last(call, x, data_format, apply), activation)

    return lower


def _depthwise(rank: int, is_separable: bool = False) -> Lowering:
    """A separable convolution is a depthwise one, then a dense layer across the channels."""

    def lower(
        call: Call,
        x: Node,
        /,
        kernel_size: Sizes,
        filters: int | None = None,
        depth_multiplier: int = 1,
        strides: Sizes = 1,
        dilation_rate: Sizes = 1,
        padding: str = "valid",
        data_format: str | None = None,
        activation: Any = None,
        use_bias: bool = True,
    ) -> Node:
        def apply(x: Node) -> Node:
            taps, channels = per_axis(kernel_size, rank), x.shape[-1]
            middle = channels * depth_multiplier
            width = int(filters or 0) if is_separable else middle
            kernel, *rest = call.weights(
                (*taps, channels, depth_multiplier),
                (*[1] * rank, middle, width) if is_separable else None,
                (width,) if use_bias else None,
            )
            slides = _slides(call, x, kernel_size, strides, dilation_rate, padding)
            y = _grouped(call, x, slides, kernel.reshape(-1, middle), channels)
            if is_separable:
                return call.affine(y, rest[0].reshape(middle, width), *rest[1:])
            return _biased(call, y, rest)

        call.require_rank(x, rank + 1)
        return activate(call, with_channels_last(call, x, data_format, apply), activation)

    return lower


def _transposed(rank: int) -> Lowering:
    def lower(
        call: Call,
        x: Node,
        /,
        filters: int,
        kernel_size: Sizes,
        strides: Sizes = 1,
        dilation_rate: Sizes = 1,
        padding: str = "valid",
        output_padding: Sizes | None = None,
        data_format: str | None = None,
        activation: Any = None,
        use_bias: bool = True,
    ) -> Node:
        def apply(x: Node) -> Node:
            call.require_real(x)
            shape = (*per_axis(kernel_size, rank), filters, x.shape[-1])
            kernel, *bias = call.weights(shape, (filters,) if use_bias else None)
            axes = _per_axis(call, x, padding, kernel_size, strides, dilation_rate)
            extras = [None] * rank if output_padding is None else per_axis(output_padding, rank)
            slides, lengths = zip(*(_spreading(padding, e, *axis) for e, axis in zip(extras, axes)))
            weights = call.parameter("kernel", kernel.reshape(-1, x.shape[-1]).T)
            return _biased(call, convolve_transposed(call.b, x, slides, lengths, [weights]), bias)

        call.require_rank(x, rank + 1)
        return activate(call, with_channels_last(call, x, data_format, apply), activation)

    return lower


def _spreading(
    padding: str, extra: int | None, steps: int, taps: int, stride: int, dilation: int
) -> tuple[Slide, int]:
    """The convolution that a transposed one undoes along an axis, and the length of its input."""
    reach = span(taps, dilation)
    full, is_same = (steps - 1) * stride + reach, {"valid": False, "same": True}[padding]
    if extra is None:
        length = steps * stride if is_same else max(full, steps * stride)
    else:
        length = full - is_same * 2 * (reach // 2) + extra
    return Slide(taps, stride, dilation, is_same * (max(full - length, 0) // 2), steps), length


def _pooling(rank: int, pool: Callable[..., Node]) -> Lowering:
    def lower(
        call: Call,
        x: Node,
        /,
        pool_size: Sizes = 2,
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
    ) -> Node:
        def apply(x: Node) -> Node:
            return pool(call.b, x, _slides(call, x, pool_size, strides or pool_size, 1, padding))

        call.require_rank(x, rank + 1)
        return with_channels_last(call, x, data_format, apply)

    return lower


def _global_pooling(rank: int, reduce: Callable[..., Node]) -> Lowering:
    def lower(call: Call, x: Node, /, data_format: str | None = None, keepdims: bool = False) -> Node:
        call.require_rank(x, rank + 1)
        first = 2 if data_format == "channels_first" else 1
        return reduce(call, x, range(first, first + rank), keepdims)

    return lower


_MAKERS: dict[str, Callable[[int], Lowering]] = {
    "Conv{}D": _convolution,
    "Conv{}DTranspose": _transposed,
    "DepthwiseConv{}D": _depthwise,
    "SeparableConv{}D": partial(_depthwise, is_separable=True),
    "MaxPooling{}D": partial(_pooling, pool=max_pool),
    "AveragePooling{}D": partial(_pooling, pool=average_pool),
    "GlobalMaxPooling{}D": partial(_global_pooling, reduce=reduce_max),
    "GlobalAveragePooling{}D": partial(_global_pooling, reduce=reduce_mean),
}
LOWERINGS = {name.format(rank): make(rank) for name, make in _MAKERS.items() for rank in (1, 2)}
