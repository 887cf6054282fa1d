"""The body of each Snakemake rule. Every job can be repeated safely, and makes whatever it finds missing."""

import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

import psutil

from fairstep.environments.runtimes import Native, launcher_for, runtime_for
from fairstep.environments.software import Software
from fairstep.environments.unusable import why_unusable
from fairstep.errors import FairstepError, explain, tolerate_any_locale
from fairstep.files import write_atomically
from fairstep.hosts.awake import kept_awake
from fairstep.hosts.exclusive import exclusive_host
from fairstep.hosts.facts import host_facts
from fairstep.hosts.hindrances import CONTAINERS
from fairstep.interrupts import accept_ctrl_c, stop_once
from fairstep.measure import preparation
from fairstep.measure.case import Entrant, measure_case
from fairstep.measure.probe import probe_environment
from fairstep.measure.rehearsal import rehearse
from fairstep.measure.workers.process import Placement, WorkerError
from fairstep.measure.workers.variables import bound_cpus
from fairstep.planning.describing import describe
from fairstep.planning.earlier import again
from fairstep.planning.earlier.hindered import keeps_its_result, present_states, uninstalled_states
from fairstep.planning.earlier.step_times import note_step_times, with_step_times
from fairstep.planning.plan import Plan, PlannedCase, PlannedProbe
from fairstep.planning.progress import case_progress, say
from fairstep.planning.secrets import without_secrets
from fairstep.records import layout
from fairstep.records.model import Arm, Probe
from fairstep.records.writing import AttemptWriter, write_record
from fairstep.remote.client import measure_over_ssh
from fairstep.remote.renting import measure_on_rented
from fairstep.report.formats import case_name
from fairstep.report.ownership import check_report_folder
from fairstep.workflow.setting_up import build, failure_of, install


def environment(plan: Plan, digest: str) -> None:
    failure_of(install, plan, _software(plan, digest))


def image(plan: Plan, digest: str) -> None:
    if failure_of(build, plan, software := _software(plan, digest)):
        return
    runtime = runtime_for(software, plan.runtime, plan.uses_gpu)
    if isinstance(runtime, Native) and runtime.fallback_reason:
        say(f"No container can run here, so {software.name} will run directly. {runtime.fallback_reason}")


def prepare(plan: Plan, key: str) -> None:
    if planned := plan.preparations().get(key):
        say(f"Preparing {planned.task.name}")
        preparation.prepare(planned.task, _local_placement(plan, planned))


def rehearsal(plan: Plan, _: str) -> None:
    """The first point of each sweep must pass. The others, and arms that do other work, are only timed."""
    checked, times = set(), {}
    for key, planned in plan.due().items():
        if not (planned.local_run and (task := planned.task).file):
            continue
        say(f"Trying one step of {case_name(planned.case)} here, before anything is rented")
        placement, workload = _local_placement(plan, planned), (task.name, task.task, task.file, task.function)
        times[key] = rehearse(task, planned.running, placement, must_pass=workload not in checked, say=say)
        checked.add(workload)
    note_step_times(plan.run, times)


def probe(plan: Plan, key: str) -> None:
    _probe_file(plan, key).unlink(missing_ok=True)
    _kept_probe(plan, key)


def gpu_check(plan: Plan, key: str) -> None:
    """A machine that was rented for its GPU is given back at once if that does not work."""
    if _kept_probe(plan, key) is None:
        raise FairstepError("The machine's GPU cannot be used, so nothing is measured on it.")


def case(plan: Plan, key: str) -> None:
    if key not in (due := plan.due()):
        return
    # A node of a cluster is seen first by its job, and the next job may get another.
    probed = _kept_probe if plan.host else _fresh_probe
    host = plan.host or host_facts()
    plan = plan if plan.host else plan.on(host)
    planned, hindrances = _without_unusable(plan, plan.cases[key])
    present = present_states()
    if keeps_its_result(plan, key, present | hindrances):
        return
    probes = {name: probed(plan, name) for name in dict.fromkeys(planned.probes[arm.name] for arm in planned.running)}
    entrants = {
        arm.name: Entrant(_placement(plan, arm, host.threads_for(arm)), probes[planned.probes[arm.name]])
        for arm in planned.running
    }
    if CONTAINERS in present and any(one.placement.launcher.environment.fallback_reason for one in entrants.values()):
        hindrances[CONTAINERS] = present[CONTAINERS]
    describe(plan)  # An interrupted run can then be read, with the cases that it finished.
    writer = AttemptWriter(layout.case_folder(plan.run, key), plan.scrubber())
    later_s = sum(plan.cases[other].expected_s for other in due if other != key)
    position = f"{len(plan.cases) - len(due) + 1}/{len(plan.cases)}"
    with kept_awake(), case_progress(position, planned.case, later_s) as progress:
        measure_case(
            planned.task, planned.case, entrants, planned.skipped, host, writer, progress, hindrances=hindrances
        )
    describe(plan)


