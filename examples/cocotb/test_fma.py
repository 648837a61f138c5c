"""`heddle_fma32` against exact arithmetic, with gaps in its input and with results refused."""

import math
import random
import struct
from collections import deque
from fractions import Fraction
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

# Its signals are found at run time.
Design = Any

OPERATIONS = 2000
NEAREST, ZERO, DOWN, UP = range(4)
SIGN = 0x8000_0000
INFINITY, NAN = 0x7F80_0000, 0x7FFF_FFFF
FRACTION_BITS, BIAS = 23, 127


def value(bits: int) -> float:
    return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])


def rounded(exact: Fraction, rounding: int) -> int:
    """The bits of a number other than zero. Its denominator is a power of two."""
    size = abs(exact)
    exponent = max(size.numerator.bit_length() - size.denominator.bit_length(), 1 - BIAS)
    scaled = size / Fraction(2) ** (exponent - FRACTION_BITS)
    outward = rounding == (DOWN if exact < 0 else UP)
    significand = round(scaled) if rounding == NEAREST else math.ceil(scaled) if outward else int(scaled)
    # The hidden bit carries into the exponent.
    bits = ((exponent + BIAS - 1) << FRACTION_BITS) + significand
    largest = INFINITY if outward or rounding == NEAREST else INFINITY - 1
    return min(bits, largest) | (SIGN if exact < 0 else 0)


def fma(a: int, b: int, c: int, rounding: int) -> int:
    # A double holds the product of two floats exactly.
    product, addend = value(a) * value(b), value(c)
    if not math.isfinite(total := product + addend):
        return NAN if math.isnan(total) else INFINITY | (SIGN if total < 0 else 0)
    if exact := Fraction(product) + Fraction(addend):
        return rounded(exact, rounding)
    return SIGN & ((a ^ b) | c if rounding == DOWN else (a ^ b) & c)


def operand() -> int:
    """Mostly near one, so that the terms overlap; and at the ends of the range."""
    exponent: int = random.choice([0, 1, 254, 255, *range(BIAS - 6, BIAS + 6)])
    fraction = random.choice([0, 1, (1 << FRACTION_BITS) - 1, random.getrandbits(FRACTION_BITS)])
    return random.choice([0, SIGN]) | exponent << FRACTION_BITS | fraction


async def offer(dut: Design, expected: deque[tuple[str, int]]) -> None:
    for _ in range(OPERATIONS):
        a, b, c, rounding = operand(), operand(), operand(), random.randrange(4)
        dut.operands_a.value, dut.operands_b.value, dut.operands_c.value = a, b, c
        dut.operands_rounding.value = rounding
        dut.operands_valid.value = 1
        await RisingEdge(dut.clk)
        while not dut.operands_ready.value:
            await RisingEdge(dut.clk)
        expected.append((f"{a:#x} * {b:#x} + {c:#x} in mode {rounding}", fma(a, b, c, rounding)))
        dut.operands_valid.value = 0
        while random.random() < 0.2:
            await RisingEdge(dut.clk)


@cocotb.test(timeout_time=100 * OPERATIONS, timeout_unit="ns")
async def every_result_is_rounded_once_and_in_order(dut: Design) -> None:
    dut.operands_valid.value = dut.operands_flush.value = dut.operands_saturate.value = 0
    dut.reset.value = 1
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    dut.reset.value = 0

    expected: deque[tuple[str, int]] = deque()
    cocotb.start_soon(offer(dut, expected))
    received = 0
    while received < OPERATIONS:
        dut.result_ready.value = ready = random.random() < 0.7
        await RisingEdge(dut.clk)
        if ready and dut.result_valid.value:
            (operation, wanted), got = expected.popleft(), int(dut.result.value)
            assert got == wanted, f"{operation} gave {got:#x}, not {wanted:#x}"
            received += 1
