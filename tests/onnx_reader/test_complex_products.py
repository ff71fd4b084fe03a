"""A complex product that is written out in real parts costs 3 + 5, and computes the same."""

import numpy as np
import pytest
from onnx_models import BATCH, Net, check

import fdgen

DENSE = 5 * 3 * 8 + 4 * 3 * 2  # 5 x 3 complex products, and their sums


def parts(net, name="x"):
    x = net.input(name, BATCH, 5, 2)
    return net.Gather(x, 0, axis=2), net.Gather(x, 1, axis=2)


def two_modules(net):
    (re, im), a, b = parts(net), (net.random(5, 3), net.random(3)), (net.random(5, 3), net.random(3))
    return net.Sub(net.Gemm(re, *a), net.Gemm(im, *b)), net.Add(net.Gemm(im, *a), net.Gemm(re, *b))


def conjugate_weights(net):
    (re, im), a, b = parts(net), net.random(5, 3), net.random(5, 3)
    imag = net.Add(net.Neg(net.MatMul(re, b)), net.MatMul(im, a))
    return imag, net.Add(net.MatMul(im, b), net.MatMul(re, a))


def both_parts_through_each_module(net):
    x = net.Transpose(net.input("x", BATCH, 5, 2), perm=[0, 2, 1])
    (rr, ir), (ri, ii) = (net.Split(net.MatMul(x, net.random(5, 3)), [1, 1], axis=1, outputs=2) for _ in "ab")
    return net.Sub(rr, ii), net.Add(ri, ir)


def blocks(net):
    a, b = net.random(5, 3), net.random(5, 3)
    return [net.MatMul(net.Concat(*parts(net), axis=1), np.block([[a, b], [-b, a]]))]


def interleaved(net):
    matrix = np.kron(net.random(5, 3), np.eye(2)) + np.kron(net.random(5, 3), [[0, 1], [-1, 0]])
    return [net.MatMul(net.Flatten(net.input("x", BATCH, 5, 2)), matrix)]


def halves(net):
    """As the dynamo exporter writes a product of complex tensors."""
    x, a, b = net.Concat(*parts(net), axis=1), net.random(5, 3), net.random(5, 3)
    return net.MatMul(x, np.vstack([a, -b])), net.MatMul(x, np.vstack([b, a]))


def convolution(net):
    (re, im), a, b = (net.Unsqueeze(x, [1]) for x in parts(net)), net.random(1, 1, 3), net.random(1, 1, 3)
    return net.Sub(net.Conv(re, a), net.Conv(im, b)), net.Add(net.Conv(re, b), net.Conv(im, a))


def two_signals(net):
    (re, im), (u, v) = parts(net), parts(net, "w")
    return net.Add(net.Mul(re, u), net.Mul(v, im)), net.Sub(net.Mul(u, im), net.Mul(re, v))


def taps(net):
    (re, im), u, v = parts(net), net.random(5), net.random(5)
    return net.Sub(net.Mul(re, u), net.Mul(im, v)), net.Add(net.Mul(v, re), net.Mul(u, im))


def two_products_in_a_row(net):
    first, (re, im), a, b = two_modules(net), parts(net, "w"), net.random(5, 3), net.random(5, 3)
    real = net.Sub(net.Add(first[0], net.MatMul(re, a)), net.MatMul(im, b))
    return real, net.Add(net.Add(first[1], net.MatMul(re, b)), net.MatMul(im, a))


def a_wrong_sign(net):
    (re, im), a, b = parts(net), net.random(5, 3), net.random(5, 3)
    return net.Add(net.MatMul(re, a), net.MatMul(im, b)), net.Add(net.MatMul(im, a), net.MatMul(re, b))


@pytest.mark.parametrize(
    ("build", "multiplications", "flops", "parameters"),
    [
        (two_modules, 45, DENSE + 6, 36),
        (conjugate_weights, 45, DENSE, 30),
        (both_parts_through_each_module, 45, DENSE, 30),
        (blocks, 45, DENSE, 30),
        (interleaved, 45, DENSE, 30),
        (halves, 45, DENSE, 30),
        (convolution, 27, 9 * 8 + 3 * 4, 6),
        (two_signals, 15, 40, 0),
        (taps, 15, 40, 10),
        (two_products_in_a_row, 90, 2 * DENSE + 12, 66),
        (a_wrong_sign, 60, 114, 30),
    ],
)
def test_each_spelling(tmp_path, build, multiplications, flops, parameters):
    net = Net()
    cost = fdgen.cost(check(net.save(tmp_path / "m.onnx", *build(net))))
    assert (cost.multiplications, cost.flops, cost.parameters) == (multiplications, flops, parameters)


def test_the_shared_export_costs_a_complex_layer_and_a_real_one(shared):
    hidden = fdgen.cost("cvnn:7").layers[1]
    assert hidden["name"] == "hidden1"
    assert fdgen.cost(shared / "cases/onnx/complex_pairs.onnx").flops == hidden["flops"] + 2 * 14 * 2
