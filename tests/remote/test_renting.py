"""`--profile gcp-a100` against a stand-in gcloud, whose machine is a real sshd on loopback."""

import contextlib
import json
import os
import runpy
import shlex
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from conftest import ROOT, SUPPORT, still_running, unavailable
from services import sshd
from services.gcloud import Cloud, parse
from services.processes import program, wait_until
from workflows import snakemake, snakemake_command, summary_of

from fairstep.environments.install import ensure_installed
from fairstep.environments.locking.locks import obtain_lock
from fairstep.environments.locking.specs import read_spec
from fairstep.errors import FairstepError
from fairstep.paths import REMOTE_RUNS, cache
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.remote import machine, renting
from fairstep.remote.client import remote_run_id

pytestmark = [pytest.mark.real, pytest.mark.one_core, pytest.mark.xdist_group("remote-runs")]

# The stand-in's machine has no GPU, so the first case is complete as soon as it begins.
INSTANT = "workloads: [{name: first, file: toys.py, arms: [cuda]}]\narms: [cuda]\n"
TWO_CASES = """
budget: BUDGET
runtime: native
workloads: [{name: first, file: toys.py, arms: [cuda]}, {name: second, file: toys.py, params: {batch: 4}}]
arms: [{name: cpu, env: cpu-openblas}, cuda]
"""
UNCHECKED = "hosts: {gcp-a100: {local_check: false, spot: true}}\n"


@pytest.fixture(scope="module")
def reference():
    """The real gcloud's own table of its commands and flags."""
    prefix = ensure_installed(obtain_lock(read_spec(ROOT / "tests/support/services/gcloud.yaml"), target="linux-64"))
    (file,) = prefix.glob("share/google-cloud-sdk-*/data/cli/gcloud_completions.py")
    table = runpy.run_path(file)["STATIC_COMPLETION_CLI_TREE"]
    return table | {"commands": {"compute": table["commands"]["compute"]}}


@pytest.fixture
def cloud(reference, tmp_path, monkeypatch):
    if not program("sshd"):
        unavailable("sshd is not installed")
    sshd.configure(tmp_path / "cloud/sshd", cache())
    cloud = Cloud(tmp_path / "cloud")
    (cloud.folder / "reference.json").write_text(json.dumps(reference))
    run = shlex.join(["env", f"PYTHONPATH={SUPPORT}", sys.executable, "-m", "services.gcloud"])
    (cloud.folder / "gcloud").write_text(f'#!/bin/sh\nexec {run} "$@"\n')
    (cloud.folder / "gcloud").chmod(0o755)
    monkeypatch.setenv("PATH", f"{cloud.folder}:{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_CLOUD", str(cloud.folder))
    monkeypatch.setattr(machine, "_DELETION_PAUSES_S", (0, 0))
    shutil.copy(SUPPORT / "toys.py", tmp_path)
    remote_runs = set(cache(REMOTE_RUNS).glob("*"))
    yield cloud
    left = cloud.machines()
    for name in left:
        cloud.remove(name)
    for remote_run in set(cache(REMOTE_RUNS).glob("*")) - remote_runs:
        shutil.rmtree(remote_run)
    assert left == {}


@pytest.fixture
def rent(write, tmp_path):
    def arguments(suite, project="mine"):
        return write("suite.yaml", suite), tmp_path / "out", *([f"project={project}"] if project else [])

    return arguments


@pytest.fixture
def plan(write, tmp_path):
    given = {"suite": write("suite.yaml", INSTANT), "out": tmp_path / "out", "project": "mine"}
    return lambda: make_plan(make_request("gcp-a100", given, again=False))


def started(arguments):
    command = snakemake_command(*arguments, profile="gcp-a100")
    return subprocess.Popen(command, cwd=ROOT, start_new_session=True, stderr=subprocess.PIPE, text=True)


def finished_cases(out):
    return sorted(path.parts[-3].split("-")[0] for path in out.glob("gcp-a100/suite/cases/*/*/attempt.json"))


def wait_for_the_second_case(run, cloud, out):
    def is_measuring():
        assert run.poll() is None, run.stderr.read()
        machines = [psutil.Process(found["pid"]) for found in cloud.machines().values() if "pid" in found]
        with contextlib.suppress(psutil.Error):
            commands = [" ".join(one.cmdline()) for machine in machines for one in machine.children(recursive=True)]
            return finished_cases(out) and any("fairstep.worker" in command for command in commands)

    wait_until(is_measuring, "the second case")


