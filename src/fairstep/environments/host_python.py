"""`env: host`: what a trial must be told in order to find the packages that this very Python finds."""

import importlib.util
import os
import site
import sys
from pathlib import Path

from fairstep.environments.launchers import Launcher
from fairstep.hosts.gpus import driver_folder
from fairstep.records.model import Environment

OWN_PYTHONPATH = "FAIRSTEP_OWN_PYTHONPATH"
"""The host's PYTHONPATH, before a pack put its libraries in front."""


def host_launcher(environment: Environment) -> Launcher:
    """A cluster's modules, or `pip install --user`, put packages where a trial's fresh home would not lead."""
    given = os.environ.get(OWN_PYTHONPATH, os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    apart = [Path(name).resolve() for name in (*given, site.ENABLE_USER_SITE and site.USER_SITE) if name]
    paths = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH")}
    if any(file and _folder_of(file) in apart for file in map(_file_of, ("torch", "numpy", "psutil"))):
        paths["PYTHONPATH"] = os.pathsep.join(map(str, apart))
    lent = _file_of("threadpoolctl")
    return Launcher(
        environment=environment,
        python=Path(sys.executable),
        driver_folder=driver_folder(),
        search_paths=tuple((name, value) for name, value in paths.items() if value),
        lent_modules=(lent,) if lent else (),
    )


def _file_of(module: str) -> Path | None:
    spec = importlib.util.find_spec(module)
    return Path(spec.origin) if spec and spec.origin else None


def _folder_of(package: Path) -> Path:
    return package.parent.parent.resolve()
