"""A quantised model on its way to a folder."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.unrolling import check_unrollable
from fdgen.analyzer.fixed.words import to_words
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.quantise.search import Outcome, quantise
from fdgen.analyzer.quantise.task import Task
from fdgen.analyzer.tasks.design import Design
from fdgen.analyzer.tasks.settings import KernelSettings

log = logging.getLogger("fdgen")


@dataclass
class Job:
    """A task fills it: it quantises each kernel, adds it, and stores what it needs to measure the loss again."""

    kind: str
    settings: KernelSettings
    max_loss: float
    identifiers: Callable[[Iterable[str], str], list[str]]  # legal, distinct names from texts and a fallback
    kernels: dict[str, FixedGraph] = field(default_factory=dict)
    graphs: dict[str, Graph] = field(default_factory=dict)  # the float model of each kernel
    notes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for the head of each kernel's sources
    data: dict[str, Array] = field(default_factory=dict)
    found: list[Any] = field(default_factory=list)  # dataclasses, which `Design.finding` gives back
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # of the kernels that were searched for
    completed: Graph | None = None  # the whole float model, if the file held only a part of it

    @property
    def retrained(self) -> bool:
        return any(outcome.retrained is not None for outcome in self.outcomes.values())

    @property
    def backed_off(self) -> bool:
        return any(outcome.backed_off for outcome in self.outcomes.values())

    @property
    def design(self) -> Design:
        settings = {**asdict(self.settings), "max_loss": self.max_loss}
        for finding in self.found:
            settings |= asdict(finding)
        return Design(self.kind, self.kernels, self.data, settings)

    def make_loadable(self, graph: Graph, names: Sequence[str]) -> None:
        """Those layers, or with none named all that have weights."""
        known = list(dict.fromkeys(node.layer for node in graph.nodes if node.op == "matmul"))
        if (unknown := [name for name in names if name not in known]) or not known:
            lacking = f"no layer {unknown[0]!r}" if names else "no layer"
            raise InputError(
                f"the model has {lacking} with weights; give --loadable one of: {', '.join(known)}"
            )
        self.settings = replace(
            self.settings, loadable=tuple(name for name in known if name in (names or known))
        )

    def quantise(
        self, name: str, task: Task, area: Callable[[FixedGraph], float] | None = None
    ) -> FixedGraph:
        check_unrollable(task.graph, self.settings.lanes)
        log.info("Quantising %s for %s to a budget of %g dB", name, self.settings.target, self.max_loss)
        outcome = self.outcomes[name] = quantise(task, self.settings.platform, area or self.settings.area)
        return outcome.graph

    def add(self, name: str, graph: Graph, kernel: FixedGraph, inputs: Sequence[Array], note: str) -> None:
        """`inputs` are real examples, which verification runs first."""
        self.kernels[name], self.graphs[name], self.notes[name] = kernel, graph, (note,)
        self.data |= {
            f"{name}.{n}": to_words(x, port.scale) for n, (x, port) in enumerate(zip(inputs, kernel.inputs))
        }
