"""A fixed graph as the tables of steps that the C kernel's loops run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.fixed.graph import WIDE_SHIFT, Argmax, Dot, FixedGraph, Product, is_wide
from fdgen.analyzer.fixed.image import addresses, sections
from fdgen.analyzer.fixed.wiring import DELAY, SIGNAL, Port
from fdgen.analyzer.quantise.targets import REGISTER_INDEX_BITS
from fdgen.codegen.c.byte_rows import LIFT, Pack, byte_ops, packed, room
from fdgen.codegen.c.memory import LOOP_LANES, Memory, Place, pairs
from fdgen.codegen.c.shifts import without_drops

TILE = 6  # channels of a dot product whose sums stay in registers together
SMALL_TABLE = 1 << REGISTER_INDEX_BITS
_BLOCKS = (256, 128, 64)  # samples per pass: the most whose work area fits the first-level cache
_CACHE_WORDS = 12 * 1024
_UNROLLED_TERMS = 128
LONG_SUM = 4  # terms, from which the portable path gains by padding them to a window
_COLUMNS = ("bias", "lifted_bias", "shift", "low", "high", "table", "fraction", "out")


@dataclass
class Step:
    """A few channels of one op. The `first_*` fields index the program's tables."""

    kind: str
    layer: str
    width: int
    terms: list[Place]
    weights: list[list[int]] = field(default_factory=list)  # per term: a pair for each channel
    channels: dict[str, list[int]] = field(default_factory=dict)
    byte_weights: list[list[int]] = field(default_factory=list)  # in their place: each pair, twice
    packs: list[Pack] = field(default_factory=list)
    curve: str = "NO_TABLE"
    loadable: dict[int, int] = field(default_factory=dict)  # image address -> place in `weights`, flattened
    loadable_biases: dict[int, int] = field(default_factory=dict)  # image address -> channel
    lag: int = 0  # in a feedback loop: by how many samples it runs behind the first step
    first_term: int = 0
    first_weight: int = 0
    first_channel: int = 0


@dataclass(frozen=True)
class Move:
    """Copy one or two words a sample between the work area and a port (or the feedback loop's words)."""

    port: int
    outside: Place
    row: int
    words: int


