"""Working out, from a capture, how a bare network was meant to be used."""

from dataclasses import replace
from functools import cache

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db
from fdgen.analyzer.canceller.fitting.credence import INPUT_OPTIONS, Fit, credible, is_usual_unit, is_whole
from fdgen.analyzer.canceller.fitting.guesses import filter_taps
from fdgen.analyzer.canceller.fitting.input_search import Finalist, Training, best_gain, finalists
from fdgen.analyzer.canceller.fitting.linear import CLEAR_GAIN_DB, fit_linear, linear_equations
from fdgen.analyzer.canceller.fitting.overrides import Overrides as Overrides
from fdgen.analyzer.canceller.layout import Layout
from fdgen.analyzer.canceller.model import Canceller
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.errors import UnreachableError
from fdgen.analyzer.graph.nodes import Graph

MIN_GAIN_DB = 0.1  # over the linear filter alone; chance fits gain far less
_TOGETHER_DB = 0.5  # fitting the filter and the scale together always gains a little, so it must gain this


def arrange(network: Graph, capture: Capture, given: Overrides, stored: Canceller | None = None) -> Canceller:
    """The canceller that makes the most of `network`, judged on the training part alone.

    `stored` is the one that came with it in its file, whose input is known to be right.
    """

    @cache
    def output(layout: Layout, scale: float, delay: int) -> Array:
        return Canceller(network, layout, delay=delay, input_scale=scale).network_output(capture.tx)

    fits = [
        _complete(one, output(one.bare.layout, one.bare.input_scale, one.bare.delay), capture, given)
        for one in finalists(network, capture, given, stored)
    ]
    best = max(fits, key=lambda fit: fit.merit)
    if not _gains(best, capture, given):
        raise _useless(best.canceller, capture, given)
    if stored and replace(best.canceller.layout, level=stored.layout.level) == stored.layout:
        return best.canceller
    taps = filter_taps(best.canceller, given) or best.canceller.taps
    linear = _linear_stage(capture, taps, best.canceller.delay, given)
    gaining = [fit for fit in fits if fit is best or _gains(fit, capture, given)]
    return credible(gaining, linear, capture, given)


def linear_only(canceller: Canceller, capture: Capture) -> Canceller:
    """The best linear filter over the same taps, as a yardstick."""
    taps = canceller.taps if canceller.linear is None else len(canceller.linear)
    return fit_linear(capture, taps, canceller.delay, canceller.dc_offset)


def _linear_stage(
    capture: Capture, taps: int, delay: int, given: Overrides, left: float | None = None
) -> Canceller:
    """By plain least squares, as for the network's training, until the power `left` in the end is known."""
    equations, offset = linear_equations(capture, taps or 1, delay, given.dc_offset)
    equations = equations.keeping(slice(-1))
    linear = equations.damped() if left is None else equations.solve(left)
    return Canceller(linear=linear if taps else None, delay=delay, dc_offset=offset)


def _complete(finalist: Finalist, estimate: Array, capture: Capture, given: Overrides) -> Fit:
    """Fit the offset, the filter and the scale of the network's `estimate`, as suits the way it was trained."""
    bare, training, taps = finalist.bare, finalist.training, filter_taps(finalist.bare, given)
    stage = _linear_stage(capture, taps, bare.delay, given)
    train, as_rx = bare.split(capture).train, np.roll(estimate, -bare.lag)
    train = np.intersect1d(train, stage.split(capture).train, assume_unique=True)
    received, leftover = stage.received(capture.rx)[train], stage.predict(capture.tx, capture.rx)[train]
    # The estimate, less what the filter can do as well.
    beyond = _linear_stage(replace(capture, rx=as_rx), taps, bare.delay, given).predict(capture.tx, as_rx)
    target = received if training == Training.ALONE else leftover
    useful = (beyond if training == Training.WITH_FILTER else estimate)[train]
    scale = given.output_scale or _output_scale(target, useful)
    is_to_scale = is_usual_unit(best_gain(target, useful), target, bare.input_scale)
    if training == Training.ALONE:
        is_to_scale = (is_to_scale or finalist.is_usual) and is_whole(bare, scale * estimate, capture)
    elif training == Training.AFTER_FILTER:  # such a network was never asked for anything linear
        is_to_scale &= beyond[train].var() > estimate[train].var() / 2

    fitted_on = capture
    if training != Training.AFTER_FILTER:
        fitted_on = replace(capture, rx=capture.rx - scale * as_rx)
        stage = _linear_stage(fitted_on, taps, bare.delay, given)
    left = float((stage.predict(capture.tx, capture.rx) - scale * estimate)[train].var())
    stage = _linear_stage(fitted_on, taps, bare.delay, given, left)
    residual = (stage.predict(capture.tx, capture.rx) - scale * estimate)[train]
    recentre = given.dc_offset is None and ratio_db(power(residual), float(residual.var())) > CLEAR_GAIN_DB
    shift, is_together = recentre * complex(residual.mean()), training == Training.WITH_FILTER
    return Fit(
        replace(bare, linear=stage.linear, dc_offset=stage.dc_offset + shift, output_scale=scale),
        left=power(residual - shift),
        merit=ratio_db(1, power(residual - shift)) - _TOGETHER_DB * is_together,
        is_usual=finalist.is_usual and not is_together,
        is_to_scale=bool(is_to_scale),
    )


def _output_scale(target: Array, estimate: Array) -> float:
    """Networks are usually trained on a target of zero mean and unit variance. Depart from that only for a gain."""
    usual, fitted = float(target.std()), best_gain(target, estimate)
    gain = ratio_db(*(float(np.var(target - scale * estimate)) for scale in (usual, fitted)))
    return fitted if gain > CLEAR_GAIN_DB else usual


def _gains(fit: Fit, capture: Capture, given: Overrides) -> bool:
    stage = _linear_stage(capture, filter_taps(fit.canceller, given), fit.canceller.delay, given)
    before = power(stage.predict(capture.tx, capture.rx)[fit.canceller.split(capture).train])
    return ratio_db(before, fit.left) >= MIN_GAIN_DB


def _useless(best: Canceller, capture: Capture, given: Overrides) -> UnreachableError:
    stage = _linear_stage(capture, filter_taps(best, given), best.delay, given)
    return UnreachableError(
        f"no arrangement of this network beats the linear filter alone ({stage.score(capture)[0]:.2f} dB, "
        f"against {best.score(capture)[0]:.2f} dB with it, on the training part); check that the model "
        f"was trained on this radio, or describe its input with {INPUT_OPTIONS}"
    )
