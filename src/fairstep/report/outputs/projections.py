"""What `fairstep project` prints."""

from collections.abc import Sequence

from fairstep.analysis.projections import Projection
from fairstep.audit.results import Results
from fairstep.report.answers.advice import to_narrow
from fairstep.report.answers.table import FAILED_A_CHECK
from fairstep.report.answers.wording import Wording
from fairstep.report.formats import capitalised, duration, figure, price, rough_time
from fairstep.report.outputs.console import new_console, new_table, say, text
from fairstep.report.text.projected import amount_of


def print_projections(projections: Sequence[Projection], results: Results) -> None:
    console, wording = new_console(), Wording(results)
    trusted = [p for p in projections if p.measurement not in results.unsound]
    priced = any(projection.cost for projection in projections)
    chores = [f"Of which {name}s" for name in projections[0].chores]
    headings = ["Workload", "Variant", "Amount", "Time", *chores, "Start-up"]
    table = new_table([*headings, "Price an hour", "Cost"] if priced else headings)
    for p in projections:
        m = p.measurement
        cells = [wording.names.workload(m.run, m.log), wording.names.arm(m), amount_of(p)]
        if m in results.unsound:
            table.add_row(*map(text, cells), text(FAILED_A_CHECK, "red"))
        else:
            table.add_row(*map(text, cells + _figures(p, priced)))
    console.print(table)
    say(console, "\n", " ".join(_notes(trusted)))
    doubts = {id(finding): finding for p in projections for finding in wording.lookup.doubts(p.measurement)}
    for caution in wording.cautions.of(list(doubts.values())):
        label = text("Failed: ", "red") if caution.kind == "fail" else text("Warning: ", "yellow")
        say(console, label, " ".join(filter(None, [caution.what, caution.remedy])))
    if trusted and len({(p.measurement.log.case.workload_digest, p.items) for p in projections}) == 1:
        say(console, "\n", text("Answer: ", "bold green"), _answer(trusted, wording))


def _figures(p: Projection, priced: bool) -> list[str]:
    cells = [f"{duration(p.training_s)}{', too rough' if p.is_too_rough else ''}"]
    for name, asked in p.chores.items():
        cells.append(f"{rough_time(p.parts_s[name])}, {'as given' if asked.seconds else 'as measured'}")
    cells.append(rough_time(p.parts_s["startup"]) if p.measurement.capabilities.takes_turns else "unknown")
    cost = [price(p.price_per_hour or 0), str(figure(p.cost))] if p.cost else ["no price", ""]
    return cells + cost if priced else cells


def _notes(projections: Sequence[Projection]) -> list[str]:
    notes = {
        "Brackets hold 95% intervals for a future training on the same machine.": lambda p: p.seconds.low,
        "A time from fewer than three processes has no interval.": lambda p: p.seconds.low is None,
        "The start-up comes on top of the time.": lambda p: p.measurement.capabilities.takes_turns,
        "No evaluation or checkpoint is included.": lambda p: p.measurement.capabilities.takes_turns and not p.chores,
        "An imported log that does not count items is projected in steps.": lambda p: (
            not p.measurement.capabilities.takes_turns
        ),
        "A time that you gave is taken as exact.": lambda p: any(asked.seconds for asked in p.chores.values()),
        "A cost includes the start-up, and is in the currency of its price.": lambda p: p.cost,
    }
    said = [note for note, applies in notes.items() if any(map(applies, projections))]
    if rough := next((p for p in projections if p.is_too_rough), None):
        said.append(f"A time that is marked “too rough” is of no use for planning. {to_narrow(rough)}")
    return said


def _answer(projections: Sequence[Projection], wording: Wording) -> str:
    """An arm that looks quickest is not named for that, since only an audited comparison can rank arms."""
    first, *others = projections
    amount = capitalised(amount_of(first, in_full=True))
    if any(p.is_too_rough for p in projections):
        return f"The step times varied too much to say how long {amount_of(first, in_full=True)} would take."
    if not others:
        name = wording.names.said(first.measurement, located=True)
        return f"{amount} would take {duration(first.training_s)} with {name}."
    ends = sorted((p.training_s for p in projections), key=lambda seconds: seconds.value)
    if duration(ends[0]).value == duration(ends[-1]).value:
        return f"{amount} would take about {duration(ends[0])} with any of the variants."
    return f"{amount} would take from {duration(ends[0])} to {duration(ends[-1])}, depending on the variant."
