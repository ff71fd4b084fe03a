"""The first pass of lowering: a step and a range for every signal.

This is Lagrangian rate allocation: each signal minimises `distortion + price * area` by itself. Constraints
then tie some formats together. The constants are empirical; raising one spends bits to saturate less often.
"""

from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import WORD_MAX, Argmax
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.formats import STEPS_PER_NOISE, balanced_step, power_of_two
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.real import Affine, RealGraph
from fdgen.analyzer.quantise.sensitivity import LIMITS, Sensitivity, input_steps

_PEAK_MARGIN = 1.05  # for rounding errors on top of a peak
_CURVE_REACH = 4.0  # times its usual range; a curve's peaks beyond, as a reciprocal's, are safe to cut
_LOOSE_LEVELS = 2**10  # at least, either way, in a signal that depends on loadable weights


@dataclass(frozen=True, eq=False)
class Formats:
    """For each signal of the real graph. Lowering a stage may move a step that is not pinned."""

    step: Array
    limit: Array  # the greatest real value to hold
    pinned: Array

    def pin(self, signals: Array, step: float | Array) -> None:
        self.step[signals], self.pinned[signals] = step, True


def choose_formats(sensitivity: Sensitivity, price: float, platform: Platform) -> Formats:
    graph, limit = sensitivity.graph, _choose_limits(sensitivity, price, platform)
    balanced = np.minimum(balanced_step(sensitivity.gain, price * platform.target.signal_bit_area), limit / 2)
    formats = Formats(np.maximum(balanced, limit / platform.signal_max), limit, np.zeros(len(limit), bool))
    formats.step[: graph.starts[0]] = input_steps(graph)
    _leave_headroom(formats, sensitivity, platform)
    _share_within_stages(formats, graph, platform)
    if platform.target.spares_multipliers:
        _snap_to_powers_of_two(formats, graph, platform)
    _pin_steps(formats, graph, platform)
    return formats


def is_uniform(graph: RealGraph, index: int, platform: Platform) -> bool:
    """Whether a stage's channels share one format. Loadable ones do, because new weights may reorder them."""
    stage = graph.ops[index]
    return isinstance(stage, Affine) and (
        stage.loadable or (platform.target.uniform_loops and index in graph.phases[1])
    )


def _choose_limits(sensitivity: Sensitivity, price: float, platform: Platform) -> Array:
    """Where to saturate: the least sum of clipping, the rounding that a full word forces, and area."""
    finest = sensitivity.peak[:, None] * LIMITS / platform.signal_max
    rounding = sensitivity.gain[:, None] * finest**2 / STEPS_PER_NOISE
    area = np.log2(LIMITS) * platform.target.range_bit_area
    limit = sensitivity.peak * LIMITS[(sensitivity.clipping + rounding + price * area).argmin(axis=1)]
    if not sensitivity.data.holds_extremes:
        return limit
    # A rare peak costs little on average, but ruins the block that it falls in. Hold it if the word has room.
    room = np.minimum(
        platform.signal_max * balanced_step(sensitivity.gain, price),
        np.where(sensitivity.from_curve, _CURVE_REACH * limit, np.inf),
    )
    return np.maximum(limit, np.minimum(_PEAK_MARGIN * sensitivity.peak, room))


def _leave_headroom(formats: Formats, sensitivity: Sensitivity, platform: Platform) -> None:
    """A signal that depends on loadable weights may grow, or come to matter more, when they change."""
    graph, loose = sensitivity.graph, np.zeros(len(formats.step), bool)
    for index, stage in enumerate(graph.ops):
        if (isinstance(stage, Affine) and stage.loadable) or loose[stage.operands[:, SIGNAL]].any():
            made = graph.made_by(index)
            loose[made] = True
            grown = sensitivity.usual_peak[made] * 2**platform.headroom
            formats.limit[made] = np.maximum(formats.limit[made], grown)
            formats.step[made] = np.minimum(formats.step[made], formats.limit[made] / _LOOSE_LEVELS)


def _share_within_stages(formats: Formats, graph: RealGraph, platform: Platform) -> None:
    """A uniform stage takes its widest range and finest step. Every step then grows until its range fits a word."""
    for index in range(len(graph.ops)):
        made = graph.made_by(index)
        if is_uniform(graph, index, platform):
            formats.limit[made], formats.step[made] = formats.limit[made].max(), formats.step[made].min()
        formats.step[made] = np.maximum(formats.step[made], formats.limit[made] / platform.signal_max)


def _snap_to_powers_of_two(formats: Formats, graph: RealGraph, platform: Platform) -> None:
    """Steps that differ by powers of two let a plain sum do with shifts, and take no multiplier."""
    made = slice(graph.starts[0], None)
    scale = _port_scales(graph)[made]
    step, finest = formats.step[made] * scale, formats.limit[made] / platform.signal_max * scale
    formats.step[made] = np.maximum(power_of_two(step), power_of_two(finest, np.ceil)) / scale


def _port_scales(graph: RealGraph) -> Array:
    """For each signal that reaches an output through plain sums alone, that port's scale; for others, 1."""
    scale = np.ones(graph.signal_count)
    for port in graph.outputs:
        scale[list(port.signals)] = port.scale
    for index, stage in reversed(list(enumerate(graph.ops))):
        if isinstance(stage, Affine):
            scale[stage.operands[stage.plain_terms, SIGNAL]] = scale[graph.starts[index]]
    return scale


def _pin_steps(formats: Formats, graph: RealGraph, platform: Platform) -> None:
    """Outputs have their port's step, an argmax's scores share one, as do an adaptive filter's inputs, and feedback
    is read before it is made.
    """
    for port in graph.outputs:
        formats.pin(np.array(port.signals), 1 / port.scale)
        formats.limit[list(port.signals)] = WORD_MAX / port.scale
    for scores in (stage.operands[:, SIGNAL] for stage in graph.ops if isinstance(stage, Argmax)):
        formats.limit[scores] = limit = formats.limit[scores].max()
        formats.pin(scores, max(np.median(formats.step[scores]), limit / platform.signal_max))
    for stage in graph.ops if platform.adapts else ():
        if isinstance(stage, Affine) and stage.loadable:  # complex taps treat I and Q alike
            pair = stage.operands[:, SIGNAL]
            if pair.min() >= graph.starts[0]:
                formats.limit[pair] = limit = formats.limit[pair].max()
                formats.pin(pair, max(formats.step[pair].min(), limit / platform.signal_max))
    formats.pinned[graph.fed_back] = True
