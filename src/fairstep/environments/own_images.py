"""Finds the Python in an image that Fairstep did not build, and checks that a worker can run on it."""

import importlib.util
import json
import secrets
from dataclasses import replace
from pathlib import Path

from fairstep.environments.launchers import Access, Launcher, try_command
from fairstep.errors import InputError

_OLDEST_PYTHON = [3, 11]
# Its other variables may tune threads or precision, unseen by the report. An arm's `vars` can bring them back.
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CUDA_HOME")
# One file of pure Python, which few images have.
_LENDABLE = "threadpoolctl"
_DESCRIBE = f"""
import importlib.util, json, os, sys
lacks = [name for name in ("torch", "numpy", "psutil", {_LENDABLE!r}) if not importlib.util.find_spec(name)]
paths = [[name, os.environ[name]] for name in {_SEARCH_PATHS!r} if name in os.environ]
print(json.dumps(dict(python=sys.executable, version=sys.version_info[:2], lacks=lacks, paths=paths)))
"""


def adapted(launcher: Launcher) -> Launcher:
    name = launcher.environment.name
    for program in ("python3", "python"):
        container = f"fairstep-{secrets.token_hex(4)}"
        result = try_command(launcher.wrap([program, "-c", _DESCRIBE], Access(), container), launcher.variables())
        launcher.stop(container)
        if result.returncode == 0:
            break
    else:
        raise InputError(f"{name}: no Python on this image's PATH could be started. {result.stderr.strip()[-500:]}")
    found = json.loads(result.stdout.splitlines()[-1])
    if found["version"] < _OLDEST_PYTHON:
        raise InputError(f"{name}: has Python {'.'.join(map(str, found['version']))}, and trials need 3.11 or later.")
    if lacks := [module for module in found["lacks"] if module != _LENDABLE]:
        raise InputError(f"{name}: trials need {' and '.join(lacks)}, which this image's Python lacks.")
    lent = [spec.origin for spec in map(importlib.util.find_spec, found["lacks"]) if spec and spec.origin]
    return replace(
        launcher,
        python=Path(found["python"]),
        search_paths=tuple(map(tuple, found["paths"])),
        lent_modules=tuple(map(Path, lent)),
    )
