"""The labs whose submission changes the machine."""

import shutil
from math import inf
from pathlib import Path

from . import tree
from .bench import ROOT, Bench, Check, Lab, Reply, counter, measures, refusal, succeeds
from .jobs import launch, random_words, write_job


def copy_kernel(lab: str, name: str, folder: Path) -> None:
    shutil.copyfile(ROOT / "labs" / lab / name, folder / name)


def lut4(reply: Reply) -> float:
    return float(reply["lut4"])


def install(bench: Bench, module: str, place: str) -> str:
    """Puts in policy.v if there is one, and else policy.rs at `place`. Gives the options that use it."""
    if bench.has("policy.v"):
        bench.require_tools("verilator", "c++")
        return f"--replace {module}=policy.v"
    if bench.has("policy.rs"):
        tree.build(bench, lambda copy: overwrite(copy / place, bench.folder / "policy.rs"))
    else:
        bench.broken = refusal("there is neither policy.rs nor policy.v")
    return ""


def overwrite(target: Path, source: Path) -> None:
    target.write_bytes(source.read_bytes())


def prepare_scheduler(folder: Path) -> None:
    copy_kernel("5-scheduler", "kernel.hasm", folder)
    values = random_words(256)
    out = [value + 40 * (1 + index // 32) for index, value in enumerate(values)]
    call = launch("relay", [1], [256], "values", "out")
    write_job(folder, {"values": values}, {"out": out}, [call], "kernel.hasm", "tiny")
    copy_kernel("5-scheduler", "patience.hasm", folder)
    calls = [launch("patience", [1], [256], "flags", who) for who in range(8)]
    write_job(folder, {}, {"flags": [20] * 8}, calls, "patience.hasm", "tiny", "patience")


def check_scheduler(bench: Bench) -> list[Check]:
    bench.require_tools("yosys")
    mine = install(bench, "warp_scheduler", "rtl/src/scheduler/lowest_slot.rs")
    mine = f"--config tiny {mine or '--set scheduler=custom:lowest_slot'}"
    run = bench.run(f"--lockstep {mine}")
    area = bench.heddle(f"synth --module warp_scheduler {mine}") if run["ok"] else run
    policies = ("round-robin", "greedy-then-oldest", "two-level")
    built_in = [bench.run(f"--set scheduler={it}") for it in policies]
    best = min((counter("cycles")(it) for it in built_in if it["ok"]), default=0)
    return [
        succeeds(10, "it keeps the protocol", bench.heddle(f"bench warp_scheduler {mine}")),
        succeeds(10, "the job passes in lockstep", run),
        succeeds(25, "it starves no warp", bench.heddle(f"run patience.toml --max-cycles 100000 {mine}")),
        measures(40, "cycles, fewer than any built-in policy's,", run, counter("cycles"), (0, best - 1)),
        measures(15, "LUT4", area, lut4, (0, 60)),
    ]


def prepare_replacement(folder: Path) -> None:
    copy_kernel("6-replacement", "kernel.hasm", folder)
    table, rounds = random_words(32 * 48), 12
    sizes = {"large": 48, "small": 32}
    outputs = {name: [rounds * sum(table[: 32 * lines : 32])] for name, lines in sizes.items()}
    calls = [launch("sweep", [1], [1], "table", name, lines, rounds) for name, lines in sizes.items()]
    write_job(folder, {"table": table}, outputs, calls, "kernel.hasm", "machine.toml")
    (folder / "machine.toml").write_text('base = "tiny"\nl1_bytes = 4096\nl1_ways = 4\n')


def check_replacement(bench: Bench) -> list[Check]:
    mine = install(bench, "replacement_policy", "rtl/src/cache/l1/policy.rs")
    run = bench.run(f"--lockstep {mine}")
    return [
        succeeds(15, "the job passes in lockstep", run),
        succeeds(15, "random kernels pass", bench.heddle(f"fuzz --seeds 0..20 --config machine.toml {mine}")),
        measures(50, "hit rate on 48 lines", run, counter("l1_hit_rate", 0), (0.4, inf)),
        measures(20, "hit rate on 32 lines", run, counter("l1_hit_rate", 1), (0.9, inf)),
    ]


def prepare_instruction(folder: Path) -> None:
    copy_kernel("7-instruction", "kernel.ptx", folder)
    a, b = random_words(64), random_words(64)
    out = [abs(x - y) + 7 for x, y in zip(a, b, strict=True)]
    write_job(
        folder,
        {"a": a, "b": b},
        {"out": out},
        [launch("gap", [1], [64], "a", "b", "out")],
        "kernel.ptx",
        "tiny",
    )
    (folder / "one.hasm").write_text(".kernel one\n    sad r0, r1, r2, r3\n    exit\n")


def apply(patch: Path, copy: Path) -> None:
    """A file with no change in it is allowed here, since Git has `--allow-empty` only from 2.35."""
    if not patch.exists() or b"\n+++ " in patch.read_bytes():
        tree.run(["git", "apply", "--ignore-whitespace", "--exclude=docs/*", str(patch)], copy)


def check_instruction(bench: Bench) -> list[Check]:
    tree.build(bench, lambda copy: apply(bench.folder / "change.patch", copy))
    assembled, listing = bench.heddle("asm one.hasm"), bench.heddle("disasm kernel.ptx")
    if listing["ok"] and " sad " not in listing["assembly"]:
        listing = refusal("the machine code of kernel.ptx has no `sad`")

    def then(line: str) -> Reply:
        return bench.heddle(line) if listing["ok"] else listing

    return [
        succeeds(20, "the assembler knows `sad`", assembled),
        succeeds(20, "the compiler uses it", listing),
        succeeds(20, "the golden model runs it", then("run job.toml --engine golden")),
        succeeds(25, "the RTL runs it", then("run job.toml --lockstep")),
        succeeds(15, "random kernels pass", then("fuzz --seeds 0..40 --config tiny")),
    ]


def prepare_nothing(_folder: Path) -> None:
    pass


def check_bug(bench: Bench) -> list[Check]:
    bench.require_tools("verilator", "c++")
    mine = "--config tiny --replace crossbar_2=crossbar.v"
    return [
        succeeds(40, "random kernels pass", bench.heddle(f"fuzz --seeds 0..40 {mine}")),
        succeeds(40, "the crossbar's bench passes", bench.heddle(f"bench crossbar_2 {mine}")),
        bench.answer(20, "lowest_address", 256),
    ]


def prepare_bitstream(folder: Path) -> None:
    copy_kernel("9-bitstream", "kernel.hasm", folder)
    values = random_words(96)
    call = launch("reverse", [1], [96], "values", "out")
    write_job(folder, {"values": values}, {"out": values[::-1]}, [call], "kernel.hasm", "machine.toml")


def check_bitstream(bench: Bench) -> list[Check]:
    bench.require_tools("yosys", "nextpnr-ecp5", "ecppack")
    run = bench.run("--lockstep")
    command = "bitstream --board ulx3s-85f --config machine.toml --mhz 25 --out build"
    built = bench.heddle(command, minutes=60) if run["ok"] else refusal("the job must pass first")
    return [
        succeeds(30, "the machine runs the job", run),
        succeeds(40, "its bitstream meets 25 MHz", built),
        measures(30, "LUT4", built, lut4, (0, 26_000)),
    ]


POLICY = ["policy.rs", "policy.v"]
LABS = [
    Lab("5-scheduler", POLICY, prepare_scheduler, check_scheduler),
    Lab("6-replacement", POLICY, prepare_replacement, check_replacement),
    Lab("7-instruction", ["change.patch"], prepare_instruction, check_instruction),
    Lab("8-bug", ["crossbar.v", "answers.toml"], prepare_nothing, check_bug),
    Lab("9-bitstream", ["machine.toml"], prepare_bitstream, check_bitstream),
]
