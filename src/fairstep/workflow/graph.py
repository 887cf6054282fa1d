"""The plan as Snakemake needs it: the files that link its rules, and a way to run each job."""

import logging
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from fairstep.environments.images import recipe_digest
from fairstep.errors import FairstepError
from fairstep.files import SHORT_DIGEST, digest_of, file_digest, tree_digests
from fairstep.paths import PACKAGE, asset, cache
from fairstep.records import layout
from fairstep.records.model import MANIFEST
from fairstep.workflow.plan import Plan, make_plan
from fairstep.workflow.progress import announce
from fairstep.workflow.request import request_from_snakemake

# No `--quiet` setting hides just these, and they would break into the progress bar.
_CHATTER = ("Assuming unrestricted", "Using shell", "Select jobs to", "Execute ", "Touching output file")


class Graph:
    """Every output but the report is an empty marker, so nothing that Snakemake deletes is ever data."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.environment = str(cache("markers", "{lock}.installed"))
        self.image = str(cache("markers", f"{{lock}}.{plan.runtime}-{recipe_digest()[:6]}.ready"))
        self.probe = str(plan.run / ".state" / "{probe}.probed")
        self.case = str(plan.run / ".state" / "{case}.measured")
        self.manifest = str(manifest_marker(plan))
        self.report = [str(plan.out / name) for name in ("report.html", "summary.json", "summary.csv")]
        self.pdf = str(plan.out / "report.pdf")

    def log(self, name: str) -> str:
        return str(self.plan.out / ".logs" / f"{name}.log")

    def image_of(self, probe: str) -> list[str]:
        lock = self.plan.locks[self.plan.probes[probe].env]
        return [self.image.replace("{lock}", lock.digest[:SHORT_DIGEST])] if lock else []

    def probes_of(self, case: str) -> list[str]:
        """None for a measured case: a cleared cache or a new probe is no reason to visit it again."""
        if Path(self.case.replace("{case}", case)).exists() and not self.plan.again:
            return []
        return [self.probe.replace("{probe}", key) for key in sorted(set(self.plan.cases[case].probes.values()))]

    def cases(self) -> list[str]:
        return [self.case.replace("{case}", key) for key in self.plan.cases]

    def run(self, job: str, subject: str, log: object) -> None:
        """Run a job in a process of its own, which stops when our end of its standard input closes."""
        command = [sys.executable, "-P", "-m", "fairstep.workflow.jobs", job, subject, str(log)]
        # The thread variables that a job inherits never reach a trial. These keep numpy's pool in the job idle.
        variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables) as child:
            assert child.stdin
            child.stdin.write(self.plan.model_dump_json().encode() + b"\n")
            child.stdin.flush()
            if child.wait():
                # Snakemake is needed here alone, so that planning and measuring work without it.
                from snakemake_interface_common.exceptions import WorkflowError

                raise WorkflowError(f"The {job} job did not finish. Run the same command again to resume.")


def graph_or_exit(config: Mapping[str, object]) -> Graph:
    try:
        graph = Graph(make_plan(request_from_snakemake(config, sys.argv)))
    except FairstepError as error:
        print(f"fairstep: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    for key, marker in zip(graph.plan.cases, graph.cases(), strict=True):
        if layout.newest_complete(layout.case_folder(graph.plan.run, key)) is None:
            Path(marker).unlink(missing_ok=True)  # Someone has deleted the logs that it stood for.
    announce(graph.plan)
    logging.getLogger("snakemake.logging").addFilter(lambda record: not str(record.msg).startswith(_CHATTER))
    return graph


def manifest_marker(plan: Plan) -> Path:
    """Named by all that the report depends on besides this run's cases, so that a change in any renews it."""
    runs = layout.find_runs(plan.out)
    others = {str(run.relative_to(plan.out)): file_digest(run / MANIFEST) for run in runs if run != plan.run}
    code = [tree_digests(PACKAGE / part) for part in ("analysis", "audit", "report", "stats")]
    manifest = plan.manifest.model_dump(mode="json", exclude={"command"})
    digest = digest_of([manifest, plan.suite_text, others, code, tree_digests(asset("report"))])
    return plan.run / ".state" / f"{digest[:SHORT_DIGEST]}.described"


def mark_report_stale(folder: Path) -> None:
    """Make the next invocation for any run in `folder` write its manifest and the report anew."""
    for run in layout.find_runs(folder):
        for marker in run.glob(".state/*.described"):
            marker.unlink()