def test_one_machine_serves_the_suite_after_a_stock_out_and_a_slow_boot(cloud, containers, rent, tmp_path):
    cloud.arrange(sold_out=["us-central1-a"], boots_in=2)
    arguments = rent(TWO_CASES.replace("BUDGET", "1s"))
    done = snakemake(*arguments, profile="gcp-a100")
    assert done.returncode == 0, done.stderr
    order = ["a2-highgpu-1g", "Time cap: 35 min", "cost: $2.16", "Trying one step", "Creating", "is deleted"]
    assert sorted(order, key=done.stderr.index) == order
    creations = [call["flags"] for call in cloud.calls("instances create")]
    assert [flags["zone"] for flags in creations] == ["us-central1-a", "us-central1-b"]
    assert creations[1]["max-run-duration"] == "2100s"
    assert creations[1]["instance-termination-action"] == "DELETE"
    assert {call["flags"]["project"] for call in cloud.calls()} == {"mine"}
    assert len(cloud.calls("instances describe")) == 2
    assert {call["names"][0].partition("@")[0] for call in cloud.calls("ssh")} == {"fairstep"}
    rows = [(m["host"], m["workload"], m["arm"], m["status"]) for m in summary_of(tmp_path / "out")["measurements"]]
    assert rows[1] == ("gcp-a100", "second", "cpu", "ok")

    calls = cloud.calls()
    arguments[0].write_text(arguments[0].read_text() + "projections: [{workload: second, items: 1B}]")
    assert snakemake(*arguments, profile="gcp-a100").returncode == 0
    assert cloud.calls() == calls
    (projection,) = summary_of(tmp_path / "out")["projections"]
    assert projection["cost"]["value"] == pytest.approx(3.67 * projection["seconds"]["value"] / 3600)


def test_preemption_keeps_the_finished_case(cloud, containers, rent, tmp_path):
    with started(rent(TWO_CASES.replace("BUDGET", "5m") + UNCHECKED)) as run:
        wait_for_the_second_case(run, cloud, tmp_path / "out")
        cloud.preempt()
        said = run.stderr.read()
    assert run.returncode == 1, said
    assert "was preempted" in said, said
    assert "Traceback" not in said, said
    assert finished_cases(tmp_path / "out") == ["first"]
    assert len(cloud.calls("instances create")) == 1


def test_ctrl_c_twice_stops_the_measuring_and_deletes_the_machine(cloud, containers, rent, tmp_path):
    with started(rent(TWO_CASES.replace("BUDGET", "5m") + UNCHECKED)) as run:
        wait_for_the_second_case(run, cloud, tmp_path / "out")
        ours = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGINT)
        wait_until(lambda: cloud.calls("instances delete"), "the deletion")
        os.killpg(run.pid, signal.SIGINT)
        assert "is deleted" in run.stderr.read()
    assert still_running(ours) == []
    assert finished_cases(tmp_path / "out") == ["first"]


@pytest.mark.parametrize("how", ["Ctrl-C", "a closed terminal", "a killed Snakemake"])
def test_a_machine_that_is_still_being_made_is_waited_for_and_deleted(cloud, rent, how):
    cloud.arrange(creating=True)
    with started(rent(INSTANT + UNCHECKED)) as run:
        wait_until(lambda: cloud.calls("instances create"), "the creation")
        if how == "a killed Snakemake":
            run.kill()
            run.wait()
        else:
            os.killpg(run.pid, signal.SIGINT if how == "Ctrl-C" else signal.SIGHUP)
        cloud.arrange()
        assert "is deleted" in run.stderr.read()
    assert len(cloud.calls("instances delete")) == 1


@pytest.mark.parametrize(
    ("scenario", "message", "creations"),
    [
        ({"sold_out": [f"us-central1-{z}" for z in "abcf"]}, "no a2-highgpu-1g free in us-central1-a, ", 4),
        ({"no_quota": True}, "too little quota of NVIDIA_A100_GPUS", 1),
        ({"logged_out": True}, "not logged in", 0),
        ({"unlisted": "Required 'compute.instances.list' permission for 'projects/mine'"}, "cannot be used", 0),
        ({"answer_lost": True, "unlisted": "Internal error. Please try again."}, "A gcloud command failed", 1),
    ],
)
def test_each_refusal_has_its_own_message_and_leaves_no_machine(cloud, plan, scenario, message, creations):
    cloud.arrange(**scenario)
    with pytest.raises(FairstepError, match=message):
        renting.measure_on_rented(plan())
    assert len(cloud.calls("instances create")) == creations


