"""The labs whose submission is a kernel."""

import random
import struct
from math import inf
from pathlib import Path

from .bench import Bench, Check, Lab, Reply, SetupError, counter, measures, succeeds
from .jobs import WORD, as_words, launch, random_words, write_job


def run_kernel(bench: Bench) -> Reply:
    """A failure counts against the student only if an empty kernel compiles."""
    run = bench.run()
    if not run["ok"] and not bench.broken:
        (bench.folder / "empty.cu").write_text("__global__ void empty() {}\n")
        control = bench.heddle("compile empty.cu")
        if not control["ok"]:
            raise SetupError(control["error"]["message"].removeprefix("empty.cu: "))
    return run


def prepare_indexing(folder: Path) -> None:
    width, height = 50, 30
    image, rows = random_words(width * height), random_words(height)
    # The zeros at the end catch a thread that writes below the image.
    out = [image[at] + rows[at // width] for at in range(width * height)] + [0] * 256
    call = launch("brighten", [4, 4], [16, 8], "image", "rows", "out", width, height)
    write_job(folder, {"image": image, "rows": rows}, {"out": out}, [call], config="tiny")


def check_indexing(bench: Bench) -> list[Check]:
    run = run_kernel(bench)
    # Four threads store at a time, and take a cycle for each sector of four words that they touch.
    words = [lane // 16 * 50 + lane % 16 for lane in range(32)]
    stores = len({(lane // 4, word // 4) for lane, word in enumerate(words)})
    return [
        succeeds(60, "the image is right", run),
        bench.answer(20, "edge_mask", sum(1 << lane for lane in range(32) if 48 + lane % 16 < 50)),
        bench.answer(20, "store_cycles", stores),
    ]


def prepare_divergence(folder: Path) -> None:
    def stir(index: int, value: int) -> int:
        for _ in range(32):
            value = (
                value * 1664525 + (value >> 7) if index % 2 else (value ^ 0x9E3779B9) + (value << 3)
            ) % WORD
        return value

    values = random_words(1024)
    out = [stir(index, value) for index, value in enumerate(values)]
    write_job(folder, {"values": values}, {"out": out}, [launch("stir", [4], [256], "values", "out", 32)])


def check_divergence(bench: Bench) -> list[Check]:
    run = run_kernel(bench)
    return [
        succeeds(20, "the values are right", run),
        measures(40, "active lanes", run, counter("threads_per_instruction"), (31, inf)),
        measures(40, "warp instructions", run, counter("warp_instructions"), (0, 4500)),
    ]


def prepare_memory(folder: Path) -> None:
    side = 64
    image = random_words(side * side)
    out = [image[(side - 1 - x) * side + y] for y in range(side) for x in range(side)]
    write_job(
        folder, {"image": image}, {"out": out}, [launch("rotate", [2, 2], [32, 8], "image", "out", side)]
    )


def check_memory(bench: Bench) -> list[Check]:
    run = run_kernel(bench)

    def requests(reply: Reply) -> float:
        return max(counter(f"{kind}_requests_per_access")(reply) for kind in ("load", "store"))

    def passes(reply: Reply) -> float:
        return counter("shared_passes_per_access")(reply) or inf

    return [
        succeeds(20, "the image is right", run),
        measures(40, "requests for each global access", run, requests, (0, 1)),
        measures(40, "passes for each shared access", run, passes, (0, 1)),
    ]


def prepare_tiling(folder: Path) -> None:
    points, depth = 48, 64
    a, b = random_words(points * depth, 256), random_words(points * depth, 256)
    pairs = [(i * depth, j * depth) for i in range(points) for j in range(points)]
    out = [sum((a[i + k] - b[j + k]) ** 2 for k in range(depth)) for i, j in pairs]
    call = launch("distances", [3, 3], [16, 16], "a", "b", "out", points, depth)
    write_job(folder, {"a": a, "b": b}, {"out": out}, [call])


def check_tiling(bench: Bench) -> list[Check]:
    run = run_kernel(bench)
    occupancy = bench.heddle("occupancy --block 192 --registers 36 --shared 8192")
    return [
        succeeds(15, "the distances are right", run),
        measures(30, "load requests", run, counter("load_requests"), (0, 2400)),
        measures(25, "cycles", run, counter("cycles"), (0, 35_000)),
        measures(10, "occupancy", run, lambda reply: reply["launches"][0]["occupancy"], (0.5, inf)),
        bench.answer(10, "blocks", occupancy.get("blocks")),
        bench.answer(10, "limit", occupancy.get("limit")),
    ]


def prepare_debugger(folder: Path) -> None:
    # Only one value is large enough to show the wrong index.
    values = random_words(200, 900)
    values[171] = 999
    out = [sum(value * 64 // 1000 < each for value in values) for each in range(64)]
    call = launch("starts", [1], [64], "values", "out", 200)
    write_job(folder, {"values": values}, {"out": out}, [call], config="tiny")


def check_debugger(bench: Bench) -> list[Check]:
    run = run_kernel(bench)
    return [
        succeeds(30, "the starts are right", run),
        succeeds(30, "the sanitizer finds nothing", bench.run("--sanitize")),
        bench.answer(20, "element", 171),
        bench.answer(20, "bin", 999 // (1000 // 64)),
    ]


def prepare_tensor(folder: Path) -> None:
    side = 128
    # FP16 holds each of these exactly, and Python's floats hold each sum.
    a, b = ([random.randint(-2048, 2048) / 2048 for _ in range(side * side)] for _ in range(2))
    rows, columns = ([each[at : at + side] for at in range(0, side * side, side)] for each in (a, b))
    exact = [sum(x * y for x, y in zip(row, column, strict=True)) for row in rows for column in columns]
    inputs = {"a": as_words(a, "e"), "b": as_words(b, "e")}
    call = launch("product", [2, 2], [256], "a", "b", "c")
    write_job(folder, inputs, {"c": as_words(exact, "f")}, [call], config="tensor", tolerance=1e-4)


def check_tensor(bench: Bench) -> list[Check]:
    bench.require_tools("nvcc")
    run = bench.run("--out got")

    def largest_error(_: Reply) -> float:
        files = (bench.folder / name for name in ("got/c.npy", "c.expect.npy"))
        got, exact = (struct.unpack("<16384f", file.read_bytes()[-4 * 16384 :]) for file in files)
        return float(max(abs(x - y) for x, y in zip(got, exact, strict=True)))

    return [
        measures(20, "largest error", run, largest_error, (0, 1e-4)),
        measures(40, "cycles", run, counter("cycles"), (0, 25_000)),
        bench.answer(20, "multipliers", 32),
        bench.answer(10, "last_places_by_fmas", 0),
        bench.answer(10, "last_places_by_mma", 4),
    ]


FILES = ["kernel.cu", "answers.toml"]
LABS = [
    Lab("1-indexing", FILES, prepare_indexing, check_indexing),
    Lab("2-divergence", FILES, prepare_divergence, check_divergence),
    Lab("3-memory", FILES, prepare_memory, check_memory),
    Lab("4-tiling", FILES, prepare_tiling, check_tiling),
    Lab("10-debugger", FILES, prepare_debugger, check_debugger),
    Lab("14-tensor", FILES, prepare_tensor, check_tensor),
]
