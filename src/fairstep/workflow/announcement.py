"""Says what is about to be measured, and what it may cost. A dry run shows this too."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fairstep.environments.locking.specs import built_in_environments
from fairstep.planning.opening import added_to, beyond_the_budget, nothing_to_measure, place_of, reused, trainings
from fairstep.planning.plan import Plan
from fairstep.planning.progress import say
from fairstep.planning.seeds import with_earlier_results
from fairstep.planning.warnings import warn_of_host
from fairstep.records.model import Arm, Case
from fairstep.remote import renting
from fairstep.report.formats import case_name, counted, isolated, rough_time, settings, some_of
from fairstep.workflow.overhead import BEYOND_THE_BUDGETS_S

_MOST_POINTS = 12


def announce(plan: Plan, dry_run: bool) -> None:
    due, host = plan.due(), plan.destination.settings
    sweeps = list(_sweeps(plan.description.cases))
    if not due:
        unseen = "" if plan.host else " If its hardware or driver has changed, measure again with --again."
        say("\n".join([f"{nothing_to_measure(plan)}{unseen}", *sweeps]))
        return
    if timed := [planned for planned in due.values() if not planned.case.training]:
        total_s = sum(planned.expected_s for planned in timed) + BEYOND_THE_BUDGETS_S
        say(f"Measuring the following on {place_of(plan)} will take up to about {rough_time(total_s)}:")
    for planned in timed:
        arms = [_arm(arm, is_skipped=arm.name in planned.skipped) for arm in planned.case.arms]
        name = case_name(planned.case)
        if planned.case.is_search:
            say(f"  {name}: {_axes(planned.case.arms[0])}")
            continue
        is_its_name = [arm.name for arm in planned.case.arms] == [planned.case.workload] and arms[0].startswith(name)
        say(f"  {arms[0]}" if is_its_name else f"  {name}: {', '.join(arms)}")
    for line in (
        *sweeps,
        *reused(plan),
        *added_to(plan),
        *beyond_the_budget(plan),
        *trainings(with_earlier_results(plan)),
    ):
        say(line)
    if plan.destination.is_remote:
        is_kept_back = "HF_TOKEN" in os.environ and "HF_TOKEN" not in plan.secrets
        if is_kept_back and any(planned.task.preparation for planned in due.values()):
            say("Your HF_TOKEN is not sent. If `prepare` needs it there, add `secrets: [HF_TOKEN]` to the suite file.")
        if envs := {arm.env for planned in due.values() for arm in planned.running if arm.script} & {
            *built_in_environments()
        }:
            say(
                f"Your own Python stays here, so scripts run in {' and '.join(sorted(envs))}, which has only torch and "
                "numpy. If they need more, pin your packages with `fairstep lock --from`, and name that file as `env`."
            )
        if plan.secrets:
            say(f"These secrets are sent, and are not stored there: {', '.join(plan.secrets)}.")
    if plan.host:
        warn_of_host(plan)
    match plan.destination.kind:
        case "here" if dry_run:
            say("This is a dry run, so nothing was measured.")
        case "ssh":
            say(f"The code of the workloads and their `files` will be sent to {host.ssh}.")
        case "slurm":
            gpus = f" with {counted(host.gpus, 'GPU')}" if host.gpus else ""
            partition = f", in partition {host.partition}" if host.partition else ""
            seeds = ", and each seed," if len(timed) < len(due) else ""
            say(f"Each indented line above{seeds} is one Slurm job, on a node of its own{gpus}{partition}.")
        case "gcp":
            say(renting.terms(plan))
            if dry_run and not host.project:
                say(f"\n{renting.no_project(plan)}")
            for purpose, command in renting.commands(plan) if dry_run else []:
                say(f"\n# {purpose}\n{shlex.join(command)}")


def _arm(arm: Arm, is_skipped: bool) -> str:
    in_name = arm.grid.settings if arm.grid else {}
    own = settings({key: one for key, one in arm.params.items() if key not in in_name})
    remark = "skipped" if is_skipped else "before and after tuning" if arm.tune else own
    return f"{isolated(arm.name)} ({remark})" if remark else isolated(arm.name)


def _axes(arm: Arm) -> str:
    assert arm.tune
    said = []
    for axis in (axis for axis in arm.tune.axes if not axis.is_auto):
        listed = [str(value) for value in axis.values[0 if axis.lists_start else 1 : axis.doubles_from]]
        name = f"the environment variable {isolated(axis.name)}" if axis.key == "vars" else isolated(axis.name)
        said.append(f"{name} at {some_of(list(map(isolated, listed)), _MOST_POINTS)}")
        said[-1] += ", and then doubled" if axis.doubles_from else ""
    is_auto = any(axis.is_auto for axis in arm.tune.axes)
    return "; ".join([*said, *(["whatever leaves the arithmetic alone"] if is_auto else [])])


def _sweeps(cases: Sequence[Case]) -> Iterator[str]:
    """Whoever meant 1,500 by [1,500] must see that it is two values."""
    points: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for case in cases:
        for name, value in case.params.items():
            points[case.workload, name][settings({name: value})] = None
    for (workload, _), own in points.items():
        if len(own) > 1:
            yield f"{isolated(workload)} is measured at {len(own):,} settings: {some_of(list(own), _MOST_POINTS)}."
