"""The canceller families of the paper, named by specs such as `poly:5` or `cvnn:4-4-4:cardioid`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.canceller.model import Canceller, Layout
from fdgen.analyzer.canceller.structured.hammerstein import untrained_hammerstein
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Graph, Node, Tally
from fdgen.reference_models.polynomial import basis_size, polynomial_network

DEFAULT_TAPS = 13
MAX_TAPS, MAX_WIDTH, MAX_DEPTH, MAX_ORDER = 256, 1024, 16, 15
# The first of each is the paper's choice.
ACTIVATIONS = {
    "ffnn": ("relu", "tanh"),
    "cvnn": ("crelu", "amp_phase", "cardioid", "modrelu", "zrelu"),
    "rnn": ("tanh", "relu"),
}
MODRELU_OFFSET = 0.5  # b of Table I, as in the authors' code
_LAYOUTS = {"ffnn": Layout("blocks"), "rnn": Layout("interleaved")}
_FORM = re.compile(r"(linear|poly|hammerstein|ffnn|cvnn|rnn)(?::(\d{1,6}(?:-\d{1,6})*))?((?::[a-z_-]+)*)")
_EXAMPLES = "linear, poly:5, hammerstein:5, ffnn:18, ffnn:10-10-10, cvnn:7, cvnn:7:cardioid, rnn:20 or rnn:20:stateful"


@dataclass(frozen=True)
class Spec:
    family: str
    sizes: tuple[int, ...] = ()  # hidden widths, or the polynomial's order
    taps: int = DEFAULT_TAPS
    activation: str = ""
    stateful: bool = False  # one recurrent step a sample, instead of `taps` steps over a window
    linear_stage: bool = True

    @property
    def layout(self) -> Layout:
        return _LAYOUTS.get(self.family, Layout("complex"))

    @property
    def is_network(self) -> bool:
        return self.family in ACTIVATIONS

    @property
    def is_complex(self) -> bool:
        return self.layout.parts == "complex"

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of a network, for one sample."""
        steps = 1 if self.stateful else self.taps
        return {"ffnn": (2 * steps,), "cvnn": (steps,), "rnn": (steps, 2)}[self.family]

    @property
    def weight_shapes(self) -> list[list[tuple[int, ...]]]:
        """Per layer of a network, in Keras's order: the kernel, any recurrent kernel, the bias."""
        fan_ins = (self.input_shape[-1], *self.sizes)
        hidden: list[list[tuple[int, ...]]] = [
            [(fan_in, width), *[(width, width)] * (self.family == "rnn"), (width,)]
            for fan_in, width in zip(fan_ins, self.sizes)
        ]
        outputs = 1 if self.is_complex else 2
        return [*hidden, [(fan_ins[-1], outputs), (outputs,)]]

    def resized(self, L: int, W: int = 0, P: int = 0) -> "Spec":  # the paper's letters
        return replace(self, taps=L, sizes=(P or W,) * len(self.sizes))

    def __str__(self) -> str:
        is_usual = self.activation in ("", ACTIVATIONS.get(self.family, [""])[0])
        words = [self.family, "-".join(map(str, self.sizes)), "" if is_usual else self.activation]
        return ":".join(
            filter(None, [*words, "stateful" * self.stateful, "nolinear" * (not self.linear_stage)])
        )


def is_spec(text: str) -> bool:
    """Whether the text is meant as a spec, valid or not."""
    return re.fullmatch(r"(linear|poly|hammerstein|ffnn|cvnn|rnn)(:[^./\\]*)?", text.lower()) is not None


