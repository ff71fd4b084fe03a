"""Telling a network that is fed the wrong input from one that is merely weak.

On a wrong input a network is some random function of tx, and the best of many such functions always explains
a little of the distortion. A weak network does no better. But training by least squares leaves even a weak
network's output at the right size, in the unit of its target, and those units are few. A random function has
to be scaled to whatever part of it happens to be of use.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdgen.analyzer.arrays import Array, evenly, power, ratio_db
from fdgen.analyzer.canceller.features import PLAIN
from fdgen.analyzer.canceller.fitting.overrides import Overrides
from fdgen.analyzer.canceller.fitting.ridge import tapped_equations
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.errors import UnreachableError
from fdgen.analyzer.fixed.words import real_parts

INPUT_OPTIONS = (
    "--features, --layout, --newest-first, --input-scale, --feature-means, --feature-deviations and --delay"
)
# Shares of the distortion that a memory polynomial removes. These and the tolerances are empirical.
_WEAK, _STRONG = 0.6, 0.9
_UNIT_TOLERANCE = 0.15
_WHOLE_SHARE, _NO_SHARE = 0.99, 1e-9  # of a power: what a whole canceller explains, and what rounding does
_PART_TOLERANCE = 0.4  # between the best scales for a whole canceller's linear and non-linear parts
_POLYNOMIAL_TAPS, _POLYNOMIAL_SAMPLES, _RUN = 48, 16384, 1024
log = logging.getLogger("fdgen")


@dataclass(frozen=True, eq=False)
class Fit:
    """A whole canceller, and what speaks for it."""

    canceller: Canceller
    left: float  # the power of its residual on the training part
    merit: float  # in dB, for ranking
    is_usual: bool  # neither its input nor its way of training had to be fitted
    is_to_scale: bool  # its output scale is one that training leaves


def is_usual_unit(scale: float, target: Array, input_scale: float) -> bool:
    """Whether the target was left as it is, scaled as tx was, or normalised in one of the usual ways."""
    centred, deviation = target - target.mean(), float(target.std())
    peaks = float(np.abs(centred).max()), float(np.abs(real_parts(centred)).max())
    units = 1, 1 / input_scale, deviation, deviation / 2**0.5, *peaks
    return any(abs(scale - unit) <= _UNIT_TOLERANCE * abs(unit) for unit in units)


def is_whole(bare: Canceller, estimate: Array, capture: Capture) -> bool:
    """Whether the scaled `estimate` is rx, in its non-linear part too. Any unit will then do.

    A network's linear path is right as soon as I and Q are in place, whatever its other features are.
    """
    rows = evenly(bare.split(capture).train, _POLYNOMIAL_SAMPLES, _RUN)
    tx, rx = capture.aligned(bare.delay)
    own, heard = (x[rows] - x[rows].mean() for x in (estimate, rx))
    if power(heard - own) > (1 - _WHOLE_SHARE) * power(heard):
        return False
    if bare.taps > _POLYNOMIAL_TAPS:
        return bare.layout.is_plain
    of_own, of_heard = (
        tapped_equations(lambda span: _basis(tx[span])[:, :2], bare.taps, rows, x) for x in (own, heard)
    )
    weights = of_own.damped()
    energy = of_own.energy - np.vdot(weights, of_own.moments).real
    shared = (np.vdot(own, heard) - np.vdot(weights, of_heard.moments)).real
    return bool(energy <= _NO_SHARE * of_own.energy or abs(shared / energy - 1) <= _PART_TOLERANCE)


def credible(fits: Sequence[Fit], linear: Canceller, capture: Capture, given: Overrides) -> Canceller:
    """The best of the fits that can be believed. `linear` is the filter alone, at the best one's delay."""
    best, *others = sorted(fits, key=lambda fit: -fit.merit)
    found, layout = best.canceller, best.canceller.layout
    # At its true output scale, a network on a wrong input gains nothing at all.
    if given.output_scale is not None or (best.is_usual and best.is_to_scale):
        return found
    before, reachable = _polynomial(linear, capture)
    share = (before - best.left) / max(before - reachable, np.finfo(float).tiny)
    is_guessed = bool(layout.means and not given.standardisation) or (
        layout.features != PLAIN and given.features is None
    )
    # Guessed features with a fitted scale can imitate much. Standardised ones are at least to scale.
    is_doubted = is_guessed and not best.is_usual and not (layout.means and best.is_to_scale)
    assert found.network
    finding = (
        f"the best arrangement found ({layout.taps(found.network)} taps, {layout}; input x {found.input_scale:.3g}, "
        f"output x {found.output_scale:.3g}) gains {ratio_db(before, best.left):.1f} dB over the linear filter, "
        f"where a polynomial gains {ratio_db(before, reachable):.1f} dB"
    )
    remedy = f"describe its input with {INPUT_OPTIONS}, or compute that input inside the model"
    if share >= (_STRONG if is_doubted else _WEAK):
        if is_guessed or (share < _STRONG and not best.is_to_scale):
            log.warning(f"Note: {finding}. If the network gave more in training, {remedy}.")
        return found
    for other in others:
        if other.is_usual and other.is_to_scale:
            return other.canceller
    raise UnreachableError(
        f"the network seems to have been trained on another input or radio: {finding}, and uses little of what "
        f"the network computes; {remedy}. If this arrangement is right, confirm it with --output-scale"
    )


def _basis(x: Array) -> Array:
    return np.column_stack([x, x.conj(), x * np.abs(x) ** 2, x * np.abs(x) ** 4])


def _polynomial(linear: Canceller, capture: Capture) -> tuple[float, float]:
    """The power that the filter leaves, and what a mixer's image and a fifth-order amplifier leave of that."""
    train, (tx, _) = linear.split(capture).train, capture.aligned(linear.delay)
    residual, rows = linear.predict(capture.tx, capture.rx), evenly(train, _POLYNOMIAL_SAMPLES, _RUN)
    taps = min(linear.taps, _POLYNOMIAL_TAPS, len(rows) // 32)
    equations = tapped_equations(lambda span: _basis(tx[span]), taps, rows, residual[rows]).centred()
    unseen = len(rows) / (len(rows) - len(equations.moments))  # each weight explains a little by chance
    before = float(residual[train].var())
    return before, before * min(1, unseen * equations.least_error() / equations.energy)
