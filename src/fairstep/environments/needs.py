"""What an environment asks of a host, checked before anything is downloaded."""

import shutil

from fairstep.environments.install import prefix_of
from fairstep.environments.software import Software
from fairstep.files import nearest_existing
from fairstep.paths import cache
from fairstep.records.model import Gpu

# With room for the copies that building an image makes.
CPU_CACHE_BYTES, CUDA_CACHE_BYTES = 8 * 10**9, 40 * 10**9
OLDEST_DRIVER = 525
"""For CUDA 12."""


def free_cache_bytes() -> int:
    return shutil.disk_usage(nearest_existing(cache())).free


def lack_of_disk(software: Software) -> str | None:
    """None if it is installed already, or there is room."""
    if software.lock is None or prefix_of(software.lock).exists():
        return None
    needed = CUDA_CACHE_BYTES if "cuda-version" in software.lock.versions else CPU_CACHE_BYTES // 2
    if (free := free_cache_bytes()) >= needed:
        return None
    return (
        f"Setting up {software.name} takes up to {needed / 1e9:.0f} GB, and its disk has {free / 1e9:.1f} GB free. "
        "Make room, or set FAIRSTEP_CACHE to a folder on another disk. `--env host` needs no download."
    )


def old_driver(gpu: Gpu) -> str | None:
    major = gpu.driver.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_DRIVER:
        return (
            f"The `cuda` environment needs NVIDIA driver {OLDEST_DRIVER} or later, and this machine has {gpu.driver}."
        )
    return None
