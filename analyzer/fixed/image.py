"""The coefficient image: every loadable value of a fixed graph, as one list of integers.

Each loadable op in turn gives its loadable weights, row by row, and then its biases. A file holds little-endian
32-bit words: the mark, the format version, the layout's checksum, the count, and then the values.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Argmax, Dot, FixedGraph, Product, Requant

MARK, FORMAT_VERSION = b"FDGI", 2
HEADER_WORDS = 4


@dataclass(frozen=True)
class Section:
    op: int
    layer: str
    kind: str  # weights or biases
    start: int
    count: int
    bits: int  # two's complement
    wide: bool


def sections(graph: FixedGraph) -> list[Section]:
    found: list[Section] = []
    for index, op in enumerate(graph.ops):
        if isinstance(op, Dot) and (form := op.loadable):
            for kind, count, bits in (
                ("weights", int(form.mask.sum()), form.weight_bits),
                ("biases", op.width, form.bias_bits),
            ):
                start = found[-1].start + found[-1].count if found else 0
                found.append(Section(index, op.layer, kind, start, count, bits, form.wide))
    return found


def addresses(graph: FixedGraph) -> dict[int, tuple[Array, Array]]:
    """For each loadable op: where in the image each weight is (-1 for a frozen one), and each bias.

    The lanes of an unrolled graph share one image.
    """
    found, lanes, graph = {}, graph.lanes, graph.source
    parts = sections(graph)
    for weights, biases in zip(parts[0::2], parts[1::2]):
        op = graph.ops[weights.op]
        assert isinstance(op, Dot) and op.loadable
        places = weights.start + np.cumsum(op.loadable.mask).reshape(op.weights.shape) - 1
        found[weights.op] = np.where(op.loadable.mask, places, -1), biases.start + np.arange(biases.count)
    return {index * lanes + lane: places for index, places in found.items() for lane in range(lanes)}


def limits(graph: FixedGraph) -> Array:
    """Value i lies from -limits[i] to limits[i] - 1."""
    return np.array([1 << part.bits - 1 for part in sections(graph) for _ in range(part.count)], np.int64)


def image_of(graph: FixedGraph) -> Array:
    parts = [
        [op.weights[op.loadable.mask], op.requant.bias]
        for op in graph.ops
        if isinstance(op, Dot) and op.loadable
    ]
    return np.concatenate([np.zeros(0, np.int64), *(part for pair in parts for part in pair)])


def with_image(graph: FixedGraph, image: Array) -> FixedGraph:
    ops = list(graph.ops)
    for index, (weights, biases) in addresses(graph).items():
        op = ops[index]
        assert isinstance(op, Dot)
        ops[index] = replace(
            op,
            weights=np.where(weights >= 0, image[weights], op.weights),
            requant=replace(op.requant, bias=image[biases]),
        )
    return FixedGraph(graph.inputs, tuple(ops), graph.outputs)


def layout_id(graph: FixedGraph, version: int = FORMAT_VERSION) -> int:
    """A checksum of all that an image's meaning depends on, so that one kernel's is not loaded into another.

    Kernels hold it, so what a version covers can never change. Version 1 covers only operands and dot products.
    """
    blank, checksum = with_image(graph, 0 * image_of(graph)), 0
    if version == 1:
        for op in blank.ops:
            for part in (op.operands, *((op.weights, *_requant(op.requant)) if isinstance(op, Dot) else ())):
                checksum = zlib.crc32(part.astype("<i8").tobytes(), checksum)
    else:
        for values in map(np.asarray, _meaning(blank)):
            numbers = np.concatenate([[values.ndim], values.shape, values.ravel()]) + 0.0  # no minus zero
            checksum = zlib.crc32(numbers.astype("<f8").tobytes(), checksum)
    return checksum >> 1


def _meaning(graph: FixedGraph) -> Iterator[ArrayLike]:
    """Every number in the graph: all but its names."""
    yield len(graph.inputs), len(graph.ops), len(graph.outputs)
    for port in (*graph.inputs, *graph.outputs):
        yield from (port.signals, port.scale)
    for op in graph.ops:
        yield from ((Dot, Product, Argmax).index(type(op)), op.operands)
        if not isinstance(op, Argmax):
            yield from _requant(op.requant)
        if isinstance(op, Dot):
            yield from (op.weights, (op.table is None, op.loadable is None))
            if table := op.table:
                yield from (table.base, table.slope, table.fraction_bits)
            if form := op.loadable:
                yield from (form.mask, (form.weight_bits, form.bias_bits, form.wide))
                yield from (form.operand_steps, form.unit, form.origin)


def _requant(requant: Requant) -> tuple[Array, ...]:
    return requant.bias, requant.shift, requant.low, requant.high


def to_bytes(graph: FixedGraph, version: int = FORMAT_VERSION) -> bytes:
    image = image_of(graph)
    return MARK + np.array([version, layout_id(graph, version), len(image), *image], "<i4").tobytes()


def from_bytes(graph: FixedGraph, content: bytes, name: str, version: int = FORMAT_VERSION) -> Array:
    """`version` is that of the kernel's own image: its C and Verilog know no other's checksum."""
    own, header = to_bytes(graph, version), 4 * HEADER_WORDS
    if len(content) < header or not content.startswith(MARK):
        raise InputError(f"{name} is damaged, or is no image; move it and run fdgen update again")
    if (found := int.from_bytes(content[4:8], "little")) != version:
        raise InputError(
            f"{name} has format {found}, and this kernel takes {version}; run fdgen update again"
        )
    if content[:header] == own[:header] and len(content) == len(own):
        image = np.frombuffer(content, "<i4")[HEADER_WORDS:].astype(np.int64)
        if ((image >= -limits(graph)) & (image < limits(graph))).all():
            return image
    raise InputError(f"{name} is damaged, or is the image of another kernel; run fdgen update again")
