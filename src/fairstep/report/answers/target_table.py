"""The answer's table where a workload has a target."""

from collections.abc import Callable, Sequence

from fairstep.analysis.answers.finishes import Finish
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.searches.times import TimeToTarget
from fairstep.report.answers.headlines import fate
from fairstep.report.answers.table import FAILED_A_CHECK, Cell, Column, Row
from fairstep.report.answers.wording import Wording
from fairstep.report.formats import aim_of, listing
from fairstep.report.text.targets import steps_figure, time_figure

_KEPT = ("arm", "step", "result")


def target_rows(title: str, finish: Finish, wording: Wording) -> list[Row]:
    """The first to arrive comes first."""

    def row(m: Measurement) -> Row:
        own = [wording.lookup.leading[one] for one in finish.verdicts if one.candidate is m]
        claim = next((claim for claim in own if claim.verdict != "unfair"), next(iter(own), None))
        is_a_baseline = any(one.baseline is m for one in finish.verdicts)
        has_failed = any(not finding.is_beside_the_target for finding in wording.lookup.failures(m))
        state = (
            claim.verdict if claim else "baseline" if is_a_baseline else "measured" if m.to_target else "not trained"
        )
        return Row(title, m, state, claim, (FAILED_A_CHECK,) * has_failed)

    arms = dict.fromkeys(
        [*finish.contenders, *finish.arms, *(m for m in finish.standing.arms if m.ok and not m.arm.added_for)]
    )
    return [*map(row, arms), *(Row(title, m, fate(m)) for m in finish.standing.failed)]


def with_target_columns(columns: Sequence[Column]) -> list[Column]:
    """In place of all but the names, the step and the result."""
    name, *rest = (column for column in columns if column.key in _KEPT)
    return [
        name,
        Column("target", "Time to target", 14, _of_time(_seconds)),
        *(column for column in rest if column.key == "result"),
        Column("steps", "Steps needed", 13, _of_time(_steps)),
        *(column for column in rest if column.key == "step"),
        Column("reached", "Reached by", 12, _of_time(_reached)),
    ]


def target_note(finishes: Sequence[Finish]) -> str:
    aims = list(dict.fromkeys(aim_of(finish.target) for finish in finishes))
    target = f"The target is met once {listing(aims)}. " if len(aims) == 1 else ""
    return f"{target}Times and steps are medians over the seeds, and leave out evaluations and the start-up."


def _of_time(cell: Callable[[TimeToTarget], Cell]) -> Callable[[Row], Cell]:
    return lambda row: cell(row.measurement.to_target) if row.measurement and row.measurement.to_target else Cell()


def _seconds(time: TimeToTarget) -> Cell:
    shown = time_figure(time.seconds)
    return Cell(shown.value, shown.interval, sort=time.seconds.value)


def _steps(time: TimeToTarget) -> Cell:
    shown = steps_figure(time.steps)
    return Cell(shown.value, shown.interval, sort=time.steps.value)


def _reached(time: TimeToTarget) -> Cell:
    return Cell(f"{time.reached} of {len(time.arrivals)}", sort=time.reached / len(time.arrivals), unit="seeds")
