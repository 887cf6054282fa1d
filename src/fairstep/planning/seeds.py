"""The cases that train a workload's arms to its target: one for each seed, so that each is a job of its own."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from fairstep.planning.plan import Plan, PlannedCase
from fairstep.planning.searches import with_choices
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, Attempt, Training
from fairstep.records.trial import Trial, read_trial
from fairstep.stats.groups import grouped
from fairstep.stats.targets.arrivals import Arrival, arrivals_in
from fairstep.stats.targets.tuning import best_of, families

FIRST_TUNING_SEED = 1000
NOT_TIMED = "Its steps could not be timed."
_TRAINED = "It has trained from this seed in an earlier attempt."
_NOT_TUNED = "It has nothing to tune."
NOT_CHOSEN = "Another value did better on the tuning seeds."


def with_its_seeds(timed: PlannedCase, key_of: Callable[[object], str]) -> list[PlannedCase]:
    """In the order in which they run: any tuning, the timing of the arms that it chose, and then their seeds.

    No key has the number of seeds, so that more of them add to those there are.
    """
    target = timed.task.target
    assert target

    def seed(number: int, after: str, is_tuning: bool) -> PlannedCase:
        training = Training(target=target, seed=number, is_tuning=is_tuning)
        case = timed.case.model_copy(update={"key": key_of([after, training.model_dump()]), "training": training})
        skipped = (untuned if is_tuning else {}) | timed.skipped
        return timed.model_copy(update={"case": case, "skipped": skipped, "gpu_budget": None, "fewer_threads": False})

    untuned = {arms[0].name: _NOT_TUNED for arms in families(timed.running, target) if len(arms) == 1}
    tuning_seeds = timed.task.tuning_seeds if len(untuned) < len(timed.running) else 0
    if tuning := [seed(FIRST_TUNING_SEED + number, timed.case.key, is_tuning=True) for number in range(tuning_seeds)]:
        case = timed.case.model_copy(update={"key": key_of([planned.case.key for planned in tuning])})
        timed = timed.model_copy(update={"case": case, "fewer_threads": False})  # It is not known whose to copy.
    planned = [*tuning, timed, *(seed(number, timed.case.key, is_tuning=False) for number in range(timed.task.seeds))]
    return [one if one is timed else one.model_copy(update={"timed_in": timed.case.key}) for one in planned]


def with_earlier_results(plan: Plan) -> Plan:
    """Each case of a target that is due, with the step times and without the arms that the results so far rule out.

    A case whose arms are tuned gets what its searches chose.
    """
    plan = with_choices(plan)
    cases = dict(plan.cases)
    with_a_target = (planned for planned in plan.due().values() if planned.task.target)
    for key, due in grouped(with_a_target, lambda planned: planned.timed_in or planned.case.key).items():
        attempt, trials = next(iter(_stored(plan.cases[key], plan.run, newest=1)), (None, []))
        untimed = {arm.name: NOT_TIMED for arm in attempt.arms if arm.status != "ok"} if attempt else {}
        tuning = [planned for planned in plan.seeds_of(key) if planned.is_tuning]
        tried = grouped((one for planned in tuning for one in _arrivals(planned, plan.run)), lambda one: one.arm)
        step_s = {name: known for name, own in tried.items() if (known := own[0].own_step_s(warmup_steps=0))}
        beaten = _beaten(tuning, tried, plan.run)
        step_s |= {one.opened.arm: statistics.fmean(one.step_ns("timed")) / 1e9 for one in trials if one.is_timed}
        for planned in due:
            skipped = {} if planned.is_tuning else beaten
            if planned.case.training:
                trained = {one.arm: _TRAINED for one in _arrivals(planned, plan.run) if one.trial.finished}
                skipped = ({} if planned.is_tuning else untimed) | trained | skipped
            update = {"skipped": skipped | planned.skipped, "step_s": planned.step_s | step_s}
            cases[planned.case.key] = planned.model_copy(update=update)
    return plan.model_copy(update={"cases": cases})


def _beaten(tuning: list[PlannedCase], tried: Mapping[str, list[Arrival]], run: Path) -> dict[str, str]:
    """None until all the tuning is done."""
    beaten: dict[str, str] = {}
    if tuning and all(layout.newest_complete(layout.case_folder(run, planned.case.key)) for planned in tuning):
        assert tuning[0].task.target
        for arms in families(tuning[0].task.arms, tuning[0].task.target):
            if best := best_of({arm.name: tried[arm.name] for arm in arms}):
                beaten |= {arm.name: NOT_CHOSEN for arm in arms if arm.name != best}
    return beaten


def _arrivals(seed: PlannedCase, run: Path) -> list[Arrival]:
    assert seed.task.target
    return arrivals_in((trial for _, trials in _stored(seed, run) for trial in trials), seed.task.target)


def _stored(planned: PlannedCase, run: Path, newest: int = 0) -> list[tuple[Attempt, list[Trial]]]:
    """Its complete attempts, or so many of the `newest`. One that is damaged is left out, and the audit reports it."""
    found = []
    for folder in layout.complete(layout.case_folder(run, planned.case.key))[-newest:]:
        with suppress(OSError, ValueError):
            attempt, logs = Attempt.model_validate_json((folder / ATTEMPT).read_bytes()), folder.glob("trials/*.jsonl")
            trials = [read_trial(log.name, log.read_bytes().splitlines(), attempt.method) for log in sorted(logs)]
            found.append((attempt, trials))
    return found
