import sys
from pathlib import Path

import pytest
from hypothesis import settings

from fairstep.cli import main

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent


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


@pytest.fixture
def shakespeare():
    path = ROOT.parent / "shared/data/text/tinyshakespeare.txt"
    if not path.is_file():
        pytest.skip("the Tiny Shakespeare text is not beside this checkout")
    return path
