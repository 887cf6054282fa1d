import os
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from fairstep.cli import main
from fairstep.environments.runtimes import choose_runtime

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent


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
    """In CI a host that cannot run containers is a failure, so that these tests cannot vanish unnoticed."""
    runtime = choose_runtime("apptainer" if os.environ.get("CI") else "auto")
    if runtime.apptainer is None:
        pytest.skip(runtime.fallback_reason)
    return runtime


@pytest.fixture
def shakespeare():
    path = ROOT.parent / "shared/data/text/tinyshakespeare.txt"
    if not path.is_file():
        pytest.skip("the Tiny Shakespeare text is not beside this checkout")
    return path
