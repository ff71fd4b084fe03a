"""The cells of a finisher, which makes neurons from partial sums, one after another. See `jobs`."""

from collections.abc import Mapping

from fdgen.analyzer.fixed.graph import Dot
from fdgen.codegen.hardware.banks import Banks
from fdgen.codegen.hardware.cells import Wire
from fdgen.codegen.hardware.flow import Flow
from fdgen.codegen.hardware.holds import Wait, held
from fdgen.codegen.hardware.jobs import TO_CODE, TO_TOTAL, fraction_bits
from fdgen.codegen.hardware.logic import Expr, any_bit, concat, less, literal, net, widened
from fdgen.codegen.hardware.lookups import Lookup, look_up
from fdgen.codegen.hardware.netlist import Finish, Word
from fdgen.codegen.hardware.pipeline import Pipeline, Tap
from fdgen.codegen.hardware.sequencer import Sequencer, cut, resized, signed_bits
from fdgen.codegen.hardware.sketch import sign, signed


class Finisher(Sequencer):
    """`results` has the net that shows each word, in two's complement, in the clock before it is ready."""

    def __init__(
        self,
        words: Mapping[Word, Finish],
        totals: Mapping[int, Expr],
        pipeline: Pipeline,
        flow: Flow,
        banks: Banks | None,
    ) -> None:
        """`totals` has the net on which each multiplier shows its sums."""
        self.words = dict(sorted(words.items(), key=lambda item: item[1].job.start))
        first, job = next(iter(self.words)), next(iter(words.values())).job
        name = f"finisher{job.finisher}"
        turns = (f"{word.group.name} ({finish.job.start})" for word, finish in self.words.items())
        note = f"{name} adds up, shifts and clamps these, from the clock given in their stage: {', '.join(turns)}."
        super().__init__(name, note, first.layer, flow)
        self.pipeline, self.fraction_bits = pipeline, job.fraction_bits
        # When the last partial sum of each is taken.
        self.ends = {w: f.job.start + len(f.macs) - (not f.rest) for w, f in self.words.items()}
        width = max(2, *(finish.width for finish in words.values()))
        terms = self.gathered("terms", self._terms(totals, width))
        term = self.register("term", self.select("term_picked", terms))
        code = self._clamped(self._total(term, self.register("bias", self._biases(width, banks))))
        lookups = {
            w: self._lookup(w, f) for w, f in self.words.items() if isinstance(f.op, Dot) and f.op.table
        }
        results, self.tables = look_up(self, code, lookups, self.fraction_bits)
        self.results = dict.fromkeys(words, code) | results
        for word, finish in self.words.items():
            if Tap(word) in pipeline.used:
                kept = self.keep(
                    f"{word.name}_kept", _as_signal(self.results[word], word), [finish.job.ready - 1]
                )
                self.add(Wire(net(word.name, word.width), kept))

    def _terms(self, totals: Mapping[int, Expr], width: int) -> dict[int, Expr]:
        """What it takes in each clock."""
        waits, may_queue = [], any(mac.pace.gathers for f in self.words.values() for mac in f.macs)
        for word, finish in self.words.items():
            start = finish.job.start
            if finish.rest:
                bits, size = finish.rest
                value = widened(self.pipeline.read(bits, self.pipeline.reads_in(word)), size)
                rest = self.add(Wire(net(f"{word.name}_rest", size), value))
                waits.append(Wait(rest, min(size, width), self.flow.interval - 1, start))
            for taken, mac in enumerate(finish.macs, start + bool(finish.rest)):
                waits.append(Wait(totals[mac.unit], min(mac.width, width), mac.ready - 1, taken))
        return {clock: resized(value, width) for clock, value in held(self, waits, may_queue).items()}

    def _biases(self, width: int, banks: Banks | None) -> Expr:
        values, interval = dict[int, Expr](), self.flow.interval
        frozen = {f.job.start + 1: f.bias.value for f in self.words.values() if f.bias.address is None}
        loadable = {
            f.job.start: (f.bias, self.pipeline.reads_in(word) + f.job.start // interval)
            for word, f in self.words.items()
            if f.bias.address is not None
        }
        if frozen:
            bias = self.wire("frozen_bias", self.frozen("biases_rom", signed_bits(*frozen.values()), frozen))
            values |= dict.fromkeys(frozen, resized(bias, width))
        if banks and loadable:
            bits = max(bias.signed_width for bias, _ in loadable.values())
            bias = self.wire("loaded_bias", self.loadable("biases", bits, loadable, banks, late=True))
            values |= {clock + 1: resized(bias, width) for clock in loadable}
        return self.select("bias_picked", values)

    def _total(self, term: Expr, bias: Expr) -> Expr:
        starts = {
            clock + TO_TOTAL - 1: int(clock == finish.job.start)
            for word, finish in self.words.items()
            for clock in range(finish.job.start, self.ends[word] + 1)
        }
        if not all(starts.values()):
            bias = self.choice(
                "carried", [(self.constant("restarts", 1, starts), bias)], self.net("total", term.width), ""
            )
        return self.register("total", self.wire("added", term + bias, "adder"))

    def _clamped(self, total: Expr) -> Expr:
        """Each code in two's complement. A table's is scaled to have all the finisher's fraction bits."""
        shifts, lows, highs, sizes = dict[int, int](), dict[int, int](), dict[int, int](), [2]
        for word, finish in self.words.items():
            op, channel, clock = finish.op, finish.channel, self.ends[word] + TO_TOTAL
            _, shift, least, most = (int(values[channel]) for values in vars(op.requant).values())
            if isinstance(op, Dot) and op.table:
                finer = self.fraction_bits - int(op.table.fraction_bits[channel])
                shift, least, most = shift - finer, _scaled(least, finer), _scaled(most + 1, finer, True) - 1
            shifts[clock], lows[clock + 1], highs[clock + 1] = shift, least, most
            sizes.append(finish.width - shift)
        bits = max(2, signed_bits(*lows.values(), *highs.values()))
        width = max(bits, *sizes)
        picked = self.select("shifted", {clock: resized(total, width, n) for clock, n in shifts.items()})
        scaled = self.register("scaled", picked)
        low, high = self.constant("low", bits, lows), self.constant("high", bits, highs)
        if min(highs.values()) >= 0 >= max(lows.values()):
            under, over = _below(scaled, low, list(lows.values())), _above(scaled, high, list(highs.values()))
        else:
            value, floor, ceiling = (_offset(part, width) for part in (scaled, low, high))
            under, over = less(value, floor), less(ceiling, value)
        beyond = self.register("beyond", self.wire("outside", over | under))
        end = self.register("end", self.choice("end_picked", [(under, low)], high))
        inside = self.register("inside", scaled.part(0, bits))
        return self.register("code", self.choice("clamped", [(beyond, end)], inside))

    def _lookup(self, word: Word, finish: Finish) -> Lookup:
        op, channel = finish.op, finish.channel
        assert isinstance(op, Dot) and op.table
        count = 1 + (int(op.requant.high[channel]) >> int(op.table.fraction_bits[channel]))
        bases, slopes = op.table.base[channel, :count], op.table.slope[channel, :count]
        bits = fraction_bits(op, channel)
        return Lookup(
            self.ends[word] + TO_CODE,
            tuple(bases.tolist()),
            tuple(slopes.tolist()) if bits else (),
            bits,
            word.width + (not word.rest),
        )


def _scaled(value: int, bits: int, upwards: bool = False) -> int:
    return value << bits if bits >= 0 else -(-value >> -bits) if upwards else value >> -bits


def _above(value: Expr, end: Expr, ends: list[int]) -> Expr:
    """For an end that is never negative. It needs no comparator if it is always a run of ones."""
    bits = end.width - 1
    field, limit = value.part(0, bits), cut(end, bits)
    passes = field & ~limit if all(n & (n + 1) == 0 for n in ends) else less(limit, field)
    return ~sign(value) & any_bit(concat(*_top(value, bits), passes))


def _below(value: Expr, end: Expr, ends: list[int]) -> Expr:
    """For an end that is never positive."""
    if not any(ends):
        return sign(value)
    bits = end.width - 1
    field, limit = value.part(0, bits), cut(end, bits)
    passes = ~field & limit if all(-n & (-n - 1) == 0 for n in ends) else less(field, limit)
    return sign(value) & any_bit(concat(*(~part for part in _top(value, bits)), passes, ~cut(end, 1, bits)))


def _top(value: Expr, low: int) -> list[Expr]:
    """Its bits from `low` up to the sign, if there are any."""
    return [value.part(low, value.high - low)] if value.high > low else []


def _offset(value: Expr, width: int) -> Expr:
    """A two's complement net or constant in offset binary, which compares as unsigned."""
    if value.op == "constant":
        return literal(signed(value, width).number ^ 1 << width - 1, width)
    return concat(~value.part(value.high), resized(value, width - 1))


def _as_signal(code: Expr, word: Word) -> Expr:
    """A result as its signal is held: if signed, with its top bit inverted."""
    if not word.rest:
        return resized(code, word.width)
    return concat(~code.part(code.high), *[resized(code, word.width - 1)] * (word.width > 1))
