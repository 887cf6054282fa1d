"""The answer's table, which the first page, summary.md and the terminal each lay out in their own way."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fairstep.analysis.answers.breakdown import steps_are_alike
from fairstep.analysis.answers.quality import shortfall, shown_metrics
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.results import Claim, TargetClaim
from fairstep.report.answers.advice import to_narrow
from fairstep.report.answers.headlines import fate
from fairstep.report.answers.wording import Wording
from fairstep.report.formats import (
    Figure,
    clipped,
    counted,
    duration,
    figure,
    isolated,
    listing,
    metric,
    percent,
    price,
    rough_time,
    size,
    small_change,
    step_time,
    verdict_word,
)
from fairstep.report.text.names import timed_thing
from fairstep.report.text.projected import amount_of, counts_items
from fairstep.report.text.provisos import how_it_learned, remarks_on
from fairstep.report.text.targets import change_of
from fairstep.report.text.trained import evidence_sentence
from fairstep.stats.groups import grouped

FAILED_A_CHECK = "failed a check"
_USUAL_STATES = ("faster", "slower", "same", "inconclusive", "baseline", "measured", "skipped")
_MOST_METRICS, _LONGEST_METRIC, _MOST_PRICES = 2, 24, 3


@dataclass(frozen=True)
class Row:
    workload: str
    measurement: Measurement | None
    """None where the rows are each workload's fastest, and no arm can be called that."""
    state: str
    """The verdict of its claim, or else what became of it."""
    claim: Claim | None = None
    remarks: tuple[str, ...] = ()
    projection: Projection | None = None
    has_failures: bool = False
    """Whether an arm of its workload did not run, where that arm has no row of its own."""

    @property
    def is_bad(self) -> bool:
        return self.state not in _USUAL_STATES or FAILED_A_CHECK in self.remarks or self.has_failures


@dataclass(frozen=True)
class Cell:
    text: str = ""
    interval: str | None = None
    remarks: tuple[str, ...] = ()
    sort: float | None = None
    unit: str | None = None

    def __str__(self) -> str:
        text = " ".join(filter(None, [self.text, self.unit]))
        return ", ".join(filter(None, [str(Figure(text, self.interval)), *self.remarks]))


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    width: float
    """Its share of a page."""
    cell: Callable[[Row], Cell]

    @property
    def is_number(self) -> bool:
        return self.key not in ("workload", "arm", "result")


def arm_rows(title: str, standing: Standing, wording: Wording) -> list[Row]:
    """Fastest first. An arm with no fair comparison has no rank, and comes last."""
    ranked = dict.fromkeys([*filter(None, [standing.leader]), *standing.contenders, *standing.arms, *standing.unfit])
    baselines = {comparison.baseline for comparison in standing.verdicts}
    rows, contenders = [], set(standing.contenders)

    def is_shown(claim: Claim) -> bool:
        return claim.comparison in standing.verdicts or not claim.comparison.has_a_side_for_a_tuning

    for m in ranked:
        own = sorted(
            (claim for claim in wording.lookup.as_candidate[m] if is_shown(claim)),
            key=lambda claim: bool(claim.comparison.beaten),
        )
        fair = [claim for claim in own if claim.verdict != "unfair"] if m in contenders else []
        claim = next((claim for claim in fair if claim.comparison is standing.deciding), next(iter(fair or own), None))
        remarks = [f"unfair against {counted(len(own) - len(fair), 'other')}"] if 0 < len(fair) < len(own) else []
        remarks = [*_quality(m, standing), *remarks]
        rows.append(_row(title, m, claim, wording, remarks, "baseline" if m in baselines else "measured"))
    return rows


def leader_row(title: str, standing: Standing, wording: Wording) -> Row:
    unfair = [one.candidate for one, verdict in standing.verdicts.items() if verdict == "unfair"]
    failed = grouped(standing.failed, fate)
    remarks = [f"{wording.names.some(arms, 2)} {what}" for what, arms in failed.items()]
    if standing.leader:
        assert standing.deciding
        claim = wording.lookup.claims[standing.focus if standing.leader in standing.focus.sides else standing.deciding]
        remarks += _quality(standing.leader, standing)
        remarks += [f"unfair for {wording.names.some(unfair, 2)}"] if unfair else []
        if level := [m for m in standing.level if m not in claim.comparison.sides]:
            remarks.append(f"{'ties with' if standing.is_tie else 'too close to'} {wording.names.some(level, 2)}")
        return replace(_row(title, standing.leader, claim, wording, remarks), has_failures=bool(failed))
    if standing.verdicts:
        return Row(title, None, "unfair", remarks=tuple(remarks))
    if alone := next((m for m in standing.arms if m.ok), None):
        return replace(_row(title, alone, None, wording, remarks), has_failures=bool(failed))
    return Row(title, None, next(iter(failed), "skipped"))


