"""The body of each Snakemake rule. Every job can be repeated safely, and makes whatever it finds missing."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

from fairstep.environments.images import image_path
from fairstep.environments.install import ensure_installed, prefix_of
from fairstep.environments.locks import Lock, kept_name
from fairstep.environments.needs import CPU_CACHE_BYTES, CUDA_CACHE_BYTES, require_disk
from fairstep.environments.runtimes import Runtime, choose_runtime
from fairstep.errors import FairstepError, tolerate_any_locale
from fairstep.files import write_atomically
from fairstep.hosts.exclusive import exclusive_host
from fairstep.measure.case import Entrant, measure_case
from fairstep.measure.probe import probe_environment
from fairstep.measure.process import Placement, WorkerError
from fairstep.measure.variables import bound_cpus
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, Arm, Attempt, Probe
from fairstep.records.writing import AttemptWriter, write_manifest, write_record
from fairstep.workflow.graph import mark_report_stale
from fairstep.workflow.plan import Plan, PlannedProbe
from fairstep.workflow.progress import case_progress, say


def environment(plan: Plan, digest: str) -> None:
    name, lock = _lock(plan, digest)
    if not prefix_of(lock).exists():
        require_disk(name, CUDA_CACHE_BYTES if "cuda-version" in lock.versions else CPU_CACHE_BYTES // 2)
        say(f"Installing {name}: {len(lock.packages)} packages, each checked against its sha256")
    ensure_installed(lock)


def image(plan: Plan, digest: str) -> None:
    name, lock = _lock(plan, digest)
    runtime = choose_runtime(plan.runtime)
    if runtime.fallback_reason:
        say(f"No container can run here, so {name} will run directly. {runtime.fallback_reason}")
    elif runtime.apptainer and not image_path(lock).exists():
        say(f"Building the image of {name}, which is kept for later runs")
    runtime.launcher(name, lock)


def probe(plan: Plan, key: str) -> None:
    planned = plan.probes[key]
    say(f"Probing {planned.env} on {planned.device}" + (f" with {', '.join(planned.vars)} set" if planned.vars else ""))
    _probe_file(plan, key).unlink(missing_ok=True)
    try:
        placement = _placement(plan, _runtime(plan), planned, planned.threads)
        found = probe_environment(placement, plan.manifest.host_facts.cache_bytes)
    except WorkerError as error:
        say(f"The probe of {planned.env} failed, so its BLAS cannot be audited: {error}")
    else:
        write_record(_probe_file(plan, key), found, plan.scrubber())


def case(plan: Plan, key: str) -> None:
    waiting = [other for other in plan.cases if not _measured(plan, other)]
    if key not in waiting:
        return
    planned, host = plan.cases[key], plan.manifest.host_facts
    runtime = _runtime(plan) if planned.probes else Runtime()
    entrants = {
        arm.name: Entrant(
            _placement(plan, runtime, arm, host.threads_for(arm)),
            _read_probe(plan, planned.probes[arm.name]),
        )
        for arm in planned.task.arms
        if arm.name in planned.probes
    }
    _describe(plan)  # An interrupted run can then be read, with the cases that it finished.
    writer = AttemptWriter(layout.case_folder(plan.run, key), plan.scrubber())
    later_s = sum(plan.cases[other].expected_s for other in waiting if other != key)
    position = f"{len(plan.cases) - len(waiting) + 1}/{len(plan.cases)}"
    with case_progress(position, planned.case, later_s) as progress:
        measure_case(planned.task, planned.case, entrants, planned.skipped, host, writer, progress)
    _describe(plan)


def manifest(plan: Plan, _: str) -> None:
    _describe(plan)


def report(plan: Plan, _: str) -> None:
    from fairstep.workflow.publish import publish  # Slow to import, so the jobs that measure do not.

    publish([plan.out], plan.out)


def pdf(plan: Plan, _: str) -> None:
    from fairstep.workflow.publish import publish_pdf

    publish_pdf(plan.out, plan.base)


def _describe(plan: Plan) -> None:
    scrubber = plan.scrubber()
    mark_report_stale(plan.run)
    write_atomically(plan.run / "suite.yaml", scrubber.text(plan.suite_text))
    for lock in filter(None, plan.locks.values()):
        lock.write(plan.run / "locks" / kept_name(lock.spec_digest, lock.platform))
    write_manifest(plan.run, plan.manifest, scrubber)


def _lock(plan: Plan, digest: str) -> tuple[str, Lock]:
    return next((name, lock) for name, lock in plan.locks.items() if lock and lock.digest.startswith(digest))


def _runtime(plan: Plan) -> Runtime:
    return choose_runtime(plan.runtime) if any(plan.locks.values()) else Runtime()


def _placement(plan: Plan, runtime: Runtime, arm: Arm | PlannedProbe, threads: int) -> Placement:
    launcher = runtime.launcher(arm.env, plan.locks[arm.env], gpu=arm.device.startswith("cuda"))
    cpus = bound_cpus(plan.manifest.host_facts, threads, smt=arm.threads == "smt")
    return Placement(launcher, threads, cpus, arm.vars, arm.device)


def _probe_file(plan: Plan, key: str) -> Path:
    return plan.run / ".state" / f"{key}.json"


def _read_probe(plan: Plan, key: str) -> Probe | None:
    file = _probe_file(plan, key)
    if not file.is_file():
        probe(plan, key)  # It failed before, perhaps for a passing reason.
    return Probe.model_validate_json(file.read_bytes()) if file.is_file() else None


def _measured(plan: Plan, key: str) -> bool:
    newest = layout.newest_complete(layout.case_folder(plan.run, key))
    if newest is None or not plan.again:
        return newest is not None
    try:
        return Attempt.model_validate_json((newest / ATTEMPT).read_bytes()).started > plan.made
    except ValueError:
        return False


_JOBS: dict[str, Callable[[Plan, str], None]] = {
    job.__name__: job for job in (environment, image, probe, case, manifest, report, pdf)
}


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _interrupt(*_: object) -> None:
    """Once only: a second signal must not break off the clean-up that the first began."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(job: str, subject: str, log: str) -> int:
    tolerate_any_locale()
    plan = Plan.model_validate_json(sys.stdin.buffer.readline())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with exclusive_host():
            _JOBS[job](plan, subject)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        say(f"fairstep: {error}" if isinstance(error, FairstepError | OSError) else traceback.format_exc())
        write_atomically(Path(log), traceback.format_exc())
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
