"""Watches the operations of a few untimed steps: their dtypes, devices and values, and what the host waits for."""

import os
import sys
import traceback
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch.amp import grad_scaler

from fairstep.observations import Inputs, Inspection, ParameterCounts, Pool
from fairstep.worker.inspection.census import Counting, is_product
from fairstep.worker.inspection.fingerprints import sample_of
from fairstep.worker.inspection.rows import Rows
from fairstep.worker.structure import tensors_in

_NAMES = {torch.float64: "fp64", torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}
_NAMES |= {torch.complex128: "fp64", torch.complex64: "fp32", torch.complex32: "fp16"}
_READS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2", "unique_dim", "unique_consecutive")
_DISPATCHERS = ("torch/_compile.py", "torch/_dynamo/")
_MOST_REAL_FIRST: tuple[Inputs, ...] = ("varied", "constant", "zero")
_SAMPLED = 1024
_OFF = ("", "0", "STRICT")
_SHORTCUT_VARIABLES = (
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "NVIDIA_TF32_OVERRIDE",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TORCHINDUCTOR_CPP_ENABLE_UNSAFE_MATH_OPT_FLAG",
    "TORCHINDUCTOR_USE_FAST_MATH",
)


@dataclass(frozen=True, kw_only=True)
class WatchedStep:
    product_flops: float
    shapes: str
    batches: int
    items: float
    rows: int
    rows_read: int | None
    inputs: Inputs | None
    scales_loss: bool


