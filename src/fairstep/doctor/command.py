"""`fairstep doctor`."""

import json
from pathlib import Path

from fairstep.doctor.hardware import hardware_checks
from fairstep.doctor.live import live_checks
from fairstep.errors import InputError
from fairstep.hosts.facts import LIVE, host_facts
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
        counts = ", ".join(
            f"{name.replace('_', ' ').replace('cpus', 'CPUs').replace('numa', 'NUMA')} {n}" for name, n in cpu.items()
        )
        print_checks(f"{host.cpu_model} ({', '.join(host.instruction_sets) or 'no wide vectors'})\n{counts}", checks)
    return int(any(judgement.outcome == "fail" for _, judgement in checks))
