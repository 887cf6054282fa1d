"""What to do next."""

from collections.abc import Sequence

from fairstep.analysis.answers.breakdown import deciding_parts
from fairstep.analysis.answers.quality import Shortfall
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.changes import changes_of
from fairstep.audit.results import Claim
from fairstep.report.formats import budget, counted, figure, listing, percent, sentences
from fairstep.report.lookup import Lookup
from fairstep.report.text.differences import choices, is_of_commits
from fairstep.report.text.names import Names, suite_file
from fairstep.report.text.reasons import PARTS
from fairstep.stats.targets.medians import FEWEST_SEEDS, MOST_SEEDS

RUN_ON = "Run the same command again, to train the seeds that are left."
MEND = "Fix the error that made a training crash."
_USUAL_SEEDS = 5
_JUDGE = "Fairstep cannot tell which side learned more, so judge that from the figures."


def advice_on(claim: Claim, lacks: Sequence[Shortfall], names: Names) -> str:
    """For a fair comparison. `lacks` are those of the sides that are not slower."""
    comparison = claim.comparison
    if claim.verdict == "inconclusive":
        return to_decide(claim)
    if lacks:
        return prefer_quality(lacks[0], names) if claim.verdict == "same" else not_for_speed_alone(lacks[0], names)
    if is_of_commits(comparison):
        said = _of_a_commit(claim)
    elif claim.verdict == "same":
        said = "Speed is no reason to choose one over the other."
    elif claim.verdict == "slower" and comparison.differs and comparison.both("takes_turns"):
        said = f"For speed, stay with {names.said(comparison.baseline)}."
    else:
        winner = comparison.candidate
        said = sentences(to_get_the_speed([winner], comparison.baseline), if_long_enough(claim, winner))
    return sentences(said, unknown_quality(comparison))


def to_get_the_speed(winners: Sequence[Measurement], baseline: Measurement) -> str:
    comparisons = [Comparison(baseline, m) for m in winners]
    if not all(one.both("takes_turns") for one in comparisons):
        return "Before you rely on this, measure both with `fairstep run`, which checks that they do the same work."
    if not all(ways := [listing(choices(one, one.candidate)) for one in comparisons]):
        return "Nothing in the suite file explains the difference, so measure again before you act on it."
    return f"To get this speed, use {', or '.join(ways)}."


def if_long_enough(claim: Claim, winner: Measurement) -> str | None:
    if claim.break_even is None or claim.comparison.candidate is not winner:
        return None
    return f"Its longer start pays off only in a training of more than about {figure(claim.break_even).value} steps."


def not_for_speed_alone(lack: Shortfall, names: Names) -> str:
    check = f"To see whether it catches up, give it a larger `train_steps` in {suite_file(lack.arm)}."
    then = f"Both sides trained for the same number of steps, from one seed. {check}" if lack.is_clear else _JUDGE
    return f"Do not choose {names.said(lack.arm)} for its speed alone. {then}"


def prefer_quality(lack: Shortfall, names: Names) -> str:
    """Where speed does not decide."""
    if not lack.is_clear:
        return f"Speed does not decide it. {_JUDGE}"
    return f"Prefer {names.said(lack.rival)} to {names.said(lack.arm)}, which learned less in its one training."


def unknown_quality(comparison: Comparison) -> str | None:
    if not comparison.both("has_model") or comparison.candidate.log.case.task != "train":
        return None
    if (
        not changes_of(comparison)
        or comparison.agreement.losses == "same"
        or all(side.metrics for side in comparison.sides)
    ):
        return None
    where = "a suite file" if comparison.candidate.run.manifest.was_typed else suite_file(comparison.candidate)
    return (
        "Quality was not compared, and faster steps need not give a good model sooner. To see which side first reaches "
        f"a given loss or accuracy, give the workload a `target` in {where}."
    )


