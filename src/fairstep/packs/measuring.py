"""What a pack's measure.py does. Each case is the same job that a remote host runs."""

import argparse
import math
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from fairstep.audit.results import audit_runs
from fairstep.environments.locking.specs import HOST
from fairstep.environments.software import Software
from fairstep.errors import FairstepError, InputError, exit_status, tolerate_any_locale
from fairstep.files import nearest_existing
from fairstep.hosts.exclusive import hold_until_exit
from fairstep.hosts.facts import host_facts
from fairstep.interrupts import stop_once, uninterrupted
from fairstep.packs.contents import FILES, PACKAGE_ROOT, Contents, read_contents
from fairstep.planning.child import start_job
from fairstep.planning.describing import describe
from fairstep.planning.earlier.further import after_earlier_attempts
from fairstep.planning.earlier.hindered import present_states
from fairstep.planning.earlier.notes import UNFINISHED_AGAIN
from fairstep.planning.earlier.origins import find_run
from fairstep.planning.earlier.step_times import with_step_times
from fairstep.planning.opening import nothing_to_measure, place_of, reused, trainings
from fairstep.planning.plan import Plan, PlannedCase, key_of
from fairstep.planning.progress import say
from fairstep.planning.request import check_host_name
from fairstep.planning.seeds import with_earlier_results
from fairstep.planning.warnings import warn_of_host
from fairstep.records import layout
from fairstep.records.archives import ARCHIVE, take_up_archive, write_archive
from fairstep.records.layout import STATE
from fairstep.records.ownership import check_run_folder
from fairstep.records.reading import read_runs
from fairstep.remote import mirror
from fairstep.report.formats import case_name, rough_time, some_of
from fairstep.report.outputs.terminal import print_results
from fairstep.suite import values

UNFINISHED = 3
"""The exit status if the deadline left cases to be measured."""
_GO_ON = "Run the same command again to continue."
_STARTING_S, _COMPILING_S = 4, 30
"""For each arm, beyond a case's budget."""
_CLOSING_S = 10
"""Kept back from a deadline, to stop a case and write the archive."""


def main(pack: Path, began_s: float) -> int:
    """`began_s` is when the script was started, by the monotonic clock."""
    tolerate_any_locale()
    arguments = _parser().parse_args()
    stop_once()
    return exit_status(lambda: _measure(pack, arguments, began_s))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Measure the packed suite here. If it is stopped, the same command resumes."
    )
    parser.add_argument(
        "--out", type=Path, default=Path("runs"), metavar="DIR", help="the folder for the results (default: runs)"
    )
    parser.add_argument("--host", metavar="NAME", help="a label for this machine's results (default: offline)")
    parser.add_argument(
        "--deadline", metavar="T", help=f"end within this time, such as 9m; exit {UNFINISHED} if unfinished"
    )
    parser.add_argument("--again", action="store_true", help="measure everything again; earlier logs are kept")
    return parser


def _seconds(deadline: str | None) -> float:
    try:
        return math.inf if deadline is None else values.seconds(deadline)
    except ValueError as error:
        raise InputError(f"--deadline: {error}") from None


def _measure(pack: Path, arguments: argparse.Namespace, began_s: float) -> int:
    deadline_s = began_s + _seconds(arguments.deadline) - _CLOSING_S
    out = arguments.out.expanduser().resolve()
    existing = nearest_existing(out)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that you may write to. Name another with --out.")
    os.environ["FAIRSTEP_CACHE"] = str(out / ".cache")  # The home folder may be read-only.
    contents = read_contents(pack)
    check_host_name(host := arguments.host or contents.plan.description.host)
    hold_until_exit(out / ".logs/pack.lock", "Another Fairstep command is measuring into this folder.")
    take_up_archive(out)
    check_run_folder(run := find_run(out / host, contents.plan.suite_file, contents.plan.origin, pack))
    plan = _plan_for_this_host(contents, pack, run, arguments.again)
    if plan.again and not UNFINISHED_AGAIN.read(run):
        shutil.rmtree(run / STATE, ignore_errors=True)  # Its probes.
        UNFINISHED_AGAIN.write(run, {key: planned.superseded for key, planned in plan.cases.items()})
    _announce(plan)
    try:
        has_finished_one = _measure_due(plan, out, deadline_s)
    finally:
        with uninterrupted():
            write_archive(out)
    if left := plan.due():
        needed_s = math.ceil(min(map(_needed_s, left.values())) + 2 * _CLOSING_S)
        longer = f"Give a longer --deadline: at least {needed_s}s, and more if a measurement was stopped."
        say(
            f"There was no time before the deadline for {_named(left.values())}. "
            f"{_GO_ON if has_finished_one else longer}"
        )
        return UNFINISHED
    UNFINISHED_AGAIN.remove(run)
    print_results(results := audit_runs(*read_runs([out])))
    if not any(m.ok for m in results.measurements if m.run.path == run):
        raise FairstepError(
            "Nothing could be measured, for the reasons above. If you change any file, run `fairstep pack` again."
        )
    print(
        f"\nFor the report, copy {out / ARCHIVE} to a machine that has Fairstep, and run: "
        f"{shlex.join(['fairstep', 'report', ARCHIVE, '--out', 'report'])}"
    )
    _warn_without_gpu(plan)
    return 0


