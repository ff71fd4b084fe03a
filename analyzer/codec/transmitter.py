"""The transmitter in fixed point: one ROM, or a table per message and the arithmetic that joins them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fdgen.analyzer.arrays import Array, power, ratio_db
from fdgen.analyzer.codec.codebook import MAX_ROM, Codec
from fdgen.analyzer.errors import UnreachableError
from fdgen.analyzer.fixed.graph import WORD_MAX, FixedGraph
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.evaluate import evaluate
from fdgen.analyzer.graph.nodes import Graph, Node
from fdgen.analyzer.quantise.flatten import flatten
from fdgen.analyzer.quantise.lowering import lower
from fdgen.analyzer.quantise.platform import Platform
from fdgen.analyzer.quantise.search import quantise
from fdgen.analyzer.quantise.sensitivity import Calibration, Sensitivity
from fdgen.analyzer.quantise.task import Task

SURELY_ROM = 512  # rows, up to which arithmetic is never cheaper
_CALIBRATION_ROWS = 8192


def compiled_transmitter(codec: Codec) -> Graph:
    """The form that is usually the cheaper, for counting."""
    return (
        rom_graph(codec, codec.codebook)
        if len(codec.messages) <= 8 * SURELY_ROM and not codec.is_sampled
        else tabulated_graph(codec, 1.0)
    )


def rom_graph(codec: Codec, codebook: Array) -> Graph:
    b, inputs = Builder(), codec.transmitter.inputs
    with b.scope("codebook"):
        strides = np.cumprod([1, *codec.radices[:0:-1]])[::-1]
        words = b.concatenate([b.reshape(port, [-1]) for port in inputs])
        address = b.take(b.matmul(words, b.constant(strides[:, None])), 0)
        return b.graph(inputs, [b.lookup(address, b.constant(codebook))])


def tabulated_graph(codec: Codec, gain: float) -> Graph:
    """Whatever depends on one message alone becomes a table of that message. Bits are computed on."""
    graph, b = codec.transmitter, Builder()
    sources: dict[Node, frozenset[Node]] = {}
    for node in graph.nodes:
        sources[node] = frozenset([node] if node.op == "input" else []).union(
            *(sources[x] for x in node.operands)
        )
    joined = [x for node in graph.nodes if len(sources[node]) > 1 for x in node.operands] + list(
        graph.outputs
    )
    bound = {}
    for node in (node for node in joined if len(sources[node]) == 1):
        (index,) = sources[node]
        if index.shape:
            continue
        with b.scope(node.layer):
            table = evaluate(Graph((index,), (node,)), np.arange(index.attrs["levels"]))[0]
            bound[node] = b.lookup(index, b.constant(table))
    return b.graph(graph.inputs, [b.mul(b.inline(graph, bound)[0], gain)])


def fixed_codebook(codec_messages: Array, design: FixedGraph) -> Array:
    return design.predict(codec_messages)[0] / design.outputs[0].scale


def transmitter_loss(exact: Array, fixed: Array, sigma: float) -> float:
    """In dB of SNR: the power given up, and the errors taken as more noise."""
    return ratio_db(power(exact), power(fixed)) + ratio_db(sigma**2 + power(fixed - exact), sigma**2)


def keeps_power(exact: Array, fixed: Array) -> bool:
    """Neither the strongest block nor the mean is above the float model's."""
    before, after = (np.mean(codebook**2, axis=1) for codebook in (exact, fixed))
    return bool(after.max() <= before.max() and after.mean() <= before.mean())


def quantise_transmitter(
    codec: Codec,
    scale: float,
    sigma: float,
    budget: float,
    platform: Platform,
    area: Callable[[FixedGraph], float],
) -> FixedGraph:
    rows, designs = len(codec.messages), []
    if rows <= MAX_ROM and not codec.is_sampled:
        designs += _rom(codec, scale, sigma, budget, platform)
    if (rows > SURELY_ROM or codec.is_sampled) and len(codec.radices) > 1:
        with suppress(UnreachableError):
            designs += _computed(codec, scale, sigma, budget, platform, area)
    if not designs:
        raise UnreachableError(
            f"the transmitter cannot stay within its {budget:.2g} dB share of the budget; relax it"
        )
    return min(designs, key=area)


def _rom(codec: Codec, scale: float, sigma: float, budget: float, platform: Platform) -> list[FixedGraph]:
    for step in 2.0 ** np.arange(14, 15 - platform.signal_bits, -1) / scale:
        table = _rounded_within_power(codec.codebook / step) * step
        if transmitter_loss(codec.codebook, table, sigma) <= budget:
            graph = flatten(rom_graph(codec, table), ["grid"]).scaled([1] * len(codec.counts), [scale])
            sensitivity = Sensitivity(graph, Calibration(codec.messages.T, slice(None)))
            return [lower(sensitivity, step**2, replace(platform, signal_bits=16))]
    return []


def _rounded_within_power(values: Array) -> Array:
    """Round to nearest, then take back the roundings that cost least until no row has gained energy."""
    codes, limit = np.clip(np.round(values), -WORD_MAX, WORD_MAX), np.sum(values**2, axis=1)
    while (over := np.flatnonzero(np.sum(codes**2, axis=1) > limit)).size:
        size = np.abs(codes[over])
        harm = np.where(size > 0, (1 - 2 * (size - np.abs(values[over]))) / (2 * size - 1), np.inf)
        cell = harm.argmin(axis=1)
        codes[over, cell] -= np.sign(codes[over, cell])
    return codes


def _computed(
    codec: Codec,
    scale: float,
    sigma: float,
    budget: float,
    platform: Platform,
    area: Callable[[FixedGraph], float],
) -> list[FixedGraph]:
    """Half of the budget lowers the gain, which leaves room for errors to raise a block's power."""
    graph = flatten(tabulated_graph(codec, 10 ** (-budget / 40)), ["grid"]).scaled(
        [1] * len(codec.counts), [scale]
    )
    sample = np.random.default_rng(0).permutation(len(codec.messages))[:_CALIBRATION_ROWS]

    def loss(design: FixedGraph) -> float:
        fixed = fixed_codebook(codec.messages, design)
        excess = ratio_db(*(float(np.mean(book**2, axis=1).max()) for book in (fixed, codec.codebook)))
        return (
            transmitter_loss(codec.codebook, fixed, sigma)
            if keeps_power(codec.codebook, fixed)
            else 2 * budget + abs(excess)
        )

    data = Calibration(codec.messages[sample].T, slice(0, len(sample)))
    allowance = codec.power * (budget / 20) ** 2 * codec.codebook.shape[1] ** 2
    return [quantise(Task((graph,), data, budget, allowance, loss, loss), platform, area).graph]
