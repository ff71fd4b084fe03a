"""Convolution and pooling: both gather sliding windows, then multiply or reduce them.

Tensors have the shape (*leading, *lengths, channels), with one `Slide` for each length.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.bounded import BoundedBuilder
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.tensors import largest


@dataclass(frozen=True)
class Slide:
    """Along one axis, tap k of step n lies at n stride + k dilation - before."""

    taps: int
    stride: int
    dilation: int
    before: int
    steps: int

    @property
    def places(self) -> Array:
        starts = np.arange(self.steps) * self.stride - self.before
        return np.add.outer(starts, np.arange(self.taps) * self.dilation)


def span(taps: int, dilation: int) -> int:
    return (taps - 1) * dilation + 1


def convolve(b: BoundedBuilder, x: Node, slides: Sequence[Slide], kernels: Sequence[Node]) -> Node:
    """There is a kernel for each group of channels, of shape (taps x the group's channels, its filters)."""
    windows = _windows(b, x, slides)
    groups = [part.reshape(*part.shape[:-2], -1) for part in np.split(windows, len(kernels), axis=-1)]
    return b.concatenate([b.matmul(_gathered(b, x, rows), kernel) for rows, kernel in zip(groups, kernels)])


def convolve_transposed(
    b: BoundedBuilder, x: Node, slides: Sequence[Slide], lengths: Sequence[int], kernels: Sequence[Node]
) -> Node:
    """By overlap-add, with a step for each input. Each kernel is (the group's channels, taps x its filters)."""
    leading, rank = len(x.shape) - len(slides) - 1, len(slides)
    groups = np.split(np.arange(x.size).reshape(x.shape), len(kernels), axis=-1)
    shape = (*x.shape[:-1], *(slide.taps for slide in slides), -1)
    y = b.concatenate(
        [b.reshape(b.matmul(_gathered(b, x, rows), kernel), shape) for rows, kernel in zip(groups, kernels)]
    )
    for axis, (slide, length) in enumerate(zip(slides, lengths)):
        y = _overlap_add(b, y, leading + axis, leading + rank, slide, length)
    return y


def max_pool(b: BoundedBuilder, x: Node, slides: Sequence[Slide]) -> Node:
    """Padding must not win, so it repeats a value of its window."""
    windows = _windows(b, x, slides).swapaxes(-1, -2)
    return largest(b, _gathered(b, x, np.where(windows < 0, windows.max(-1, keepdims=True), windows)))


def average_pool(b: BoundedBuilder, x: Node, slides: Sequence[Slide], counts: Array | None = None) -> Node:
    """Padding does not count, unless `counts` gives each window's divisor."""
    windows = _windows(b, x, slides).swapaxes(-1, -2)
    return b.mul(b.sum(_gathered(b, x, windows)), 1 / ((windows >= 0).sum(-1) if counts is None else counts))


def _gathered(b: BoundedBuilder, x: Node, positions: Array) -> Node:
    return b.rearrange(lambda _: positions, x)


def _windows(b: BoundedBuilder, x: Node, slides: Sequence[Slide]) -> Array:
    """Positions in x, of shape (*leading, *steps, taps, channels). Padding is -1."""
    rank = len(slides)
    leading, lengths = x.shape[: -rank - 1], x.shape[-rank - 1 : -1]
    b.expect(values=x.size // prod(lengths) * prod(slide.steps * slide.taps for slide in slides))
    # Each axis gains one last element of padding, which is where a place of -1 points.
    ends = [(0, 0)] * len(leading) + [(0, 1)] * rank + [(0, 0)]
    padded = np.pad(np.arange(x.size).reshape(x.shape), ends, constant_values=-1)
    key: list[Any] = [...]
    for axis, (slide, length) in enumerate(zip(slides, lengths)):
        places = slide.places
        others = [n for n in range(2 * rank) if n % rank != axis]
        key.append(np.expand_dims(np.where((places >= 0) & (places < length), places, -1), others))
    windows = padded[(*key, slice(None))]
    return windows.reshape(*leading, *(slide.steps for slide in slides), -1, x.shape[-1])


def _overlap_add(
    b: BoundedBuilder, y: Node, step_axis: int, tap_axis: int, slide: Slide, length: int
) -> Node:
    """Sum the (step, tap) pairs that fall on each place."""
    places = slide.places.ravel()
    order = np.argsort(places, kind="stable")
    order = order[(places[order] >= 0) & (places[order] < length)]
    depths = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    b.expect(values=y.size // len(places) * length * (int(depths.max()) + 1))
    pairs = np.full((length, depths.max() + 1), -1)
    pairs[places[order], depths] = order

    def overlap(positions: Array) -> Array:
        moved = np.moveaxis(positions, (step_axis, tap_axis), (-2, -1))
        picked = moved.reshape(*moved.shape[:-2], -1)[..., pairs]
        return np.moveaxis(np.where(pairs < 0, -1, picked), -2, step_axis)

    return b.sum(b.rearrange(overlap, y))
