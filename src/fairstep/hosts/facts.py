"""The hardware, and how much of it this process may use."""

import math
import os
import platform
import subprocess
from collections.abc import Callable
from pathlib import Path

import psutil

from fairstep.errors import InputError
from fairstep.hosts import cgroups
from fairstep.hosts.gpus import nvidia_gpus
from fairstep.hosts.sysfs import CPUS, cpu_list, keyed, read_text
from fairstep.hosts.topology import Topology, last_level_cache_bytes, read_topology
from fairstep.records.model import HostFacts, is_gvisor

LIVE = Path("/")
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


def host_facts(root: Path = LIVE, allowed: set[int] | None = None) -> HostFacts:
    """Of this machine, or of one whose /proc and /sys were copied under `root`. `allowed` replaces the affinity."""
    if root == LIVE and platform.system() == "Darwin":
        return mac_facts(_sysctl)
    topology = read_topology(root)
    if topology is None and root != LIVE:
        raise InputError(f"{root}: has no {CPUS}/cpu0/topology. Name a folder that stands for a Linux machine's /.")
    if topology is None:  # As in some sandboxes.
        cpus = frozenset(os.sched_getaffinity(0))
        topology = Topology([frozenset({cpu}) for cpu in sorted(cpus)], 1, [cpus], frozenset())
    usable = topology.online & (allowed or _allowed(root)) or topology.online
    node_of = {cpu: index for index, node in enumerate(topology.nodes) for cpu in node}
    # Arms with few threads take the first of these, and so stay on one node.
    cores = [sorted(core & usable) for core in topology.cores if core & usable]
    cores.sort(key=lambda core: (core[0] in topology.efficient, node_of.get(core[0], 0), core[0]))
    fast = sum(core[0] not in topology.efficient for core in cores) or len(cores)
    quota, info = cgroups.cpu_quota(root), keyed(root / "proc/cpuinfo")
    flags = (info.get("flags") or info.get("Features") or "").split()
    kernel = platform.release() if root == LIVE else "".join(read_text(root / "proc/version").split()[2:3])
    return HostFacts(
        system="Linux",
        kernel=kernel,
        machine=platform.machine() if root == LIVE else "aarch64" if "Features" in info else "x86_64",
        cpu_model=" ".join(info.get("model name", "").split()) or _arm_model(info),
        instruction_sets=[name for name in _INSTRUCTION_SETS if name in flags],
        packages=topology.packages,
        numa_nodes=len(topology.nodes),
        logical_cpus=len(topology.online),
        physical_cores=len(topology.cores),
        efficiency_cores=len(cores) - fast,
        cores=cores,
        cpu_quota=quota,
        default_threads=fast if quota is None else max(1, min(fast, math.floor(quota))),
        can_bind=not is_gvisor(kernel),  # It accepts the request, and binds nothing.
        virtual="hypervisor" in flags if "flags" in info else None,
        memory_bytes=1024 * int(keyed(root / "proc/meminfo").get("MemTotal", "0").split()[0]),
        cache_bytes=last_level_cache_bytes(root, usable),
        gpus=nvidia_gpus() if root == LIVE else [],
    )


def mac_facts(sysctl: Callable[[str], str]) -> HostFacts:
    """macOS does not say which logical CPUs share a core, and lets nobody bind to one, so the numbers are nominal."""

    def count(name: str) -> int:
        return int(sysctl(name) or 0)

    physical, logical = count("hw.physicalcpu"), count("hw.logicalcpu")
    fast = count("hw.perflevel0.physicalcpu") or physical
    features = {"avx2": "avx2_0", "fma": "fma", "avx512f": "avx512f", "asimd": "neon", "bf16": "arm.FEAT_BF16"}
    return HostFacts(
        system="Darwin",
        kernel=sysctl("kern.osrelease"),
        machine=sysctl("hw.machine"),
        cpu_model=sysctl("machdep.cpu.brand_string") or "unknown processor",
        instruction_sets=[name for name, key in features.items() if count(f"hw.optional.{key}")],
        packages=count("hw.packages") or 1,
        numa_nodes=1,
        logical_cpus=logical,
        physical_cores=physical,
        efficiency_cores=physical - fast,
        cores=[list(range(core, logical, physical)) for core in range(physical)],
        cpu_quota=None,
        default_threads=fast,
        can_bind=False,
        virtual=bool(count("kern.hv_vmm_present")),
        memory_bytes=count("hw.memsize") or psutil.virtual_memory().total,
        cache_bytes=count("hw.l3cachesize") or count("hw.perflevel0.l2cachesize") or None,
    )


def _allowed(root: Path) -> frozenset[int]:
    if root == LIVE:
        return frozenset(os.sched_getaffinity(0))
    return cpu_list(keyed(root / "proc/self/status").get("Cpus_allowed_list", "")) or cgroups.cpuset(root)


def _arm_model(info: dict[str, str]) -> str:
    """Arm's cpuinfo has numbers in place of a name."""
    if "CPU part" in info:
        return f"Arm processor (implementer {info.get('CPU implementer')}, part {info['CPU part']})"
    return "unknown processor"


def _sysctl(name: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()