def remote(plan: Plan, _: str) -> None:
    (measure_on_rented if plan.destination.kind == "gcp" else measure_over_ssh)(with_step_times(plan))


def manifest(plan: Plan, _: str) -> None:
    describe(plan)
    again.finish(plan.run)
    check_report_folder(plan.out)  # Snakemake deletes the report next, and a user may have saved a file meanwhile.


def report(plan: Plan, _: str) -> None:
    from fairstep.workflow.publish import publish  # Slow to import, so the jobs that measure do not.

    publish([plan.out], plan.out)


def pdf(plan: Plan, _: str) -> None:
    from fairstep.workflow.publish import publish_pdf

    publish_pdf(plan.out, plan.base)


def _software(plan: Plan, digest: str) -> Software:
    local = (planned.local_run.software for planned in plan.cases.values() if planned.local_run)
    return next(software for software in (*plan.software.values(), *local) if software.digest.startswith(digest))


def _without_unusable(plan: Plan, planned: PlannedCase) -> tuple[PlannedCase, dict[str, str]]:
    """With the arms skipped whose environments cannot be set up, and those as its hindrances."""
    environments = dict.fromkeys(arm.env for arm in planned.running)
    reasons = {name: reason for name in environments if (reason := failure_of(build, plan, plan.software[name]))}
    skipped = planned.skipped | {arm.name: reasons[arm.env] for arm in planned.running if arm.env in reasons}
    return planned.model_copy(update={"skipped": skipped}), uninstalled_states(reasons)


def _placement(plan: Plan, arm: Arm | PlannedProbe, threads: int) -> Placement:
    assert plan.host
    launcher = launcher_for(plan.software[arm.env], plan.runtime, arm.device.startswith("cuda"), plan.uses_gpu)
    # Bound, a GPU arm's autograd thread would share the main thread's one core, on whichever socket that is.
    cpus = bound_cpus(plan.host, threads, smt=arm.threads == "smt") if arm.device == "cpu" else None
    shares_cores = arm.threads == "smt" or threads > len(plan.host.cores)
    return Placement(launcher, threads, cpus, plan.secrets | arm.vars, arm.device, shares_cores)


def _local_placement(plan: Plan, planned: PlannedCase) -> Placement:
    assert planned.local_run
    choices = [planned.local_run.software, *(plan.software[arm.env] for arm in planned.running if plan.host)]
    if (software := next((one for one in choices if not failure_of(build, plan, one)), None)) is None:
        raise FairstepError(f"{planned.task.name} has no environment to be prepared in. {why_unusable(choices[0])}")
    launcher = launcher_for(software, plan.runtime, any_gpu=plan.uses_gpu)
    return Placement(launcher, host_facts().default_threads, None, plan.secrets | planned.local_run.vars)


def _probe_file(plan: Plan, key: str) -> Path:
    return plan.run / ".state" / f"{key}.json"


def _kept_probe(plan: Plan, key: str) -> Probe | None:
    """One that failed is not kept, since its reason may pass."""
    if (file := _probe_file(plan, key)).is_file():
        return Probe.model_validate_json(file.read_bytes())
    if found := _fresh_probe(plan, key):
        write_record(file, found, plan.scrubber())
    return found


def _fresh_probe(plan: Plan, key: str) -> Probe | None:
    assert plan.host
    planned = plan.probes[key]
    if failure_of(build, plan, plan.software[planned.env]):
        return None
    say(f"Probing {planned.env} on {planned.device}" + (f" with {', '.join(planned.vars)} set" if planned.vars else ""))
    try:
        return probe_environment(_placement(plan, planned, planned.threads), plan.host.cache_bytes)
    except WorkerError as error:
        say(without_secrets(f"The probe of {planned.env} failed, so its BLAS cannot be audited: {error}", plan))
        return None


_JOBS: dict[str, Callable[[Plan, str], None]] = {
    job.__name__: job
    for job in (environment, image, prepare, rehearsal, probe, gpu_check, case, remote, manifest, report, pdf)
}


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _kill_descendants() -> None:
    """A build's compressor would outlive the program that started it. Workers have their supervisor for this."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def main(job: str, subject: str, log: str) -> int:
    tolerate_any_locale()
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return 130  # Whoever started this has gone already.
    plan = Plan.model_validate_json(line)
    stop_once(_kill_descendants if job in ("environment", "image") else lambda: None)
    try:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        accept_ctrl_c()
        # Waiting for another machine leaves this one free to be measured.
        with contextlib.nullcontext() if job == "remote" else exclusive_host():
            _JOBS[job](plan, subject)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        said = explain(error) if isinstance(error, OSError) else error
        trace = without_secrets(traceback.format_exc(), plan)
        say(without_secrets(f"fairstep: {said}", plan) if isinstance(error, FairstepError | OSError) else trace)
        with contextlib.suppress(OSError):
            write_atomically(Path(log), trace)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
