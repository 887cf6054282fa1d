"""Measures one case into a new attempt folder."""

import random
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from fairstep import __version__
from fairstep.measure import pacing
from fairstep.measure.process import Placement, WorkerError
from fairstep.measure.rounds import Round
from fairstep.measure.site import Site
from fairstep.measure.trial import CHECK_ROUND, SEED, Context
from fairstep.records.model import Arm, ArmRecord, Attempt, Case, HostFacts, Method, Probe
from fairstep.records.run import Trial
from fairstep.records.writing import AttemptWriter
from fairstep.stats.intervals import FEWEST_ROUNDS
from fairstep.suite.expansion import Task

_LEAST_PATIENCE_S = 600
_USUAL_START_S = 5.0

Progress = Callable[[str, float, float], None]
"""Told the stage, the seconds spent and the seconds left. It is never called while a block is running."""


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
) -> None:
    """A workload that fails is a result like any other: the attempt is completed, and says so."""
    started, began = datetime.now(UTC), clock()
    for source in task.sources:
        name = source.relative_to(task.file.parent).as_posix()
        writer.keep_text(f"source/{name}", source.read_text(encoding="utf-8", errors="replace"))
    arms = [(arm, entrants[arm.name].placement) for arm in task.arms if arm.name in entrants]
    with ExitStack() as stack:
        readable = [task.folder, task.file.parent, *task.data]
        launchers = {placement.launcher for _, placement in arms}
        sites = {launcher: stack.enter_context(closing(Site(launcher, readable))) for launcher in launchers}
        context = Context(task, sites, writer, lambda: clock() - began, max(_LEAST_PATIENCE_S, case.budget_s))
        rounds = _Rounds(context, case, arms, progress)
        method = rounds.run()

    def record(name: str) -> ArmRecord:
        if name in skipped:
            return ArmRecord(name=name, status="skipped", reason=skipped[name])
        failure = rounds.failures.get(name)
        return ArmRecord(
            name=name,
            status="failed" if failure else "ok",
            reason=str(failure) if failure else None,
            traceback=failure.traceback if failure else None,
            environment=entrants[name].placement.launcher.environment,
            probe=entrants[name].probe,
        )

    writer.seal(
        Attempt(
            case=case,
            fairstep_version=__version__,
            started=started.isoformat(timespec="seconds"),
            wall_s=round(context.clock(), 3),
            host=host,
            arms=[record(arm.name) for arm in task.arms],
            method=method,
            checksums={},
        )
    )


class _Rounds:
    def __init__(self, context: Context, case: Case, arms: list[tuple[Arm, Placement]], progress: Progress) -> None:
        self.failures: dict[str, WorkerError] = {}
        self._context = context
        self._case = case
        self._arms = arms
        self._progress = progress
        self._trials: dict[str, list[Trial]] = {arm.name: [] for arm, _ in arms}
        # New for each attempt, so that no order is favoured across attempts. It is recorded.
        self._order_seed = random.SystemRandom().randrange(2**32)
        self._order = random.Random(self._order_seed)
        self._done = 0
        self._overhead_s = _USUAL_START_S
        self._free_batches: dict[str, int] = {}

    def run(self) -> Method:
        self._report("checking parity")
        with Round(self._context, CHECK_ROUND, self._order) as check:
            check.start(self._arms, alone=False)
            self._overhead_s = self._context.clock()
            check.check_parity(self._case.budget_s)
        self._drop_failed(check)
        while not (stopped_by := self._reason_to_stop()):
            self._measure_round()
        return Method(
            seed=SEED,
            order_seed=self._order_seed,
            block_s=pacing.BLOCK_S,
            settle_s=pacing.SETTLE_S,
            free_batches=self._free_batches,
            rounds=self._done,
            stopped_by=stopped_by,
        )

    def _measure_round(self) -> None:
        number, clock = self._done + 1, self._context.clock
        self._report(f"round {number}")
        began = clock()
        with Round(self._context, number, self._order) as current:
            current.start(self._arms, alone=number == 1)
            current.first_steps()
            if number == 1:
                self._report("round 1, finding the warm-up")
                current.warm_up_until_steady(pacing.first_warmup_s(self._case.budget_s))
                self._free_batches = current.find_free_batches()
            else:
                self._overhead_s = clock() - began
                warmup_s, steps = pacing.warmup_for(list(self._trials.values()))
                current.warm_up(warmup_s, dict(zip(self._trials, steps, strict=True)))
            current.take_turns(self._turns_s(), self._free_batches)
        for trial in current.trials:
            self._trials[trial.arm.name].append(trial.log)
        self._drop_failed(current)
        self._done = number

    def _drop_failed(self, finished: Round) -> None:
        self.failures |= finished.failures
        self._arms = [(arm, placement) for arm, placement in self._arms if arm.name not in self.failures]
        self._trials = {arm.name: self._trials[arm.name] for arm, _ in self._arms}

    def _reason_to_stop(self) -> Literal["budget", "target_error", "no_arms"] | None:
        if not self._arms:
            return "no_arms"
        if self._done < FEWEST_ROUNDS:
            return None
        if pacing.precise_enough(list(self._trials.values()), self._case.target_error):
            return "target_error"
        return "budget" if self._context.clock() + self._next_round_s() > self._case.budget_s else None

    def _turns_s(self) -> float:
        return pacing.turns_s(self._case.budget_s, len(self._arms))

    def _next_round_s(self) -> float:
        if not self._done:
            return self._overhead_s + self._turns_s()
        warmup_s, _ = pacing.warmup_for(list(self._trials.values()))
        step_s = [pacing.recent_step_s(trials[-1]) for trials in self._trials.values()]
        block_s = max(map(pacing.block_s, step_s, (self._free_batches[name] for name in self._trials)))
        turns_s = max(self._turns_s(), pacing.FEWEST_TURNS * block_s * len(step_s))
        return self._overhead_s + sum(max(warmup_s, one) for one in step_s) + turns_s

    def _report(self, stage: str) -> None:
        spent_s = self._context.clock()
        owed_s = max(1, FEWEST_ROUNDS - self._done) * self._next_round_s()
        self._progress(stage, spent_s, max(self._case.budget_s - spent_s, owed_s))
