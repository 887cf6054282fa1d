"""The first page: which is fastest, by how much, how long an epoch takes, what to distrust and what to copy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.results import Claim, Results
from fairstep.report.abridging import Abridged, Limits, abridged
from fairstep.report.formats import counted, listing, opening, some_of
from fairstep.report.lookup import Lookup
from fairstep.report.standings import Standing, lead, rival, standings
from fairstep.report.text.answer import Statement, Wording
from fairstep.report.text.caveats import Topic, caveats, topics
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.provisos import remarks_on
from fairstep.report.text.recipes import Recipe, recipe_of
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


@dataclass(frozen=True)
class Front:
    names: Names
    cards: list[tuple[str, Statement]]
    lines: list[tuple[str, Statement]]
    """Crossovers and microbenchmarks, in a sentence each."""
    more_lines: int
    by_arm: bool
    """Otherwise there is a row for each workload."""
    thing: str
    """What the rows' times are those of."""
    rows: list[Row]
    table: Abridged[Row]
    doubts: list[Doubt]
    copied: Measurement | None
    recipe: Recipe | None


def build_front(results: Results, lookup: Lookup, names: Names) -> Front:
    wording, found = Wording(results, lookup, names), standings(results, lookup, names)
    by_arm = len(found) == 1 or (len(found) <= _MOST_CARDS and sum(len(s.arms) for s in found) <= _MOST_ARMS)
    rows = [row for s in found for row in (_arm_rows(s, wording) if by_arm else [_leader_row(s, wording)])]
    if len(found) <= _MOST_CARDS:
        cards = [(standing.title, wording.of_standing(standing)) for standing in found]
    else:
        cards = [(counted(len(found), "workload"), _overview(found, names))]
    lines = [(names.sweep(s), wording.of_crossover(s, crossover)) for s in results.sweeps for crossover in s.crossovers]
    lines += wording.of_kernels()
    room = _MOST_LINES + max(0, _MOST_ROWS - len(rows))
    copied = _to_copy(found, results)
    recipe = recipe_of(copied) if copied else None
    return Front(
        names=names,
        cards=cards,
        lines=lines[:room],
        more_lines=max(0, len(lines) - room),
        by_arm=by_arm,
        thing=timed_thing(row.measurement for row in rows if row.measurement),
        rows=rows,
        table=abridged(rows, lambda row: by_arm and row.workload, _is_bad, Limits(*[_room(rows, by_arm, names)] * 3)),
        doubts=_doubts(results, names),
        copied=copied,
        recipe=recipe if recipe and len(recipe.facts + recipe.shell) <= _LONGEST_RECIPE else None,
    )


def _room(rows: Sequence[Row], by_arm: bool, names: Names) -> int:
    """Long names make tall rows."""
    most = _MOST_ARMS if by_arm else _MOST_ROWS
    arms = [names.arm(m) for row in rows[:most] for m in (row.measurement, row.against) if m]
    is_tall = sum(map(len, arms)) > _ROOM_FOR_NAMES
    return most // 2 if is_tall else most


def _is_bad(row: Row) -> bool:
    return row.verdict in ("unfair", "unsound", "failed")


def _overview(found: Sequence[Standing], names: Names) -> Statement:
    wins = Counter(names.arm(standing.winner) for standing in found if standing.winner).most_common()
    leads = Counter(names.arm(standing.leader) for standing in found if standing.leader).most_common(1)
    if wins:
        others = [f"{arm} at {count}" for arm, count in wins[1:3]]
        others += [f"other arms at {sum(count for _, count in wins[3:])}"] * (len(wins) > 3)
        headline = (
            listing([f"{wins[0][0]} is clearly fastest at {wins[0][1]} of {len(found)} workloads", *others]) + "."
        )
    elif leads:
        headline = f"No arm is clearly fastest at any workload. {leads[0][0]} leads at {leads[0][1]} of {len(found)}."
    else:
        headline = "No speedup is claimed at any workload."
    rest = Counter(_why_no_winner(standing) for standing in found if not standing.winner)
    details = [f"At {'all' if count == len(found) else count} of them, {why}." for why, count in rest.items()]
    return Statement("measured", headline, [" ".join(details)] * bool(details))


def _why_no_winner(standing: Standing) -> str:
    if standing.leader:
        return "the fastest arms are the same or cannot be told apart"
    if standing.claims:
        return "no comparison is fair"
    return "nothing was compared" if any(m.ok for m in standing.arms) else "nothing was measured"


