"""The body of each Snakemake rule. Every job can be repeated safely, and makes whatever it finds missing."""

import contextlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from fairstep.environments.runtimes import Native
from fairstep.environments.software import Software
from fairstep.environments.unusable import why_unusable
from fairstep.errors import FairstepError, explain, tolerate_any_locale
from fairstep.hosts.awake import kept_awake
from fairstep.hosts.exclusive import exclusive_host
from fairstep.hosts.facts import host_facts
from fairstep.hosts.hindrances import CONTAINERS
from fairstep.interrupts import accept_ctrl_c, stop_once
from fairstep.measure.case import Entrant, Searching, measure_case, setting_of
from fairstep.measure.preflight import preparation
from fairstep.measure.preflight.probe import probe_environment
from fairstep.measure.preflight.rehearsal import rehearse
from fairstep.measure.preflight.support import skip_reason
from fairstep.measure.resuming import find_resumed
from fairstep.measure.workers.errors import SkippedError, WorkerError
from fairstep.measure.workers.process import Placement
from fairstep.observations import Probe
from fairstep.planning.describing import describe
from fairstep.planning.earlier.hindered import keeps_its_result, present_states, uninstalled_states
from fairstep.planning.earlier.notes import REHEARSED_STEPS, UNFINISHED_AGAIN
from fairstep.planning.earlier.step_times import with_step_times
from fairstep.planning.plan import Plan, PlannedCase, PlannedProbe
from fairstep.planning.progress import case_progress, log, say, start_log
from fairstep.planning.searches import as_tuned
from fairstep.planning.seeds import with_earlier_results
from fairstep.records import layout
from fairstep.records.layout import STATE
from fairstep.records.model import Arm, HostFacts
from fairstep.records.privacy.scrub import Scrubber
from fairstep.records.writing import AttemptWriter, write_record
from fairstep.remote.client import measure_over_ssh
from fairstep.remote.renting import measure_on_rented
from fairstep.report.formats import case_name, counted
from fairstep.report.ownership import check_report_folder
from fairstep.workflow.printing import publish_pdf
from fairstep.workflow.setting_up import Environments


def environment(plan: Plan, key: str) -> None:
    software = _software(plan, key)
    log(_environments(plan).set_up(software, with_image=False) or f"The packages of {software.name} are ready.")


def image(plan: Plan, key: str) -> None:
    environments, software = _environments(plan), _software(plan, key)
    if reason := environments.set_up(software):
        log(reason)
        return
    runtime = environments.runtime(software)
    log(f"{software.name} is ready, with the runtime {runtime.name}.")
    if isinstance(runtime, Native) and runtime.fallback_reason:
        say(
            f"No container can run here, so the environment {software.name} will run without one. "
            f"{runtime.fallback_reason}"
        )


def prepare(plan: Plan, key: str) -> None:
    if planned := plan.preparations().get(key):
        say(f"Running the `prepare` function of {planned.task.name}.")
        preparation.prepare(planned.task, _local_placement(plan, planned))


def rehearsal(plan: Plan, _: str) -> None:
    """The first point of each sweep must pass. The others, and arms that do other work, are only timed."""
    checked, times = set(), {}
    for key, planned in plan.due().items():
        if planned.case.training or not (planned.local_run and ((task := planned.task).file or task.is_a_script)):
            continue
        say(f"Trying one step of {case_name(planned.case)} here, before anything is rented.")
        placement, workload = _local_placement(plan, planned), (task.name, task.task, task.file, task.function)
        times[key] = rehearse(task, planned.running, placement, must_pass=workload not in checked, say=say)
        checked.add(workload)
    REHEARSED_STEPS.write(plan.run, times)


def probe(plan: Plan, key: str) -> None:
    assert plan.host
    (file := _probe_file(plan.run, key)).unlink(missing_ok=True)
    _probed(plan.probes[key], _environments(plan), plan.host, file, plan.scrubber())


def gpu_check(plan: Plan, key: str) -> None:
    """A machine that was rented for its GPU is given back at once if that does not work."""
    assert plan.host
    if not _probed(plan.probes[key], _environments(plan), plan.host, _probe_file(plan.run, key), plan.scrubber()):
        raise FairstepError("The machine's GPU cannot be used, so nothing is measured on it.")


