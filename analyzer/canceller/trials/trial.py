"""Scenes joined into one stream, on which fixed-point designs are compared with the float canceller."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdgen.analyzer.arrays import Array, delayed, evenly
from fdgen.analyzer.canceller.trials.scenes import Scene
from fdgen.analyzer.fixed.graph import WORD_MAX, FixedGraph, stack_ports
from fdgen.analyzer.fixed.wiring import WARM_UP
from fdgen.analyzer.fixed.words import real_parts, to_complex, to_words
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.sensitivity import Calibration, precision

_RX_SIGNALS = (2, 3)
_RUN = 128
_ISOLATED = 100.0  # times the squared errors around it
_BLOCK = 1 << 17  # samples run at once


@dataclass(frozen=True, eq=False)
class Trial:
    """Where a scene has no rx, the float model's own estimate of the echo stands in."""

    canceller: Graph | RealGraph  # (tx, rx) -> residual
    delay: int
    scenes: Sequence[Scene]
    counts_clipping: bool = False  # of rx, by an estimate beyond its full scale

    @cached_property
    def tx(self) -> Array:
        tx = np.concatenate([scene.tx for scene in self.scenes])
        return np.pad(tx, (max(0, -self.delay), max(0, self.delay)))

    @cached_property
    def rows(self) -> list[Array]:
        """Of the residual, for each scene."""
        starts = np.cumsum([abs(self.delay), *(len(scene.tx) for scene in self.scenes)])
        return [start + scene.rows for scene, start in zip(self.scenes, starts)]

    @cached_property
    def estimate(self) -> Array:
        return -residual_of(self.canceller, self.tx, 0 * self.tx, self.settling)

    @cached_property
    def settling(self) -> int:
        """See `Wiring.run`. It is tried on silence and on runs from every scene."""
        if isinstance(self.canceller, Graph):
            return 0
        tx = np.append(np.zeros(_RUN), self.tx[evenly(np.arange(len(self.tx)), 16 * _RUN, _RUN)])
        return self.canceller.settling(np.array([tx.real, tx.imag, 0 * tx.real, 0 * tx.real]))

    def residual(self, rx_scale: float) -> Array:
        """The float model's. Without rx it is a count of dither, or two roundings would hide each other."""
        residual = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * len(self.tx)).view(complex) / rx_scale
        for scene, rows in zip(self.scenes, self.rows):
            if scene.rx is not None:
                residual[rows] = scene.rx[scene.rows] - self.estimate[rows]
        return residual

    def compare(self, design: FixedGraph | RealGraph) -> tuple[list[float], list[Array]]:
        """For each scene: the power of the design's error, and what each row gains in power by it."""
        exact, counts = self.residual(design.inputs[1].scale), self._receivable(design.inputs[1].scale)
        fixed = np.where(
            counts, residual_of(design, self.tx, self._rx(exact), self.settling, is_rough=True), exact
        )
        squared, added = np.abs(fixed - exact) ** 2, np.abs(fixed) ** 2 - np.abs(exact) ** 2
        errors = [scene.mean(powers) for scene, powers in zip(self.scenes, self._pooled(squared))]
        return errors, [added[rows] for rows in self.rows]

    def calibration(self, tx_scale: float, rx_scale: float) -> Calibration:
        rows = np.concatenate(self.rows)
        weights = np.concatenate([scene.share * scene.emphasis for scene in self.scenes])
        counts = self._receivable(rx_scale)[rows]
        words = to_words(self.tx, tx_scale), to_words(self._rx(self.residual(rx_scale)), rx_scale)
        return Calibration(
            stack_ports(words),
            rows[counts],
            untouched=frozenset(_RX_SIGNALS),
            sample_weights=weights[counts] / weights[counts].mean(),
            holds_extremes=True,
            settling=self.settling,
        )

    def _pooled(self, squared: Array) -> list[Array]:
        """Each scene's squared errors, with those that stand alone spread over all scenes of its kind.

        At a step in an activation an error is rare but large. It says nothing of the short scene that it hits.
        """
        spikes = np.zeros_like(squared)
        large = np.flatnonzero(squared > _ISOLATED * np.median(squared))
        around = squared.take(large[:, None] + np.r_[-4:0, 1:5], mode="clip")
        alone = large[squared[large] > _ISOLATED * np.median(around, axis=1)]
        spikes[alone] = squared[alone]
        kinds = defaultdict(list)
        for scene, rows in zip(self.scenes, self.rows):
            kinds[scene.title].append(spikes[rows] @ scene.emphasis)
        return [
            squared[rows] - spikes[rows] + np.mean(kinds[scene.title])
            if scene.recording is None
            else squared[rows]
            for scene, rows in zip(self.scenes, self.rows)
        ]

    def _rx(self, residual: Array) -> Array:
        return delayed(self.estimate + residual, min(0, self.delay))

    def _receivable(self, rx_scale: float) -> Array:
        """False where the estimate passes rx's full scale. No echo does, so there the float model has failed."""
        fits = np.maximum(abs(self.estimate.real), abs(self.estimate.imag)) * rx_scale < WORD_MAX
        return fits | self.counts_clipping


def residual_of(
    design: FixedGraph | RealGraph | Graph, tx: Array, rx: Array, settling: int = 0, is_rough: bool = False
) -> Array:
    """In the units of the capture, as are tx and rx. If `is_rough`, single precision may serve a real graph."""
    if isinstance(design, Graph):
        return evaluate(design, tx, rx)[0]
    blocks = []
    for start in range(0, len(tx), _BLOCK):
        early = min(start, design.memory + WARM_UP)
        streams = [x[start - early : start + _BLOCK] for x in (tx, rx)]
        if isinstance(design, RealGraph):
            inputs = stack_ports(list(map(real_parts, streams)))
            signals, scale = (
                design.run(inputs, precision(design, inputs) if is_rough else float, settling),
                1.0,
            )
        else:
            words = [to_words(x, port.scale) for x, port in zip(streams, design.inputs)]
            signals, scale = design.run(stack_ports(words), np.int16, settling), design.outputs[0].scale
        i, q = signals[design.output_signals, early:] / scale
        blocks.append(i + 1j * q)
    return np.concatenate(blocks)


def running_residual(design: FixedGraph, tx: Array, rx: Array) -> Array:
    """As the kernel gives it from a reset. `residual_of` holds an adaptive filter at its calibrated taps."""
    return fixed_residual(design, *(to_words(x, port.scale) for x, port in zip((tx, rx), design.inputs)))


def fixed_residual(design: FixedGraph, tx_words: Array, rx_words: Array) -> Array:
    return to_complex(design.predict(tx_words, rx_words)[0], design.outputs[0].scale)
