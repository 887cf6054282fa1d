"""Which arms this host cannot run. A worker knows more of its own device, and may skip an arm too."""

from fairstep.environments.locking.locks import platform_of
from fairstep.environments.needs import old_driver
from fairstep.protocol import DTYPES
from fairstep.records.model import Arm, HostFacts
from fairstep.suite.task import Task


def skip_reason(arm: Arm, task: Task, host: HostFacts) -> str | None:
    return _of_device(arm, host) or skip_reason_unseen(arm, task, host.system, host.machine) or _of_threads(arm, host)


def skip_reason_unseen(arm: Arm, task: Task, system: str, machine: str) -> str | None:
    """On a host of which no more is known yet."""
    if (wanted := task.only_on.get(arm.name)) and platform_of(system, machine) not in wanted:
        return f"Its `platforms` do not include this machine's, which is {platform_of(system, machine)}."
    return _of_platform(arm, system, machine) or _of_mode(arm, task)


def _of_platform(arm: Arm, system: str, machine: str) -> str | None:
    if arm.device == "mps" and (system, machine) != ("Darwin", "arm64"):
        return "`mps` needs a Mac with Apple silicon."
    if arm.allocator != "system" and system != "Linux":
        return f"`allocator: {arm.allocator}` needs Linux."
    if arm.env.lower() in ("cpu-onednn", "cuda") and (system, machine) != ("Linux", "x86_64"):
        instead = "cpu-openblas" if arm.device == "cpu" else "host"
        remedy = f"Use `env: {instead}`, or --env {instead} for all variants."
        return f"`{arm.env}` needs MKL, which does not exist for {system} on {machine}. {remedy}"
    return None


def _of_device(arm: Arm, host: HostFacts) -> str | None:
    if arm.device.startswith("cuda") and not host.gpus:
        return "This machine has no NVIDIA GPU, or no driver for it."
    if arm.device.startswith("cuda:") and int(arm.device[5:]) >= len(host.gpus):
        return f"There is no `{arm.device}`: this machine's last GPU is `cuda:{len(host.gpus) - 1}`."
    if arm.device.startswith("cuda") and arm.env.lower() == "cuda" and (reason := old_driver(host.gpus[0])):
        return reason
    if arm.device == "cpu" and arm.dtype != "fp32" and not {*DTYPES[arm.dtype].cpu_flags} & {*host.instruction_sets}:
        return (
            f"This processor has no {arm.dtype} instructions, "
            f"and emulating them would not show how fast {arm.dtype} is."
        )
    return None


def _of_mode(arm: Arm, task: Task) -> str | None:
    if "graph" in arm.mode and not arm.device.startswith("cuda"):
        return f"`mode: {arm.mode}` needs `device: cuda`."
    if arm.command or not (file := task.code_of(arm).file):
        return None
    if arm.mode == "native" and not file.with_suffix(".cpp").is_file():
        return f"`mode: native` needs a trainer in C++ beside the workload, and there is no {file.stem}.cpp."
    if arm.mode == "native" and (arm.device, arm.dtype, task.task) != ("cpu", "fp32", "train"):
        return "`mode: native` only trains, on the CPU and in fp32."
    return None


def _of_threads(arm: Arm, host: HostFacts) -> str | None:
    if arm.threads == "smt" and all(len(core) == 1 for core in host.cores):
        return "`threads: smt` needs a second hardware thread on a core (SMT), and this machine shows none."
    if arm.threads == "half" and host.default_threads < 4:
        return "`threads: half` needs four cores or more."
    return None
