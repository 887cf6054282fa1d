"""The limits that Linux's control groups put on this process, in either of their two versions."""

from collections.abc import Iterator
from pathlib import Path

import psutil

_SPARE_SHARE = 0.1


def cpu_quota(root: Path) -> float | None:
    """The tightest limit, in cores, of our control group and its ancestors."""
    limits = []
    for folder, old in _folders(root, "cpu"):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if old else ("cpu.max",)
        words = [word for name in names for word in read_or_empty(folder / name).split()]
        if len(words) == 2 and words[0].isdecimal():
            limits.append(int(words[0]) / int(words[1]))
    return min(limits, default=None)


def room_bytes(root: Path = Path("/")) -> int:
    """How much more memory a trial may take now, leaving a tenth of what is free to the rest of the host."""
    free = [psutil.virtual_memory().available]
    for folder, old in _folders(root, "memory"):
        names = ("memory.limit_in_bytes", "memory.usage_in_bytes") if old else ("memory.max", "memory.current")
        limit, used = (read_or_empty(folder / name) for name in names)
        if limit.isdecimal() and used.isdecimal():
            counts = dict(line.split() for line in read_or_empty(folder / "memory.stat").splitlines())
            cached = (f"{'total_' * old}{kind}_file" for kind in ("active", "inactive"))
            free.append(int(limit) - int(used) + sum(int(counts.get(name, 0)) for name in cached))
    return max(0, round(min(free) * (1 - _SPARE_SHARE)))


def read_or_empty(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _folders(root: Path, controller: str) -> Iterator[tuple[Path, bool]]:
    """Our group's and its ancestors', and whether each is of version 1."""
    for line in read_or_empty(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for level in (relative, *relative.parents):
                yield root / "sys/fs/cgroup" / controllers / level, bool(controllers)
