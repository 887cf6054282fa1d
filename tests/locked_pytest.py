"""Hands a pytest command over to a locked environment, which has torch. conftest.py does so where this Python has none.

The tests then run there as they would here, so each has its own name, result and traceback.
"""

import importlib.util
import os
import subprocess
import tempfile
from pathlib import Path

from locked_python import locked_python

from fairstep.hosts.gpus import driver_folder, nvidia_gpus

LENT = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
"""A locked environment has no pytest. These are pure Python, so it can borrow ours."""
INHERITED = ("CUDA_VISIBLE_DEVICES", "TERM")


def on_cpu(arguments):
    return _run_in("cpu-openblas", ["-m", "not gpu", *arguments])


def on_gpu(arguments):
    if not nvidia_gpus():
        print("All skipped: this host has no NVIDIA GPU.")
        return 0
    return _run_in("cuda", arguments)


def _run_in(environment, arguments):
    python = locked_python(environment)
    with tempfile.TemporaryDirectory() as home:
        for name in LENT:
            origin = Path(importlib.util.find_spec(name).origin)
            package = origin.parent if origin.name == "__init__.py" else origin
            for path in (package, *package.parent.glob(f"{name}-*.dist-info")):  # `pytest -v` reads their versions.
                Path(home, path.name).symlink_to(path)
        variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
        variables |= {
            "PATH": f"{python.parent}:/usr/bin:/bin",
            "LD_LIBRARY_PATH": driver_folder() or "",
            "PYTHONPATH": home,
            "HOME": home,
            "TMPDIR": home,
            "USER": "test",
        }
        return subprocess.call([python, "-B", "-m", "pytest", "--no-skips", *arguments], env=variables)
