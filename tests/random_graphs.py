"""Random fixed graphs that use every feature, and their meaning in plain Python integers."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fdgen.analyzer.fixed.graph import (
    SUM_MAX,
    Argmax,
    Dot,
    FixedGraph,
    Loadable,
    Product,
    Requant,
    Table,
    operand_ranges,
    total_bounds,
)
from fdgen.analyzer.fixed.wiring import Port


def random_graph(seed, gated=True):
    rng = np.random.default_rng(seed)
    edges = np.cumsum([0, *rng.integers(1, 4, rng.integers(1, 3))]).tolist()
    inputs = tuple(Port(f"in{n}", tuple(range(a, b))) for n, (a, b) in enumerate(pairwise(edges)))
    low, high, ops = [-32768] * edges[-1], [32767] * edges[-1], []
    for number in range(rng.integers(3, 7)):
        known = np.minimum(low, 0), np.maximum(high, 0)
        if seed % 3 == 0 and number == 1:
            made = _feedback(rng, *known, gated)
        else:
            made = [rng.choice([_dot, _dot, _table, _product, _argmax])(rng, *known)]
        for op in made:
            ops.append(op)
            low, high = [*low, *op.bounds()[0]], [*high, *op.bounds()[1]]
    # Every signal is an output, so that nothing goes unchecked.
    made = rng.permutation(np.arange(edges[-1], len(low))) if seed % 2 else np.arange(edges[-1], len(low))
    outputs = tuple(
        Port(f"out{n}", tuple(part.tolist())) for n, part in enumerate(np.array_split(made, 1 + seed % 3))
    )
    return FixedGraph(inputs, tuple(ops), outputs)


def made_loadable(graph, seed):
    """The same graph with most weights of its dot products loadable, in the widest formats that are proven."""
    rng, ops = np.random.default_rng(seed), list(graph.ops)
    for index, op in enumerate(ops):
        if isinstance(op, Dot):
            mask = rng.random(op.weights.shape) < 0.8
            mask[:, 0] = True
            wide = index not in graph.phases[1] and rng.random() < 0.4
            for bits in range(16 if wide else rng.integers(6, 17), 1, -1):
                form = Loadable(
                    mask, bits, bits + 9, np.ones(mask.shape[1]), *np.ones((2, op.width)), bool(wide)
                )
                weights = np.where(
                    mask, np.clip(op.weights, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1), op.weights // 4
                )
                requant = replace(
                    op.requant, bias=np.clip(op.requant.bias, -(2 ** (bits + 8)), 2 ** (bits + 8) - 1)
                )
                requant = replace(requant, shift=np.maximum(requant.shift, 8 * wide))
                ops[index] = replace(op, weights=weights, requant=requant, loadable=form)
                if total_bounds(ops[index], *graph.ranges):
                    break
                ops[index] = op
    return FixedGraph(graph.inputs, tuple(ops), graph.outputs)


def random_inputs(graph, samples, seed=0):
    rng = np.random.default_rng(seed)
    shapes = [(samples, len(port.signals)) for port in graph.inputs]
    return [
        (rng.integers(-32768, 32768, shape) >> rng.integers(0, 14, shape)).astype(np.int16)
        for shape in shapes
    ]


def python_integers(graph, inputs):
    """One sample at a time, in integers that cannot overflow."""
    past = []

    def value(signal, delay, drop):
        return past[-1 - delay][signal] >> drop if delay < len(past) else 0

    for row in np.hstack(inputs).tolist():
        past.append(row)
        for op in graph.ops:
            x = [value(*operand) for operand in op.operands.tolist()]
            row += (
                [x.index(max(x))] if isinstance(op, Argmax) else [_channel(op, c, x) for c in range(op.width)]
            )
    return [np.array([[row[s] for s in port.signals] for row in past]) for port in graph.outputs]


def _channel(op, c, x):
    total = (
        x[c] * x[c + op.width]
        if isinstance(op, Product)
        else sum(w * v for w, v in zip(op.weights[c].tolist(), x))
    )
    bias, shift, low, high = (int(values[c]) for values in vars(op.requant).values())
    code = min(max((total + bias) // 2**shift, low), high)
    if isinstance(op, Product) or not op.table:
        return code
    size = 2 ** int(op.table.fraction_bits[c])
    return int(op.table.base[c, code // size]) + int(op.table.slope[c, code // size]) * (code % size) // size


def _operands(rng, signals, count):
    delays = rng.choice([0, 0, 0, 1, 2, 5], count) + 40 * (rng.random() < 0.15)
    return np.column_stack([rng.integers(0, signals, count), delays, rng.choice([0, 0, 0, 1, 4, 15], count)])


def _requant(rng, least, greatest, bounds=None):
    """Shifts and clamps such that values are neither all saturated nor all alike."""
    count = len(least)
    bits = rng.integers(1, 16, count)
    high = np.where(rng.random(count) < 0.6, (1 << bits) - 1, rng.integers(1, 1 << bits))
    low = rng.choice([0, 1, 2, 3], count).choose([0 * high, -high - 1, -high // 3, high // 4])
    low, high = bounds or (low, high)
    reach = np.maximum(-least, greatest)
    shift = np.clip(np.log2((reach + 1) / (high - low + 1)).astype(int) - rng.integers(-2, 5, count), 0, 31)
    room = np.minimum(SUM_MAX - reach, (high - low + 1) << shift)
    return Requant(rng.integers(-room // 2, room // 2 + 1), shift, low, high)


def _dot(rng, low, high, bounds=None, extra=()):
    operands = np.unique([*_operands(rng, len(low) - len(extra), rng.integers(1, 9)), *extra], axis=0)
    shape = (len(bounds[0]) if bounds else rng.integers(1, 9), len(operands))
    weights = (rng.integers(-32767, 32768, shape) >> rng.integers(0, 15, shape)) * (rng.random(shape) < 0.8)
    ranges = operand_ranges(operands, low, high)
    while (np.abs(weights) @ np.maximum(-ranges[0], ranges[1])).max() > SUM_MAX:
        weights //= 2
    sums = Dot("", operands, weights, None).sum_bounds(*ranges)
    return Dot("dot */ \\", operands, weights, _requant(rng, *sums, bounds))


def _table(rng, low, high, width=None, extra=()):
    width, entries = width or rng.integers(1, 4), rng.choice([2, 8, 32, 64])
    fraction = rng.choice([0, 1, 4, 9], width)
    size = 1024 if extra else 2 ** rng.integers(2, 15)
    base, end = rng.integers(-size * rng.integers(2), size, (2, width, entries))
    dot = _dot(rng, low, high, (0 * fraction, (entries << fraction) - 1), extra)
    return Dot("table", dot.operands, dot.weights, dot.requant, Table(base, end - base, fraction))


def _product(rng, low, high):
    operands = _operands(rng, len(low), 2 * rng.integers(1, 4))
    operands[len(operands) // 2] = operands[rng.integers(len(operands))]  # sometimes a square
    sums = Product("", operands, None).sum_bounds(*operand_ranges(operands, low, high))
    return Product("product", operands, _requant(rng, *sums))


def _argmax(rng, low, high):
    return Argmax("argmax", _operands(rng, len(low), rng.integers(1, 7)))


def _feedback(rng, low, high, gated):
    """A table of its own past values and, if `gated`, of the past of a product of those."""
    first, width = len(low), int(rng.choice([2, 3, 18]))
    extra = [(first + n, rng.choice([1, 1, 2]), rng.choice([0, 0, 2])) for n in range(width + gated)]
    low, high = np.append(low, [-1024] * (width + gated)), np.append(high, [1024] * (width + gated))
    square = Product(
        "gate", np.array([(first, 0, 0), (first + 1, 0, 1)]), Requant(*np.array([[5], [8], [-1024], [1023]]))
    )
    return [_table(rng, low, high, width, extra), square]


def byte_graph(seed):
    """Two sums of bytes at the limits of 16 bits, then a long one. Every third seed passes a limit."""
    rng = np.random.default_rng(seed)
    low, high, ops = np.full(3, -32768), np.full(3, 32767), []
    for width in rng.choice([3, 6, 8, 17], 2):
        signals = rng.integers(0, len(low), 24)
        drops = np.maximum(np.frexp(np.maximum(-low - 1, high))[1][signals] - 7, 0) + (rng.random(24) < 0.2)
        operands = np.unique(np.column_stack([signals, rng.choice([0, 0, 1, 2, 45], 24), drops]), axis=0)
        operands = np.unique([*operands, (0, 3, 8), (1, 3, 8)], axis=0)
        weights = rng.integers(-5, 6, (width, len(operands)))
        weights[:, operands[:, 1] == 3] = rng.choice([-64, 64], (width, 1))
        weights[0, operands[:, 1] == 3] = 64, 64 + (seed % 6 == 2)
        least, greatest = Dot("", operands, weights, None).sum_bounds(*operand_ranges(operands, low, high))
        bias = np.where(rng.random(width) < 0.5, 32767 - greatest + 9000 * (seed % 6 == 5), -32767 - least)
        shift = rng.integers(0, 9, width)
        top = rng.integers(16000, 32768, width) >> shift
        ops.append(
            Dot("bytes", operands, weights, Requant(bias, shift, rng.choice([0, -1], width) * top, top))
        )
        low, high = np.append(low, ops[-1].requant.low), np.append(high, top)
    taps = [(signal, delay, 0) for signal in (0, 1) for delay in range(rng.choice([7, 13, 37]))]
    operands = np.array([*taps, *((signal, 0, 0) for signal in range(2, len(low)))])
    weights = rng.integers(-500, 500, (rng.integers(1, 8), len(operands)))
    sums = Dot("", operands, weights, None).sum_bounds(*operand_ranges(operands, low, high))
    ops.append(Dot("long", operands, weights, _requant(rng, *sums)))
    made = range(3, len(low) + len(weights))
    return FixedGraph((Port("in", (0, 1, 2)),), tuple(ops), (Port("out", tuple(made)),))
