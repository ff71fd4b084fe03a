"""All the cells of an adaptive filter and its update, and the two ways in which a user controls them."""

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.adaptation import (
    FREEZE,
    OCTAVE_BITS,
    OCTAVE_SHIFT,
    RESTORE,
    TAP_BITS,
    TAP_FRACTION,
    Adaptation,
)
from fdgen.codegen.hardware.adaptive.correlator import FIXED_OCTAVE, FREEZES, RESTORES, Correlator
from fdgen.codegen.hardware.adaptive.filters import Filters
from fdgen.codegen.hardware.adaptive.steering import Steering
from fdgen.codegen.hardware.adaptive.taps import Taps
from fdgen.codegen.hardware.adaptive.whitener import Whitener, taps_each
from fdgen.codegen.hardware.adaptive.words import FORMS, chain_length
from fdgen.codegen.hardware.cells import RESET, Block, Cell, Register, Wire
from fdgen.codegen.hardware.loaders import LitePort
from fdgen.codegen.hardware.logic import ALWAYS, Expr, concat, literal, net, widened
from fdgen.codegen.hardware.operands import Operands
from fdgen.codegen.hardware.sketch import Sketch, signed
from fdgen.codegen.registers import CONTROL, COUNT, STATUS, TAPS

UPDATE_LAYER = "update"
_STAGES = 18  # at most, from the filter's multipliers to the update


def multipliers_for(law: Adaptation, interval: int) -> int:
    """Those of the filter, the whitener and the step."""
    return (
        len(FORMS) * chain_length(law.length, interval) + -(-len(law.taps) // _taps_each(law, interval)) + 1
    )


def _taps_each(law: Adaptation, interval: int) -> int:
    """A pass must end before the filter's first multiplier reaches the end of the next block."""
    each = taps_each(law, (law.terms - _STAGES - chain_length(law.length, interval) - 1) * interval)
    assert each is not None
    return each


class Update:
    """`each_sample` moves with the samples, and `each_clock` with the multipliers."""

    def __init__(self, law: Adaptation, operands: Operands) -> None:
        pipeline, flow = operands.pipeline, operands.flow
        self.law, watcher = law, pipeline.netlist.watcher
        assert watcher is not None
        self.words = [word for word in pipeline.netlist.words if word.op in ("filter", "offset")]
        if pipeline.stage[watcher] - min(map(pipeline.reads_in, self.words)) > _STAGES:
            raise InputError(
                "the adaptive filter has too many stages for its update; raise --depth or lower --clock"
            )
        self.correlator = correlator = Correlator(law, watcher, pipeline, flow, UPDATE_LAYER)
        whitener = Whitener(law, correlator, _taps_each(law, flow.interval), UPDATE_LAYER)
        steering = Steering(law, correlator, whitener, UPDATE_LAYER)
        taps = Taps(law, correlator, whitener, steering, UPDATE_LAYER)
        filters = Filters(law, self.words, taps, operands)
        self.each_sample = [*filters.each_sample, correlator.sketch.block]
        self.each_clock = [*filters.each_clock, *(part.sketch.block for part in (whitener, steering, taps))]
        self._memory = taps.memory
        self._status = concat(steering.moves, widened(whitener.choice, 8), widened(steering.octave, 8))
        self.words.append(watcher)

    def lite_port(self, index_bits: int) -> list[Block]:
        port, sketch = LitePort(index_bits), Sketch("cfg_read", "")
        controls = net("controls")
        control = [
            Wire(controls, port.is_writing & port.write_index.equals(CONTROL)),
            *self._controls(port.data, controls, controls & _bit(port.data, RESTORE)),
        ]
        word = concat(FIXED_OCTAVE, literal(0, OCTAVE_SHIFT - 2), RESTORES, FREEZES)
        place = sketch.wire("place", port.read_index - literal(TAPS, index_bits), "adder")
        cases = [
            (port.read_index.equals(CONTROL), word),
            (port.read_index.equals(STATUS), self._status),
            (port.read_index.equals(COUNT), literal(len(self.law.taps), 8)),
        ]
        tap = signed(self._tap(sketch, place), self._status.width + 1)
        cases = [(test, widened(value, tap.width)) for test, value in cases]
        chosen = sketch.choice(
            "chosen", [*cases, (place.below(self.law.taps.size), tap)], literal(0, tap.width)
        )
        value = sketch.register("value", chosen, port.takes_read)
        return [port.writes(control, controls), port.reads(sketch.block.cells, signed(value, 32))]

    def arguments(self) -> Block:
        """For HLS. It reads `control` and `tap_index`, and drives `hls_status` and `hls_tap`."""
        note = "The controls. A change of the restore bit restores once."
        sketch, word = Sketch("hls", note, None), net("control_word", 32)
        asked = _bit(word, RESTORE)
        served = sketch.register("served", asked, reset=RESET)
        sketch.block.cells += self._controls(word, ALWAYS, sketch.wire("asks", asked ^ served))
        sketch.wire("status", self._status)
        self._tap(sketch, net("tap_place", 32))
        return sketch.block

    def _controls(self, word: Expr, writes: Expr, restores: Expr) -> list[Cell]:
        """A restore waits for the end of a block."""
        pending = net("restore_pending")
        return [
            Register(FREEZES, _bit(word, FREEZE), writes, RESET),
            Register(FIXED_OCTAVE, word.part(OCTAVE_SHIFT, OCTAVE_BITS), writes, RESET),
            Wire(pending, restores | (RESTORES & ~self.correlator.ends), "control"),
            Register(RESTORES, pending, ALWAYS, RESET),
        ]

    def _tap(self, sketch: Sketch, place: Expr) -> Expr:
        fine = sketch.wire("fine", self._memory.read(place.part(0, self._memory.address.width)))
        return sketch.wire("tap", fine.part(TAP_FRACTION, TAP_BITS))


def _bit(word: Expr, mask: int) -> Expr:
    return word.part(mask.bit_length() - 1)