def columns_of(rows: Sequence[Row], by_arm: bool, wording: Wording) -> list[Column]:
    """Only those that say something."""
    names = wording.names
    ran = [row.measurement for row in rows if row.measurement and row.measurement.ok]
    baselines = {names.arm(row.claim.comparison.baseline) for row in rows if row.claim}
    only = baselines.pop() if by_arm and len(baselines) == 1 else None
    projected = [row.projection for row in rows if row.projection]
    one_amount = len({amount_of(projection, in_full=True) for projection in projected}) == 1
    metrics = list(dict.fromkeys(name for m in ran for name in shown_metrics(m)))[:_MOST_METRICS]
    columns = [
        Column("arm", "Variant" if by_arm else "Fastest", 19, lambda row: _name(row, wording)),
        Column("step", timed_thing(ran).capitalize(), 11.5, _of_arm(_step)),
        Column("throughput", "Throughput", 15.5, _of_arm(_throughput)),
        Column("result", f"Against {only}" if only else "Result", 24, lambda row: _result(row, bool(only), wording)),
        *(Column("quality", clipped(isolated(name), _LONGEST_METRIC), 12, _of_arm(_metric(name))) for name in metrics),
        Column("memory", "Peak memory", 12.5, _of_arm(_memory)),
    ]
    if not by_arm:
        columns.insert(0, Column("workload", "Workload", 22, lambda row: Cell(row.workload)))
    heading = "One epoch" if all(projection.is_epoch for projection in projected) else "Projected time"
    columns.append(Column("projection", heading, 17, lambda row: _projection(row.projection, one_amount)))
    columns.append(Column("cost", "Cost", 11, lambda row: _cost(row.projection)))
    return [column for column in columns if any(str(column.cell(row)) not in ("", "measured") for row in rows)]


def batches_differ(rows: Sequence[Row]) -> bool:
    ran = [row.measurement for row in rows if row.measurement and row.measurement.ok]
    return bool(ran) and not steps_are_alike(ran)


def speed_notes(rows: Sequence[Row]) -> list[str]:
    ran = [row.measurement for row in rows if row.measurement and row.measurement.ok]
    notes = [evidence_sentence(ran)] if ran else []
    fair = [row.claim.comparison for row in rows if row.claim and row.state != "unfair"]
    if any(one.design == "whole-trials" for one in fair):
        is_asked = all(one.candidate.log.case.whole_trials for one in fair)
        who = "The variants" if is_asked else "The variants do not fit in memory together, so they"
        notes[0] += f" {who} ran one after the other, which is less precise than alternating every few steps."
    elif fair and all(one.paired and _is_tighter_than_its_times(one) for one in fair):
        notes.append("The variants alternated every few steps, so their ratio is more precise than their times.")
    if margins := {row.claim.comparison.margin for row in rows if row.claim and row.state == "same"}:
        notes.append(f"A tie is a difference of under {' or '.join(map(percent, sorted(margins)))}.")
    return notes


def projection_notes(rows: Sequence[Row], wording: Wording) -> list[str]:
    projected, notes = [row.projection for row in rows if row.projection], []
    if len(amounts := {amount_of(projection, in_full=True) for projection in projected}) == 1:
        is_plain_epoch = projected[0].is_epoch and not projected[0].chores
        opening = "An epoch is" if is_plain_epoch else "The projected time is for"
        notes.append(f"{opening} {amount_of(projected[0]) if is_plain_epoch else amounts.pop()}.")
    if any(projection.training_s.low for projection in projected):
        notes.append("A time for so many steps is extrapolated, with room for the machine's speed to drift.")
    if rough := [projection for projection in projected if projection.is_too_rough]:
        worst = max(rough, key=lambda projection: projection.training_s.error or 0)
        remedy = "" if len(rows) == 1 else f" {to_narrow(worst)}"  # The answer for one arm has said it.
        notes.append(f"A time that is marked “too rough” is of no use for planning.{remedy}")
    prices = {
        wording.names.host(p.measurement.run): p.price_per_hour for p in projected if p.price_per_hour is not None
    }
    if prices:
        each = listing([f"{price(per_hour)} an hour for the {host}" for host, per_hour in prices.items()])
        listed = f": {each}" if len(prices) <= _MOST_PRICES else ""
        notes.append(f"The cost is for that time and the start-up, at the price given for the whole machine{listed}.")
    if any(_leaves_a_gpu_idle(projection.measurement) for projection in projected if projection.cost):
        notes.append("So a variant on the CPU also pays for the GPU that it leaves idle.")
    return notes


