"""The answer in a terminal. It fits on a screen, and ends with what to read first."""

from collections.abc import Sequence

from rich.console import Console

from fairstep.audit.gate import Gate, gate_of
from fairstep.audit.registry import Judgement
from fairstep.audit.results import Results
from fairstep.report.answers.front import LONGEST_NAME, Front
from fairstep.report.answers.table import batches_differ
from fairstep.report.answers.wording import NEXT, STEPS, TRIED, WENT_WRONG, WHERE, Statement, Wording
from fairstep.report.formats import sentences
from fairstep.report.outputs.console import STYLES, new_console, new_table, say, text
from fairstep.report.outputs.verbose import print_everything

_ON_THE_PAGE_ONLY = ("projection", "cost")
_LABELS = {"fail": "Failed: ", "warn": "Warning: "}


def print_results(results: Results, verbose: bool = False, gate: Gate | None = None, footnote: str = "") -> None:
    console, front = new_console(), Front(Wording(results, LONGEST_NAME))
    console.print()
    if verbose:
        say(console, f"{front.byline}.")
        for described in front.trained:
            say(console, text(f"{front.trained_heading}: ", "bold"), described)
        print_everything(console, results)
    else:
        _print_table(console, front)
        for caution in front.cautions:
            # What cannot change the answer is told without its remedy, to leave room on the screen.
            words = str(caution) if caution.may_matter else sentences(caution.what, caution.bearing)
            say(console, text(_LABELS.get(caution.kind, ""), STYLES.get(caution.kind)), words)
    hint = "" if verbose else "Add --verbose for the details."
    if gate and verbose:
        _print_gate(console, gate)
    elif gate:
        say(console, text("Exit status 1: ", "red"), gate.reason)
    if footnote or hint:
        say(console, text(" ".join(filter(None, [footnote, hint])), "dim"))
    for title, said in front.cards:
        _print_card(console, said, title if front.has_titles else None)
    if front.lines and not front.cards:
        console.print()
        _print_lines(console, front)


def print_audit(results: Results, gate: Gate | None = None, verbose: bool = False, is_asked: bool = False) -> None:
    """If the gate `is_asked` for, it is the last word. Otherwise it is shown where it explains an exit status."""
    gate = gate or gate_of(results)
    print_results(results, verbose, gate if (gate.blocks or verbose) and not is_asked else None)
    if is_asked:
        _print_gate(new_console(), gate)


def print_checks(heading: str, checks: Sequence[tuple[str, Judgement]]) -> None:
    table = new_table(["check", "outcome", "finding"])
    for name, judgement in checks:
        said = "\n".join(filter(None, [judgement.evidence, judgement.remedy]))
        table.add_row(name, text(judgement.outcome), text(said))
    new_console().print(text(heading), "", table, sep="\n")


def _print_gate(console: Console, gate: Gate) -> None:
    say(console, f"Gate: {gate.outcome} (exit {gate.blocks:d}). {gate.reason}")


def _print_table(console: Console, front: Front) -> None:
    if front.brief:
        say(console, text(front.brief, "bold"))
    if front.rows:
        hidden = _ON_THE_PAGE_ONLY if batches_differ(front.rows) else (*_ON_THE_PAGE_ONLY, "throughput")
        columns = [column for column in front.columns if column.key not in hidden]
        table = new_table(["Workload"] * front.is_grouped + [column.heading for column in columns])
        for row in front.table.items:
            cells = [text(str(one.cell(row)), "red" if row.is_bad and one.key == "result" else None) for one in columns]
            table.add_row(*[text(row.workload)] * front.is_grouped, *cells)
        console.print(table)
        shown, total = front.table.shown, front.table.total
        notes = [f"These are {shown} of {total:,} rows."] if shown < total else []
        notes += ["Brackets hold 95% intervals."] if front.has_intervals else []
        say(console, text(" ".join([*notes, *front.speed_notes[:1]]), "dim"))
    if front.cards:
        _print_lines(console, front)


def _print_lines(console: Console, front: Front) -> None:
    if front.more_lines:
        say(console, f"The report has {front.more_lines:,} more results like these.")
    for title, said in front.lines:
        say(console, f"{title}: {said.headline}")


def _print_card(console: Console, said: Statement, title: str | None) -> None:
    console.print()
    if said.printed:
        say(console, text("Its last lines of output:", "bold"))
        for line in said.printed.splitlines():
            console.print(text(f"  {line}", "dim"), soft_wrap=True)
    if said.compared:
        say(console, text("What was compared: ", "bold"), said.compared)
    if said.tried:
        say(console, text(f"{TRIED}: ", "bold"), said.tried)
    is_a_fault = said.verdict in ("unfair", "failed", "distrusted")
    is_a_cause = said.why is not None and said.why[0] == WENT_WRONG
    if said.why and not is_a_cause:
        say(console, text(f"{STEPS if said.why[0] == STEPS else WHERE}: ", "bold"), said.why[1])
    more = [*([said.why[1]] if said.why and is_a_cause else []), *said.details]
    answer = text(f"Answer for {title}: " if title else "Answer: ", "bold red" if is_a_fault else "bold green")
    say(console, answer, text(said.headline, "bold"), *(f" {sentence}" for sentence in more))
    if said.advice:
        say(console, text(f"{NEXT}: ", "bold"), said.advice)
    for line in said.code.splitlines() if said.is_code_the_answer else ():
        console.print(text(f"  {line}", "dim" if line.startswith("#") else None), soft_wrap=True)
