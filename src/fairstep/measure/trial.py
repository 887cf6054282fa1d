"""One fresh worker of one arm, logging everything that it does."""

from pathlib import Path
from typing import Any

from fairstep.files import slug
from fairstep.measure.context import Context
from fairstep.measure.parents import Parent
from fairstep.measure.process import Placement, WorkerProcess
from fairstep.records.model import Arm, Block, Chore, ChoreName, Closed, Opened, Phase, Ready, Record
from fairstep.records.run import Trial
from fairstep.stats.trials import TRACED
from fairstep.suite.expansion import locate

SEED = 0
CHECK_ROUND = 0
_SERIES = ("step_ns", "loss", "items")
_NAMED_FILES = 10
_WRITE_EVERY_S = 1.0


class LiveTrial:
    def __init__(
        self, context: Context, arm: Arm, placement: Placement, parent: Parent | None, round_number: int, alone: bool
    ) -> None:
        task = context.task
        self.arm = arm
        self.traced_steps, self.traced_s = 0, 0.0
        self._peak_memory_bytes: int | None = None
        self._unwritten: list[Record] = []
        self._written_s = 0.0
        self._context = context
        self._undeclared: set[Path] = set()
        self._name = f"trials/round-{round_number:03d}-arm-{task.arms.index(arm) + 1}-{slug(arm.name)}"
        opened = Opened(
            arm=arm.name,
            round=round_number,
            t_s=self._now(),
            cpus=placement.cpus,
            started_alone=alone,
            parent=parent.number if parent else None,
            parent_s=round(parent.start_s, 6) if parent else 0.0,
        )
        self.log = Trial(opened)
        self._append(opened)
        self._worker = WorkerProcess(
            context.sites[placement.launcher], placement, task.folder, parent.worker if parent else None
        )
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

    def run(self, *parts: tuple[Phase, int], split: bool = False) -> None:
        """Run the given numbers of steps without a break, and log each part under its phase."""
        t_s = self._now()
        count = sum(steps for _, steps in parts)
        expected_s = count * max(self.log.blocks[-1].step_ns) / 1e9 if self.log.blocks else 0.0
        reply = self._ask(expected_s, op="run", steps=count, split=split)
        self._undeclared.update(filter(self._context.task.is_undeclared, map(Path, reply.get("opened", []))))
        counts = {"threads": reply["threads"], "helpers": reply.get("helpers", 0)}
        first = 0
        for phase, steps in parts:
            if steps:
                series = {key: reply[key][first : first + steps] for key in _SERIES}
                if "parts_ns" in reply:
                    series["parts_ns"] = {part: ns[first : first + steps] for part, ns in reply["parts_ns"].items()}
                block = Block(phase=phase, t_s=round(t_s, 6), **counts, **series)
                self.log.blocks.append(block)
                self._append(block)
                first += steps
                t_s += (spent_s := sum(block.step_ns) / 1e9)
                if phase in TRACED:
                    self.traced_steps, self.traced_s = self.traced_steps + steps, self.traced_s + spent_s

    def note_memory(self) -> None:
        self._peak_memory_bytes = self._ask(op="memory")["peak_bytes"]

    def time_chore(self, name: ChoreName) -> None:
        if (seconds := self._ask(op="chore", chore=name)["seconds"]) is not None:
            self.log.chores.append(Chore(name=name, seconds=seconds))
            self._append(self.log.chores[-1])

    def close(self, error: str | None = None) -> None:
        if self.log.closed:
            return
        self.log.closed = Closed(
            error=error,
            undeclared_files=sorted(map(str, self._undeclared))[:_NAMED_FILES],
            peak_memory_bytes=self._peak_memory_bytes,
        )
        if printed := self._worker.close():
            self._context.writer.keep_text(f"{self._name}.output.txt", printed)
        self._append(self.log.closed)

    def _ask(self, expected_s: float = 0.0, **request: Any) -> dict[str, Any]:
        self._worker.send(**request)
        return self._worker.receive(self._context.patience_s + 2 * expected_s)

    def _now(self) -> float:
        return round(self._context.clock(), 6)

    def _append(self, event: Record) -> None:
        """Blocks are written in batches, since every pause between two of them costs precision."""
        self._unwritten.append(event)
        if not isinstance(event, Block) or event.t_s - self._written_s >= _WRITE_EVERY_S:
            self._context.writer.append(f"{self._name}.jsonl", *self._unwritten)
            self._unwritten, self._written_s = [], self._now()
