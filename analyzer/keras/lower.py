"""Walking a model's layers in order of use, lowering each to graph ops."""

from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.keras import options
from fdgen.analyzer.keras.architecture import MODEL, OP, TF_OP, Layer
from fdgen.analyzer.keras.call import Call, ModelBuilder
from fdgen.analyzer.keras.damage import blaming_model
from fdgen.analyzer.keras.layers import LOWERINGS
from fdgen.analyzer.keras.weights import array_counts
from fdgen.analyzer.keras.wiring import Arguments, Port, leaves


def lower(model: Layer, version: int) -> tuple[Graph, dict[str, Node]]:
    """The model's graph, and the node that each layer first produces."""
    walk = _Walk(version, ModelBuilder())
    graph = walk.graph(model)
    if walk.b.levels or walk.b.complex_inputs:  # only now is it known which inputs are indices, or complex
        walk = _Walk(version, walk.b)
        graph = walk.graph(model)
    return graph, walk.layer_outputs


class _Walk:
    def __init__(self, version: int, earlier: ModelBuilder) -> None:
        self.b = ModelBuilder()
        self.b.levels.update(earlier.levels)
        self.b.complex_inputs.update(earlier.complex_inputs)
        self.version = version
        self.layer_outputs: dict[str, Node] = {}

    def graph(self, model: Layer) -> Graph:
        sources = {layer.name: layer for layer in model.children if layer.kind == "InputLayer"}
        if (
            not model.outputs
            or not model.inputs
            or Counter(p.layer for p in model.inputs) != Counter([*sources])
        ):
            raise InputError(
                "the model's inputs or outputs do not match its layers; save it again from Keras"
            )
        inputs = [self._run(sources[port.layer], [])[0] for port in model.inputs]
        return self.b.graph(inputs, self._model(model, inputs))

    def _model(self, model: Layer, inputs: Sequence[Node]) -> list[Node]:
        layers = {layer.name: layer for layer in model.children}
        if len(layers) != len(model.children):
            raise InputError("two layers of one model have the same name; rename one")
        if len(inputs) != len(model.inputs):
            raise InputError(f"layer {model.path!r} takes {len(model.inputs)} inputs, not {len(inputs)}")
        results = {(port.layer, 0): [x] for port, x in zip(model.inputs, inputs)}
        for port, x in zip(model.inputs, inputs):
            self.layer_outputs.setdefault(layers[port.layer].path, x)

        def value(port: Port) -> Node:
            outputs = results.get((port.layer, port.call), [])
            if port.output not in range(len(outputs)):
                raise InputError(
                    f"the model uses a missing output of {port.layer!r}; save it again from Keras"
                )
            return outputs[port.output]

        for layer, number in self._order(model):
            outputs = results[layer.name, number] = self._call(layer, layer.calls[number].map(value))
            self.layer_outputs.setdefault(layer.path, outputs[0])
        return [value(port) for port in model.outputs]

    def _order(self, model: Layer) -> list[tuple[Layer, int]]:
        calls = {(x.name, number): (x, number) for x in model.children for number in range(len(x.calls))}
        self.b.expect(operations=len(calls))
        needs = {key: [(p.layer, p.call) for p in x.calls[n].ports] for key, (x, n) in calls.items()}
        self.b.spend(operations=sum(map(len, needs.values())) // 4)
        try:
            return [calls[key] for key in TopologicalSorter(needs).static_order() if key in calls]
        except CycleError as error:
            name = error.args[1][0][0]
            raise InputError(
                f"layer {name!r} is in a cycle, feeding its own input; save the model again from Keras"
            ) from error

    def _run(self, layer: Layer, inputs: Sequence[Node]) -> list[Node]:
        return self._call(layer, Arguments(list(inputs)))

    def _call(self, layer: Layer, given: Arguments) -> list[Node]:
        self.b.spend(operations=1)
        if layer.kind == MODEL:
            return self._model(layer, leaves(given.args))
        call = Call(self.b, layer, self.version, self._run)
        if layer.weights and not any(array_counts(layer)):
            raise call.error("has learned weights, which fdgen would lose; rebuild it from supported layers")
        lowering = LOWERINGS[layer.kind]
        args = given.args
        if not layer.kind.startswith((OP, TF_OP)):
            args = [x for x in leaves(args) if x is not None]
            if not all(isinstance(x, Node) for x in args):
                raise call.error("is called on a constant; apply constants with operators, as in x + 1")
        with self.b.scope(layer.path), blaming_model(f"layer {layer.path!r} has invalid inputs or options"):
            return leaves(lowering(call, *args, **options.applied(lowering, layer.config | given.kwargs)))
