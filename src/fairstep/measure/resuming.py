"""Saves an experiment between its rounds, and takes it up again after an interruption."""

from collections.abc import Callable, Mapping
from pathlib import Path

from fairstep.files import file_digest, files_under
from fairstep.hosts.hindrances import BATTERY, GOVERNOR, hindrances_in
from fairstep.measure import budget, pacing
from fairstep.measure.evidence import Evidence
from fairstep.measure.experiment import Experiment
from fairstep.measure.spec import SEED
from fairstep.measure.workers.errors import SkippedError, WorkerError
from fairstep.records import layout
from fairstep.records.model import TELEMETRY, UNFINISHED, ArmRecord, Method
from fairstep.records.unfinished import Resumed, Unfinished, read_unfinished
from fairstep.stats.racing import ranking
from fairstep.stats.targets.arrivals import ROLE
from fairstep.suite.states import States
from fairstep.suite.task import Task


def find_resumed(case: Path, task: Task, setting: str, hindrances: Mapping[str, str]) -> Resumed | None:
    """The case's interrupted attempt, if the machine and all that its trials read are still as they were."""
    folder = layout.resumable(case)
    if not (resumed := read_unfinished(folder) if folder else None) or resumed.state.setting != setting:
        return None
    present = {name: hindrances[name] for name in (BATTERY, GOVERNOR) if name in hindrances}
    if resumed.state.method.rounds and hindrances_in(resumed.samples) != present:
        return None
    reads = resumed.state.reads
    stands = not reads.unsettled and not reads.left_out and States(task.out).hold(reads.files, task)
    return resumed if stands else None


def take_up(experiment: Experiment, resumed: Resumed) -> None:
    state, method = resumed.state, resumed.state.method
    for trial in sorted(resumed.trials, key=lambda trial: trial.round):
        if trial.is_timed:
            experiment.timed[trial.opened.arm].append(trial)
    experiment.trained = [trial.opened.arm for trial in resumed.trials if trial.role == ROLE]
    experiment.searched, experiment.raced = method.search, [t for t in resumed.trials if t.role == ranking.ROLE]
    kinds = {"skipped": SkippedError, "failed": WorkerError}
    experiment.drop({arm.name: kinds[arm.status](str(arm.reason), arm.traceback) for arm in state.dropped})
    experiment.rounds, experiment.samples, experiment.overhead_s = method.rounds, resumed.samples, state.overhead_s
    experiment.designs_done, experiment.resumed_after = state.designs_done, [*method.resumed_after, method.rounds]
    experiment.whole_trials, experiment.stopped_by = method.design == "whole-trials", method.stopped_by
    for name, learned in state.learned.items():
        experiment.learn(name, **dict(learned))
    experiment.free_batches |= method.free_batches
    experiment.is_too_busy = state.is_too_busy


def method_of(experiment: Experiment) -> Method:
    return Method(
        seed=experiment.case.training.seed if experiment.case.training else SEED,
        order_seed=experiment.order_seed,
        block_s=budget.least_block_s(experiment),
        settle_s=pacing.SETTLE_S,
        free_batches=experiment.free_batches,
        rounds=experiment.rounds,
        stopped_by=experiment.stopped_by,
        design="whole-trials" if experiment.whole_trials else "turns",
        resumed_after=experiment.resumed_after,
        search=experiment.searched,
    )


def record_of(name: str, failure: WorkerError) -> ArmRecord:
    is_skipped = isinstance(failure, SkippedError)
    return ArmRecord(
        name=name, status="skipped" if is_skipped else "failed", reason=str(failure), traceback=failure.traceback
    )


class Saver:
    def __init__(self, setting: str, started: str, evidence: Callable[[], Evidence]) -> None:
        self._setting, self._started, self._evidence = setting, started, evidence
        self._seen: Evidence | None = None
        self._checksums: dict[str, str] = {}

    def __call__(self, experiment: Experiment) -> None:
        if not (experiment.rounds or experiment.trained) or not experiment.arms:
            return
        # A later round repeats the start of the first, and so reads nothing new. Another arm's training may.
        self._seen = self._seen if self._seen and experiment.rounds else self._evidence()
        writer, seen = experiment.context.writer, self._seen
        for path in files_under(writer.folder):
            name = path.relative_to(writer.folder).as_posix()
            if name not in self._checksums and name not in (TELEMETRY, UNFINISHED):
                self._checksums[name] = file_digest(path)
        state = Unfinished(
            setting=self._setting,
            started=self._started,
            spent_s=round(experiment.context.clock(), 3),
            method=method_of(experiment),
            designs_done=experiment.designs_done,
            overhead_s=experiment.overhead_s,
            is_too_busy=experiment.is_too_busy,
            dropped=[record_of(*pair) for pair in experiment.failures.items()],
            arms=seen.arms,
            learned=experiment.context.learned,
            reads=seen.reads,
            samples=len(experiment.samples),
            checksums=self._checksums,
        )
        writer.replace(UNFINISHED, state)
