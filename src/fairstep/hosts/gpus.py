"""The NVIDIA GPUs of this host, and what a trial needs in order to reach them."""

import contextlib
import os
from pathlib import Path

from fairstep.records.model import Gpu


def nvidia_gpus() -> list[Gpu]:
    """Empty where there is no driver."""
    import pynvml  # Here, so that only planning needs it.

    found = []
    with contextlib.suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            driver = pynvml.nvmlSystemGetDriverVersion()
            for index in range(pynvml.nvmlDeviceGetCount()):
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                found.append(Gpu(name=pynvml.nvmlDeviceGetName(handle), driver=driver))
        finally:
            pynvml.nvmlShutdown()
    return found


def driver_folder() -> str | None:
    """Colab and Kaggle keep the driver where only LD_LIBRARY_PATH finds it. A toolkit's `stubs` cannot run a GPU."""
    folders = [Path(name) for name in os.environ.get("LD_LIBRARY_PATH", "").split(":") if name]
    return next((str(f) for f in folders if f.name != "stubs" and (f / "libcuda.so.1").exists()), None)
