#!/usr/bin/env python3
"""Starts, checks and grades Heddle's labs. README.md beside this file says how."""

import argparse
import csv
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TextIO

if sys.hexversion < 0x030B_0000:
    print("error: the labs need Python 3.11 or later", file=sys.stderr)
    sys.exit(2)

from checks import LABS
from checks.bench import ROOT, Bench, Check, Lab, SetupError


def find_lab(name: str) -> Lab:
    for lab in LABS:
        if name in (lab.name, *lab.name.split("-")):
            return lab
    raise argparse.ArgumentTypeError(f"choose one of: {', '.join(lab.name for lab in LABS)}")


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise SetupError(f"{folder} is not a folder")


def require_new(path: Path) -> None:
    if path.exists():
        raise SetupError(f"{path} exists already; name a new folder")


def run_checks(lab: Lab, submission: Path) -> list[Check]:
    """Whatever the submission holds, the lab's own jobs and data are used."""
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(lab, submission, Path(scratch))
        lab.prepare(bench.folder)
        return lab.check(bench)


def score(checks: list[Check]) -> int:
    return sum(check.points for check in checks if check.passed)


def start(lab: Lab, folder: Path) -> int:
    require_new(folder)
    shutil.copytree(lab.folder / "starter", folder)
    lab.prepare(folder)
    print(f"{folder} is ready; the handout is {lab.folder / 'README.md'}")
    return 0


def check(lab: Lab, folder: Path) -> int:
    require_folder(folder)
    checks = run_checks(lab, folder)
    for each in checks:
        print(f"{each.points * each.passed:3}/{each.points:<3} {each.goal}: {each.detail}")
    print(f"{score(checks):3}/100")
    return 0 if score(checks) == 100 else 1


def as_text(cell: str) -> str:
    """A spreadsheet would take some names for formulas."""
    return "'" + cell if cell.lstrip().startswith(tuple("=+-@")) else cell


def write_marks(lab: Lab, submissions: list[Path], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(["student", "lab", "score", "missed"])
    for submission in submissions:
        checks = run_checks(lab, submission)
        missed = "; ".join(f"{it.goal}: {it.detail}" for it in checks if not it.passed)
        writer.writerow([as_text(submission.name), lab.name, score(checks), missed])
        file.flush()
        print(f"{score(checks):3} {submission.name!r}")


def grade(lab: Lab, folder: Path, table: Path) -> int:
    require_folder(folder)
    submissions = sorted(it for it in folder.iterdir() if it.is_dir() and not it.name.startswith("."))
    if not submissions:
        raise SetupError(f"{folder} should hold a folder for each student, and has none")
    try:
        with table.open("x", newline="", encoding="utf-8-sig", errors="replace") as file:
            write_marks(lab, submissions, file)
    except SetupError:
        # Part of a class is no result, and would be in the way of the next attempt.
        table.unlink()
        raise
    return 0


def student_tree(folder: Path) -> int:
    require_new(folder)
    if folder.resolve().is_relative_to(ROOT):
        raise SetupError(f"{folder} is inside the tree that would be copied; name a folder elsewhere")
    hidden = shutil.ignore_patterns(".*cache", ".git", "target", "__pycache__", "solution", "labs.rs")
    shutil.copytree(ROOT, folder, ignore=hidden)
    print(f"{folder} has everything but the solutions and the history")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, action, summary in [
        ("start", start, "copy a lab's starter, with its jobs and data, to a new folder"),
        ("check", check, "score one folder"),
        ("grade", grade, "score each folder inside this one, into a new CSV file"),
        ("student-tree", student_tree, "copy Heddle without the solutions"),
    ]:
        command = commands.add_parser(name, help=summary)
        command.set_defaults(action=action)
        if name != "student-tree":
            command.add_argument("lab", type=find_lab, help="its number or its name")
        command.add_argument("folder", type=Path)
        if name == "grade":
            command.add_argument("table", type=Path, metavar="FILE.csv")
    arguments = vars(parser.parse_args())
    try:
        return int(arguments.pop("action")(**arguments))
    except (SetupError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
