"""Why one side is faster: where the milliseconds went, as a sentence and as the bars of a chart."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairstep.analysis.answers.breakdown import common_items, deciding_parts, parts_ms
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.report.formats import capitalised, clauses, isolated, listing, rough, step_time
from fairstep.report.text.differences import is_of_commits
from fairstep.report.text.names import Names

PARTS = {
    "data": "loading the data",
    "forward": "the forward pass",
    "backward": "the backward pass",
    "optimizer": "the optimizer",
    "update": "the workload's own step function",
    "waiting": "waiting for the other ranks",
    "other": "the time between the parts",
}
_MOST_BARS, _LEAST_SHARE = 6, 0.003
_ABOUT = 0.025


@dataclass(frozen=True)
class Bar:
    measurement: Measurement
    parts: list[tuple[str, float, str]]
    """Each with its share of the longest bar, and its time."""
    total: str


@dataclass(frozen=True)
class Chart:
    heading: str
    bars: list[Bar]

    @property
    def parts(self) -> list[str]:
        drawn = {part for bar in self.bars for part, _, _ in bar.parts}
        return [part for part in PARTS if part in drawn]


def why(comparison: Comparison, names: Names) -> str:
    if not (parts := deciding_parts(comparison)):
        return "Fairstep cannot say, because it has no matching breakdown of the two sides' steps."
    baseline, candidate = map(names.said, comparison.sides)
    (first, (theirs, ours)), *rest = ((PARTS.get(part, part), times) for part, times in parts.items())
    if is_of_commits(comparison):
        said = [f"{first} goes from {rough_ms(theirs)} to {rough_ms(ours)}"]
        said += [f"{part} from {rough_ms(other)} to {rough_ms(own)}" for part, (other, own) in rest]
    else:
        said = [f"{first} takes {rough_ms(ours)} for {candidate} against {rough_ms(theirs)} for {baseline}"]
        said += [f"{part} takes {rough_ms(own)} against {rough_ms(other)}" for part, (other, own) in rest]
    listed = clauses(said)
    if items := common_items(comparison.sides):
        return f"For every {amount(items)} {comparison.baseline.timing.unit}, {listed}."
    return f"{capitalised(listed)}."


def largest_part(arms: Sequence[Measurement], names: Names) -> str | None:
    """Where there is no difference to explain."""
    shares = {m: m.execution.step_shares for m in arms if parts_ms(m)}
    tops = {m: max(own, key=own.__getitem__) for m, own in shares.items()}
    if not tops:
        return None
    if len(parts := set(tops.values())) > 1 or len(tops) < len(arms):
        each = [f"{PARTS.get(top, top)} for {names.said(m)} ({shares[m][top]:.0%})" for m, top in tops.items()]
        return f"The largest part of a step is {listing(each)}."
    part = parts.pop()
    share = sum(own[part] for own in shares.values()) / len(shares)
    if any(abs(own[part] - share) > _ABOUT for own in shares.values()):
        each = [f"{own[part]:.0%} for {names.said(m)}" for m, own in shares.items()]
        return f"The largest part of a step is {PARTS.get(part, part)}: {listing(each)}."
    where = " on both sides" if len(arms) == 2 else ""
    return f"The largest part of a step{where} is {PARTS.get(part, part)}, with about {share:.0%} of the time."


def one_part(part: str, arms: Sequence[Measurement], names: Names) -> str | None:
    if not all(part in parts_ms(m) for m in arms):
        return None
    times = [f"{rough_ms(parts_ms(m)[part])} for {names.said(m)}" for m in arms]
    return f"{capitalised(PARTS[part])} takes {listing(times)}."


def chart_of(title: str, standing: Standing, is_one_of_many: bool) -> Chart | None:
    """It would show an unfair ratio, so only the arms that compare fairly are in it."""
    ran = [m for m in standing.arms if m.ok]
    contenders = standing.contenders or (ran if len(standing.arms) == 1 and not standing.unfit else [])
    baselines = [one.baseline for one in standing.verdicts if one.baseline in contenders][:1]
    arms = [m for m in dict.fromkeys([*baselines, *contenders]) if parts_ms(m)][:_MOST_BARS]
    if len(arms) < min(2, len(contenders)) or not arms:
        return None
    items = common_items(arms)
    times = {m: parts_ms(m, items) for m in contenders if m in arms}
    longest_ms = max(sum(own.values()) for own in times.values())
    bars = []
    for m, own in times.items():
        shown = [part for part in PARTS if own.get(part, 0) >= _LEAST_SHARE * longest_ms]
        total = rough_ms(sum(own.values())) if items else step_time(m.timing.step_ms).value
        bars.append(Bar(m, [(part, own[part] / longest_ms, rough_ms(own[part])) for part in shown], total))
    of = f"for {amount(items)} {isolated(arms[0].timing.unit)}" if items else "of a step"
    return Chart(f"Where the time {of} goes{f', in {title}' if is_one_of_many else ''}", bars)


def rough_ms(ms: float) -> str:
    if ms >= 1000:
        return f"{ms / 1000:,.1f} s"
    return f"{rough(ms)} ms" if ms < 1 else f"{ms:.{1 if ms < 10 else 0}f} ms"


def amount(items: float) -> str:
    return f"{items:,.0f}" if items >= 10 else rough(items)
