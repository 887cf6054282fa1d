"""`fairstep run`: the Snakemake workflow, from any folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from fairstep.interrupts import deferring_ctrl_c
from fairstep.paths import asset, read_only_cache
from fairstep.planning.plan import Plan
from fairstep.planning.planner import make_plan
from fairstep.planning.request import Request, find_profile
from fairstep.scratch import new_scratch
from fairstep.workflow.announcement import announce
from fairstep.workflow.shutdown import PIPE_VARIABLE


def run_workflow(request: Request, dry_run: bool) -> int:
    profile = find_profile(request.profile, request.base)
    if dry_run:
        with read_only_cache():
            announce(make_plan(request), dry_run=True)
        return 0
    plan = make_plan(request)
    report = plan.out / "report.html"
    written_before = report.stat().st_mtime_ns if report.exists() else None
    # Snakemake's own bookkeeping goes into a folder that is thrown away: all state is in the run's markers.
    shared = plan.out if plan.destination.kind == "slurm" else None  # A node cannot see our /tmp.
    if shared:
        shared.mkdir(parents=True, exist_ok=True)
    work = new_scratch(shared)
    try:
        # In a file, since --config would read a host named 007 as a number.
        config = Path(work, "request.json")
        config.write_text(json.dumps({"request": request.model_dump(mode="json")}))
        command = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={asset('Snakefile')}"]
        command += [f"--directory={work}", f"--profile={profile}", f"--configfile={config}"]
        if request.again:
            command += ["--forcerun", "probe", "case"]
        command += [f"--slurm-logdir={shared / '.logs/slurm'}"] if shared else ["--quiet", "all"]
        status = _tied_to_us(command)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    if status == 0 and report.stat().st_mtime_ns == written_before:
        _show_again(plan)
    return status


def _tied_to_us(command: list[str]) -> int:
    """Snakemake stops when this pipe closes, as it does however we end."""
    theirs, ours = os.pipe()
    with deferring_ctrl_c():
        snakemake = subprocess.Popen(command, pass_fds=[theirs], env=os.environ | {PIPE_VARIABLE: str(theirs)})
    os.close(theirs)
    try:
        status = snakemake.wait()
    finally:
        os.close(ours)
        snakemake.wait()
    return status if status >= 0 else 128 - status


def _show_again(plan: Plan) -> None:
    # Slow to import, and a usual run has no need of them here.
    from fairstep.audit.results import audit_runs
    from fairstep.records.reading import read_runs
    from fairstep.report.outputs.terminal import print_results
    from fairstep.workflow.publish import where_to_read

    unchanged = "Nothing has changed, so nothing was measured. Add --again to measure further."
    footnote = f"{unchanged} {where_to_read(plan.out, plan.base)}"
    print_results(audit_runs(*read_runs([plan.out])), plan.verbose, footnote=footnote)
