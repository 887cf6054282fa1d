"""The cases that search for the settings of each arm with a `tune`, and the arms that are then timed."""

from collections.abc import Callable

from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.plan import Choice, Plan, PlannedCase
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, Arm, Attempt
from fairstep.suite.searches.settings import as_chosen

SEARCHING_SHARE = 0.5
"""Of a case's budget. The arms that are tuned share it equally."""


def with_its_searches(timed: PlannedCase, key_of: Callable[[object], str]) -> list[PlannedCase]:
    """In the order in which they run. Another budget is another search, whose pick is timed anew."""
    if not (tuned := [arm.name for arm in timed.running if arm.tune]):
        return [timed]
    budget_s = timed.case.budget_s

    def search(name: str) -> PlannedCase:
        each_s = SEARCHING_SHARE * budget_s / len(tuned)
        own = {"arms": [arm for arm in timed.case.arms if arm.name == name], "budget_s": each_s, "is_search": True}
        case = timed.case.model_copy(update=own | {"key": key_of([timed.case.key, name, each_s])})
        task = timed.task.with_arms([arm for arm in timed.task.arms if arm.name == name])
        alone = {"case": case, "task": task, "skipped": {}, "gpu_budget": None, "fewer_threads": False}
        return timed.model_copy(update=alone)

    searches = list(map(search, tuned))
    rest = {"key": key_of([planned.case.key for planned in searches]), "budget_s": (1 - SEARCHING_SHARE) * budget_s}
    return [*searches, timed.model_copy(update={"case": timed.case.model_copy(update=rest)})]


def with_choices(plan: Plan) -> Plan:
    """Each case that is due knows what its searches have chosen."""
    cases = dict(plan.cases)
    for key, planned in plan.due().items():
        choices = {}
        for search in plan.searches_for(planned):
            newest = layout.newest_complete(layout.case_folder(plan.run, search.case.key))
            attempt = read_if_valid(Attempt, newest / ATTEMPT) if newest else None
            if found := attempt.method.search if attempt else None:
                has_started = found.tried[0].fate == "ran"
                choices[search.case.arms[0].name] = Choice(places=found.chosen, has_started=has_started)
        cases[key] = planned.model_copy(update={"choices": planned.choices | choices})
    return plan.model_copy(update={"cases": cases})


def as_tuned(plan: Plan, key: str) -> Plan:
    """In which that case has the arms that its choices call for, and their probes. Only once the host is known."""
    planned = plan.cases[key]
    if not planned.choices:
        return plan
    assert plan.host

    def tuned(arms: list[Arm]) -> list[Arm]:
        found = []
        for arm in arms:
            choice = planned.choices.get(arm.name)
            found += as_chosen(arm, planned.task.params, choice.places, choice.has_started) if choice else [arm]
        return found

    task, case = (one.model_copy(update={"arms": tuned(one.arms)}) for one in (planned.task, planned.case))
    cases = plan.cases | {key: planned.model_copy(update={"task": task, "case": case})}
    return plan.model_copy(update={"cases": cases}).for_host(plan.host)
