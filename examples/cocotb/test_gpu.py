"""A job on `heddle_gpu`, with cocotbext-axi on both AXI ports and random pauses on every channel.

It runs once straight through, and then several times with each launch first aborted at a random cycle.
It reads the `job.json` and the images of `heddle export --testbench`.
"""

import json
import logging
import math
import os
import random
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam, AxiResp

# Its signals are found at run time.
Design = Any

# From heddle_registers.h.
IDENTITY, STATUS, ACKNOWLEDGE, ABORT, FAULT_KIND, CYCLES = 0x000, 0x004, 0x00C, 0x058, 0x080, 0x100
STATUS_DONE, STATUS_ABORTING = 2, 8

PERIOD_NS = 10
MAX_CYCLES = 10_000_000
ROUNDS = int(os.environ["HEDDLE_ABORTS"])
FORMATS = dict(zip("u8 s8 u16 s16 u32 s32 u64 s64 f16 f32 f64".split(), "BbHhIiQqefd", strict=True))
FOLDER = Path(os.environ["HEDDLE_EXPORT"])
JOB = json.loads((FOLDER / "job.json").read_text())


def pauses() -> Iterator[bool]:
    share = random.uniform(0.1, 0.6)
    while True:
        yield random.random() < share


def connect(dut: Design) -> tuple[AxiLiteMaster, AxiRam]:
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="cocotbext")
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.clk, dut.reset)
    memory = AxiRam(AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.reset, size=2**32)
    for port in host, memory:
        write, read = port.write_if, port.read_if
        for channel in write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel:
            channel.set_pause_generator(pauses())
    return host, memory


def load(memory: AxiRam, image: Path) -> None:
    address = 0
    for line in image.read_text().split():
        if line.startswith("@"):
            address = 4 * int(line[1:], 16)
        else:
            memory.write_dword(address, int(line, 16))
            address += 4


def check(memory: AxiRam, buffer: dict[str, Any]) -> None:
    element = struct.Struct("<" + FORMATS[buffer["type"]])
    for index, line in enumerate((FOLDER / buffer["image"]).read_text().split()):
        found = memory.read(buffer["address"] + index * element.size, element.size)
        expected = bytes.fromhex(line)[::-1]
        (got,), (wanted,) = element.unpack(found), element.unpack(expected)
        right = found == expected or math.isnan(got) and math.isnan(wanted)
        if buffer["rtol"] is not None and math.isfinite(wanted):
            right |= abs(got - wanted) <= buffer["atol"] + buffer["rtol"] * abs(wanted)
        assert right, f"{buffer['name']}[{index}] is {got}, expected {wanted}"


async def begin(dut: Design) -> tuple[AxiLiteMaster, AxiRam]:
    host, memory = connect(dut)
    dut.reset.value = 1
    Clock(dut.clk, PERIOD_NS, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    dut.reset.value = 0
    assert await host.read_dword(IDENTITY) >> 8 == int.from_bytes(b"HDL")
    assert (await host.write(ACKNOWLEDGE, b"\x01")).resp == AxiResp.SLVERR, "a part of a register is refused"
    return host, memory


def prepare(memory: AxiRam, launch: dict[str, Any]) -> None:
    memory.write(launch["clear_from"], bytes(JOB["memory_bytes"] - launch["clear_from"]))
    load(memory, FOLDER / launch["image"])


async def start(host: AxiLiteMaster, launch: dict[str, Any]) -> None:
    for register in launch["registers"]:
        response = await host.write(register["address"], register["value"].to_bytes(4, "little"))
        assert response.resp == AxiResp.OKAY


async def finish(dut: Design, host: AxiLiteMaster) -> int:
    """Waits for a launch, and gives its cycles."""
    if not dut.irq.value:
        await with_timeout(RisingEdge(dut.irq), MAX_CYCLES * PERIOD_NS, "ns")
    assert await host.read_dword(STATUS) == STATUS_DONE, f"fault {await host.read_dword(FAULT_KIND)}"
    cycles = int(await host.read_qword(CYCLES))
    await host.write_dword(ACKNOWLEDGE, 1)
    return cycles


async def abort(dut: Design, host: AxiLiteMaster) -> None:
    """The memory is not reset, so an answer that it still owed would be taken for the next launch's."""
    await host.write_dword(ABORT, 1)
    while (status := await host.read_dword(STATUS)) & STATUS_ABORTING:
        pass
    assert status == 0 and not dut.irq.value
    for _ in range(20):
        await RisingEdge(dut.clk)
        busy = [name for name in ("aw", "w", "b", "ar", "r") if getattr(dut, f"m_axi_{name}valid").value]
        assert not busy, f"channel {busy[0]} is busy after an abort"


@cocotb.test()
async def the_job_gives_its_expected_results(dut: Design) -> None:
    host, memory = await begin(dut)
    for launch in JOB["launches"]:
        prepare(memory, launch)
        await start(host, launch)
        cocotb.log.info("%s: %d cycles", launch["kernel"], await finish(dut, host))
    for buffer in JOB["expected"]:
        check(memory, buffer)


@cocotb.test()
async def a_launch_that_is_aborted_at_any_cycle_is_followed_by_a_right_one(dut: Design) -> None:
    host, memory = await begin(dut)
    cycles = [200] * len(JOB["launches"])
    for _ in range(ROUNDS):
        memory.write(0, bytes(JOB["memory_bytes"]))
        for index, launch in enumerate(JOB["launches"]):
            prepare(memory, launch)
            before = memory.read(0, JOB["memory_bytes"])
            await start(host, launch)
            await ClockCycles(dut.clk, random.randint(1, cycles[index]))
            await abort(dut, host)
            memory.write(0, before)
            await start(host, launch)
            cycles[index] = await finish(dut, host)
        for buffer in JOB["expected"]:
            check(memory, buffer)
