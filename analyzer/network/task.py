"""A model that is neither canceller nor codec, as a task for the quantiser. Its loss is output error in dB."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import WORD_MAX, FixedGraph, stack_ports
from fdgen.analyzer.fixed.words import real_parts, scale_for, to_words
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.network.examples import has_memory, split_examples
from fdgen.analyzer.network.tails import Tail, signed_like
from fdgen.analyzer.quantise.flatten import flatten_as
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import RealGraph
from fdgen.analyzer.quantise.sensitivity import Calibration, calibration_length
from fdgen.analyzer.quantise.task import Task

_ENOUGH_ROWS = 2048
_HEADROOM = 2.0  # of a port's full scale over the examples, at least
_HEAVY = 4.0  # a tail that calls for more room than this is named if the budget is out of reach
_STANDARD_ERRORS = 2.0
_UNSEEN = 3.0  # the rule of three: what none of n rows showed may have a chance of 3 / n


@dataclass(frozen=True, eq=False)
class Exam:
    """Rows and the float model's outputs, from which a design's error is bounded."""

    inputs: list[Array]
    expected: list[Array]
    weights: Array  # a row of them for each way to weigh the rows; the worst way counts
    doubts: Array  # for each way, the standard errors to add

    def words(self, design: FixedGraph) -> list[Array]:
        return [to_words(x, port.scale) for x, port in zip(self.inputs, design.inputs)]

    def error_db(self, design: FixedGraph) -> float:
        return error_db(design, self.words(design), self.expected, self.weights, self.doubts)

    def unrounded_error_db(self, graph: RealGraph) -> float:
        signals = graph.run(stack_ports(list(map(real_parts, self.inputs))), float)
        outputs = [signals[list(port.signals)].T for port in graph.outputs]
        return _worst_db(outputs, self.expected, self.weights, self.doubts)


def error_db(
    design: FixedGraph, words: Sequence[Array], expected: Sequence[Array], weights: Array, doubts: Array
) -> float:
    """Error power over output power, for the worst output and the worst way of weighing the rows."""
    outputs = [got / port.scale for got, port in zip(design.predict(*words), design.outputs)]
    return _worst_db(outputs, expected, weights, doubts)


def _worst_db(outputs: Sequence[Array], expected: Sequence[Array], weights: Array, doubts: Array) -> float:
    figures = []
    for got, want in zip(outputs, expected):
        errors, energies = np.mean((got - want) ** 2, axis=1), np.mean(want**2, axis=1)
        for w, doubt in zip(weights, doubts):
            error, energy = w @ errors, w @ energies or w.sum()
            spread = np.linalg.norm(w * (errors - error / energy * energies))  # by the delta method
            figures.append(ratio_db(error + doubt * spread, energy))
    return max(figures)


class NetworkTasks:
    """A task for each amount of room above the examples."""

    def __init__(
        self,
        graph: Graph,
        output_names: Sequence[str],
        inputs: Sequence[Array],
        max_error: float,
        platform: Platform,
    ) -> None:
        if not all(np.isfinite(x).all() for x in inputs):
            raise InputError("--inputs holds NaN or infinite values; remove those rows")
        if not all(np.isfinite(y).all() for y in evaluate(graph, *inputs)):
            raise InputError("the model gives NaN or infinite values on --inputs; remove those rows")
        inputs = [x.astype(complex if node.is_complex else float) for x, node in zip(inputs, graph.inputs)]
        self.graph, self.max_error, self.examples = graph, max_error, split_examples(graph, inputs)
        self.forms = flatten_as(graph, output_names, platform)
        self._is_index = [bool(node.attrs["levels"]) for node in graph.inputs]
        values = [x for x, is_index in zip(self.examples.inputs, self._is_index) if not is_index]
        self._is_complete = bool(self.examples.held_out.all())
        self.tail = Tail(values) if values and not self._is_complete else None

    def reaches(self) -> list[float]:
        """Multiples of the largest example, the most desirable first."""
        return self.tail.reaches() if self.tail else [1.0]

    def exam(self, reach: float) -> Exam:
        """The held-out rows, all the rows, and the held-out rows with the tail that they may have missed."""
        examples = self.examples
        return self._exam(np.arange(len(examples.counts)), examples.held_out, reach)

    def task(self, reach: float) -> Task:
        """Only the extent of the rows is taken from them all: the rest comes from the training part."""
        examples, rng, is_stream = self.examples, np.random.default_rng(0), has_memory(self.graph)
        rows = np.flatnonzero(examples.training)
        given = np.repeat(rows, examples.counts[rows])
        length = calibration_length(self.forms[0], len(given))
        rows, given = ((x if is_stream else rng.permutation(x))[:length] for x in (rows, given))
        exam, training = self.exam(reach), self._exam(rows, examples.training, reach)
        # It is to foretell the figure on the held-out rows, whose doubt is that of their number.
        training = replace(training, doubts=training.doubts * np.sqrt(len(rows) / examples.held_out.sum()))
        ins, outs = self._scales(exam, training, reach)
        ordinary = self._padded([x[given] for x in examples.inputs])
        is_heavy = self.reaches()[0] > _HEAVY
        return Task(
            tuple(form.scaled(ins, outs) for form in self.forms),
            self._calibration(ordinary, [x[len(rows) :] for x in training.inputs], ins),
            self.max_error,
            allowance=10 ** (self.max_error / 10),
            training_loss=training.error_db,
            held_out_loss=exam.error_db,
            pruning_loss=training.unrounded_error_db,
            remedy="relax the budget"
            + ", or limit the inputs, whose rare large rows take up the range" * is_heavy,
        )

    def _calibration(self, ordinary: list[Array], stretched: list[Array], scales: list[float]) -> Calibration:
        """The stretched rows set the ranges, but weigh too little to outvote the ordinary ones."""
        count, inputs = len(ordinary[0]), [np.concatenate(pair) for pair in zip(ordinary, stretched)]
        outputs = [real_parts(y) for y in evaluate(self.graph, *inputs)]
        energies = [power(y[:count]) or 1.0 for y in outputs]
        weights = np.ones(len(inputs[0]))
        if extra := len(weights) - count:
            growth = max(power(y[count:]) / energy for y, energy in zip(outputs, energies))
            weights[count:] = count / extra / max(growth, len(self.examples.counts) / _UNSEEN)
        return Calibration(
            stack_ports([to_words(x, scale) for x, scale in zip(inputs, scales)]),
            slice(0, len(weights)),
            np.concatenate(
                [np.full(y.shape[1], (e * y.shape[1]) ** -0.5) for y, e in zip(outputs, energies)]
            ),
            sample_weights=weights / weights.mean(),
            holds_extremes=True,
        )

    def _exam(self, rows: Array, judged: Array, reach: float) -> Exam:
        """On the examples `rows`, and after them on stretched copies of those in the mask `judged`."""
        counts, inputs = self.examples.counts[rows], [x[rows] for x in self.examples.inputs]
        own = counts * judged[rows]
        weights, doubts = np.array([own, counts]), [0.0 if self._is_complete else _STANDARD_ERRORS] * 2
        if self.tail:
            values = self.tail.stretched(judged, reach)
            extra, stretched = len(values[0]), iter(values)
            inputs = [
                np.concatenate([x, x[np.arange(extra) % len(x)] if is_index else next(stretched)])
                for x, is_index in zip(inputs, self._is_index)
            ]
            unseen = np.full(extra, _UNSEEN / len(judged) * own.sum() / extra)
            weights, doubts = (
                np.vstack([np.pad(weights, ((0, 0), (0, extra))), np.append(own, unseen)]),
                [*doubts, 0.0],
            )
        expected = [real_parts(y) for y in evaluate(self.graph, *inputs)]
        if not all(np.isfinite(y).all() for y in expected):
            raise InputError(
                f"the model overflows on rows {reach:.2g} times the largest of --inputs, which their tail makes "
                "likely; limit the inputs, and give examples of that"
            )
        return Exam(inputs, expected, weights, np.array(doubts))

    def _scales(self, exam: Exam, training: Exam, reach: float) -> tuple[list[float], list[float]]:
        """Counts a unit at the ports: powers of two, unless the words are too short for the room that is wanted."""
        count, is_tight = len(self.examples.counts), reach < self.reaches()[0]

        def scale(examples: Array, extent: float) -> float:
            peak = max(float(np.abs(real_parts(examples)).max()) * (1 if is_tight else _HEADROOM), extent)
            coarse = scale_for(np.array([peak]), 1.0)
            return coarse * (np.floor(8 * WORD_MAX / peak / coarse) / 8 if is_tight and peak else 1.0)

        def extent(stretched: Array, examples: Array) -> float:
            """Products and reciprocals give an output a heavier tail than the inputs have."""
            own = Tail([examples]) if not self._is_complete else None
            return max(np.abs(stretched).max(), own.extents(min(own.reaches()[0], reach))[0] if own else 0.0)

        extents = iter(self.tail.extents(reach) if self.tail else [0.0] * len(exam.inputs))
        ins = [
            1.0 if index else scale(x[:count], next(extents)) for x, index in zip(exam.inputs, self._is_index)
        ]
        outs = [
            1.0 if node.op == "argmax" else scale(y[:count], extent(np.vstack([y, more]), y[:count]))
            for y, more, node in zip(exam.expected, training.expected, self.graph.outputs)
        ]
        return ins, outs

    def _padded(self, inputs: list[Array]) -> list[Array]:
        """A few rows would leave correlations to chance, so calibrate on noisy and reshuffled copies too."""
        if (extra := _ENOUGH_ROWS - len(inputs[0])) <= 0 or has_memory(self.graph):
            return inputs
        rng, padded = np.random.default_rng(0), []
        picks = rng.integers(len(inputs[0]), size=(3, extra))
        for x, is_index in zip(inputs, self._is_index):
            a, b, c = real_parts(x)[picks]
            if not self._is_complete:
                noisy = a + 0.4 * rng.normal(size=a.shape) * (b - c)
                a = np.where(rng.random(a.shape) < 0.5, a, b) if is_index else noisy
            padded.append(np.concatenate([x, signed_like(x, a)]))
        return padded