def _quality(m: Measurement, standing: Standing) -> list[str]:
    lack = shortfall(m, standing.contenders) if m.ok else None
    return [how_it_learned(lack)] if lack and (lack.is_clear or m is not standing.root) else []


def _is_tighter_than_its_times(comparison: Comparison) -> bool:
    return (comparison.speedup.error or math.inf) < min(side.timing.step_ms.error or 0 for side in comparison.sides)


def _leaves_a_gpu_idle(m: Measurement) -> bool:
    return m.arm.device == "cpu" and m.capabilities.takes_turns and bool(m.execution.host.gpus)


def _row(
    title: str, m: Measurement, claim: Claim | None, wording: Wording, remarks: list[str], otherwise: str = "measured"
) -> Row:
    if not m.ok:
        return Row(title, m, fate(m))
    is_trusted = m not in wording.results.unsound
    state = claim.verdict if claim else otherwise
    remarks = [*(remarks_on(claim) if claim else ()), *remarks]
    if not is_trusted and state == "measured":
        state = FAILED_A_CHECK
    elif not is_trusted:
        remarks.append(FAILED_A_CHECK)
    return Row(title, m, state, claim, tuple(remarks), wording.lookup.main_projection(m) if is_trusted else None)


def _name(row: Row, wording: Wording) -> Cell:
    return Cell(wording.names.arm(row.measurement) if row.measurement else "none")


def _result(row: Row, has_one_baseline: bool, wording: Wording) -> Cell:
    if row.claim is None:
        return Cell(row.state, remarks=row.remarks)
    comparison, state = row.claim.comparison, row.state
    shown = change_of(row.claim)
    is_candidate, rival = comparison.candidate is row.measurement, ""
    if row.measurement and not has_one_baseline:
        rival = wording.names.arm(comparison.rival_of(row.measurement))
    if state == "unfair":
        return Cell(f"unfair against {rival}" if rival else state, remarks=row.remarks)
    if state in ("faster", "slower"):
        text = f"{shown.value} {'as' if state == 'faster' else 'than'} {rival}" if rival else shown.value
        cell = Cell(text if is_candidate else f"{rival} is {shown.value}", shown.interval)
    else:
        word = (
            f"{verdict_word(state)} {'with' if state == 'same' else 'against'} {rival}"
            if rival
            else verdict_word(state)
        )
        interval = shown.interval if isinstance(row.claim, TargetClaim) else small_change(comparison.speedup).interval
        reach = interval or f"reads {shown.value}, with no interval"
        reach = "with no interval" if shown.value == "not known" and not interval else reach
        cell = Cell(word, reach if is_candidate else f"{rival} is {reach}" if shown.interval else None)
    return replace(cell, remarks=row.remarks, sort=row.claim.speedup.value)


def _of_arm(cell: Callable[[Measurement], Cell]) -> Callable[[Row], Cell]:
    return lambda row: cell(row.measurement) if row.measurement and row.measurement.ok else Cell()


def _step(m: Measurement) -> Cell:
    shown = step_time(m.timing.step_ms)
    return Cell(shown.value, shown.interval, sort=m.timing.step_ms.value)


def _throughput(m: Measurement) -> Cell:
    rate = m.timing.items_per_s
    return Cell(figure(rate).value, sort=rate.value, unit=f"{isolated(m.timing.unit)}/s") if counts_items(m) else Cell()


def _metric(name: str) -> Callable[[Measurement], Cell]:
    return lambda m: Cell(metric(m.metrics[name]), sort=m.metrics[name]) if name in m.metrics else Cell()


def _memory(m: Measurement) -> Cell:
    if not m.capabilities.takes_turns:
        return Cell()
    unit = "of RAM" if any(other.arm.device != "cpu" for other in m.fellows) else None
    if on_gpu := m.execution.device_peak_bytes:
        return Cell(size(on_gpu), sort=on_gpu, unit="on the GPU")
    return Cell(size(peak), sort=peak, unit=unit) if (peak := m.execution.peak_memory_bytes) else Cell()


def _projection(projection: Projection | None, one_amount: bool) -> Cell:
    if projection is None:
        return Cell()
    shown, startup_s = duration(projection.training_s), projection.parts_s["startup"]
    remarks = [
        "too rough" if projection.is_too_rough else "",
        "" if one_amount else f"for {amount_of(projection, in_full=True)}",
        f"plus {rough_time(startup_s)} start-up" if startup_s else "",
    ]
    return Cell(shown.value, shown.interval, tuple(filter(None, remarks)), projection.training_s.value)


def _cost(projection: Projection | None) -> Cell:
    if projection is None or projection.cost is None:
        return Cell()
    shown = figure(projection.cost)
    return Cell(shown.value, shown.interval, sort=projection.cost.value)
