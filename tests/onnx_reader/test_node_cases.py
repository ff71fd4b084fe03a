"""The ONNX project's own test cases, for every op that fdgen reads.

A case's tensors have no batch axis, so each is read as one sample. It runs with its first input varying, with all
of its inputs constant, which is how shape arithmetic folds, and where that is possible with all of them varying.
"""

import re
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case import node as node_cases

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.onnx.batch import one_sample
from fdgen.analyzer.onnx.context import ModelBuilder
from fdgen.analyzer.onnx.files import dtype
from fdgen.analyzer.onnx.support import OLDEST_OPSET, OPS, check_supported
from fdgen.analyzer.onnx.walk import Walk

# ONNX has no case of these alone. Other tests here compare them with ONNX Runtime.
WITHOUT_CASES = {
    "ConcatFromSequence",
    "RandomNormal",
    "RandomNormalLike",
    "SequenceAt",
    "SequenceConstruct",
    "SequenceEmpty",
}
# Cases that are refused however they run
REFUSED = re.compile(
    r"select_last_index|training_(mode|dropout)|dropout_random_old|diagonal|empty_(batch|features|input|set)|peepholes"
    r"|if_opt|loop11|loop16|with_argmax|FLOAT[48]|INT[24]|float[48]|int[24]\b|STRING|string|identity_opt"
    r"|resize_.*(linear|cubic|crop|align_corners|not_larger|not_smaller)|scatter.*(mean|duplicate|reduction|add|mul|max|min)"
)
# Ops whose first input decides shapes or the course of the graph, and so must be constant
ONLY_FOLDED = {"Constant", "ConstantOfShape", "If", "Loop", "Mod", "Range", "SequenceInsert"}
# A kernel has no NaN, infinity, integer division or negative message. ONNX Runtime too differs from the pooling
# case, which counts the padding that ceil_mode adds.
NOT_RUN = re.compile(r"tied_maxima|large_count_include_pad_is_1_ceil_mode_is_True")
NOT_VARIED = re.compile(r"isnan|div_u?int|onehot_(negative_indices|out_of_range)")


@cache
def cases():
    """Importing a module of cases registers them. Only the modules of these ops are loaded, as others are slow."""
    modules = {op.lower() for op in OPS} | {"rangeop"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for path in sorted(Path(node_cases.__file__).parent.glob("*.py")):
            if path.stem.replace("_", "") in modules:
                import_module(f"{node_cases.__name__}.{path.stem}")
    return [case for case in node_cases._NodeTestCases if "expanded" not in case.name]


def to_numpy(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def run(case, varying):
    """The outputs, with the first `varying` inputs as the model's and the rest as constants."""
    model, b = case.model, ModelBuilder()
    model.opset_import[0].version = max(model.opset_import[0].version, OLDEST_OPSET)
    check_supported(model)
    values, arrays = {}, []
    for number, (given, data) in enumerate(zip(model.graph.input, map(to_numpy, case.data_sets[0][0]))):
        if isinstance(data, list):
            values[given.name] = data
            continue
        data = np.asarray(data).astype(dtype(given.type.tensor_type.elem_type))
        values[given.name] = data
        if number < varying and data.size:
            values[given.name] = b.input(given.name, data.shape)
            b.integers |= set() if data.dtype.kind == "f" else {values[given.name]}
            arrays.append(data[None])
    inputs = tuple(x for x in values.values() if isinstance(x, Node))

    def value(y):
        if not isinstance(y, Node):
            return [value(item) for item in y] if isinstance(y, list) else y
        sample = one_sample(Graph(inputs, (y,)), [None] * len(inputs), 1, b.levels)
        return evaluate(sample.graph, *arrays)[0][0]

    return [value(y) for y in Walk(model, b).run(values)]


def compare(case, varying):
    for ours, theirs in zip(run(case, varying), map(to_numpy, case.data_sets[0][1]), strict=True):
        for got, expected in zip(ours, theirs, strict=True) if isinstance(theirs, list) else [(ours, theirs)]:
            assert np.shape(got) == np.shape(expected), case.name
            tolerance = 1e-2 if "bfloat16" in case.name.lower() else 1e-3  # fdgen does not round to 16 bits
            np.testing.assert_allclose(
                got, np.asarray(expected).astype(float), tolerance, 1e-5, err_msg=case.name
            )


@pytest.mark.parametrize("op", sorted(OPS.keys() - WITHOUT_CASES))
def test_an_op_gives_the_recorded_outputs(op):
    passed = 0
    for case in cases():
        if case.model.graph.node[0].op_type != op or NOT_RUN.search(case.name):
            continue
        try:
            compare(case, 0)
        except InputError:
            assert REFUSED.search(case.name), case.name
            continue
        passed += 1
        if op not in ONLY_FOLDED and not NOT_VARIED.search(case.name):
            compare(case, 1)
            try:
                compare(case, len(case.model.graph.input))
            except InputError as error:
                assert re.search("depends? on the model's inputs", str(error)), case.name
    assert passed


def test_the_manual_lists_these_ops_and_no_others():
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    table = page[page.index("## Ops") :].split("\n\n")[1]
    assert set(re.findall(r"`([A-Z]\w+)`", table)) == OPS.keys()
