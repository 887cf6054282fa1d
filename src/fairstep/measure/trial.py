"""One fresh worker of one arm, logging everything that it does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fairstep.environments.launchers import Launcher
from fairstep.files import slug
from fairstep.measure.process import Placement, WorkerProcess
from fairstep.measure.site import Site
from fairstep.records.model import Arm, Block, Closed, Opened, Phase, Ready
from fairstep.records.run import Trial
from fairstep.records.writing import AttemptWriter
from fairstep.suite.expansion import Task, locate

SEED = 0
CHECK_ROUND = 0
_SERIES = ("step_ns", "data_ns", "loss", "items")
_NAMED_FILES = 10


@dataclass(frozen=True)
class Context:
    """What all trials of an attempt share."""

    task: Task
    sites: Mapping[Launcher, Site]
    writer: AttemptWriter
    clock: Callable[[], float]
    patience_s: float


class LiveTrial:
    def __init__(self, context: Context, arm: Arm, placement: Placement, round_number: int, alone: bool) -> None:
        task = context.task
        self.arm = arm
        self._context = context
        self._undeclared: set[Path] = set()
        self._name = f"trials/round-{round_number:03d}-arm-{task.arms.index(arm) + 1}-{slug(arm.name)}"
        opened = Opened(arm=arm.name, round=round_number, t_s=self._now(), cpus=placement.cpus, started_alone=alone)
        self.log = Trial(opened)
        self._append(opened)
        self._worker = WorkerProcess(context.sites[placement.launcher], placement, task.folder)
        # Parity is checked at the workload's own parameters, since an arm's may change the work on purpose.
        checking = round_number == CHECK_ROUND
        params = task.params if checking else task.params | arm.params
        paths = {name: str(locate(task.folder, str(params[name]))) for name in task.path_params if params.get(name)}
        self._worker.send(
            op="start",
            file=str(task.file),
            function=task.function,
            params=params | paths,
            paths=list(paths),
            seed=SEED,
            portable=checking,
        )

    def wait_until_ready(self) -> None:
        reply = self._worker.receive(self._context.patience_s)
        self.log.ready = Ready(wall_s=self._now() - self.log.opened.t_s, **reply)
        self._append(self.log.ready)

    def run(self, *parts: tuple[Phase, int]) -> None:
        """Run the given numbers of steps without a break, and log each part under its phase."""
        t_s = self._now()
        self._worker.send(op="run", steps=sum(steps for _, steps in parts))
        reply = self._worker.receive(self._context.patience_s)
        self._undeclared.update(filter(self._context.task.is_undeclared, map(Path, reply.get("opened", []))))
        counts = {"threads": reply["threads"], "helpers": reply.get("helpers", 0)}
        first = 0
        for phase, steps in parts:
            if steps:
                series = {key: reply[key][first : first + steps] for key in _SERIES if key in reply}
                block = Block(phase=phase, t_s=round(t_s, 6), **counts, **series)
                self.log.blocks.append(block)
                self._append(block)
                first += steps
                t_s += sum(block.step_ns) / 1e9

    def close(self, error: str | None = None) -> None:
        if self.log.closed:
            return
        self.log.closed = Closed(error=error, undeclared_files=sorted(map(str, self._undeclared))[:_NAMED_FILES])
        if printed := self._worker.close():
            self._context.writer.keep_text(f"{self._name}.output.txt", printed)
        self._append(self.log.closed)

    def _now(self) -> float:
        return round(self._context.clock(), 6)

    def _append(self, event: Opened | Ready | Block | Closed) -> None:
        self._context.writer.append(f"{self._name}.jsonl", event)
