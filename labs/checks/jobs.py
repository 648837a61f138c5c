"""Writes jobs on arrays of 32-bit words."""

import json
import random
import struct
from collections.abc import Iterable
from pathlib import Path

WORD = 1 << 32


def random_words(count: int, below: int = WORD) -> list[int]:
    """New ones each time, so that no answer can be stored. No lab's timing depends on them."""
    return [random.randrange(below) for _ in range(count)]


def as_words(numbers: list[float], code: str) -> list[int]:
    """The words of an array of floats, whose `code` is "e" for FP16 or "f" for FP32."""
    return [word for (word,) in struct.iter_unpack("<I", struct.pack(f"<{len(numbers)}{code}", *numbers))]


def write_array(path: Path, words: Iterable[int], kind: str = "u") -> None:
    data = [word % WORD for word in words]
    header = f"{{'descr': '<{kind}4', 'fortran_order': False, 'shape': ({len(data)},)}}".ljust(117) + "\n"
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack(f"<H118s{len(data)}I", 118, header.encode(), *data))


def launch(kernel: str, grid: list[int], block: list[int], *arguments: str | int) -> str:
    return (
        f'[[launch]]\nkernel = "{kernel}"\ngrid = {grid}\nblock = {block}\nargs = {json.dumps(arguments)}\n'
    )


def write_job(
    folder: Path,
    inputs: dict[str, list[int]],
    outputs: dict[str, list[int]],
    launches: list[str],
    module: str = "kernel.cu",
    config: str = "fermi",
    name: str = "job",
    tolerance: float | None = None,
) -> None:
    """With a `tolerance`, the outputs are floats."""
    kind, rest = ("u", "") if tolerance is None else ("f", f", atol = {tolerance}")
    lines = [f'module = "{module}"', "", "[simulation]", f'config = "{config}"', "", "[buffers]"]
    for buffer, words in inputs.items():
        write_array(folder / f"{buffer}.npy", words)
        lines.append(f'{buffer} = {{ file = "{buffer}.npy" }}')
    for buffer, words in outputs.items():
        write_array(folder / f"{buffer}.expect.npy", words, kind)
        expect = f'expect = "{buffer}.expect.npy"{rest}'
        lines.append(f'{buffer} = {{ type = "{kind}32", count = {len(words)}, {expect} }}')
    (folder / f"{name}.toml").write_text("\n".join([*lines, "", *launches]))
