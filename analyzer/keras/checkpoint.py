"""TensorFlow checkpoints, as `save_weights` wrote them in Keras 2: NAME.index and NAME.data-00000-of-00001.

The index is an uncompressed LevelDB table, from each tensor's key to a protocol buffer that locates it in the
data files. One of the tensors is the graph of Python objects, which says whose weight each of the others is.
"""

import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, takewhile
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.reading import limits

Message = dict[int, list[Any]]  # the values of each field, by its number

_MAGIC, _FOOTER_BYTES = bytes.fromhex("57fb808b247547db"), 48
_OBJECT_GRAPH = b"_CHECKPOINTABLE_OBJECT_GRAPH"
_DTYPES = {1: "<f4", 2: "<f8"}
_WEIGHT_ORDER = (
    *("kernel", "kernel_real", "kernel_r", "kernel_imag", "kernel_i", "recurrent_kernel"),
    *("bias", "bias_real", "bias_r", "bias_imag", "bias_i"),
)


def checkpoint_index(path: Path) -> Path | None:
    """The index, if the path names a checkpoint: by its prefix, as TensorFlow does, or by one of its files."""
    prefix = path.with_suffix("") if path.suffix.startswith((".index", ".data-")) else path
    return index if (index := Path(f"{prefix}.index")).is_file() else None


def read_checkpoint(index: Path) -> list[list[Array]]:
    """The arrays of each layer that has any, in Keras's order."""
    limits.ARCHITECTURE_BYTES.check(index.stat().st_size)
    entries = {key: _message(value) for key, value in _table(index.read_bytes())}
    (shards,) = entries[b""][1]

    def stored(key: bytes, limit: limits.Limit) -> bytes:
        shard, offset, size = (next(iter(entries[key][field]), 0) for field in (3, 4, 5))
        data = index.with_suffix(f".data-{shard:05}-of-{shards:05}")
        if not data.is_file():
            raise InputError(f"{index} needs {data.name}, which is missing; copy that file beside it")
        limit.check(size)
        with data.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def shape(key: bytes) -> list[int]:
        return [_message(axis)[1][0] for axis in _message(entries[key][2][0])[2]]

    text = io.BytesIO(stored(_OBJECT_GRAPH, limits.ARCHITECTURE_BYTES))
    length, _checksum = _varint(text), text.read(4)
    layers = _weight_keys([_message(node) for node in _message(text.read(length))[1]])
    limits.WEIGHTS.check(sum(prod(shape(key)) for keys in layers for key in keys))
    return [
        [
            np.frombuffer(stored(key, limits.ARRAY_BYTES), _DTYPES[entries[key][1][0]]).reshape(shape(key))
            for key in keys
        ]
        for keys in layers
    ]


def _weight_keys(objects: list[Message]) -> list[list[bytes]]:
    def children(number: int) -> dict[str, int]:
        references = map(_message, objects[number][1])
        return {child[2][0].decode(): next(iter(child[1]), 0) for child in references}

    model, layers = children(0), list[list[bytes]]()
    for name in takewhile(model.__contains__, (f"layer_with_weights-{n}" for n in count())):
        limits.LAYERS.check(len(layers))
        parts = children(model[name])
        parts = children(parts["cell"]) if "cell" in parts else parts
        layers.append([_message(objects[parts[role]][2][0])[3][0] for role in _WEIGHT_ORDER if role in parts])
    return layers


def _table(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not content.endswith(_MAGIC):
        raise ValueError("it does not end as an index does")
    footer = io.BytesIO(content[-_FOOTER_BYTES:])
    _varint(footer), _varint(footer)  # where the filters are, of which there are none
    read = 0
    for _, handle in _block(content, footer):
        for key, value in _block(content, io.BytesIO(handle)):
            limits.ARCHITECTURE_BYTES.check(read := read + len(key) + len(value) + 64)
            yield key, value


def _block(content: bytes, handle: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as the length that it shares with the one before, and the rest."""
    start, size = _varint(handle), _varint(handle)
    if content[start + size]:
        raise ValueError("the index is compressed")
    restarts = int.from_bytes(content[start + size - 4 : start + size], "little")
    entries = content[start : start + size - 4 * (restarts + 1)]
    stream, key = io.BytesIO(entries), b""
    while stream.tell() < len(entries):
        shared, own, length = _varint(stream), _varint(stream), _varint(stream)
        key = key[:shared] + stream.read(own)
        yield key, stream.read(length)


def _message(content: bytes) -> Message:
    stream, fields = io.BytesIO(content), defaultdict(list)
    while stream.tell() < len(content):
        number, wire_type = divmod(_varint(stream), 8)
        value = _varint(stream) if wire_type in (0, 2) else {1: 8, 5: 4}[wire_type]
        fields[number].append(stream.read(value) if wire_type else value)
    return fields


def _varint(stream: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number does not end")
