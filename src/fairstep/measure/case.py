"""Measures one case into a new attempt folder."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

from fairstep import __version__
from fairstep.environments.launchers import Access
from fairstep.hosts.hindrances import hindrances_in
from fairstep.measure import budget, pacing
from fairstep.measure.context import Context
from fairstep.measure.designs import all_designs
from fairstep.measure.experiment import Experiment, Placed, Progress
from fairstep.measure.meters import Meters
from fairstep.measure.preflight.preparation import prepared_home, prepared_reads
from fairstep.measure.reads import CaseReads
from fairstep.measure.spec import SEED, arm_label
from fairstep.measure.workers.errors import SkippedError
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import Placement
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.observations import Probe
from fairstep.records.model import ArmRecord, Attempt, Case, HostFacts, Method
from fairstep.records.reads import READS
from fairstep.records.writing import AttemptWriter
from fairstep.suite.data import Snapshot
from fairstep.suite.task import Code, Task

_LEAST_PATIENCE_S = 600
_LARGEST_SOURCE_BYTES, _MOST_LISTED_MODULES = 2**20, 500


@dataclass(frozen=True)
class Entrant:
    """An arm that this host can run."""

    placement: Placement
    probe: Probe | None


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
) -> None:
    """A workload that fails is a result like any other: the attempt is completed, and says so."""
    designs = all_designs()  # Importing them is not to come out of the budget.
    started, began = datetime.now(UTC), clock()
    task.check_unchanged()
    prepared_from = prepared_reads(task) or []
    arms = [Placed(arm, entrants[arm.name].placement) for arm in task.arms if arm.name in entrants]
    with ExitStack() as stack:
        access, prepared = Access(task.readable), prepared_home(task)
        launchers = {placement.launcher for _, placement in arms}
        supervisors = {
            launcher: stack.enter_context(closing(Supervisor(launcher, access, prepared))) for launcher in launchers
        }
        meters = stack.enter_context(closing(Meters()))
        patience_s = max(_LEAST_PATIENCE_S, case.budget_s)
        context = Context(task, supervisors, writer, lambda: clock() - began, patience_s, meters, host)
        parents = stack.enter_context(closing(Parents(context, host.default_threads)))
        experiment = Experiment(context, case, arms, parents, progress)
        experiment.announce("starting", budget.left_s(experiment))
        experiment.renew_parents()
        for design in designs:
            design(experiment)
        reads = CaseReads(task, list(supervisors.values()))
    writer.append(READS, reads.record(prepared_from))
    as_run = [reads.as_run(arm) for arm in task.arms]
    snapshot = Snapshot()
    _keep_code(writer, "source", task, reads.modules(None), snapshot)
    for arm in (arm for arm, run in zip(task.arms, as_run, strict=True) if run.code and arm.name in entrants):
        _keep_code(writer, f"variants/{arm_label(task, arm)}", task.code_of(arm), reads.modules(arm), snapshot)
    task.check_unchanged(snapshot)

    def record(name: str) -> ArmRecord:
        if name in skipped:
            return ArmRecord(name=name, status="skipped", reason=skipped[name])
        failure = experiment.failures.get(name)
        if isinstance(failure, SkippedError):
            return ArmRecord(name=name, status="skipped", reason=str(failure), traceback=failure.traceback)
        return ArmRecord(
            name=name,
            status="failed" if failure else "ok",
            reason=str(failure) if failure else None,
            traceback=failure.traceback if failure else None,
            environment=entrants[name].placement.launcher.environment,
            probe=entrants[name].probe,
            variables=entrants[name].placement.speed_variables,
        )

    writer.seal(
        Attempt(
            case=case.model_copy(update={"arms": as_run}),
            fairstep_version=__version__,
            started=started.isoformat(timespec="seconds"),
            wall_s=round(context.clock(), 3),
            host=host,
            arms=[record(arm.name) for arm in task.arms],
            method=_method(experiment),
            hindrances={**(hindrances or {}), **hindrances_in(experiment.samples)},
            checksums={},
        )
    )


def _method(experiment: Experiment) -> Method:
    return Method(
        seed=SEED,
        order_seed=experiment.order_seed,
        block_s=budget.least_block_s(experiment),
        settle_s=pacing.SETTLE_S,
        free_batches=experiment.free_batches,
        rounds=experiment.rounds,
        stopped_by=experiment.stopped_by,
    )


def _keep_code(writer: AttemptWriter, folder: str, code: Code, modules: list[Path], snapshot: Snapshot) -> None:
    """With `modules`, and the Python among its `files`. Of data or a compiled program, only the digest is kept."""
    listed = (file for path in code.data for file in snapshot.files(path) if file.suffix == ".py")
    more = islice(filter(Path.is_file, chain(modules, listed)), _MOST_LISTED_MODULES)
    files = list(dict.fromkeys([*code.code_files, *more]))
    common = os.path.commonpath([path.parent for path in files] or [code.folder])
    for file in (path for path in files if path.stat().st_size <= _LARGEST_SOURCE_BYTES):
        name = file.relative_to(common).as_posix()
        if "\0" not in (text := file.read_text(encoding="utf-8", errors="replace")):
            writer.keep_text(f"{folder}/{name}", text)
