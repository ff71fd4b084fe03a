"""The record of a quantised model, as a generated folder stores it."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import FixedGraph

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

FORMAT_VERSION = 3
Finding = TypeVar("Finding", bound="DataclassInstance")


@dataclass(frozen=True, eq=False)
class Design:
    """The quantised model, and all that it takes to check it again."""

    kind: str  # the name of its task
    kernels: Mapping[str, FixedGraph]
    data: Mapping[str, Array]  # real inputs as `KERNEL.PORT_NUMBER`, and whatever else the task stores
    settings: Mapping[str, Any]  # the user's settings, `max_loss`, and the fields of the task's findings
    format: int = FORMAT_VERSION

    @property
    def image_format(self) -> int:
        return min(self.format, 2)

    @property
    def max_loss(self) -> float:
        return self.settings["max_loss"]

    def stimulus(self, name: str) -> list[Array]:
        return [self.data[f"{name}.{port}"] for port in range(len(self.kernels[name].inputs))]

    def finding(self, record: type[Finding]) -> Finding:
        """A dataclass that the task gave to `Job.found`. A field with a default may be missing from older folders."""
        names = (
            field.name
            for field in fields(record)
            if field.name in self.settings or field.default is field.default_factory is MISSING
        )
        return record(**{name: self.settings[name] for name in names})

    def optional_finding(self, record: type[Finding]) -> Finding | None:
        """The same for one that not every design has."""
        return self.finding(record) if fields(record)[0].name in self.settings else None
