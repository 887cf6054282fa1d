"""Which dtypes a device has in hardware, and how a step uses one."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch.amp.grad_scaler import GradScaler

from fairstep.worker.setup import UnsupportedError
from fairstep.worker.timing.devices import Accelerator

TORCH_DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# torch starts at 65,536 and skips updates until nothing overflows, which would part the losses from other arms'.
FIRST_LOSS_SCALE = 2.0**12
# The instructions that give a CPU each dtype, and the words of a cap on oneDNN that leave it those.
_CPU_DTYPES = {
    "bf16": (("avx512_bf16", "amx_tile", "bf16"), ("BF16", "FP16", "AMX", "AVX10")),
    "fp16": (("amx_fp16",), ("AMX_FP16", "AVX10_2")),
}


def native_dtypes(device: Accelerator | None) -> list[str]:
    """Emulation can be a hundred times slower, and would be taken for the dtype's own speed."""
    if device:
        return device.native_dtypes
    cap = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL").upper()
    return ["fp32"] + [
        dtype
        for dtype, (instructions, words) in _CPU_DTYPES.items()
        if any(map(_cpu_has, instructions)) and any(word in cap for word in (*words, "ALL", "DEFAULT"))
    ]


def use_dtype(dtype: str, device: Accelerator | None) -> None:
    if dtype not in native_dtypes(device):
        name = device.describe()["name"] if device else "This processor, as this arm may use it,"
        raise UnsupportedError(f"{name} has no {dtype} instructions, and emulation would say nothing of {dtype}.")
    # cuDNN's is on by default, so fp32 convolutions would not be fp32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = dtype == "tf32"


def autocasting(call: Callable[..., Any], dtype: str, place: torch.device, graphed: bool) -> Callable[..., Any]:
    if TORCH_DTYPES[dtype] is torch.float32:
        return call

    def cast(*arguments: Any) -> Any:
        # A graph would keep the addresses of cached casts after they are freed.
        with torch.autocast(place.type, TORCH_DTYPES[dtype], cache_enabled=not graphed):
            return call(*arguments)

    return cast


def loss_scaler(dtype: str, place: torch.device) -> GradScaler | None:
    return GradScaler(place.type, FIRST_LOSS_SCALE) if dtype == "fp16" else None


def _cpu_has(instructions: str) -> bool:
    if capabilities := getattr(torch.cpu, "get_capabilities", None):
        return bool(capabilities().get(instructions))
    if instructions == "bf16":  # Arm's. On x86 this function also counts emulation.
        return torch.backends.mkldnn.is_acl_available() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())  # type: ignore[no-untyped-call]
    return bool(getattr(torch.cpu, f"_is_{instructions}_supported")())
