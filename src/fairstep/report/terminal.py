"""The results and the audit in a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.registry import Judgement
from fairstep.audit.results import Claim, Results
from fairstep.report.answer import break_even_sentence, chore_counts, crossover_statement, time_to_decide
from fairstep.report.caveats import caveats
from fairstep.report.formats import (
    duration,
    figure,
    listing,
    metric,
    percent,
    printable,
    rate_figure,
    ratio_figure,
    rough_time,
)
from fairstep.report.names import Names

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
    console, names = _console(), Names(results)
    table = _table(["workload", "arm", "step, ms (95%)", "speedup (95%)", "verdict"])
    shown = None
    for m in results.measurements:
        if m.record.status == "skipped":  # They are listed below, once for all cases.
            continue
        workload = names.workload(m.run, m.log)
        own = [_text(workload if workload != shown else ""), _text(names.arm(m))]
        own.append(_text(_step(m, results)))
        shown = workload
        claims = [_claim(claim, names) for claim in results.claims if claim.comparison.candidate is m]
        for index, cells in enumerate(claims or [[]]):
            table.add_row(*([""] * len(own) if index else own), *cells)
    console.print()
    console.print(table)
    if any(m.ok for m in results.unsound):
        console.print("† A check of this arm or its case failed: do not rely on its time, even alone.")
    for margin in sorted({claim.comparison.margin for claim in results.claims if claim.verdict == "same"}):
        console.print(f"'same' means within {percent(margin)}.")
    for line in _highlights(results, names):
        console.print(_text(line), soft_wrap=True)
    for claim in results.claims:
        if claim.verdict == "inconclusive":
            baseline, candidate = claim.comparison.sides
            subject = f"{names.arm(candidate)} against {names.arm(baseline)}"
            workload = names.workload(candidate.run, candidate.log)
            console.print(_text(f"\n{subject} in {workload} is inconclusive. {time_to_decide(claim)}"), soft_wrap=True)
    for caveat in caveats(results, names):
        if not caveat.rules:
            console.print(_text(f"\nskipped {listing(caveat.arms)}: {caveat.evidence}"), soft_wrap=True)
            continue
        subject = f"{listing(caveat.arms)} in " if caveat.arms else ""
        console.print()
        console.print(_text(caveat.outcome), _text(f"[{', '.join(caveat.rules)}] {subject}{listing(caveat.cases)}"))
        gains = caveat.gains and f" That favours {caveat.gains}."
        lines = [caveat.evidence + (gains or ""), caveat.waiver and f"Waived: {caveat.waiver}", caveat.remedy]
        for line in "\n".join(filter(None, lines)).splitlines():
            console.print(_text(f"  {line}"), soft_wrap=True)
    for note in results.notes:
        console.print(_text(f"\n{note}"), soft_wrap=True)


def print_audit(results: Results) -> None:
    print_results(results)
    outcomes = Counter(finding.judgement.outcome for finding in results.findings)
    tally = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("pass", "warn", "unknown", "fail"))
    _console().print(f"\nFindings: {tally}. --json lists them all, and --explain RULE says what one checks.")


def print_checks(heading: str, checks: Sequence[tuple[str, Judgement]]) -> None:
    console, table = _console(), _table(["check", "outcome", "finding"])
    for name, judgement in checks:
        table.add_row(
            name, _text(judgement.outcome), _text("\n".join(filter(None, [judgement.evidence, judgement.remedy])))
        )
    console.print(_text(heading), "", table, sep="\n")


def print_projections(projections: Sequence[Projection], results: Results) -> None:
    console, names = _console(), Names(results)
    priced = any(projection.cost for projection in projections)
    headings = ["workload", "arm", "amount", "time (95%)", *(f"of which {name}s" for name in projections[0].chores)]
    table = _table(headings + ["cost (95%)"] * priced)
    for p in projections:
        m = p.measurement
        cells = [names.workload(m.run, m.log), names.arm(m), f"{p.items:,.0f} {m.timing.ready.unit}"]
        cells.append(f"{duration(p.seconds)}{' †' if m in results.unsound else ''}")
        for name, asked in p.chores.items():
            cells.append(f"{rough_time(p.parts_s[name])}, {'as given' if asked.seconds else 'as measured'}")
        cost = f"{figure(p.cost)} at {p.price_per_hour:g} an hour" if p.cost else "no price"
        table.add_row(*map(_text, cells + [cost] * priced))
    console.print(table)
    chores = chore_counts(projections[0]) or "no evaluation or checkpoint"
    if any(not p.measurement.source for p in projections):
        console.print(f"\nEach has one start-up and {chores}. The interval is for a future run on the same host.")
    if any(p.measurement.source for p in projections):
        console.print("\nOne from an imported log has no start-up, and counts steps if the log does not count items.")
    if any(asked.seconds for asked in projections[0].chores.values()):
        console.print("A time that you gave is taken as exact.")
    if any(p.measurement in results.unsound for p in projections):
        console.print("† A check failed: do not rely on this figure. `fairstep audit` says why.")


def _table(headings: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _step(m: Measurement, results: Results) -> str:
    if not m.ok:
        return m.record.status
    rate = f", {rate_figure(m.timing.items_per_s, m.timing.ready.unit).value}" if m.is_kernel else ""
    return f"{figure(m.timing.step_ms)}{rate}{' †' if m in results.unsound else ''}"


def _highlights(results: Results, names: Names) -> Iterator[str]:
    for sweep in results.sweeps:
        yield from (f"{names.sweep(sweep)}: {crossover_statement(sweep, c, names).headline}" for c in sweep.crossovers)
    for claim in (claim for claim in results.claims if claim.break_even):
        candidate = claim.comparison.candidate
        yield f"{names.case(candidate.run, candidate.log)}: {break_even_sentence(claim, names)}"
    for m in (m for m in results.measurements if m.metrics):
        reached = listing([f"{name} {metric(value)}" for name, value in m.metrics.items()])
        yield f"{names.case(m.run, m.log)}: after {m.arm.train_steps:,} steps, {names.arm(m)} has {reached}."


def _claim(claim: Claim, names: Names) -> list[Text]:
    waived = f", with {listing(list(dict.fromkeys(f.rule for f in claim.waived)))} waived" if claim.waived else ""
    verdict = _text(claim.verdict) + _text(waived)
    speedup = "withheld" if claim.verdict == "unfair" else ratio_figure(claim.comparison.speedup)
    return [_text(f"{speedup} vs {names.arm(claim.comparison.baseline)}"), verdict]


def _text(text: str) -> Text:
    return Text(printable(text), style=_STYLES.get(text, ""))


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160  # A log file has no width to fold a table into.
    return console
