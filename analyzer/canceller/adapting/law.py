"""The constants of an update, from the calibration signal. `analyzer/fixed/adaptation.py` says what they do.

A *loop gain* here is the share of the taps' error that one block removes. The constants without a stated reason
were chosen on simulated radios; `benchmarks/adaptation.py` tries them on others.
"""

import math

import numpy as np
import scipy  # which loads `linalg` on first use, so that `verify` starts without it

from fdgen.analyzer.arrays import Array, power
from fdgen.analyzer.canceller.adapting.filter_op import FilterOp
from fdgen.analyzer.canceller.adapting.sizes import PROBE_TAPS, block_terms
from fdgen.analyzer.fixed import adaptation as rules
from fdgen.analyzer.fixed.adaptation import Adaptation, correlator_inputs, magnitudes
from fdgen.analyzer.fixed.graph import SUM_MAX, WORD_MAX, WORD_MIN, Dot, FixedGraph, Requant, operand_ranges
from fdgen.analyzer.fixed.wiring import DROP

_LOADINGS = (5e-4, 6e-3, 6e-2, 1.0)  # added to the covariance's diagonal, over its mean, for each whitener
_LEAKAGE = 2.5  # times its loading: with this much power outside the calibrated band, a whitener gives way
# With a delay of two blocks, 0.25 converges fastest and 1 is unstable. The highest is for the calibrated signal,
# where it is seldom reached. Polyak's is for the direction in which the error is greatest, on any signal.
_FIRST_GAIN, _HIGHEST_GAIN, _POLYAK_GAIN = 0.125, 0.6, 0.3
_OCTAVES_BELOW = 7  # the least step, under the first
_QUIET_DB, _IDLE_DB = 6.0, 30.0  # below the calibrated level: the ceiling stops rising; nothing moves
_PROBE_WEIGHT, _PROBE_BITS = 63, 10
_SIGN_SLOPE = 2 / math.sqrt(math.pi)  # of the mean complex sign of Gaussian noise, at an RMS of 1


def adaptive_graph(op: FilterOp, window: Array, residual: float, stride: int) -> FixedGraph:
    """`window` holds the filter's complex inputs as (samples, taps). `residual` is the calibrated RMS in counts."""
    length, low, high = window.shape[1], *operand_ranges(op.inputs, *op.design.ranges)
    reach = int(np.maximum(-low - 1, high).max())
    drop = max(0, (2 * reach + 1).bit_length() + 1 - rules.INPUT_BITS)
    terms = block_terms(length)
    covariance = window.conj().T @ window / len(window) / power(window)
    whiteners, gain = _whiteners(covariance, 4.0**op.dc_bits / power(window))
    probe, limits = _probe(op, covariance, reach, drop)
    re, im = (part[:, 0].astype(np.int64) for part in (window.real, window.imag))
    sent = _level(terms * magnitudes(*correlator_inputs(re, im, drop)).mean())

    def octave(loop_gain: float) -> float:
        slope = _SIGN_SLOPE / residual * power(window) / 2 ** (drop + op.shift)
        gradient = slope * 2 ** (rules.GRADIENT_BITS - rules.INPUT_BITS)
        return math.log2(loop_gain / (gain * gradient)) + rules.UNITY_OCTAVE + rules.TAP_FRACTION

    first = int(np.clip(round(octave(_FIRST_GAIN)), 1, rules.OCTAVES - 1))
    gradient_shift = rules.gradient_shift(terms)
    # The octave that takes that share from the residual, if its level and that of gradient . direction were zero.
    polyak = math.log2(_POLYAK_GAIN * _SIGN_SLOPE) + op.shift - drop - gradient_shift - rules.DIRECTION_DROP
    law = Adaptation(
        block=terms * stride,
        stride=stride,
        drop=drop,
        dc_bits=op.dc_bits,
        taps=op.taps,
        whiteners=whiteners,
        limits=limits,
        idle_level=max(1, round(sent - _IDLE_DB / 3)),
        least_level=round(sent - _QUIET_DB / 3),
        normalised_ceiling=round(2 * octave(_HIGHEST_GAIN) + 0.5 - _level(terms * residual) + 2 * sent),
        polyak_ceiling=round(2 * (polyak + rules.UNITY_OCTAVE + rules.TAP_FRACTION) + 0.5),
        first_octave=first,
        least_octave=max(1, first - _OCTAVES_BELOW),
    )
    return op.graph(probe, law)


def _level(total: float) -> float:
    """What `level` gives on average."""
    return 2 * math.log2(total) - 0.6


def _whiteners(covariance: Array, dc_power: float) -> tuple[Array, float]:
    """Integer matrices whose sums fit 32 bits, and the factor by which they exceed the inverses."""
    size, strongest = len(covariance), np.linalg.eigvalsh(covariance)[-1]
    inverses = [
        scipy.linalg.block_diag(
            np.linalg.inv(covariance + loading * np.eye(size)) * (1 + loading / strongest),
            1 / dc_power,
        )
        for loading in _LOADINGS
    ]
    parts = np.stack([np.real(inverses), np.imag(inverses)], axis=-1)
    room = (SUM_MAX >> rules.GRADIENT_BITS - 1) - 4 * size
    gain = min(room / np.abs(parts).sum(axis=(2, 3)).max(), (WORD_MAX - 4 * size) / np.abs(parts).max())
    whiteners = np.round(parts * gain).astype(np.int64)
    for whitener in whiteners:  # rounding must leave every direction a pull towards its right value
        least = np.linalg.eigvalsh(whitener @ [1, 1j])[0]
        whitener[..., 0] += max(0, math.ceil(0.5 * gain / strongest - least)) * np.eye(
            size + 1, dtype=np.int64
        )
    return whiteners, gain


def _probe(op: FilterOp, covariance: Array, reach: int, drop: int) -> tuple[Dot, Array]:
    """The real part of a prediction-error filter, and the levels at which it shows that much leakage."""
    size, length = min(PROBE_TAPS, len(covariance)), len(covariance)
    part = covariance[:size, :size]
    taps = np.linalg.inv(part + _LOADINGS[0] * np.eye(size))[0].conj()
    taps = np.round(taps * _PROBE_WEIGHT / np.abs(taps).max())
    further = max(0, reach.bit_length() + 1 - _PROBE_BITS)
    operands = np.vstack([op.inputs[:size], op.inputs[length : length + size]])
    operands[:, DROP] += further
    weights = np.concatenate([taps.real, -taps.imag]).astype(np.int64)
    shift = max(0, int(np.abs(weights).sum()).bit_length() + _PROBE_BITS - 16)
    # Half a count for each operand's dropped bits keeps their bias out of the level.
    requant = Requant(*np.array([[weights.sum() // 2 * bool(further)], [shift], [WORD_MIN], [WORD_MAX]]))
    leakage = _LEAKAGE * np.array(_LOADINGS[:-1])
    passed = (np.vdot(taps, part @ taps).real + leakage * power(taps) * size) / (1 + leakage)
    # Magnitudes of a real Gaussian of half that power, against those of I + Q and I - Q together.
    ratio = np.sqrt(passed / np.pi) / 2 ** (further + shift) / (math.sqrt(2) / 2**drop)
    probe = Dot("probe", operands[weights != 0], weights[None, weights != 0], requant)
    return probe, np.ceil(2 * np.log2(ratio)).astype(np.int64)
