"""Naming, in one message, everything in a model that fdgen cannot lower."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras import options
from fdgen.analyzer.keras.architecture import MODEL, Layer, read_activation_layer
from fdgen.analyzer.keras.declarations import LAMBDA_KINDS
from fdgen.analyzer.keras.layers import LOWERINGS
from fdgen.analyzer.keras.layers.activations import activation_name, is_known_activation
from fdgen.analyzer.reading.damage import printable

_LAMBDA = "Lambda, whose code is never run"


def check_supported(model: Layer, is_theano: bool) -> None:
    layers: dict[str, dict[str, None]] = defaultdict(dict)
    for layer in model.walk():
        for problem in _problems(layer):
            layers[problem][layer.path] = None
        if is_theano and "Conv" in layer.kind:
            layers["convolution trained on Theano"][layer.path] = None
    if not layers:
        return
    listing = "; ".join(f"{problem} ({', '.join(map(repr, paths))})" for problem, paths in layers.items())
    remedies = []
    if lambdas := layers.pop(_LAMBDA, None):
        flags = " ".join(f"--layer {shlex.quote(printable(path) + '=KIND')}" for path in lambdas)
        remedies.append(f"add {flags}, where KIND is one of {LAMBDA_KINDS}")
    if layers:
        remedies.append(
            "rebuild the model without what is unsupported, or declare a layer that has no weights "
            "with --layer NAME=KIND"
        )
    raise InputError(f"unsupported: {printable(listing)}; {'; '.join(remedies)}")


def _problems(layer: Layer) -> Iterator[str]:
    if layer.kind == MODEL:
        keywords = {key: value for call in layer.calls for key, value in call.kwargs.items()}
        yield from (f"option {key} of a nested model" for key in options.refused(lambda call: [], keywords))
        return
    if layer.kind not in LOWERINGS:
        yield _LAMBDA if layer.kind == "Lambda" else layer.kind.removeprefix("custom.")
        return
    for given in [layer.config, *(call.kwargs for call in layer.calls)]:
        yield from (f"option {key} of {layer.kind}" for key in options.refused(LOWERINGS[layer.kind], given))
    for key in ("activation", "recurrent_activation"):
        activation = layer.config.get(key)
        if (name := activation_name(activation)) is None:
            assert activation is not None
            yield from _problems(read_activation_layer(activation, layer.path))
        elif not is_known_activation(name):
            yield f"activation {name}"
