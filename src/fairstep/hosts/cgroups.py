"""The limits that Linux's control groups put on this process, in either of their two versions."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from fairstep.hosts.sysfs import cpu_list, keyed, read_number, read_text

_SPARE_SHARE = 0.1


def cpu_quota(root: Path) -> float | None:
    """The tightest limit, in cores, of our control group and its ancestors."""
    limits = []
    for folder, old in _folders(root, "cpu"):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if old else ("cpu.max",)
        words = [word for name in names for word in read_text(folder / name).split()]
        if len(words) == 2 and words[0].isdecimal():
            limits.append(int(words[0]) / int(words[1]))
    return min(limits, default=None)


def cpuset(root: Path) -> frozenset[int]:
    """Empty if none is set. Only a dump of a machine needs this: a live process's affinity already obeys it."""
    names = ("cpuset.cpus.effective", "cpuset.effective_cpus", "cpuset.cpus")
    texts = (read_text(folder / name) for folder, _ in _folders(root, "cpuset") for name in names)
    return cpu_list(next(filter(None, texts), ""))


def room_bytes(root: Path = Path("/")) -> int:
    """How much more memory a trial may take now, leaving a tenth of what is free to the rest of the host."""
    free = [psutil.virtual_memory().available]
    for folder, old in _folders(root, "memory"):
        names = ("memory.limit_in_bytes", "memory.usage_in_bytes") if old else ("memory.max", "memory.current")
        limit, used = (read_number(folder / name) for name in names)
        if limit is not None and used is not None:
            counts = keyed(folder / "memory.stat")
            cached = ("total_active_file", "total_inactive_file") if old else ("active_file", "inactive_file")
            free.append(limit - used + sum(int(counts.get(name, 0)) for name in cached))
    return max(0, round(min(free) * (1 - _SPARE_SHARE)))


def _folders(root: Path, controller: str) -> Iterator[tuple[Path, bool]]:
    """Our group's and its ancestors', and whether each is of version 1."""
    groups = [
        line.split(":", 2)[1:] for line in read_text(root / "proc/self/cgroup").splitlines() if line.count(":") > 1
    ]
    if not groups and (group := read_text(root / "proc/self/cpuset")):
        groups = [["", group], ["cpuset", group]]
    for controllers, group in groups:
        if not controllers or controller in controllers.split(","):
            mount, relative = root / _mount_point(root, controllers, controller).lstrip("/"), Path(group.lstrip("/"))
            yield from ((mount / level, bool(controllers)) for level in (relative, *relative.parents))


def _mount_point(root: Path, controllers: str, controller: str) -> str:
    mounts = (line.split() for line in read_text(root / "proc/mounts").splitlines())
    for _, point, kind, options, *_ in (fields for fields in mounts if len(fields) > 3):
        if (kind == "cgroup" and controller in options.split(",")) if controllers else kind == "cgroup2":
            return point
    return f"sys/fs/cgroup/{controllers}"
