"""Which BLAS really serves torch's matrix products, and whether it uses the threads that it is given."""

import ctypes
import platform
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import threadpoolctl
import torch

from fairstep.observations import Blas, Probe
from fairstep.protocol import TakeProbe
from fairstep.worker import ceilings
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.process.threads import start_threads
from fairstep.worker.timing.devices import Accelerator, open_device
from fairstep.worker.training.precision import native_dtypes

_SIZE = 1024
_SECONDS = 0.4
# Idle OpenMP threads spin for 0.2 s before they sleep, and would be counted as working.
_SPIN_S = 0.3
_WORKING_SHARE = 0.2
_NAMES = {
    "mkl": "MKL",
    "openblas": "OpenBLAS",
    "blis": "BLIS",
    "flexiblas": "FlexiBLAS",
    "accelerate": "Accelerate",
}


def probe(request: TakeProbe, affinity: Affinity) -> Probe:
    start_threads()
    return probe_in_use(open_device(request.device), request.threads, request.cache_bytes, affinity)


def probe_in_use(accelerator: Accelerator | None, threads: int, cache_bytes: int | None, affinity: Affinity) -> Probe:
    a, b = torch.randn(_SIZE, _SIZE), torch.randn(_SIZE, _SIZE)
    out = a @ b
    time.sleep(_SPIN_S)
    # As the arm's variables leave it: setting the count here would hide a variable that cripples the library.
    before = _thread_seconds()
    gflops = _best_gflops(a, b, out)
    used = [seconds - before.get(thread, 0.0) for thread, seconds in _thread_seconds().items()]
    roofs = ceilings.ceilings(accelerator, cache_bytes, gflops)
    torch.set_num_threads(1)
    with threadpoolctl.threadpool_limits(1):
        gflops_one_thread = _best_gflops(a, b, out)
    return Probe(
        versions={"python": platform.python_version(), "torch": torch.__version__, "numpy": np.__version__},
        blas=_blas(),
        matrix_size=_SIZE,
        threads=threads,
        working_threads=sum(s >= _WORKING_SHARE * max(used) for s in used) if any(used) else None,
        gflops=gflops,
        gflops_one_thread=gflops_one_thread,
        native_dtypes=native_dtypes(accelerator),
        # By now the other threads sleep, and leave it their cores.
        ceilings=replace(roofs, arithmetic_gflops=None if accelerator else ceilings.arithmetic_gflops(affinity)),
    )


def _best_gflops(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> float:
    return 2 * _SIZE**3 / ceilings.best_s(lambda: torch.mm(a, b, out=out), None, _SECONDS) / 1e9


def _thread_seconds() -> dict[int, float]:
    try:
        return {thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()}
    except psutil.Error:
        return {}


class _SymbolInfo(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def _sgemm_library() -> Path | None:
    """The file that defines the `sgemm_` that torch is linked to. numpy may use another."""
    try:
        sgemm = ctypes.CDLL(torch._C.__file__).sgemm_
        info = _SymbolInfo()
        found = ctypes.CDLL(None).dladdr(ctypes.cast(sgemm, ctypes.c_void_p), ctypes.byref(info))
    except (OSError, AttributeError):
        return None
    return Path(info.file.decode()).resolve() if found else None


def _blas() -> Blas:
    library = _sgemm_library()
    file = library.name if library else None
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    for pool in pools:
        # MKL is several files, of which threadpoolctl knows one.
        if library and (Path(pool["filepath"]).resolve() == library or pool["internal_api"] in library.name):
            name = _NAMES.get(pool["internal_api"], pool["internal_api"])
            return Blas(name=name, version=pool["version"], kernel=pool.get("architecture"), library=file)
    if file and file.startswith("libblas."):
        name = "reference BLAS (netlib)"
    elif library and "Accelerate" in str(library):
        name = "Accelerate"
    else:
        # Linked statically, as in PyPI's wheels: then the build's own word is the best evidence there is.
        built = re.search(r"BLAS_INFO=(\w+)", torch.__config__.show())
        name = _NAMES.get(built[1], "an unidentified BLAS") if built else "an unidentified BLAS"
    return Blas(name=name, version=None, kernel=None, library=file)
