#!/usr/bin/env python3
"""Run random PTX kernels on a real NVIDIA GPU, and print a line of hashes for each.

    python3 record_random.py FOLDER > random.txt

FOLDER holds the jobs that the example `ptx_jobs` wrote. Each is assembled in three
ways, and run as record.py runs a job. The first two ways fuse nothing, so they
differ only where ptxas's optimiser gets a kernel wrong.
"""

import hashlib
import multiprocessing
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import cupy as cp
import numpy as np
from record import results

HEADER = """\
# Random PTX kernels on an {card}, written by record_random.py.
# The seed, then the first 16 digits of the SHA-256 of: the kernel with its job and input; its output
# with ptxas -O0 --fmad=false; with ptxas --fmad=false; and with ptxas's defaults. `none` stands
# where ptxas crashed, or made code that did not complete."""
WAYS = [(False, "-O0"), (False,), (True,)]
PATIENCE_SECONDS = 20


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def case_digest(folder: Path) -> str:
    text = b"".join((folder / name).read_bytes() for name in ("kernel.ptx", "job.toml"))
    return digest(text + np.load(folder / "input.npy").tobytes())


def output_digest(folder: Path, fmad: bool, *options: str) -> str:
    """If ptxas crashes, or its code faults or hangs, this process ends and the pool starts another."""
    signal.alarm(PATIENCE_SECONDS)
    job = tomllib.loads((folder / "job.toml").read_text()) | {"fmad": fmad}
    job["buffers"]["output"]["expect"] = "output"
    try:
        output = results(job, folder, *options)["output"]
    except (subprocess.CalledProcessError, RuntimeError) as error:
        sys.exit(f"{folder}: {error}")
    signal.alarm(0)
    return digest(output.tobytes())


def main(root: Path) -> None:
    print(HEADER.format(card=cp.cuda.runtime.getDeviceProperties(0)["name"].decode()))
    folders = sorted(root.iterdir(), key=lambda folder: int(folder.name))
    with multiprocessing.get_context("spawn").Pool() as pool:
        rows = [[pool.apply_async(output_digest, (folder, *way)) for way in WAYS] for folder in folders]
        rows[-1][0].wait()
        deadline = time.monotonic() + PATIENCE_SECONDS
        for folder, row in zip(folders, rows, strict=True):
            for task in row:
                task.wait(deadline - time.monotonic())
            print(folder.name, case_digest(folder), *(task.get() if task.ready() else "none" for task in row))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
