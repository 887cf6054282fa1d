"""The findings for a reader of the answer: like ones as one, in plain words, with what each means for the answer."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from fairstep.analysis.measurements import Measurement
from fairstep.audit.bearing import flattered, inflates, ranking_claims
from fairstep.audit.changes import changes_of
from fairstep.audit.registry import NEITHER, about, all_rules
from fairstep.audit.results import Claim, Finding, Results
from fairstep.report.formats import counted, listing, opening, sentences
from fairstep.report.text.caveats import is_about_one_side
from fairstep.report.text.names import Names
from fairstep.stats.groups import grouped

_IN_THE_ANSWER = ("best-arm", "declared-work", "one-difference")
"""Their warnings are said beside the ratio."""
_NUMBER = re.compile(r"(?<=[ (])(\d[\d,]*(?:\.\d+)?)(?=[%×]|[.,:;)]?(?: |$))")
_MOST_SHOWN, _MOST_NAMED, _MOST_TOPICS, _MOST_NOTES = 3, 4, 6, 2
_LONGEST = 300
_UNEVEN_FROM = 1.5


@dataclass(frozen=True)
class Caution:
    kind: str
    """fail, warn, unknown, note or skipped."""
    what: str
    bearing: str | None = None
    remedy: str | None = None
    may_matter: bool = False
    """Whether the answer could be another without it."""
    findings: Sequence[Finding] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, [self.what, self.bearing, self.remedy]))


class Cautions:
    def __init__(self, results: Results, names: Names) -> None:
        self._results, self._names = results, names
        self._topics = {rule.name: rule.topic for rule in all_rules()}
        self._objections = {id(finding) for claim in results.leading_claims for finding in claim.objections}
        self._titles = {m.title for m in results.measurements if m.ok}
        self._cases = {m.log for m in results.measurements if m.record.status != "skipped"}
        claims = (*results.leading_claims, *ranking_claims(results))
        self._claims = [one for one in claims if one.comparison.is_asked or not one.comparison.has_a_side_for_a_tuning]
        self._changed = {claim.comparison.sides for claim in results.claims if changes_of(claim.comparison)}
        self._costs: dict[str, dict[Measurement, float]] = {}
        for finding in results.findings:
            if finding.measurement and finding.judgement.cost is not None:
                self._costs.setdefault(finding.rule, {})[finding.measurement] = finding.judgement.cost

    def besides(self, told: Collection[Finding]) -> list[Caution]:
        """All but those that the answer has `told`. What there is no room for is at least named."""
        known = set(map(id, told))
        rest = [f for f in self._results.findings if f.judgement.outcome != "pass" and id(f) not in known]
        rest = [finding for finding in rest if not (finding.is_beside_the_target or _is_tuned_away(finding))]
        ranked = sorted(self.of(list(filter(self._is_a_caution, rest))), key=_urgency)
        cautions = ranked[:_MOST_SHOWN]
        for kind, lead in (("fail", "Further checks failed"), ("warn", "There are further warnings")):
            if more := [caution.findings[0] for caution in ranked[_MOST_SHOWN:] if caution.kind == kind]:
                cautions.append(Caution(kind, f"{lead}, on {self._whether(more)}. The audit has the details."))
        lacking = [f for f in rest if f.judgement.outcome == "unknown" and not self._is_a_caution(f)]
        return [*cautions, *self._notes(), *self._unchecked(lacking), *self._skipped()]

    def of(self, findings: Sequence[Finding], say_where: bool = True) -> list[Caution]:
        return [replace(self._of(group, say_where), findings=group) for group in _alike(findings)]

    def _is_a_caution(self, finding: Finding) -> bool:
        if finding.judgement.outcome == "unknown":  # That a log can show little is the main thing to know of it.
            return not finding.measurement and not all(arm.takes_turns for arm in finding.log.capabilities.values())
        is_a_told_change = finding.judgement.is_work and (finding.against, finding.measurement) in self._changed
        return finding.failed or bool(finding.waiver) or not (finding.rule in _IN_THE_ANSWER or is_a_told_change)

    def _of(self, group: list[Finding], say_where: bool) -> Caution:
        first = group[0]
        evidence = opening(_merged([finding.judgement.evidence for finding in group]), _LONGEST)
        arms = [finding.measurement for finding in group if finding.measurement]
        if is_about_one_side(first):
            evidence = about(self._subject(arms), evidence)
        reason = first.waiver and opening(first.waiver, _LONGEST)
        waiver = reason and f"That fails a check, which the suite file waives with this reason: “{reason}”"
        what = sentences(evidence, self._worst(group), self._where(group) if say_where else None, waiver)
        kind, remedy = first.judgement.outcome, first.judgement.remedy
        if kind == "unknown" or not all(m.ok for m in arms):
            return Caution(kind, what, None, remedy, may_matter=True)
        if any(claim.busy is first for claim in self._results.leading_claims):
            return Caution(kind, what, "That left a comparison inconclusive.", remedy, may_matter=True)
        if first.failed:
            is_unfair = any(id(finding) in self._objections for finding in group)
            bearing = "That makes the comparison unfair." if is_unfair else "Such a time cannot be trusted."
            return Caution(kind, what, bearing, remedy, may_matter=True)
        if not (claims := self._touched(group)):
            pairs = (claim.comparison for claim in self._results.leading_claims if claim.verdict == "inconclusive")
            undecided = {side for pair in pairs for side in pair.sides}
            is_open = any(f.judgement.gains != NEITHER and f.measurement in undecided for f in group)
            return Caution(kind, what, "That could affect the comparison." if is_open else None, remedy, is_open)
        helped = {claim.comparison: flattered(claim, own, self._costs.get(first.rule, {})) for claim, own in claims}
        if not (sides := [side for found in helped.values() for side in found]):
            if any(inflates(claim, self._costs.get(first.rule, {})) for claim, _ in claims):
                bearing = "That accounts for much of the difference in speed, but does not change which is faster."
                return Caution(kind, what, bearing, remedy, may_matter=True)
            return Caution(kind, what, "That does not change the answer.", remedy)
        if first.judgement.cost is not None:
            is_tie = all(claim.verdict == "same" for claim, _ in claims if helped[claim.comparison])
            bearing = (
                "Without that, it might not be a tie."
                if is_tie
                else "That accounts for much of the difference in speed."
            )
            return Caution(kind, what, bearing, remedy, may_matter=True)
        is_one_sided = len({side.title for side in sides}) == 1
        how = f"in favour of {self._names.said(sides[0])}" if is_one_sided else "either way"
        return Caution(kind, what, f"That could have changed the answer, {how}.", remedy, may_matter=True)

    def _touched(self, group: list[Finding]) -> list[tuple[Claim, list[Finding]]]:
        """The decided comparisons on which any of them bears."""
        by_subject = grouped(group, lambda finding: (finding.measurement or finding.log, finding.against))
        found = []
        for claim in self._claims:
            baseline, candidate = claim.comparison.sides
            subjects = [(candidate, baseline), *((one, None) for m in (baseline, candidate) for one in (m, m.log))]
            own = [finding for subject in subjects for finding in by_subject.get(subject, [])]
            if own and claim.verdict in ("faster", "slower", "same"):
                found.append((claim, own))
        return found

    def _subject(self, arms: Sequence[Measurement]) -> str:
        titles = {m.title for m in arms}
        if len(titles) == 1:
            return self._names.said(arms[0])
        if titles == self._titles:
            return "Each side" if len(titles) == 2 else "Each variant"
        return f"Each of {self._names.some(arms, _MOST_NAMED)}"

    def _worst(self, group: list[Finding]) -> str | None:
        """A range must not hide that one side pays far more."""
        costs = {f.measurement: f.judgement.cost for f in group if f.measurement and f.judgement.cost}
        if len({m.title for m in costs}) < 2 or max(costs.values()) < _UNEVEN_FROM * min(costs.values()):
            return None
        return f"The share is highest for {self._names.said(max(costs, key=costs.__getitem__))}."

    def _where(self, group: list[Finding]) -> str | None:
        """Nothing where it was seen everywhere."""
        seen = {finding.log: finding for finding in group}
        if self._cases <= seen.keys():
            return None
        name = self._names.workload if group[0].measurement else self._names.case
        cases = list(dict.fromkeys(name(finding.run, log) for log, finding in seen.items()))
        if len(cases) < _MOST_NAMED:
            return f"That was seen in {listing(cases)}."
        return f"That was seen in {len(seen):,} of the {counted(len(self._cases | seen.keys()), 'measured workload')}."

    def _whether(self, findings: Sequence[Finding]) -> str:
        topics = list(dict.fromkeys(f"whether {self._topics[finding.rule]}" for finding in findings))
        if len(topics) > _MOST_TOPICS + 1:
            topics[_MOST_TOPICS:] = [f"{len(topics) - _MOST_TOPICS} other things"]
        return listing(topics)

    def _notes(self) -> Iterator[Caution]:
        notes = self._results.notes
        yield from (Caution("note", opening(note, _LONGEST)) for note in notes[:_MOST_NOTES])
        if notes[_MOST_NOTES:]:
            yield Caution("note", f"The audit has {counted(len(notes) - _MOST_NOTES, 'further note')}.")

    def _unchecked(self, lacking: Sequence[Finding]) -> Iterator[Caution]:
        """What has no remedy is left to the audit's section."""
        if mendable := [finding for finding in lacking if finding.judgement.remedy]:
            remedies = {finding.judgement.remedy for finding in mendable}
            remedy = remedies.pop() if len(remedies) == 1 else None
            yield Caution("unknown", f"Fairstep could not check {self._whether(mendable)}.", None, remedy)

    def _skipped(self) -> Iterator[Caution]:
        skipped = (m for m in self._results.measurements if m.record.status == "skipped" and not m.record.traceback)
        reasons = grouped((m for m in skipped if not m.is_passed_over), lambda m: str(m.record.reason))
        for reason, arms in list(reasons.items())[:_MOST_NOTES]:
            verb = "was" if len({m.title for m in arms}) == 1 else "were"
            yield Caution("skipped", f"{self._names.some(arms)} {verb} skipped. {opening(reason, _LONGEST)}")
        if rest := [m for arms in list(reasons.values())[_MOST_NOTES:] for m in arms]:
            yield Caution("skipped", f"The audit says why Fairstep also skipped {self._names.some(rest)}.")


