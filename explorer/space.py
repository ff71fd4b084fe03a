"""What a search tries."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import product

from fdgen.analyzer.canceller.adapting.structure import MAX_TAPS
from fdgen.analyzer.canceller.envelope import Envelope
from fdgen.analyzer.cost.count import count
from fdgen.analyzer.errors import InputError
from fdgen.explorer.sparse import PRICES, Window
from fdgen.explorer.structures import STRUCTURED, Structure
from fdgen.explorer.tasks import SpecTask, StructureTask, Task
from fdgen.explorer.tracking import TrackingTask
from fdgen.reference_models.reproduction.experiments import FULL
from fdgen.reference_models.reproduction.published import POLYNOMIAL_ORDERS
from fdgen.reference_models.specs import ACTIVATIONS, DEFAULT_TAPS, parse_spec, untrained

FAMILIES = (*STRUCTURED, "linear", "poly", *ACTIVATIONS)
_QUICK_NETWORKS = ("ffnn", "cvnn")  # an RNN takes as long to train as all the rest

_STRUCTURES = {
    "flops": (
        Structure("table", mixer=True, terms="cross", neurons=8),
        Structure("table", mixer=True, terms="cross"),
        Structure("table", terms="cross"),
        Structure(mixer=True, terms="cross"),
        Structure(terms="cross"),
        Structure("poly5", mixer=True, terms="memory"),
        Structure("table", mixer=True),
        Structure("poly3", mixer=True),
    ),
    # A product of two signals takes several times the LUTs of a table.
    "luts": (
        Structure("projections4", mixer=True, terms="memory", neurons=8),
        Structure("projections4", mixer=True, terms="cross"),
        Structure("table", mixer=True, terms="cross"),
        Structure(terms="cross"),
        *(Structure(f"projections{count}", mixer) for count in (5, 4, 3) for mixer in (True, False)),
        Structure(mixer=True),
    ),
}
_TRACKING = (
    *(
        Structure(amplifier, mixer=True)
        for amplifier in ("projections4", "table", "poly7", "poly5", "poly3", "")
    ),
    Structure(),
)
_ALL_STRUCTURES = tuple(
    Structure(amplifier, mixer, terms, neurons)
    for amplifier, mixer, (terms, neurons) in product(
        ("", "poly3", "poly5", "poly7", "table", "projections3", "projections4", "projections5"),
        (False, True),
        (("", 0), ("memory", 0), ("cross", 0), ("", 4), ("memory", 8), ("cross", 8), ("cross", 16)),
    )
)
_SPECS = ("rnn:20", "cvnn:7", "ffnn:18", "poly:7", "poly:5", "poly:3", "linear")  # the slowest first
_ALL_SPECS = (
    *(
        f"{family}:{'-'.join([str(width)] * depth)}"
        for family, widths in FULL.widths.items()
        for depth in (1, 3)
        for width in widths
    ),
    *(f"poly:{order}" for order in POLYNOMIAL_ORDERS),
    "linear",
)
_ALL_TAPS = (7, DEFAULT_TAPS, 19)


@dataclass(frozen=True)
class SearchSpace:
    minimize: str = "flops"
    families: tuple[str, ...] | None = None
    full: bool = False
    taps: int | None = None
    seed: int = 0
    envelope: Envelope = field(default_factory=Envelope)  # for which LUTs are priced
    adapt: bool = False

    def __post_init__(self) -> None:
        if self.minimize not in PRICES:
            raise InputError(f"--minimize takes {' or '.join(PRICES)}, not {self.minimize!r}")
        if self.families is not None and (not self.families or set(self.families) - set(FAMILIES)):
            raise InputError(
                f"--families takes some of {','.join(FAMILIES)}, not {','.join(self.families)!r}"
            )
        if self.taps is not None:
            parse_spec("linear", self.taps)
        if self.adapt and (self.families not in (None, ("cascade",)) or self.full):
            raise InputError(
                "--adapt searches the cascades, which alone can track; leave out --families and --full"
            )
        if self.adapt and (self.taps or 0) > MAX_TAPS:
            raise InputError(f"--adapt takes --taps up to {MAX_TAPS}, not {self.taps}")

    @property
    def searched(self) -> tuple[str, ...]:
        if self.families is not None:
            return self.families
        if self.adapt:
            return ("cascade",)
        if self.full:
            return FAMILIES
        return (*STRUCTURED, "linear", "poly", *(_QUICK_NETWORKS if find_spec("tensorflow") else ()))

    def least_cost(self, task: Task) -> int:
        """A task need not run if the ask is met for less than this.

        Only the paper's networks are worth sparing, and only where the user has not asked to see them.
        """
        is_default = self.minimize == "flops" and self.families is None and not self.full
        if is_default and isinstance(task, SpecTask) and task.spec.is_network:
            return count(untrained(task.spec).graph).executed.flops
        return 0

    def tasks(self, window: Window) -> list[Task]:
        if self.adapt:
            spans = [self.taps] if self.taps else dict.fromkeys([DEFAULT_TAPS, min(window.taps, MAX_TAPS)])
            return [TrackingTask(s, taps, self.minimize, self.envelope) for s in _TRACKING for taps in spans]
        structures = dict.fromkeys([*_STRUCTURES[self.minimize], *_ALL_STRUCTURES * self.full])
        lengths = (self.taps,) if self.taps else _ALL_TAPS if self.full else (DEFAULT_TAPS,)
        specs = [parse_spec(text, taps) for text in (_ALL_SPECS if self.full else _SPECS) for taps in lengths]
        seeds = tuple(range(self.seed, self.seed + (FULL.initialisations if self.full else 1)))
        return [
            *(SpecTask(s, seeds if s.is_network else ()) for s in specs if s.family in self.searched),
            *(
                StructureTask(s, window.taps, window.delay, self.minimize, self.seed if s.neurons else 0)
                for s in structures
                if s.family in self.searched
            ),
        ]
