"""The answer for a workload that has a target."""

from dataclasses import replace

from fairstep.analysis.answers.finishes import Finish
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import TargetClaim
from fairstep.report.answers.advice import MEND, RUN_ON, to_decide_the_race, to_train_longer
from fairstep.report.answers.headlines import fate
from fairstep.report.answers.wording import MOST_REASONS, STEPS, Statement, Wording
from fairstep.report.formats import counted, listing, percent, rough_time, sentences, step_time
from fairstep.report.text.differences import choices, differences
from fairstep.report.text.grids import settings_that_matter
from fairstep.report.text.names import Names
from fairstep.report.text.targets import (
    at_easier_targets,
    by_own_clocks,
    goal,
    how_it_was_tuned,
    misses,
    open_change,
    steps_and_their_time,
    time_figure,
)
from fairstep.stats.groups import grouped

_MOST_MISSES = 3


def of_finish(finish: Finish, wording: Wording) -> Statement:
    names = wording.names
    if not finish.arms:
        headline = f"No variant has trained yet, so Fairstep cannot say how long it takes to get {goal(finish.target)}."
        return Statement("inconclusive", headline, advice=RUN_ON)
    if finish.leader:
        said = _of_a_race(finish, wording)
    elif finish.verdicts and not finish.contenders:
        claim = wording.lookup.leading[next(iter(finish.verdicts))]
        baseline, candidate = map(names.said, claim.comparison.sides)
        headline = f"The comparison of {candidate} with {baseline} is unfair, so Fairstep cannot say which is faster."
        said = wording.objecting("unfair", headline, claim.objections)
        return replace(said, compared=differences(claim.comparison, names.said))
    else:
        said = _of_none(finish) if finish.verdicts else _of_one(finish, wording)
    missed = [text for m in finish.arms if m.to_target and (text := misses(names.said(m), m.to_target))]
    details = [
        *missed[:_MOST_MISSES],
        *([f"The table has {len(missed) - _MOST_MISSES} more that missed it."] if missed[_MOST_MISSES:] else []),
        *said.details,
        *settings_that_matter(finish.arms, wording.lookup),
        *_unranked(finish, names),
        *(f"{names.some(arms)} {what}." for what, arms in grouped(finish.standing.failed, fate).items()),
    ]
    return replace(said, details=details, compared=sentences(said.compared, *how_it_was_tuned(finish.arms, names)))


def _unranked(finish: Finish, names: Names) -> list[str]:
    """Sentences for the arms that the headline says nothing of."""
    left = grouped((m for m in finish.arms if m not in (finish.contenders or finish.arms[:1])), finish.is_unfair_for)
    said = {
        True: "{} could not be compared fairly.",
        False: "This leaves out {}, because the suite file asks for no such comparison. The table has the times.",
    }
    return [said[is_unfair].format(names.some(arms)) for is_unfair, arms in left.items()]


def _of_a_race(finish: Finish, wording: Wording) -> Statement:
    names, leader, claim = wording.names, finish.leader, wording.lookup.leading[finish.focus]
    assert leader
    assert isinstance(claim, TargetClaim)
    comparison, race = claim.comparison, claim.race
    undecided = next((one for one, verdict in finish.level.items() if verdict == "inconclusive"), None)
    subject = names.said(comparison.candidate)
    waived = wording.cautions.of(claim.waived)[:MOST_REASONS]
    details = [
        by_own_clocks(race, subject),
        _longer_start(comparison, leader, names),
        None if claim.verdict == "inconclusive" else at_easier_targets(race, subject),
    ]
    why = steps_and_their_time(leader, comparison.rival_of(leader), names)
    return Statement(
        verdict="inconclusive" if undecided else "same" if finish.level else claim.verdict,
        headline=_headline(finish, claim, undecided, names),
        details=[*filter(None, details), *(caution.what for caution in waived)],
        compared=differences(comparison, names.said),
        why=(STEPS, why) if why else None,
        advice=to_decide_the_race(undecided, wording.lookup) if undecided else _advice(finish, names),
        told=[finding for caution in waived for finding in caution.findings],
    )


