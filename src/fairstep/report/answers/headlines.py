"""The answer in a sentence. Its subject is the candidate, and an unfair comparison's ratio appears nowhere."""

from collections.abc import Sequence

from fairstep.analysis.answers.breakdown import steps_are_alike
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim
from fairstep.report.formats import capitalised, change, figure, listing, percent, ratio_figure, rough, step_time
from fairstep.report.text.differences import is_of_commits
from fairstep.report.text.names import Names, verb_of, version_of
from fairstep.stats.intervals import Bounds

_LESS_MEMORY, _MORE_MEMORY = 0.8, 1.25
_MOST_NAMED = 4


def of_claim(claim: Claim, names: Names) -> str:
    """It is not to be given without its proviso."""
    comparison = claim.comparison
    baseline, candidate = _sides(comparison, names)
    subject = capitalised(candidate) if is_of_commits(comparison) else candidate
    verb, shown = verb_of(comparison.candidate), change(comparison.speedup)
    if claim.verdict == "unfair":
        return f"The comparison of {candidate} with {baseline} is unfair, so Fairstep cannot say which is faster."
    if claim.verdict == "same":
        said = f"It is a tie: {candidate} differs from {baseline} in speed by less than {percent(comparison.margin)}"
    elif claim.verdict == "inconclusive":
        reading = f"It could be anything from {shown.interval}"
        if shown.interval is None:
            reading = f"It reads {shown.value}, but there are too few measurements to say how much of that is chance"
        opening = "The machine was too busy to tell" if claim.busy else "Fairstep cannot tell"
        said = f"{opening} whether {candidate} is faster or slower than {baseline}. {reading}"
    elif is_of_commits(comparison):
        said = f"{subject} makes {_from_and_to(comparison, baseline)}"
    else:
        said = f"{subject} {verb}s {_against(comparison, baseline)}"
    memory = "" if claim.verdict == "inconclusive" else _memory(comparison, is_tie=claim.verdict == "same")
    return f"{said}{memory}."


def of_ranking(standing: Standing, names: Names) -> tuple[str, list[Comparison]]:
    """For three contenders or more. Also the comparisons that it rests on, which its proviso must cover."""
    top, focus, field = standing.top, standing.focus, _field(standing, names)
    baseline, candidate = _sides(focus, names)
    verb = verb_of(top[0])
    if len(top) == len(standing.contenders):
        among = [one for one, verdict in standing.verdicts.items() if one.candidate in top and verdict != "unfair"]
        if standing.is_tie:
            return f"It is a tie: {field} differ in speed by less than {percent(focus.margin)}.", among
        is_too_busy = any(isinstance(one.speedup, Bounds) for one in among)
        opening = "The machine was too busy to tell" if is_too_busy else "Fairstep cannot tell"
        return f"{opening} which of {field} is the fastest.", among
    if standing.winner:
        winner, subject = (candidate, "it") if focus.candidate is standing.winner else (baseline, candidate)
        gain = f"{subject} {verb}s {_against(focus, baseline)}{_memory(focus)}"
        return f"{winner} is the fastest of {field}: {gain}.", [focus]
    wins = list(filter(None, map(standing.win_of, top)))
    if focus in wins and len(wins) < len(top) and not standing.is_tie:
        rivals = names.some([m for m in top if m is not focus.candidate])
        gain = f"{candidate} {verb}s {_against(focus, baseline)}{_memory(focus)}"
        return f"{gain}. Fairstep cannot tell whether it is also faster than {rivals}.", [focus]
    said = f"{names.some(top)} tie as the fastest of {field}"
    is_too_busy = not standing.is_tie and any(m.timing.is_under_load for m in top)
    if is_too_busy:
        said = f"The machine was too busy to tell which of {names.some(top)} is the fastest of {field}"
    elif len(top) > _MOST_NAMED:
        said = f"{len(top)} of {field} {'tie as the fastest' if standing.is_tie else 'are too close to rank'}"
    elif not standing.is_tie:
        said = f"{names.some(top)} are the fastest of {field}, and too close to rank"
    if not is_too_busy and len(wins) == len(top) <= _MOST_NAMED and len({win.baseline for win in wins}) == 1:
        ratios = listing([ratio_figure(win.speedup).value for win in wins])
        return f"{said}: they {verb} {ratios} as fast as {baseline}.", wins
    return f"{said}. {candidate} {verb}s {_against(focus, baseline)}.", list(dict.fromkeys([focus, *wins]))


def of_failure(failed: Sequence[Measurement], has_rivals: bool, is_a_commit: bool, names: Names) -> str:
    first = failed[0]
    alike = [m for m in failed if fate(m) == fate(first)]
    subject = capitalised(listing(list(map(version_of, alike)))) if is_a_commit else names.some(alike)
    return f"{subject} {fate(first)}, so {'nothing could be compared' if has_rivals else 'there is no result'}."


def fate(m: Measurement) -> str:
    """Of an arm that has no times."""
    if m.record.status == "skipped":
        return "ran out of memory"
    recorded = m.log.attempt.arms if m.log.attempt else []
    return "crashed" if m.record in recorded else "left no usable record"


def _field(standing: Standing, names: Names) -> str:
    """The arms that are ranked, in words that do not claim more."""
    count, ranked = len(standing.contenders), set(standing.contenders)
    left = [m for m in standing.arms if m.ok and m not in ranked]
    unfair = {side for one, verdict in standing.verdicts.items() if verdict == "unfair" for side in one.sides}
    if not left:
        return f"the {count} variants" + (" that ran" if standing.failed else "")
    if unfair.issuperset(left):
        return f"the {count} variants that could be compared fairly"
    return names.some(standing.contenders) if count <= _MOST_NAMED else f"{count} variants that were compared together"


def _sides(comparison: Comparison, names: Names) -> list[str]:
    if is_of_commits(comparison) and len(set(map(version_of, comparison.sides))) == 2:
        return list(map(version_of, comparison.sides))
    return [names.said(side, located=comparison.is_across) for side in comparison.sides]


def _against(comparison: Comparison, baseline: str) -> str:
    shown = change(comparison.speedup)
    interval = f" (95% interval {shown.interval})" if shown.interval else ""
    return f"{shown.value} {'as' if shown.value.endswith('fast') else 'than'} {baseline}{interval}"


def _from_and_to(comparison: Comparison, baseline: str) -> str:
    timings = [side.timing for side in comparison.sides]
    if isinstance(comparison.speedup, Bounds):  # The two times include the load.
        return f"{'a step' if steps_are_alike(comparison.sides) else 'the same work'} {_against(comparison, baseline)}"
    if steps_are_alike(comparison.sides):
        what, (before, after) = "a step", (step_time(timing.step_ms).value for timing in timings)
    else:
        what, before, after = "the same work", *(figure(timing.items_per_s).value for timing in timings)
        after += f" {timings[1].unit} a second"
    return f"{what} {_against(comparison, baseline)}, from {before} to {after}"


def _memory(comparison: Comparison, is_tie: bool = False) -> str:
    ratio = comparison.memory_ratio
    if ratio is None or _LESS_MEMORY < ratio < _MORE_MEMORY:
        return ""
    memory = "GPU memory" if comparison.candidate.execution.ready.device else "memory"
    if ratio > 1:
        return f", and needs {rough(ratio)}× the {memory}"
    return f", {'and needs' if is_tie else 'in'} {ratio:.0%} of the {memory}"
