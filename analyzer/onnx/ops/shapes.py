"""Ops that only move values, to places that the shapes decide."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any, Literal

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.onnx.context import Integers, Lowering, Op, Tensor


def _dropout(
    op: Op, x: Tensor, ratio: Any = None, training: Tensor | None = None, /, *, seed: int = 0
) -> tuple[Tensor, Array]:
    if training is not None and op.known(training, "a training mode").item():
        raise op.error("is a dropout in training mode; call model.eval() and export again")
    return x, np.broadcast_to(True, x.shape)


def _reshape(op: Op, x: Tensor, shape: Tensor, /, *, allowzero: int = 0) -> Tensor:
    return op.reshape(x, [n if n or allowzero else x.shape[i] for i, n in enumerate(op.integers(shape))])


def squeeze(op: Op, x: Tensor, axes: Integers | None = None, /) -> Tensor:
    return op.move(lambda i: i.squeeze(None if axes is None else tuple(op.integers(axes))), x)


def pieces(op: Op, x: Tensor, sizes: Sequence[int], axis: int) -> list[Tensor]:
    parts = np.split(np.arange(x.shape[axis]), np.cumsum(sizes)[:-1])
    return [
        op.move(
            partial(np.take, indices=part, axis=axis), x, size=x.size // max(x.shape[axis], 1) * len(part)
        )
        for part in parts
    ]


def _split(
    op: Op, x: Tensor, split: Tensor | None = None, /, *, axis: int = 0, num_outputs: int = 0
) -> tuple[Tensor, ...]:
    sizes = [-(-x.shape[axis] // op.outputs)] * op.outputs if split is None else op.integers(split)
    op.b.expect(operations=len(sizes))
    return tuple(pieces(op, x, sizes, axis))


def _slice(
    op: Op,
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
    /,
) -> Tensor:
    key = [slice(None)] * len(x.shape)
    for axis, start, end, step in zip(
        range(starts.size) if axes is None else op.integers(axes),
        op.integers(starts),
        op.integers(ends),
        [1] * starts.size if steps is None else op.integers(steps),
        strict=True,
    ):
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return op.move(lambda i: i[tuple(key)], x, size=0)


def _expand(op: Op, x: Tensor, shape: Tensor, /) -> Tensor:
    full = np.broadcast_shapes(x.shape, tuple(op.integers(shape)))
    return op.move(lambda i: np.broadcast_to(i, full), x, size=prod(full))


def _tile(op: Op, x: Tensor, repeats: Tensor, /) -> Tensor:
    counts = op.integers(repeats)
    return op.move(lambda i: np.tile(i, counts), x, size=x.size * prod(max(n, 1) for n in counts))


def _pad(
    op: Op,
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Tensor | None = None,
    /,
    *,
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
) -> Tensor:
    """A negative amount crops."""
    ends = np.zeros((len(x.shape), 2), int)
    ends[slice(None) if axes is None else op.integers(axes)] = np.reshape(op.integers(pads), (2, -1)).T
    crop = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in ends)
    grow = np.maximum(ends, 0)
    size = prod(n + int(before) + int(after) for n, (before, after) in zip(x.shape, grow))
    if mode != "constant":
        return op.move(lambda i: np.pad(i[crop], grow, mode), x, size=size)
    filler = np.zeros((), int) if value is None or not value.size else value
    return op.move(lambda i, j: np.pad(i, grow, constant_values=j.item())[crop], x, filler, size=size)


def _triangle(op: Op, x: Tensor, k: Tensor | None = None, /, *, upper: int = 1) -> Tensor:
    offset = 0 if k is None else op.integers(k)[0]
    zero = np.zeros((), float if isinstance(x, Node) else x.dtype)
    keep = np.triu if upper else np.tril
    return op.move(lambda i, j: np.choose(keep(np.ones(x.shape, bool), offset), [j, i]), x, zero)


def _reverse_sequence(
    op: Op, x: Tensor, lengths: Tensor, /, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    def reverse(values: Array) -> Array:
        result = values.copy()
        for row, length in zip(np.moveaxis(result, (batch_axis, time_axis), (0, 1)), op.integers(lengths)):
            row[:length] = row[:length][::-1].copy()
        return result

    return op.move(reverse, x)


def _resize(
    op: Op,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    /,
    *,
    mode: Literal["nearest"] = "nearest",
    nearest_mode: Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"] = "round_prefer_floor",
    coordinate_transformation_mode: Literal["asymmetric", "half_pixel"] = "half_pixel",
    keep_aspect_ratio_policy: Literal["stretch"] = "stretch",
    axes: Sequence[int] | None = None,
    antialias: Literal[0] = 0,
    cubic_coeff_a: float = 0.0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Nearest neighbour, as in upsampling. The last three attributes belong to other modes."""
    shift = 0.5 * (coordinate_transformation_mode == "half_pixel")
    nudge = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(nearest_mode, 0.0)
    rounding = np.ceil if nearest_mode in ("ceil", "round_prefer_floor") else np.floor
    given = op.known(sizes if sizes is not None else scales if scales is not None else 1)
    for axis, amount in zip(axes or range(len(x.shape)), given, strict=True):
        length = x.shape[axis]
        count, scale = (int(length * amount), amount) if sizes is None else (int(amount), amount / length)
        op.b.reserve(count)
        nearest = np.clip(rounding((np.arange(count) + shift) / scale - shift + nudge), 0, length - 1)
        x = op.move(
            partial(np.take, indices=nearest.astype(int), axis=axis), x, size=x.size // length * count
        )
    return x


LOWERINGS: dict[str, Lowering] = {
    "Concat": lambda op, /, *xs, axis: op.move(lambda *i: np.concatenate(i, axis), *xs),
    "Dropout": _dropout,
    "Expand": _expand,
    "Flatten": lambda op, x, /, *, axis=1: op.reshape(x, [prod(x.shape[:axis]), prod(x.shape[axis:])]),
    "Identity": lambda op, x, /: x,
    "Pad": _pad,
    "Reshape": _reshape,
    "Resize": _resize,
    "ReverseSequence": _reverse_sequence,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": squeeze,
    "Tile": _tile,
    "Transpose": lambda op, x, /, *, perm=None: op.transpose(x, perm),
    "Trilu": _triangle,
    "Unsqueeze": lambda op, x, axes, /: op.move(lambda i: np.expand_dims(i, tuple(op.integers(axes))), x),
}
