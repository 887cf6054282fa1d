"""What a block of steps used and did, from counters that are read before it and after it."""

import resource
from typing import Any


class UsageMeter:
    def __init__(self) -> None:
        self._before = resource.getrusage(resource.RUSAGE_SELF)

    def take(self) -> dict[str, Any]:
        """Since the last call. Between two blocks the process is frozen."""
        before, now = self._before, resource.getrusage(resource.RUSAGE_SELF)
        self._before = now
        faults = now.ru_minflt + now.ru_majflt - before.ru_minflt - before.ru_majflt
        return {"page_faults": faults, "system_s": round(now.ru_stime - before.ru_stime, 6)}


class UpdateCounter:
    """Reads the optimizer's own count, or else how often a parameter was written to. Neither costs a step anything."""

    def __init__(self, optimizer: Any, replayed: bool) -> None:
        groups = getattr(optimizer, "param_groups", [])
        held = [parameter for group in groups for parameter in group["params"] if parameter.requires_grad]
        self._optimizer, self._replayed = optimizer, replayed
        self._watched = held[:: len(held) // 3 or 1] + held[-1:]
        self._before = self._read()

    def take(self, steps: int) -> int | None:
        before, now = self._before, self._read()
        self._before = now
        counted = [max(0, new[0] - (old[0] or 0)) for old, new in zip(before, now, strict=True) if new[0] is not None]
        written = [] if self._replayed else [new[1] - old[1] for old, new in zip(before, now, strict=True)]
        return min(steps, max(counted or written)) if counted or written else None

    def _read(self) -> list[tuple[int | None, int]]:
        state = getattr(self._optimizer, "state", {})
        counts = [state[parameter].get("step") if parameter in state else None for parameter in self._watched]
        return [(n if n is None else int(n), p._version) for n, p in zip(counts, self._watched, strict=True)]
