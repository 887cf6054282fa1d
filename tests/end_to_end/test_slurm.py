"""`--profile slurm` through Snakemake's own plugin and a real Slurm of one node."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import SUPPORT, unavailable
from locked_python import locked_python
from services import slurm
from services.processes import program
from workflows import fairstep_run, snakemake, summary_of

pytestmark = pytest.mark.real

SUITE = """
budget: 1s
workloads: [{name: toy, file: toys.py}]
arms: [{name: cpu, env: cpu-openblas}, cuda]
hosts: {slurm: {partition: other}}
"""


@pytest.fixture(scope="module")
def cluster():
    if os.geteuid() or not all(map(program, slurm.PROGRAMS)):
        unavailable("Slurm's daemons need root, and the packages slurm-wlm and munge")
    with slurm.cluster() as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield


def jobs():
    lines = subprocess.run(["scontrol", "--oneliner", "show", "job"], capture_output=True, text=True).stdout
    return [
        dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines.splitlines() if "=" in line
    ]


def test_a_case_is_one_job_on_a_whole_node_and_is_probed_there(cluster, containers, tmp_path):
    folder = tmp_path / "é a"
    folder.mkdir()
    shutil.copy(SUPPORT / "toys.py", folder)
    fairstep_run(folder, "out", SUITE, "--profile=slurm")
    (job,) = jobs()
    assert job["JobState"] == "COMPLETED"
    assert job["Partition"] == "other"
    assert job["OverSubscribe"] == "NO"
    assert job["NumCPUs"] == str(os.cpu_count())
    assert job["MinMemoryNode"] == "0"
    assert job["TimeLimit"] == "00:10:00"
    cpu, cuda = summary_of(folder / "out")["measurements"]
    assert cpu["host"] == "slurm"
    assert cpu["status"] == "ok"
    assert cpu["runtime"] == "apptainer"
    assert cpu["blas"] == "OpenBLAS"
    assert "The Slurm job has no GPU" in cuda["reason"]
    cores = json.loads((folder / "out/slurm/out/manifest.json").read_text())["host_facts"]["cores"]
    assert sum(map(len, cores)) == os.cpu_count()

    assert snakemake(folder / "out.yaml", folder / "out", profile="slurm").returncode == 0
    assert len(jobs()) == 1


def test_an_unknown_partition_is_refused_with_the_nearest(cluster, write, tmp_path):
    suite = write("s.yaml", "workloads: [adder]\nhosts: {slurm: {partition: mian}}")
    done = snakemake(suite, tmp_path / "out", profile="slurm")
    assert done.returncode == 2
    assert "Did you mean 'main'?" in done.stderr


@pytest.mark.slow
def test_a_script_runs_on_the_node_in_its_users_own_python(cluster, tmp_path):
    shutil.copy(SUPPORT / "scripts/plain.py", tmp_path)
    suite = f"budget: 1s\nworkloads: [{{name: mine, script: '{locked_python()} plain.py --save-every 100'}}]"
    fairstep_run(tmp_path, "out", suite, "--profile=slurm")
    assert [(m["host"], m["status"], m["items_per_step"]) for m in summary_of(tmp_path / "out")["measurements"]] == [
        ("slurm", "ok", 8)
    ]
    assert not (tmp_path / "best.pt").exists()


@pytest.mark.slow
def test_each_seed_of_a_target_is_a_job(cluster, tmp_path):
    shutil.copy(SUPPORT / "scripts/learner.py", tmp_path)
    suite = f"""
budget: 1s
workloads:
  - name: line
    script: {locked_python()} learner.py 300 {{lr}}
    target: {{below: 1, max_steps: 200, seeds: 2, tuning_seeds: 1}}
arms: [{{name: sgd, grid: {{params: {{lr: [0, 0.02]}}}}}}]
"""
    before = {job["JobId"] for job in jobs()}
    fairstep_run(tmp_path, "out", suite, "--profile=slurm")
    assert [job["JobState"] for job in jobs() if job["JobId"] not in before] == ["COMPLETED"] * 4
    assert [(row["arm"], row["reached"]) for row in summary_of(tmp_path / "out")["targets"]] == [("sgd lr=0.02", 2)]


@pytest.mark.slow
def test_a_search_is_a_job_of_its_own_whose_pick_the_next_job_times(cluster, tmp_path):
    shutil.copy(SUPPORT / "scripts/tunable.py", tmp_path)
    suite = """
budget: 2s
workloads: [{name: cnn, script: "python tunable.py {sleep}"}]
arms: [{name: best, env: cpu-openblas, tune: {params: {sleep: [0.02, 0.002]}}}]
"""
    before = len(jobs())
    fairstep_run(tmp_path, "out", suite, "--profile=slurm")
    assert len(jobs()) == before + 2
    scripts = [m["script"] for m in summary_of(tmp_path / "out")["measurements"]]
    assert scripts == ["python tunable.py 0.02", "python tunable.py 0.002"]