class Program:
    def __init__(self, graph: FixedGraph) -> None:
        self.graph = graph = without_drops(graph, byte_ops(graph))
        options = (Memory(graph, block) for block in _BLOCKS)
        self.memory = next(m for m in options if m.size <= _CACHE_WORDS or m.block == _BLOCKS[-1])
        self.tables: list[tuple[str, list[int]]] = []
        self._table_starts: dict[tuple[int, ...], int] = {}
        self._table_size = 0
        self._addresses, self.sections = addresses(graph), sections(graph)
        self._byte_ops = byte_ops(graph)
        before, inside, after = graph.phases
        self.before, self.after = (
            [s for i in phase for s in self._steps(i, False)] for phase in (before, after)
        )
        self.inside = [
            replace(step, lag=lag)
            for index, lag in zip(inside, _lags(graph))
            for step in self._steps(index, True)
        ]
        self.steps = [*self.before, *self.inside, *self.after]
        terms = weights = byte_weights = channels = 0
        self.packs: list[Pack] = []
        for step in self.steps:
            step.first_term, step.first_channel = terms, channels
            step.first_weight = byte_weights if step.byte_weights else weights
            if step.packs:
                step.first_weight, step.first_channel = len(self.packs), len(step.packs)
            terms, channels = terms + len(step.terms), channels + step.width
            weights += sum(map(len, step.weights))
            byte_weights += sum(map(len, step.byte_weights))
            self.packs += step.packs
        ends = (pack.to + room(pack, self.memory) - self.memory.size for pack in self.packs)
        self.byte_words = max(ends, default=0)  # the portable path takes twice as many
        rows, looped = self.memory.rows, self.memory.looped
        self.loads, self.stores = self._moves(graph.inputs), self._moves(graph.outputs)
        self.unloops = [
            Move(0, looped[s], rows[s].offset, 2) for s in looped if s in rows and rows[s].offset % 2 == 0
        ]

    @property
    def has_short_loop(self) -> bool:
        """Whether the feedback loop is worth unrolling, which turns its offsets into constants."""
        return sum(len(step.terms) for step in self.inside) <= _UNROLLED_TERMS

    @property
    def has_long_sums(self) -> bool:
        return any(
            step.kind.startswith(("DOT", "WIDE")) and len(step.terms) >= LONG_SUM for step in self.steps
        )

    @property
    def work(self) -> float:
        """Multiply-adds of pairs for each sample; one of bytes counts as half."""
        return sum(len(step.terms) * step.width / (2 if step.byte_weights else 1) for step in self.steps)

    def widths(self, kind: str) -> list[int]:
        return sorted({step.width for step in self.steps if step.kind == f"{kind}{step.width}"})

    @property
    def weight_count(self) -> int:
        return sum(len(term) for step in self.steps for term in step.weights)

    @property
    def homes(self) -> list[int]:
        """Where each value of a coefficient image goes, in the table of weights or that of biases."""
        homes = {a: step.first_weight + place for step in self.steps for a, place in step.loadable.items()}
        homes |= {
            a: step.first_channel + lane for step in self.steps for a, lane in step.loadable_biases.items()
        }
        return [homes[address] for address in range(len(homes))]

    @property
    def watched(self) -> dict[str, list[int]]:
        """Where the words are that the update of an adaptive filter reads."""
        assert self.graph.adaptation
        operands, rows = self.graph.ops[-1].operands.tolist(), self.memory.rows
        newest = [operands[0], operands[self.graph.adaptation.length]]
        return {
            "input": [rows[signal].at(delay).offset for signal, delay, _ in newest],
            "probe": [rows[operands[-1][SIGNAL]].offset],
            "residual": [rows[signal].offset for signal in self.graph.output_signals.tolist()],
        }

    @property
    def kinds(self) -> list[str]:
        return sorted({step.kind for step in self.steps})

    @property
    def variants(self) -> list[tuple[str, str]]:
        """The specialised loops that steps outside feedback need."""
        return sorted({(step.kind, step.curve) for step in (*self.before, *self.after)})

    @property
    def columns(self) -> list[str]:
        needed = {"table": self.tables, "fraction": self.tables, "lifted_bias": self.packs}
        return [name for name in _COLUMNS if needed.get(name, True)]

    def _moves(self, ports: Sequence[Port]) -> list[Move]:
        moves = []
        for number, port in enumerate(ports):
            for n, pair in enumerate(pairs(port.signals)):
                offsets = [self.memory.rows[signal].offset for signal in pair]
                runs = [offsets] if offsets[-1] == offsets[0] + 1 else [[offset] for offset in offsets]
                moves += [
                    Move(number, Place(2 * n + i, len(port.signals)), r[0], len(r))
                    for i, r in enumerate(runs)
                ]
        return moves

    def _steps(self, index: int, in_loop: bool) -> list[Step]:
        op = self.graph.ops[index]
        places: Mapping[int, Place] = self.memory.rows | self.memory.looped if in_loop else self.memory.rows
        operands = [places[signal].at(delay) for signal, delay, _ in op.operands.tolist()]
        size = (
            LOOP_LANES
            if in_loop and isinstance(op, Dot)
            else TILE
            if isinstance(op, Dot) and not is_wide(op)
            else 2
        )
        steps = []
        if in_bytes := index in self._byte_ops:
            assert isinstance(op, Dot)
            packs, offsets = packed(op, self.memory)
            operands = [Place(offset) for offset in offsets.tolist()]
            steps.append(Step("PACK", op.layer, 0, [], channels={name: [] for name in _COLUMNS}, packs=packs))
        for start in range(0, op.width, size):
            count = min(size, op.width - start)
            width = size if in_loop else count + count % 2
            channels = np.minimum(start + np.arange(width), op.width - 1)  # spare lanes repeat the last
            if isinstance(op, Dot):
                step = _dot_step(op, channels, operands, in_loop, self._addresses.get(index))
            elif isinstance(op, Product):
                step = Step(
                    "PRODUCT",
                    op.layer,
                    width,
                    [operands[c + side] for c in channels for side in (0, op.width)],
                )
            else:
                step = Step("ARGMAX", op.layer, width, operands)
            first = self.graph.starts[index] + start
            if in_loop:  # the offset and the stride of the first channel; the others follow it
                outs = [places[first].offset, places[first].stride, *[0] * (width - 2)]
            else:
                outs = [places[first + (lane & ~1)].offset for lane in range(width)]
            step.channels = {name: [0] * width for name in _COLUMNS} | {"out": outs}
            if not isinstance(op, Argmax):
                step.channels |= {
                    name: values[channels].tolist() for name, values in vars(op.requant).items()
                }
            if isinstance(op, Dot):
                self._add_tables(op, channels, step)
            if in_loop and step.curve == "SMALL_TABLE" and len(set(step.channels["table"])) == 1:
                step.curve = "COMMON_TABLE"
            step.kind = f"LOOP_{step.kind}" if in_loop else step.kind
            steps.append(_widened(step) if is_wide(op) else _narrowed(step) if in_bytes else step)
        return steps

    def _add_tables(self, op: Dot, channels: Array, step: Step) -> None:
        if not (table := op.table):
            return
        sizes = (op.requant.high >> table.fraction_bits)[channels] + 1
        step.curve = "SMALL_TABLE" if sizes.max() <= SMALL_TABLE else "LARGE_TABLE"
        step.channels["fraction"] = table.fraction_bits[channels].tolist()
        for lane, (channel, size) in enumerate(zip(channels, sizes)):
            packed = (table.slope[channel] * 65536 + table.base[channel] + 32768)[:size].tolist()
            entries = (*packed, *[0] * (SMALL_TABLE - len(packed)))
            if entries not in self._table_starts:
                self._table_starts[entries] = self._table_size
                self._table_size += len(entries)
                self.tables.append((op.layer, list(entries)))
            step.channels["table"][lane] = self._table_starts[entries]


