"""Lowering an affine stage: its table if it has a curve, then its weights and bias, then its clamp."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import SUM_MAX, WORD_MAX, Dot
from fdgen.analyzer.fixed.wiring import SIGNAL
from fdgen.analyzer.quantise.alignment import align_steps
from fdgen.analyzer.quantise.allocation import is_uniform
from fdgen.analyzer.quantise.byte_sums import byte_sum
from fdgen.analyzer.quantise.draft import Draft
from fdgen.analyzer.quantise.formats import DoesNotFit, balanced_step, bit_lengths, unclamped
from fdgen.analyzer.quantise.loadable import Demand, load_weights, loadable_dot
from fdgen.analyzer.quantise.moments import mean_of
from fdgen.analyzer.quantise.pre_adders import PreAdders
from fdgen.analyzer.quantise.real import Affine
from fdgen.analyzer.quantise.sums import Request, exact_drops, fit_sum
from fdgen.analyzer.quantise.tables import Domain, choose_domain
from fdgen.analyzer.quantise.weights import Regression, corrected_bias, with_drops

# Weights grow as they make up for each other's rounding. Both constants are empirical room for that, as factors:
# more room overflows less often, and leaves fewer bits for the weights.
_MARGINS = (1.2, 2.4, 8.0, 64.0)  # tried in turn, until the sum fits
_TABLE_MARGIN = 4.0  # before a table, whose step is settled first


def lower_affine(draft: Draft, stage: Affine, index: int, pre_adders: PreAdders) -> Dot:
    formats, platform = draft.formats, draft.platform
    if stage.curve and platform.target.free_table_scales:
        align_steps(
            draft.sensitivity, index, formats.step, formats.pinned, formats.limit / platform.signal_max
        )
    domain = _table_domain(draft, stage, index) if stage.curve else None
    if stage.loadable:
        return _activated(draft, _loadable_sum(draft, stage, index, domain), stage, index, domain)
    request, exact = _request(draft, stage, index, domain, pre_adders)
    for margin in _MARGINS:
        with suppress(DoesNotFit):
            op = _constant_sum(draft, stage, index, domain, request, exact, margin)
            return _activated(draft, op, stage, index, domain)
    raise DoesNotFit


def _per_count(draft: Draft, stage: Affine) -> Array:
    """The stage's weights, in real units per count of each operand."""
    return stage.weights * draft.formats.step[stage.operands[:, SIGNAL]]


def _origin(domain: Domain | None, step: Array) -> Array:
    """Where code zero begins. Without a table, half a step below zero, which makes a shift round to nearest."""
    return domain.origin if domain else -step / 2


def _table_domain(draft: Draft, stage: Affine, index: int) -> Domain:
    assert stage.curve
    sensitivity, platform, made = draft.sensitivity, draft.platform, draft.graph.made_by(index)
    # Terms may cancel on all the data, as the winner's do in a softmax, but they must still fit their sum.
    size = np.abs(_per_count(draft, stage))
    largest = size.max(axis=1, initial=0)
    low, high = draft.builder.ranges(draft.builder.operands(stage.operands))
    reach = size @ np.maximum(-low, high) + np.abs(stage.bias)
    finest = _TABLE_MARGIN * np.maximum(largest / WORD_MAX, reach / SUM_MAX)
    x, weight = sensitivity.totals[index], sensitivity.importance[made]
    step = balanced_step(sensitivity.total_gain[index] / draft.price, 1.0)
    least, greatest = draft.bounds(made)
    bits = bit_lengths(greatest - least)
    if not is_uniform(draft.graph, index, platform):
        return choose_domain(stage.curve, x, weight, draft.price, step, bits, platform, finest, lead=largest)
    growth = 2**platform.headroom if platform.loadable else 1.0
    pooled = x.reshape(1, -1), weight.reshape(1, -1), draft.price, step.min(keepdims=True) / growth, bits[:1]
    return choose_domain(stage.curve, *pooled, platform, finest.max(), growth).repeated(len(x))


