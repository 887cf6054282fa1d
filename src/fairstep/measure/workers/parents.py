"""The processes from which a case's trials are forked. Arms that are placed alike share one."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from fairstep.measure.context import Context
from fairstep.measure.workers.errors import WorkerError
from fairstep.measure.workers.process import Placement, WorkerProcess
from fairstep.protocol import ImportTorch


@dataclass(frozen=True)
class Parent:
    number: int
    placement: Placement
    worker: WorkerProcess
    start_s: float
    """From its launch until it had imported torch."""


class Parents:
    def __init__(self, context: Context, cores: int, earlier: int = 0) -> None:
        """`earlier` is how many there were before an interruption."""
        self.generations = 0
        self.began_s = self.start_s = 0.0
        self._context = context
        self._cores = cores
        self._living: list[Parent] = []
        self._unforkable: list[Placement] = []
        self._count = earlier

    def of(self, placement: Placement) -> Parent | None:
        """None where each trial has to import for itself."""
        return next((parent for parent in self._living if parent.placement == placement), None)

    def cancel_out(self, placements: Iterable[Placement]) -> bool:
        """Whether no lasting offset can part any two of these arms."""
        return len({parent and parent.number for parent in map(self.of, placements)}) <= 1

    def renew(self, placements: Iterable[Placement]) -> None:
        if not self._context.task.file:  # No arm imports torch.
            return
        self.close()
        self.began_s = self._context.clock()
        self.provide(placements)
        self.generations += 1
        self.start_s = self._context.clock() - self.began_s

    def provide(self, placements: Iterable[Placement]) -> None:
        """For these and no others. They start together, but no more at once than there are cores: that is timed."""
        needed = list(placements) if self._context.task.file else []
        for parent in [parent for parent in self._living if parent.placement not in needed]:
            self._living.remove(parent)
            parent.worker.close()
        wanted: list[Placement] = []
        for placement in needed:
            if placement not in wanted + self._unforkable and not self.of(placement):
                wanted.append(placement)
        for first in range(0, len(wanted), self._cores):
            launched_at = time.time()
            for placement, worker in [(one, self._launch(one)) for one in wanted[first : first + self._cores]]:
                self._adopt(placement, worker, launched_at)

    def close(self) -> None:
        while self._living:
            self._living.pop().worker.close()

    def _launch(self, placement: Placement) -> WorkerProcess:
        worker = WorkerProcess(self._context.supervisors[placement.launcher], placement, self._context.task.folder)
        worker.send(ImportTorch())
        return worker

    def _adopt(self, placement: Placement, worker: WorkerProcess, launched_at: float) -> None:
        try:
            reply = worker.receive(ImportTorch(), self._context.patience_s)
        except WorkerError:
            reply = None  # A trial will meet the same fault, and report it as its arm's.
        if reply and reply.forks:
            self._count += 1
            self._living.append(Parent(self._count, placement, worker, max(0.0, reply.at - launched_at)))
        else:
            self._unforkable.append(placement)
            worker.close()
