"""What every checker needs: a scratch folder, and `heddle` run in it."""

import json
import os
import shutil
import subprocess
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MAX_FILE_BYTES = 1 << 20
MAX_CYCLES = 1_000_000

Reply = dict[str, Any]


class SetupError(Exception):
    """The fault is not the student's, so it must not become a score."""


@dataclass
class Check:
    points: int
    goal: str
    passed: bool
    detail: str


@dataclass
class Lab:
    name: str
    files: list[str]
    """All that is taken from a submission."""
    prepare: Callable[[Path], None]
    """Writes the jobs and their data."""
    check: Callable[["Bench"], list[Check]]

    @property
    def folder(self) -> Path:
        return ROOT / "labs" / self.name


def refusal(message: str) -> Reply:
    return {"ok": False, "error": {"message": message}}


def succeeds(points: int, goal: str, reply: Reply) -> Check:
    lines = reply["error"]["message"].splitlines() if not reply["ok"] else ["yes"]
    return Check(points, goal, reply["ok"], " ".join(line.strip() for line in lines[:3]))


def measures(
    points: int, goal: str, reply: Reply, figure: Callable[[Reply], float], bounds: tuple[float, float]
) -> Check:
    """A figure counts only in a run that passed."""
    least, most = bounds
    goal += f" at least {least:g}" if least else f" at most {most:g}"
    if not reply["ok"]:
        return Check(points, goal, False, f"not measured: {succeeds(points, goal, reply).detail}")
    value = figure(reply)
    return Check(points, goal, least <= value <= most, f"{value:g}")


def counter(name: str, launch: int = 0) -> Callable[[Reply], float]:
    return lambda reply: float(reply["launches"][launch]["counters"].get(name, 0))


class Bench:
    def __init__(self, lab: Lab, submission: Path, folder: Path) -> None:
        self.folder = folder
        program = shutil.which(os.environ.get("HEDDLE", "heddle"))
        if program is None:
            raise SetupError("`heddle` is not on PATH; run `cargo install --locked --path .`, or set HEDDLE")
        self.program = Path(program).absolute()
        self.broken: Reply | None = None
        """What every command replies once the submission cannot be used."""
        for file in (submission / name for name in lab.files):
            if file.is_file() and file.stat().st_size > MAX_FILE_BYTES:
                self.broken = refusal(f"{file.name} is longer than the limit of 1 MiB")
            elif file.is_file():
                shutil.copyfile(file, folder / file.name)

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def require_tools(self, *names: str) -> None:
        """Stops, unless `heddle` finds a version of each that it can use."""
        info = subprocess.run([self.program, "info", "--json"], capture_output=True, check=True)
        tools = json.loads(info.stdout)["tool_versions"]
        for name in names:
            if tools[name]["problem"]:
                raise SetupError(tools[name]["problem"])

    def heddle(self, line: str, minutes: int = 10) -> Reply:
        if self.broken:
            return self.broken
        command = [str(self.program), *line.split(), "--json"]
        try:
            done = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=60 * minutes)
            return dict(json.loads(done.stdout))
        except subprocess.TimeoutExpired:
            return refusal(f"`heddle {line}` took more than {minutes} minutes")
        except json.JSONDecodeError:
            return refusal(done.stderr.decode(errors="replace"))

    def run(self, options: str = "") -> Reply:
        return self.heddle(f"run job.toml --max-cycles {MAX_CYCLES} {options}")

    def answer(self, points: int, key: str, expected: object) -> Check:
        """`expected` is None where a failed run leaves it unknown."""
        goal = f"`{key}` in answers.toml"
        try:
            text = (self.folder / "answers.toml").read_text(encoding="utf-8-sig", errors="replace")
            given = tomllib.loads(text).get(key)
        except (OSError, tomllib.TOMLDecodeError) as error:
            return Check(points, goal, False, f"cannot read the file: {error}")
        if expected is None:
            return Check(points, goal, False, "not known, since the run failed")
        right = str(given).strip().lower() == str(expected)
        return Check(points, goal, right, f"{given!r} is {'right' if right else 'wrong'}")
