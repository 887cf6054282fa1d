"""The checks that need only /proc and /sys, and so work on a copy of another machine's too."""

from collections.abc import Iterator
from pathlib import Path

from fairstep.audit.registry import Judgement
from fairstep.hosts.governors import REMEDY, saves_energy
from fairstep.hosts.sensors import Sensors
from fairstep.records.model import HostFacts

Check = tuple[str, Judgement]


def hardware_checks(host: HostFacts, root: Path) -> Iterator[Check]:
    yield "cores", _cores(host)
    yield "binding", _binding(host)
    yield "cpu-quota", _quota(host)
    yield "numa", _numa(host)
    yield "virtual", _virtual(host)
    sensors = Sensors([cpu for core in host.cores for cpu in core], root)
    yield "governor", _governor(sensors.governor())
    yield "battery", _battery(sensors.on_battery())


def _cores(host: HostFacts) -> Judgement:
    evidence = f"Training gets {host.default_threads} threads, on {len(host.cores)} usable physical cores."
    if host.efficiency_cores:
        evidence += (
            f" The {host.efficiency_cores} efficiency cores are left out, since they would hold the others back."
        )
    if any(len(core) > 1 for core in host.cores):
        evidence += " Second hardware threads are used only with `threads: smt`."
    if len(host.cores) < host.physical_cores:
        evidence += (
            f" The machine has {host.physical_cores} cores in all, so other jobs may share its caches and memory."
        )
        return Judgement("warn", evidence, "Ask for the whole machine. Under Slurm, that is --exclusive.")
    return Judgement("pass", evidence)


def _binding(host: HostFacts) -> Judgement:
    if host.can_bind:
        return Judgement("pass", "Threads can be bound to cores.")
    evidence = f"{host.system} does not let threads be bound to cores, so ratios will be noisier."
    return Judgement("warn", evidence, "Raise the `budget` in the suite file, and close other programs.")


def _quota(host: HostFacts) -> Judgement:
    if host.cpu_quota is None or host.cpu_quota >= len(host.cores):
        return Judgement("pass", "No CPU quota limits the usable cores.")
    evidence = f"A control group allows {host.cpu_quota:g} of {len(host.cores)} cores, and pauses whatever uses more."
    return Judgement("warn", evidence, "Limit the container by whole cores instead, as with Docker's --cpuset-cpus.")


def _numa(host: HostFacts) -> Judgement:
    if (host.numa_nodes or 1) == 1:
        return Judgement("pass", "All cores reach the memory equally fast, since there is one NUMA node.")
    evidence = (
        f"Memory is split over {host.numa_nodes} NUMA nodes, and a step's time depends on which node holds its tensors."
    )
    return Judgement(
        "warn", evidence, "To measure one node, start Fairstep under `numactl --cpunodebind=0 --membind=0`."
    )


def _virtual(host: HostFacts) -> Judgement:
    remedy = "Rely on comparisons made on this machine, and raise the `budget` if you need absolute times."
    if host.virtual is None:
        return Judgement(
            "unknown",
            "The processor does not say whether this is a virtual machine.",
            f"If it is one, its speed may vary. {remedy}",
        )
    if host.virtual:
        return Judgement(
            "warn", "This is a virtual machine, so other users of the same hardware can change its speed.", remedy
        )
    return Judgement("pass", "This is not a virtual machine.")


def _governor(governor: str | None) -> Judgement:
    if governor is None:
        return Judgement(
            "unknown",
            "The system does not show whether it slows the processor to save energy.",
            "Turn off any low-power mode by hand.",
        )
    if saves_energy(governor):
        return Judgement("warn", f"The processor is slowed to save energy (the governor is {governor}).", REMEDY)
    return Judgement("pass", f"The processor's frequency governor is {governor}.")


def _battery(on_battery: bool | None) -> Judgement:
    if on_battery:
        return Judgement("fail", "The machine is running on its battery, which lowers its power limits.", "Plug it in.")
    return Judgement("pass", "The machine shows no battery." if on_battery is None else "The machine is plugged in.")
