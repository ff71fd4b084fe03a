"""Run by cocotb: an adaptive kernel in its core, under its driver, against the C kernel."""

import ctypes

import cocotb
import numpy as np
from harness import GIVEN, OUT_OF_RANGE, Harness
from numpy.testing import assert_array_equal

scene = cocotb.test(timeout_time=1_000_000)


@scene
async def it_gives_the_c_kernels_words_taps_and_step(dut):
    core = await Harness.start(dut)
    for step in GIVEN["steps"]:
        for call in step["calls"]:
            await core.call(*call)
        assert await core.call("set_step", 32) == await core.call("set_step", -1) == OUT_OF_RANGE
        assert_array_equal(await core.stream(np.array(step["tx"]), np.array(step["rx"])), step["residual"])
        if "taps" in step:
            taps = (ctypes.c_int16 * len(step["taps"]))()
            await core.call("taps", taps)
            assert (list(taps), await core.call("step")) == (step["taps"], step["step"])
