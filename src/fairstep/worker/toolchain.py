"""Builds C++ for this very processor, with the environment's compiler."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from fairstep.worker.program import UnsupportedError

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
    """The environment's own comes first. A Mac's /usr/bin/g++ is Apple's clang, which has no OpenMP."""
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++"]
    for folders in (str(Path(sys.prefix, "bin")), None):
        if found := next(filter(None, (shutil.which(name, path=folders) for name in names)), None):
            return found
    raise UnsupportedError("This environment has no C++ compiler. Add `cxx-compiler` to its environment.yaml.")


def compiler_version() -> str:
    return subprocess.check_output([find_compiler(), "--version"], text=True).partition("\n")[0]


def build_program(file: Path, program: Path) -> None:
    command = [find_compiler(), *FLAGS, f"-I{Path(__file__).parent}", str(file), "-o", str(program)]
    if sys.platform == "darwin":  # Where its OpenMP lies. conda's clang learns that only when it is activated.
        command += [f"-I{sys.prefix}/include", f"-L{sys.prefix}/lib", f"-Wl,-rpath,{sys.prefix}/lib"]
    built = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if "unsupported option '-fopenmp'" in built.stderr:
        raise UnsupportedError(f"{command[0]} has no OpenMP. Use a built-in `env`, which brings a compiler that has.")
    if built.returncode:
        print(built.stderr)
        lines = built.stderr.splitlines() or [f"status {built.returncode}"]
        raise RuntimeError(f"{file.name} does not compile: {next((x for x in lines if 'error' in x), lines[-1])}")
