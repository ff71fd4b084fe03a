"""Features: the real values that a network takes for each tx sample x.

| name      | value                           |
|-----------|---------------------------------|
| i, q      | the real and the imaginary part |
| abs, absP | abs(x), and its P-th power      |
| cos, sin  | i and q over abs(x)             |
"""

import re
from collections.abc import Sequence

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.nodes import Node

PLAIN = ("i", "q")
PHASE = ("cos", "sin")
MAX_EXPONENT = 15
# Below this share of the RMS the phase features fade to zero, so that 1 / abs(x) fits a word and silence has
# a value. One sample in 65,000 of a Gaussian signal is that faint.
FAINT = 2.0**-8
_ENVELOPE = re.compile(r"abs(\d{1,2}(?:\.\d{1,6})?)?", re.ASCII)


def parse_features(given: str | Sequence[str]) -> tuple[str, ...]:
    """From a list, or from text with commas. Each name comes back in its shortest spelling."""
    texts = given.split(",") if isinstance(given, str) else given
    names = tuple(_canonical(str(text).strip().lower()) for text in texts)
    if not names or len(set(names)) < len(names):
        raise InputError("--features must list each feature once, such as i,q,abs,abs3")
    return names


def feature_nodes(b: Builder, x: Node, names: Sequence[str], level: float) -> Node:
    """The features of one complex sample, as a vector. `level` is the usual RMS of x."""
    parts = b.stack([b.real(x), b.imag(x)])
    energy = b.sum(b.mul(parts, parts))
    phase = b.mul(parts, b.curve(energy, "rsqrt", (FAINT * level) ** 2))

    def feature(name: str) -> Node:
        if name in PLAIN:
            return b.take(parts, PLAIN.index(name))
        if name in PHASE:
            return b.take(phase, PHASE.index(name))
        exponent = float(name.removeprefix("abs") or 1)
        return energy if exponent == 2 else b.curve(energy, "magnitude_power", exponent)

    return b.stack([feature(name) for name in names])


def _canonical(name: str) -> str:
    if name in PLAIN + PHASE:
        return name
    if (match := _ENVELOPE.fullmatch(name)) and 0 < (exponent := float(match[1] or 1)) <= MAX_EXPONENT:
        return "abs" if exponent == 1 else f"abs{exponent:.8g}"
    raise InputError(
        f"there is no feature {name!r}; --features takes i, q, abs, absP for abs(x)^P up to abs{MAX_EXPONENT}, "
        "cos and sin. Compute any other inside the model"
    )
