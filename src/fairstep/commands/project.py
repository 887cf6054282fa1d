"""`fairstep project`: projections from runs that exist, for amounts that their suites did not ask about."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fairstep.analysis.projections import NoProjectionError, prices_of, project
from fairstep.audit.results import Finding, audit_runs
from fairstep.errors import InputError, suggest
from fairstep.protocol import ChoreName
from fairstep.records.model import CHORES, Chores
from fairstep.records.reading import read_runs
from fairstep.report.formats import printable
from fairstep.report.lookup import Lookup
from fairstep.report.outputs.projections import print_projections
from fairstep.report.outputs.summary_json import SUMMARY_FORMAT, projection_row

Asked = Mapping[str, tuple[float | None, float | None]]
"""By chore: how many, and the seconds for each."""


def print_projected(
    folders: Sequence[Path], workload: str | None, items: float | None, price: float | None, asked: Asked, as_json: bool
) -> None:
    chores = _chores(asked)
    runs, notes = read_runs(folders)
    results = audit_runs(runs)
    measured = [m for m in results.measurements if m.ok]
    names = list(dict.fromkeys(m.log.case.workload for m in measured))
    if not measured:
        raise InputError("No arm of these runs was measured. `fairstep audit` says why.")
    if workload not in names and any(m.log.case.workload == workload for m in results.measurements):
        raise InputError(f"--workload: no arm of '{workload}' was measured. `fairstep audit` says why.")
    if workload is not None and workload not in names:
        raise InputError(f"--workload: no workload '{workload}' was measured. {suggest(workload, names)}")
    projections, prices = [], prices_of(runs)
    for m in (m for m in measured if workload in (None, m.log.case.workload)):
        try:
            projections.append(project(m, items, prices[m.run] if price is None else price, chores))
        except NoProjectionError as error:
            reason = error.asking_for(f"--{error.key.replace('_', '-')}")
            notes.append(printable(f"{m.log.case.workload} on {m.run.host} cannot be projected: {reason}."))
    notes = list(dict.fromkeys(notes))
    if not projections:
        raise InputError("\n".join(notes))
    if as_json:
        lookup = Lookup(results)
        rows = [projection_row(p) | _standing(lookup.doubts(p.measurement)) for p in projections]
        print(json.dumps({"format": SUMMARY_FORMAT, "projections": rows, "notes": notes}, indent=1))
    else:
        print_projections(projections, results)
        sys.stderr.writelines(f"{note}\n" for note in notes)


def _standing(doubts: Sequence[Finding]) -> dict[str, object]:
    findings = [{"rule": f.rule, "outcome": f.judgement.outcome, "evidence": f.judgement.evidence} for f in doubts]
    return {"sound": not any(finding.failed for finding in doubts), "findings": findings}


def _chores(asked: Asked) -> dict[ChoreName, Chores]:
    chores = {}
    for name in CHORES:
        count, seconds = asked[name]
        if count:
            chores[name] = Chores(count=count, seconds=seconds)
        elif seconds:
            raise InputError(f"--{name}-time needs --{name}s, to say how many there are.")
    return chores
