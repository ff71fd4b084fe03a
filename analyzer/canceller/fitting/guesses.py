"""The usual ways of feeding tx to a network: which features, in which order, and how they were scaled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.canceller.features import PHASE, PLAIN, feature_nodes
from fdgen.analyzer.canceller.fitting.overrides import Overrides
from fdgen.analyzer.canceller.layout import Layout, Parts
from fdgen.analyzer.canceller.model import DEFAULT_TAPS, MAX_LINEAR_TAPS, Canceller
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph

# The search goes on from the best of these, by changing one feature or swapping two.
USUAL_SETS = tuple(
    tuple(names.split(","))
    for names in (
        "i,q",
        "i,q,abs",
        "i,q,abs2",
        "abs,i,q",
        "abs,cos,sin",
        "abs,sin,cos",
        "i,q,abs,abs3",
        "i,q,abs2,abs4",
        "abs,abs3,i,q",
        "i,q,abs,abs2,abs3",
        "i,q,abs,abs3,abs5",
        "i,q,abs2,abs4,abs6",
        "i,q,abs,sin,cos",
        "i,q,abs,cos,sin",
        "i,q,abs,abs3,sin,cos",  # OpenDPD's
        "i,q,abs,abs3,cos,sin",
        "i,q,abs,abs2,abs3,abs4",
        "i,q,abs,abs2,abs3,abs4,abs5",
    )
)
_ENVELOPES = ("abs", *(f"abs{exponent}" for exponent in range(2, 8)))
_STANDARDISATIONS = ("z-score", "0 to 1", "-1 to 1", "peak")
_SAME_SCALE = 0.05


@dataclass(frozen=True)
class Guess:
    layout: Layout  # without its standardisation
    scale: float
    standardisation: str | None = None  # how that follows from the capture, if it does


@dataclass(frozen=True, eq=False)
class Guesses:
    """Those that the network's shape and the user's options allow."""

    network: Graph
    tx: Array  # of the training part
    given: Overrides
    stored: Canceller | None = None  # from the model's file

    def first(self) -> list[Guess]:
        """The plainest come first."""
        return [Guess(layout, *how) for layout in self._layouts() for how in self._scalings(layout)]

    def near(self, guess: Guess) -> Iterator[Guess]:
        """With one envelope or phase feature replaced, or with two features swapped."""
        names = guess.layout.features
        if self.given.features is not None or self.stored or names == PLAIN:
            return
        unused = [name for name in (*_ENVELOPES, *PHASE) if name not in names]
        changes = [{old: new} for old in names if old not in PLAIN for new in unused]
        for change in changes + [{a: b, b: a} for a, b in combinations(names, 2)]:
            changed = tuple(change.get(name, name) for name in names)
            # A wrong power of the envelope may have been made up for by a wrong scale.
            for scale in dict.fromkeys([guess.scale, self.given.input_scale or 1.0]):
                yield replace(guess, layout=replace(guess.layout, features=changed), scale=scale)

    def canceller(self, guess: Guess) -> Canceller:
        """The network with its input, and nothing else yet."""
        layout = guess.layout
        if not set(PHASE).isdisjoint(layout.features):
            layout = replace(layout, level=self._level * abs(guess.scale))
        if guess.standardisation:
            columns = (self._statistics(name, guess.scale)[guess.standardisation] for name in layout.features)
            means, deviations = zip(*columns)
            layout = replace(layout, means=means, deviations=deviations)
        return Canceller(self.network, layout, input_scale=guess.scale)

    def _layouts(self) -> list[Layout]:
        network, given = self.network, self.given
        is_complex = any(node.is_complex for node in network.inputs)
        natural: list[Parts] = ["complex"] if is_complex else ["blocks", "interleaved"]
        means, deviations = given.standardisation or ((), ())
        sets = [given.feature_names] if given.feature_names else USUAL_SETS
        if (known := self.stored and self.stored.layout) and given.feature_names in (None, known.features):
            sets = [known.features]
            means, deviations = given.standardisation or (known.means, known.deviations)
        if not (sets := [names for names in sets if len(means) in (0, len(names))]):
            raise InputError(f"give --features too: no usual set has {len(means)} of them")
        orders = [False, True] if given.newest_first is None else [given.newest_first]
        every = [
            Layout(parts, order, names, means, deviations)
            for names, parts, order in product(sets, [given.layout] if given.layout else natural, orders)
        ]
        layouts = [layout for layout in every if layout.fits(network) and self._suits_shape(layout)]
        windows = [
            Canceller(network, layout).taps for layout in layouts or every[:1]
        ]  # or says why none fits
        if min(windows) > MAX_LINEAR_TAPS:
            raise InputError(
                f"the model spans {max(windows)} taps, and a canceller may have {MAX_LINEAR_TAPS}; "
                "give --inputs if it is none"
            )
        distinct: dict[object, Layout] = {}
        for layout, window in zip(layouts or every, windows):
            if window <= MAX_LINEAR_TAPS:  # a single tap has no order
                distinct.setdefault(layout.features if layout.taps(network) == 1 else layout, layout)
        return list(distinct.values())

    def _suits_shape(self, layout: Layout) -> bool:
        """Features that are only guessed must lie on an axis of their own, if the input has several.

        That is the last, or for blocks the first. A network that keeps its own history takes one tap of them.
        """
        network = self.network
        if layout.features == PLAIN or self.given.features is not None or self.stored:
            return True
        if network.states or network.memory:
            return layout.taps(network) == 1
        axes = [length for length in network.inputs[0].shape if length > 1]
        is_flat = len(network.inputs) > 1 or len(axes) < 2
        return is_flat or len(layout.features) == axes[0 if layout.parts == "blocks" else -1]

    def _scalings(self, layout: Layout) -> list[tuple[float, str | None]]:
        """tx as it is, or normalised in one of the usual ways; or else each feature by itself."""
        scales = [self.given.input_scale or 1.0]
        if self.stored and self.given.input_scale is None and self.stored.input_scale != 1:
            scales.insert(0, self.stored.input_scale)
        for size in self._sizes if self.given.input_scale is None else ():
            if all(abs(size * scale - 1) > _SAME_SCALE for scale in scales):
                scales.append(1 / size)
        kinds = () if layout.means or self.stored or layout.parts == "complex" else _STANDARDISATIONS
        return [*((scale, None) for scale in scales), *((scales[0], kind) for kind in kinds)]

    @cached_property
    def _sizes(self) -> list[float]:
        deviation = float(self.tx.std())
        return [deviation, deviation / 2**0.5, float(np.abs(self.tx).max())]

    @cached_property
    def _level(self) -> float:
        return power(self.tx) ** 0.5

    @cached_property
    def _known(self) -> dict[str, dict[str, tuple[float, float]]]:
        return {}

    def _statistics(self, name: str, scale: float) -> dict[str, tuple[float, float]]:
        """The mean and deviation of one feature under each standardisation. All share one `scale`."""
        if name not in self._known:
            b = Builder()
            x = b.input("x", is_complex=True)
            graph = b.graph([x], [feature_nodes(b, x, [name], self._level * abs(scale))])
            values = evaluate(graph, scale * self.tx)[0]
            low, high = float(values.min()), float(values.max())
            pairs = [
                (float(values.mean()), float(values.std())),
                (low, high - low),
                ((high + low) / 2, (high - low) / 2),
                (0.0, max(high, -low)),
            ]
            self._known[name] = {
                kind: (mean, deviation or 1.0) for kind, (mean, deviation) in zip(_STANDARDISATIONS, pairs)
            }
        return self._known[name]


def filter_taps(canceller: Canceller, given: Overrides) -> int:
    """As many as the network has, unless that is one."""
    if given.linear_taps is not None:
        return given.linear_taps
    return canceller.taps if canceller.taps > 1 else DEFAULT_TAPS
