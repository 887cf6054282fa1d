"""A run in memory, as the analysis and the audit see it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fairstep.observations import Ceilings
from fairstep.protocol import Capabilities
from fairstep.records.capabilities import capabilities_of, capabilities_of_log
from fairstep.records.imported import Imported, LogOrigin, Process
from fairstep.records.model import Attempt, Case, Manifest, Sample, Sealed, Target
from fairstep.records.reads import Reads
from fairstep.records.trial import Trial

DELETED, REPLACED = "It has been deleted.", "The case was measured again."


@dataclass(frozen=True)
class Sitting:
    """One of the attempts that a case's log is made of."""

    folder: str
    attempt: Attempt
    rounds: range
    """As the log numbers them."""


@dataclass(eq=False)
class CaseLog:
    """A case's newest complete attempt, as it is read. The audit then pools it with the `earlier` ones."""

    case: Case
    folder: str | None = None
    """Relative to the run. None if the case has no complete attempt."""
    attempt: Attempt | None = None
    imported: Imported | None = None
    """It has this in place of an `attempt`, and `processes` in place of `trials`, if another tool measured it."""
    trials: list[Trial] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    telemetry: list[Sample] = field(default_factory=list)
    reads: Reads | None = None
    read_otherwise: dict[str, list[str]] = field(default_factory=dict)
    """By run, the files in which a case that would be of the same workload read other contents."""
    damage: list[str] = field(default_factory=list)
    """One sentence for each file that is missing, changed or unreadable."""
    unchecked: list[str] = field(default_factory=list)
    """One sentence for each file that has no checksum, so that a change in it would not show."""
    earlier: list["CaseLog"] = field(default_factory=list)
    """The case's other complete attempts, oldest first."""
    pooled: list[Sitting] = field(default_factory=list)
    """Only if it is made of several attempts."""
    looks: int = 1
    """How many attempts could have given its answer, whether or not they are pooled."""
    trainings: list["CaseLog"] = field(default_factory=list)
    """The cases that train its arms to a target, one for each seed."""
    searches: list["CaseLog"] = field(default_factory=list)
    """The cases that chose its arms' settings, one for each arm that has a `tune`."""

    @property
    def target(self) -> Target | None:
        return next((log.case.training.target for log in self.trainings if log.case.training), None)

    @property
    def sittings(self) -> list[Sitting]:
        if self.pooled or not (self.folder and self.attempt):
            return self.pooled
        return [Sitting(self.folder, self.attempt, range(1, self.attempt.method.rounds + 1))]

    @property
    def has_whole_trials(self) -> bool:
        return self.attempt is not None and self.attempt.method.design == "whole-trials"

    @property
    def seal(self) -> Sealed | None:
        return self.attempt or self.imported

    @property
    def origins(self) -> dict[str, LogOrigin]:
        """By arm, the other tool's log that its times were read from."""
        return self.imported.sources if self.imported else {}

    @cached_property
    def capabilities(self) -> dict[str, Capabilities]:
        """By arm."""
        if self.imported:
            return {name: capabilities_of_log(origin) for name, origin in self.origins.items()}
        started = {trial.opened.arm: trial.ready for trial in reversed(self.trials) if trial.is_timed}
        return {arm.name: capabilities_of(arm, started.get(arm.name)) for arm in self.case.arms}


@dataclass(frozen=True)
class UnusedAttempt:
    folder: str
    reason: str


@dataclass(eq=False)
class Run:
    name: str
    """The run's path within the folder that it was found in."""
    host: str
    """The manifest's host name, made distinct if another machine claims it too."""
    manifest: Manifest
    cases: list[CaseLog]
    unused: list[UnusedAttempt]
    path: Path

    @cached_property
    def ceilings(self) -> dict[str, list[Ceilings]]:
        """By device, all that its probes saw."""
        found: dict[str, list[Ceilings]] = {}
        for attempt in (log.attempt for log in self.cases if log.attempt):
            devices = {arm.name: arm.device for arm in attempt.case.arms}
            for record in attempt.arms:
                seen = found.setdefault(devices.get(record.name, ""), [])
                if record.probe and record.probe.ceilings and record.probe.ceilings not in seen:
                    seen.append(record.probe.ceilings)
        return found
