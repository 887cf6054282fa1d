"""How designs are found and run, on a simulated machine."""

import pytest
from simulated_hosts import Machine, host_of

from fairstep.measure import designs

SUITE = "budget: 10s\nworkloads: [microgpt]\narms: [{name: one, threads: 1}, {name: two, threads: 2}]\n"


@pytest.fixture
def trials(write, tmp_path):
    def measure():
        results = Machine(host_of(2)).measure(write("suite.yaml", SUITE), tmp_path / "out")
        return results.measurements[0].log.trials

    return measure


def test_every_trial_is_told_its_role_and_its_seed(trials, tmp_path):
    assert {trial.role for trial in trials()} == {"check", "rounding", "replay", "timed"}
    for log in (tmp_path / "out").rglob("trials/*.jsonl"):
        opened = log.read_text().splitlines()[0].replace(" ", "")
        assert '"role":"' in opened
        assert '"seed":0' in opened


def test_a_new_design_is_one_file(trials, add_example, monkeypatch):
    designs.all_designs()
    monkeypatch.delitem(designs._DESIGNS, 70, raising=False)  # A real one may have the example's order.
    add_example("A design", designs)
    try:
        trained = [trial for trial in trials() if trial.role == "reseeded"]
    finally:
        designs._DESIGNS.pop(70, None)
    assert [(trial.opened.arm, trial.opened.seed) for trial in trained] == [
        ("one", 1),
        ("one", 2),
        ("two", 1),
        ("two", 2),
    ]
    assert {len(trial.step_ns("train")) for trial in trained} == {10}


def test_two_designs_cannot_share_an_order(monkeypatch):
    monkeypatch.setattr(designs, "_DESIGNS", {"timing": {}})
    designs.design(order=1)(print)
    with pytest.raises(ValueError, match="Two designs have the order 1"):
        designs.design(order=1)(repr)
