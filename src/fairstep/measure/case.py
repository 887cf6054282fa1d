"""Measures one case into an attempt's folder: a new one, or that of an attempt which was interrupted."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from fairstep import __version__
from fairstep.environments.launchers import Access
from fairstep.files import digest_of
from fairstep.hosts.hindrances import hindrances_in
from fairstep.measure import budget
from fairstep.measure.context import Context
from fairstep.measure.designs import all_designs
from fairstep.measure.evidence import Evidence
from fairstep.measure.experiment import Experiment, Placed, Progress
from fairstep.measure.meters import Meters
from fairstep.measure.preflight.preparation import prepared_home, prepared_reads
from fairstep.measure.resuming import Saver, method_of, record_of, take_up
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import Placement
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.observations import Probe
from fairstep.records.model import BUSY, Arm, ArmRecord, Attempt, Case, HostFacts
from fairstep.records.reads import READS
from fairstep.records.unfinished import Resumed, set_aside_the_rest
from fairstep.records.writing import AttemptWriter
from fairstep.suite.task import Task

_LEAST_PATIENCE_S, _LEAST_PATIENCE_IN_A_SEARCH_S = 600, 150
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Entrant:
    """An arm that this host can run."""

    placement: Placement
    probe: Probe | None


@dataclass(frozen=True)
class Searching:
    """What a search needs for the arms that it makes up."""

    place: Callable[[Arm], Placement]
    """Raises SkippedError."""
    placements: Sequence[Placement]
    """One with each environment and each allocator that it may try."""


def setting_of(host: HostFacts, entrants: Mapping[str, Entrant]) -> str:
    """What must stay the same for an interrupted attempt to go on."""
    placements = {name: entrant.placement for name, entrant in entrants.items()}
    placed = {name: [one.launcher.environment.model_dump(), one.threads] for name, one in placements.items()}
    return digest_of([host.hardware(), placed])


def measure_case(
    task: Task,
    case: Case,
    entrants: Mapping[str, Entrant],
    skipped: Mapping[str, str],
    host: HostFacts,
    writer: AttemptWriter,
    progress: Progress,
    clock: Callable[[], float] = time.monotonic,
    hindrances: Mapping[str, str] | None = None,
    spent_s: float = 0.0,
    resumed: Resumed | None = None,
    searching: Searching | None = None,
) -> None:
    """A workload that fails is a result like any other: the attempt is completed, and says so.

    `spent_s` is the part of the case's budget that has gone on something else. If the attempt is `resumed`, `writer`
    must have its folder.
    """
    # Importing them is not to come out of the budget.
    designs = all_designs("search" if case.is_search else "seed" if case.training else "timing")
    earlier = resumed.state if resumed else None
    started = earlier.started if earlier else datetime.now(UTC).isoformat(timespec="seconds")
    began = clock() - (earlier.spent_s if earlier else 0)
    task.check_unchanged()
    prepared_from = prepared_reads(task) or []
    arms = [Placed(arm, entrants[arm.name].placement) for arm in task.arms if arm.name in entrants]
    with ExitStack() as stack:
        placements = [*(placement for _, placement in arms), *(searching.placements if searching else ())]
        allocators = {placement.preloaded.parents[1] for placement in placements if placement.preloaded}
        access, prepared = Access([*task.readable, *allocators]), prepared_home(task)
        launchers = {placement.launcher for placement in placements}
        supervisors = {
            launcher: stack.enter_context(closing(Supervisor(launcher, access, prepared))) for launcher in launchers
        }
        meters = stack.enter_context(closing(Meters()))
        patience_s = max(_LEAST_PATIENCE_IN_A_SEARCH_S if case.is_search else _LEAST_PATIENCE_S, case.budget_s)
        context = Context(task, supervisors, writer, lambda: clock() - began, patience_s, meters, host, case.budget_s)
        context = replace(context, place=searching.place) if searching else context
        numbered = max((trial.opened.parent or 0 for trial in resumed.trials), default=0) if resumed else 0
        parents = stack.enter_context(closing(Parents(context, host.default_threads, numbered)))
        evidence = partial(Evidence, context, prepared_from, earlier)
        budget_s = max(case.budget_s - spent_s, _LEAST_SHARE * case.budget_s)
        saver = Saver(setting_of(host, entrants), started, evidence)
        experiment = Experiment(context, case, arms, parents, progress, budget_s, saver, whole_trials=case.whole_trials)
        if resumed:
            set_aside_the_rest(resumed)
            take_up(experiment, resumed)
        if not (case.training or case.is_search):
            experiment.announce("starting", budget.left_s(experiment))
        experiment.renew_parents()
        for design in (design for design in designs if design.__name__ not in experiment.designs_done):
            design(experiment)
            experiment.designs_done.append(design.__name__)
            experiment.save(experiment)
        seen = evidence()
    writer.append(READS, seen.reads)
    seen.keep_code(entrants)

    def record(name: str) -> ArmRecord:
        if name in skipped:
            return ArmRecord(name=name, status="skipped", reason=skipped[name])
        failure, placement = experiment.failures.get(name), entrants[name].placement
        outcome = record_of(name, failure) if failure else ArmRecord(name=name, status="ok")
        where = {
            "environment": placement.launcher.environment,
            "probe": experiment.learned(name).probe or entrants[name].probe,
            "variables": placement.speed_variables,
        }
        return outcome if outcome.status == "skipped" else outcome.model_copy(update=where)

    busy = {BUSY: "too busy to tell"} if experiment.is_too_busy else {}
    writer.seal(
        Attempt(
            case=case.model_copy(update={"arms": seen.arms}),
            fairstep_version=__version__,
            started=started,
            wall_s=round(context.clock(), 3),
            host=host,
            arms=[record(arm.name) for arm in task.arms],
            method=method_of(experiment),
            hindrances={**(hindrances or {}), **hindrances_in(experiment.samples), **busy},
            adds_up=True,
            checksums={},
        )
    )
