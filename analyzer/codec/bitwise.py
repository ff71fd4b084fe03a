"""Telling a bit-wise codec from one of messages.

Four bits and a one-hot vector of four messages have the same shape, and either may be decided by sigmoids. But
only a network that was trained on bits gives back every pattern of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fdgen.analyzer.arrays import power
from fdgen.analyzer.codec.codebook import Codec
from fdgen.analyzer.codec.link import deviation
from fdgen.analyzer.codec.receiver import BitRule, Receiver
from fdgen.analyzer.codec.sources import Source, Spelling, message_count, spellings
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.nodes import Node

# Shares of random bits that come back right without noise. A one-hot network may reach 94 % by symmetry.
_SURE, _LEAST = 0.98, 0.75
_DOUBTFUL, _DOUBTFUL_SIGMOID = 0.95, 0.85
_BITS, _LEAST_BLOCKS, _SNR_DB = 16384, 64, 3.0
_PREFERENCE = 0.8  # a less likely reading must make at most this share of the errors in noise


@dataclass(frozen=True)
class _Reading:
    """A way for one receiver to be bit-wise, and how well it then does."""

    number: int  # of the input
    source: Source
    rule: BitRule
    right: float
    noisy_errors: float


def interpreted(codec: Codec, bitwise: bool | None) -> Codec:
    """The codec with each input and output marked as bits where it carries them, or as the user says."""
    if bitwise is False:
        return codec
    sources, receivers, doubt = list(codec.sources), [], ""
    for receiver in codec.receivers:
        reading = _best(list(_readings(codec, receiver)))
        could_be_messages = receiver.size in (message_count(source.node) for source in codec.sources)
        if reading and reading.right >= (_LEAST if bitwise or not could_be_messages else _SURE):
            sources[reading.number], receiver = reading.source, replace(receiver, rule=reading.rule)
        elif reading and reading.right >= (
            _DOUBTFUL_SIGMOID if receiver.last_activation == "sigmoid" else _DOUBTFUL
        ):
            doubt = (
                f"output {receiver.name!r} may give {receiver.size} bits, of which it gets {reading.right:.0%} "
                f"right without noise, or score {receiver.size} messages; give --bitwise or --no-bitwise"
            )
        receivers.append(receiver)
    if bitwise and not any(receiver.rule for receiver in receivers):
        raise InputError(
            "no output of this codec gives back the bits of an input, even without noise; leave out --bitwise, "
            "or check each --layer declaration and its scale"
        )
    return Codec(codec.written, tuple(sources), tuple(receivers), doubt)


def _best(readings: list[_Reading]) -> _Reading | None:
    """Several may be right without noise, as a linear link is at any levels. The trained one bears noise best."""
    if not readings:
        return None
    bar = min(_SURE, max(reading.right for reading in readings))
    good = [reading for reading in readings if reading.right >= bar]
    fewest = min(reading.noisy_errors for reading in good)
    return next(reading for reading in good if _PREFERENCE * reading.noisy_errors <= fewest)


def _readings(codec: Codec, receiver: Receiver) -> Iterator[_Reading]:
    rng = np.random.default_rng(0)
    for number, node in enumerate(codec.written.inputs if receiver.bit_rules else ()):
        for spelling, others_too in product(spellings(node, receiver.size), (False, True)):
            if others_too and len(codec.sources) == 1:
                continue
            sources = [_beside(other, spelling if others_too else None) for other in codec.written.inputs]
            sources[number] = Source(node, spelling)
            if not all(source.radices[0] for source in sources):
                continue
            trial = replace(codec, sources=tuple(sources))
            words = trial.random_words(max(_LEAST_BLOCKS, _BITS // receiver.size), rng)
            grids, bits = trial.grids(words), trial.by_source(words)[number]
            noisy = grids + deviation(power(grids), _SNR_DB) * rng.standard_normal(grids.shape)
            for rule in receiver.bit_rules:
                decide = replace(receiver, rule=rule).decide
                right, errors = float(np.mean(decide(grids) == bits)), float(np.mean(decide(noisy) != bits))
                yield _Reading(number, sources[number], rule, right, errors)


def _beside(node: Node, spelling: Spelling | None) -> Source:
    """Another input while one is tried: spelt the same way if it can be, or else a message."""
    return Source(node, spelling if spelling in spellings(node, node.size) else None)
