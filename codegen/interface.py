"""What a kernel looks like from outside, in every back end."""

from dataclasses import dataclass

from fdgen.analyzer.fixed.adaptation import Adaptation
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.image import FORMAT_VERSION
from fdgen.codegen.registers import OFFSETS, TAPS, RegisterMap
from fdgen.codegen.text import distinct_identifiers


@dataclass(frozen=True)
class Stream:
    name: str
    words: int  # 16-bit words a sample
    scale: float


@dataclass(frozen=True)
class Interface:
    name: str
    inputs: tuple[Stream, ...]
    outputs: tuple[Stream, ...]
    notes: tuple[str, ...] = ()  # our own sentences, for the head of each file
    registers: RegisterMap | None = None  # where coefficients are loadable
    adaptation: Adaptation | None = None
    lanes: int = 1  # samples in each tdata of the hardware, the oldest lowest

    @classmethod
    def of(
        cls,
        name: str,
        graph: FixedGraph,
        notes: tuple[str, ...] = (),
        image_format: int | None = FORMAT_VERSION,
    ) -> "Interface":
        ports = [*graph.inputs, *graph.outputs]
        # `state` and `samples` are the C kernel's other arguments.
        names = distinct_identifiers(["state", "samples", *(port.name for port in ports)], "port")[2:]
        streams = tuple(Stream(n, len(port.signals), port.scale) for n, port in zip(names, ports))
        return cls(
            name,
            streams[: len(graph.inputs)],
            streams[len(graph.inputs) :],
            notes,
            RegisterMap.of(graph, image_format),
            graph.adaptation,
        )

    @property
    def offsets(self) -> dict[str, int]:
        return OFFSETS

    @property
    def swap_words(self) -> int:
        """In each change that the test vectors make at run time: an image, or a control word."""
        return self.registers.count if self.registers else int(self.adaptation is not None)

    @property
    def cfg_bits(self) -> int:
        """Of a word's address on the port `cfg`; 0 if there is no such port."""
        if self.adaptation:
            return (TAPS + self.adaptation.taps.size).bit_length()
        return self.registers.index_bits if self.registers else 0

    @property
    def streams(self) -> tuple[Stream, ...]:
        return self.inputs + self.outputs

    @property
    def is_canceller(self) -> bool:
        shapes = [[(stream.name, stream.words) for stream in side] for side in (self.inputs, self.outputs)]
        return shapes == [[("tx", 2), ("rx", 2)], [("residual", 2)]]
