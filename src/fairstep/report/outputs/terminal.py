"""The results and the audit in a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.gate import Gate, gate_of
from fairstep.audit.registry import Judgement
from fairstep.audit.results import Claim, Results
from fairstep.report.abridging import Limits, abridged
from fairstep.report.formats import (
    counted,
    duration,
    figure,
    listing,
    metric,
    percent,
    price,
    printable,
    rate_figure,
    ratio_figure,
    rough_time,
    step_time,
)
from fairstep.report.lookup import Lookup
from fairstep.report.text.answer import Wording, amount_of, chore_counts, time_to_decide
from fairstep.report.text.caveats import Caveat, caveats, topics
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.provisos import remarks_on
from fairstep.stats.intervals import Estimate

_ROWS = Limits(*[200] * 3)
_MOST_LINES = 20
_MOST_NAMED = 6
_THE_REST = "`fairstep audit --json` and summary.json have them all."
_STYLES = {
    "fail": "red",
    "unfair": "red",
    "failed": "red",
    "warn": "yellow",
    "unknown": "yellow",
    "skipped": "dim",
}


def print_results(results: Results) -> None:
    """A short table, and what to distrust in it."""
    console, wording = _console(), Wording(results)
    names = wording.names
    console.print()
    _print_table(console, wording)
    if any(m.ok for m in results.unsound):
        console.print("† A check of this arm or its case failed: do not rely on its time, even alone.")
    for margin in sorted({claim.comparison.margin for claim in results.claims if claim.verdict == "same"}):
        console.print(f"'same' means within {percent(margin)}.")
    for line in _at_most(list(_highlights(wording))):
        console.print(_text(line), soft_wrap=True)
    for line in _at_most([_undecided(claim, names) for claim in results.claims if claim.verdict == "inconclusive"]):
        console.print(_text(f"\n{line}"), soft_wrap=True)
    for topic in topics(caveats(results, names)):
        shown = topic.caveats if topic.outcome == "fail" else topic.caveats[:_MOST_LINES]
        for caveat in shown:
            _print_caveat(console, caveat)
        if left := len(topic.caveats) - len(shown):
            console.print(f"  And {left:,} more like it. {_THE_REST}", soft_wrap=True)
    for note in results.notes:
        console.print(_text(f"\n{note}"), soft_wrap=True)


def print_audit(results: Results, gate: Gate | None = None) -> None:
    gate = gate or gate_of(results)
    print_results(results)
    outcomes = Counter(finding.judgement.outcome for finding in results.findings)
    tally = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("pass", "warn", "unknown", "fail"))
    console = _console()
    console.print(f"\nFindings: {tally}. --json lists them all, and --explain RULE says what one checks.")
    console.print(_text(f"Gate: {gate.outcome} (exit {gate.blocks:d}). {gate.reason}"), soft_wrap=True)


def print_checks(heading: str, checks: Sequence[tuple[str, Judgement]]) -> None:
    console, table = _console(), _table(["check", "outcome", "finding"])
    for name, judgement in checks:
        table.add_row(
            name, _text(judgement.outcome), _text("\n".join(filter(None, [judgement.evidence, judgement.remedy])))
        )
    console.print(_text(heading), "", table, sep="\n")


def print_projections(projections: Sequence[Projection], results: Results) -> None:
    console, names, lookup = _console(), Names(results), Lookup(results)
    priced = any(projection.cost for projection in projections)
    sure = _sure(projection.seconds for projection in projections)
    headings = ["workload", "arm", "amount", f"time{sure}", *(f"of which {name}s" for name in projections[0].chores)]
    table = _table([*headings, "price an hour", f"cost{sure}"] if priced else headings)
    for p in projections:
        m = p.measurement
        cells = [names.workload(m.run, m.log), names.arm(m), amount_of(p)]
        cells.append(f"{duration(p.seconds)}{' †' if m in results.unsound else ''}")
        for name, asked in p.chores.items():
            cells.append(f"{rough_time(p.parts_s[name])}, {'as given' if asked.seconds else 'as measured'}")
        cost = [price(p.price_per_hour or 0), str(figure(p.cost))] if p.cost else ["no price", ""]
        table.add_row(*map(_text, cells + cost if priced else cells))
    console.print(table)
    chores = chore_counts(projections[0]) or "no evaluation or checkpoint"
    notes = []
    if any(p.measurement.capabilities.takes_turns for p in projections):
        notes.append(f"Each has one start-up and {chores}.")
    if not all(p.measurement.capabilities.takes_turns for p in projections):
        notes.append("One from an imported log has no start-up, and counts steps if the log does not count items.")
    if sure:
        notes.append("The interval is for a future run on the same host.")
    if any(p.seconds.low is None for p in projections):
        notes.append("A time from fewer than three processes has no interval.")
    if priced:
        notes.append("A cost is the time at that price, in the price's currency.")
    if any(asked.seconds for asked in projections[0].chores.values()):
        notes.append("A time that you gave is taken as exact.")
    if any(p.measurement in results.unsound for p in projections):
        notes.append("† A check failed: do not rely on this figure.")
    console.print("\n" + "\n".join(notes), soft_wrap=True)
    doubts = dict.fromkeys(finding for p in projections for finding in lookup.doubts(p.measurement))
    for caveat in caveats(replace(results, findings=list(doubts), measurements=[]), names):
        _print_caveat(console, caveat)


def _print_table(console: Console, wording: Wording) -> None:
    results, names = wording.results, wording.names
    tried = [m for m in results.measurements if m.record.status != "skipped"]  # Those are listed once for all cases.
    thing = timed_thing(tried)
    times = f"{thing}{', ms' if thing == 'step' else ''}{_sure(m.timing.step_ms for m in tried if m.ok)}"
    ratios = f"speedup{_sure(claim.comparison.speedup for claim in results.claims)}"
    table = _table(["workload", "arm", times, ratios, "verdict"] if results.claims else ["workload", "arm", times])
    pairs: list[tuple[Measurement, Claim | None]] = []
    for m in tried:
        pairs += [(m, claim) for claim in wording.lookup.as_candidate[m]] or [(m, None)]
    if len(pairs) > _ROWS.shown:  # The comparisons across hosts go first, since they are by far the most.
        pairs.sort(key=lambda pair: bool(pair[1] and not pair[1].comparison.paired))
    rows = abridged(pairs, urgent=lambda pair: pair[0] in results.unsound, limits=_ROWS)
    last: tuple[str, Measurement | None] = "", None
    for m, claim in rows.items:
        workload = names.workload(m.run, m.log)
        own = ["" if workload == last[0] else workload, names.arm(m), _step(m, results, in_ms=thing == "step")]
        table.add_row(*(_text("" if m is last[1] else cell) for cell in own), *(_claim(claim, names) if claim else []))
        last = workload, m
    console.print(table)
    if rows.shown < rows.total:
        verdicts = Counter(claim.verdict for claim in results.claims).most_common()
        tally = listing([f"{count:,} {verdict}" for verdict, count in verdicts])
        compared = f" Of {counted(len(results.claims), 'comparison')}: {tally}." if verdicts else ""
        console.print(f"These are {rows.shown} of {rows.total:,} rows. {_THE_REST}{compared}", soft_wrap=True)


def _print_caveat(console: Console, caveat: Caveat) -> None:
    if not caveat.rules:
        console.print(_text(f"\nskipped {listing(caveat.arms)}: {caveat.evidence}"), soft_wrap=True)
        return
    named = max(len(caveat.arms), len(caveat.cases)) if caveat.outcome == "fail" else _MOST_NAMED
    heading = _text(f" [{', '.join(caveat.rules)}] {caveat.subject(named)}")
    gains = caveat.gains and f" That favours {caveat.gains}."
    lines = [caveat.evidence + (gains or ""), caveat.waiver and f"Waived: {caveat.waiver}", caveat.remedy]
    body = "".join(f"\n  {line}" for line in "\n".join(filter(None, lines)).splitlines())
    console.print(Text.assemble("\n", _text(caveat.outcome), heading, _text(body)), soft_wrap=True)


def _at_most(lines: list[str]) -> list[str]:
    left = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"And {left:,} more like these. {_THE_REST}"] if left > 0 else lines


def _sure(estimates: Iterable[Estimate]) -> str:
    return " (95%)" if any(estimate.low is not None for estimate in estimates) else ""


def _table(headings: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _step(m: Measurement, results: Results, in_ms: bool) -> str:
    if not m.ok:
        return m.record.status
    rate = "" if m.capabilities.has_model else f", {rate_figure(m.timing.items_per_s, m.timing.unit).value}"
    return f"{(figure if in_ms else step_time)(m.timing.step_ms)}{rate}{' †' if m in results.unsound else ''}"


def _highlights(wording: Wording) -> Iterator[str]:
    results, names = wording.results, wording.names
    for claim in (claim for claim in results.claims if remarks_on(claim)):
        yield f"{names.case_of(claim.comparison.candidate)}: {wording.headline(claim)}"
    for m in results.measurements:
        if m.ok and (said := wording.best_threads(m)):
            yield f"{names.case_of(m)}: {said}"
    yield from (f"{title}: {said.headline}" for title, said in wording.of_crossovers())
    for claim in (claim for claim in results.claims if claim.break_even):
        yield f"{names.case_of(claim.comparison.candidate)}: {wording.break_even(claim)}"
    for m in (m for m in results.measurements if m.metrics):
        reached = listing([f"{name} {metric(value)}" for name, value in m.metrics.items()])
        yield f"{names.case_of(m)}: after {m.arm.train_steps:,} steps, {names.arm(m)} has {reached}."


def _undecided(claim: Claim, names: Names) -> str:
    baseline, candidate = claim.comparison.sides
    subject = f"{names.arm(candidate)} against {names.arm(baseline)}"
    return f"{subject} in {names.workload(candidate.run, candidate.log)} is inconclusive. {time_to_decide(claim)}"


def _claim(claim: Claim, names: Names) -> list[Text]:
    waived = f", with {listing(list(dict.fromkeys(f.rule for f in claim.waived)))} waived" if claim.waived else ""
    verdict = _text(claim.verdict) + _text("".join(f", {remark}" for remark in remarks_on(claim)) + waived)
    speedup = "withheld" if claim.verdict == "unfair" else ratio_figure(claim.comparison.speedup)
    return [_text(f"{speedup} vs {names.arm(claim.comparison.baseline)}"), verdict]


def _text(text: str) -> Text:
    return Text(printable(text), style=_STYLES.get(text, ""))


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160  # A log file has no width to fold a table into.
    return console
