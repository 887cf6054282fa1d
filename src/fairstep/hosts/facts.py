"""The hardware, and how much of it this process may use."""

import math
import os
import platform
import subprocess
from pathlib import Path

import psutil

from fairstep.records.model import HostFacts

_INSTRUCTION_SETS = (
    "avx2",
    "fma",
    "avx512f",
    "avx512_bf16",
    "avx512_fp16",
    "amx_bf16",
    "asimd",
    "sve",
    "bf16",
)


def host_facts(root: Path = Path("/"), allowed: set[int] | None = None) -> HostFacts:
    """Read the machine whose /proc and /sys lie under `root`. `allowed` defaults to our own affinity."""
    can_bind = hasattr(os, "sched_getaffinity")
    logical = psutil.cpu_count() or 1
    if allowed is None:
        allowed = os.sched_getaffinity(0) if can_bind else set(range(logical))
    siblings = _siblings(root)
    efficient = _cpu_list(_read(root / "sys/devices/cpu_atom/cpus"))
    if siblings:
        cores = [usable for core in siblings if (usable := sorted(allowed & core))]
        cores.sort(key=lambda core: (core[0] in efficient, core[0]))
        fast = sum(core[0] not in efficient for core in cores) or len(cores)
    else:
        cores = [[cpu] for cpu in sorted(allowed)][: psutil.cpu_count(logical=False)]
        fast = int(_sysctl("hw.perflevel0.physicalcpu") or len(cores))
    quota = _cpu_quota(root)
    info = _cpuinfo(root)
    flags = (info.get("flags") or info.get("Features") or "").split()
    return HostFacts(
        system=platform.system(),
        kernel=platform.release(),
        machine=platform.machine(),
        cpu_model=info.get("model name") or _sysctl("machdep.cpu.brand_string") or "unknown processor",
        instruction_sets=[name for name in _INSTRUCTION_SETS if name in flags],
        logical_cpus=sum(map(len, siblings)) or logical,
        physical_cores=len(siblings) or len(cores),
        cores=cores,
        cpu_quota=quota,
        default_threads=fast if quota is None else max(1, min(fast, math.floor(quota))),
        can_bind=can_bind,
        virtual="hypervisor" in flags if "flags" in info else None,
        memory_bytes=psutil.virtual_memory().total,
    )


def _siblings(root: Path) -> list[frozenset[int]]:
    files = root.glob("sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list")
    return [core for core in {_cpu_list(_read(file)) for file in files} if core]


def _cpu_list(text: str) -> frozenset[int]:
    """Parse the kernel's "0-3,8"."""
    spans = (part.split("-") for part in text.split(",") if part)
    return frozenset(cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1))


def _cpu_quota(root: Path) -> float | None:
    """The tightest limit, in cores, of our control group and its ancestors."""
    limits = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = [word for name in names for word in _read(folder / name).split()]
            if len(words) == 2 and words[0].isdecimal():
                limits.append(int(words[0]) / int(words[1]))
    return min(limits, default=None)


def _cpuinfo(root: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in reversed(_read(root / "proc/cpuinfo").splitlines()))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _sysctl(name: str) -> str:
    if platform.system() != "Darwin":
        return ""
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
