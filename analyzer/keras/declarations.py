"""What `--layer` may say of a Keras layer."""

from collections.abc import Mapping

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.keras.architecture import Layer
from fdgen.analyzer.keras.wiring import Arguments
from fdgen.analyzer.reading.declarations import Form, number, parse, shape


def _axes(text: str) -> list[int]:
    return [int(part) for part in text.split("+")]


_FORMS = {
    "l2_normalize": Form("declared l2_normalize", "l2_normalize:scale=4", {"axis": _axes, "scale": number}),
    "mean": Form("declared mean", "mean:axis=1", {"axis": _axes, "keepdims": int}, ("axis",)),
    "sum": Form("declared sum", "sum:axis=1", {"axis": _axes, "keepdims": int}, ("axis",)),
    "noise": Form("GaussianNoise", "noise:stddev=0.5", {"stddev": number}),
    "slice": Form(
        "declared slice",
        "slice:axis=1,start=0,stop=2",
        dict.fromkeys(("axis", "start", "stop", "step", "index"), int),
    ),
    "scale": Form("declared scale", "scale:factor=2", {"factor": number, "offset": number}, ("factor",)),
    "identity": Form("Identity", "identity", {}),
    "input": Form("InputLayer", "input:shape=13x2", {"shape": shape}, ("shape",)),
}
LAMBDA_KINDS = " | ".join(form.example for name, form in _FORMS.items() if name != "input")


def declare(model: Layer, declared: Mapping[str, str]) -> None:
    """Turn each declared layer into what the user says it is."""
    layers = {layer.path: layer for layer in model.walk() if not layer.children}
    for name, text in declared.items():
        if name not in layers:
            raise InputError(
                f"--layer names {name!r}, which is not a layer of the model; "
                f"its layers are {', '.join(map(repr, layers))}"
            )
        layer = layers[name]
        kind, config = parse(name, text, _FORMS)
        if (kind == "InputLayer") != (layer.kind == "InputLayer"):
            raise InputError(
                f"--layer {name!r}: an input, and only an input, is declared as input:shape=13x2"
            )
        layer.kind, layer.config = kind, layer.config | config if kind == "InputLayer" else config
        layer.calls = [Arguments(call.ports) for call in layer.calls]
