"""Macs, Arm, laptops on battery, small disks, barred containers and rented machines. All are stood in for."""

import json
import os
import platform
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import ROOT
from simulated_hosts import Machine, host_of
from workflows import fairstep_run, summary_of

from fairstep.audit.gate import gate_of
from fairstep.environments import apptainer, needs
from fairstep.environments.launchers import Launcher
from fairstep.environments.locking.locks import obtain_lock
from fairstep.errors import FairstepError
from fairstep.hosts import sensors
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.planning import environments
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.records.model import Environment, Gpu
from fairstep.remote import renting
from fairstep.remote.gcloud import Gcloud
from fairstep.scratch import new_scratch
from fairstep.suite.schema import HostEntry
from fairstep.workflow import jobs, setting_up
from fairstep.workflow.announcement import announce

ONE_ARM = "budget: 5s\nworkloads: [adder]\narms: [openblas]"


@pytest.fixture
def running_on(monkeypatch, tmp_path):
    def arms(system, machine, suite):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(environments, "obtain_lock", lambda spec, kept, *_: obtain_lock(spec, kept, "linux-64"))
        plan = Machine(host_of(2, system=system, machine=machine)).plan(suite, tmp_path / "out")
        return [(arm.name, arm.env) for arm in next(iter(plan.cases.values())).running]

    return arms


@pytest.mark.parametrize("suite", ["quick", "full", "no arms"])
@pytest.mark.parametrize(
    ("system", "machine", "second"),
    [("Darwin", "arm64", "mps"), ("Darwin", "x86_64", "openblas-1-thread"), ("Linux", "aarch64", "openblas-1-thread")],
)
def test_without_mkl_two_arms_are_still_compared(running_on, write, suite, system, machine, second):
    suite = write("s.yaml", "workloads: [adder]") if suite == "no arms" else suite
    assert running_on(system, machine, suite) == [("openblas", "cpu-openblas"), (second, "cpu-openblas")]


@pytest.mark.parametrize(
    ("system", "machine", "env"),
    [
        ("Linux", "x86_64", "cpu-onednn"),
        ("Linux", "aarch64", "cpu-openblas"),
        ("Darwin", "arm64", "cpu-openblas"),
        ("Darwin", "x86_64", "cpu-openblas"),
    ],
)
def test_the_starter_compares_two_variants_in_one_environment(running_on, fairstep, tmp_path, system, machine, env):
    fairstep("init", tmp_path)
    assert running_on(system, machine, tmp_path / "suite.yaml") == [("original", env), ("fused", env)]


def test_the_starters_commented_examples_can_be_planned(fairstep, tmp_path):
    fairstep("init", tmp_path)
    suite = tmp_path / "suite.yaml"
    suite.write_text(re.sub(r"# (?=train_steps|- \{name: (?!main))", "", suite.read_text()))
    (planned,) = Machine(host_of(2)).plan(suite, tmp_path / "out").cases.values()
    assert [arm.name for arm in planned.case.arms] == ["original", "fused", "gpu", "gpu-bf16", "compiled", "openblas"]


def test_an_arm_that_asks_for_no_library_runs_on_a_mac(running_on, write):
    suite = write("s.yaml", "workloads: [adder]\narms: [{name: eager}, {name: with-mkl}]")
    assert running_on("Darwin", "arm64", suite) == [("eager", "cpu-openblas")]


def test_another_platforms_arms_are_not_even_mentioned(tmp_path):
    plan = Machine(host_of(2)).plan("quick", tmp_path)
    assert [arm.name for arm in plan.manifest.cases[0].arms] == ["mkl", "openblas", "cuda"]


