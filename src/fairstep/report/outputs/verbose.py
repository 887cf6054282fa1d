"""What `--verbose` adds: every comparison, and every finding with its rule's id."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim, Results
from fairstep.report.abridging import Limits, abridged
from fairstep.report.answers import headlines, pairs, sizes
from fairstep.report.answers.advice import to_decide
from fairstep.report.answers.table import FAILED_A_CHECK
from fairstep.report.answers.wording import Wording
from fairstep.report.formats import (
    change,
    counted,
    figure,
    listing,
    metric,
    rate_figure,
    small_change,
    step_time,
    verdict_word,
)
from fairstep.report.outputs.console import new_table, say, text
from fairstep.report.text.caveats import Caveat, caveats, topics
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.projected import counts_items
from fairstep.report.text.provisos import remarks_on

_ROWS = Limits(*[200] * 3)
_MOST_LINES = 20
_MOST_NAMED = 6
_THE_REST = "`fairstep audit --json` and summary.json have them all."


def print_everything(console: Console, results: Results) -> None:
    wording = Wording(results)
    _print_table(console, wording)
    lines = list(_highlights(wording))
    for line in lines[:_MOST_LINES]:
        say(console, line)
    if lines[_MOST_LINES:]:
        say(console, f"There are {len(lines) - _MOST_LINES:,} further results of these kinds. {_THE_REST}")
    for topic in topics(caveats(results, wording.names)):
        shown = topic.caveats if topic.outcome == "fail" else topic.caveats[:_MOST_LINES]
        for caveat in shown:
            _print_caveat(console, caveat)
        if left := len(topic.caveats) - len(shown):
            say(console, f"  This rule has {counted(left, 'further finding')}. {_THE_REST}")
    for note in results.notes:
        say(console, f"\n{note}")
    outcomes = Counter(finding.judgement.outcome for finding in results.findings)
    tally = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("pass", "warn", "unknown", "fail"))
    say(console, f"\nFindings: {tally}. `fairstep audit --explain RULE` says what a rule checks.")


def _print_table(console: Console, wording: Wording) -> None:
    results, names = wording.results, wording.names
    tried = [m for m in results.measurements if m.record.status != "skipped"]  # Those are listed once for all cases.
    headings = ["Workload", "Variant", timed_thing(tried).capitalize(), "Throughput"]
    table = new_table([*headings, "Against", "Result"] if results.claims else headings)
    cells: list[tuple[Measurement, Claim | None]] = []
    for m in tried:
        cells += [(m, claim) for claim in wording.lookup.as_candidate[m]] or [(m, None)]
    if len(cells) > _ROWS.shown:  # The comparisons across hosts go first, since they are by far the most.
        cells.sort(key=lambda pair: bool(pair[1] and not pair[1].comparison.paired))
    rows = abridged(cells, urgent=lambda pair: pair[0] in results.unsound, limits=_ROWS)
    last: tuple[str, Measurement | None] = "", None
    for m, claim in rows.items:
        workload = names.workload(m.run, m.log)
        own = ["" if workload == last[0] else workload, names.arm(m), *_speed(m, results)]
        table.add_row(*(text("" if m is last[1] else cell) for cell in own), *(_claim(claim, names) if claim else []))
        last = workload, m
    console.print(table)
    if any(m.ok and m.timing.step_ms.low for m in tried):
        say(console, "Brackets hold 95% intervals.")
    if rows.shown < rows.total:
        verdicts = Counter(claim.verdict for claim in results.claims).most_common()
        tally = listing([f"{count:,} {verdict_word(verdict)}" for verdict, count in verdicts])
        compared = f" Of {counted(len(results.claims), 'comparison')}: {tally}." if verdicts else ""
        say(console, f"These are {rows.shown} of {rows.total:,} rows. {_THE_REST}{compared}")


def _speed(m: Measurement, results: Results) -> tuple[str, str]:
    if not m.ok:
        return headlines.fate(m), ""
    time = f"{step_time(m.timing.step_ms)}{f', {FAILED_A_CHECK}' if m in results.unsound else ''}"
    if not m.capabilities.has_model:
        return time, rate_figure(m.timing.items_per_s, m.timing.unit).value
    return time, f"{figure(m.timing.items_per_s).value} {m.timing.unit}/s" if counts_items(m) else ""


def _claim(claim: Claim, names: Names) -> list[Text]:
    speedup, said = claim.comparison.speedup, verdict_word(claim.verdict)
    if claim.verdict in ("faster", "slower"):
        said = str(change(speedup))
    elif claim.verdict != "unfair":
        said += f": {small_change(speedup)}"
    return [text(names.arm(claim.comparison.baseline)), text(", ".join([said, *remarks_on(claim)]))]


def _highlights(wording: Wording) -> Iterator[str]:
    results, names = wording.results, wording.names
    for claim in results.claims:
        said = [pairs.of_claim(claim, wording).headline] if remarks_on(claim) or claim.verdict == "inconclusive" else []
        said += [to_decide(claim)] if claim.verdict == "inconclusive" else []
        said += [wording.break_even(claim)] if claim.break_even else []
        if said:
            yield f"{names.case_of(claim.comparison.candidate)}: {' '.join(said)}"
    yield from (f"{title}: {said.headline}" for title, said in sizes.crossovers(wording))
    for m in results.measurements:
        if m.ok and (threads := wording.best_threads(m)):
            yield f"{names.case_of(m)}: {threads}"
        if m.metrics:
            reached = listing([f"{name} {metric(value)}" for name, value in m.metrics.items()])
            yield f"{names.case_of(m)}: after {m.arm.train_steps:,} steps, {names.arm(m)} has {reached}."


def _print_caveat(console: Console, caveat: Caveat) -> None:
    named = max(len(caveat.arms), len(caveat.cases)) if caveat.outcome == "fail" else _MOST_NAMED
    rules = f" [{', '.join(caveat.rules)}]" if caveat.rules else ""
    lines = [caveat.sentence(named), caveat.waiver and f"The suite waives it: {caveat.waiver}", caveat.remedy]
    body = "".join(f"\n  {line}" for line in "\n".join(filter(None, lines)).splitlines())
    say(console, "\n", text(caveat.outcome), f"{rules} in {caveat.where(named)}{body}")
