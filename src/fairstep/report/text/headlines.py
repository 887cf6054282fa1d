"""The answer in a sentence. Its subject is the candidate, and an unfair comparison's ratio appears nowhere."""

from collections.abc import Sequence

from fairstep.analysis.answers.breakdown import steps_are_alike
from fairstep.analysis.answers.quality import shortfall
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Claim
from fairstep.report.formats import capitalised, change, figure, listing, percent, ratio_figure, rough, step_time
from fairstep.report.text.differences import is_of_commits
from fairstep.report.text.names import Names, verb_of, version_of
from fairstep.report.text.provisos import learned_less, proviso, remarks_on

_LESS_MEMORY, _MORE_MEMORY = 0.8, 1.25
_MOST_NAMED = 4


def of_claim(claim: Claim, names: Names) -> str:
    comparison = claim.comparison
    baseline, candidate = _sides(comparison, names)
    subject = capitalised(candidate) if is_of_commits(comparison) else candidate
    verb, shown = verb_of(comparison.candidate), change(comparison.speedup)
    if claim.verdict == "unfair":
        return f"The comparison of {candidate} with {baseline} is unfair, so Fairstep cannot say which is faster."
    if claim.verdict == "same":
        said = f"It is a tie: {candidate} {verb}s as fast as {baseline}, to within {percent(comparison.margin)}"
    elif claim.verdict == "inconclusive":
        reading = f"It could be anything from {shown.interval}"
        if shown.interval is None:
            reading = f"It reads {shown.value}, but there are too few measurements to say how much of that is chance"
        said = f"Fairstep cannot tell whether {candidate} is faster or slower than {baseline}. {reading}"
    elif is_of_commits(comparison):
        said = f"{subject} makes {_from_and_to(comparison)}"
    else:
        said = f"{subject} {verb}s {_against(comparison, baseline)}"
    return _with_proviso(f"{said}{_memory(comparison) if claim.verdict != 'inconclusive' else ''}.", comparison, names)


def of_ranking(standing: Standing, focus: Claim, wins: Sequence[Claim], names: Names) -> str:
    """For three contenders or more. `wins` has the clear win of each of the fastest that has one."""
    assert standing.leader
    top, count, comparison = [standing.leader, *standing.level], len(standing.contenders), focus.comparison
    field = f"the {count} variants" + ("" if count == len(standing.arms) else " that could be compared fairly")
    baseline, candidate = _sides(comparison, names)
    verb = verb_of(standing.leader)
    if len(top) == count:
        if standing.is_tie:
            said = f"It is a tie: {field} {verb} equally fast, to within {percent(comparison.margin)}."
        else:
            said = f"Fairstep cannot tell which of {field} is the fastest."
        return _with_proviso(said, comparison, names)
    if standing.winner:
        is_candidate = comparison.candidate is standing.winner
        winner, subject = (candidate, "it") if is_candidate else (baseline, candidate)
        gain = f"{subject} {verb}s {_against(comparison, baseline)}{_memory(comparison)}"
        return _with_proviso(f"{winner} is the fastest of {field}: {gain}.", comparison, names)
    how = f"tie as the fastest of {field}" if standing.is_tie else f"are the fastest of {field}, and too close to rank"
    said = f"{names.some(top, _MOST_NAMED)} {how}"
    if len(wins) == len(top) <= _MOST_NAMED and len({win.comparison.baseline for win in wins}) == 1:
        ratios = listing([ratio_figure(win.comparison.speedup).value for win in wins])
        said += f": they {verb} {ratios} as fast as {baseline}"
        return " ".join(filter(None, [f"{said}.", _shared_proviso(wins, standing, names)]))
    return _with_proviso(f"{said}: {candidate} {verb}s {_against(comparison, baseline)}.", comparison, names)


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


def _sides(comparison: Comparison, names: Names) -> list[str]:
    if is_of_commits(comparison) and len(set(map(version_of, comparison.sides))) == 2:
        return list(map(version_of, comparison.sides))
    return list(map(names.located if comparison.is_across else names.arm, comparison.sides))


def _against(comparison: Comparison, baseline: str) -> str:
    shown = change(comparison.speedup)
    interval = f" (95% interval {shown.interval})" if shown.interval else ""
    return f"{shown.value} {'as' if shown.value.endswith('fast') else 'than'} {baseline}{interval}"


def _from_and_to(comparison: Comparison) -> str:
    shown, timings = change(comparison.speedup), [side.timing for side in comparison.sides]
    if steps_are_alike(comparison.sides):
        what, (before, after) = "a step", (step_time(timing.step_ms).value for timing in timings)
    else:
        what, before, after = "the work", *(figure(timing.items_per_s).value for timing in timings)
        after += f" {timings[1].unit} a second"
    return f"{what} {shown.value} (95% interval {shown.interval}), from {before} to {after}"


def _memory(comparison: Comparison) -> str:
    ratio = comparison.memory_ratio
    if ratio is None or _LESS_MEMORY < ratio < _MORE_MEMORY:
        return ""
    memory = "GPU memory" if comparison.candidate.execution.ready.device else "memory"
    return f", in {ratio:.0%} of the {memory}" if ratio < 1 else f", and needs {rough(ratio)}× the {memory}"


def _with_proviso(sentence: str, comparison: Comparison, names: Names) -> str:
    return " ".join(filter(None, [sentence, proviso(comparison, names)]))


def _shared_proviso(wins: Sequence[Claim], standing: Standing, names: Names) -> str:
    """In brief, since the details have each one's own."""
    lacks = filter(None, (shortfall(win.comparison.candidate, standing.contenders) for win in wins))
    if parts := [learned_less(lack, names) for lack in lacks]:
        return f"But {'; and '.join(parts)}."
    other = [win.comparison.candidate for win in wins if "different work" in remarks_on(win)]
    if len(other) == len(wins):
        return f"But they do different work from {names.arm(wins[0].comparison.baseline)}."
    return next(filter(None, (proviso(win.comparison, names) for win in wins)), "")