def test_a_loaders_socket_fits_below_the_scratch_folder_however_long_tmpdir_is(tmp_path, monkeypatch):
    (long := tmp_path / "var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    scratch = new_scratch()
    path = scratch / "9999/torch-shm-dir-XXXXXX/manager.sock"
    scratch.rmdir()
    assert len(bytes(path)) < 104


def test_nor_has_its_path_a_space(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/tmp/My Drive")
    (scratch := new_scratch()).rmdir()
    assert " " not in str(scratch)


def variables_of(placement, tmp_path):
    sent = []
    supervisor = SimpleNamespace(
        launcher=placement.launcher,
        scratch=tmp_path,
        library=tmp_path,
        prepared=None,
        new_number=lambda: len(list(tmp_path.iterdir())),
        send=lambda _, message: sent.append(json.loads(message)),
    )
    WorkerProcess(supervisor, placement)
    return sent[0]["variables"]


@pytest.mark.parametrize(("lock", "ptxas"), [("a" * 64, "/opt/env/bin/ptxas"), (None, None)])
def test_a_locked_triton_is_shown_its_assembler_for_blackwell(tmp_path, lock, ptxas):
    launcher = Launcher(environment=Environment(name="cuda", lock_digest=lock, runtime="apptainer"))
    assert variables_of(Placement(launcher, 1, None, {}, "cuda"), tmp_path).get("TRITON_PTXAS_BLACKWELL_PATH") == ptxas


@pytest.mark.parametrize(
    ("arm", "bound", "dynamic"), [("", True, None), ("threads: 8", True, "FALSE"), ("device: cuda", False, None)]
)
def test_only_cpu_arms_are_bound_and_mkl_is_forced_only_beyond_the_cores(
    tmp_path, write, monkeypatch, arm, bound, dynamic
):
    launcher = Launcher(environment=Environment(name="any", lock_digest=None, runtime="native"))
    monkeypatch.setattr(setting_up, "launcher_for", lambda *_: launcher)
    suite = write("s.yaml", f"workloads: [adder]\narms: [{{name: a, {arm}}}]")
    plan = Machine(host_of(4, gpu=True)).plan(suite, tmp_path / "out")
    (arm,) = next(iter(plan.cases.values())).running
    variables = variables_of(jobs._environments(plan).placement(arm, plan.host.threads_for(arm), plan.host), tmp_path)
    assert ("OMP_PLACES" in variables) == bound
    assert variables.get("MKL_DYNAMIC") == dynamic


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("NVIDIA RTX A1000 Laptop GPU", "gcp"),
        ("NVIDIA A10", "gcp"),
        ("NVIDIA A100 80GB PCIe", "here"),
        ("A100-SXM4-40GB", "here"),
    ],
)
def test_only_an_a100_is_taken_for_one(monkeypatch, tmp_path, name, kind):
    monkeypatch.setattr("fairstep.planning.destination.nvidia_gpus", lambda: [Gpu(name=name, driver="580.1")])
    assert make_plan(make_request("gcp-a100", {"out": tmp_path}, again=False)).destination.kind == kind


@pytest.fixture
def power(monkeypatch):
    state = SimpleNamespace(on_battery=False, governor="performance")
    monkeypatch.setattr(sensors.Sensors, "on_battery", lambda _: state.on_battery)
    monkeypatch.setattr(sensors.Sensors, "governor", lambda _: state.governor)
    return state


@pytest.mark.long
@pytest.mark.parametrize(
    ("key", "bad", "words"), [("on_battery", True, "on its battery"), ("governor", "powersave", "powerprofilesctl")]
)
def test_a_laptops_power_is_named_beforehand_and_measured_again_once_it_is_right(
    power, write, tmp_path, capsys, key, bad, words
):
    machine, suite, good = Machine(host_of(2)), write("s.yaml", ONE_ARM), getattr(power, key)
    setattr(power, key, bad)
    announce(machine.plan(suite, tmp_path), dry_run=True)
    assert words in capsys.readouterr().err
    machine.measure(suite, tmp_path)
    assert machine.plan(suite, tmp_path).due() == {}
    setattr(power, key, good)
    results = machine.measure(suite, tmp_path)
    assert [f.judgement.outcome for f in results.findings if f.rule == "power-state"] == ["pass"]
    assert machine.plan(suite, tmp_path).due() == {}


def test_a_result_is_never_replaced_by_one_from_a_battery(power, write, tmp_path):
    machine, suite = Machine(host_of(2)), write("s.yaml", ONE_ARM)
    power.governor = "powersave"
    machine.measure(suite, tmp_path)
    power.governor, power.on_battery = "performance", True
    assert machine.plan(suite, tmp_path).due() == {}


@pytest.fixture
def ubuntu(monkeypatch):
    """24.04, for an ordinary user. Its `sysctl` has the setting's value."""
    state, read_text = SimpleNamespace(sysctl="1"), Path.read_text

    def read(path, *arguments, **named):
        return (
            state.sysctl
            if path.name == "apparmor_restrict_unprivileged_userns"
            else read_text(path, *arguments, **named)
        )

    monkeypatch.setattr(Path, "read_text", read)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(apptainer.shutil, "which", lambda _: None)
    return state


LIFT = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"


def test_a_bar_on_containers_is_named_beforehand_and_measured_again_once_it_is_lifted(ubuntu, write, tmp_path, capsys):
    machine, suite = Machine(host_of(2), fallback="Apptainer is barred."), write("s.yaml", ONE_ARM)
    announce(machine.plan(suite, tmp_path), dry_run=False)
    assert LIFT in capsys.readouterr().err
    machine.measure(suite, tmp_path)
    assert machine.plan(suite, tmp_path).due() == {}
    ubuntu.sysctl = "0"
    assert len(machine.plan(suite, tmp_path).due()) == 1


def test_the_reason_for_going_without_a_container_has_the_remedy(ubuntu, monkeypatch, tmp_path):
    def refused(*_):
        raise FairstepError("Apptainer could not start a container: Permission denied")

    monkeypatch.setattr(apptainer, "ensure_installed", lambda _: tmp_path)
    monkeypatch.setattr(apptainer.Apptainer, "_working", refused)
    with pytest.raises(FairstepError, match=LIFT):
        apptainer.Apptainer.find()


