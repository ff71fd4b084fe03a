"""Run by cocotb: every feature of the wrapper, around a stand-in kernel whose residual is rx[n - lag] - tx[n]."""

import ctypes

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from harness import BUSY, GIVEN, MACROS, OK, OUT_OF_RANGE, Harness, Power
from numpy.testing import assert_array_equal

PARAMETERS, LAG, LANES = GIVEN["parameters"], GIVEN["lag"], GIVEN["lanes"]
scene = cocotb.test(timeout_time=100_000)
rng = np.random.default_rng(0)


def late(samples, delay):
    return np.concatenate([np.zeros((delay, 2), int), samples])[: len(samples)]


def converted(side, codes):
    """The words on the port, with garbage in the unused bits, and what the kernel should get."""
    spare = 16 - PARAMETERS[f"{side}_BITS"]
    garbage = rng.integers(0, 2**spare, codes.shape)
    if PARAMETERS[f"{side}_LEFT_JUSTIFIED"]:
        port, value = codes << spare | garbage, codes << spare
    else:
        port, value = codes % 2 ** (16 - spare) | garbage << 16 - spare, codes
    return port, np.clip(np.floor(value * 2.0 ** PARAMETERS[f"{side}_SHIFT"]), -32768, 32767).astype(int)


def signal(side, beats):
    """At an eighth of full scale."""
    reach = 2 ** (PARAMETERS[f"{side}_BITS"] - 4)
    return converted(side, rng.integers(-reach, reach, (beats * LANES, 2)))


@scene
async def it_says_what_it_is_and_refuses_bad_writes(dut):
    core, limit = await Harness.start(dut), PARAMETERS["MAX_DELAY"]
    assert await core.call("check") == OK and await core.read("LANES") == LANES
    assert await core.write(MACROS["REG_DELAY"], -limit)
    for register, value in (
        ("DELAY", limit + 1),
        ("DELAY", -limit - 1),
        ("DELAY", 65536),
        ("MEASURE", 1 << 24),
        ("ID", 0),
    ):
        assert not await core.write(MACROS[f"REG_{register}"], value)
    assert not await core.write(MACROS["REG_DELAY"], 0, size=2) and not await core.write(
        0x800 + MACROS["REG_DELAY"], 0
    )
    assert await core.call("set_delay", limit + 1) == await core.call("start_power", 0) == OUT_OF_RANGE
    assert await core.read("DELAY") == -limit % 2**32 and await core.bus.read_dword(0x800) == 0
    await core.reset()
    assert await core.read("DELAY") == 0 and await core.read("CONTROL") == 0


@scene
async def the_delay_changes_in_mid_stream_and_bypass_keeps_in_step(dut):
    core, limit = await Harness.start(dut), PARAMETERS["MAX_DELAY"]
    await core.stream(signal("TX", 5)[0], signal("RX", 5)[0])  # history that the reset must forget
    await core.reset()
    delays = np.clip(
        [limit, -limit, 0, 1, -1, LANES, -LANES - 1, 2 * LANES - 1, limit, -limit], -limit, limit
    )
    beats = limit // LANES // 3 + 3
    (tx_port, tx), (rx_port, rx) = signal("TX", beats * len(delays)), signal("RX", beats * len(delays))
    entered = np.zeros((0, 2), int)  # rx as the kernel got it
    for number, delay in enumerate(delays.tolist()):
        rows = slice(number * beats * LANES, (number + 1) * beats * LANES)
        entered = np.concatenate([entered, late(rx, max(-delay, 0))[rows]])
        bypass = number in (1, 6)
        assert await core.call("set_delay", delay) == OK
        await core.call("set_bypass", bypass)
        cancelled = late(entered, LAG)[rows] - late(tx, max(delay, 0))[rows]
        expected = late(rx, max(-delay, 0) + LAG)[rows] if bypass else cancelled
        assert_array_equal(await core.stream(tx_port[rows], rx_port[rows]), expected)


