#!/usr/bin/env python3
"""Write the jobs for FP64, FP16 and the special functions, for record.py to run.

    python3 write_arithmetic.py FOLDER

Each job has a kernel for each instruction form, which applies it to every row of operands.
"""

import itertools
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Row = tuple[int, ...]
MODES = ("rn", "rz", "rm", "rp")
BLOCK = 64
dice = random.Random(754)


@dataclass
class Format:
    exponent_bits: int
    fraction_bits: int

    def __post_init__(self) -> None:
        self.bits = 1 + self.exponent_bits + self.fraction_bits
        self.bias = (1 << self.exponent_bits - 1) - 1
        self.sign = 1 << self.bits - 1
        self.least_normal = 1 << self.fraction_bits
        self.one = self.bias << self.fraction_bits
        self.infinity = self.sign - self.least_normal

    def number(self, exponent: int, significand: int) -> int:
        """A positive number near 2^exponent, with these leading bits."""
        moved = significand << self.fraction_bits >> significand.bit_length() - 1
        biased = min(exponent + self.bias, 2 * self.bias)
        return moved >> 1 - biased if biased < 1 else (biased - 1 << self.fraction_bits) + moved

    def between(self, least: int, most: int) -> int:
        significand = dice.getrandbits(self.fraction_bits) | self.least_normal
        return self.number(dice.randint(least, most), significand) | dice.choice([0, self.sign])

    def corners(self) -> list[int]:
        edges = [0, 1, self.least_normal - 1, self.least_normal, self.one - 1, self.one]
        edges += [self.infinity - 1, self.infinity, self.infinity + 5, self.sign - 3]
        return edges + [edge | self.sign for edge in edges]

    def any(self) -> int:
        kinds = [dice.choice(self.corners()), dice.getrandbits(self.bits), self.between(-3, 3)]
        return dice.choice([*kinds, self.between(-self.bias - self.fraction_bits, 4 - self.bias)])


HALF, SINGLE, DOUBLE = Format(5, 10), Format(8, 23), Format(11, 52)


def nan_rows() -> list[Row]:
    """Every mix of NaNs with the numbers that make one. Each word is an FP32 NaN too."""

    def values(n: int) -> list[int]:
        quiet, signalling = 0x7FF8_0000_FF81_2340, 0xFFF0_0000_7FC5_6780
        nans = [nan | n << 40 | n for nan in (quiet, signalling)]
        return [*nans, DOUBLE.infinity, DOUBLE.infinity | DOUBLE.sign, 0, 0xBFF8 << 48]

    rows: list[Row] = list(itertools.product(values(1), values(2), values(3)))
    return rows + [tuple(x ^ DOUBLE.sign for x in dice.choice(rows)) for _ in range(40)]


def near_a_tie(narrow: Format) -> int:
    """An FP64 number at or beside a number of the narrower format, or a midpoint."""
    least = 1 - narrow.bias
    exponent = dice.choice([dice.randint(-12, 1) + least, least - 1, narrow.bias, 0, 7, 15])
    digits = max(narrow.fraction_bits + 2 + min(exponent - least, 0), 1) + dice.choice([0, 0, 1])
    significand = dice.choice([dice.getrandbits(digits), (1 << digits) - 1]) | 1 << digits - 1
    number = DOUBLE.number(exponent, significand) + dice.randint(-1, 1)
    return number | dice.choice([0, DOUBLE.sign])


