"""Test vectors: real inputs, then inputs meant to break a kernel, with the reference's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.adaptation import OCTAVES, Control
from fdgen.analyzer.fixed.graph import WORD_MAX, WORD_MIN, FixedGraph
from fdgen.analyzer.fixed.image import image_of, limits, with_image


@dataclass(frozen=True, eq=False)
class Vectors:
    words: Array  # a row per sample: the inputs, then the expected outputs
    parts: tuple[tuple[str, int], ...]  # what the samples are, and how many of each
    swaps: tuple[tuple[int, Array], ...] = ()  # images or control words, and the sample from which each holds

    def __len__(self) -> int:
        return len(self.words)

    def text(self) -> bytes:
        """The number of samples, then a line of hexadecimal words for each. Then the same for any swaps."""
        digits = np.frombuffer(self.words.astype(">u2").tobytes().hex().encode(), np.uint8).reshape(
            len(self), -1, 4
        )
        gaps = np.full((*digits.shape[:2], 1), ord(" "), np.uint8)
        gaps[:, -1] = ord("\n")
        lines = (
            [[len(self.swaps)], *([sample, *(image % 2**32)] for sample, image in self.swaps)]
            if self.swaps
            else []
        )
        tail = "".join(" ".join(f"{value:x}" for value in line) + "\n" for line in lines)
        return b"%x\n" % len(self) + np.concatenate([digits, gaps], axis=2).tobytes() + tail.encode()

    def describe(self, sample: int) -> str:
        for title, count in self.parts:
            if sample < count:
                return f"sample {sample} of the {title} input"
            sample -= count
        return "a sample past the end"


def make_vectors(
    graph: FixedGraph, real: Sequence[Array], most: int, image: Array | None = None, lanes: int = 1
) -> Vectors:
    """About `most` samples at most, of which a quarter or 3,072 are not real ones.

    A loadable kernel then runs some of each kind again under other coefficients, `image` among them.
    An adaptive one runs on under each of its controls. Every part fills whole beats of `lanes` samples.
    """
    rng = np.random.default_rng(0)
    recorded = np.hstack(real)
    width, count = recorded.shape[1], min(1024, most // 12)
    noise = rng.integers(WORD_MIN, WORD_MAX + 1, (2 * count, width))
    noise[count:] >>= np.repeat(rng.integers(1, 16, count), 16)[:count, None]  # every amplitude, in bursts
    extremes = rng.choice([WORD_MIN, WORD_MAX], (count, width))
    extremes[: count // 8], extremes[count // 8 : count // 4] = WORD_MIN, WORD_MAX
    least = 4 * graph.adaptation.block if graph.adaptation else 0
    parts = {
        "real": recorded[: max(most - 3 * count, graph.history + count, least)],
        "random": noise,
        "full-scale": extremes,
    }
    if graph.history > count // 2:  # the extremes must have time to come out of a long delay
        parts["trailing"] = np.zeros((graph.history, width))

    def whole(rows: Array) -> Array:
        return np.resize(rows, (len(rows) + -len(rows) % lanes, width))

    parts = {title: whole(rows) for title, rows in parts.items()}
    swaps, controls = [], []
    for title, (control, rows) in _episodes(graph, recorded, extremes, most).items():
        controls.append((sum(map(len, parts.values())), control))
        parts[title] = whole(rows)
    for title, values in _images(graph, image, rng).items():
        swaps.append((sum(map(len, parts.values())), values))
        parts[title] = whole(np.concatenate([rows[-count // 6 :] for rows in (recorded, noise, extremes)]))
    inputs = np.concatenate(list(parts.values())).astype(np.int16)
    changed = [(sample, with_image(graph, values)) for sample, values in swaps]
    outputs = graph.predict(inputs, swaps=changed, controls=controls)
    swaps += [(sample, np.array([control.word])) for sample, control in controls]
    return Vectors(
        np.hstack([inputs, *outputs]),
        tuple((title, len(rows)) for title, rows in parts.items()),
        tuple(swaps),
    )


def _episodes(
    graph: FixedGraph, recorded: Array, extremes: Array, most: int
) -> dict[str, tuple[Control, Array]]:
    """Each lasts until its control shows in the residual. The last is long enough for the step to surge."""
    if not (law := graph.adaptation):
        return {}
    short, long = 2 * law.block + law.block // 8, int(np.clip(most // 6, 16 * law.block, 100 * law.block))
    loudest = recorded[np.abs(recorded[:, 0].astype(int)).argmax() :]
    rows = np.resize(np.concatenate([loudest, recorded]), (long, recorded.shape[1]))
    return {
        "greatest-step": (Control(octave=OCTAVES - 1), np.resize(extremes, (short, recorded.shape[1]))),
        "frozen": (Control(freeze=True), rows[:short]),
        "restored, idle": (Control(restore=True), rows[:short] * [0, 0, 1, 1]),
        "changed-channel": (Control(), rows[:, [0, 1, 3, 2]] // [1, 1, -2, 2]),
    }


def _images(graph: FixedGraph, current: Array | None, rng: np.random.Generator) -> dict[str, Array]:
    if graph.adaptation or not len(most := limits(graph)):
        return {}
    own = image_of(graph)
    return {
        "random-image": rng.integers(-most, most) >> rng.integers(0, 6, len(most)),
        "least-image": -most,
        "greatest-image": most - 1,
        "extreme-image": np.where(rng.random(len(most)) < 0.5, -most, most - 1),
        "perturbed-image": np.clip(own + rng.integers(-most, most) // 16, -most, most - 1),
        "stored-image": own if current is None else current,
    }
