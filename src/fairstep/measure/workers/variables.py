"""The whole set of environment variables that a trial gets. The host's own are not passed on."""

import os
from pathlib import Path

from fairstep.records.model import HostFacts


def bound_cpus(host: HostFacts, threads: int, smt: bool = False) -> list[int] | None:
    """One logical CPU per physical core first, then their siblings. Every arm draws from the same list."""
    if not host.can_bind:
        return None
    cores = host.cores[: host.default_threads] if smt else host.cores  # Or efficiency cores would come first.
    return [core[level] for level in range(max(map(len, cores))) for core in cores if level < len(core)][:threads]


def trial_variables(python: Path, library: Path, home: Path) -> dict[str, str]:
    return {
        "PATH": f"{python.parent}:/usr/bin:/bin",
        "HOME": str(home),
        "TMPDIR": str(home),
        "USER": "fairstep",
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(library),
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONFAULTHANDLER": "1",
        # Or Hugging Face's libraries would keep trying the network before they took what `prepare` has fetched.
        "HF_HUB_OFFLINE": "1",
    }


def speed_variables(threads: int, cpus: list[int] | None, shares_cores: bool = False) -> dict[str, str]:
    variables = {
        # MKL and OpenBLAS follow this one unless their own is set, so an arm's `vars` can override all at once.
        "OMP_NUM_THREADS": str(threads),
        "VECLIB_MAXIMUM_THREADS": str(threads),
        # What activating a conda environment with MKL would set.
        "MKL_INTERFACE_LAYER": "LP64,GNU",
    }
    if shares_cores:  # MKL would cap the count. Elsewhere it stays free to give a tiny product fewer threads.
        variables["MKL_DYNAMIC"] = "FALSE"
    if cpus:
        variables |= {"OMP_PROC_BIND": "close", "OMP_PLACES": ",".join(f"{{{cpu}}}" for cpu in cpus)}
    return variables


def device_variables(device: str, driver_folder: str | None, ptxas: Path | None = None) -> dict[str, str]:
    if not device.startswith("cuda"):
        return {"CUDA_VISIBLE_DEVICES": ""}
    variables = {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # As nvidia-smi numbers them.
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # Or asking whether there is a GPU would spoil a parent for forking.
        # The one variable that is inherited: it is how a scheduler says which GPUs are ours.
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "LD_LIBRARY_PATH": driver_folder,
        "TRITON_LIBCUDA_PATH": driver_folder,  # Or it asks /sbin/ldconfig, which no image has.
        # Triton wants an assembler of this name for Blackwell. conda-forge has none, and its usual one will do.
        "TRITON_PTXAS_BLACKWELL_PATH": str(ptxas) if ptxas else None,
    }
    return {name: value for name, value in variables.items() if value is not None}
