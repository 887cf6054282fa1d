"""What to do next."""

from fairstep.analysis.answers.breakdown import deciding_parts
from fairstep.analysis.answers.quality import shortfall
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.changes import changes_of
from fairstep.audit.results import Claim
from fairstep.report.formats import budget, listing
from fairstep.report.text.differences import choices, is_of_commits
from fairstep.report.text.names import Names
from fairstep.report.text.reasons import PARTS

_NO_QUALITY = (
    "Quality was not compared, and a faster step need not reach a good model sooner. To compare it, set `train_steps` "
    "in the suite file: each side then trains for that many steps, and is evaluated."
)


def advice_on(claim: Claim, names: Names) -> str:
    """For a fair comparison."""
    comparison = claim.comparison
    if claim.verdict == "inconclusive":
        return to_decide(claim)
    ahead = comparison.baseline if claim.verdict == "slower" else comparison.candidate
    if claim.verdict == "same":
        lack = next(filter(None, (shortfall(side, comparison.sides) for side in comparison.sides)), None)
        if lack:
            return f"Prefer {names.arm(lack.rival)}, which learned more in the one training that each side had."
    elif shortfall(ahead, comparison.sides):
        return not_for_speed_alone(ahead, names)
    if is_of_commits(comparison):
        said = _of_a_commit(claim)
    elif claim.verdict == "same":
        said = "Speed is no reason to choose one over the other."
    elif not comparison.both("takes_turns"):
        said = "Before you rely on this, measure both with `fairstep run`, which checks that they do the same work."
    elif not comparison.differs:
        said = "Nothing in the suite file explains the difference, so measure again before you act on it."
    elif claim.verdict == "slower":
        said = f"For speed, stay with {names.arm(ahead)}."
    else:
        said = f"To get this speed, use {listing(choices(comparison, ahead))}."
    return " ".join(filter(None, [said, unknown_quality(comparison)]))


def not_for_speed_alone(m: Measurement, names: Names) -> str:
    return (
        f"Do not choose {names.arm(m)} for its speed alone. It learned less in the one training that each side had, "
        "so it may need more steps to get as far, or never get there."
    )


def unknown_quality(comparison: Comparison) -> str | None:
    if not comparison.both("has_model") or comparison.candidate.log.case.task != "train":
        return None
    if (
        not changes_of(comparison)
        or comparison.agreement.losses == "same"
        or all(side.metrics for side in comparison.sides)
    ):
        return None
    return _NO_QUALITY


def to_decide(claim: Claim) -> str:
    comparison = claim.comparison
    if not comparison.both("takes_turns"):
        return "Import more runs of each side, or better, measure both side by side with `fairstep run`."
    if not comparison.paired:
        return "Times from two machines are rough. A larger `budget` in the suite file narrows them a little."
    if not claim.more_time_s or not (attempt := comparison.candidate.log.attempt):
        return f"Measure for longer: raise `budget` in the suite file{_and_target(comparison.candidate)}."
    wanted = budget(max(attempt.wall_s, attempt.case.budget_s) + claim.more_time_s)
    return (
        f"Measure for longer: set `budget: {wanted}` in the suite file{_and_target(comparison.candidate)}. "
        "That should decide it, if the difference stays as it is."
    )


def to_narrow(projection: Projection) -> str:
    """For one that is too rough."""
    m = projection.measurement
    if not m.capabilities.takes_turns:
        return "Logs of more runs would narrow it."
    wanted_s, is_enough = projection.narrowing_budget
    said = f"To narrow it, set `budget: {budget(wanted_s)}` in the suite file{_and_target(m)}."
    return said if is_enough else f"{said} The step time varied so much that it may also take a quieter machine."


def _and_target(m: Measurement) -> str:
    return ", and lower `target_error`" if m.stopped_early else ""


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
