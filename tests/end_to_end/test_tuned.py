"""Real searches, and the settings that Fairstep puts into a workload or a script from outside."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import BIN, SUPPORT
from locked_python import locked_python
from workflows import failures, without_snakemake

pytestmark = [pytest.mark.real, pytest.mark.one_core]
MODEL = """
import os, time, torch
from fairstep import Workload

def build(batch=8):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Dropout(0.1), torch.nn.Flatten())
    made = torch.optim.AdamW(model.parameters(), fused=False)
    def loss(model, x):
        lacks = [model[0].weight.is_contiguous(), not made.defaults["fused"], "LD_PRELOAD" not in os.environ]
        time.sleep(0.002 * sum(lacks))
        return model(x).square().mean()
    return Workload(model, [torch.randn(batch, 3, 8, 8) for _ in range(4)], loss, lambda _: made, items=batch)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{locked_python().parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    shutil.copy(SUPPORT / "scripts/tunable.py", tmp_path)


def test_a_workload_with_dropout_gets_its_layout_its_optimizer_and_its_allocator(tmp_path, probes):
    (tmp_path / "model.py").write_text(MODEL)
    suite = """
budget: 25s
workloads: [{name: cnn, file: model.py}]
arms: [{name: best, threads: 1, tune: {channels_last: [true], fused: [true], allocator: [mimalloc]}}]
"""
    summary = without_snakemake(tmp_path, suite, probes)
    (tuning,) = summary["tunings"]
    assert tuning["chosen"] == {"channels_last": True, "fused": True, "allocator": "mimalloc"}
    assert tuning["losses"] == "same"
    assert "torch.optim.AdamW(..., fused=True)" in tuning["paste"]
    assert not {rule for rule, _ in failures(summary)} - {"busy-host", "steady-state", "steal-and-swap"}


@pytest.mark.usefixtures("script")
@pytest.mark.parametrize(
    ("start", "outcome"), [pytest.param("0.02", "ran", marks=pytest.mark.slow), ("none", "crashed")]
)
def test_a_command_is_tuned_past_a_crash_and_a_cheat(tmp_path, start, outcome):
    """It needs only the heats that a search runs whatever its budget, so the machine's speed does not matter."""
    tries = ["--try", f"sleep={start},0.002", "--try", "CHEAT=1"]
    command = [BIN / "fairstep", "tune", "python tunable.py {sleep}", *tries, "--budget=2s", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (tuning,) = json.loads(done.stdout)["tunings"]
    assert {one["outcome"] for one in tuning["tried"]} == {outcome, "other_losses", "ran"}
    assert tuning["chosen"] == {"params": {"sleep": 0.002}, "vars": {"CHEAT": None}}
    assert "  python tunable.py 0.002\n" in done.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("script")
def test_a_search_goes_on_after_one_of_its_candidates_has_crashed(tmp_path):
    command = [BIN / "fairstep", "tune", "python tunable.py {sleep}", "--try", "sleep=0.02,none,0.002", "--json"]
    done = subprocess.run([*command, "--budget=3m"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (tuning,) = json.loads(done.stdout)["tunings"]
    assert {one["outcome"] for one in tuning["tried"]} == {"crashed", "ran"}
    assert tuning["chosen"] == {"params": {"sleep": 0.002}}


@pytest.mark.usefixtures("script")
def test_a_script_gets_the_settings_that_it_has_no_flag_for(tmp_path, probes):
    suite = """
budget: 1s
workloads: [{name: cnn, script: python tunable.py 0}]
arms: [{name: all, fused: true, channels_last: true, bind: true, allocator: jemalloc}]
"""
    assert without_snakemake(tmp_path, suite, probes)["measurements"][0]["status"] == "ok"
    assert next(tmp_path.rglob("round-001*.output.txt")).read_text().splitlines()[-2] == "False True cores"


@pytest.mark.slow
@pytest.mark.usefixtures("script")
def test_a_script_is_compiled_from_outside_and_keeps_its_losses(tmp_path, probes):
    suite = (
        "budget: 1s\nworkloads: [{name: cnn, script: python tunable.py 0}]\narms: [{name: a}, {name: b, mode: compile}]"
    )
    summary = without_snakemake(tmp_path, suite, probes)
    assert list(summary["measurements"][1]["paths"]) == ["compile"]
    assert (summary["comparisons"][0]["differs"], summary["comparisons"][0]["losses"]) == (["mode"], "same")
