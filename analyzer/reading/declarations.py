"""The user's word on what a model file leaves out: `--layer NAME=KIND:key=value,...`."""

import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fdgen.analyzer.errors import InputError


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def shape(text: str) -> list[int]:
    return [int(part) for part in text.split("x")]


@dataclass(frozen=True)
class Form:
    kind: str  # of the layer that it becomes
    example: str
    keys: Mapping[str, Callable[[str], Any]]
    required: tuple[str, ...] = ()


def parse(name: str, text: str, forms: Mapping[str, Form]) -> tuple[str, dict[str, Any]]:
    """The kind and the options that a declaration states."""
    word, _, settings = text.partition(":")
    if word not in forms:
        examples = " | ".join(form.example for form in forms.values())
        raise InputError(f"--layer {name!r} has the unknown kind {word!r}; use one of {examples}")
    form = forms[word]
    misread = InputError(
        f"--layer {name!r} has missing or invalid options in {text!r}; write it like {form.example} "
        f"(options: {', '.join(form.keys) or 'none'})"
    )
    try:
        pairs = [setting.split("=") for setting in settings.split(",") if setting]
        config = {key.strip(): form.keys[key.strip()](value) for key, value in pairs}
    except (KeyError, ValueError) as error:
        raise misread from error
    if len(config) != len(pairs) or not config.keys() >= set(form.required):
        raise misread
    return form.kind, config


def shape_flag(name: str, sizes: Sequence[int | None]) -> str:
    """The option that fixes an input's open axes, for a message."""
    option = "=input:shape=" + "x".join(str(n or "LENGTH") for n in sizes)
    return "--layer " + shlex.quote((name if name.isprintable() else "NAME") + option)
