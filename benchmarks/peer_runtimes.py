"""Float runtimes at their best: one thread, inputs prebuilt, the quickest of several fixed batch sizes."""

from itertools import product

import numpy as np
from common import best_seconds

BATCHES = (256, 1024, 4096, 16384, 65536)
_LONGEST_CALL = 0.1  # seconds; a longer call has no overhead left to hide


def tensorflow_rate(function, shape, dtype="float32"):
    """Millions of rows a second through `tf.function`, with XLA or without. None in `shape` is the batch."""
    import tensorflow as tf

    rates = []
    for with_xla, batch in product((False, True), BATCHES[1:]):
        if rates and batch / max(rates) / 1e6 > _LONGEST_CALL and batch > BATCHES[1]:
            continue
        x = tf.cast(tf.random.normal([batch if size is None else size for size in shape]), dtype)
        compiled = tf.function(function, jit_compile=with_xla).get_concrete_function(x)
        rates.append(batch / best_seconds(lambda: compiled(x), 0.2) / 1e6)  # noqa: B023
    return max(rates)


def dense_layers(graph):
    """The weights, bias and ReLU of each layer of a plain dense graph."""
    layers = []
    for node in graph.nodes:
        if node.op == "matmul":
            weights = node.operands[1].attrs["value"].astype(np.float32)
            layers.append([weights, np.zeros(weights.shape[1], np.float32), False])
        elif node.op == "add":
            layers[-1][1] = node.operands[1].attrs["value"].astype(np.float32)
        elif node.op == "activation":
            layers[-1][2] = node.attrs["name"] == "relu"
    return layers


def onnx_rate(layers, decides=False, batch_last=False):
    """Millions of rows a second through ONNX Runtime; if it `decides`, with an argmax at the end.

    Exporters put the batch first. With `batch_last` the matrices are transposed, so that vectors run along it.
    """
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants, name = [], [], "x"
    for n, (weights, bias, has_relu) in enumerate(layers):
        weights, bias = (weights.T.copy(), bias[:, None]) if batch_last else (weights, bias)
        factors = [f"w{n}", name] if batch_last else [name, f"w{n}"]
        constants += [numpy_helper.from_array(weights, f"w{n}"), numpy_helper.from_array(bias, f"b{n}")]
        nodes.append(helper.make_node("Gemm", [*factors, f"b{n}"], [name := f"sum{n}"]))
        if has_relu:
            nodes.append(helper.make_node("Relu", [name], [name := f"relu{n}"]))
    if decides:
        nodes.append(helper.make_node("ArgMax", [name], [name := "index"], axis=int(not batch_last)))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    rates = []
    for batch in BATCHES:
        x = np.random.default_rng(0).normal(size=(batch, len(layers[0][0]))).astype(np.float32)
        x = x.T.copy() if batch_last else x
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)
        result = helper.make_tensor_value_info(
            name, TensorProto.INT64 if decides else TensorProto.FLOAT, None
        )
        graph = helper.make_graph(nodes, "peer", [given], [result], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        bound = session.io_binding()  # no copy and no allocation in each call
        bound.bind_cpu_input("x", x)
        bound.bind_ortvalue_output(
            name, onnxruntime.OrtValue.ortvalue_from_numpy(session.run(None, {"x": x})[0])
        )
        rates.append(batch / best_seconds(lambda: session.run_with_iobinding(bound), 0.2) / 1e6)  # noqa: B023
    return max(rates)
