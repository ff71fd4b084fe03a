"""Inputs, dense layers, embeddings, and layers that act only in training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fdgen.analyzer.graph.nodes import Node, Tally, ancestors
from fdgen.analyzer.keras.call import Call, Lowering
from fdgen.analyzer.keras.dialects import dtype_name
from fdgen.analyzer.keras.layers.activations import activate
from fdgen.analyzer.reading.declarations import shape_flag


def _input(
    call: Call,
    /,
    batch_shape: Sequence[int | None] | None = None,
    dtype: Any = None,
    shape: Sequence[int] | None = None,
) -> Node:
    """`shape` is the user's declaration, which fills in the axes that the file leaves open."""
    name = call.layer.path
    saved = None if batch_shape is None else tuple(batch_shape[1:])
    if (
        shape
        and saved
        and (len(shape) != len(saved) or any(n not in (None, m) for n, m in zip(saved, shape)))
    ):
        raise call.error(f"is declared with shape {tuple(shape)} but saved with {saved}; make them agree")
    sizes: Any = shape or saved
    if sizes is None or None in sizes:
        flag = shape_flag(name, sizes or [None])
        raise call.error(f"has an axis of unknown length, but a kernel has a fixed size; add {flag}")
    if not all(type(n) is int and n > 0 for n in sizes) or len(sizes) > 8:
        raise call.error(f"has the invalid shape {sizes}; it takes up to 8 positive lengths")
    is_complex = "complex" in dtype_name(dtype) or name in call.b.complex_inputs
    return call.b.input(name, sizes, is_complex, call.b.levels.get(name, 0))


def _dense(call: Call, x: Node, /, units: int, activation: Any = None, use_bias: bool = True) -> Node:
    weights = call.weights((x.shape[-1], units), (units,) if use_bias else None)
    return activate(call, call.affine(x, *weights), activation)


def _complex_dense(call: Call, x: Node, /, units: int, activation: Any = None, use_bias: bool = True) -> Node:
    """Three libraries have a layer of this name. keras-complex differs in its weights and its config."""
    layer = call.layer
    if "init_criterion" in layer.config or any("real_kernel" in name for name in layer.weight_names):
        return activate(call, _dense_on_halves(call, x, units, use_bias), activation)
    if not x.is_complex and not any(
        name.startswith("kernel_r:") for name in layer.weight_names
    ):  # cvnn casts
        _note_complex_inputs(call, x)
    kernel, bias = (x.shape[-1], units), (units,) if use_bias else None
    parts = call.weights(kernel, kernel, bias, bias)
    weights = [re + 1j * im for re, im in zip(parts[0::2], parts[1::2])]
    return activate(call, call.affine(x, *weights), activation)


def _note_complex_inputs(call: Call, x: Node) -> None:
    """TensorFlow 2.0 saves a complex input as float32. One that reaches complex weights unchanged is complex."""
    sources = ancestors([x])
    if all(node.op in ("input", "gather") for node in sources):
        call.b.complex_inputs.update(node.attrs["name"] for node in sources if node.op == "input")


def _dense_on_halves(call: Call, x: Node, units: int, use_bias: bool) -> Node:
    """keras-complex: x conj(W), on tensors that hold the real parts and then the imaginary ones."""
    b, half = call.b, x.shape[-1] // 2
    re, im, *bias = call.weights((half, units), (half, units), (2 * units,) if use_bias else None)
    z = b.complex(b.take(x, np.s_[..., :half]), b.take(x, np.s_[..., half:]))
    y = call.affine(z, re - 1j * im, *(both[:units] + 1j * both[units:] for both in bias))
    return b.concatenate([b.real(y), b.imag(y)])


def _embedding(call: Call, index: Node, /, input_dim: int, output_dim: int) -> Node:
    (table,) = call.weights((input_dim, output_dim))
    source = index
    while (
        source.op == "gather"
        and np.array_equal(np.unique(source.attrs["index"]), np.arange(sum(x.size for x in source.operands)))
        and len(source.operands) == 1
    ):
        source = source.operands[0]
    if source.op != "input" or source.is_complex:
        raise call.error("looks up indices that are computed in the model; feed it from an Input of its own")
    name = source.attrs["name"]
    call.b.levels[name] = min(len(table), call.b.levels.get(name, len(table)))
    return call.b.lookup(index, call.parameter("embeddings", table))


def _noise(call: Call, x: Node, /, stddev: float = 0.0, training: bool = False) -> Node:
    """Marks the channel, whether or not the model keeps its noise on outside training."""
    if not 0 <= stddev < np.inf:
        raise call.error(f"has the noise deviation {stddev}; give a finite one of zero or more")
    with call.b.scope(tally=Tally.FOLDED):
        return call.b.activation(x, "noise", float(stddev))


def _dropout(
    call: Call, x: Node, /, rate: Any = 0, p: Any = 0, noise_shape: Any = None, data_format: Any = None
) -> Node:
    return x


_DROPOUTS = ("Dropout", "AlphaDropout", "GaussianDropout", "SpatialDropout1D", "SpatialDropout2D")
LOWERINGS: dict[str, Lowering] = {
    "InputLayer": _input,
    "Dense": _dense,
    "ComplexDense": _complex_dense,
    "Embedding": _embedding,
    "GaussianNoise": _noise,
    "Identity": lambda call, x, /: x,
    "ActivityRegularization": lambda call, x, /, l1=0, l2=0: x,
    **dict.fromkeys(_DROPOUTS, _dropout),
}
