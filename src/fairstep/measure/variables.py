"""The whole set of environment variables that a trial gets. Nothing is inherited from the host."""

from pathlib import Path

from fairstep.records.model import HostFacts


def bound_cpus(host: HostFacts, threads: int) -> list[int] | None:
    """One logical CPU per physical core first, then their siblings. Every arm draws from the same list."""
    if not host.can_bind:
        return None
    deepest = max(map(len, host.cores))
    return [core[level] for level in range(deepest) for core in host.cores if level < len(core)][:threads]


def trial_variables(python: Path, library: Path, home: Path, threads: int, cpus: list[int] | None) -> dict[str, str]:
    variables = {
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
        # MKL and OpenBLAS follow this one unless their own is set, so an arm's `vars` can override all at once.
        "OMP_NUM_THREADS": str(threads),
        "VECLIB_MAXIMUM_THREADS": str(threads),
        # Otherwise MKL quietly caps the count at the number of cores.
        "MKL_DYNAMIC": "FALSE",
        # What activating a conda environment with MKL would set.
        "MKL_INTERFACE_LAYER": "LP64,GNU",
        "CUDA_VISIBLE_DEVICES": "",
    }
    if cpus:
        variables |= {"OMP_PROC_BIND": "close", "OMP_PLACES": ",".join(f"{{{cpu}}}" for cpu in cpus)}
    return variables
