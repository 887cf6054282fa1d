"""What a pack's measure.py does. Each case is the same job that a remote host runs."""

import argparse
import math
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from fairstep.audit.results import audit_runs
from fairstep.errors import FairstepError, InputError, explain, tolerate_any_locale
from fairstep.hosts.exclusive import hold_until_exit
from fairstep.interrupts import stop_once, uninterrupted
from fairstep.packs.settling import read_contents, run_folder, settled_plan
from fairstep.planning import again
from fairstep.planning.child import start_job
from fairstep.planning.describing import describe
from fairstep.planning.plan import Plan
from fairstep.planning.progress import say
from fairstep.planning.request import check_host_name
from fairstep.planning.warnings import warn_of_host
from fairstep.records import layout
from fairstep.records.archives import ARCHIVE, check_archive_is_ours, extract_runs, write_archive
from fairstep.records.ownership import check_run_folder
from fairstep.records.reading import read_runs
from fairstep.report.formats import case_name, counted, rough_time
from fairstep.report.terminal import print_results
from fairstep.suite import values

UNFINISHED = 3
"""The exit status if the deadline left cases to be measured."""
_CLOSING_S = 10
"""Kept back from a deadline, to stop a case and write the archive."""


def main(pack: Path, began_s: float) -> int:
    """`began_s` is when the script was started, by the monotonic clock."""
    tolerate_any_locale()
    arguments = _parser().parse_args()
    stop_once()
    try:
        deadline_s = began_s + _seconds(arguments.deadline) - _CLOSING_S
        return _measure(pack, arguments.out.expanduser().resolve(), arguments.host, arguments.again, deadline_s)
    except FairstepError as error:
        print(f"fairstep: {error}", file=sys.stderr)
        return error.exit_code
    except OSError as error:
        print(f"fairstep: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fairstep: interrupted. All that was measured is kept, and the same command resumes.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Measure the packed suite here. The same command resumes.")
    parser.add_argument("--out", type=Path, default=Path("runs"), metavar="DIR", help="where runs go (default: runs)")
    parser.add_argument("--host", metavar="NAME", help="this machine's name in the report (default: offline)")
    parser.add_argument(
        "--deadline", metavar="T", help=f"end within this time, such as 9m; exit {UNFINISHED} if unfinished"
    )
    parser.add_argument("--again", action="store_true", help="measure every case anew; earlier logs are kept")
    return parser


def _seconds(deadline: str | None) -> float:
    try:
        return math.inf if deadline is None else values.seconds(deadline)
    except ValueError as error:
        raise InputError(f"--deadline: {error}") from None


def _measure(pack: Path, out: Path, host: str | None, anew: bool, deadline_s: float) -> int:
    check_archive_is_ours(out / ARCHIVE)
    os.environ["FAIRSTEP_CACHE"] = str(out / ".cache")  # The home folder may be read-only.
    contents = read_contents(pack)
    check_host_name(host := host or contents.plan.description.host)
    hold_until_exit(out / ".logs/pack.lock", "Another invocation is measuring into this folder.")
    if (out / ARCHIVE).exists() and not layout.find_runs(out):  # All that a host may have kept of the last job.
        extract_runs(out / ARCHIVE, out)
    check_run_folder(run := run_folder(contents, pack, out, host))
    plan = settled_plan(contents, pack, run, anew)
    if anew and not again.unfinished(run):
        shutil.rmtree(run / ".state", ignore_errors=True)  # Its probes.
        again.begin(run, {key: planned.superseded for key, planned in plan.cases.items()})
    _announce(plan)
    try:
        _measure_due(plan, out, deadline_s)
    finally:
        with uninterrupted():
            write_archive(out)
    if left := plan.due():
        shortest = rough_time(min(planned.expected_s for planned in left.values()) + _CLOSING_S)
        say(f"The deadline leaves {counted(len(left), 'case')}, of which the shortest needs about {shortest}.")
        say("Run the same command again to go on. A case that was stopped may need a longer --deadline.")
        return UNFINISHED
    again.finish(run)
    print_results(audit_runs(*read_runs([out])))
    print(f"\nBring back {out / ARCHIVE}, and run: {shlex.join(['fairstep', 'report', ARCHIVE, '--out', 'report'])}")
    return 0


def _announce(plan: Plan) -> None:
    opening = f"Suite {plan.description.suite} on {plan.description.host}"
    if not (due := plan.due()):
        say(f"{opening}: every case is already measured. Add --again to measure anew.")
        describe(plan)
        return
    total = rough_time(sum(planned.expected_s for planned in due.values()))
    say(f"{opening}: {len(due)} of {counted(len(plan.cases), 'case')} to measure, in about {total}")
    warn_of_host(plan)


def _measure_due(plan: Plan, out: Path, deadline_s: float) -> None:
    """A case that would not end in time is passed over for one that would. One that was cut short comes last."""
    for key, planned in sorted(
        plan.due().items(), key=lambda due: len(layout.attempts(layout.case_folder(plan.run, due[0])))
    ):
        if (left_s := deadline_s - time.monotonic()) < planned.expected_s:
            continue
        with start_job(plan, "case", key, out / ".logs/case.log") as child:  # Leaving this block stops it.
            try:
                status = child.wait(left_s if math.isfinite(left_s) else None)
            except subprocess.TimeoutExpired:
                say(f"{case_name(planned.case)} is stopped for the deadline, and will start anew.")
                return
        if status:
            raise FairstepError(f"{case_name(planned.case)} did not finish. Run the same command again to resume.")
        write_archive(out)
