"""What all processes of an attempt share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fairstep.environments.launchers import Launcher
from fairstep.measure.meters import Meters
from fairstep.measure.workers.errors import SkippedError
from fairstep.measure.workers.process import Placement
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.records.model import Arm, HostFacts
from fairstep.records.unfinished import Learned
from fairstep.records.writing import AttemptWriter
from fairstep.suite.task import Task


def _nowhere(arm: Arm) -> Placement:
    raise SkippedError(f"{arm.name} has no environment to run in.")


@dataclass(frozen=True)
class Context:
    task: Task
    supervisors: Mapping[Launcher, Supervisor]
    writer: AttemptWriter
    clock: Callable[[], float]
    patience_s: float
    meters: Meters
    host: HostFacts
    budget_s: float = 0.0
    place: Callable[[Arm], Placement] = _nowhere
    """For an arm that a search makes up. Raises SkippedError."""
    learned: dict[str, Learned] = field(default_factory=dict)
    """By arm."""
