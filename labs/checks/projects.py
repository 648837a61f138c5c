"""The term projects, whose submission is a unit in Verilog."""

import random
import struct
import zlib
from math import inf
from pathlib import Path

from .bench import Bench, Check, Lab, Reply, counter, measures, succeeds
from .hardware import copy_kernel, lut4
from .jobs import launch, random_words, write_job


def write_machine(folder: Path, setting: str) -> None:
    (folder / "machine.toml").write_text(f'base = "tiny"\n{setting}\n')


def prepare_custom(folder: Path) -> None:
    threads, length = 128, 16
    words = random_words(threads * length)
    out = [zlib.crc32(struct.pack(f"<{length}I", *words[thread::threads])) for thread in range(threads)]
    call = launch("crc32", [1], [threads], "words", "out", length)
    write_job(folder, {"words": words}, {"out": out}, [call], config="machine.toml")
    write_machine(folder, "custom_lanes = 1")


def check_custom(bench: Bench) -> list[Check]:
    bench.require_tools("verilator", "c++", "yosys")
    mine = "--config machine.toml --replace custom_lane=lane.v"
    run = bench.run(f"--lockstep {mine}")
    area = bench.heddle(f"synth --module custom_lane {mine}") if run["ok"] else run
    return [
        succeeds(20, "it keeps the protocol", bench.heddle(f"bench custom_lane {mine}")),
        succeeds(20, "the job passes in lockstep", run),
        measures(40, "cycles", run, counter("cycles"), (0, 20_000)),
        measures(20, "LUT4", area, lut4, (0, 250)),
    ]


def prepare_prefetcher(folder: Path) -> None:
    copy_kernel("12-prefetcher", "kernel.hasm", folder)
    words, middle, strides = 1 << 16, 1 << 15, (3 * 128, -5 * 128)
    table = random_words(words, words)
    # The chain is always the same, so that the misses are too.
    chain = [0, *random.Random(1).sample(range(32, words, 32), 100)]
    for at, following in zip(chain, chain[1:], strict=False):
        table[at] = following
    total = sum(table[n * strides[0] // 4] + table[middle + n * strides[1] // 4] for n in range(60))
    calls = [
        launch("strides", [1], [1], "table", "total", *strides),
        launch("chase", [1], [1], "table", "end"),
    ]
    outputs = {"total": [total], "end": chain[-1:]}
    write_job(folder, {"table": table}, outputs, calls, "kernel.hasm", "machine.toml")
    write_machine(folder, "prefetcher = true")


def check_prefetcher(bench: Bench) -> list[Check]:
    bench.require_tools("verilator", "c++", "yosys")
    mine = "--config machine.toml --replace prefetcher=prefetcher.v"
    run = bench.run(f"--lockstep {mine}")
    area = bench.heddle(f"synth --module prefetcher {mine}") if run["ok"] else run
    return [
        succeeds(10, "random kernels pass", bench.heddle(f"fuzz --seeds 0..20 {mine}")),
        measures(50, "cycles of `strides`", run, counter("cycles", 0), (0, 20_000)),
        measures(20, "lines that `chase` reads", run, counter("memory_reads", 1), (0, 110)),
        measures(20, "LUT4", area, lut4, (0, 200)),
    ]


def prepare_fma(folder: Path) -> None:
    write_machine(folder, "fma_stages = 4")


def check_fma(bench: Bench) -> list[Check]:
    bench.require_tools("verilator", "c++", "yosys", "nextpnr-ecp5")
    mine = "--config machine.toml --replace fma32=fma.v"
    exact = bench.heddle(f"bench fma32 --cycles 1000000 {mine}")
    routed = bench.heddle(f"synth --module fma32 --route {mine}", minutes=30) if exact["ok"] else exact

    def mhz(reply: Reply) -> float:
        return round(float(reply["fmax_mhz"]), 1)

    return [
        succeeds(40, "its results are exact, in four cycles", exact),
        succeeds(10, "random kernels pass", bench.heddle(f"fuzz --seeds 0..20 {mine}")),
        measures(50, "MHz", routed, mhz, (50, inf)),
    ]


LABS = [
    Lab("11-custom", ["lane.v", "kernel.cu"], prepare_custom, check_custom),
    Lab("12-prefetcher", ["prefetcher.v"], prepare_prefetcher, check_prefetcher),
    Lab("13-fma", ["fma.v"], prepare_fma, check_fma),
]
