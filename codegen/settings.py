"""The options that shape a kernel, and the hardware that follows from them."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.canceller.model import LINEAR_LAYER
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.unrolling import unrolled
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.ranges import check_range
from fdgen.codegen.c.program import Program
from fdgen.codegen.hardware.adaptive.update import multipliers_for
from fdgen.codegen.hardware.circuit import Circuit
from fdgen.codegen.hardware.devices import DEVICES
from fdgen.codegen.hardware.estimate import estimate, features
from fdgen.codegen.hardware.lower import build_netlist
from fdgen.codegen.hardware.pipeline import DEFAULT_DEPTH, Pipeline
from fdgen.codegen.hardware.products import Resources
from fdgen.codegen.hardware.schedule import Schedule, Workload
from fdgen.codegen.interface import Interface

TARGETS = ("fpga", "asic", "cpu")
FPGAS = tuple(name for name in DEVICES if name != "asic")
MAX_LANES = 16
_ADAPTIVE_DSPS = 8  # by default, for what comes before an adaptive filter, which takes DSP blocks anyway
_REGISTER_AREA = 0.05  # in LUTs: flip-flops come with the LUTs, so they only break near ties


@dataclass(frozen=True)
class Settings:
    target: str = "fpga"
    device: str = "xc7"
    weight_bits: int = 16
    signal_bits: int = 16
    max_dsps: int = 0
    clock: float | None = None  # MHz
    depth: float | None = None  # adders between registers
    retrain: bool = False
    envelope: str = "band"
    drive_margin: float | None = None  # dB
    loadable: tuple[str, ...] = ()  # layers
    headroom: float = 1.0  # bits
    multipliers: int | None = None
    sample_rate: float | None = None  # MS/s
    samples_per_clock: int | None = None
    adapt: bool = False

    def __post_init__(self) -> None:
        for what, value, known in (("target", self.target, TARGETS), ("device", self.device, FPGAS)):
            if value not in known:
                raise InputError(f"there is no {what} {value!r}; choose among {', '.join(known)}")
        for option, bits in (("--weight-bits", self.weight_bits), ("--signal-bits", self.signal_bits)):
            if bits not in range(2, 17):
                raise InputError(f"{option} must be from 2 to 16, not {bits}")
        Envelope.of(self.envelope, self.drive_margin)
        check_range("--clock", self.clock)
        check_range("--depth", self.depth)
        check_range("--max-dsps", self.max_dsps)
        if self.max_dsps and self.target != "fpga":
            raise InputError("--max-dsps takes a count of blocks, and goes with --target fpga")
        check_range("--multipliers", self.multipliers)
        check_range("--sample-rate", self.sample_rate)
        if not 0 <= self.headroom <= 8:
            raise InputError(f"--headroom must be from 0 to 8 bits, not {self.headroom}")
        self._check_lanes()
        if self.adapt and self.platform.dictates_widths:
            raise InputError(
                "an adaptive filter has 16-bit taps and inputs; leave out --weight-bits and --signal-bits"
            )
        if self.max_dsps and (self.platform.folded or (self.loadable and not self.adapt)):
            raise InputError(
                "folded or loadable weights take their DSP blocks from --multipliers; leave out --max-dsps"
            )
        if self.logic_depth < 1:
            family = DEVICES[self.technology]
            fastest = 1000 / (family.adder_ns + family.register_ns)
            raise InputError(
                f"a stage holds at least one adder; give --depth 1 or more, or --clock {fastest:.0f} or less"
            )

    def _check_lanes(self) -> None:
        if self.samples_per_clock not in (None, *range(1, MAX_LANES + 1)):
            raise InputError(
                f"--samples-per-clock must be from 1 to {MAX_LANES}, not {self.samples_per_clock}"
            )
        most = self.samples_per_clock or MAX_LANES
        if self.sample_rate and not (self.clock and self.clock * most >= self.sample_rate):
            raise InputError(
                f"--sample-rate {self.sample_rate:g} needs a --clock of {self.sample_rate / most:g} or more, "
                f"since the kernel takes at most {most} sample(s) a clock"
            )
        if self.multipliers and self.lanes > 1:
            raise InputError(
                "a kernel that takes several samples a clock shares no multipliers; leave out --multipliers"
            )

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> "Settings":
        given: dict[str, Any] = {
            field.name: values[field.name] for field in fields(cls) if field.name in values
        }
        # Format 1 knew no envelope, and kept its budget on the capture alone.
        return replace(cls(**{"envelope": "capture", **given}), loadable=tuple(given["loadable"]))

    @property
    def operating_envelope(self) -> Envelope:
        return Envelope.of(self.envelope, self.drive_margin)

    @property
    def technology(self) -> str:
        return "asic" if self.target == "asic" else self.device

    @property
    def platform(self) -> Platform:
        folded = bool(self.multipliers) or (self.clocks_a_sample or 1) > 1
        return Platform(
            self.target != "cpu",
            self.weight_bits,
            self.signal_bits,
            folded,
            frozenset(self.loadable),
            self.headroom,
            output_filters=frozenset({LINEAR_LAYER}),
            adapts=self.adapt,
        )

    @property
    def lanes(self) -> int:
        """Samples a clock."""
        needed = math.ceil(self.sample_rate / self.clock - 1e-9) if self.clock and self.sample_rate else 1
        return int(self.samples_per_clock or max(needed, 1))

    @property
    def clocks_a_sample(self) -> int | None:
        if not (self.clock and self.sample_rate) or self.lanes > 1:
            return None
        return math.floor(self.clock / self.sample_rate + 1e-9)

    @property
    def uses_dsps(self) -> bool:
        return self.target == "cpu" or self.max_dsps > 0 or self.platform.shares_multipliers

    @property
    def logic_depth(self) -> float:
        if self.depth or not self.clock:
            return self.depth or DEFAULT_DEPTH
        family = DEVICES[self.technology]
        return (1000 / self.clock - family.register_ns) / family.adder_ns

    def clock_for(self, pipeline: Pipeline) -> float:
        """The clock asked for, or else roughly the fastest that the pipeline allows, in MHz."""
        family = DEVICES[self.technology]
        return self.clock or math.floor(1000 / (family.register_ns + family.adder_ns * pipeline.depth))

    def hardware(
        self, graph: FixedGraph, io: Interface | None = None, retimes: bool = True, for_hls: bool = False
    ) -> Circuit:
        """An estimate needs no `io`, which gives the kernel its name and its image format.

        An HLS tool maps sums to LUTs itself, so it gets plain adders.
        """
        platform, is_loadable = self.platform, self.loadable and not self.adapt
        io = replace(io or Interface.of("kernel", graph, image_format=None), lanes=self.lanes)
        graph = unrolled(graph, self.lanes)
        schedule = self._schedule(graph) if platform.folded or is_loadable else None
        dsps = self.max_dsps or _ADAPTIVE_DSPS * self.lanes * (
            self.adapt and self.target == "fpga" and not schedule
        )
        counters = DEVICES[self.technology].counters and not (platform.folded or for_hls)
        resources = Resources(
            platform.hardware or platform.folded, dsps, schedule, counters, self.logic_depth
        )
        pipeline = Pipeline(build_netlist(graph, resources), self.logic_depth, retimes)
        return Circuit(io, pipeline, dsps > 0, self.target == "asic")

    def _schedule(self, graph: FixedGraph) -> Schedule:
        """The shortest interval that the multipliers reach: those given, or else the fewest that keep up."""
        work, law, allowed = Workload(graph, self.platform.folded), graph.adaptation, self.clocks_a_sample

        def needed(interval: int) -> float:
            shared = work.multipliers(interval) if len(work) or not law else 0
            return math.inf if shared is None else shared + (multipliers_for(law, interval) if law else 0)

        longest = max(work.interval(1), law.terms if law else 1)
        if allowed and needed(allowed) == math.inf:
            raise InputError(
                f"a feedback loop takes {work.interval(len(work))} clocks a sample at least; raise --clock"
            )
        most = self.multipliers or (needed(allowed) if allowed else max(1, len(work)))
        if needed(longest) > most:
            raise InputError(f"this adaptive kernel takes at least --multipliers {needed(longest)}")
        interval = 1 + bisect_left(range(1, longest + 1), True, key=lambda n: needed(n) <= most)
        if allowed and interval > allowed:
            raise InputError(
                f"with --multipliers {most} a sample takes {interval} clocks, "
                f"and there are {allowed}; the least that works is --multipliers {needed(allowed)}"
            )
        return work.schedule(interval, self.target == "asic")

    def area(self, graph: FixedGraph) -> float:
        """What the target makes cheap, measured on what would be emitted."""
        if (
            self.platform.folded
        ):  # fewer products mean a shorter interval, or fewer multipliers; then narrow words
            return len(Workload(graph, True)) + float(np.log2(graph.ranges[1] + 1).mean()) / 16
        if self.target == "cpu":
            return Program(graph).work
        one_lane = replace(self, samples_per_clock=1, sample_rate=None, max_dsps=self.max_dsps // self.lanes)
        total = estimate(
            sum(features(one_lane.hardware(graph, retimes=False)).values(), Counter()), self.device
        )
        return total.asic_gates if self.target == "asic" else total.luts + _REGISTER_AREA * total.flip_flops
