"""Matrix products."""

from functools import reduce
from math import prod

import numpy as np

from fdgen.analyzer.graph.nodes import Node
from fdgen.analyzer.graph.tensors import reduced
from fdgen.analyzer.onnx.context import Lowering, Op, Tensor
from fdgen.analyzer.onnx.ops.arithmetic import multiply

Labelled = tuple[Tensor, str]  # with a letter for each axis


def _matmul(op: Op, x: Tensor, y: Tensor, /) -> Tensor:
    if len(x.shape) == 1 or len(y.shape) == 1:
        left = op.reshape(x, (1, -1)) if len(x.shape) == 1 else x
        product = _matmul(op, left, op.reshape(y, (-1, 1)) if len(y.shape) == 1 else y)
        added = (-2,) * (len(x.shape) == 1) + (-1,) * (len(y.shape) == 1)
        return op.move(lambda i: i.squeeze(added), product)
    shape = (*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])
    if (matrix := _one_matrix(y)) is not None:
        product = op.b.matmul(op.node(x), op.weights(matrix))
        return op.move(lambda i: np.broadcast_to(i, shape), product, size=prod(shape))
    if _one_matrix(x) is not None:
        return _swapped(op, _matmul(op, _swapped(op, y), _swapped(op, x)))
    if x.shape[-1] != y.shape[-2]:
        raise op.error(f"multiplies matrices of shapes {x.shape} and {y.shape}, which do not match")
    rows = op.move(lambda i: i[..., None, :], x)
    columns = op.move(lambda i: i.swapaxes(-1, -2)[..., None, :, :], y)
    return op.b.sum(op.b.mul(op.weights(rows), op.weights(columns)))


def _one_matrix(x: Tensor) -> Tensor | None:
    """The constant matrix that x is, or is a stack of."""
    if isinstance(x, Node):
        return None
    first = x.reshape(-1, *x.shape[-2:])[0]
    return first if x.ndim == 2 or (x == first).all() else None


def _swapped(op: Op, x: Tensor) -> Tensor:
    return op.move(lambda i: i.swapaxes(-1, -2), x)


def _gemm(
    op: Op,
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    x, y = _swapped(op, x) if transA else x, _swapped(op, y) if transB else y
    product = _matmul(op, x, multiply(op, y, np.asarray(alpha)))
    return product if bias is None else op.b.add(product, op.weights(multiply(op, bias, np.asarray(beta))))


def _einsum(op: Op, /, *xs: Tensor, equation: str) -> Tensor:
    """Operands are multiplied from left to right."""
    terms, arrow, result = equation.replace(" ", "").partition("->")
    operands, dots = [], ""
    for x, letters in zip(xs, terms.split(","), strict=True):
        own = "9876543210"[10 - (len(x.shape) - len(letters) + 3) :] if "..." in letters else ""
        operands.append((x, letters := letters.replace("...", own)))
        dots = max(dots, own, key=len)
        if len(set(letters)) != len(x.shape):
            raise op.error(f"has the equation {equation!r}, which takes a diagonal; write it with other ops")
    if not arrow:
        result = "..." + "".join(sorted(c for c in terms if c.isalpha() and terms.count(c) == 1))
    result = result.replace("...", dots)

    def contract(left: Labelled, number: int) -> Labelled:
        return _contract(
            op, left, operands[number], result + "".join(own for _, own in operands[number + 1 :])
        )

    return _arranged(op, reduce(contract, range(1, len(operands)), operands[0]), result)


def _arranged(op: Op, operand: Labelled, order: str) -> Tensor:
    """With these axes in this order, summed over any others."""
    x, letters = operand
    if spent := [axis for axis, letter in enumerate(letters) if letter not in order]:
        x = reduced(op.b, op.node(x), spent, lambda b, row: b.sum(row), keepdims=False)
    kept = [letter for letter in letters if letter in order]
    return op.transpose(x, [kept.index(letter) for letter in order])


def _contract(op: Op, left: Labelled, right: Labelled, needed: str) -> Labelled:
    """One step of an Einstein sum, as a stack of matrix products."""
    both = [letter for letter in left[1] if letter in right[1]]
    stack, inner = ("".join(c for c in both if (c in needed) == is_needed) for is_needed in (True, False))
    rows, columns = ("".join(c for c in own if c in needed and c not in both) for _, own in (left, right))
    x, y = _arranged(op, left, stack + rows + inner), _arranged(op, right, stack + inner + columns)
    height, width = x.shape[len(stack) : len(stack + rows)], y.shape[len(stack + inner) :]
    x = op.reshape(x, (*x.shape[: len(stack)], prod(height), -1))
    product = _matmul(op, x, op.reshape(y, (*y.shape[: len(stack)], -1, prod(width))))
    return op.reshape(product, (*product.shape[:-2], *height, *width)), stack + rows + columns


LOWERINGS: dict[str, Lowering] = {"Einsum": _einsum, "Gemm": _gemm, "MatMul": _matmul}
