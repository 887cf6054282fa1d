"""What a block of steps used and did, from counters that are read before it and after it."""

import multiprocessing
import resource
import threading
from typing import Any

from torch.nn.parameter import is_lazy

from fairstep.protocol import StepUsage
from fairstep.worker.training.optimizers import held_by

_MOST_WATCHED = 16


class UsageMeter:
    def __init__(self) -> None:
        self._before = resource.getrusage(resource.RUSAGE_SELF)

    def take(self) -> StepUsage:
        """Since the last call. Between two blocks the process is frozen."""
        before, now = self._before, resource.getrusage(resource.RUSAGE_SELF)
        self._before = now
        faults = now.ru_minflt + now.ru_majflt - before.ru_minflt - before.ru_majflt
        # No process gets this far without a fault, so none at all means that they are not counted, as under gVisor.
        return StepUsage(
            page_faults=faults if now.ru_minflt else None, system_s=round(now.ru_stime - before.ru_stime, 6)
        )


def count_helpers(idle_threads: int = 0) -> int:
    """The processes or threads that run beside the steps, such as a loader's workers."""
    return max(len(multiprocessing.active_children()), threading.active_count() - 1 - idle_threads)


class UpdateCounter:
    """Reads the optimizers' own counts, or else how often a parameter was written to. Neither costs a step anything.

    A step counts as an update if it updated any parameter: a GAN's generator, or an expert, need not have its turn.
    """

    def __init__(self, model: Any, optimizers: list[Any], replayed: bool) -> None:
        self._replayed = replayed
        states = [(getattr(optimizer, "state", {}), held_by([optimizer])) for optimizer in optimizers]
        owned = [(state, parameter) for state, held in states for parameter in held if parameter.requires_grad]
        owned = owned or [({}, parameter) for parameter in model.parameters() if parameter.requires_grad]
        self._watched = owned[:: len(owned) // _MOST_WATCHED + 1] + owned[-1:]
        self._before = self._read()

    def take(self, steps: int) -> int | None:
        before, now = self._before, self._read()
        self._before = now
        updates = []
        for (old_count, old_writes), (count, writes) in zip(before, now, strict=True):
            if count is not None:
                updates.append(max(0, count - (old_count or 0)))
            elif not self._replayed:
                updates.append(writes - old_writes)
        return min(steps, max(updates)) if updates else None

    def _read(self) -> list[tuple[int | None, int]]:
        counts = [state.get(parameter, {}).get("step") for state, parameter in self._watched]
        writes = [0 if is_lazy(parameter) else parameter._version for _, parameter in self._watched]
        return [(None if count is None else int(count), n) for count, n in zip(counts, writes, strict=True)]
