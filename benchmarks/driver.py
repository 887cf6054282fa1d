"""Measures single cases as the workflow's `case` job does, without a probe or a report, and reads them back."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairstep.audit.results import Results, audit_runs
from fairstep.environments.apptainer import ApptainerLauncher
from fairstep.environments.runtimes import launcher_for
from fairstep.files import write_atomically
from fairstep.hosts.exclusive import exclusive_host
from fairstep.measure.case import Entrant, measure_case
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.measure.workers.variables import bound_cpus
from fairstep.planning.plan import Plan
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.protocol import Start
from fairstep.records import layout
from fairstep.records.reading import read_runs
from fairstep.records.writing import AttemptWriter, write_manifest
from fairstep.workflow import jobs

PLANTED = Path(__file__).with_name("planted.py")
ENVIRONMENTS = ("cpu-onednn", "cpu-openblas")


def measured(folder: Path, suite: str, copied_arm: str | None = None, named_for_runtimes: bool = False) -> Results:
    """The suite's one case, measured unless `folder` holds it. `copied_arm` runs from its own copy of the image."""
    if not any(folder.glob("*/*/manifest.json")):
        plan = plan_in(folder, suite)
        (planned,) = plan.cases.values()
        entrants = {
            name: Entrant(placement(plan, name, name == copied_arm, name if named_for_runtimes else None), None)
            for name in (arm.name for arm in planned.task.arms)
        }
        writer = AttemptWriter(layout.case_folder(plan.run, planned.case.key), plan.scrubber())
        with exclusive_host():
            measure_case(planned.task, planned.case, entrants, {}, plan.host, writer, lambda *_: None)
        (plan.run / "suite.yaml").write_text(plan.scrubber().text(suite))
        write_manifest(plan.run, plan.manifest, plan.scrubber())
    return audit_runs(*read_runs([folder]))


def measured_in_full(folder: Path, suite: str) -> Results:
    """All the suite's cases that `folder` lacks, by the workflow's own job."""
    with exclusive_host():
        for key in (plan := plan_in(folder, suite)).due():
            jobs.case(plan, key)
    return audit_runs(*read_runs([folder]))


def fairstep_run(folder: Path) -> tuple[float, str]:
    """The whole command, on the suite in `folder`: how long it took, and what it printed."""
    command, began = [Path(sys.executable).with_name("fairstep"), "run", "--suite=suite.yaml"], time.monotonic()
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return time.monotonic() - began, done.stdout


def plan_in(folder: Path, suite: str) -> Plan:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "suite.yaml").write_text(suite)
    shutil.copy(PLANTED, folder)
    return make_plan(make_request("laptop", {"suite": folder / "suite.yaml", "out": folder}, again=False))


def placement(plan: Plan, arm_name: str, copied: bool = False, runtime: str | None = None) -> Placement:
    arm = next(arm for arm in plan.manifest.cases[0].arms if arm.name == arm_name)
    host = plan.host
    launcher = launcher_for(plan.software[arm.env], runtime or plan.runtime)
    if copied:
        assert isinstance(launcher, ApptainerLauncher), "separate copies need Apptainer"
        copy = plan.out.parent / f"copy-of-{launcher.image.name}"
        if not copy.exists():
            Path(shutil.copy(launcher.image, f"{copy}.partial")).rename(copy)
        launcher = replace(launcher, image=copy)
    threads = host.threads_for(arm)
    return Placement(launcher, threads, bound_cpus(host, threads), arm.vars)


def started(supervisor: Supervisor, plan: Plan, place: Placement) -> WorkerProcess:
    """A worker that is no fork, with the plan's workload built."""
    (task,) = (planned.task for planned in plan.cases.values())
    worker = WorkerProcess(supervisor, place, task.folder)
    worker.ask(Start(file=str(task.file), function=task.function, params=task.params, paths=[], seed=0), 600)
    return worker


def remembered(file: Path, compute: Callable[..., Any], *arguments: Any) -> Any:
    if not file.exists():
        write_atomically(file, json.dumps(compute(*arguments)))
    return json.loads(file.read_text())


def two_arms(
    budget_s: float, env: str, workload: str = "name: microgpt", a: str = "", b: str = "", target_error: str = "0.5%"
) -> str:
    """A suite. `a` and `b` are further keys of each arm. The target is tight, so a run takes about its budget."""
    arms = ", ".join(f"{{name: {name}, env: {env}, {more}}}" for name, more in (("a", a), ("b", b)))
    return f"budget: {budget_s}\ntarget_error: {target_error}\nworkloads: [{{{workload}}}]\narms: [{arms}]\n"


def unfair_because(results: Results) -> str:
    return ", ".join(sorted({finding.rule for claim in results.claims for finding in claim.objections}))
