"""The results and the audit in a terminal."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim, Results
from fairstep.report.caveats import caveats
from fairstep.report.formats import figure, listing, printable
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
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("workload", "arm", "step, ms (95%)", "speedup (95%)", "verdict"):
        table.add_column(heading, overflow="fold")
    shown = None
    for m in results.measurements:
        workload = names.workload(m.run, m.log)
        own = [_text(workload if workload != shown else ""), _text(names.arm(m))]
        own.append(_text(_step(m, results)))
        shown = workload
        claims = [_claim(claim, names) for claim in results.claims if claim.comparison.candidate is m]
        for index, claim in enumerate(claims or [[]]):
            table.add_row(*([""] * len(own) if index else own), *claim)
    console.print()
    console.print(table)
    if any(m.ok for m in results.unsound):
        console.print("† A check failed: do not rely on this figure.")
    for caveat in caveats(results, names):
        if caveat.rule is None:
            continue
        subject = f"{listing(caveat.arms)} in " if caveat.arms else ""
        console.print()
        console.print(_text(caveat.outcome), _text(f"{caveat.rule}: {subject}{listing(caveat.cases)}"))
        for line in f"{caveat.evidence}\n{caveat.remedy or ''}".strip().splitlines():
            console.print(_text(f"  {line}"), soft_wrap=True)
    for note in results.notes:
        console.print(_text(f"\n{note}"), soft_wrap=True)


def print_audit(results: Results) -> None:
    print_results(results)
    outcomes = Counter(finding.judgement.outcome for finding in results.findings)
    tally = ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("pass", "warn", "unknown", "fail"))
    _console().print(f"\nFindings: {tally}. --json lists them all.")


def _step(m: Measurement, results: Results) -> str:
    return f"{figure(m.timing.step_ms)}{' †' if m in results.unsound else ''}" if m.ok else m.record.status


def _claim(claim: Claim, names: Names) -> list[Text]:
    speedup = "withheld" if claim.verdict == "unfair" else figure(claim.comparison.speedup, "×")
    return [_text(f"{speedup} vs {names.arm(claim.comparison.baseline)}"), _text(claim.verdict)]


def _text(text: str) -> Text:
    return Text(printable(text), style=_STYLES.get(text, ""))


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160  # A log file has no width to fold a table into.
    return console
