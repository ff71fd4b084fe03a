"""Values that wait for a late stage take few flip-flops. `test_random_graphs` simulates the same graphs."""

import pytest
from random_graphs import random_graph

from fdgen.codegen.hardware.cells import Register
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.hardware.flow import ADVANCE
from fdgen.codegen.hardware.pipeline import Pipeline
from fdgen.codegen.settings import Settings


def test_a_late_stage_delays_one_copy_itself(monkeypatch):
    def flip_flops():
        return summary(Settings(target="asic").hardware(random_graph(5)), "xc7")["flip_flops"]

    fewer = flip_flops()
    monkeypatch.setattr(Pipeline, "_plan_late_lines", lambda self, reads: {})
    assert fewer < flip_flops()


@pytest.mark.parametrize(("target", "shifts"), [("fpga", True), ("asic", False)])
def test_only_an_fpga_gives_a_run_of_copies_one_enable(target, shifts):
    circuit = Settings(target=target, device="ecp5").hardware(random_graph(13))
    cells = [cell for block in circuit.neurons for cell in block.cells if isinstance(cell, Register)]
    assert any(cell.enable == ADVANCE for cell in cells) == shifts
    assert (summary(circuit, "xc7")["flip_flops"] < summary(circuit, "ecp5")["flip_flops"]) == shifts
