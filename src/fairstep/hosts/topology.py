"""How a Linux host's online CPUs make up cores, packages and NUMA nodes."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from fairstep.hosts.sysfs import CPUS, cpu_list, cpu_set, read_number, read_text

# A chip's favoured cores clock up to a tenth higher than others of their kind. Efficiency cores are further behind.
_ANOTHER_KIND = 1.2


@dataclass(frozen=True)
class Topology:
    cores: list[frozenset[int]]
    """The logical CPUs of each."""
    packages: int
    nodes: list[frozenset[int]]
    efficient: frozenset[int]

    @property
    def online(self) -> frozenset[int]:
        return frozenset().union(*self.cores)


def read_topology(root: Path) -> Topology | None:
    """None where there is no sysfs to read."""
    folders = {int(path.name[3:]): path for path in root.glob(f"{CPUS}/cpu[0-9]*") if path.name[3:].isdecimal()}
    listed = cpu_list(read_text(root / CPUS / "online")) or frozenset(folders)
    online = frozenset(cpu for cpu in listed & set(folders) if read_text(folders[cpu] / "online") != "0")
    # By siblings, since `core_id` may repeat within a package.
    siblings = {cpu: cpu_set(folders[cpu] / "topology", "thread_siblings_list", "thread_siblings") for cpu in online}
    if not any(siblings.values()):
        return None
    nodes = (cpu_set(path, "cpulist", "cpumap") & online for path in root.glob("sys/devices/system/node/node[0-9]*"))
    return Topology(
        cores=sorted({own & online | {cpu} for cpu, own in siblings.items()}, key=min),
        packages=len({read_text(folders[cpu] / "topology/physical_package_id") for cpu in online}),
        nodes=sorted(filter(None, nodes), key=min) or [online],
        efficient=cpu_list(read_text(root / "sys/devices/cpu_atom/cpus"))
        or _slower_kind({c: folders[c] for c in online}),
    )


def last_level_cache_bytes(root: Path, cpus: frozenset[int]) -> int | None:
    """Each cache counts once, however many cores share it."""
    caches: dict[tuple[str, frozenset[int]], int] = {}
    for folder in (f for cpu in cpus for f in root.glob(f"{CPUS}/cpu{cpu}/cache/index*")):
        if (size := read_text(folder / "size")).endswith("K") and size[:-1].isdecimal():
            caches[read_text(folder / "level"), cpu_set(folder, "shared_cpu_list", "shared_cpu_map")] = (
                int(size[:-1]) * 1024
            )
    last = max((level for level, _ in caches), default=None)
    return sum(size for (level, _), size in caches.items() if level == last) or None


def _slower_kind(folders: dict[int, Path]) -> frozenset[int]:
    """The CPUs below the widest gap in capacity, or else in top frequency, if that gap is wide."""
    for name in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
        scores = {cpu: read_number(folder / name) or 0 for cpu, folder in folders.items()}
        if all(scores.values()):
            low, high = max(pairwise(sorted(set(scores.values()))), key=lambda gap: gap[1] / gap[0], default=(1, 1))
            if high >= _ANOTHER_KIND * low:
                return frozenset(cpu for cpu, score in scores.items() if score <= low)
    return frozenset()
