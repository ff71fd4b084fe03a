"""Run by cocotb: a real loadable kernel in its core, under its driver, against the C kernel's words."""

import ctypes
from pathlib import Path

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from harness import BUSY, GIVEN, MACROS, OK, OTHER_MODEL, OUT_OF_RANGE, Harness, Power
from numpy.testing import assert_array_equal

scene = cocotb.test(timeout_time=1_000_000)


async def load(core, image):
    return await core.call("load", image, ctypes.c_size_t(len(image)))


@scene
async def it_gives_the_c_kernels_words(dut):
    core, power = await Harness.start(dut), Power()
    for number, step in enumerate(GIVEN["steps"]):
        if number:  # the first needs no register written
            assert await core.call("set_delay", step["delay"]) == OK
            assert await load(core, Path(step["image"]).read_bytes()) == OK
            assert await core.call("start_power", len(step["rx"]) // core.lanes) == OK
        assert_array_equal(await core.stream(np.array(step["tx"]), np.array(step["rx"])), step["residual"])
    assert await core.call("check") == await core.call("read_power", ctypes.byref(power)) == OK
    beats = np.arange(len(step["rx"]) // core.lanes)
    assert (
        power.residual == np.square(step["residual"])[beats * core.lanes + beats % core.lanes].sum()
        and power.db > 20
    )


@scene
async def a_bad_image_or_a_stalled_output_loads_nothing(dut):
    core, image = await Harness.start(dut, stalls=False), Path("k_image.bin").read_bytes()
    assert await load(core, image[:-4]) == await load(core, image[:8] + bytes(4) + image[12:]) == OTHER_MODEL
    assert await load(core, image[:16] + (1 << 20).to_bytes(4, "little") + image[20:]) == OUT_OF_RANGE
    assert not await core.write(MACROS["WINDOW"] + 4, 0)  # the kernel's own refusal comes through
    core.residual.pause = True
    await core.tx.send([0] * 40)
    await core.rx.send([0] * 40)
    await ClockCycles(dut.aclk, 200)
    assert [await load(core, image), await load(core, image)] == [OK, BUSY]
