"""The first page: which is fastest, by how much, how long an epoch takes, what to distrust and what to copy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fairstep.analysis.answers.standings import Standing, arm_to_copy, lead, standings
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.results import Claim, Results
from fairstep.report.abridging import Limits, abridged
from fairstep.report.formats import counted, listing, opening, some_of
from fairstep.report.text.answer import Statement, Wording
from fairstep.report.text.caveats import Topic, caveats, topics
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.provisos import remarks_on
from fairstep.report.text.recipes import recipe_of
from fairstep.stats.intervals import Estimate

LONGEST_NAME = 36
_MOST_CARDS = 2
_MOST_ROWS = 8
_MOST_ARMS = 10
_ROOM_FOR_NAMES = 600
_MOST_LINES = 2
_MOST_DOUBTS = 3
_LONGEST_EVIDENCE = 220
_LONGEST_RECIPE = 1500


@dataclass(frozen=True)
class Row:
    workload: str
    measurement: Measurement | None
    """None where the rows are each workload's fastest, and no arm can be called that."""
    verdict: str
    against: Measurement | None = None
    speedup: Estimate | None = None
    """None if it is withheld, or nothing was compared."""
    projection: Projection | None = None
    remarks: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """These two name rules."""


@dataclass(frozen=True)
class Doubt:
    outcome: str
    text: str


class Front:
    def __init__(self, wording: Wording) -> None:
        results, self.names = wording.results, wording.names
        verdicts = {claim.comparison: claim.verdict for claim in results.claims}
        found = standings(results.measurements, verdicts, self.names.is_repeated)
        titled = list(zip(self.names.workloads([standing.first for standing in found]), found, strict=True))
        if len(found) <= _MOST_CARDS:
            self.cards = [(title, wording.of_standing(standing)) for title, standing in titled]
        else:
            self.cards = [(counted(len(found), "workload"), _overview(found, self.names))]

        self.by_arm = len(found) == 1 or (len(found) <= _MOST_CARDS and sum(len(s.arms) for s in found) <= _MOST_ARMS)
        """Otherwise there is a row for each workload."""
        if self.by_arm:
            self.rows = [row for title, standing in titled for row in _arm_rows(title, standing, wording)]
        else:
            self.rows = [_leader_row(title, standing, wording) for title, standing in titled]
        most = _room(self.rows, self.by_arm, self.names)
        self.table = abridged(self.rows, lambda row: self.by_arm and row.workload, _is_bad, Limits(most, most, most))
        self.thing = timed_thing(row.measurement for row in self.rows if row.measurement)
        """What the rows' times are those of."""

        lines = wording.of_crossovers() + wording.of_kernels()
        self.lines = lines[: _MOST_LINES + max(0, _MOST_ROWS - len(self.rows))]
        """Crossovers and microbenchmarks, in a sentence each."""
        self.more_lines = len(lines) - len(self.lines)
        self.doubts = _doubts(results, self.names)
        self.copied = arm_to_copy(found, results.unsound)
        recipe = recipe_of(self.copied) if self.copied else None
        self.recipe = recipe if recipe and len(recipe.facts + recipe.shell) <= _LONGEST_RECIPE else None


def _room(rows: Sequence[Row], by_arm: bool, names: Names) -> int:
    """Long names make tall rows."""
    most = _MOST_ARMS if by_arm else _MOST_ROWS
    arms = [names.arm(m) for row in rows[:most] for m in (row.measurement, row.against) if m]
    return most // 2 if sum(map(len, arms)) > _ROOM_FOR_NAMES else most


def _is_bad(row: Row) -> bool:
    return row.verdict in ("unfair", "unsound", "failed")


def _overview(found: Sequence[Standing], names: Names) -> Statement:
    wins = Counter(names.arm(standing.winner) for standing in found if standing.winner).most_common()
    leads = Counter(names.arm(standing.leader) for standing in found if standing.leader).most_common(1)
    if wins:
        others = [f"{arm} at {count}" for arm, count in wins[1:3]]
        if len(wins) > 3:
            others.append(f"other arms at {sum(count for _, count in wins[3:])}")
        first = f"{wins[0][0]} is clearly fastest at {wins[0][1]} of {len(found)} workloads"
        headline = f"{listing([first, *others])}."
    elif leads:
        headline = f"No arm is clearly fastest at any workload. {leads[0][0]} leads at {leads[0][1]} of {len(found)}."
    else:
        headline = "No speedup is claimed at any workload."
    rest = Counter(_why_no_winner(standing) for standing in found if not standing.winner)
    details = [f"At {'all' if count == len(found) else count} of them, {why}." for why, count in rest.items()]
    return Statement("measured", headline, [" ".join(details)] if details else [])


def _why_no_winner(standing: Standing) -> str:
    if standing.leader:
        return "the fastest arms are the same or cannot be told apart"
    if standing.verdicts:
        return "no comparison is fair"
    return "nothing was compared" if any(m.ok for m in standing.arms) else "nothing was measured"


