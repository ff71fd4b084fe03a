"""The options that describe what surrounds a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from fdgen.analyzer.canceller.features import parse_features
from fdgen.analyzer.canceller.layout import Parts
from fdgen.analyzer.canceller.model import MAX_LINEAR_TAPS
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.ranges import check_range

_EXTREME = 1e100  # a power of a capture in counts is large, but its square must stay finite


@dataclass(frozen=True)
class Overrides:
    """What the user already knows. Whatever is None comes from the capture. A list may be text with commas."""

    delay: int | None = None
    dc_offset: complex | None = None
    linear_taps: int | None = None
    layout: Parts | None = None
    newest_first: bool | None = None
    input_scale: float | None = None
    output_scale: float | None = None
    features: str | Sequence[str] | None = None
    feature_means: str | Sequence[float] | None = None
    feature_deviations: str | Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_range("--delay", self.delay)
        for name in ("dc_offset", "input_scale", "output_scale"):
            if (value := getattr(self, name)) is not None:
                check_range(f"--{name.replace('_', '-')}", abs(value))
        if not 0 <= (self.linear_taps or 0) <= MAX_LINEAR_TAPS:
            raise InputError(f"--linear-taps must be from 0 to {MAX_LINEAR_TAPS}, not {self.linear_taps}")
        if self.layout not in (None, *get_args(Parts)):
            raise InputError(f"there is no layout {self.layout!r}; choose among {', '.join(get_args(Parts))}")
        names, standardisation = self.feature_names, self.standardisation
        if names and standardisation and len(standardisation[0]) != len(names):
            raise InputError(
                f"--feature-means and --feature-deviations take a number for each of the {len(names)} features, "
                f"not {len(standardisation[0])}"
            )

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return None if self.features is None else parse_features(self.features)

    @property
    def standardisation(self) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
        """The means and the deviations. Where only one was given, the other changes nothing."""
        means = _numbers("--feature-means", self.feature_means, -_EXTREME)
        deviations = _numbers("--feature-deviations", self.feature_deviations, 1 / _EXTREME)
        if means and deviations and len(means) != len(deviations):
            raise InputError("--feature-means and --feature-deviations must list equally many numbers")
        if not (count := len(means or deviations)):
            return None
        return means or (0.0,) * count, deviations or (1.0,) * count


def _numbers(option: str, given: str | Sequence[float] | None, least: float) -> tuple[float, ...]:
    if given is None:
        return ()
    try:
        numbers = tuple(map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        numbers = ()
    if not numbers or not all(least <= number <= _EXTREME for number in numbers):
        kind = "positive" if least > 0 else "finite"
        raise InputError(f"{option} takes a {kind} number for each feature, with commas between")
    return numbers