def _lags(graph: FixedGraph) -> list[int]:
    """Loops that feed one another each run a sample behind the last, so that none waits for a fresh result."""
    lags, lag, reach = [], -1, -1
    for index in graph.phases[1]:
        lag += index > reach
        reach = max(reach, index, graph.producers(graph.ops[index].operands[:, SIGNAL]).max(initial=-1))
        lags.append(int(lag))
    return lags


def _widened(step: Step) -> Step:
    """Each of its two channels as two lanes: one for the weights' high bytes, one for their low bytes and the bias."""
    weights = np.reshape(step.weights, (-1, 2, 1, 2))
    channels = {name: np.repeat(values, 2).tolist() for name, values in step.channels.items()}
    channels["bias"][0::2], channels["shift"] = [0, 0], [shift - WIDE_SHIFT for shift in channels["shift"]]
    return replace(
        step,
        kind="WIDE",
        width=4,
        weights=np.concatenate([weights >> 8, weights & 255], axis=2).reshape(-1, 8).tolist(),
        channels=channels,
        loadable={address: 2 * place - place % 2 for address, place in step.loadable.items()},
        loadable_biases={address: 2 * lane + 1 for address, lane in step.loadable_biases.items()},
    )


def _narrowed(step: Step) -> Step:
    """On bytes, a pair of operands takes one word."""
    weights = np.reshape(step.weights, (-1, step.width, 2))
    lifted = step.channels["bias"] - LIFT * weights.sum(axis=(0, 2))
    return replace(
        step,
        kind=f"BYTES{step.width}",
        terms=[Place(term.offset // 2, 1) for term in step.terms],
        weights=[],
        byte_weights=np.tile(weights, 2).reshape(len(weights), -1).tolist(),
        channels=step.channels | {"lifted_bias": lifted.astype(np.int16).tolist()},
    )


def _dot_step(
    op: Dot, channels: Array, operands: list[Place], in_loop: bool, image: tuple[Array, Array] | None
) -> Step:
    """One term per pair of neighbouring words that any of the channels uses."""
    terms: dict[Place, dict[int, int]] = {}
    for column in np.flatnonzero(op.present[channels].any(axis=0)).tolist():
        half = operands[column].offset % 2
        terms.setdefault(Place(operands[column].offset - half, operands[column].stride), {})[half] = column
    # Feedback goes last, where it holds up the fewest additions.
    places = sorted(
        terms, key=lambda place: in_loop and any(op.operands[k, DELAY] for k in terms[place].values())
    )
    spare = len(places) % 2 * in_loop if places else 1 + in_loop  # a feedback loop takes terms two at a time

    def arranged(values: Array, absent: int) -> Array:
        table = np.full((len(places) + spare, len(channels), 2), absent)
        for row, place in zip(table, places):
            row[:, list(terms[place])] = values[channels][:, list(terms[place].values())]
        return table.reshape(len(table), -1)

    step = Step(
        "DOT" if in_loop else f"DOT{len(channels)}", op.layer, len(channels), places + [Place(0)] * spare
    )
    step.weights = arranged(op.weights, 0).tolist()
    if image:  # in reverse, so that a channel's own lane wins over the spare ones that repeat it
        step.loadable = {
            a: n for n, a in reversed(list(enumerate(arranged(image[0], -1).ravel().tolist()))) if a >= 0
        }
        step.loadable_biases = {a: n for n, a in reversed(list(enumerate(image[1][channels].tolist())))}
    return step
