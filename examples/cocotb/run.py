"""Runs one of the cocotb tests beside this file on an export, in Icarus.

heddle export --module fma32 --out fma
python run.py test_fma fma

heddle export --config tiny --testbench JOB.toml --out gpu
python run.py test_gpu gpu
"""

import argparse
import sys
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test", choices=["test_fma", "test_gpu"])
    parser.add_argument("folder", type=Path, help="what `heddle export` wrote")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--aborts", type=int, default=4, help="how often test_gpu aborts each launch")
    parser.add_argument("--wave", action="store_true", help="write a waveform in FOLDER/build/cocotb")
    arguments = parser.parse_args()

    folder: Path = arguments.folder.resolve()
    needed = folder / ("job.json" if arguments.test == "test_gpu" else "files.f")
    if not needed.is_file():
        parser.error(f"{needed} is missing; --help shows the export that this test needs")
    sources = [folder / name for name in (folder / "files.f").read_text().split()]
    top = sources[0].stem

    runner = get_runner("icarus")
    runner.build(
        sources=sources,
        hdl_toplevel=top,
        defines={"HEDDLE_CHECKS": 1, "HEDDLE_UNKNOWNS": 1},
        build_dir=folder / "build" / "cocotb",
        always=True,
        timescale=("1ns", "1ns"),
        waves=arguments.wave,
    )
    results = runner.test(
        test_module=arguments.test,
        hdl_toplevel=top,
        seed=arguments.seed,
        extra_env={"HEDDLE_EXPORT": str(folder), "HEDDLE_ABORTS": str(arguments.aborts)},
        waves=arguments.wave,
    )
    tests, failures = get_results(results)
    return 0 if tests > 0 and failures == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
