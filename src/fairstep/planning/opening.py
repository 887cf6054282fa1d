"""The first words of a run, which say where it measures and what it has no need to."""

from collections import Counter

from fairstep.analysis.machines import machine_name
from fairstep.planning.plan import Plan
from fairstep.planning.progress import longest_training
from fairstep.report.formats import aim_of, case_name, counted, listing, some_of
from fairstep.stats.groups import grouped

_MOST_NAMED = 3


def place_of(plan: Plan) -> str:
    settings = plan.destination.settings
    if plan.host:
        return f"this machine ({machine_name(plan.host)})"
    if plan.destination.kind == "gcp":
        return f"a rented {settings.machine}"
    return settings.ssh or "the Slurm cluster"


def nothing_to_measure(plan: Plan) -> str:
    return f"Everything in the suite file is already measured on {place_of(plan)}."


def reused(plan: Plan) -> list[str]:
    """One line, if any case is not due."""
    due = plan.due()
    kept = [planned.case for key, planned in plan.cases.items() if key not in due]
    seeds = Counter(case.point for case in kept if case.training and not case.training.is_tuning)
    names = [
        case_name(case) + (f" and {seeds[case.point]:,} of its seeds" if seeds[case.point] else "")
        for case in kept
        if not case.training
    ]
    return [f"Earlier results are reused for {some_of(names, _MOST_NAMED)}."] if names else []


def added_to(plan: Plan) -> list[str]:
    """One line, if any case that is due has a result already."""
    names = [case_name(planned.case) for planned in plan.due().values() if planned.superseded and not planned.timed_in]
    return [f"This adds to the earlier measurements of {some_of(names, _MOST_NAMED)}."] if names else []


def beyond_the_budget(plan: Plan) -> list[str]:
    arms = [arm for planned in plan.due().values() if not planned.case.training for arm in planned.running]
    lines = {
        "The first compilation may make it take longer than that.": any(arm.compiles for arm in arms),
        "Measuring the chosen settings may take longer, if many of them differ from the starting ones.": any(
            arm.tune for arm in arms
        ),
        "The training that `train_steps` asks for comes on top of that.": any(arm.train_steps for arm in arms),
    }
    return [line for line, applies in lines.items() if applies]


def trainings(plan: Plan) -> list[str]:
    """What each case whose seeds are due will train, and for how long."""
    lines = []
    for key, seeds in grouped(
        (one for one in plan.due().values() if one.timed_in and one.running), lambda one: one.timed_in
    ).items():
        timed = plan.cases[str(key)]
        assert timed.task.target
        target, stages = timed.task.target, []
        for is_tuning, own in grouped(seeds, lambda planned: planned.is_tuning).items():
            trained = f"{counted(len(own[0].expected_arms), 'variant')} from {counted(len(own), 'seed')}"
            stages.append(
                f"{trained} to choose {listing([f'`{one}`' for one in target.tuned])}" if is_tuning else trained
            )
        lines.append(
            f"Beyond its budget, {case_name(timed.case)} trains {', and then '.join(stages)}. Each training goes on "
            f"until {aim_of(target)}, or for {counted(target.max_steps, 'step')}."
        )
        if any(planned.untimed_steps for planned in seeds):
            lines.append("Fairstep says how long that may take once it has seen a few steps.")
        else:
            lines.append(longest_training(sum(planned.expected_s for planned in seeds)))
    return lines
