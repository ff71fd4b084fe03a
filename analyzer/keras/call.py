"""What a layer's lowering works with: a bounded builder, the layer's weights and its axes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph import tensors
from fdgen.analyzer.graph.bounded import BoundedBuilder
from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.keras.architecture import Layer

Axes = int | Sequence[int]
Lowering = Callable[..., Node | list[Node]]  # (call, *tensors, **options)


class ModelBuilder(BoundedBuilder):
    """It keeps what the calls of one model share."""

    def __init__(self) -> None:
        super().__init__()
        self.parameters: dict[tuple[str, str], list[Node]] = defaultdict(list)
        self.levels: dict[str, int] = {}  # of the inputs that turn out to be indices
        self.complex_inputs: set[str] = set()  # that turn out to be complex, though saved as real
        self.stateful: set[Layer] = set()


@dataclass(frozen=True)
class Call:
    """One use of one layer."""

    b: ModelBuilder
    layer: Layer
    version: int
    run: Callable[[Layer, Sequence[Node]], list[Node]]  # lowers a layer that this one holds

    def error(self, complaint: str) -> InputError:
        return InputError(f"layer {self.layer.path!r} {complaint}")

    def weights(self, *shapes: Sequence[int] | None) -> list[Array]:
        """The layer's arrays, which must have these shapes. None is an array that it was built without."""
        expected = [tuple(shape) for shape in shapes if shape is not None]
        stored = [array.shape for array in self.layer.weights]
        if stored != expected:
            raise self.error(
                f"needs weights of shapes {expected} but the file holds {stored}; "
                "use the weights that were saved from this model"
            )
        return self.layer.weights

    def parameter(self, role: str, value: Array) -> Node:
        """One node per learned array, however often and in however many models the layer is used."""
        made = self.b.parameters[self.layer.name, role]
        node = next((node for node in made if np.array_equal(node.attrs["value"], value)), None)
        if node is None:
            made.append(node := self.b.parameter(value))
        return node

    def affine(self, x: Node, kernel: Array, bias: Array | None = None) -> Node:
        if not np.iscomplexobj(kernel):
            self.require_real(x)
        product = self.b.matmul(x, self.parameter("kernel", kernel))
        return product if bias is None else self.b.add(product, self.parameter("bias", bias))

    def axis(self, axis: int, rank: int) -> int:
        """A Keras axis, where 0 is the batch, as an axis of a node's shape."""
        if not 0 < (axis + rank + 1 if axis < 0 else axis) <= rank:
            raise self.error(f"works along axis {axis}; use an axis from 1 to {rank}, since 0 is the batch")
        return axis + rank if axis < 0 else axis - 1

    def axes(self, axes: Axes, x: Node) -> list[int]:
        return sorted(self.axis(axis, len(x.shape)) for axis in ([axes] if isinstance(axes, int) else axes))

    def require_real(self, x: Node) -> None:
        if x.is_complex:
            raise self.error("is real, so Keras drops its input's imaginary part; use ComplexDense")

    def require_rank(self, x: Node, rank: int) -> None:
        if len(x.shape) != rank:
            raise self.error(f"needs an input of {rank} axes besides the batch, not of shape {x.shape}")

    def merged(self, x: Node, axes: Axes) -> Node:
        """x with the given Keras axes joined into one, which comes last."""
        return tensors.merged(self.b, x, self.axes(axes, x))

    def along(self, x: Node, axes: Axes, function: Callable[[Node], Node]) -> Node:
        """Apply a function of the last axis along other axes."""
        return tensors.along(self.b, x, self.axes(axes, x), function)