def case(plan: Plan, key: str) -> None:
    if key not in (due := plan.due()):
        log("It has been measured meanwhile.")
        return
    # A node of a cluster is seen first by its job. The next job may get another, so its probes are not kept.
    is_node, host = plan.host is None, plan.host or host_facts()
    if is_node:
        plan = plan.for_host(host)
    plan = with_earlier_results(plan)
    tuned = as_tuned(plan, key)
    planned, environments, scrubber = tuned.cases[key], _environments(plan), plan.scrubber()
    position = f"{len(plan.cases) - len(due) + 1}/{len(plan.cases)}"
    later = [plan.cases[other] for other in due if other != key]
    later_s = sum(one.expected_s for one in later if planned.case.training or not one.case.training) + plan.reporting_s

    used = {arm.env: environments.software[arm.env] for arm in planned.running}
    unusable = {name: reason for name, software in used.items() if (reason := environments.set_up(software))}
    skipped = planned.skipped | {arm.name: unusable[arm.env] for arm in planned.running if arm.env in unusable}
    hindrances, present = uninstalled_states(unusable), present_states()
    if keeps_its_result(planned.case, plan.hindered_attempt(key), present | hindrances):
        return

    probes, entrants, probing_from = {}, {}, time.monotonic()
    for arm in (arm for arm in planned.running if arm.name not in skipped):
        if (name := planned.probes.get(arm.name)) and name not in probes:
            file = None if is_node else _probe_file(plan.run, name)
            probes[name] = _probed(tuned.probes[name], environments, host, file, scrubber)
        try:
            entrants[arm.name] = Entrant(
                environments.placement(arm, host.threads_for(arm), host), probes.get(name or "")
            )
        except SkippedError as reason:
            skipped[arm.name] = str(reason)
    if CONTAINERS in present and any(one.placement.launcher.environment.fallback_reason for one in entrants.values()):
        hindrances[CONTAINERS] = present[CONTAINERS]

    describe(plan)  # An interrupted run can then be read, with the cases that it finished.
    folder = layout.case_folder(plan.run, key)
    resumed = find_resumed(folder, planned.task, setting_of(host, entrants), present)
    writer = AttemptWriter(folder, scrubber, resumed.folder if resumed else None)
    if resumed:
        rounds = counted(resumed.state.method.rounds, "heat" if planned.case.is_search else "repeat")
        rounds = counted(len(resumed.trials), "training") if planned.case.training else rounds
        say(f"{case_name(planned.case)} was interrupted, and goes on after the {rounds} that it had finished.")
    log(f"Measuring {', '.join(entrants) or 'no arm'} into cases/{key}/{writer.folder.name}")
    spent_s = planned.spent_s + plan.overdrawn_s / len(due) + time.monotonic() - probing_from
    later_steps = sum(one.untimed_steps for one in later)
    is_first_seed = bool(planned.timed_in) and all(one.case.key in due for one in plan.seeds_of(str(planned.timed_in)))
    with kept_awake(), case_progress(position, planned.case, later_s, spent_s, later_steps, is_first_seed) as progress:
        measure_case(
            planned.task,
            planned.case,
            entrants,
            skipped,
            host,
            writer,
            progress,
            hindrances=hindrances,
            spent_s=spent_s,
            resumed=resumed,
            searching=_searching(planned, environments, host) if planned.case.is_search and entrants else None,
        )
    describe(plan)


def remote(plan: Plan, _: str) -> None:
    (measure_on_rented if plan.destination.kind == "gcp" else measure_over_ssh)(with_step_times(plan))


def manifest(plan: Plan, _: str) -> None:
    describe(plan)
    log(f"Wrote the manifest of {counted(len(plan.cases), 'case')}.")
    UNFINISHED_AGAIN.remove(plan.run)
    check_report_folder(plan.out)  # Snakemake deletes the report next, and a user may have saved a file meanwhile.


def report(plan: Plan, _: str) -> None:
    from fairstep.workflow.publish import publish  # Slow to import, so the jobs that measure do not.

    publish([plan.out], plan.out, plan.base, plan.verbose)
    log("Wrote report.html and the summaries.")


def pdf(plan: Plan, _: str) -> None:
    publish_pdf(plan.out)
    log("Wrote report.pdf.")


