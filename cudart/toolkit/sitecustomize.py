"""Makes Numba and Triton hand their kernels to the driver as PTX, and not as code for NVIDIA's GPUs.

Python runs this as it starts under `heddle exec`. It imports neither package unless the program does.
"""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

# A part of Numba or Triton that has no published type.
Inner = Any


def hide_linker(nvjitlink: Inner) -> None:
    """Says that NVIDIA's linker has no functions, so that Numba takes the driver's."""
    nvjitlink._inspect_function_pointer = lambda _name: 0


def keep_python_lines(dispatcher: Inner) -> None:
    """Has Numba say which line each instruction came from, as it does for a debugger."""
    original = dispatcher.CUDADispatcher.__init__

    @functools.wraps(original)
    def with_lines(self: Inner, *arguments: Inner, **keywords: Inner) -> None:
        original(self, *arguments, **keywords)
        self.targetoptions["lineinfo"] = not self.targetoptions.get("debug")

    dispatcher.CUDADispatcher.__init__ = with_lines


def skip_argument_types(debuginfo: Inner) -> None:
    """Lines need no types, and Numba fails to describe some, such as an empty tuple."""
    original = debuginfo.CUDADIBuilder._di_subroutine_type

    def describe(self: Inner, line: int, function: Inner, arguments: dict[str, Inner]) -> Inner:
        return original(self, line, function, arguments if self.emission_kind == "FullDebug" else {})

    debuginfo.CUDADIBuilder._di_subroutine_type = describe


def keep_ptx(knobs: Inner) -> None:
    """Ends Triton's pipeline with the options of ptxas in a comment, and then the PTX."""

    def hook(_: object = None, stages: Inner = None, options: Inner = None, *__: object) -> tuple[str, str]:
        if stages is not None:
            comment = f"// ptxas --fmad={str(options.enable_fp_fusion).lower()}\n"
            stages["cubin"] = lambda ptx, _metadata: (comment + ptx).encode() + b"\0"
        # This keeps such kernels apart from a card's in Triton's cache.
        return "heddle", "heddle"

    knobs.runtime.add_stages_inspection_hook = hook


CHANGES: dict[str, Callable[[Inner], None]] = {
    "cuda.bindings._internal.nvjitlink": hide_linker,
    "numba.cuda.debuginfo": skip_argument_types,
    "numba.cuda.dispatcher": keep_python_lines,
    "triton.knobs": keep_ptx,
}


class Finder(importlib.abc.MetaPathFinder):
    """Changes some modules once they have been imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, _target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in CHANGES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_change(module: ModuleType) -> None:
                execute(module)
                CHANGES[name](module)

            spec.loader.exec_module = execute_and_change  # type: ignore[method-assign]
        return spec


def run_the_users_own() -> None:
    """This file has taken the place of any other of its name."""
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, Finder())
# These would be about the changes above, which the program has not asked for.
warnings.filterwarnings(
    "ignore", message=".*(nvJitLink|nvjitlink|older than the backend|Could not find source for function).*"
)
run_the_users_own()
