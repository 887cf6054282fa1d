"""The cases that train a workload's arms to its target: one for each seed, so that each is a job of its own."""

import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from fairstep.planning.earlier.notes import read_if_valid
from fairstep.planning.plan import Plan, PlannedCase
from fairstep.records import layout
from fairstep.records.model import ATTEMPT, Attempt, Training
from fairstep.records.trial import Trial, read_trial
from fairstep.stats.groups import grouped
from fairstep.stats.targets.arrivals import ROLE, Arrival
from fairstep.stats.targets.tuning import best_of, families

FIRST_TUNING_SEED = 1000
_NOT_TUNED = "It has nothing to tune."
_NOT_TIMED = "Its steps could not be timed."
_NOT_CHOSEN = "Another value did better on the tuning seeds."


def seed_cases(timed: PlannedCase, key_of: Callable[[object], str]) -> Iterator[PlannedCase]:
    """The tuning seeds come first. No key has the number of seeds, so that more of them add to those there are."""
    task, case = timed.task, timed.case
    if (target := task.target) is None:
        return
    untuned = {arms[0].name: _NOT_TUNED for arms in families(timed.running, target) if len(arms) == 1}
    tuning = (
        range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + task.tuning_seeds) if len(untuned) < len(timed.running) else []
    )
    for seed in (*tuning, *range(task.seeds)):
        training = Training(target=target, seed=seed, is_tuning=seed in tuning)
        key = key_of([case.key, training.model_dump(), None if training.is_tuning else len(tuning)])
        update = {
            "case": case.model_copy(update={"key": key, "training": training}),
            "skipped": (untuned if training.is_tuning else {}) | timed.skipped,
            "gpu_budget": None,
            "fewer_threads": False,
        }
        yield timed.model_copy(update=update)


def with_earlier_results(plan: Plan) -> Plan:
    """Each seed that is due, with the step times and without the arms that its case's results rule out so far."""
    cases = dict(plan.cases)
    for due in grouped((one for one in plan.due().values() if one.case.training), lambda one: one.case.point).values():
        timed, *seeds = plan.cases_at(due[0].case.point)
        attempt, trials = _newest(layout.case_folder(plan.run, timed.case.key))
        untimed = {arm.name: _NOT_TIMED for arm in attempt.arms if arm.status != "ok"} if attempt else {}
        by_arm = grouped((trial for trial in trials if trial.is_timed), lambda trial: trial.opened.arm)
        step_s = {name: statistics.fmean(own[-1].step_ns("timed")) / 1e9 for name, own in by_arm.items()}
        beaten = _beaten([one for one in seeds if one.is_tuning], plan.run)
        for planned in due:
            skipped = ({} if planned.is_tuning else beaten) | untimed | planned.skipped
            cases[planned.case.key] = planned.model_copy(update={"skipped": skipped, "step_s": planned.step_s | step_s})
    return plan.model_copy(update={"cases": cases})


def _beaten(tuning: list[PlannedCase], run: Path) -> dict[str, str]:
    folders = [layout.newest_complete(layout.case_folder(run, planned.case.key)) for planned in tuning]
    if not tuning or not all(folders) or (target := tuning[0].task.target) is None:
        return {}
    trials = (trial for planned in tuning for trial in _newest(layout.case_folder(run, planned.case.key))[1])
    tried = grouped(
        (Arrival(trial, target) for trial in trials if trial.role == ROLE), lambda one: one.trial.opened.arm
    )
    beaten: dict[str, str] = {}
    for arms in families(tuning[0].task.arms, target):
        if best := best_of({arm.name: tried[arm.name] for arm in arms}):
            beaten |= {arm.name: _NOT_CHOSEN for arm in arms if arm.name != best}
    return beaten


def _newest(case: Path) -> tuple[Attempt | None, list[Trial]]:
    """Nothing if it is missing or damaged, which the audit reports."""
    folder = layout.newest_complete(case)
    if folder is None or (attempt := read_if_valid(Attempt, folder / ATTEMPT)) is None:
        return None, []
    try:
        logs = sorted(folder.glob("trials/*.jsonl"))
        return attempt, [read_trial(log.name, log.read_bytes().splitlines(), attempt.method) for log in logs]
    except (OSError, ValueError):
        return attempt, []
