"""What there is to say of scripts besides their ratio: their ranks, their evaluations and their checkpoints."""

from collections.abc import Sequence

from fairstep.analysis.chores import OwnChore, own_chores, steps_seen
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.report.formats import clauses, counted, listing
from fairstep.report.text.names import Names
from fairstep.report.text.reasons import rough_ms

_LAST_LINES, _LONGEST_LINE = 8, 200


def scaling(comparison: Comparison, names: Names) -> list[str]:
    if (efficiency := comparison.scaling_efficiency) is None:
        return []
    few, many = sorted(comparison.sides, key=lambda side: side.execution.ready.ranks)
    ranks = [counted(side.execution.ready.ranks, "rank") for side in (few, many)]
    interval = f" ({efficiency.low:.0%} to {efficiency.high:.0%})" if efficiency.low and efficiency.high else ""
    said = f"From {ranks[0]} to {ranks[1]}, the scaling efficiency is {efficiency.value:.0%}{interval}"
    if many.arm.device == "cpu" and many.execution.threads <= few.execution.threads:
        said += f", but the {ranks[1]} had no more cores between them than the {ranks[0]}"
    if (waiting := many.execution.step_shares.get("waiting")) is None:
        return [f"{said}.", "Fairstep could not see how long the ranks wait for each other."]
    return [f"{said}.", f"Each rank of {names.said(many)} spends {waiting:.0%} of a step waiting for the others."]


def chores_apart(arms: Sequence[Measurement], names: Names) -> list[str]:
    """Nothing if none of them evaluated or saved."""
    chores = {m: own_chores(m) for m in arms}
    added = {m: sum(chore.share for chore in own) for m, own in chores.items()}
    if not any(added.values()):
        return []
    kinds = listing(list(dict.fromkeys(f"{chore.name}s" for own in chores.values() for chore in own)))
    each = [
        f"{share:.0%} for {names.said(m)}" if share else f"none was seen in {names.said(m)}"
        for m, share in added.items()
    ]
    ordered = sorted(each, key=lambda words: words.startswith("none"))
    return [f"The times leave out {kinds}, which add {clauses(ordered)}."]


def chores_in_projection(m: Measurement) -> list[str]:
    if not m.capabilities.own_loop:
        return []
    if not (chores := own_chores(m)):
        return [
            f"No evaluation or checkpoint came between the {steps_seen(m):,} steps that were seen, so none is added."
        ]
    return [f"In its first {steps_seen(m):,} steps, it made {listing(list(map(_chore, chores)))}."]


def last_lines(m: Measurement) -> str:
    """Of what a script printed before it failed."""
    lines = (m.record.traceback or "").strip().splitlines() if m.capabilities.own_loop else []
    return "\n".join(line[:_LONGEST_LINE] for line in lines[-_LAST_LINES:])


def _chore(chore: OwnChore) -> str:
    article = "an" if chore.name == "evaluation" else "a"
    return f"{article} {chore.name} of {rough_ms(1000 * chore.seconds)} every {chore.every_steps:,.0f} steps"
