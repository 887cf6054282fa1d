from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import both, counted
from fairstep.audit.registry import EITHER, Judgement, rule

_MORE_FROM = 1.5


@rule("equal-tuning", "comparison", EITHER, "both sides were tuned equally")
def equal_tuning(comparison: Comparison) -> Judgement | None:
    """If the winner was tuned, so was the loser, and as much.

    Settings such as the allocator or the number of threads are often worth more than the difference that is being
    asked about. The rule warns if only one side has a `tune`, or if its search had over one and a half times the
    other's budget, unless the other side is clearly the faster all the same.

    Likewise, the best of many learning rates tends to beat the best of a few, whatever the optimizer. With a `target`,
    the rule warns if one side's `grid` gave it more values to choose from. A side without a grid has had one try.
    """
    if comparison.race:
        return _of_a_target(comparison)
    if comparison.has_a_side_for_a_tuning:
        return None
    budgets = {side: _searched_s(side) for side in comparison.sides}
    less, more = sorted(budgets, key=budgets.__getitem__)
    if not budgets[more]:
        return None
    if budgets[more] <= _MORE_FROM * budgets[less]:
        return Judgement("pass", f"Both {both(comparison.sides)} were tuned, with about the same budget.")
    lead = comparison.speedup if less is comparison.candidate else comparison.speedup.inverse()
    if (lead.low or 0) > 1:
        return Judgement("pass", f"{less.title} is the faster, although {more.title} was tuned more.")
    evidence = f"{more.title} was tuned, and {less.title} was not."
    if budgets[less]:
        evidence = f"{more.title} was tuned for {budgets[more]:.0f} s, and {less.title} for only {budgets[less]:.0f} s."
    remedy = "Unless the gain from tuning is what you want to know, give both the same `tune` and the same budget."
    return Judgement("warn", evidence, remedy, gains=more.label)


def _searched_s(side: Measurement) -> float:
    """The budget of its search. 0 if it had none, or that tried nothing but the starting settings."""
    own = (log for log in side.log.searches if any(arm.name == side.arm.name for arm in log.case.arms))
    tried = (log for log in own if log.attempt and log.attempt.method.search and log.attempt.method.search.tried[1:])
    return next((log.case.budget_s for log in tried), 0.0) if side.arm.tuned else 0.0


def _of_a_target(comparison: Comparison) -> Judgement | None:
    if not any(side.tuning for side in comparison.sides):
        return None
    tries = {side: max(1, side.tuning.tries) if side.tuning else 1 for side in comparison.sides}
    fewer, more = sorted(tries, key=tries.__getitem__)
    if tries[fewer] == tries[more]:
        return Judgement(
            "pass", f"Each of {both(comparison.sides)} was the best of {counted(tries[more], 'try', 'tries')}."
        )
    evidence = f"{more.title} was chosen from {tries[more]} tries, and {fewer.title} from only {tries[fewer]}."
    return Judgement("warn", evidence, "Give each side a `grid` with the same number of values.", gains=more.label)
