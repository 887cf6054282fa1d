"""The audit's findings that did not pass, in full, each said once however many cases it touches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fairstep.audit.registry import EITHER, ITSELF, NEITHER, OTHER_HOSTS, RIVALS, about
from fairstep.audit.results import Finding, Results
from fairstep.report.abridging import Abridged, Limits, abridged
from fairstep.report.formats import some_of
from fairstep.report.text.names import Names
from fairstep.stats.groups import grouped

_ORDER = ("fail", "warn", "unknown", "skipped")
_MOST_SHOWN = 100
_GAINS = {
    EITHER: None,
    NEITHER: None,
    ITSELF: "the side that does so",
    RIVALS: "whatever is compared with it",
    OTHER_HOSTS: "any other machine",
}


@dataclass(frozen=True)
class Caveat:
    outcome: str
    evidence: str
    remedy: str | None = None
    gains: str | None = None
    """Only of a failure. Whether a warning favours a side depends on the comparison, as the answer says."""
    waiver: str | None = None
    traceback: str | None = None
    rules: tuple[str, ...] = ()
    """Several, where they all lack the same evidence."""
    arms: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()

    def where(self, most: int) -> str:
        if self.outcome in ("skipped", "unknown") and len(self.cases) > most:
            return f"{len(self.cases):,} cases"
        return some_of(self.cases, most)

    def sentence(self, most: int) -> str:
        """The evidence, naming about `most` arms."""
        if not self.rules:
            return f"{some_of(self.arms, most)} {'was' if len(self.arms) == 1 else 'were'} skipped. {self.evidence}"
        subject = self.arms[0] if len(self.arms) == 1 else f"Each of {some_of(self.arms, most)}"
        said = about(subject, self.evidence) if self.arms else self.evidence
        return f"{said} That favours {self.gains}." if self.gains else said


@dataclass(frozen=True)
class Topic:
    """All that one rule said with one outcome."""

    outcome: str
    rules: tuple[str, ...]
    caveats: list[Caveat]

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(case for caveat in self.caveats for case in caveat.cases))

    @property
    def abridged(self) -> Abridged[Caveat]:
        """The page has every failure."""
        shown = len(self.caveats) if self.outcome == "fail" else _MOST_SHOWN
        return abridged(self.caveats, limits=Limits(shown, whole=8, printed=4))


def topics(found: Sequence[Caveat]) -> list[Topic]:
    groups = grouped(found, lambda caveat: (caveat.outcome, caveat.rules))
    return [Topic(*key, own) for key, own in groups.items()]


def caveats(results: Results, names: Names) -> list[Caveat]:
    found, labels = [], {m.label: names.said(m) for m in results.measurements}
    for finding in (finding for finding in results.findings if finding.judgement.outcome != "pass"):
        said, m = finding.judgement, finding.measurement
        traceback = m.record.traceback if m and (finding.failed or not m.ok) else None
        arms = (names.said(m),) if m and is_about_one_side(finding) else ()
        case = (names.workload if m else names.case)(finding.run, finding.log)
        gains = _GAINS.get(said.gains, labels.get(said.gains, said.gains)) if finding.failed and said.gains else None
        facts = said.evidence, said.remedy, gains, finding.waiver, traceback
        found.append(Caveat(said.outcome, *facts, (finding.rule,), arms, (case,)))
    for m in results.measurements:
        if m.record.status == "skipped" and not m.record.traceback:
            found.append(
                Caveat("skipped", str(m.record.reason), arms=(names.said(m),), cases=(names.workload(m.run, m.log),))
            )
    # One part at a time, and only where all else is alike, so that no pairing is invented.
    for part in ("rules", "cases", "arms"):
        found = _merged(found, part)
    return sorted(found, key=lambda caveat: _ORDER.index(caveat.outcome))


def is_about_one_side(finding: Finding) -> bool:
    """Otherwise its evidence names its own subject."""
    return bool(finding.measurement) and (not finding.against or finding.judgement.evidence.startswith(("It ", "Its ")))


def _merged(found: list[Caveat], part: str) -> list[Caveat]:
    groups: dict[Caveat, dict[str, None]] = {}
    for caveat in found:
        groups.setdefault(_with(caveat, part, ()), {}).update(dict.fromkeys(getattr(caveat, part)))
    return [_with(rest, part, tuple(values)) for rest, values in groups.items()]


def _with(caveat: Caveat, part: str, values: tuple[str, ...]) -> Caveat:
    changes: dict[str, Any] = {part: values}
    return replace(caveat, **changes)