def to_decide(claim: Claim) -> str:
    comparison = claim.comparison
    if claim.busy and claim.busy.judgement.remedy:
        return claim.busy.judgement.remedy
    if not comparison.both("takes_turns"):
        return "Import more runs of each side, or better, measure both side by side with `fairstep run`."
    if not comparison.paired:
        return (
            "Times from two machines are rough until each has shown how steady it is. Measure again on both, with "
            "--again, at another time of day."
        )
    m, attempt = comparison.candidate, comparison.candidate.log.attempt
    if not claim.more_time_s or not attempt:
        return f"The times varied too much, so measure for longer: {_longer(m)}."
    wanted = budget(max(attempt.wall_s, attempt.case.budget_s) + claim.more_time_s)
    return (
        f"The times varied too much, so measure for longer: {_longer(m, wanted)}. "
        f"That is likely to show a winner, or a difference of under {percent(comparison.margin)}."
    )


def to_train_longer(m: Measurement) -> str:
    return f"Raise `max_steps` in {suite_file(m)}, or choose an easier target."


def to_decide_the_race(comparison: Comparison, lookup: Lookup) -> str:
    if (race := comparison.race) is None:
        return "Give both machines the same target."
    claim = lookup.leading.get(comparison) or lookup.leading.get(Comparison(*comparison.sides[::-1]))
    if claim and claim.busy and claim.busy.judgement.remedy:
        return claim.busy.judgement.remedy
    m, seeds = comparison.candidate, race.seeds_trained
    wanted = race.seeds_to_decide or max(_USUAL_SEEDS, seeds + 1)
    more = f"About {counted(wanted - seeds, 'more seed')} would be likely to decide it"
    return {
        "unfinished": RUN_ON,
        "crash": MEND,
        "met_at_once": "Choose a harder target. This one is met before any training.",
        "repeats": "Make the training depend on its seed. More seeds cannot help until it does.",
        "seeds": (
            f"{more if race.seeds_to_decide else f'An interval needs at least {FEWEST_SEEDS} seeds'}, so set "
            f"`seeds: {wanted}` in {suite_file(m)}. Those that have been trained are kept."
        ),
        "clocks": "Check whether the machine was busy during the trainings, or a step's cost changes as they go on.",
        "max_steps": to_train_longer(m),
        "budget": f"The steps were not timed precisely enough to decide it, so {_longer(m)}.",
        "every": "The metric was read too seldom to tell them apart. Read it more often"
        + (
            ", by having the script print it more often." if race.baseline.target.pattern else ", with a lower `every`."
        ),
        "too_close": f"They are so close that even {MOST_SEEDS} seeds might not decide it. Choose on other grounds.",
    }[race.obstacle]


def to_narrow(projection: Projection) -> str:
    """For one that is too rough."""
    m = projection.measurement
    if not m.capabilities.takes_turns:
        return "Logs of more runs would narrow the interval."
    if m.timing.is_under_load:
        return "For a narrower interval, measure while the machine has no other work."
    wanted_s, is_enough = projection.narrowing_budget
    said = f"For a narrower interval, {_longer(m, budget(wanted_s))}."
    return said if is_enough else f"{said} The step time varied so much that it may also take a quieter machine."


def _longer(m: Measurement, wanted: str | None = None) -> str:
    if m.run.manifest.was_typed:
        if m.stopped_early:
            return "add --again"
        return f"add `--budget {wanted}`" if wanted else "raise --budget"
    how = f"set `budget: {wanted}`" if wanted else "raise `budget`"
    return f"{how} in {suite_file(m)}{', and lower `target_error`' if m.stopped_early else ''}"


def _of_a_commit(claim: Claim) -> str:
    comparison = claim.comparison
    if not comparison.differs and claim.verdict != "same":
        return "The code is the same on both sides, so measure again before you act on this."
    if claim.verdict == "slower":
        part = next(iter(deciding_parts(comparison)), None)
        where = f"look at what it changed in {PARTS.get(part, part)}" if part in PARTS else "look at what it changed"
        return f"Unless the change is worth that cost, {where}."
    if changes_of(comparison):
        return "Check that the change was meant to alter the training, and not only its speed."
    return "Speed is no reason to hold this change back."
