"""Random ops. As in Keras, noise adds nothing at inference: it marks the signal that it is added to as a channel."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.graph.nodes import Node, Tally
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor
from fdgen.analyzer.onnx.ops import arithmetic, shapes

_KEEP_NOISE = {*shapes.LOWERINGS, "Gather", "Cast", "CastLike", "Neg"}


@dataclass(frozen=True)
class Noise:
    """A tensor of Gaussian noise with zero mean."""

    deviation: Array


def _normal(
    op: Op,
    /,
    *,
    shape: list[int],
    scale: float = 1.0,
    mean: Literal[0] = 0,
    dtype: int = 1,
    seed: float = 0.0,
) -> Noise:
    op.b.reserve(*shape)
    return Noise(np.full(shape, scale))


def _normal_like(
    op: Op, x: Tensor, /, *, scale: float = 1.0, mean: Literal[0] = 0, dtype: int = 1, seed: float = 0.0
) -> Noise:
    return _normal(op, shape=list(x.shape), scale=scale)


LOWERINGS: dict[str, Lowering] = {"RandomNormal": _normal, "RandomNormalLike": _normal_like}


def lower_noisy(op: Op, kind: str, lowering: Lowering, inputs: list[Any], attributes: dict[str, Any]) -> Any:
    """An op with noise among its inputs. Noise may be moved, scaled and added to a signal."""
    signals = [x for x in inputs if isinstance(x, Node)]
    deviations = [x.deviation for x in inputs if isinstance(x, Noise)]
    plain = [x.deviation if isinstance(x, Noise) else x for x in inputs]
    if kind in ("Shape", "Size", "RandomNormalLike"):
        return lowering(op, *plain, **attributes)
    is_sum = kind in ("Add", "Sub")
    if is_sum and signals and (kind == "Add" or signals[0] is inputs[0]):
        shape = np.broadcast_shapes(signals[0].shape, deviations[0].shape)
        spread = op.b.rearrange(lambda i: np.broadcast_to(i, shape), signals[0])
        return _marked(op, spread, float(np.sqrt(np.mean(deviations[0] ** 2))))
    if is_sum and not signals and all(isinstance(x, Noise) or not x.any() for x in inputs):
        return Noise(np.sqrt(arithmetic.add(op, plain[0] ** 2, plain[1] ** 2)))
    is_scaling = len(deviations) == 1 and (kind == "Mul" or (kind == "Div" and isinstance(inputs[0], Noise)))
    # A factor with fewer values is a level, as from an SNR input. With as many it is a signal under fading.
    if is_scaling and all(len(np.unique(op.b.origins.of(x))) < deviations[0].size for x in signals):
        return Noise(lowering(op, *(np.ones(x.shape) if isinstance(x, Node) else x for x in plain)))
    if kind in _KEEP_NOISE and not signals:
        result = lowering(op, *plain, **attributes)
        return tuple(map(Noise, result)) if isinstance(result, tuple) else Noise(result)
    raise op.error(
        "uses random values other than by adding them to a signal; export the model with additive noise alone, "
        "or without its channel and give --channel"
    )


def joined(op: Op, x: Node) -> Node:
    """Where I and Q get their noise apart and are then joined, the channel is marked once, after the join."""
    numbers = op.b.origins.of(x)
    parts = op.b.origins.makers(numbers)
    if len(parts) < 2 or numbers.min() < 0 or any(part.attrs.get("name") != "noise" for part in parts):
        return x
    index = np.searchsorted(np.concatenate([op.b.origins.of(part).ravel() for part in parts]), numbers)
    clean = op.b.rearrange(lambda *_: index, *(part.operands[0] for part in parts))
    return _marked(op, clean, parts[0].attrs["args"][0])


def _marked(op: Op, signal: Node, deviation: float) -> Node:
    with op.b.scope(tally=Tally.FOLDED):
        return op.b.activation(signal, "noise", deviation)
