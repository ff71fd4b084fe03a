"""The plain network as a task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.captures import read_array
from fdgen.analyzer.errors import InputError, UnreachableError
from fdgen.analyzer.files import Pathish
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.network.measuring import OutputError, Reach, measure
from fdgen.analyzer.network.task import NetworkTasks
from fdgen.analyzer.tasks.job import Job
from fdgen.analyzer.tasks.protocol import ModelTask, Probe, Request
from fdgen.analyzer.tasks.reporting import Page

DEFAULT_ERROR_DB = -40.0


@dataclass(frozen=True, eq=False)
class NetworkOptions:
    inputs: Sequence[Pathish | Array] | Pathish | Array | None = None  # example rows for each input

    def examples(self) -> list[Array]:
        sources: Sequence[Any] = self.inputs if isinstance(self.inputs, list | tuple) else [self.inputs]
        return [x if isinstance(x, np.ndarray) else read_array(Path(x)) for x in sources]


class NetworkTask(ModelTask[NetworkOptions]):
    kind = "network"
    options = NetworkOptions
    refused_settings = ("retrain", "envelope", "drive_margin", "adapt")

    @classmethod
    def budget(cls, max_loss: float | None) -> float:
        if max_loss is not None and not -200 < max_loss < 0:
            raise InputError(
                "with --inputs, --max-loss is the error relative to the output; give one such as -40"
            )
        return max_loss or DEFAULT_ERROR_DB

    @classmethod
    def fill(cls, job: Job, request: Request[NetworkOptions]) -> None:
        name, inputs, network = request.name, request.options.examples(), request.model.require_network()
        if request.loadable is not None:
            job.make_loadable(network.graph, request.loadable)
        tasks = NetworkTasks(network.graph, network.output_names, inputs, job.max_loss, job.settings.platform)
        design, reach = _roomiest(job, name, tasks)
        exam = tasks.exam(reach)
        note = (
            "Each stream holds a tensor a sample, flattened in row-major order; complex values as I then Q."
        )
        job.add(name, network.graph, design, exam.inputs, note)
        job.data |= {f"output.{n}": y for n, y in enumerate(exam.expected)}
        job.data |= {"row_weights": exam.weights, "row_doubts": exam.doubts}
        if tasks.tail:
            job.found.append(Reach(reach, 1 / tasks.tail.rarity(reach)))
            job.notes[name] += (f"Its ranges hold rows up to {reach:.1f} times the largest example.",)

    def measure(self, probe: Probe) -> OutputError:
        return measure(self.design)

    def page(self) -> Page:
        (name,) = self.design.kernels
        return Page(name)


def _roomiest(job: Job, name: str, tasks: NetworkTasks) -> tuple[FixedGraph, float]:
    """The design with the most room above the examples that the words allow, and that room."""
    *roomy, least = tasks.reaches()
    for reach in roomy:
        with suppress(UnreachableError):
            return job.quantise(name, tasks.task(reach)), reach
    return job.quantise(name, tasks.task(least)), least