def _arm_rows(standing: Standing, wording: Wording) -> list[Row]:
    """Fastest first. An arm with no fair comparison has no rank, and comes last."""
    ranked = dict.fromkeys([*filter(None, [standing.leader]), *standing.contenders, *standing.arms])
    baselines = {claim.comparison.baseline for claim in standing.claims}
    rows, contenders = [], set(standing.contenders)
    for m in ranked:
        own = sorted(wording.lookup.as_candidate[m], key=lambda claim: bool(claim.comparison.beaten))
        fair = [claim for claim in own if claim.verdict != "unfair"] if m in contenders else []
        claim = next((claim for claim in fair if claim is standing.deciding), next(iter(fair or own), None))
        unfair = (f"unfair against {counted(len(own) - len(fair), 'other')}",) * (0 < len(fair) < len(own))
        rows.append(_row(standing.title, m, claim, wording, "baseline" if m in baselines else "measured", unfair))
    return rows


def _leader_row(standing: Standing, wording: Wording) -> Row:
    others = Counter(claim.verdict for claim in standing.claims)["unfair"], sum(not m.ok for m in standing.arms)
    remarks = [f"{count} {what}" for count, what in zip(others, ("unfair", "failed"), strict=True) if count]
    if standing.leader:
        met = standing.deciding.comparison.sides if standing.deciding else ()
        level = [wording.names.arm(m) for m in standing.level if m not in met]
        remarks += [f"level with {level[0] if len(level) == 1 else f'{len(level)} others'}"] if level else []
        return _row(standing.title, standing.leader, standing.deciding, wording, remarks=tuple(remarks))
    if standing.claims:
        failures = dict.fromkeys(finding.rule for claim in standing.claims for finding in claim.objections)
        return Row(standing.title, None, "unfair", failures=tuple(failures))
    if alone := next((m for m in standing.arms if m.ok), None):
        return _row(standing.title, alone, None, wording, remarks=tuple(remarks))
    return Row(standing.title, None, "failed" if standing.arms else "skipped")


def _row(
    title: str,
    m: Measurement,
    claim: Claim | None,
    wording: Wording,
    otherwise: str = "measured",
    remarks: tuple[str, ...] = (),
) -> Row:
    if not m.ok:
        return Row(title, m, "failed")
    lookup = wording.lookup
    speedup, verdict = lead(claim, m) if claim else (None, "unsound" if m in wording.results.unsound else otherwise)
    failures = claim.objections if claim else lookup.failures(m)
    warnings = lookup.claim_warnings(claim) if claim else lookup.warnings(m)
    # The other side's failures must not read as this one's.
    failures = [finding for finding in failures if finding.against or finding in lookup.failures(m)]
    remarks += ("the other side fails a check",) * (verdict == "unfair" and not failures)
    remarks += remarks_on(claim) if claim else ()
    return Row(
        workload=title,
        measurement=m,
        verdict=verdict,
        against=rival(claim, m) if claim else None,
        speedup=None if verdict == "unfair" else speedup,
        projection=lookup.main_projection(m),
        remarks=remarks + ("unpaired",) * bool(claim and not claim.comparison.paired),
        failures=tuple(dict.fromkeys(finding.rule for finding in failures)),
        warnings=tuple(dict.fromkeys(finding.rule for finding in warnings)),
    )


def _to_copy(found: Sequence[Standing], results: Results) -> Measurement | None:
    """The arm that leads most often, with clear wins counting first. One that failed a check is never offered."""
    alone = (next((m for m in s.arms if m.ok and m not in results.unsound), None) for s in found if not s.claims)
    leaders = [s.winner for s in found if s.winner] or [s.leader for s in found if s.leader] or [*filter(None, alone)]
    sound = [m for m in leaders if m not in results.unsound and m.log.attempt]
    counts = Counter(m.label for m in sound)
    return max(sound, key=lambda m: counts[m.label], default=None)


def _doubts(results: Results, names: Names) -> list[Doubt]:
    """Every rule that failed or warned is named, however many there are."""
    found = topics(caveats(results, names))
    serious = [topic for topic in found if topic.outcome in ("fail", "warn")]
    doubts = [Doubt(topic.outcome, _briefly(topic)) for topic in serious[:_MOST_DOUBTS]]
    for outcome in ("fail", "warn"):
        rest = [topic for topic in serious[_MOST_DOUBTS:] if topic.outcome == outcome]
        named = [f"`{rule}` in {counted(len(topic.cases), 'case')}" for topic in rest for rule in topic.rules]
        doubts += [Doubt(outcome, f"Also {listing(named)}.")] * bool(named)
    if results.notes:
        more = f" The audit has {counted(len(results.notes) - 1, 'more note')}." * (len(results.notes) > 1)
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
    more = f" The audit has {len(topic.caveats) - 1:,} more like it." * (len(topic.caveats) > 1)
    waived = ", waived" * bool(first.waiver)
    return f"{rules}{waived}, for {first.subject(1)}: {opening(first.evidence, _LONGEST_EVIDENCE)}{more}"
