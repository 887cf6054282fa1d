"""Which program a request starts, and what each says that it can do."""

import sys

import pytest

from fairstep.protocol import Capabilities, Setup, Start
from fairstep.worker import programs, starting
from fairstep.worker.process.affinity import Affinity
from fairstep.workloads import adder, matmul

IN_TORCH = {"uses_torch": True, "inspectable": True, "fairstep_clock": True, "trusted": True}


def started(file, **setup):
    programs.import_programs()
    request = Start(file=str(file), function="build", params={}, paths=[], seed=0, setup=Setup(**setup))
    program, _ = starting.start(request, Affinity())
    return program


@pytest.fixture(autouse=True)
def own_home_and_path(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    ("module", "setup", "capabilities"),
    [
        (adder, {}, Capabilities(has_model=True, evaluates=True, **IN_TORCH)),
        (matmul, {}, Capabilities(**IN_TORCH)),
        (adder, {"mode": "native", "command": ["true"]}, Capabilities(has_model=True)),
    ],
    ids=["workload", "kernel", "command"],
)
def test_each_program_declares_its_capabilities(module, setup, capabilities):
    assert started(module.__file__, **setup).describe().capabilities == capabilities


def test_what_no_program_takes_is_refused_by_its_type(tmp_path):
    (file := tmp_path / "nothing.py").write_text("def build(): return 3")
    with pytest.raises(TypeError, match=r"build\(\) must return a fairstep.Workload, not int"):
        started(file)


def test_a_new_program_is_one_file(write, add_example, monkeypatch):
    programs.import_programs()
    monkeypatch.delitem(starting._STARTERS, 50, raising=False)  # A real one may have the example's order.
    add_example("A program", programs)
    file = write("counting.py", "def build(): return iter([3, 2, 1]).__next__")
    try:
        assert started(file).run(3).loss == [3, 2, 1]
    finally:
        starting._STARTERS.pop(50, None)
