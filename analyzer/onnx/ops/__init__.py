"""How each ONNX op lowers to graph ops.

A lowering takes the `Op`, then the node's inputs, with None for one left out, then the attributes that it
applies, by name. A `Literal` type lists the values that an attribute may have.
"""

from fdgen.analyzer.onnx.context import Lowering
from fdgen.analyzer.onnx.ops import (
    activations,
    arithmetic,
    constants,
    control,
    convolution,
    indexing,
    linear,
    recurrent,
    reductions,
    shapes,
)

_MODULES = (
    activations,
    arithmetic,
    constants,
    control,
    convolution,
    indexing,
    linear,
    recurrent,
    reductions,
    shapes,
)
LOWERINGS: dict[str, Lowering] = {name: f for module in _MODULES for name, f in module.LOWERINGS.items()}