def parse_spec(text: str, taps: int = DEFAULT_TAPS) -> Spec:
    if not (match := _FORM.fullmatch(text.lower())):
        raise InputError(f"{text!r} is not a spec; write one such as {_EXAMPLES}")
    family, words = match[1], match[3].replace("-", "_").split(":")[1:]
    sizes = tuple(map(int, match[2].split("-"))) if match[2] else ()
    if not 1 <= taps <= MAX_TAPS:
        raise InputError(f"--taps must be from 1 to {MAX_TAPS}, not {taps}")
    if family == "linear" and sizes:
        raise InputError("linear takes no size; give its length with --taps")
    if family in ("poly", "hammerstein") and (len(sizes) != 1 or sizes[0] not in range(1, MAX_ORDER + 1, 2)):
        raise InputError(f"a polynomial has one odd order from 1 to {MAX_ORDER}, as in {family}:5")
    activations = ACTIVATIONS.get(family, ())
    if activations and not (1 <= len(sizes) <= MAX_DEPTH and all(1 <= size <= MAX_WIDTH for size in sizes)):
        raise InputError(
            f"{family} takes up to {MAX_DEPTH} widths from 1 to {MAX_WIDTH}, as in {family}:10-10"
        )
    allowed = [*activations, *["nolinear"] * bool(activations), *["stateful"] * (family == "rnn")]
    chosen = [word for word in words if word in activations]
    if len(chosen) > 1 or any(word not in allowed for word in words):
        raise InputError(
            f"{text!r} has an option that {family} lacks, or two activations; it takes: {', '.join(allowed) or 'none'}"
        )
    activation = next(iter([*chosen, *activations]), "")
    return Spec(family, sizes, taps, activation, "stateful" in words, "nolinear" not in words)


def untrained(spec: Spec) -> Canceller:
    """The family's graph with every weight zero, which is enough to cost it."""
    linear = np.zeros(spec.taps, complex) if spec.linear_stage else None
    if spec.family == "linear":
        return Canceller(linear=linear)
    if spec.family == "hammerstein":
        return untrained_hammerstein(spec.sizes[0], spec.taps)
    if spec.family == "poly":
        order = spec.sizes[0]
        return Canceller(
            polynomial_network(order, np.zeros((spec.taps, basis_size(order)), complex)), spec.layout, linear
        )
    dtype = complex if spec.is_complex else float
    zeros = [[np.zeros(shape, dtype) for shape in layer] for layer in spec.weight_shapes]
    return Canceller(network_graph(spec, zeros), spec.layout, linear)


def layer_names(spec: Spec) -> list[str]:
    return [*(f"hidden{number}" for number in range(1, len(spec.sizes) + 1)), "output"]


def network_graph(spec: Spec, weights: Sequence[Sequence[Array]]) -> Graph:
    """The network with these weights, laid out as `spec.weight_shapes` says."""
    b, names = Builder(), layer_names(spec)
    x = window = b.input("window", spec.input_shape, spec.is_complex)
    for name, layer in zip(names, weights[:-1]):
        with b.scope(name):
            if spec.family == "rnn":
                x = _recurrent(b, x, layer, spec)
            else:
                offset = [MODRELU_OFFSET] * (spec.activation == "modrelu")
                x = b.activation(b.dense(x, *layer), spec.activation, *offset)
    with b.scope(names[-1]):
        return b.graph([window], [b.dense(b.take(x, -1) if spec.family == "rnn" else x, *weights[-1])])


def _recurrent(b: Builder, x: Node, layer: Sequence[Array], spec: Spec) -> Node:
    """Equation (2) over every step of x. The paper counts the last step alone."""
    kernel, feedback, bias = map(b.parameter, layer)
    states = [b.state(bias.shape)] if spec.stateful else []
    for step in range(x.shape[0]):
        with b.scope(tally=Tally.PAPER if step == x.shape[0] - 1 else Tally.EXECUTED):
            total = b.add(b.matmul(b.take(x, step), kernel), bias)
            states.append(
                b.activation(
                    b.add(total, b.matmul(states[-1], feedback)) if states else total, spec.activation
                )
            )
    if spec.stateful:
        b.update(states[0], states[-1])
    return b.stack(states[-x.shape[0] :])
