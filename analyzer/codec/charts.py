"""The error rate of a codec against SNR."""

import numpy as np

from fdgen.analyzer.codec.conditions import SNR_OFFSETS_DB, Condition
from fdgen.analyzer.codec.link import (
    bler_interval,
    count_errors,
)
from fdgen.analyzer.codec.stored_design import Findings, links
from fdgen.analyzer.codec.task import (
    VERIFY_SEED,
)
from fdgen.analyzer.tasks.charts import Axis, Chart, Point, Series, colour
from fdgen.analyzer.tasks.design import Design

_CURVE_BLOCKS, _CURVE_ERRORS = 1 << 17, 400


def bler_chart(design: Design) -> Chart:
    curves, series = _curves(design), []
    for number, (label, counts) in enumerate(curves.items()):
        points = [
            Point(snr, errors / blocks, "", bler_interval(errors, blocks)) for snr, errors, blocks in counts
        ]
        line, marker = ("dashed", "ring") if number % 2 else ("solid", "dot")
        series.append(Series(label, points, line, marker, colour(number // 2)))
    blocks = [blocks for counts in curves.values() for *_, blocks in counts]
    caption = (
        f"Float and fixed links on the same noise: {min(blocks):,} to {max(blocks):,} blocks a point, "
        "with 95 % intervals. Points without errors are left out."
    )
    found = design.finding(Findings)
    units = sorted({"bit" if found.bits and found.bits[number] else "block" for number in found.decodes})
    rate = Axis(f"{' or '.join(units)} error rate".capitalize(), log=True)
    return Chart(caption, Axis("SNR (dB)"), rate, series)


def _curves(design: Design) -> dict[str, list[tuple[float, float, int]]]:
    """For each receiver, float and fixed: (SNR, errors, blocks) around the design point, on shared noise."""
    snrs = design.finding(Findings).snr_db + np.arange(SNR_OFFSETS_DB[0], 1.1, 1.0)
    result: dict[str, list[tuple[float, float, int]]] = {}
    for _, bench, exact, fixed in links(design):
        title = bench.receiver.name
        for snr in snrs.tolist():
            sigma = bench.sigma(Condition(snr))
            errors, blocks = count_errors(exact, sigma, _CURVE_BLOCKS, VERIFY_SEED, _CURVE_ERRORS)
            result.setdefault(f"{title}, float", []).append((snr, errors, blocks))
            result.setdefault(f"{title}, fixed", []).append(
                (snr, *count_errors(fixed, sigma, blocks, VERIFY_SEED))
            )
    return result
