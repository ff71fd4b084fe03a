"""Inside the simulator: cocotbext-axi's models on every port of `k_axi`, and its C driver on top of them."""

import ctypes
import itertools
import json
import random
import re
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles
from cocotbext import axi

OK, NOT_FOUND, OTHER_MODEL, OUT_OF_RANGE, BUSY = range(5)
MACROS = {
    name: int(value, 16)
    for name, value in re.findall(r"#define K_AXI_(\w+) (0x\w+)u", Path("k_driver.h").read_text())
}
GIVEN = json.loads(Path("given.json").read_text())
_Read = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)
_Write = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)


class _Bus(ctypes.Structure):
    _fields_ = (("read", _Read), ("write", _Write), ("context", ctypes.c_void_p))


class Power(ctypes.Structure):
    _fields_ = (("rx", ctypes.c_uint64), ("residual", ctypes.c_uint64), ("db", ctypes.c_double))


class Harness:
    @classmethod
    async def start(cls, dut, stalls=True):
        dut.aresetn.value = 0
        cocotb.start_soon(Clock(dut.aclk, 10).start(start_high=False))
        self = cls(dut, stalls)
        await self.reset()
        return self

    def __init__(self, dut, stalls):
        self.dut, self.lanes, self.refused = dut, len(dut.s_axis_rx_tdata) // 32, 0
        common = dut.aclk, dut.aresetn, False
        self.tx, self.rx, self.residual = (
            model(axi.AxiStreamBus.from_prefix(dut, prefix), *common, byte_lanes=1)
            for model, prefix in (
                (axi.AxiStreamSource, "s_axis_tx"),
                (axi.AxiStreamSource, "s_axis_rx"),
                (axi.AxiStreamSink, "m_axis_residual"),
            )
        )
        self.bus = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), *common)
        writes, reads = self.bus.write_if, self.bus.read_if
        channels = writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel
        for seed, port in enumerate((self.tx, self.rx, self.residual, *channels) if stalls else ()):
            port.set_pause_generator(itertools.cycle(random.Random(seed).choices((0, 1), (3, 1), k=97)))
        self._driver = ctypes.CDLL(str(Path("driver.so").resolve()))
        self._core = _Bus(
            _Read(lambda _, offset: resume(self.bus.read_dword)(offset)),
            _Write(lambda _, offset, value: resume(self._counted_write)(offset, value)),
        )

    async def reset(self):
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, 2)
        self.dut.aresetn.value = 1
        await ClockCycles(self.dut.aclk, 2)

    async def write(self, offset, value, size=4):
        """Whether it was accepted."""
        answer = await self.bus.write(offset, (value % 2 ** (8 * size)).to_bytes(size, "little"))
        return answer.resp == axi.AxiResp.OKAY

    async def _counted_write(self, offset, value):
        self.refused += not await self.write(offset, value)

    async def read(self, register):
        return await self.bus.read_dword(MACROS[f"REG_{register}"])

    async def call(self, function, *arguments):
        """A function of the driver. None may make a write that the core refuses."""

        def blocking():
            return getattr(self._driver, f"k_axi_{function}")(ctypes.byref(self._core), *arguments)

        result = await bridge(blocking)()
        assert not self.refused
        return result

    async def flags(self):
        status = await self.call("take_status")
        return {name for name in GIVEN["flags"] if status & MACROS[name]}

    def beats(self, samples):
        return [
            int.from_bytes(row.tobytes(), "little")
            for row in samples.astype("<i2").reshape(-1, 2 * self.lanes)
        ]

    async def stream(self, tx, rx):
        """The residual, as (samples, 2). rx goes as one packet, whose end and tuser must come out with it."""
        beats = self.beats(rx)
        marks = [number % 2 ** len(self.dut.s_axis_rx_tuser) for number in range(len(beats))]
        if tx is not None:
            await self.tx.send(self.beats(tx))
        await self.rx.send(axi.AxiStreamFrame(beats, tuser=marks))
        packet = await self.residual.recv(compact=False)
        assert packet.tuser == marks
        words = b"".join(beat.to_bytes(4 * self.lanes, "little") for beat in packet.tdata)
        return np.frombuffer(words, "<i2").reshape(-1, 2)
