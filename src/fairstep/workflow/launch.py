"""`fairstep run`: the Snakemake workflow, from any folder."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from fairstep.paths import asset
from fairstep.workflow.graph import Graph
from fairstep.workflow.plan import Plan, make_plan
from fairstep.workflow.progress import announce
from fairstep.workflow.request import Request, find_profile


def run_workflow(request: Request, dry_run: bool) -> int:
    profile = find_profile(request.profile)
    graph = Graph(make_plan(request))
    if dry_run:
        announce(graph.plan)
        return 0
    report = Path(graph.report[0])
    written_before = report.stat().st_mtime_ns if report.exists() else None
    # Snakemake's own bookkeeping goes into a folder that is thrown away: all state is in the run's markers.
    with tempfile.TemporaryDirectory(prefix="fairstep-") as work:
        # In a file, since --config would read a host named 007 as a number.
        config = Path(work, "request.json")
        config.write_text(json.dumps({"request": request.model_dump(mode="json")}))
        command = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={asset('Snakefile')}"]
        command += [f"--directory={work}", f"--profile={profile}", f"--configfile={config}"]
        if request.again:
            command += ["--forcerun", "probe", "case"]
        command += ["--quiet", "all"]
        with subprocess.Popen(command) as snakemake:
            try:
                status = snakemake.wait()
            except KeyboardInterrupt:
                snakemake.wait()
                raise
    if status == 0 and report.stat().st_mtime_ns == written_before:
        _show_again(graph.plan)
    return status


def _show_again(plan: Plan) -> None:
    # Slow to import, and a usual run has no need of them here.
    from fairstep.audit.results import audit_runs
    from fairstep.records.reading import read_runs
    from fairstep.report.terminal import print_results
    from fairstep.workflow.publish import where_to_read

    print_results(audit_runs(*read_runs([plan.out])))
    print("\nNothing has changed, so nothing was measured. Add --again to measure anew.")
    print(where_to_read(plan.out, plan.base))
