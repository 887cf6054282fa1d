"""`fairstep doctor`."""

import json
from pathlib import Path

from fairstep.analysis.machines import machine_name
from fairstep.doctor.hardware import hardware_checks
from fairstep.doctor.live import live_checks
from fairstep.errors import InputError
from fairstep.hosts.facts import LIVE, host_facts
from fairstep.records.model import HostFacts
from fairstep.report.formats import counted, listing
from fairstep.report.outputs.terminal import print_checks


def examine(sysroot: Path | None, as_json: bool) -> int:
    """1 if a check fails."""
    if sysroot and not sysroot.is_dir():
        raise InputError(f"--sysroot: {sysroot} is not a folder. If it is an archive, unpack it first.")
    root = sysroot.resolve() if sysroot else LIVE
    host = host_facts(root)
    checks = [*hardware_checks(host, root), *(live_checks(host) if root == LIVE else [])]
    cpu = host.model_dump(include={"packages", "physical_cores", "logical_cpus", "numa_nodes", "default_threads"})
    cpu |= {"allowed_cpus": sum(map(len, host.cores)), "efficiency_cores": host.efficiency_cores}
    if as_json:
        findings = [
            {"rule": name, "outcome": j.outcome, "evidence": j.evidence, "remedy": j.remedy} for name, j in checks
        ]
        named = {"model": host.cpu_model, "instruction_sets": host.instruction_sets}
        gpus = [gpu.model_dump() for gpu in host.gpus]
        print(json.dumps({"cpu": cpu, **named, "gpus": gpus, "findings": findings}, indent=1))
    else:
        print_checks(_heading(host), checks)
    return int(any(judgement.outcome == "fail" for _, judgement in checks))


def _heading(host: HostFacts) -> str:
    counts = {
        "socket": host.packages,
        "NUMA node": host.numa_nodes,
        "physical core": host.physical_cores,
        "logical CPU": host.logical_cpus,
    }
    has = listing([counted(number, noun) for noun, number in counts.items() if number])
    return (
        f"{machine_name(host)} ({', '.join(host.instruction_sets) or 'no wide vector instructions'})\n"
        f"It has {has}. Fairstep may use {counted(sum(map(len, host.cores)), 'logical CPU')}."
    )
