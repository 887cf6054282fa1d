"""A run in memory, as the analysis and the audit see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fairstep.records.blocks import Blocks, known
from fairstep.records.imported import Imported, Process
from fairstep.records.model import (
    Attempt,
    Block,
    Case,
    Ceilings,
    Census,
    Chore,
    Closed,
    Event,
    Inspection,
    Manifest,
    Opened,
    Phase,
    Quality,
    Ready,
    Sample,
    Soak,
)
from fairstep.records.reads import Reads


@dataclass(eq=False)
class Trial:
    opened: Opened
    file: str = ""
    """Relative to its run."""
    ready: Ready | None = None
    blocks: Sequence[Block] = field(default_factory=list)
    """A list while the trial runs, and `Blocks` once it is read back."""
    closed: Closed | None = None
    chores: list[Chore] = field(default_factory=list)
    soak: Soak | None = None
    census: Census | None = None
    inspection: Inspection | None = None
    quality: Quality | None = None
    _packed: Blocks | None = field(default=None, init=False, repr=False)

    @classmethod
    def imported(cls, process: Process, number: int, unit: str, file: str) -> "Trial":
        """What a log does not say is zero here, and is never shown."""
        opened = Opened(arm=process.arm, round=number, t_s=0, cpus=None, started_alone=True)
        ready = Ready(wall_s=0, import_s=0, build_s=0, parameters=0, unit=unit, epoch_items=None, optimizer="")
        block = Block(phase="timed", t_s=0, threads=0, step_ns=[1], loss=None, items=[1])
        # Not rounded to whole nanoseconds, of which a call may take only a few.
        times = {"step_ns": [seconds * 1e9 for seconds in process.seconds], "loss": process.loss}
        block = block.model_copy(update=times | {"items": process.items or [1.0] * len(process.seconds)})
        return cls(opened, file, ready, Blocks.pack([block], whole_ns=False), Closed())

    def add(self, event: Event) -> None:
        if isinstance(event, Block):
            assert isinstance(self.blocks, list)
            self.blocks.append(event)
        elif isinstance(event, Chore):
            self.chores.append(event)
        else:
            setattr(self, event.event, event)

    @property
    def round(self) -> int:
        return self.opened.round

    @property
    def finished(self) -> bool:
        return self.closed is not None and self.closed.error is None

    def step_ns(self, *phases: Phase) -> list[int]:
        steps: list[int] = self.blocks_of(*phases).step_ns.tolist()
        return steps

    def losses(self, *phases: Phase) -> list[float | None]:
        return known(self.blocks_of(*phases).losses)

    def items(self, *phases: Phase) -> float:
        return float(self.blocks_of(*phases).items.sum())

    def seconds(self, *phases: Phase) -> float:
        return float(self.blocks_of(*phases).step_ns.sum()) / 1e9

    def startup_s(self) -> float:
        """From the launch to the end of the first step, with its parent's work and any later step that compiled."""
        assert self.ready
        return self.opened.parent_s + self.ready.wall_s + self.seconds("first", "compile")

    def blocks_of(self, *phases: Phase) -> Blocks:
        """No phases stands for all."""
        if isinstance(self.blocks, Blocks):
            return self.blocks.of(*phases)
        if self._packed is None or len(self._packed) != len(self.blocks):
            self._packed = Blocks.pack(self.blocks)
        return self._packed.of(*phases)


@dataclass(eq=False)
class CaseLog:
    """The newest complete attempt of a case."""

    case: Case
    folder: str | None = None
    """Relative to the run. None if the case has no complete attempt."""
    attempt: Attempt | None = None
    imported: Imported | None = None
    """It has this in place of an `attempt`, if another tool measured it."""
    trials: list[Trial] = field(default_factory=list)
    telemetry: list[Sample] = field(default_factory=list)
    reads: Reads | None = None
    read_otherwise: dict[str, list[str]] = field(default_factory=dict)
    """By run, the files in which a case that would be of the same workload read other contents."""
    damage: list[str] = field(default_factory=list)
    """One sentence for each file that is missing, changed or unreadable."""
    unchecked: list[str] = field(default_factory=list)
    """One sentence for each file that has no checksum, so that a change in it would not show."""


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