def _plan_for_this_host(contents: Contents, pack: Path, run: Path, again: bool) -> Plan:
    plan = mirror.relocated(contents.plan, pack / FILES, PACKAGE_ROOT, run)
    host, software = host_facts(), Software.of(HOST, None)
    # The next job may get other CPUs of a like machine, and goes on. Other hardware or packages start anew.
    setting = [host.cpu_model, len(host.cores), host.default_threads, [gpu.name for gpu in host.gpus], software.digest]
    unfinished = UNFINISHED_AGAIN.read(run) if again else None
    cases, states = {}, present_states()
    for packed_key, planned in plan.cases.items():
        key = key_of(planned.task.name, [packed_key, setting])
        update = {
            "case": planned.case.model_copy(update={"key": key}),
            "timed_in": planned.timed_in and key_of(planned.task.name, [planned.timed_in, setting]),
            "task": planned.task.model_copy(update={"out": run.parent.parent}),
        }
        folder, waivers = layout.case_folder(run, key), plan.description.waivers
        cases[key] = after_earlier_attempts(planned.model_copy(update=update), folder, unfinished, states, waivers)
    description = plan.description.model_copy(update={"host": run.parent.name, "suite": run.name})
    here = {"again": again, "cases": cases, "description": description, "software": {HOST: software}}
    plan = with_step_times(plan.model_copy(update=here).for_host(host))
    if (missing := [name for name in contents.secrets if not os.environ.get(name)]) and plan.due():
        raise InputError(f"The suite's `secrets` need {', '.join(missing)}. Set it first: export {missing[0]}=...")
    return plan.model_copy(update={"secrets": {name: os.environ.get(name, "") for name in contents.secrets}})


def _announce(plan: Plan) -> None:
    if not (due := plan.due()):
        say(f"{nothing_to_measure(plan)} Add --again to measure it again.")
        describe(plan)
        return
    if timed := [planned for planned in due.values() if not planned.case.training]:
        total = rough_time(sum(planned.expected_s for planned in timed))
        say(f"Measuring {_named(timed)} on {place_of(plan)} will take about {total}.")
    for line in (*reused(plan), *trainings(with_earlier_results(plan))):
        say(line)
    if any(case.name not in plan.cases for case in plan.run.glob("cases/*")):
        say(
            "This folder also holds results from another pack, other hardware or other packages. "
            "They are kept, and not used."
        )
    warn_of_host(plan)
    _warn_without_gpu(plan)


def _named(cases: Iterable[PlannedCase]) -> str:
    return some_of([case_name(planned.case) for planned in cases], 3)


def _warn_without_gpu(plan: Plan) -> None:
    wanted = any(arm.device.startswith("cuda") for planned in plan.cases.values() for arm in planned.case.arms)
    if wanted and plan.host and not plan.host.gpus:
        say(
            "Warning: no NVIDIA GPU was found, so the variants that need one are skipped. "
            "On Colab or Kaggle, choose a GPU runtime."
        )


def _needed_s(planned: PlannedCase) -> float:
    if planned.case.training:  # It may end long before its last step, and goes on after each arm that it has finished.
        return _STARTING_S * len(planned.expected_arms)
    starts_s = (_STARTING_S + (_COMPILING_S if arm.compiles else 0) for arm in planned.expected_arms)
    return planned.expected_s + sum(starts_s)


def _measure_due(plan: Plan, out: Path, deadline_s: float) -> bool:
    """Returns whether any case was finished. One that would not end in time is passed over for one that would."""
    due, has_finished_one = plan.due(), False
    # One that was cut short comes last, or it could take up every job's time.
    tries = {key: len(layout.attempts(layout.case_folder(plan.run, key))) for key in due}
    for key in sorted(due, key=lambda key: (len(plan.before(key)), tries[key])):
        planned, is_waiting = due[key], not plan.due().keys().isdisjoint(plan.before(key))
        if is_waiting or (left_s := deadline_s - time.monotonic()) < _needed_s(planned):
            continue
        with start_job(plan, "case", key, out / f".logs/case-{key}.log") as child:  # Leaving this block stops it.
            try:
                status = child.wait(left_s if math.isfinite(left_s) else None)
            except subprocess.TimeoutExpired:
                say(
                    f"{case_name(planned.case)} was stopped at the deadline, "
                    f"and will go on from its last finished {'training' if planned.timed_in else 'round'} next time."
                )
                break
        if status:
            raise FairstepError(f"{case_name(planned.case)} did not finish. Run the same command again to resume.")
        write_archive(out)
        has_finished_one = True
    return has_finished_one
