"""Measuring a codec's kernels on noise that the quantiser never saw."""

from dataclasses import replace

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.codec.bit_task import SOFT_BLOCKS
from fdgen.analyzer.codec.conditions import Condition, describe
from fdgen.analyzer.codec.correlator import scorer
from fdgen.analyzer.codec.link import (
    Comparison,
    Link,
    compare,
    count_errors,
)
from fdgen.analyzer.codec.loss import CodecLoss, ReceiverLoss
from fdgen.analyzer.codec.soft import SoftTrial, fixed_llrs
from fdgen.analyzer.codec.stored_design import Findings, links, stored_conditions
from fdgen.analyzer.codec.task import (
    BLOCKS,
    VERIFY_SEED,
)
from fdgen.analyzer.codec.transmitter import keeps_power
from fdgen.analyzer.codec.trials import Bench
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.tasks.design import Design
from fdgen.analyzer.tasks.measurement import Retraining

_FIRST_LEAST_SLOPE = 0.05  # folders that list no conditions were made and judged with this


def measure(design: Design, snr_db: float | None = None) -> CodecLoss:
    """In white noise at `snr_db`, by default the design point, and in each of the design's conditions."""
    found = design.finding(Findings)
    snr_db = found.snr_db if snr_db is None else snr_db
    conditions, receivers = stored_conditions(design), []
    has_correlators = any(f"{kernel}.correlators" in design.data for kernel in design.kernels)
    for name, bench, exact, fixed in links(design):
        sigma, is_bitwise = bench.sigma(Condition(snr_db)), bench.receiver.rule is not None
        white = compare(exact, fixed, sigma, BLOCKS, VERIFY_SEED)
        white = white if conditions else replace(white, least_slope=_FIRST_LEAST_SLOPE)
        gain = _retraining_gain(design.data.get(f"{name}.correlators"), exact, sigma, white)
        receivers.append(
            ReceiverLoss(
                bench.receiver.name,
                white,
                [(c, bench.compare(fixed.decide, c, design.max_loss, VERIFY_SEED)) for c in conditions],
                Retraining(gain, white.loss_db + gain) if has_correlators else None,
                is_bitwise,
                BLOCKS,
                _llr_loss(bench, design.kernels[name], conditions) if is_bitwise and found.llr else None,
            )
        )
    return CodecLoss(
        receivers,
        snr_db,
        BLOCKS,
        describe(conditions) if conditions else None,
        power(fixed.codebook) / power(exact.codebook),
        keeps_power(exact.codebook, fixed.codebook),
        budget=design.max_loss,
        retraining=max(receivers, key=lambda one: one.white.loss_db).retraining,
    )


def _llr_loss(bench: Bench, kernel: FixedGraph, conditions: list[Condition]) -> float:
    trials = (SoftTrial.of(bench, condition, SOFT_BLOCKS, VERIFY_SEED) for condition in conditions)
    return max(trial.loss_db(fixed_llrs(kernel, trial.grids)) for trial in trials)


def _retraining_gain(matrix: Array | None, exact: Link, sigma: float, counted: Comparison) -> float:
    """Of float correlators over the network, on the noise that `counted` met. Nil for a network that was kept."""
    if matrix is None:
        return 0.0
    bank = replace(exact, decide=lambda grids: scorer(matrix)(grids).argmax(axis=1))
    return 0.0 - replace(counted, fixed=count_errors(bank, sigma, BLOCKS, VERIFY_SEED)[0]).loss_db
