"""The part of `fdgen cost` that needs the model quantised."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.tasks.model import Model
from fdgen.api.generating import prepare
from fdgen.codegen.hardware.estimate import TOTALS, summary
from fdgen.codegen.hardware.schedule import Workload
from fdgen.codegen.settings import Settings

_TRADE_OFF = ("dsps", "interval", "busy", "latency", "luts", "flip_flops", "asic_gates")


def hardware_cost(model: Model, options: dict[str, Any]) -> tuple[dict[str, Any], Graph | None]:
    """The estimates, and the whole float model of a canceller, which the capture has completed."""
    job = prepare(model, **options)
    settings = Settings.stored(job.design.settings)
    kernels = {
        name: summary(settings.hardware(graph), settings.device) for name, graph in job.kernels.items()
    }
    for name, graph in job.kernels.items() if settings.platform.folded else ():
        kernels[name]["folding"] = _trade_off(graph, settings)
    totals = {key: sum(figures[key] for figures in kernels.values()) for key in TOTALS}
    totals |= {key: max(figures[key] for figures in kernels.values()) for key in ("latency", "interval")}
    return totals | {"hardware": kernels}, job.completed


def _trade_off(graph: FixedGraph, settings: Settings) -> list[dict[str, Any]]:
    """The same quantised model on each power of two of multipliers, and on the number asked for."""
    powers = {1 << n for n in range(min(len(Workload(graph, True)) + 64 * settings.adapt, 512).bit_length())}
    rows = []
    for count in sorted(powers | {settings.multipliers or 1}) if powers else ():
        with suppress(InputError):  # too few for an adaptive filter
            circuit = replace(settings, multipliers=count, sample_rate=None).hardware(graph)
            figures = summary(circuit, settings.device)
            rows.append({"multipliers": count, **{key: figures[key] for key in _TRADE_OFF}})
    return rows