def _headline(finish: Finish, claim: TargetClaim, undecided: Comparison | None, names: Names) -> str:
    assert finish.leader
    aim, top = goal(finish.target), [finish.leader, *(one.baseline for one in finish.level)]
    baseline, candidate = map(names.said, claim.comparison.sides)
    shown = open_change(claim.race.speedup)
    interval = f" (95% interval {shown.interval})" if shown.interval else ""
    against = f"{shown.value} {'as' if claim.verdict == 'faster' else 'than'} {baseline}{interval}"
    if not finish.level and len(finish.contenders) == 2:
        return f"At getting {aim}, {candidate} is {against}."
    if not finish.level:
        subject = "it" if claim.comparison.candidate is finish.leader else candidate
        first = f"{names.said(finish.leader)} is the first of the {len(finish.contenders)} variants to get {aim}"
        return f"{first}: {subject} is {against}."
    decided = f"{candidate} is {against}." if claim.verdict in ("faster", "slower") else None
    if not undecided:
        margin = percent(claim.comparison.margin)
        return sentences(f"It is a tie: {names.some(top)} get {aim} in the same time, to within {margin}.", decided)
    opening = f"Fairstep cannot tell which of {names.some(top)} is the first to get {aim}."
    if decided or not shown.interval:
        return sentences(opening, decided)
    return f"{opening} Against {baseline}, {candidate} could be anything from {shown.interval}."


def _advice(finish: Finish, names: Names) -> str:
    assert finish.leader
    if (ahead := finish.arms[0]) is not finish.leader and not finish.is_unfair_for(ahead):
        return (
            f"Before you choose, also compare {names.said(finish.leader)} with {names.said(ahead)}, which may be first."
        )
    if finish.level:
        return "The time to this target is no reason to choose one of those over another."
    first = next(one.baseline for one in finish.verdicts if one.baseline in finish.contenders)
    if first is finish.leader or not (ways := choices(Comparison(first, finish.leader), finish.leader)):
        return f"For this target, stay with {names.said(finish.leader)}."
    return f"For this target, use {listing(ways)}."


def _longer_start(comparison: Comparison, leader: Measurement, names: Names) -> str | None:
    """The times leave out the start-up, which may be more than the leader gains."""
    rival = comparison.rival_of(leader)
    ours, theirs = (m.to_target.seconds.value if m.to_target else None for m in (leader, rival))
    longer_s = leader.execution.startup_s - rival.execution.startup_s
    if not (ours and theirs) or leader.arm.mode == rival.arm.mode or longer_s < (theirs - ours) / 2:
        return None
    return (
        f"But {names.said(leader)} takes {rough_time(longer_s)} longer to start, which is not in these times, and it "
        f"gains {rough_time(theirs - ours)} in training."
    )


def _of_one(finish: Finish, wording: Wording) -> Statement:
    m, time = finish.arms[0], finish.arms[0].to_target
    assert time
    name, aim = wording.names.said(m, located=True), goal(finish.target)
    if failures := [finding for finding in wording.lookup.failures(m) if not finding.is_beside_the_target]:
        return wording.objecting("distrusted", f"{name} failed a check, so its time cannot be trusted.", failures)
    per_success = time.seconds_per_success if time.reached < len(time.arrivals) else None
    details = (
        [f"If you try one seed after another, one that gets there takes about {rough_time(per_success)}."]
        if per_success
        else []
    )
    if time.steps.value is None:
        seeds = f"of its {counted(len(time.arrivals), 'seed')}"
        how_often = f"gets {aim} from only {time.reached} {seeds}" if time.reached else f"does not get {aim}"
        return replace(_of_none(finish), headline=f"{name} {how_often}.", details=details)
    if not time.steps.value:
        return Statement("measured", f"{name} meets the target before it has trained at all.")
    shown = time_figure(time.seconds)
    interval = f" (95% interval {shown.interval})" if shown.interval else ""
    steps = f"It needs {time.steps.value:,.0f} steps, and each takes {step_time(m.timing.step_ms).value}."
    seeds = f"That is the median of {counted(len(time.arrivals), 'seed')}, without evaluations or the start-up."
    return Statement(
        "measured", f"{name} takes {shown.value} to get {aim}{interval}.", [seeds, *details], why=(STEPS, steps)
    )


def _of_none(finish: Finish) -> Statement:
    fates = {one.fate for m in finish.arms if m.to_target for one in m.to_target.arrivals} - {"reached"}
    remedies = {
        "crashed": MEND,
        "missed": to_train_longer(finish.arms[0]),
        "ended": "Let the script train for longer, or choose an easier target.",
        "diverged": "Try a lower learning rate, or clip the gradients.",
    }
    return Statement(
        verdict="inconclusive",
        headline=f"No variant got {goal(finish.target)} from most of its seeds, so Fairstep cannot say which is first.",
        advice=next((remedy for how, remedy in remedies.items() if how in fates), None),
    )
