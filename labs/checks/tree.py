"""Builds Heddle with a student's change, in a copy that later builds reuse."""

import filecmp
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from .bench import ROOT, Bench, SetupError, refusal

LEFT_OUT = shutil.ignore_patterns(".*", "target", "silicon", "labs", "docs")


class BadChange(Exception):
    """The submission does not apply or does not compile."""


def run(command: list[str], folder: Path) -> None:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=3600)
    except FileNotFoundError as error:
        raise SetupError(f"this lab needs `{command[0]}` on PATH") from error
    except subprocess.TimeoutExpired as error:
        raise BadChange(f"`{command[0]}` took more than an hour") from error
    if done.returncode:
        complaints = done.stderr.decode(errors="replace")
        raise BadChange(complaints[max(0, complaints.find("error")) :])


def mirror(source: Path, copy: Path) -> None:
    """Touches only the files that differ, so that Cargo rebuilds only what depends on them."""
    for file in [it for it in copy.rglob("*") if it.is_file()]:
        if not (source / file.relative_to(copy)).exists():
            file.unlink()
    for file in (it for it in source.rglob("*") if it.is_file()):
        twin = copy / file.relative_to(source)
        if not (twin.exists() and filecmp.cmp(file, twin, shallow=False)):
            twin.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, twin)


def compile_with(change: Callable[[Path], None], cache: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(shutil.copytree(ROOT, Path(scratch, "tree"), ignore=LEFT_OUT))
        change(staged)
        mirror(staged, cache / "tree")
    run(["cargo", "build", "--quiet", "--locked", "--target-dir", str(cache / "target")], cache / "tree")
    return cache / "target" / "debug" / "heddle"


def build(bench: Bench, change: Callable[[Path], None]) -> None:
    """Makes `bench` use the `heddle` of the tree that `change` has edited.

    A failure counts against the student only if the tree builds without the change.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")).absolute() / "heddle" / "labs"
    try:
        bench.program = compile_with(change, cache)
    except BadChange as error:
        bench.broken = refusal(str(error))
        try:
            compile_with(lambda _copy: None, cache)
        except BadChange as cause:
            raise SetupError(f"Cargo cannot build Heddle even without the submission:\n{cause}") from cause
