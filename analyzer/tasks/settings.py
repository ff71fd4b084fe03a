"""What a task may know of the settings that shape a kernel. `codegen.settings.Settings` provides it."""

from dataclasses import Field
from typing import Any, ClassVar, Protocol

from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.quantise.platform import Platform


class KernelSettings(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def target(self) -> str: ...

    @property
    def retrain(self) -> bool: ...

    @property
    def lanes(self) -> int: ...

    @property
    def adapt(self) -> bool: ...

    @property
    def loadable(self) -> tuple[str, ...]: ...

    @property
    def operating_envelope(self) -> Envelope: ...

    @property
    def platform(self) -> Platform: ...

    def area(self, graph: FixedGraph) -> float:
        """What the search makes small. It is all that a task sees of the hardware."""