def test_a_machine_that_never_answers_is_deleted_even_if_that_takes_three_tries(cloud, plan, monkeypatch):
    cloud.arrange(boots_in=99, failed_deletions=2)
    monkeypatch.setattr(machine, "PAUSES_S", (0, 0))
    with pytest.raises(FairstepError, match="never answered SSH"):
        renting.measure_on_rented(plan())


def test_a_key_that_is_refused_is_named_in_spite_of_gclouds_advice(cloud, plan, monkeypatch):
    cloud.arrange(wrong_key=True)
    monkeypatch.setattr(machine, "PAUSES_S", (0, 0))
    monkeypatch.setattr(machine, "_MOST_DENIALS", 1)
    with pytest.raises(FairstepError, match="refuses gcloud's key"):
        renting.measure_on_rented(plan())


def test_a_machine_that_could_not_be_deleted_is_named_and_cleared_by_the_next_invocation(cloud, plan, monkeypatch):
    cloud.arrange(boots_in=99, failed_deletions=3)
    monkeypatch.setattr(machine, "PAUSES_S", (0,))
    with pytest.raises(FairstepError, match=r"(?s)MAY STILL BE RUNNING.*gcloud compute instances delete fairstep-"):
        renting.measure_on_rented(plan())
    assert [found["labels"] for found in cloud.machines().values()] == [{"fairstep": remote_run_id(plan())}]
    cloud.keep("a-colleagues", zone="us-east1-b", labels={"fairstep": "other"})
    cloud.arrange(no_quota=True)
    with pytest.raises(FairstepError, match="quota"):
        renting.measure_on_rented(plan())
    assert list(cloud.machines()) == ["a-colleagues"]
    cloud.remove("a-colleagues")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("broken", "this workload cannot be built"),
        ("careless", "reads width.txt"),
        ("rooted", "stay on the CPU, at toys.py:"),
    ],
)
def test_nothing_is_rented_for_a_workload_that_would_fail_there(cloud, containers, rent, write, function, message):
    write("width.txt", "16")
    done = snakemake(
        *rent(f"workloads: [{{name: mine, file: 'toys.py:{function}'}}]\narms: [cuda]"), profile="gcp-a100"
    )
    assert done.returncode == 1
    assert "Nothing was rented" in done.stderr
    assert message in done.stderr
    assert [call["command"] for call in cloud.calls()] == ["instances list"]


def test_without_a_project_gcloud_is_not_even_called(cloud, rent):
    done = snakemake(*rent(INSTANT, project=None), profile="gcp-a100")
    assert done.returncode == 2
    assert "--config project=ID" in done.stderr
    assert cloud.calls() == []


def test_a_dry_run_prints_every_command_and_runs_none(cloud, rent, reference):
    done = snakemake(*rent(INSTANT), "--dry-run", profile="gcp-a100")
    assert done.returncode == 0
    assert cloud.calls() == []
    printed = [shlex.split(line)[1:] for line in done.stderr.splitlines() if line.startswith("gcloud ")]
    assert {parse(reference, words)[0].split()[-1] for words in printed} == {
        "list",
        "create",
        "ssh",
        "describe",
        "delete",
    }


@pytest.mark.parametrize("wrong", ["--max-run-time=1h", "--maintenance-policy=STOP", "--quiet=1", "--command=x"])
def test_the_stand_in_refuses_what_the_reference_lacks(reference, wrong):
    with pytest.raises(SystemExit, match="unrecognized"):
        parse(reference, ["compute", "instances", "create", "x", wrong])


@pytest.mark.slow
def test_a_script_is_tried_here_and_then_measured_on_the_rented_machine(cloud, rent, tmp_path):
    shutil.copy(SUPPORT / "scripts/plain.py", tmp_path)
    suite = "budget: 1s\nruntime: native\nworkloads: [{name: mine, script: python plain.py FLAG}]\n"
    suite += "arms: [{name: cpu, device: cpu}]"
    refused = snakemake(*rent(suite.replace("FLAG", "--btach 4")), profile="gcp-a100")
    assert "Nothing was rented: cpu failed here" in refused.stderr
    done = snakemake(*rent(suite.replace("FLAG", "--batch 4")), profile="gcp-a100")
    assert done.returncode == 0, done.stderr
    assert "scripts run in cpu-onednn" in done.stderr
    (measurement,) = summary_of(tmp_path / "out")["measurements"]
    assert (measurement["host"], measurement["items_per_step"]) == ("gcp-a100", 4)
