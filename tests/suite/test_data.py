"""How often a workload's data is walked, and that an edit is still noticed."""

import os
from collections import Counter
from pathlib import Path

import pytest
from simulated_hosts import Machine, host_of

from fairstep.errors import FairstepError

SWEEP = """\
budget: 1s
workloads:
  - {name: one, file: model.py, files: [shards], params: {width: [1, 2, 3], text: corpus}}
  - {name: two, file: model.py, files: [shards], params: {width: 4, text: corpus}}
arms: [openblas, {name: theirs, env: cpu-openblas, command: python model.py}]
"""


@pytest.fixture
def suite(write):
    write("model.py", "from pathlib import Path\n\ndef build(width: int, text: Path): pass")
    write("shards/0.txt", "1")
    write("corpus/0.txt", "1")
    return write("suite.yaml", SWEEP)


@pytest.fixture
def walks(monkeypatch, tmp_path):
    counts, walk = Counter(), os.walk

    def counted(folder, **options):
        if Path(folder).parent == tmp_path:
            counts[Path(folder).name] += 1
        return walk(folder, **options)

    monkeypatch.setattr(os, "walk", counted)
    return counts


def test_a_plan_walks_each_folder_once_for_all_workloads_points_and_arms(suite, walks, tmp_path):
    plan = Machine(host_of(2)).plan(suite, tmp_path / "out")
    assert len(plan.cases) == 4
    assert walks == {"shards": 1, "corpus": 1}


def test_a_case_walks_it_once_before_its_trials_and_once_after(suite, walks, tmp_path):
    suite.write_text("budget: 1s\nworkloads: [{name: adder, files: [shards]}]\narms: [openblas]")
    Machine(host_of(2)).measure(suite, tmp_path / "out")
    assert walks == {"shards": 1 + 2}


@pytest.mark.parametrize("name", ["shards/0.txt", "shards/new.txt", "corpus/new.txt"])
def test_a_later_edit_stops_the_plan_and_renames_the_next_ones_cases(suite, write, tmp_path, name):
    machine = Machine(host_of(2))
    plan = machine.plan(suite, tmp_path / "out")
    plan.check_unchanged()
    write(name, "edited")
    with pytest.raises(FairstepError, match="changed after measuring began"):
        plan.check_unchanged()
    assert plan.cases.keys().isdisjoint(machine.plan(suite, tmp_path / "out").cases)
