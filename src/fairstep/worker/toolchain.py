"""Builds C++ for this very processor, with the environment's compiler."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from fairstep.worker.setup import UnsupportedError

# No -ffast-math: the arithmetic must stay comparable with torch's.
FLAGS = (
    "-std=c++17",
    "-O3",
    "-march=native" if platform.machine() == "x86_64" else "-mcpu=native",
    "-fopenmp",
    "-ffp-contract=fast",
    "-fno-math-errno",
)


def find_compiler() -> str:
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++"]
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise UnsupportedError("This environment has no C++ compiler. Add `cxx-compiler` to its environment.yaml.")


def compiler_version() -> str:
    return subprocess.check_output([find_compiler(), "--version"], text=True).partition("\n")[0]


def build_program(source: Path, program: Path) -> None:
    command = [find_compiler(), *FLAGS, f"-I{Path(__file__).parent}", str(source), "-o", str(program)]
    built = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if built.returncode:
        print(built.stderr)
        lines = built.stderr.splitlines() or [f"status {built.returncode}"]
        raise RuntimeError(f"{source.name} does not compile: {next((x for x in lines if 'error' in x), lines[-1])}")