class Watch(Counting):
    def __init__(self, place: torch.device) -> None:
        super().__init__(lambda: 0)
        self.in_optimizer = self.checked_overflow = False
        self.products: Counter[str] = Counter()
        """FLOPs, by dtype."""
        self.rows: list[Rows] = []
        """Of the batches of the step that is running."""
        self.parameters_used: dict[int, None] = {}
        """Their ids, in the order of their first use."""
        self._of_optimizer: Counter[str] = Counter()
        self.waits: Counter[str] = Counter()
        self._scaler_waits = 0
        self._place = place
        self._shortcuts: set[str] = set()
        self._devices: Counter[str] = Counter()
        self.zero_flops = self._forward_flops = self._denormal_flops = self._denormals = self._elements = 0.0

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, first = func.overloadpacket.__name__, next(iter(args), None)
        self.checked_overflow |= name.startswith("_amp_")
        self.parameters_used |= {id(t): None for t in tensors_in(args) if isinstance(t, torch.nn.Parameter)}
        if isinstance(first, torch.Tensor) and first.device.type == self._place.type:
            fetched = name == "_to_copy" and not first.is_cpu and str((kwargs or {}).get("device")) == "cpu"
            if name == _READS[0] and _caller() == grad_scaler.__file__:
                self._scaler_waits += 1
            # An optimizer counts its steps in a tensor on the CPU, which is no wait.
            elif (name in _READS and not (self.in_optimizer and first.is_cpu)) or fetched:
                self.waits["item" if name == _READS[0] else "cpu" if fetched else name.strip("_2")] += 1
            if name == "index" and any(index.dtype is torch.bool for index in tensors_in(args[1])):
                self.waits["indexing by a mask"] += 1
        return super().__torch_dispatch__(func, types, args, kwargs)

    def findings(self, steps: list[WatchedStep], parameters: ParameterCounts | None) -> Inspection:
        flops = self.products.total()
        of_model = self.products - self._of_optimizer
        inputs = {step.inputs for step in steps}
        return Inspection(
            product_flops=[step.product_flops for step in steps],
            shapes=[step.shapes for step in steps],
            batches=[step.batches for step in steps],
            items=[step.items for step in steps],
            rows=[step.rows for step in steps],
            rows_read=[step.rows_read for step in steps],
            inputs=next((kind for kind in _MOST_REAL_FIRST if kind in inputs), None),
            scales_loss=all(step.scales_loss for step in steps),
            parameters=parameters,
            dtypes={dtype: count / of_model.total() for dtype, count in of_model.items()},
            optimizer_dtypes={dtype: count / flops for dtype, count in self._of_optimizer.items()},
            devices={device: count / self._devices.total() for device, count in self._devices.items()},
            shortcuts=sorted(self._shortcuts | _shortcuts()),
            waits={name: count / len(steps) for name, count in self.waits.items()},
            scaler_waits=self._scaler_waits / len(steps),
            zero_share=self.zero_flops / (self._forward_flops or 1),
            denormal_share=max(self._denormals / (self._elements or 1), self._denormal_flops / (flops or 1)),
            pools=_pools(),
            switched_off=[name for name in ("mkldnn", "cudnn") if not getattr(torch.backends, name).enabled],
            cpu_capability=torch.backends.cpu.get_cpu_capability(),
        )

    def _count(self, func: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> None:
        before = self.flops
        super()._count(func, name, args, kwargs, out)
        flops = self.flops - before
        for rows in self.rows:
            rows.note(name, args)
        operands = [t for t in tensors_in(args) if t.layout == torch.strided and t.numel()]
        if not (operands and flops):
            return
        self._devices[max(operands, key=torch.Tensor.numel).device.type] += flops
        if not (read := [t for t in operands if t.is_floating_point() or t.is_complex()]):
            return
        shares = [_denormal_share(tensor) for tensor in read]
        self._denormals += sum(share * tensor.numel() for share, tensor in zip(shares, read, strict=True))
        self._elements += sum(tensor.numel() for tensor in read)
        if is_product(func):
            operands = read[1:3] if "add" in name else read[:2]  # The first of `addmm` is the bias.
            dtype = _NAMES.get(read[0].dtype, str(read[0].dtype))
            self.products[dtype] += flops
            is_backward = torch._C._current_graph_task_id() != -1
            # An optimizer may run the model too, as LBFGS does: with gradients on, and then backward.
            if self.in_optimizer and not torch.is_grad_enabled() and not is_backward:
                self._of_optimizer[dtype] += flops
            elif not is_backward:  # Gradients are zero wherever a margin loss has been met.
                self._forward_flops += flops
                if any(not tensor.any() for tensor in operands):
                    self.zero_flops += flops
            self._denormal_flops += flops * max(shares)
            self._shortcuts |= _shortcuts()  # A step may switch one on for a part of itself.


def _caller() -> str | None:
    """The file whose line asked for the operation that is being dispatched."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((file for file in files if file != __file__ and not any(part in file for part in _DISPATCHERS)), None)


def _denormal_share(tensor: torch.Tensor) -> float:
    """From the bits, since a processor that flushes them compares them as zero. A GPU is not slowed by them."""
    if not tensor.is_cpu or tensor.dtype not in (torch.float32, torch.bfloat16):
        return 0.0
    sample = sample_of(tensor, _SAMPLED)
    bits = sample.view(torch.int32) if tensor.dtype is torch.float32 else sample.view(torch.int16).int() << 16
    size = bits & 0x7FFFFFFF
    return float(((size > 0) & (size < 0x00800000)).float().mean())


def _shortcuts() -> set[str]:
    """The settings by which fp32 arithmetic is less than fp32."""
    backends: Any = torch.backends
    if hasattr(backends, "fp32_precision"):
        parts = (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv)
        found = {part.fp32_precision for part in parts} - {"ieee", "none"}
    else:  # A script may have a torch from before 2.9.
        found = {"tf32"} if backends.cuda.matmul.allow_tf32 or backends.cudnn.allow_tf32 else set()
    found |= {name for name in _SHORTCUT_VARIABLES if os.environ.get(name, "").upper() not in _OFF}
    if sys.float_info.min / 2 == 0:
        found.add("flushed denormals")
    inductor: Any = sys.modules.get("torch._inductor.config")
    if inductor and (inductor.cpp.enable_unsafe_math_opt_flag or getattr(inductor, "use_fast_math", False)):
        found.add("fast-math")
    return found


def _pools() -> list[Pool]:
    """The libraries that start threads, each file once however many names it was loaded by."""
    import threadpoolctl  # Here alone, so that the tests for a GPU run on a host that lacks it.

    pools = {os.path.realpath(pool["filepath"]): pool for pool in threadpoolctl.threadpool_info()}
    return [
        Pool(kind=pool["user_api"], file=file.rpartition("/")[2], threads=pool["num_threads"])
        for file, pool in sorted(pools.items())
    ]
