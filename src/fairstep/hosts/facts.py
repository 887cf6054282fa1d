"""The hardware, and how much of it this process may use."""

import math
import os
import platform
import subprocess
from pathlib import Path

import psutil

from fairstep.hosts.cgroups import cpu_quota, read_or_empty
from fairstep.hosts.gpus import nvidia_gpus
from fairstep.records.model import HostFacts

_INSTRUCTION_SETS = (
    "avx2",
    "fma",
    "avx512f",
    "avx512_bf16",
    "avx512_fp16",
    "amx_bf16",
    "amx_fp16",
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
    efficient = _cpu_list(read_or_empty(root / "sys/devices/cpu_atom/cpus"))
    if siblings:
        cores = [usable for core in siblings if (usable := sorted(allowed & core))]
        cores.sort(key=lambda core: (core[0] in efficient, core[0]))
        fast = sum(core[0] not in efficient for core in cores) or len(cores)
    else:
        cores = [[cpu] for cpu in sorted(allowed)][: psutil.cpu_count(logical=False)]
        fast = int(_sysctl("hw.perflevel0.physicalcpu") or len(cores))
    quota = cpu_quota(root)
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
        cache_bytes=_cache_bytes(root, allowed),
        gpus=nvidia_gpus(),
    )


def _siblings(root: Path) -> list[frozenset[int]]:
    files = root.glob("sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list")
    return [core for core in {_cpu_list(read_or_empty(file)) for file in files} if core]


def _cpu_list(text: str) -> frozenset[int]:
    """Parse the kernel's "0-3,8"."""
    spans = (part.split("-") for part in text.split(",") if part)
    return frozenset(cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1))


def _cache_bytes(root: Path, allowed: set[int]) -> int | None:
    """Each cache counts once, however many cores share it."""
    caches: dict[tuple[str, str], int] = {}
    for folder in (f for cpu in allowed for f in root.glob(f"sys/devices/system/cpu/cpu{cpu}/cache/index*")):
        level, sharers, size = (read_or_empty(folder / name) for name in ("level", "shared_cpu_list", "size"))
        if size[:-1].isdecimal() and size.endswith("K"):
            caches[level, sharers] = int(size[:-1]) * 1024
    return sum(size for (level, _), size in caches.items() if level == max(caches)[0]) or None


def _cpuinfo(root: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in reversed(read_or_empty(root / "proc/cpuinfo").splitlines()))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _sysctl(name: str) -> str:
    if platform.system() != "Darwin":
        return ""
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()
