"""Finding the inputs and outputs that carry a model's state from one call to the next."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.nodes import Node, ancestors
from fdgen.analyzer.onnx.context import ModelBuilder
from fdgen.analyzer.onnx.inputs import Input

_STATE_WORD = re.compile(r"[hc][xnt]?\d*|(hidden|state|cell|cache|buf|buffer|memory|mem|carry|history)s?\d*")
_DIRECTIONS = {
    "in",
    "out",
    "input",
    "output",
    "new",
    "next",
    "old",
    "prev",
    "past",
    "present",
    "initial",
    "final",
}


def find_states(
    b: ModelBuilder, inputs: Sequence[Input], nodes: Mapping[str, Node], outputs: Mapping[str, Node]
) -> dict[str, str | None]:
    """For each input that is state, the output that it takes next; None for a recurrent op's that none gives."""
    found: dict[str, str | None] = {
        x.name: _declared(x, nodes, outputs) for x in inputs if x.next_value is not None
    }
    undecided = [x.name for x in inputs if x.name in nodes and not x.is_plain]
    successor = {
        int(before): int(after)
        for first, last in b.carried
        for before, after in zip(b.origins.of(first).flat, b.origins.of(last).flat)
    }

    def is_last_state(given: str, result: str) -> bool:
        expected = [successor.get(int(n)) for n in b.origins.of(nodes[given]).flat] if successor else None
        return expected == b.origins.of(outputs[result]).ravel().tolist()

    def is_likely(given: str, result: str) -> bool:
        is_first = given == next(iter(nodes)) or result == next(iter(outputs))
        return (_is_named(given) and _is_named(result)) or (
            not is_first and _recurs(b, nodes[given], result, outputs)
        )

    # The surest evidence first. Among equals, inputs and outputs pair in their order.
    tests: list[Callable[[str, str], bool]] = [
        is_last_state,
        lambda given, result: _stem(given) == _stem(result) and is_likely(given, result),
        lambda given, result: (
            _stem(given)[:1] == _stem(result)[:1] in ("h", "c") and is_likely(given, result)
        ),
        is_likely,
    ]
    for test in tests:
        for given in undecided:
            free = [
                name
                for name, y in outputs.items()
                if name not in found.values() and y.shape == nodes[given].shape
            ]
            if given not in found and len(found) + 1 < len(nodes):
                fits = [name for name in free if test(given, name)]
                found |= {given: fits[-1 if test is is_last_state else 0]} if fits else {}
    for given in undecided:
        is_open = given not in found and len(found) + 1 < len(nodes)
        if is_open and all(int(n) in successor for n in b.origins.of(nodes[given]).flat):
            found[given] = None
    return found


def _declared(given: Input, nodes: Mapping[str, Node], outputs: Mapping[str, Node]) -> str:
    fitting = [name for name, y in outputs.items() if y.size == nodes[given.name].size]
    if given.next_value is None or given.next_value not in fitting:
        raise InputError(
            f"--layer {given.name!r} takes its next value from {given.next_value!r}, which is no output of its size; "
            f"those are: {', '.join(map(repr, fitting)) or 'none'}"
        )
    return given.next_value


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+\d*|\d+", name.lower()) if word not in _DIRECTIONS]


def _stem(name: str) -> str:
    return "_".join(_words(name))


def _is_named(name: str) -> bool:
    return any(map(_STATE_WORD.fullmatch, _words(name)))


def _recurs(b: ModelBuilder, given: Node, result: str, outputs: Mapping[str, Node]) -> bool:
    """Whether the output is the input shifted along, or is computed from it on the way to another output."""
    numbers = b.origins.of(outputs[result])
    makers = b.origins.makers(numbers)
    if given in makers:
        return not np.array_equal(numbers, b.origins.of(given))
    is_noise = all(node.op == "add" and given in node.operands for node in makers)  # a codec's channel
    others = set(ancestors(y for name, y in outputs.items() if name != result))
    return not is_noise and given in ancestors(makers) and others.issuperset(makers)