def _request(
    draft: Draft, stage: Affine, index: int, domain: Domain | None, pre_adders: PreAdders
) -> tuple[Request, Array]:
    """The fitting problem for the weights that may be rounded, and which columns are left out as exact."""
    sensitivity, formats, made = draft.sensitivity, draft.formats, draft.graph.made_by(index)
    operands, weights = draft.builder.operands(stage.operands), _per_count(draft, stage)
    # A held term stays exact only if a shift takes it from its own step to the result's.
    is_shift = np.frexp(np.abs(weights) / formats.step[made, None] + (weights == 0))[0] == 0.5
    exact, x = sensitivity.held(stage) & is_shift.all(axis=0), draft.codes(operands)
    rest = draft.totals(index) - weights[:, exact] @ x[exact] if exact.any() else draft.totals(index)
    live = ~exact & stage.weights.any(axis=0)
    dictionary = pre_adders.dictionary(index, stage.operands[live])
    fitted = live if dictionary else ~exact
    request = Request(
        operands[fitted],
        *draft.builder.ranges(operands[fitted]),
        regression=Regression.of(weights[:, fitted], x[fitted], rest, draft.emphasis(index)),
        stiffness=sensitivity.total_gain[index] / draft.price,
        step=domain.step if domain else formats.step[made],
        pinned=formats.pinned[made] | bool(domain) | exact.any(),
        limit=np.maximum(domain.reach if domain else formats.limit[made], np.abs(stage.bias)),
        reserved=np.abs(weights[:, exact]).sum(axis=1),
        dictionary=dictionary,
    )
    return request, exact


def _constant_sum(
    draft: Draft,
    stage: Affine,
    index: int,
    domain: Domain | None,
    request: Request,
    exact: Array,
    margin: float,
) -> Dot:
    """The rounded terms, the exact ones and the bias. Without a table, the fit also settles the result's step."""
    in_bytes = None if index in draft.graph.phases[1] else byte_sum(request, stage.bias, draft.platform)
    fitted, kept = in_bytes or fit_sum(request, draft.platform, margin), _per_count(draft, stage)[:, exact]
    unit, drops = fitted.unit[:, None], exact_drops(kept, fitted.unit)
    exact_operands = with_drops(draft.builder.operands(stage.operands[exact]), drops)
    operands = np.concatenate([fitted.operands, exact_operands])
    weights = np.hstack([fitted.weights, np.round(kept * 2.0**drops / unit)])
    if np.abs(weights).max(initial=0) > WORD_MAX:
        raise DoesNotFit
    goal = (mean_of(draft.totals(index), draft.emphasis(index)) - _origin(domain, fitted.step)) / fitted.unit
    bias = corrected_bias(goal - weights @ draft.means(operands, index))
    if not domain:
        draft.formats.step[draft.graph.made_by(index)] = fitted.step
    return Dot(stage.layer, operands, weights.astype(np.int64), unclamped(bias, fitted.shift))


def _loadable_sum(draft: Draft, stage: Affine, index: int, domain: Domain | None) -> Dot:
    sensitivity, operands = draft.sensitivity, draft.builder.operands(stage.operands)
    totals = sensitivity.totals[index]
    step = domain.step if domain else draft.formats.step[draft.graph.made_by(index)]
    limit = (np.abs(totals).max() + np.abs(stage.bias).max()) * 2**draft.platform.headroom
    demand = Demand(
        replace(stage, operands=operands),
        exact=sensitivity.held(stage),
        x_variance=np.array([row.var() for row in draft.codes(operands)]),
        x_steps=draft.formats.step[stage.operands[:, SIGNAL]],
        x_range=draft.builder.ranges(operands),
        step=step,
        origin=_origin(domain, step),
        limit=limit + (np.abs(domain.origin).max() if domain else 0),
        stiffness=sensitivity.total_gain[index] / draft.price,
        in_loop=index in draft.graph.phases[1],
    )
    op = loadable_dot(demand, draft.platform)
    return load_weights(op, stage, draft.codes(op.operands), draft.totals(index), draft.emphasis(index))[0]


def _activated(draft: Draft, op: Dot, stage: Affine, index: int, domain: Domain | None) -> Dot:
    """The sum with its table, or with one clamp that is both its activation and its saturation."""
    made = draft.graph.made_by(index)
    step, bounds = draft.formats.step[made], draft.bounds(made)
    if stage.curve and domain:
        table, level_ends = domain.table(stage.curve, step, *bounds), domain.level_ends(stage.curve, step)
        return draft.clamped(
            replace(op, table=table, level_ends=level_ends), 0 * domain.last_code, domain.last_code
        )
    wanted = np.round(np.array([stage.low, stage.high])[:, None] / step)
    low, high = held = np.clip(wanted, *bounds).astype(np.int64)
    return draft.clamped(replace(op, level_ends=(np.abs(wanted - held) <= 1).T), low, high)