def _searching(planned: PlannedCase, environments: Environments, host: HostFacts) -> Searching:
    def place(arm: Arm) -> Placement:
        if reason := skip_reason(arm, planned.task, host):
            raise SkippedError(reason)
        return environments.placement(arm, host.threads_for(arm), host)

    (arm,), placements = planned.running, []
    assert arm.tune
    for axis in (axis for axis in arm.tune.axes if axis.key in ("env", "allocator")):
        for value in axis.values:
            with contextlib.suppress(SkippedError):  # The search says so, when it comes to that value.
                placements.append(place(arm.model_copy(update={axis.key: value})))
    return Searching(place, placements)


def _software(plan: Plan, key: str) -> Software:
    """`key` ends in its digest, or the start of that."""
    digest = key.rpartition("-")[2]
    local = (planned.local_run.software for planned in plan.cases.values() if planned.local_run)
    return next(software for software in (*plan.software.values(), *local) if software.digest.startswith(digest))


def _environments(plan: Plan) -> Environments:
    # When another machine measures, this one only prepares and rehearses, and has no arm to skip.
    may_skip = plan.host is not None or not plan.destination.is_remote
    scrubber, may_install = plan.message_scrubber(), plan.destination.kind != "pack"
    return Environments(
        plan.software, plan.runtime, plan.uses_gpu, plan.secrets, scrubber, may_skip, plan.inherited, may_install
    )


def _local_placement(plan: Plan, planned: PlannedCase) -> Placement:
    assert planned.local_run
    environments = _environments(plan)
    choices = [planned.local_run.software, *(plan.software[arm.env] for arm in planned.running if plan.host)]
    if (software := next((one for one in choices if not environments.set_up(one)), None)) is None:
        raise FairstepError(
            f"{planned.task.name} cannot be prepared, because no environment could be set up. "
            f"{why_unusable(choices[0])}"
        )
    variables = plan.secrets | planned.local_run.vars
    return Placement(environments.launcher(software), host_facts().default_threads, None, variables)


def _probe_file(run: Path, key: str) -> Path:
    return run / STATE / f"{key}.json"


def _probed(
    planned: PlannedProbe, environments: Environments, host: HostFacts, file: Path | None, scrubber: Scrubber
) -> Probe | None:
    """The one in `file`, or else a new one that is kept there. One that failed is not, since its reason may pass."""
    if file and file.is_file():
        return TypeAdapter(Probe).validate_json(file.read_bytes())
    if environments.set_up(environments.software[planned.env]):
        return None
    device = "the CPU" if planned.device == "cpu" else f"the GPU ({planned.device})"
    variables = f", with {', '.join(planned.vars)} set" if planned.vars else ""
    say(f"Testing how fast the environment {planned.env} multiplies matrices on {device}{variables}.")
    try:
        found = probe_environment(environments.placement(planned, planned.threads, host), host.cache_bytes)
    except WorkerError as error:
        problem = f"That test failed, so the matrix library (BLAS) of {planned.env} cannot be checked: {error}"
        say(environments.scrubber.text(problem))
        return None
    log(f"It reached {found.gflops:.0f} GFLOP/s on {counted(found.threads, 'thread')}.")
    if file:
        write_record(file, found, scrubber)
    return found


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


def main(job: str, subject: str, log_file: str) -> int:
    tolerate_any_locale()
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return 130  # Whoever started this has gone already.
    plan = Plan.model_validate_json(line)
    start_log(Path(log_file), plan.log_scrubber())
    log(f"Started: {job} {subject}".strip())
    stop_once(_kill_descendants if job in ("environment", "image") else lambda: None)
    try:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        accept_ctrl_c()
        # Waiting for another machine leaves this one free to be measured.
        with contextlib.nullcontext() if job == "remote" else exclusive_host():
            _JOBS[job](plan, subject)
    except KeyboardInterrupt:
        log("Stopped.")
        return 130
    except (FairstepError, OSError) as error:
        log(traceback.format_exc())
        say(plan.message_scrubber().text(f"fairstep: {explain(error) if isinstance(error, OSError) else error}"))
        return 1
    except Exception:
        say(plan.message_scrubber().text(traceback.format_exc()))
        return 1
    log("Finished.")
    return 0
