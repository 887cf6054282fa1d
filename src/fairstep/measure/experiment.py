"""One case while it is measured: the arms that are still in it, and what they have given so far."""

import random
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fairstep.measure.context import Context
from fairstep.measure.spec import TrialSpec, start_request
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import SkippedError, WorkerError
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.protocol import Capabilities, Evaluate
from fairstep.records.capabilities import capabilities_of
from fairstep.records.model import Arm, Case, Sample, Searched, StoppedBy
from fairstep.records.trial import Trial
from fairstep.records.unfinished import Learned
from fairstep.stats.intervals import Estimate

INTERRUPTED = "The measurement was interrupted."
_NOTHING_LEARNED = Learned()


@dataclass(frozen=True)
class Status:
    stage: str
    spent_s: float
    left_s: float
    so_far: Sequence[tuple[str, str, Estimate]] = ()
    """The speedups in the rounds so far, each with its baseline and its candidate. Nothing has audited them."""
    needed_s: float | None = None
    """Given once the least measurement is known to outlast the budget, and again if it turns out much longer."""
    step_s: float | None = None
    """Of the training to a target that is under way."""


Progress = Callable[[Status], None]
"""It is never called while a block is running."""


class Placed(NamedTuple):
    arm: Arm
    placement: Placement


@dataclass
class Experiment:
    context: Context
    case: Case
    arms: list[Placed]
    parents: Parents
    progress: Progress
    budget_s: float
    """What this attempt may spend. Earlier ones, and the probes, may have used a part of the case's."""
    save: Callable[["Experiment"], None] = lambda _: None
    """Call it between rounds. An attempt that is interrupted goes on from the last call."""
    timed: dict[str, list[Trial]] = field(init=False)
    """By arm, a trial for each round so far."""
    rounds: int = 0
    overhead_s: float = 0.0
    """What the last round spent outside its turns."""
    free_batches: dict[str, int] = field(default_factory=dict)
    """By arm. See `pacing.free_batches`."""
    samples: list[Sample] = field(default_factory=list)
    failures: dict[str, WorkerError] = field(default_factory=dict)
    stopped_by: StoppedBy = "no_arms"
    whole_trials: bool = False
    """Whether each trial must end before the next begins."""
    held_up: float = 0.0
    """The share of the latest turns in which a trial waited for a core."""
    checks: dict[str, Trial] = field(default_factory=dict)
    """By arm, its parity check, which shows how long a step takes before any has been timed."""
    designs_done: list[str] = field(default_factory=list)
    trained: list[str] = field(default_factory=list)
    """The arms that have had their training to a target."""
    searched: Searched | None = None
    raced: list[Trial] = field(default_factory=list)
    """In a search: what it has found so far, and its trials."""
    resumed_after: list[int] = field(default_factory=list)
    so_far: Sequence[tuple[str, str, Estimate]] = ()
    is_too_busy: bool = False
    """Whether other programs have so far left the answer open."""
    said_needed_s: float = 0.0

    def __post_init__(self) -> None:
        self.timed = {arm.name: [] for arm, _ in self.arms}
        # New for each attempt, so that no order is favoured across attempts. It is recorded.
        self.order_seed = random.SystemRandom().randrange(2**32)
        self.order = random.Random(self.order_seed)

    def capabilities(self, arm: Arm) -> Capabilities:
        """As its first timed trial declared them."""
        return capabilities_of(arm, next((trial.ready for trial in self.timed[arm.name]), None))

    @property
    def has_own_loops(self) -> bool:
        return any(self.capabilities(arm).own_loop for arm, _ in self.arms)

    @property
    def has_no_rival(self) -> bool:
        """Whether all arms but one have crashed."""
        return self.would_have_no_rival({})

    def would_have_no_rival(self, failures: Mapping[str, WorkerError]) -> bool:
        has_crashed = any(not isinstance(error, SkippedError) for error in (self.failures | dict(failures)).values())
        return has_crashed and sum(arm.name not in failures for arm, _ in self.arms) == 1

    def drop(self, failures: Mapping[str, WorkerError]) -> None:
        self.failures |= failures
        self.arms = [placed for placed in self.arms if placed.arm.name not in self.failures]
        self.timed = {arm.name: self.timed[arm.name] for arm, _ in self.arms}

    def learn(self, name: str, **facts: object) -> None:
        """Of an arm with a loop of its own, which from now on is as it has shown itself."""
        learned = self.context.learned[name] = self.learned(name).model_copy(update=facts)
        self.arms = [Placed(learned.of(arm) if arm.name == name else arm, place) for arm, place in self.arms]

    def learned(self, name: str) -> Learned:
        return self.context.learned.get(name, _NOTHING_LEARNED)

    def renew_parents(self) -> None:
        self.parents.renew(placement for _, placement in self.arms)

    def launch(self, spec: TrialSpec) -> LiveTrial:
        """The caller waits until it is ready, and closes it."""
        return LiveTrial(self.context, spec, self.parents.of(spec.placement))

    @contextmanager
    def trial(self, spec: TrialSpec) -> Iterator[LiveTrial]:
        """One that runs by itself. A WorkerError goes into its log, and is raised again."""
        trial = self.launch(spec)
        error: str | None = INTERRUPTED
        try:
            trial.wait_until_ready()
            yield trial
            error = None
        except WorkerError as failure:
            error = str(failure)
            raise
        finally:
            trial.close(error)

    @contextmanager
    def judge(
        self, spec: TrialSpec, placement: Placement
    ) -> Iterator[Callable[[Path], dict[str, float | None] | None]]:
        """It evaluates the weights that this trial saves: on the CPU, in fp32 and eagerly, whatever they trained in."""
        context, task, parent = self.context, self.context.task, self.parents.of(placement)
        supervisor, patience_s = context.supervisors[placement.launcher], context.patience_s
        with closing(WorkerProcess(supervisor, placement, task.folder, parent.worker if parent else None)) as worker:
            worker.ask(start_request(task, task.code_of(spec.arm), spec.arm.params, spec.seed), patience_s)
            yield lambda file: worker.ask(Evaluate(str(shutil.move(file, worker.home / file.name))), patience_s).metrics

    def announce(self, stage: str, left_s: float) -> None:
        so_far = () if self.context.task.target else self.so_far  # A faster step would be taken for the answer.
        self.progress(Status(stage, self.context.clock(), left_s, so_far))
