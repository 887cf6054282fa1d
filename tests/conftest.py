"""`pytest -m gpu` must work with torch, numpy, psutil and pytest alone, so all else is imported where it is used."""

import importlib.util
import os
import sys
from pathlib import Path

import psutil
import pytest

from fairstep.cli import main
from fairstep.errors import FairstepError

if importlib.util.find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
    settings.load_profile("quick")

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent

# No test may reach an engine, a bus or a cluster of the host's own. Those that start theirs point these at it.
os.environ |= {
    "DOCKER_HOST": "unix:///nonexistent/docker.sock",
    "DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/nonexistent/bus",
    "SLURM_CONF": os.devnull,
}


def pytest_ignore_collect(collection_path, config):
    """Where this Python has no torch, test_with_torch.py runs that folder in one that has."""
    needs_torch = "with_torch" in collection_path.parts
    if needs_torch and not importlib.util.find_spec("torch"):
        return True
    others = (
        collection_path.name.startswith("test_") and collection_path.name != "test_with_torch.py" and not needs_torch
    )
    return True if others and config.option.markexpr == "gpu" else None


def unavailable(reason):
    """In CI a missing service is a failure, so that its tests cannot vanish unnoticed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def still_running(processes):
    _, alive = psutil.wait_procs(processes, timeout=20)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture
def fairstep(capsys):
    """Runs the command in this process, and returns its status, standard output and standard error."""

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def containers():
    from fairstep.environments.apptainer import Apptainer

    try:
        return Apptainer.find()
    except FairstepError as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def probes(tmp_path_factory):
    """A folder through which the tests share their probes, each of which takes seconds."""
    return tmp_path_factory.mktemp("probes")


@pytest.fixture
def shakespeare():
    path = ROOT.parent / "shared/data/text/tinyshakespeare.txt"
    if not path.is_file():
        pytest.skip("the Tiny Shakespeare text is not beside this checkout")
    return path
