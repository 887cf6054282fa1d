"""Keeps a run's manifest, and so the report, in step with its cases."""

from pathlib import Path

from fairstep.environments.locking.locks import kept_name
from fairstep.errors import FairstepError
from fairstep.files import file_digest, short_digest, tree_digests, write_atomically
from fairstep.paths import PACKAGE, asset
from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.earlier.origins import claim_run
from fairstep.planning.plan import Plan
from fairstep.records import layout
from fairstep.records.layout import STATE
from fairstep.records.model import ATTEMPT, MANIFEST, Attempt, HostFacts
from fairstep.records.privacy.scrub import Scrubber
from fairstep.records.writing import write_manifest


def describe(plan: Plan) -> None:
    """Write all that a run holds besides its cases."""
    if plan.host is None:
        plan = plan.for_host(_as_measured(plan))
    scrubber = plan.scrubber()
    mark_report_stale(plan.run)
    claim_run(plan.run, plan.suite_file, plan.origin)
    write_atomically(plan.run / "suite.yaml", scrubber.text(plan.suite_text))
    for lock in plan.locks.values():
        lock.write(plan.run / "locks" / kept_name(lock.spec_digest, lock.platform))
    write_manifest(plan.run, plan.manifest, scrubber)


def manifest_marker(plan: Plan) -> Path:
    """Named by all that the report depends on besides this run's cases, so that a change in any renews it."""
    runs = layout.find_runs(plan.out)
    others = {str(run.relative_to(plan.out)): file_digest(run / MANIFEST) for run in runs if run != plan.run}
    code = [tree_digests(PACKAGE / part) for part in ("analysis", "audit", "records", "report", "stats")]
    description = Scrubber({}, plan.credentials).data(plan.description.model_dump(mode="json", exclude={"command"}))
    rendering = [code, file_digest(PACKAGE / "protocol.py"), tree_digests(asset("report"))]
    return plan.run / STATE / f"{short_digest([description, plan.suite_text, others, rendering])}.described"


def mark_report_stale(folder: Path) -> None:
    """Make the next invocation for any run in `folder` write its manifest and the report anew."""
    for run in layout.find_runs(folder):
        for marker in run.glob(f"{STATE}/*.described"):
            marker.unlink(missing_ok=True)


def _as_measured(plan: Plan) -> HostFacts:
    for key in plan.cases:
        newest = layout.newest_complete(layout.case_folder(plan.run, key))
        if newest and (attempt := read_if_valid(Attempt, newest / ATTEMPT)):
            return attempt.host
    raise FairstepError(f"None of the results in {plan.run} can be read. Measure again, with --again.")
