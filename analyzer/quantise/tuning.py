"""Fine-tuning a pruned graph back towards the float model's outputs, by preconditioned L-BFGS."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.quantise.real import Affine, RealGraph
from fdgen.analyzer.quantise.sensitivity import Sensitivity, input_steps
from fdgen.analyzer.quantise.weights import for_each_row, standardised
from fdgen.analyzer.threads import one_thread

# All are empirical.
_MAX_WORK = 1e9  # rows x columns^3 of a stage that is tuned; a larger one would take too long
_DAMPING = 1e-6  # of each operand's variance; more gives shorter steps where the data shows little
_CONSTANT = 1e-9  # an operand that varies by less than this share of its mean is left to the bias,
_ROUNDINGS = 100  # and so is one that varies by less than so many rounding errors
_CORRECTIONS = 20  # past steps that L-BFGS remembers
_CONVERGED = 1e-6  # the share of the first distortion that a step must remove


@dataclass(frozen=True, eq=False)
class _Preconditioner:
    """Whitened coordinates for one stage in which a unit step in any direction costs about a unit of distortion."""

    stage: Affine
    basis: Array  # (rows, columns, columns)
    mean: Array  # of each operand
    bias_step: Array

    @classmethod
    def of(cls, sensitivity: Sensitivity, index: int, stage: Affine, unit: float) -> "_Preconditioner":
        x, step = sensitivity.operands(stage), np.sqrt(unit / sensitivity.total_gain[index])
        mean, size, covariance = standardised(x, sensitivity.emphasis[index], _DAMPING)
        present = (stage.weights != 0) & ~sensitivity.held(stage)
        present &= size > max(_CONSTANT, _ROUNDINGS * float(np.finfo(x.dtype).eps)) * np.abs(mean) + 2e-30
        whitening = for_each_row(lambda each: np.linalg.inv(np.linalg.cholesky(each)), covariance, present)
        return cls(stage, whitening * (step[:, None] * present / size)[:, None, :], mean, step)

    def moved(self, position: Array) -> Affine:
        change = (position[:, None, :-1] @ self.basis)[:, 0]
        bias = self.stage.bias + self.bias_step * position[:, -1] - change @ self.mean
        return replace(self.stage, weights=self.stage.weights + change, bias=bias)

    def gradient(self, x: Array, by_total: Array) -> Array:
        by_bias = by_total.sum(axis=1)
        by_weights = by_total @ x.T - np.outer(by_bias, self.mean)
        return np.column_stack([(self.basis @ by_weights[:, :, None])[:, :, 0], self.bias_step * by_bias])


def tune(
    sensitivity: Sensitivity, steps: int, is_free: Callable[[Affine], bool] = lambda stage: not stage.loadable
) -> RealGraph:
    """L-BFGS on the biases and the weights that are present, in the stages that are free."""
    from scipy.optimize import minimize  # slow to import, and `verify` never needs it

    graph, inputs = sensitivity.graph, sensitivity.data.codes * input_steps(sensitivity.graph)[:, None]
    unit = sensitivity.metric.value(sensitivity.signals)
    free = {
        index: _Preconditioner.of(sensitivity, index, stage, unit)
        for index, stage in enumerate(graph.ops)
        if unit
        and isinstance(stage, Affine)
        and is_free(stage)
        and stage.weights.size * stage.weights.shape[1] ** 2 <= _MAX_WORK
    }
    if not free:
        return graph
    ends = np.cumsum([each.stage.weights.size + each.stage.width for each in free.values()])

    def at(position: Array) -> RealGraph:
        parts = dict(zip(free, np.split(position, ends)))
        stages = (
            free[i].moved(parts[i].reshape(s.width, -1)) if i in free else s for i, s in enumerate(graph.ops)
        )
        return replace(graph, ops=tuple(stages))

    def objective(position: Array) -> tuple[float, Array]:
        moved = at(position)
        signals = moved.run(inputs, sensitivity.signals.dtype.type)
        distortion, seed = sensitivity.metric.distortion(signals)
        parts: dict[int, Array] = {}

        def note(index: int, x: Array, by_total: Array) -> None:
            if index in free:
                parts[index] = free[index].gradient(x, by_total).ravel()

        moved.gradients(signals, seed, note)
        return distortion / unit, np.concatenate([parts[index] for index in free]) / unit

    limits = {"maxiter": steps, "maxfun": steps + steps // 2, "maxcor": _CORRECTIONS, "ftol": _CONVERGED}
    with one_thread():  # SciPy brings a BLAS of its own
        return at(minimize(objective, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=limits).x)
