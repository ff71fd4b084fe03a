"""A canceller as its design stores it: the kernel, the float model, and the capture that it was made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, delayed, power
from fdgen.analyzer.canceller.findings import Arrangement
from fdgen.analyzer.canceller.protocol import Capture, Split, cancellation_db
from fdgen.analyzer.canceller.trials.stimuli import Waveform
from fdgen.analyzer.canceller.trials.trial import fixed_residual
from fdgen.analyzer.canceller.update.evidence import Evidence, Excerpt
from fdgen.analyzer.canceller.update.installed import Installed
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.graph.store import from_arrays
from fdgen.analyzer.quantise.flatten import flatten
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.reloading import recovered, with_values
from fdgen.analyzer.tasks.design import Design
from fdgen.analyzer.tasks.settings import KernelSettings

FLOAT_MODEL, PARTS = "float", "parts"  # among the design's data


@dataclass(frozen=True, eq=False)
class StoredCanceller:
    design: Design
    settings: KernelSettings

    @property
    def name(self) -> str:
        (name,) = self.design.kernels
        return name

    @property
    def kernel(self) -> FixedGraph:
        return self.design.kernels[self.name]

    @property
    def arrangement(self) -> Arrangement:
        return self.design.finding(Arrangement)

    @cached_property
    def float_model(self) -> Graph:
        if FLOAT_MODEL not in self.design.data:
            raise InputError(
                "this folder has format 1 and holds no float model to compare with; run fdgen generate again"
            )
        return from_arrays(self.design.data, FLOAT_MODEL)

    @property
    def received(self) -> Array:
        return self.design.data["received"]

    @property
    def float_residual(self) -> Array:
        return self.design.data["residual"]

    @cached_property
    def fixed_residual(self) -> Array:
        return fixed_residual(self.kernel.frozen, *self.design.stimulus(self.name))

    @cached_property
    def parts(self) -> Split:
        """Of the stored capture. Format 1 cut every capture at 90 % of its length."""
        if (flags := self.design.data.get(PARTS)) is not None:
            return Split(*map(np.flatnonzero, flags))
        steady = np.ones(len(self.received))
        return Capture(steady, steady).split(self.arrangement.taps, self.arrangement.delay)

    @property
    def waveforms(self) -> list[Waveform]:
        """Of the recordings that the kernel was made from."""
        sent, train = (
            to_complex(self.design.stimulus(self.name)[0], self.kernel.inputs[0].scale),
            self.parts.train,
        )
        tx = delayed(sent, max(0, self.arrangement.delay))
        recordings = np.split(train, np.searchsorted(train, self.design.data.get("starts", [0])[1:]))
        return [Waveform.of(tx, rows) for rows in recordings if len(rows)]

    def with_stimulus(self, capture: Capture) -> Design:
        """The same design, whose kernels are to be run on this capture."""
        words = (to_words(x, port.scale) for x, port in zip((capture.tx, capture.rx), self.kernel.inputs))
        stimulus = {f"{self.name}.{n}": x for n, x in enumerate(words)}
        return replace(self.design, data={**self.design.data, **stimulus})

    def flattened(self, model: Graph) -> RealGraph:
        """A float canceller in the stages of the kernel."""
        platform, scales = self.settings.platform, [port.scale for port in self.kernel.inputs]
        return flatten(model, ["residual"], platform, platform.multiplies[0]).scaled(scales, scales[1:])

    def updated_model(self, evidence: Evidence) -> RealGraph:
        """The float model behind an updated image."""
        return with_values(self.flattened(self.float_model), evidence.weights)

    def installed(self, image: FixedGraph, evidence: Evidence | None, is_as_generated: bool) -> Installed:
        """What an update starts from. Without a record of `image`, its float model is read from its integers."""
        found, generated, train = self.arrangement, self.flattened(self.float_model), self.parts.train
        model, record = generated, None
        if evidence:
            model, record = self.updated_model(evidence), evidence.test
        elif is_as_generated:
            words, memory = self.design.stimulus(self.name), found.taps + abs(found.delay)
            record = Excerpt.of(words, self.received, self.float_residual, self.parts.test, memory)
        else:
            model = recovered(generated, image)
        return Installed(
            image,
            model,
            record,
            generated,
            found.taps,
            found.delay,
            self.settings.operating_envelope,
            self.waveforms,
            power(self.received[train]),
            cancellation_db(self.received[train], self.float_residual[train]),
            found.linear_db,
        )
