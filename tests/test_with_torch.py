"""Runs with_torch/ in a locked environment, where this Python has no torch of its own."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

if importlib.util.find_spec("torch"):
    pytest.skip("this Python has torch, and runs with_torch/ itself", allow_module_level=True)

PURE_PYTHON = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


def passed_in(environment, marks, folder):
    from locked_python import locked_python

    from fairstep.hosts.gpus import driver_folder

    for name in PURE_PYTHON:
        origin = Path(importlib.util.find_spec(name).origin)
        package = origin.parent if origin.name == "__init__.py" else origin
        (folder / package.name).symlink_to(package)
    python = locked_python(environment)
    variables = {
        "PATH": f"{python.parent}:/usr/bin:/bin",
        "PYTHONPATH": str(folder),
        "HOME": str(folder),
        "USER": "test",
    }
    variables |= {"LD_LIBRARY_PATH": driver_folder() or "", "TMPDIR": str(folder)}
    variables |= {name: os.environ[name] for name in ["CUDA_VISIBLE_DEVICES"] if name in os.environ}
    command = [python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", marks, "tests/with_torch"]
    result = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout.splitlines()[-1], result.stdout
    return int(re.search(r"(\d+) passed", result.stdout)[1])


@pytest.mark.real
def test_all_that_needs_torch(tmp_path):
    assert passed_in("cpu-openblas", "not gpu", tmp_path) > 40


@pytest.mark.real
@pytest.mark.gpu
def test_all_that_needs_a_gpu(tmp_path):
    from fairstep.hosts.gpus import nvidia_gpus

    if not nvidia_gpus():
        pytest.skip("this host has no NVIDIA GPU")
    assert passed_in("cuda", "gpu", tmp_path) > 10
