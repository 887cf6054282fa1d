"""What to distrust: the findings that did not pass, each said once however many cases it touches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fairstep.audit.registry import EITHER, NEITHER
from fairstep.audit.results import Results
from fairstep.report.abridging import Abridged, Limits, abridged
from fairstep.report.formats import some_of
from fairstep.report.text.names import Names
from fairstep.stats.groups import grouped

_ORDER = ("fail", "warn", "unknown", "skipped")
_MOST_SHOWN = 100


@dataclass(frozen=True)
class Caveat:
    outcome: str
    evidence: str
    remedy: str | None = None
    gains: str | None = None
    waiver: str | None = None
    traceback: str | None = None
    rules: tuple[str, ...] = ()
    """Several, where they all lack the same evidence."""
    arms: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()

    def subject(self, most: int) -> str:
        """Naming about `most` arms, and as many cases."""
        cases = some_of(self.cases, most)
        if self.outcome in ("skipped", "unknown") and len(self.cases) > most:
            cases = f"{len(self.cases):,} cases"
        return f"{some_of(self.arms, most)} in {cases}" if self.arms else cases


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
    found = []
    for finding in (finding for finding in results.findings if finding.judgement.outcome != "pass"):
        said, m = finding.judgement, finding.measurement
        traceback = m.record.traceback if m and (finding.failed or not m.ok) else None
        arms, case = (names.arm(m),) if m else (), names.case(finding.run, finding.log)
        gains = None if said.gains in (EITHER, NEITHER) else said.gains
        about = said.evidence, said.remedy, gains, finding.waiver, traceback
        found.append(Caveat(said.outcome, *about, (finding.rule,), arms, (case,)))
    for m in results.measurements:
        if m.record.status == "skipped" and not m.record.traceback:
            found.append(Caveat("skipped", str(m.record.reason), arms=(names.arm(m),), cases=(names.case_of(m),)))
    # One part at a time, and only where all else is alike, so that no pairing is invented.
    for part in ("rules", "cases", "arms"):
        found = _merged(found, part)
    return sorted(found, key=lambda caveat: _ORDER.index(caveat.outcome))


def _merged(found: list[Caveat], part: str) -> list[Caveat]:
    groups: dict[Caveat, dict[str, None]] = {}
    for caveat in found:
        groups.setdefault(_with(caveat, part, ()), {}).update(dict.fromkeys(getattr(caveat, part)))
    return [_with(rest, part, tuple(values)) for rest, values in groups.items()]


def _with(caveat: Caveat, part: str, values: tuple[str, ...]) -> Caveat:
    changes: dict[str, Any] = {part: values}
    return replace(caveat, **changes)
