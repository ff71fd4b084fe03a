"""fdgen: from a trained radio model to verified fixed-point kernels. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fdgen.analyzer.collector import collector_paused
from fdgen.analyzer.errors import FdgenError, InputError, UnreachableError

if TYPE_CHECKING:
    from fdgen.api.costing import cost as cost
    from fdgen.api.demonstration import demo as demo
    from fdgen.api.exploring import explore as explore
    from fdgen.api.generating import generate as generate
    from fdgen.api.models import load as load
    from fdgen.api.reproducing import reproduce as reproduce
    from fdgen.api.running import run as run
    from fdgen.api.synthesising import synth as synth
    from fdgen.api.training import train as train
    from fdgen.api.updating import update as update
    from fdgen.api.verifying import verify as verify
    from fdgen.codegen.c.kernel import Kernel as Kernel

# Imported on first use, so that each command loads only the libraries that it needs.
_HOMES = {
    "Kernel": "codegen.c.kernel",
    "cost": "api.costing",
    "demo": "api.demonstration",
    "explore": "api.exploring",
    "generate": "api.generating",
    "load": "api.models",
    "reproduce": "api.reproducing",
    "run": "api.running",
    "synth": "api.synthesising",
    "train": "api.training",
    "update": "api.updating",
    "verify": "api.verifying",
}
__all__ = ["FdgenError", "InputError", "UnreachableError"]
__all__ += list(_HOMES)


@collector_paused()
def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fdgen' has no attribute {name!r}")
    return getattr(import_module(f"fdgen.{_HOMES[name]}"), name)
