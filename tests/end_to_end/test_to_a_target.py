"""Real trainings to a target, held against what a plain loop or the script itself gives."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import SUPPORT
from locked_python import locked_python
from workflows import fairstep_run, summary_of, without_snakemake

from fairstep.records.reading import read_runs

pytestmark = [pytest.mark.real, pytest.mark.one_core]
MODEL = """
import torch
from fairstep import Workload

def build(lr=0.01):
    torch.manual_seed(1337)
    model = torch.nn.Linear(16, 1)
    def batches():
        while True:
            yield torch.randn(8, 16)
    def loss(model, x):
        return (model(x) - x.sum(1, keepdim=True)).square().mean()
    def evaluate(model):
        return {"val_loss": loss(model, torch.randn(64, 16)).item()}
    optimizer = lambda model: torch.optim.SGD(model.parameters(), lr)
    return Workload(model=model, batches=batches(), loss=loss, optimizer=optimizer, evaluate=evaluate)
"""


def test_a_workload_that_seeds_itself_is_tuned_and_raced_by_the_workflow(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    suite = """
budget: 2s
workloads:
  - name: line
    file: model.py
    target: {metric: val_loss, below: 0.1, every: 5, max_steps: 400, seeds: 3, tuning_seeds: 1}
arms:
  - {name: still, params: {lr: 0}}
  - {name: sgd, grid: {params: {lr: [0.05, 30]}}}
"""
    said = fairstep_run(tmp_path, "suite", suite).stderr
    assert "trains 2 variants from 1 seed to choose `lr`, and then 2 variants from 3 seeds" in said
    assert said.count("If every training missed the target, what is left would take about") == 1
    summary = summary_of(tmp_path / "suite")
    assert [(row["arm"], row["seeds"], row["reached"]) for row in summary["targets"]] == [
        ("still", 3, 0),
        ("sgd lr=0.05", 3, 3),
    ]
    assert [run["outcome"] for one in summary["targets"][1]["tried"] for run in one["runs"]] == ["reached", "diverged"]
    # The evaluations draw random numbers, and must leave the training as it is without them.
    (log,) = read_runs([tmp_path / "suite"])[0][0].cases
    timed, trained = (
        next(one for one in own.trials if one.opened.arm == "sgd lr=0.05" and one.role in ("timed", "target")).losses()
        for own in (log, log.trainings[1])
    )
    assert trained == timed[: len(trained)]


@pytest.fixture
def learner(tmp_path, monkeypatch):
    """A suite of a script, with a gap for its target."""
    monkeypatch.setenv("PATH", f"{locked_python().parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    shutil.copy(SUPPORT / "scripts/learner.py", tmp_path)
    return "budget: 1s\nworkloads: [{name: line, script: python learner.py 200 0.01, target: {%s, max_steps: 500}}]"


def test_a_scripts_printed_number_is_read_at_its_step(tmp_path, learner, probes):
    printed = subprocess.check_output(["python", "learner.py", "200", "0.01"], cwd=tmp_path, text=True)
    readings = [(int(step), float(loss)) for step, loss in re.findall(r"after (\d+).*?loss (\d+\.\d+)", printed)]
    last = rf"pattern: 'val loss (\S+)', below: {readings[-1][1]}, every: 30, seeds: 2"
    first, second = without_snakemake(tmp_path, learner % last, probes)["targets"][0]["runs"]
    (trial,) = read_runs([tmp_path])[0][0].cases[0].trainings[0].trials
    assert [(score.step, score.reading) for score in trial.scores] == readings
    assert first["steps"] == 200
    assert second["best"] != first["best"]


@pytest.mark.slow
def test_a_scripts_loss_is_smoothed(tmp_path, learner, probes):
    (run,) = without_snakemake(tmp_path, learner % "below: 1, every: 25, seeds: 1", probes)["targets"][0]["runs"]
    (trial,) = read_runs([tmp_path])[0][0].cases[0].trainings[0].trials
    assert run["best"] == pytest.approx(sum(trial.losses()[-25:]) / 25)
    assert run["best"] <= 1 < sum(trial.losses()[-50:-25]) / 25


@pytest.mark.slow
def test_a_native_trainer_is_evaluated_in_pytorch(tmp_path, probes):
    suite = """
budget: 1s
workloads: [{name: adder, target: {metric: exact_match, above: 0.99, every: 100, max_steps: 200, seeds: 1}}]
arms: [{name: native, mode: native}]
"""
    (run,) = without_snakemake(tmp_path, suite, probes)["targets"][0]["runs"]
    assert (run["outcome"], run["best"], run["trained_steps"]) == ("missed", 0, 200)
