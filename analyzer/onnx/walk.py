"""Running through an ONNX graph node by node, lowering each to graph ops."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np
import onnx

from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.onnx import noise
from fdgen.analyzer.onnx.context import ModelBuilder, Op
from fdgen.analyzer.onnx.files import all_nodes, blaming_model, to_array
from fdgen.analyzer.onnx.names import layer_name, module_paths
from fdgen.analyzer.onnx.ops.arithmetic import PREDICATES, is_integer
from fdgen.analyzer.onnx.support import OPS, attribute_value
from fdgen.analyzer.reading import limits

Scope = MutableMapping[str, Any]  # tensors by name
_NODE_COST = 1 / 4  # of a graph operation, for a node that folds away
_TYPED_LIKE = {"Where": 1, "OneHot": 2}  # the input whose type the result has, if not the first
_SET_OWN_TYPE = ("Cast", "CastLike", "If", "Loop", "SequenceAt")


class Walk:
    def __init__(self, model: onnx.ModelProto, b: ModelBuilder) -> None:
        self.model, self.b = model, b
        self.layers: dict[str, Node] = {}  # the last tensor that each layer or module computes
        self.aliases: dict[str, Node] = {}  # by the names of nodes and tensors
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._used = {name for node in all_nodes(model) for name in node.input if name}
        self._used |= {output.name for output in model.graph.output}
        self._depth = 0

    def run(self, inputs: Mapping[str, Any]) -> list[Any]:
        """The model's outputs."""
        self.layers |= {name: x for name, x in inputs.items() if isinstance(x, Node)}
        with np.errstate(all="ignore"):  # the builder refuses constants that are not finite
            return self._graph(self.model.graph, inputs, {}, {})

    def _graph(
        self, graph: onnx.GraphProto, inputs: Mapping[str, Any], outer: Scope, passed: Scope
    ) -> list[Any]:
        self.b.spend(operations=_NODE_COST)
        for tensor in graph.initializer if self._depth else ():
            self.b.reserve(*tensor.dims)
        scope = ChainMap(
            {tensor.name: to_array(tensor) for tensor in graph.initializer} | dict(inputs), outer
        )
        return self._nodes(graph.node, scope, passed, [output.name for output in graph.output])

    def _nodes(
        self, nodes: Iterable[onnx.NodeProto], scope: Scope, passed: Scope, outputs: Sequence[str]
    ) -> list[Any]:
        """`passed` holds the attributes of the function that the nodes are in."""
        limits.NESTING.check(self._depth)
        self._depth += 1
        is_top = self._depth == 1
        for node in nodes:
            self.b.spend(operations=_NODE_COST)
            layer = layer_name(node) if is_top else self.b.layer
            with self.b.scope(layer), blaming_model(f"layer {layer!r} has invalid inputs or attributes"):
                results = self._node(node, scope, passed)
            scope.update((name, x) for name, x in zip(node.output, results) if name)
            if is_top and isinstance(results[0], Node):
                self.layers |= dict.fromkeys([*module_paths(node), layer], results[0])
                self.aliases |= {
                    name: x
                    for name, x in [(node.name, results[0]), *zip(node.output, results)]
                    if isinstance(x, Node)
                }
        self._depth -= 1
        return [scope[name] for name in outputs]

    def _node(self, node: onnx.NodeProto, scope: Scope, passed: Scope) -> Sequence[Any]:
        inputs = [scope[name] if name else None for name in node.input]
        attributes = {
            a.name: passed[a.ref_attr_name] if a.ref_attr_name else attribute_value(a)
            for a in node.attribute
            if not a.ref_attr_name or a.ref_attr_name in passed
        }
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            defaults = {a.name: attribute_value(a) for a in function.attribute_proto}
            own = dict.fromkeys(function.input) | dict(zip(function.input, inputs))
            return self._nodes(function.node, own, defaults | attributes, function.output)

        def run(graph: onnx.GraphProto, values: Sequence[Any]) -> list[Any]:
            return self._graph(
                graph, {v.name: x for v, x in zip(graph.input, values, strict=True)}, scope, passed
            )

        op, kind = Op(self.b, len(node.output), run), node.op_type
        is_noisy = any(isinstance(x, noise.Noise) for x in inputs)
        if is_noisy:
            result = noise.lower_noisy(op, kind, OPS[kind], inputs, attributes)
        else:
            result = OPS[kind](op, *inputs, **attributes)
        if kind == "Concat" and isinstance(result, Node):
            result = noise.joined(op, result)
        results = result if isinstance(result, tuple) else (result,)
        if not self._used.isdisjoint(node.output[len(results) :]):
            raise op.error(
                f"uses output {len(results) + 1} of {kind}, which is unsupported; export it without that"
            )
        return [
            _finished(op, kind, inputs, x) if isinstance(x, Node) and not is_noisy else x for x in results
        ]


def _finished(op: Op, kind: str, inputs: list[Any], result: Node) -> Any:
    """Note whether the result's type is an integer, and fold it if it depends on no input."""
    if kind in _SET_OWN_TYPE:
        return result
    like = inputs[_TYPED_LIKE.get(kind, 0)]
    is_whole = (
        kind in PREDICATES or kind == "ArgMax" or is_integer(op, like[0] if isinstance(like, list) else like)
    )
    if all(x is None or isinstance(x, np.ndarray) for x in inputs):
        unused = op.b.input("")
        value = evaluate(Graph((unused,), (result,)), np.zeros(1))[0][0]
        return np.asarray(value).astype(np.int64 if is_whole else float)
    if is_whole and result not in op.b.integers:
        is_input = any(result is x for x in inputs)
        op.b.integers.add(result := op.distinct(result) if is_input else result)
    return result