def _arm_rows(title: str, standing: Standing, wording: Wording) -> list[Row]:
    """Fastest first. An arm with no fair comparison has no rank, and comes last."""
    ranked = dict.fromkeys([*filter(None, [standing.leader]), *standing.contenders, *standing.arms])
    baselines = {comparison.baseline for comparison in standing.verdicts}
    rows, contenders = [], set(standing.contenders)
    for m in ranked:
        own = sorted(wording.lookup.as_candidate[m], key=lambda claim: bool(claim.comparison.beaten))
        fair = [claim for claim in own if claim.verdict != "unfair"] if m in contenders else []
        claim = next((claim for claim in fair if claim.comparison is standing.deciding), next(iter(fair or own), None))
        remarks = [f"unfair against {counted(len(own) - len(fair), 'other')}"] if 0 < len(fair) < len(own) else []
        rows.append(_row(title, m, claim, wording, remarks, "baseline" if m in baselines else "measured"))
    return rows


def _leader_row(title: str, standing: Standing, wording: Wording) -> Row:
    others = {"unfair": Counter(standing.verdicts.values())["unfair"], "failed": sum(not m.ok for m in standing.arms)}
    remarks, claims = [f"{count} {what}" for what, count in others.items() if count], wording.lookup.claims
    if standing.leader and standing.deciding:
        if level := [wording.names.arm(m) for m in standing.level if m not in standing.deciding.sides]:
            remarks.append(f"level with {level[0] if len(level) == 1 else f'{len(level)} others'}")
        return _row(title, standing.leader, claims[standing.deciding], wording, remarks)
    if standing.verdicts:
        failures = dict.fromkeys(finding.rule for one in standing.verdicts for finding in claims[one].objections)
        return Row(title, None, "unfair", failures=tuple(failures))
    if alone := next((m for m in standing.arms if m.ok), None):
        return _row(title, alone, None, wording, remarks)
    return Row(title, None, "failed" if standing.arms else "skipped")


def _row(
    title: str, m: Measurement, claim: Claim | None, wording: Wording, remarks: list[str], otherwise: str = "measured"
) -> Row:
    if not m.ok:
        return Row(title, m, "failed")
    lookup = wording.lookup
    verdict, speedup, failures = "unsound" if m in wording.results.unsound else otherwise, None, lookup.failures(m)
    if claim:
        speedup, verdict = lead(claim.comparison, claim.verdict, m)
        # The other side's failures must not read as this one's.
        failures = [finding for finding in claim.objections if finding.against or finding in failures]
        if verdict == "unfair" and not failures:
            remarks.append("the other side fails a check")
        remarks += remarks_on(claim)
        if not claim.comparison.paired:
            remarks.append("unpaired")
    warnings = lookup.claim_warnings(claim) if claim else lookup.warnings(m)
    return Row(
        workload=title,
        measurement=m,
        verdict=verdict,
        against=claim.comparison.rival_of(m) if claim else None,
        speedup=None if verdict == "unfair" else speedup,
        projection=lookup.main_projection(m),
        remarks=tuple(remarks),
        failures=tuple(dict.fromkeys(finding.rule for finding in failures)),
        warnings=tuple(dict.fromkeys(finding.rule for finding in warnings)),
    )


def _doubts(results: Results, names: Names) -> list[Doubt]:
    """Every rule that failed or warned is named, however many there are."""
    found = topics(caveats(results, names))
    serious = [topic for topic in found if topic.outcome in ("fail", "warn")]
    doubts = [Doubt(topic.outcome, _briefly(topic)) for topic in serious[:_MOST_DOUBTS]]
    for outcome in ("fail", "warn"):
        rest = [topic for topic in serious[_MOST_DOUBTS:] if topic.outcome == outcome]
        if named := [f"`{rule}` in {counted(len(topic.cases), 'case')}" for topic in rest for rule in topic.rules]:
            doubts.append(Doubt(outcome, f"Also {listing(named)}."))
    if results.notes:
        more = f" The audit has {counted(len(results.notes) - 1, 'more note')}." if len(results.notes) > 1 else ""
        doubts.append(Doubt("note", opening(results.notes[0], _LONGEST_EVIDENCE) + more))
    unknown = [topic for topic in found if topic.outcome == "unknown"]
    rules = list(dict.fromkeys(f"`{rule}`" for topic in unknown for rule in topic.rules))
    if len(rules) == 1:
        doubts.append(Doubt("unknown", _briefly(unknown[0])))
    elif rules:
        doubts.append(Doubt("unknown", f"There was too little evidence for {some_of(rules, 5)}."))
    if skipped := [caveat for topic in found if topic.outcome == "skipped" for caveat in topic.caveats]:
        arms = list(dict.fromkeys(arm for caveat in skipped for arm in caveat.arms))
        reason = opening(skipped[0].evidence, _LONGEST_EVIDENCE)
        single = len({caveat.evidence for caveat in skipped}) == 1
        doubts.append(Doubt("skipped", f"{some_of(arms, 3)}: {reason if single else 'the audit says why.'}"))
    return doubts


def _briefly(topic: Topic) -> str:
    first, rules = topic.caveats[0], listing([f"`{rule}`" for rule in topic.rules])
    more = f" The audit has {len(topic.caveats) - 1:,} more like it." if len(topic.caveats) > 1 else ""
    waived = ", waived" if first.waiver else ""
    return f"{rules}{waived}, for {first.subject(1)}: {opening(first.evidence, _LONGEST_EVIDENCE)}{more}"
