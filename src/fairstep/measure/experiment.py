"""One case while it is measured: the arms that are still in it, and what they have given so far."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fairstep.measure.context import Context
from fairstep.measure.spec import TrialSpec
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import WorkerError
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import Placement
from fairstep.protocol import Capabilities
from fairstep.records.capabilities import capabilities_of
from fairstep.records.model import Arm, Case, Sample, StoppedBy
from fairstep.records.trial import Trial

Progress = Callable[[str, float, float], None]
"""Told the stage, the seconds spent and the seconds left. It is never called while a block is running."""
INTERRUPTED = "The measurement was interrupted."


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

    def __post_init__(self) -> None:
        self.timed = {arm.name: [] for arm, _ in self.arms}
        # New for each attempt, so that no order is favoured across attempts. It is recorded.
        self.order_seed = random.SystemRandom().randrange(2**32)
        self.order = random.Random(self.order_seed)

    def capabilities(self, arm: Arm) -> Capabilities:
        """As its first timed trial declared them."""
        return capabilities_of(arm, next((trial.ready for trial in self.timed[arm.name]), None))

    def drop(self, failures: Mapping[str, WorkerError]) -> None:
        self.failures |= failures
        self.arms = [placed for placed in self.arms if placed.arm.name not in self.failures]
        self.timed = {arm.name: self.timed[arm.name] for arm, _ in self.arms}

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

    def announce(self, stage: str, left_s: float) -> None:
        self.progress(stage, self.context.clock(), left_s)
