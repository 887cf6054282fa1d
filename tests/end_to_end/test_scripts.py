"""`fairstep compare`, `fairstep time` and `script:`, from a Python that has torch and no Fairstep."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest
from conftest import BIN, SUPPORT, still_running
from folders import contents
from locked_python import locked_python
from services.processes import wait_until
from workflows import failures, fairstep_run, git, summary_of

from fairstep.paths import cache
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request

pytestmark = pytest.mark.real
SAVING = "python plain.py --steps 60 --sleep 0.004 --save-every 10"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{locked_python().parent}:{os.environ['PATH']}")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return shutil.copytree(SUPPORT / "scripts", tmp_path / "é code", ignore=shutil.ignore_patterns("__pycache__"))


def fairstep(folder, *words):
    done = subprocess.run([BIN / "fairstep", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def outcomes(summary, rule):
    return [finding["outcome"] for finding in summary["findings"] if finding["rule"] == rule]


@pytest.mark.one_core
def test_two_short_commands_are_compared_by_their_rows_and_no_file_changes(folder, tmp_path):
    for checkpoint in (folder / "best.pt", tmp_path / "best.pt"):
        checkpoint.write_text("mine")
    (folder / "rows.txt").write_text("32")
    before = contents(tmp_path)
    commands = [SAVING, f"{SAVING} --batch $(cat rows.txt) --out {tmp_path}/best.pt"]
    summary = json.loads(fairstep(folder, "compare", *commands, "--names=a,b", "--budget=2s", "--json").stdout)
    assert contents(tmp_path) == before
    assert summary == summary_of(folder / "results")
    assert [(m["arm"], m["items_per_step"], m["ranks"]) for m in summary["measurements"]] == [("a", 8, 1), ("b", 32, 1)]
    for measurement in summary["measurements"]:
        assert [(chore["name"], chore["every_steps"]) for chore in measurement["chores"]] == [("checkpoint", 10)]
        assert measurement["packages"]["torch"] in (folder / "results/report.html").read_text()
    (comparison,) = summary["comparisons"]
    assert comparison["differs"] == ["script"]
    assert comparison["losses"] == "different"
    assert comparison["speedup"]["value"] > 2  # Most of a step is sleep.
    assert outcomes(summary, "contained-writes") == ["pass"] * 2
    assert outcomes(summary, "weights-train") == ["pass"] * 2

    kept = {"suite": folder / "results/commands.yaml", "out": folder / "results"}
    ((key, planned),) = make_plan(make_request("laptop", kept, again=False)).cases.items()
    assert {file.name for file in planned.task.data} == {"best.pt", "rows.txt"}
    assert (folder / "results/laptop/commands/cases" / key).is_dir()
    (folder / "rows.txt").write_text("64")
    assert key not in make_plan(make_request("laptop", kept, again=False)).cases


@pytest.mark.one_core
def test_a_crash_is_told_with_its_last_lines_and_is_tried_again(folder):
    assert "unrecognized arguments: --btach 4" in fairstep(folder, "time", "python plain.py --btach 4").stdout
    kept = {"suite": folder / "results/commands.yaml", "out": folder / "results"}
    assert make_plan(make_request("laptop", kept, again=False)).due()


@pytest.mark.one_core
def test_a_kill_leaves_no_rank_behind(folder):
    command = [BIN / "fairstep", "time", "torchrun --nproc-per-node 2 ranks.py"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as run:
        logs = "results/*/*/cases/*/*/trials/*.jsonl"
        wait_until(lambda: any('"ready"' in log.read_text() for log in folder.glob(logs)), "the first step")
        started = psutil.Process(run.pid).children(recursive=True)
        commands = [process.as_dict(["cmdline"])["cmdline"] or [] for process in started]
        run.send_signal(signal.SIGKILL)
    assert sum("ranks.py" in command for command in commands) == 3
    assert still_running(started) == []


@pytest.mark.slow
def test_two_ranks_are_compared_with_one(folder):
    commands = [f"torchrun --nproc-per-node {ranks} ranks.py" for ranks in (1, 2)]
    said = fairstep(folder, "compare", *commands, "--budget=2s").stdout
    summary = summary_of(folder / "results")
    assert [(m["ranks"], m["items_per_step"]) for m in summary["measurements"]] == [(1, 8), (2, 16)]
    (comparison,) = summary["comparisons"]
    assert comparison["scaling_efficiency"]["value"] == pytest.approx(comparison["speedup"]["value"] / 2)
    assert "waiting for the others" in said


@pytest.mark.slow
def test_a_script_that_compiles_is_checked_eagerly_in_a_pinned_image(folder, containers):
    before = contents(folder)
    commands = ["python plain.py --save-every 50", "python plain.py --save-every 50 --compile model"]
    fairstep(folder, "compare", *commands, "--env=cpu-openblas", "--budget=2s")
    summary = summary_of(folder / "results")
    assert [(m["mode"], m["runtime"]) for m in summary["measurements"]] == [
        ("eager", "apptainer"),
        ("compile", "apptainer"),
    ]
    assert summary["comparisons"][0]["losses"] == "same"
    assert outcomes(summary, "same-work") == ["pass"]
    assert contents(folder) == before


@pytest.mark.slow
def test_a_commit_of_a_script_is_compared_with_the_working_copy(folder):
    git(folder, "init", "-q", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    script = folder / "plain.py"
    script.write_text(script.read_text().replace("time.sleep(given.sleep)", "time.sleep(0.02)"))
    suite = "budget: 2s\nworkloads: [{name: mine, script: 'python plain.py --batch={n}', params: {n: 4}}]\n"
    fairstep_run(folder, "out", suite + "arms: [{name: main, source: 'git:main'}, {name: now}]")
    (comparison,) = summary_of(folder / "out")["comparisons"]
    assert comparison["differs"] == ["source"]
    assert comparison["losses"] == "same"
    assert comparison["speedup"]["value"] < 0.5


@pytest.mark.xdist_group("remote-runs")
@pytest.mark.one_core
@pytest.mark.slow
def test_over_ssh_it_runs_in_a_pinned_image_with_its_files(folder, lab, containers):
    (folder / "rows.txt").write_text("4")
    suite = f"""
    budget: 1s
    workloads: [{{name: mine, script: 'python plain.py --batch $(cat rows.txt) --save-every 100', files: rows.txt}}]
    arms: [{{name: cpu, env: cpu-openblas}}]
    hosts: {{lab: {{ssh: lab, ssh_config: "{lab[0] / "ssh_config"}"}}}}
    """
    before = set(cache("visits").glob("*"))
    fairstep_run(folder, "out", suite, "--host=lab")
    (visit,) = set(cache("visits").glob("*")) - before
    assert not list(visit.rglob("best.pt"))
    shutil.rmtree(visit)
    summary = summary_of(folder / "out")
    assert [(m["host"], m["runtime"], m["items_per_step"]) for m in summary["measurements"]] == [
        ("lab", "apptainer", 4)
    ]
    assert ("completed", "cpu") not in failures(summary)
