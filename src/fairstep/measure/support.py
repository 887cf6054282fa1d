"""Which arms this host, and this version of Fairstep, can run."""

import shutil

from fairstep.records.model import Arm, HostFacts


def skip_reason(arm: Arm, host: HostFacts) -> str | None:
    if arm.env.lower() == "cpu-onednn" and host.machine != "x86_64":
        return f"`cpu-onednn` needs MKL, which does not exist for {host.machine}. Use `cpu-openblas`."
    if arm.device.startswith("cuda") and not shutil.which("nvidia-smi"):
        return "This host has no NVIDIA driver, and this version of Fairstep measures CPUs only."
    for key, supported in (("device", "cpu"), ("dtype", "fp32"), ("mode", "eager")):
        if (asked := getattr(arm, key)) != supported:
            return f"This version of Fairstep cannot measure `{key}: {asked}`, only `{key}: {supported}`."
    return None
