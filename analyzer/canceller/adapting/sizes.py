"""The size of an update, which follows from the number of taps alone."""

import math

from fdgen.analyzer.cost.count import Counts

PROBE_TAPS = 9
_METERING = 5  # additions a sample: I + Q, I - Q and three levels
_LEAST_TERMS, _SPARE_CLOCKS = 128, 43  # hardware needs six clocks a tap in each block, and so many more


def block_terms(taps: int) -> int:
    """The samples of a block that count."""
    return max(_LEAST_TERMS, 1 << (6 * taps + _SPARE_CLOCKS - 1).bit_length())


def update_counts(taps: int) -> Counts:
    """The real operations of an update and its probe, for each sample, rounded up."""
    values, probe = 2 * taps + 2, 2 * min(PROBE_TAPS, taps)
    each_block = values**2 + 2 * values  # multiply-adds: whitening, and the two sums that steer the step
    products, sums = (math.ceil(count / block_terms(taps)) for count in (each_block, each_block + values))
    return Counts(probe + products, probe - 1 + values + _METERING + sums)
