"""The first words of a run, which say where it measures and what it has no need to."""

from fairstep.analysis.machines import machine_name
from fairstep.planning.plan import Plan
from fairstep.report.formats import case_name, some_of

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
    names = [case_name(planned.case) for key, planned in plan.cases.items() if key not in due]
    return [f"Earlier results are reused for {some_of(names, _MOST_NAMED)}."] if names else []


def added_to(plan: Plan) -> list[str]:
    """One line, if any case that is due has a result already."""
    names = [case_name(planned.case) for planned in plan.due().values() if planned.superseded]
    return [f"This adds to the earlier measurements of {some_of(names, _MOST_NAMED)}."] if names else []


def beyond_the_budget(plan: Plan) -> list[str]:
    arms = [arm for planned in plan.due().values() for arm in planned.running]
    lines = {
        "The first compilation may make it take longer than that.": any(arm.compiles for arm in arms),
        "The training that `train_steps` asks for comes on top of that.": any(arm.train_steps for arm in arms),
    }
    return [line for line, applies in lines.items() if applies]