@pytest.mark.long
def test_too_little_disk_for_cuda_costs_only_its_arm_until_there_is_room(write, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(needs, "free_cache_bytes", lambda: 20e9)
    machine, suite = Machine(host_of(2, gpu=True)), write("s.yaml", "budget: 5s\nworkloads: [adder]")
    announce(plan := machine.plan(suite, tmp_path / "out"), dry_run=True)
    assert "Setting up cuda takes up to 40 GB" in capsys.readouterr().err
    jobs.environment(plan, plan.software["cuda"].digest)
    first = machine.measure(suite, tmp_path / "out")
    assert [m.record.status for m in first.measurements] == ["ok", "ok", "skipped"]
    assert gate_of(first, ["slower"]).blocks
    assert "40 GB" in first.measurements[2].record.reason
    assert machine.measure(suite, tmp_path / "out").runs[0].unused == []
    monkeypatch.setattr(needs, "free_cache_bytes", lambda: 50e9)
    assert [m.record.status for m in machine.measure(suite, tmp_path / "out").measurements] == ["ok"] * 3


@pytest.mark.real
@pytest.mark.slow
def test_the_other_arms_reach_a_report_when_the_one_that_would_prepare_cannot_start(containers, write, tmp_path):
    write("broken.sif", "no image")
    write("m.py", (ROOT / "tests/support/toys.py").read_text() + "\n\ndef fetch():\n    pass\n")
    suite = "budget: 1s\nworkloads: [{name: m, file: m.py, prepare: 'm.py:fetch'}]\n"
    fairstep_run(tmp_path, "out", suite + "arms: [{name: own, env: broken.sif}, openblas]")
    assert [m["status"] for m in summary_of(tmp_path / "out")["measurements"]] == ["skipped", "ok"]


def test_if_no_environment_can_be_had_there_is_an_error_and_no_empty_report(write, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(needs, "free_cache_bytes", lambda: 1e9)
    with pytest.raises(FairstepError, match="Make room"):
        Machine(host_of(2)).measure("quick", tmp_path / "out")


@pytest.fixture
def rented(write, tmp_path):
    suite = write("s.yaml", "budget: 60s\nworkloads: [adder]\narms: [openblas, cuda]\nhosts: {gcp-a100: {project: p}}")
    return lambda: make_plan(make_request("gcp-a100", {"suite": suite, "out": tmp_path / "out"}, again=False))


def test_a_long_step_raises_the_estimate_and_the_cap_to_what_the_case_takes(rented, monkeypatch, tmp_path):
    monkeypatch.setattr(jobs, "_local_placement", lambda *_: None)
    monkeypatch.setattr(jobs, "rehearse", lambda *_, **__: {"openblas": 30.0, "cuda": 3.0})
    jobs.rehearsal(rented(), "")
    machine = Machine(host_of(2, gpu=True), lambda device, _: 30 if device == "cpu" else 0.5)
    machine.measure(tmp_path / "s.yaml", tmp_path / "simulated")
    (planned,) = rented().cases.values()
    assert machine.now_s <= planned.expected_s <= 2 * machine.now_s
    assert renting.time_cap_s(rented()) > 30 * 60 + 2 * machine.now_s
    assert "about 30 min" in renting.terms(rented())


def test_an_attempt_that_a_time_limit_cut_short_raises_the_next_limit(rented, write):
    (key,), before = rented().cases, renting.time_cap_s(rented())
    log = '{"arm": "openblas"}\n{"step_ns": [90000000000, 60000000000]}\n{"step_'
    write(f"out/gcp-a100/s/cases/{key}/attempt-001/trials/round-000-arm-1-openblas.jsonl", log)
    assert renting.time_cap_s(rented()) - before > 60 * 60


def test_the_limit_of_a_job_holds_the_arms_that_its_node_may_add(write, tmp_path):
    suite = write("s.yaml", "budget: 10m\nfewer_threads: true\nworkloads: [adder]\narms: [openblas]")
    (planned,) = make_plan(make_request("slurm", {"suite": suite, "out": tmp_path}, again=False)).cases.values()
    assert planned.longest_s > 1.2 * planned.for_host(host_of(128)).case.budget_s


def test_the_terms_say_how_to_find_a_machine_that_was_stopped(rented):
    assert "gcloud compute instances list '--filter=labels.fairstep:*' --project=p" in renting.terms(rented())


@pytest.mark.parametrize(
    ("host", "flags"),
    [
        ({"machine": "a2-highgpu-1g"}, {"--maintenance-policy=TERMINATE", "--restart-on-failure"}),
        ({"machine": "a2-highgpu-1g", "spot": True}, {"--maintenance-policy=TERMINATE", "--no-restart-on-failure"}),
        ({"machine": "e2-standard-4"}, {"--maintenance-policy=MIGRATE"}),
    ],
)
def test_maintenance_does_not_leave_a_machine_stopped_and_without_its_cap(host, flags):
    assert flags <= set(Gcloud("p").creation("m", "z", HostEntry(**host), 60, "label"))
