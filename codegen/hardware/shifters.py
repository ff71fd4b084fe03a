"""Long runs of stage registers that only the next one reads. With one enable and no reset, a LUT holds a bit of each.

Copies of a waiting value load at every advance. Between samples they repeat the last, so no more bits toggle.
A run within a delay line is hidden by the register that ends it, which stays at rest until the run has filled.
"""

from fdgen.codegen.hardware.cells import RESET, Block
from fdgen.codegen.hardware.flow import ADVANCE, Flow
from fdgen.codegen.hardware.logic import Expr
from fdgen.codegen.hardware.pipeline import Pipeline, StageRegister, Tap
from fdgen.codegen.hardware.sketch import Sketch

_SHORTEST_RUN, _SHORTEST_FOLDED = 4, 3  # registers that are worth the site of a shift-register LUT


class Shifters:
    """`places` has each register's place in its run, and `blocks` the counters that say when runs have filled."""

    def __init__(self, pipeline: Pipeline, flow: Flow, is_asic: bool) -> None:
        """At a sample a clock, sites are dearer than in a folded kernel, so delay lines stay in flip-flops.

        An ASIC has no runs, since it gates the clock of each stage.
        """
        self.flow, is_folded = flow, flow.interval > 1
        shortest = _SHORTEST_FOLDED if is_folded else _SHORTEST_RUN
        runs = _runs(pipeline) if pipeline.retimes and not is_asic else []
        runs = [run for run in runs if len(run) >= shortest and (run[0].copies or is_folded)]
        self.places = {tap: place for run in runs for place, tap in enumerate(run)}
        ends = [pipeline.registers[run[-1]] for run in runs if not run[-1].copies]
        self._counts: dict[int, Expr] = {}
        self.blocks: list[Block] = []
        for stage in sorted({end.stage for end in ends}):
            most = max(end.tap.place for end in ends if end.stage == stage)
            note = f"How many places of the delay lines of stage {stage} hold samples, up to {most}."
            sketch = Sketch("filled", note, enable=flow.load.part(stage))
            count = sketch.net(f"s{stage}", most.bit_length())
            self._counts[stage] = sketch.counter(f"s{stage}", count.width, count.below(most))
            self.blocks.append(sketch.block)

    def enable(self, register: StageRegister) -> Expr:
        is_copy = register.tap.copies and register.tap in self.places
        return ADVANCE if is_copy else self.flow.load.part(register.stage)

    def reset(self, register: StageRegister) -> Expr | None:
        tap = register.tap
        if tap in self.places:
            return None
        if tap.source in self.places and not tap.copies:
            return RESET | self._counts[register.stage].below(tap.source.place)
        return RESET if register.resets else None


def _runs(pipeline: Pipeline) -> list[list[Tap]]:
    """The register that ends a run is no part of it, since logic gets its value sooner from a flip-flop."""
    chained = [tap for tap in pipeline.registers if not tap.further]
    following = {tap.source: tap for tap in chained}
    branches = pipeline.tapped | {tap.source for tap in chained if tap.copies == 1}
    inner = {tap for tap in chained if tap not in branches}
    runs = [[tap] for tap in chained if tap in inner and tap.source not in inner]
    for run in runs:
        while following[run[-1]] in inner:
            run.append(following[run[-1]])
    return runs