def _is_tuned_away(finding: Finding) -> bool:
    """Whether it is only of settings that nobody is advised to use."""
    roles = [
        side.arm.tuned.role if side and side.arm.tuned else None for side in (finding.measurement, finding.against)
    ]
    return "without" in roles or (roles[0] == "start" and not finding.failed)


def _urgency(caution: Caution) -> tuple[bool, bool]:
    return caution.kind != "fail", not caution.may_matter


def _alike(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Those of one rule that differ only in their numbers."""

    def wording(finding: Finding) -> tuple[object, ...]:
        said = finding.judgement
        is_quoted = finding.measurement and not finding.measurement.ok  # An error's own numbers are no range.
        words = [said.evidence] if is_quoted else _NUMBER.split(said.evidence)[::2]
        return finding.rule, said.outcome, finding.waiver, *words

    return list(grouped(findings, wording).values())


def _merged(sentences: Sequence[str]) -> str:
    """One sentence, with a range for each number in which they differ."""
    said = []
    for pieces in zip(*map(_NUMBER.split, sentences), strict=True):
        ends = sorted(set(pieces), key=_value) if len(set(pieces)) > 1 else pieces[:1]
        said.append("–".join(dict.fromkeys([ends[0], ends[-1]])))
    return "".join(said)


def _value(number: str) -> float:
    return float(number.replace(",", ""))
