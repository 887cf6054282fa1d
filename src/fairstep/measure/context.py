"""What all processes of an attempt share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fairstep.environments.launchers import Launcher
from fairstep.measure.meters import Meters
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.records.model import HostFacts
from fairstep.records.unfinished import Learned
from fairstep.records.writing import AttemptWriter
from fairstep.suite.task import Task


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
    learned: dict[str, Learned] = field(default_factory=dict)
    """By arm."""