@scene
async def rx_flows_at_full_rate_while_tx_is_idle(dut):
    core = await Harness.start(dut, stalls=False)
    (tx_port, tx), (rx_port, rx) = signal("TX", 30), signal("RX", 30)
    await core.call("set_free_running", 1)
    await core.call("set_bypass", 0)  # it must leave the other mode alone
    tx[: 10 * LANES], tx[20 * LANES :] = 0, 0
    thirds = [slice(n * 10 * LANES, (n + 1) * 10 * LANES) for n in range(3)]
    for rows, sends in zip(thirds, (False, True, False)):
        residual = await core.stream(tx_port[rows] if sends else None, rx_port[rows])
        assert_array_equal(residual, (late(rx, LAG) - tx)[rows])
        assert await core.flags() == (set() if sends else {"TX_IDLE"})
    await core.call("set_free_running", 0)
    await core.rx.send(core.beats(rx_port))
    await ClockCycles(dut.aclk, 20)
    assert core.residual.empty() and await core.flags() == {"RX_WAITED"}


@scene
async def each_flag_has_its_own_cause_and_sticks(dut):
    core = await Harness.start(dut, stalls=False)
    tx_top, rx_top = (2 ** (PARAMETERS[f"{side}_BITS"] - 1) for side in ("TX", "RX"))
    peak = PARAMETERS["TX_PEAK"] / converted("TX", np.array([tx_top // 4]))[1][0] * (tx_top // 4)

    async def flags_after(tx_codes, rx_codes):
        tx, rx = np.zeros((2, (LAG + 2) * LANES, 2), int)
        tx[LAG + LANES - 1], rx[LANES - 1] = tx_codes, rx_codes
        await core.stream(converted("TX", tx)[0], converted("RX", rx)[0])
        return await core.flags()

    assert (
        await flags_after((0.99 * peak, 0), (1, 1))
        == await flags_after((-0.7 * peak, 0.7 * peak), 0)
        == set()
    )
    assert await flags_after((0, -1.02 * peak), 0) == {"TX_OVERDRIVEN"}
    assert await flags_after((0.73 * peak, -0.73 * peak), 0) == {"TX_OVERDRIVEN"}
    assert await flags_after((0, tx_top - 1), 0) - {"RESIDUAL_CLIPPED"} == {"TX_FULL_SCALE", "TX_OVERDRIVEN"}
    reaches = converted("RX", np.array([-rx_top]))[1][0] == -32768
    assert await flags_after(0, (-rx_top, 0)) == {"RX_FULL_SCALE", *["RESIDUAL_CLIPPED"] * bool(reaches)}
    await core.tx.send([0] * 9)
    await ClockCycles(dut.aclk, 20)
    assert await core.flags() == {"TX_WAITED"}


@scene
async def the_meter_gives_the_cancellation(dut):
    core, power = await Harness.start(dut), Power()
    if not PARAMETERS["POWER_METER"]:
        assert await core.call("start_power", 1) == OUT_OF_RANGE
        return
    top = 2 ** (PARAMETERS["RX_BITS"] - 1)
    (tx_port, tx), (rx_port, rx) = signal("TX", 40), converted("RX", rng.integers(-top, top, (40 * LANES, 2)))
    await core.call("set_bypass", 1)
    assert await core.call("start_power", 999) == await core.call("start_power", 37) == OK
    await core.stream(tx_port[: 36 * LANES], rx_port[: 36 * LANES])
    assert await core.call("read_power", ctypes.byref(power)) == BUSY
    await core.stream(tx_port[36 * LANES :], rx_port[36 * LANES :])
    assert await core.call("read_power", ctypes.byref(power)) == OK
    rows, rx = np.arange(37) * LANES + np.arange(37) % LANES, late(rx, LAG)
    energies = [int((x[rows].astype(np.int16).astype(int) ** 2).sum()) for x in (rx, rx - tx)]
    assert [power.rx, power.residual] == energies and power.rx > 2**32
    assert abs(power.db - 10 * np.log10(energies[0] / energies[1])) < 1e-9
