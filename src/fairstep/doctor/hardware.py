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
    evidence = f"An arm gets {host.default_threads} threads, of {len(host.cores)} usable physical cores."
    if host.efficiency_cores:
        evidence += (
            f" The {host.efficiency_cores} efficiency cores are left out, since they would hold the others back."
        )
    if any(len(core) > 1 for core in host.cores):
        evidence += " Second hardware threads are used only with `threads: smt`."
    if len(host.cores) < host.physical_cores:
        evidence += f" The host has {host.physical_cores}, so other jobs may share its caches and memory."
        return Judgement("warn", evidence, "Ask for the whole machine. Under Slurm, that is --exclusive.")
    return Judgement("pass", evidence)


def _binding(host: HostFacts) -> Judgement:
    if host.can_bind:
        return Judgement("pass", "Threads can be bound to cores.")
    evidence = f"{host.system} does not let threads be bound to cores, so ratios will be noisier."
    return Judgement("warn", evidence, "Raise the suite's `budget`, and close other programs.")


def _quota(host: HostFacts) -> Judgement:
    if host.cpu_quota is None or host.cpu_quota >= len(host.cores):
        return Judgement("pass", "No CPU quota limits the usable cores.")
    evidence = f"A control group allows {host.cpu_quota:g} of {len(host.cores)} cores, and pauses whatever uses more."
    return Judgement("warn", evidence, "Limit the container by whole cores instead, as with Docker's --cpuset-cpus.")


def _numa(host: HostFacts) -> Judgement:
    if (host.numa_nodes or 1) == 1:
        return Judgement("pass", "All memory is equally near.")
    evidence = f"Memory is split over {host.numa_nodes} NUMA nodes, and a step's time depends on where its tensors lie."
    return Judgement(
        "warn", evidence, "To measure one node, start Fairstep under `numactl --cpunodebind=0 --membind=0`."
    )


def _virtual(host: HostFacts) -> Judgement:
    remedy = "Rely on ratios within this host, and give absolute times a larger `budget`."
    if host.virtual is None:
        return Judgement(
            "unknown", "The processor does not say whether this is a virtual machine.", f"If it is: {remedy}"
        )
    if host.virtual:
        return Judgement("warn", "This is a virtual machine. Unseen neighbours move its absolute times.", remedy)
    return Judgement("pass", "This is not a virtual machine.")


def _governor(governor: str | None) -> Judgement:
    if governor is None:
        return Judgement("unknown", "The host shows no frequency governor.", "Turn off any low-power mode by hand.")
    if saves_energy(governor):
        return Judgement("warn", f"The governor is {governor}, which gives up speed to save energy.", REMEDY)
    return Judgement("pass", f"The governor is {governor}.")


def _battery(on_battery: bool | None) -> Judgement:
    if on_battery:
        return Judgement("fail", "It is running on its battery, which lowers its power limits.", "Plug it in.")
    return Judgement("pass", "It shows no battery." if on_battery is None else "It is plugged in.")
