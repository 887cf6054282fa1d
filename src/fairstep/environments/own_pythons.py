"""Launchers for a Python that Fairstep did not install: the one that runs it, or the one in an image of the user's."""

import importlib.util
import json
import os
import secrets
import site
import sys
from dataclasses import replace
from pathlib import Path

from fairstep.environments.launchers import Access, Launcher, try_command
from fairstep.errors import InputError
from fairstep.hosts.gpus import driver_folder
from fairstep.records.model import Environment

_OWN_PYTHONPATH = "FAIRSTEP_OWN_PYTHONPATH"
"""The host's PYTHONPATH, before a pack put its libraries in front."""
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


def host_launcher(environment: Environment) -> Launcher:
    """A cluster's modules, or `pip install --user`, put packages where a trial's fresh home would not lead."""
    given = os.environ.get(_OWN_PYTHONPATH, os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    apart = [Path(name).resolve() for name in (*given, site.ENABLE_USER_SITE and site.USER_SITE) if name]
    paths = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH")}
    if any(file.parents[1].resolve() in apart for file in _files_of("torch", "numpy", "psutil")):
        paths["PYTHONPATH"] = os.pathsep.join(map(str, apart))
    return Launcher(
        environment=environment,
        python=Path(sys.executable),
        driver_folder=driver_folder(),
        search_paths=tuple((name, value) for name, value in paths.items() if value),
        lent_modules=_files_of(_LENDABLE),
    )


def adapted(launcher: Launcher) -> Launcher:
    """Finds the Python in its image, and checks that a worker can run on it."""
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
        raise InputError(
            f"{name}: has Python {'.'.join(map(str, found['version']))}, and Fairstep needs 3.11 or later."
        )
    if lacks := [module for module in found["lacks"] if module != _LENDABLE]:
        raise InputError(f"{name}: Fairstep needs {' and '.join(lacks)}, which this image's Python lacks.")
    return replace(
        launcher,
        python=Path(found["python"]),
        search_paths=tuple(map(tuple, found["paths"])),
        lent_modules=_files_of(*found["lacks"]),
    )


def _files_of(*modules: str) -> tuple[Path, ...]:
    """Of those that this Python has."""
    return tuple(Path(spec.origin) for spec in map(importlib.util.find_spec, modules) if spec and spec.origin)