def division_rows(kind: Format) -> list[Row]:
    """Quotients at or beside a number or a midpoint, at the ends of the range too."""
    precision, least = kind.fraction_bits + 1, 1 - kind.bias
    rows: list[Row] = [(kind.any(), kind.any()) for _ in range(48)]
    for steps, scale in itertools.product(range(1, 5), (0, 1)):
        rows.append((kind.least_normal * 2 - steps, kind.one + kind.least_normal - scale))
        rows.append((kind.infinity - steps, kind.one - scale))
    while len(rows) < 192:
        divisor = dice.getrandbits(precision) | kind.least_normal | 1
        digits, rest = precision + dice.randint(0, 1), dice.choice([-3, -1, 1, 3])
        dividend = (divisor * (-rest * pow(divisor, -1, 1 << digits) % (1 << digits)) + rest) >> digits
        if dice.random() < 0.3:
            divisor = dice.getrandbits(precision // 2) | 1
            dividend = divisor * dice.choice([divisor, dice.getrandbits(5) | 1])
        wanted = dice.choice([0, dice.randint(least - precision, least + 1), kind.bias])
        exponent = dice.randint(-4, 4) + wanted // 2
        sign = dice.choice([0, 0, kind.sign])
        rows.append((kind.number(exponent, dividend) | sign, kind.number(exponent - wanted, divisor)))
    return rows


def half_rows() -> list[Row]:
    """Pairs of FP16 numbers. Some products lie on a midpoint, with an addend too small for FP32."""
    rows: list[Row] = [tuple(HALF.any() << 16 | HALF.any() for _ in "abc") for _ in range(160)]
    for _ in range(16):
        factor = HALF.number(dice.randint(4, 7), 0x401 + 2 * dice.getrandbits(7))
        rows.append((factor * 0x10001, 0x5A00_DA00, 0x0001_0001 | dice.choice([0, 0x8000_8000])))
    for a, b in [(0x3BFF, 0x0400), (0x3BFE, 0x0401), (0x3BFD, 0x0401), (0x37FF, 0x0800)]:
        rows.append((a * 0x10001 | 0x8000, b * 0x10001, 0))
    for b in (0x0C00, 0x0800, 0x0A00, 0x0400):
        rows.append((0x8800_0800, b * 0x10001, 0x0400_8400))
    return rows + [(a * 0x10001, 0x8000_0000, 0x8000) for a in (0, 0x8000, 1, 0x8001) * 2]


def form(name: str, sources: str) -> tuple[str, str]:
    """An instruction whose result and sources fill their registers."""
    return name, f"{name} %d, {', '.join('%' + source for source in sources)};"


def half_form(name: str, sources: str) -> tuple[str, str]:
    """A scalar FP16 instruction, on the lower halves."""
    narrow = " ".join(f"cvt.u16.u32 %h{source}, %{source};" for source in sources)
    operands = ", ".join("%h" + source for source in sources)
    return name, f"{narrow} {name} %hd, {operands}; cvt.u32.u16 %d, %hd;"


def conversion(name: str) -> tuple[str, str]:
    """A conversion among 64-bit registers, of which it uses the lower bits."""
    to, source = (max(int(word[1:]), 16) for word in name.split(".")[-2:])
    register = {16: "%h", 32: "%w", 64: "%x"}
    a, d = register[source] + "a", register[to] + "d"
    return name, f"cvt.u{source}.u64 {a}, %a; {name} {d}, {a}; cvt.u64.u{to} %d, {d};"


def half_forms() -> list[tuple[str, str]]:
    names = {
        "a": "neg abs neg.ftz abs.ftz",
        "ab": "add sub mul add.rn.ftz sub.ftz mul.ftz add.sat mul.ftz.sat min max min.ftz max.NaN "
        "min.ftz.NaN max.xorsign.abs min.NaN.xorsign.abs",
        "abc": "fma.rn fma.rn.ftz fma.rn.sat fma.rn.relu fma.rn.ftz.relu",
    }
    forms = []
    for sources, group in names.items():
        forms += [form(f"{name}.f16x2", sources) for name in group.split()]
        forms += [half_form(f"{name}.f16", sources) for name in group.split()[:3]]
    forms += [form(f"set.{name}.f16x2", "ab") for name in ("lt.f16x2", "neu.ftz.f16x2", "ge.u32")]
    forms += [half_form(f"set.{name}.f16", "ab") for name in ("le.f16", "eq.ftz.f16", "gtu.u16")]
    both = "setp.gt.ftz.f16x2 %p|%q, %a, %b; selp.b32 %d, 2, 0, %q; @%p add.u32 %d, %d, 1;"
    forms += [("setp.gt.ftz.f16x2", both), form("cvt.rn.relu.f16x2.f32", "ab")]
    return [*forms, ("cvt.rz.relu.f16.f32", "cvt.rz.relu.f16.f32 %hd, %a; cvt.u32.u16 %d, %hd;")]


def nan_forms() -> list[tuple[str, str]]:
    forms = [form(f"{name}.f64", "ab") for name in ("add", "sub", "mul", "min", "max", "div.rn")]
    unary = ("neg", "abs", "rcp.rn", "sqrt.rn", "sqrt.rz", "cvt.rni.f64", "cvt.sat.f64", "cvt.f64")
    forms += [form(f"{name}.f64", "a") for name in unary]
    forms += [form("div.rm.f64", "ab"), form("fma.rn.f64", "abc"), form("fma.rz.f64", "abc")]
    forms += [conversion(f"cvt.{name}") for name in ("rn.f32.f64", "f64.f32", "ftz.f64.f32")]
    signs = "neg.f64 %a, %a; abs.f64 %b, %b; neg.f64 %c, %c;"
    for name, text in (form("fma.rn.f64", "abc"), form("min.f64", "ab")):
        forms.append((f"signs.into.{name}", f"{signs} {text}"))
    return forms


def conversion_forms() -> list[tuple[str, str]]:
    names = [f"{mode}.{to}.f64" for to in ("f16", "ftz.f32") for mode in MODES]
    names += ["rn.sat.f16.f64", "rp.sat.f32.f64", "rp.ftz.sat.f32.f64", "rpi.sat.f64.f64"]
    names += ["f64.f16", "sat.f64.f16", "ftz.f64.f32", "sat.f64.f32", "rn.sat.f64.s32"]
    for mode, narrow in zip(MODES, ("s8", "u8", "s16", "u16"), strict=True):
        names += [f"{mode}i.{narrow}.f64", f"{mode}.f64.{narrow}"]
    tests = [
        (name, f"{name} %wd, %a, %b; cvt.u64.u32 %d, %wd;")
        for name in ("set.ltu.u32.f64", "set.ge.f32.f64")
    ]
    return [conversion(f"cvt.{name}") for name in names] + tests


def rounded_forms(types: list[str]) -> list[tuple[str, str]]:
    operations = (("div", "ab"), ("rcp", "b"), ("sqrt", "a"))
    cases = itertools.product(operations, types, MODES)
    return [form(f"{name}.{mode}.{ty}", sources) for (name, sources), ty, mode in cases]


def kernel(name: str, text: str, bits: int, count: int) -> str:
    def address(buffer: str) -> str:
        return f"ld.param.u64 %at, [p{buffer}]; mad.wide.u32 %at, %i, {bits // 8}, %at;"

    loads = [f"{address(x)} ld.global.b{bits} %{x}, [%at];" for x in "abc" if f"%{x}" in text]
    lines = [
        f".reg .b{bits} %a, %b, %c, %d; .reg .b32 %i, %j, %wa, %wd; .reg .b64 %at, %xa, %xd;",
        ".reg .b16 %ha, %hb, %hc, %hd; .reg .pred %p, %q;",
        f"mov.u32 %i, %tid.x; mov.u32 %j, %ctaid.x; mad.lo.u32 %i, %j, {BLOCK}, %i;",
        *loads,
        text,
        f"ld.param.u32 %j, [row]; mad.lo.u32 %i, %j, {count}, %i;",
        f"{address('d')} st.global.b{bits} [%at], %d;",
    ]
    pointers = ", ".join(f".param .u64 p{buffer}" for buffer in "abcd")
    body = "".join(f"    {line}\n" for line in lines)
    return f".visible .entry {name}({pointers}, .param .u32 row) {{\n{body}    ret;\n}}\n"


def write(
    name: str, about: str, needs: str, rows: list[Row], forms: list[tuple[str, str]], ty: str,
    tolerance: str = "",
) -> None:
    folder, count, bits = Path(sys.argv[1]) / name, len(rows), max(int(ty[1:]), 32)
    folder.mkdir(parents=True, exist_ok=True)
    about += f" Launch k fills the k-th {count} results in d."
    job = f'# {about}\n# needs: {needs}\nmodule = "module.ptx"\n\n[buffers]\n'
    for buffer, column in zip("abc", zip(*rows, strict=True), strict=False):
        np.save(folder / f"{buffer}.npy", np.array(column, f"u{bits // 8}"))
        job += f'{buffer} = {{ file = "{buffer}.npy" }}\n'
    elements = count * len(forms) * bits // int(ty[1:])
    job += f'd = {{ type = "{ty}", count = {elements}, expect = "d.expect.npy"{tolerance} }}\n'
    arguments = ", ".join(f'"{x}"' for x in [*"abc"[: len(rows[0])].ljust(3, "a"), "d"])
    ptx = f"// {about}\n.version 8.0\n.target sm_86\n.address_size 64\n"
    for row, (title, text) in enumerate(forms):
        entry = title.replace(".", "_")
        ptx += kernel(entry, text, bits, count)
        job += f'\n[[launch]]\nkernel = "{entry}"\ngrid = [{count // BLOCK}]\nblock = [{BLOCK}]\n'
        job += f"args = [{arguments}, {row}]\n"
    (folder / "module.ptx").write_text(ptx)
    (folder / "job.toml").write_text(job)


def main() -> None:
    write("fp64_nans", "Which NaN FP64 instructions give.", "fp64 math", nan_rows(), nan_forms(), "u64")
    numbers = [near_a_tie(narrow) for narrow in (HALF, SINGLE) for _ in range(70)]
    numbers += DOUBLE.corners() + SINGLE.corners()[1:] + HALF.corners()[7:]
    rows: list[Row] = [(number, dice.choice([number, DOUBLE.any()])) for number in numbers]
    write("fp64_narrow", "FP64 to and from narrow types.", "fp64", rows, conversion_forms(), "u64")
    write("fp16_arithmetic", "FP16 arithmetic.", "base", half_rows(), half_forms(), "u32")

    about = "Quotients and roots that are hard to round."
    forms = rounded_forms(["f32", "ftz.f32"])
    write("fp32_hard_quotients", about, "math", division_rows(SINGLE), forms, "u32")
    forms = rounded_forms(["f64"])
    write("fp64_hard_quotients", about, "fp64 math", division_rows(DOUBLE), forms, "u64")

    # Each tolerance is twice PTX's bound, since the card and Heddle may err in opposite directions.
    rows = [(SINGLE.any(), SINGLE.any()) for _ in range(192)]
    forms = [form(f"div.{name}.f32", "ab") for name in ("approx", "approx.ftz", "full", "full.ftz")]
    tolerance = ", rtol = 6e-07, atol = 3e-45"
    write("fp32_quick_quotients", "Approximate division.", "math", rows, forms, "f32", tolerance)
    rows = [(x,) for x in SINGLE.corners() + [SINGLE.between(-14, 3) for _ in range(172)]]
    forms = [form("tanh.approx.f32", "a")]
    write("fp32_tanh", "Hyperbolic tangents.", "math", rows, forms, "f32", ", rtol = 9.8e-04")
    rows = [(HALF.any() << 16 | HALF.between(-8, 4),) for _ in range(192)]
    forms = [form(f"{name}.approx.f16x2", "a") for name in ("ex2", "tanh")]
    forms += [half_form(f"{name}.approx.f16", "a") for name in ("ex2", "tanh")]
    tolerance = ", rtol = 2.1e-03, atol = 6e-08"
    write("fp16_approximate", "FP16 functions.", "math", rows, forms, "f16", tolerance)
    rows = [(x,) for x in DOUBLE.corners() + [DOUBLE.any() for _ in range(172)]]
    forms = [form(f"{name}.approx.ftz.f64", "a") for name in ("rcp", "rsqrt")]
    write("fp64_seeds", "Rough FP64 functions.", "fp64 math", rows, forms, "f64", ", rtol = 4e-06")
    forms = [form("rsqrt.approx.f64", "a")]
    write("fp64_rsqrt", "Reciprocal roots.", "fp64 math", rows, forms, "f64", ", rtol = 4.5e-16")


if __name__ == "__main__":
    main()
