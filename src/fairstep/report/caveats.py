"""What to distrust: the findings that did not pass, each said once however many cases it touches."""

from dataclasses import dataclass, field

from fairstep.audit.results import Results
from fairstep.report.names import Names

_ORDER = ("fail", "warn", "unknown", "skipped")
_MOST_NAMED = 6


@dataclass
class Caveat:
    outcome: str
    rule: str | None
    evidence: str
    remedy: str | None
    traceback: str | None = None
    arms: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)


def caveats(results: Results, names: Names) -> list[Caveat]:
    # First the cases of each arm, then the arms that share those cases, so that no pairing is invented.
    cases: dict[tuple[str, str | None, str, str | None, str | None, str | None], list[str]] = {}
    for finding in results.findings:
        judgement, m = finding.judgement, finding.measurement
        if judgement.outcome != "pass":
            traceback = m.record.traceback if m and (finding.failed or not m.ok) else None
            said = judgement.outcome, finding.rule, judgement.evidence, judgement.remedy, traceback
            cases.setdefault((*said, names.arm(m) if m else None), []).append(names.case(finding.run, finding.log))
    for m in results.measurements:
        if m.record.status == "skipped" and not m.record.traceback:
            key = "skipped", None, str(m.record.reason), None, None, names.arm(m)
            cases.setdefault(key, []).append(names.case(m.run, m.log))

    merged: dict[object, Caveat] = {}
    for (outcome, rule, evidence, remedy, traceback, arm), where in cases.items():
        fresh = Caveat(outcome, rule, evidence, remedy, traceback, cases=list(dict.fromkeys(where)))
        caveat = merged.setdefault((outcome, rule, evidence, traceback, tuple(where)), fresh)
        caveat.arms += [arm] if arm else []
    for caveat in merged.values():
        if caveat.outcome == "skipped" and len(caveat.cases) > _MOST_NAMED:
            caveat.cases = [f"{len(caveat.cases)} cases"]
    return sorted(merged.values(), key=lambda caveat: _ORDER.index(caveat.outcome))
