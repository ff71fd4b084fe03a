"""Export models with both PyTorch exporters and with tf2onnx, and compare fdgen with ONNX Runtime on each file.

usage: python benchmarks/onnx_exports.py [torchscript] [dynamo] [tf2onnx]

It needs torch, onnxscript and onnxruntime, and for tf2onnx that package and the train extra. It exits with 1 if a
file is refused or differs.
"""

import contextlib
import io
import logging
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import onnx

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/onnx_reader")]
from onnx_models import check

import fdgen

# The opset and the batch of each export, where None is free
SETTINGS = {"torchscript": [(13, None), (17, 5), (20, 1)], "dynamo": [(20, 1), (23, None)]}
KERAS_MODELS = (
    *(
        "dense",
        "dense_per_step",
        "prelu",
        "conv1d_causal",
        "conv2d",
        "conv_depthwise",
        "pool1d",
        "reshaping1d",
    ),
    *(
        "batch_norm_twice",
        "layer_norm",
        "unit_norm",
        "simple_rnn",
        "rnn_backwards",
        "gru",
        "gru_reset_before",
    ),
    *("lstm", "bidirectional", "merges", "autoencoder", "arithmetic_ops", "shape_ops"),
)


def export_torch(make, path, dynamo, opset, rows):
    import torch
    from torch_models import B

    torch.manual_seed(0)
    model, shapes = make()
    sized = [[rows or 2 if n == B else n for n in shape] for shape in shapes]
    example = tuple(torch.randn(s) if len(s) > 1 else torch.zeros(s, dtype=torch.long) for s in sized)
    names, options = ["x", "h", "c"][: len(shapes)], {}
    if rows is None and dynamo:
        options["dynamic_shapes"] = [{shape.index(B): torch.export.Dim.DYNAMIC} for shape in shapes]
    elif rows is None:
        options["dynamic_axes"] = {name: {shape.index(B): B} for name, shape in zip(names, shapes)}
    torch.onnx.export(
        model.eval(), example, path, dynamo=dynamo, opset_version=opset, input_names=names, **options
    )


def export_keras(name, path):
    import keras
    import tensorflow as tf
    import tf2onnx
    from keras_models import MODELS

    model = MODELS[name](keras)
    inputs = [tf.TensorSpec(x.shape, x.dtype, f"in{n}") for n, x in enumerate(model.inputs)]
    function = tf.function(lambda *xs: model(list(xs) if len(xs) > 1 else xs[0]))
    tf2onnx.convert.from_function(function, inputs, opset=15, output_path=str(path))


def exports(exporter):
    """A name for each, and a function that writes it to a path."""
    if exporter == "tf2onnx":
        return {name: partial(export_keras, name) for name in KERAS_MODELS}
    from torch_models import MODELS

    return {
        f"{name}, opset {opset}, batch {rows or 'free'}": partial(
            export_torch, make, dynamo=exporter == "dynamo", opset=opset, rows=rows
        )
        for opset, rows in SETTINGS[exporter]
        for name, make in MODELS.items()
        if exporter == "dynamo" or name != "complex_dtype"  # TorchScript exports no complex tensors
    }


def silence_noise(path):
    """fdgen's `predict` adds no noise, so ONNX Runtime must add none."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.CopyFrom(onnx.helper.make_node("Sub", [node.input[0]] * 2, node.output))
        elif node.op_type == "RandomNormal":
            node.attribute.append(onnx.helper.make_attribute("scale", 1e-20))
    onnx.save(model, path)


def main(exporters):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    failures = 0
    for exporter in exporters:
        agreed, each = 0, exports(exporter)
        for name, export in each.items():
            with tempfile.TemporaryDirectory() as folder:
                with contextlib.redirect_stdout(io.StringIO()):
                    export(path := Path(folder) / "model.onnx")
                try:
                    states = len(fdgen.load(path).graph.states)
                    assert bool(states) == ("stream" in name), f"{states} states"
                    silence_noise(path)
                    check(path)
                    agreed += 1
                except (AssertionError, fdgen.InputError) as error:
                    print(f"{exporter}: {name}: {error}")
        print(f"{exporter}: {agreed} of {len(each)} exports agree with ONNX Runtime", flush=True)
        failures += len(each) - agreed
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [*SETTINGS, "tf2onnx"]))
