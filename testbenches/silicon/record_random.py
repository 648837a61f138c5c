#!/usr/bin/env python3
"""Run random PTX kernels on a real NVIDIA GPU, and print a line of hashes for each.

    python3 record_random.py FOLDER >> random.txt

FOLDER holds the jobs that the example `ptx_jobs` wrote. Each is run as record.py runs
a job, three times, and three times more with ptxas's optimiser off, because the
optimiser gets some of these kernels wrong.
"""

import hashlib
import multiprocessing
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from record import run


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def output_digest(folder: Path, *options: str) -> str:
    job = tomllib.loads((folder / "job.toml").read_text())
    job["buffers"]["output"]["expect"] = "output"
    # CuPy remembers a module by its path, so each needs a folder of its own.
    with tempfile.TemporaryDirectory() as scratch:
        outputs = {run(job, folder, scratch, *options)["output"].tobytes() for _ in range(3)}
    if len(outputs) > 1:
        sys.exit(f"{folder}: the output differs between runs")
    return digest(outputs.pop())


def line(folder: Path) -> str:
    text = b"".join((folder / name).read_bytes() for name in ("kernel.ptx", "job.toml"))
    case = digest(text + np.load(folder / "input.npy").tobytes())
    version, seed = folder.parent.name, folder.name
    return f"{version} {seed} {case} {output_digest(folder, '-O0')} {output_digest(folder)}"


if __name__ == "__main__":
    (root,) = sys.argv[1:]
    folders = sorted(Path(root).glob("*/*"), key=lambda at: (int(at.parent.name), int(at.name)))
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        print("\n".join(pool.map(line, folders)))
