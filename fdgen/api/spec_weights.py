"""A spec such as `ffnn:18` as the architecture of weights that were saved without one."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.keras.bare_weights import read_bare_weights
from fdgen.analyzer.reading.declarations import Form, parse, shape
from fdgen.reference_models.specs import DEFAULT_TAPS, Spec, layer_names, network_graph, parse_spec

_WINDOW = "window"  # the input of a spec's network
_FORMS = {"input": Form("input", "input:shape=13x2", {"shape": shape}, ("shape",))}
_SHOWN_LAYERS = 6


def spec_network(
    text: str, path: Path, declared: Mapping[str, str], taps: int | None = None
) -> tuple[Spec, Network]:
    """The weights give the number of taps, except those of a recurrent network, whose input may be declared."""
    spec = parse_spec(text)
    if not spec.is_network:
        raise InputError(f"--weights-file goes with a network's spec, such as ffnn:18, and not with {spec}")
    if not spec.linear_stage:
        raise InputError("with --weights-file, leave out :nolinear and give --linear-taps 0")
    if declared.keys() - {_WINDOW}:
        raise InputError(
            f"with a spec, --layer gives only the input's shape, as in {_WINDOW}=input:shape=13x2"
        )
    stored = read_bare_weights(path)
    layers = _joined(spec, stored)
    window = tuple(parse(_WINDOW, declared[_WINDOW], _FORMS)[1]["shape"]) if declared else None
    if taps is None:
        fan_in = layers[0][0].shape[:1] if layers and layers[0] and spec.family != "rnn" else ()
        length = (window or fan_in or [0])[0]
        taps = length // (2 if spec.family == "ffnn" else 1) or DEFAULT_TAPS
    spec = parse_spec(text, taps)
    if window not in (None, spec.input_shape):
        raise InputError(f"{spec} takes a window of shape {spec.input_shape}, not {window}; correct --layer")
    if [[array.shape for array in layer] for layer in layers] != spec.weight_shapes:
        held = [[array.shape for array in layer] for layer in stored]
        raise InputError(
            f"{spec} needs weights of shapes {spec.weight_shapes}, but {path} holds {held[:_SHOWN_LAYERS]}"
            f"{' and more' * (len(held) > _SHOWN_LAYERS)}; give the spec that it was trained with, or the "
            "architecture from model.to_json()"
        )
    graph = network_graph(spec, layers)
    outputs = {node.layer: node for node in graph.nodes}
    return spec, Network(graph, (layer_names(spec)[-1],), outputs)


def _joined(spec: Spec, layers: list[list[Array]]) -> list[list[Array]]:
    """Real and imaginary parts become complex arrays, and a head for I and a head for Q become one layer."""
    if spec.is_complex:
        are_parts = all(len(x) == 4 and x[0].shape == x[1].shape and x[2].shape == x[3].shape for x in layers)
        return [[x[0] + 1j * x[1], x[2] + 1j * x[3]] for x in layers] if are_parts else []
    heads = [[(spec.sizes[-1], 1), (1,)]] * 2
    if [[array.shape for array in layer] for layer in layers[len(spec.sizes) :]] == heads:
        return [*layers[:-2], [np.concatenate(pair, -1) for pair in zip(*layers[-2:])]]
    return layers
