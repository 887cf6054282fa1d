"""Which dtypes a device has in hardware, and how a step uses one."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch.amp.grad_scaler import GradScaler

from fairstep.protocol import DTYPES, HALF_DTYPES
from fairstep.worker.program import UnsupportedError
from fairstep.worker.timing.devices import Accelerator

# torch starts at 65,536 and skips updates until nothing overflows, which would part the losses from other arms'.
FIRST_LOSS_SCALE = 2.0**12


def torch_dtype(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, DTYPES[name].torch_name)
    return dtype


def native_dtypes(device: Accelerator | None) -> list[str]:
    """Emulation can be a hundred times slower, and would be taken for the dtype's own speed."""
    if device:
        return device.native_dtypes
    cap = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL").upper()
    return ["fp32"] + [
        name
        for name, dtype in DTYPES.items()
        if any(map(_cpu_has, dtype.cpu_flags)) and any(word in cap for word in (*dtype.onednn_caps, "ALL", "DEFAULT"))
    ]


def use_dtype(dtype: str, device: Accelerator | None) -> None:
    if dtype not in native_dtypes(device):
        name = device.describe().name if device else "This processor, as this arm may use it,"
        raise UnsupportedError(f"{name} has no {dtype} instructions, and emulation would say nothing of {dtype}.")
    # cuDNN's is on by default, so fp32 convolutions would not be fp32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = dtype == "tf32"


def autocasting(call: Callable[..., Any], dtype: str, place: torch.device, graphed: bool) -> Callable[..., Any]:
    if dtype not in HALF_DTYPES:
        return call
    half = torch_dtype(dtype)

    def cast(*arguments: Any) -> Any:
        # A graph would keep the addresses of cached casts after they are freed.
        with torch.autocast(place.type, half, cache_enabled=not graphed):
            return call(*arguments)

    return cast


def loss_scaler(dtype: str, place: torch.device) -> GradScaler | None:
    return GradScaler(place.type, FIRST_LOSS_SCALE) if dtype == "fp16" else None


def _cpu_has(flag: str) -> bool:
    instructions = "amx_tile" if flag == "amx_bf16" else flag  # Older torch asks only for the tiles.
    if capabilities := getattr(torch.cpu, "get_capabilities", None):
        return bool(capabilities().get(instructions))
    if instructions == "bf16":  # Arm's. On x86 this function also counts emulation.
        return torch.backends.mkldnn.is_acl_available() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())  # type: ignore[no-untyped-call]
    return bool(getattr(torch.cpu, f"_is_{instructions}_supported", bool)())
