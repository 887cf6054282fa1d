"""What all processes of an attempt share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fairstep.environments.launchers import Launcher
from fairstep.measure.meters import Meters
from fairstep.measure.site import Site
from fairstep.records.model import HostFacts
from fairstep.records.writing import AttemptWriter
from fairstep.suite.task import Task


@dataclass(frozen=True)
class Context:
    task: Task
    sites: Mapping[Launcher, Site]
    writer: AttemptWriter
    clock: Callable[[], float]
    patience_s: float
    meters: Meters
    host: HostFacts
