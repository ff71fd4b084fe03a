"""The address map of the port that loads coefficients, or controls adaptation. Addresses count 32-bit words."""

from dataclasses import dataclass

from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.image import Section, layout_id, sections

CONTROL, LAYOUT, COUNT, COEFFICIENTS = 0, 1, 2, 4
STATUS, TAPS = 3, 4  # an adaptive kernel has these, CONTROL and COUNT
OFFSETS = {
    "CONTROL": CONTROL,
    "LAYOUT": LAYOUT,
    "COUNT": COUNT,
    "COEFFICIENTS": COEFFICIENTS,
    "STATUS": STATUS,
    "TAPS": TAPS,
}


@dataclass(frozen=True)
class RegisterMap:
    sections: list[Section]
    layout: int

    @classmethod
    def of(cls, graph: FixedGraph, image_format: int | None) -> "RegisterMap | None":
        """With no `image_format` the layout's checksum, which is slow to work out, is left at zero."""
        if graph.adaptation or not (parts := sections(graph)):
            return None
        return cls(parts, layout_id(graph, image_format) if image_format else 0)

    @property
    def count(self) -> int:
        return self.sections[-1].start + self.sections[-1].count

    @property
    def index_bits(self) -> int:
        return (COEFFICIENTS + self.count).bit_length()

    @property
    def offsets(self) -> dict[str, int]:
        return OFFSETS
