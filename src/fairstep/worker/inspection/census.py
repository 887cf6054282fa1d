"""Counts what one eager step does: its FLOPs, its operations, the bytes that they read and write, and their time.

A multiply-add in a product, a convolution, an RNN or attention is two FLOPs. Attention is counted in full,
masked or not, and its backward pass as twice its forward. Any other operation is one FLOP for each element of its
largest tensor.
"""

import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from fairstep.observations import Census
from fairstep.worker.structure import tensors_in

Prepare = Callable[[], tuple[Callable[[], object], list[Any], float]]
"""Makes a step's data. Returns the rest of the step, its batches and their items."""
# Beside the elements that they write, these read only a few of their input's.
_GATHERS = ("embedding", "index", "index_select", "gather", "nll_loss_forward")
_NO_ARITHMETIC = ("clone", "copy_", "_to_copy", "cat", "stack", "fill_", "zero_", "zeros", "zeros_like", "new_zeros")
_ATTENTION = "_scaled_dot_product"
_RECURRENT = ("mkldnn_rnn_layer", "_cudnn_rnn")
_SHARDED = ("DTensor", "AsyncCollectiveTensor")
_BETWEEN_RANKS = ("c10d", "_c10d_functional", "fsdp")
_LINKS = 50
# Among a model's varied operations, a launch costs a CPU about this many times what it does in a loop of two.
# That is what shrinking the built-in models' batches to one sample shows.
_COLD_LAUNCH = 2.5
_MOST_PASSES, _PASSES_NS = 5, 2e8
_NO_WORK = ("empty", "new_empty", "_unsafe_view", "_local_scalar_dense", "_record_function")


class Counting(TorchDispatchMode):
    def __init__(self, clock_ns: Callable[[], int]) -> None:
        super().__init__()
        self.flops = self.moved_bytes = self.operations = 0
        self._clock_ns = clock_ns
        self._times_ns: list[tuple[bool, int]] = []

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if any(kind.__name__ in _SHARDED for kind in types):
            return NotImplemented  # It comes again, as operations on this rank's part.
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):  # That is how it works out its shape.
            return func(*args, **kwargs)
        if is_made_of_others(func):
            with self:
                return func.decompose(*args, **kwargs)
        began = self._clock_ns()
        out = func(*args, **kwargs)
        spent_ns = self._clock_ns() - began
        if not does_no_work(func):
            self._times_ns.append((is_product(func), spent_ns))
            self._count(func, name, args, kwargs, out)
        return out

    def census(self, launch_ns: float, items: float) -> Census:
        def work_s(products: bool) -> float:
            return sum(max(0, ns - launch_ns) for product, ns in self._times_ns if product == products) / 1e9

        return Census(
            items=items,
            products_s=work_s(True),
            others_s=work_s(False),
            launches_s=sum(min(ns, launch_ns) for _, ns in self._times_ns) / 1e9,
            flops=self.flops,
            moved_bytes=self.moved_bytes,
            operations=self.operations,
        )

    def typical_ns(self) -> float:
        return statistics.median(ns for _, ns in self._times_ns)

    def _count(self, func: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> None:
        given = _by_name(func, args, kwargs)
        read = [
            tensor
            for tensor in tensors_in([v for k, v in given.items() if k != "out"])
            if tensor.layout == torch.strided
        ]
        written = [tensor for tensor in tensors_in(out) if tensor.layout == torch.strided]
        if name.startswith("_fused") or (name.startswith("_foreach") and not written):
            written = read
        if name in _GATHERS:
            read = written
        self.operations += 1
        self.moved_bytes += sum(min(tensor.nbytes, tensor.untyped_storage().nbytes()) for tensor in read + written)
        if is_product(func):
            self.flops += product_flops(func, args, kwargs, out)
        elif name.startswith(("_fused", "_foreach")):
            self.flops += sum(tensor.numel() for tensor in tensors_in(args[0]))
        elif name not in _NO_ARITHMETIC + _GATHERS:
            self.flops += max((tensor.numel() for tensor in read + written), default=0)


def is_product(func: Any) -> bool:
    return func.overloadpacket in flop_registry or func.overloadpacket.__name__.startswith((_ATTENTION, *_RECURRENT))


def product_flops(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> int:
    name, given = func.overloadpacket.__name__, _by_name(func, args, kwargs)
    passes = 2 if "backward" in name else 1
    if name.startswith(_ATTENTION) and "key" in given:
        scores = math.prod(given["query"].shape[:-1]) * given["key"].shape[-2]
        return int(2 * scores * (given["query"].shape[-1] + given["value"].shape[-1]) * passes)
    if name.removesuffix("_backward") in _RECURRENT:
        weights = args[1] if isinstance(args[1], list | tuple) else args[1:3]
        per_row = sum(weight.numel() for weight in weights if weight.dim() == 2)
        return int(2 * math.prod(args[0].shape[:-1]) * per_row * passes)
    if name == "convolution_backward":  # torch's formula forgets the groups in the weights' gradient.
        places = given["input" if given["transposed"] else "grad_output"].numel()
        return int(2 * places * given["weight"][0].numel() * sum(given["output_mask"][:2]))
    if func.overloadpacket not in flop_registry:
        return 0
    sparse = [tensor for tensor in tensors_in(args) if tensor.layout != torch.strided]
    density = math.prod(tensor._nnz() / max(tensor.numel(), 1) for tensor in sparse)
    return int(round(density * flop_registry[func.overloadpacket](*args, **kwargs, out_val=out), 0))


def does_no_work(func: Any) -> bool:
    return bool(func.is_view or func.namespace in _BETWEEN_RANKS or func.overloadpacket.__name__.startswith(_NO_WORK))


def _by_name(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip((argument.name for argument in func._schema.arguments), args, strict=False)) | kwargs


@contextmanager
def without_fast_path() -> Iterator[None]:
    """That is one operation for a whole transformer layer, which no formula covers."""
    fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)


def is_made_of_others(func: Any) -> bool:
    """Without autograd, such an operation as `linear` arrives whole."""
    if func.overloadpacket in flop_registry:
        return False
    has = partial(torch._C._dispatch_has_kernel_for_dispatch_key, func.name())
    return func.namespace == "aten" and has("CompositeImplicitAutograd") and not any(map(has, ("CPU", "CUDA")))


def launch_ns(place: torch.device, clock_ns: Callable[[], int]) -> float:
    with torch.inference_mode(False), Counting(clock_ns) as idle:
        tiny_operations(place)
    return float(idle.typical_ns() * (_COLD_LAUNCH if place.type == "cpu" else 1))


def take_census(prepare: Prepare, place: torch.device, clock_ns: Callable[[], int]) -> Census:
    each_ns = launch_ns(place, clock_ns)
    passes: list[Census] = []
    began = clock_ns()
    with without_fast_path():
        while not passes or (len(passes) < _MOST_PASSES and clock_ns() - began < _PASSES_NS):
            step, _, items = prepare()
            with Counting(clock_ns) as counting:
                step()
            passes.append(counting.census(each_ns, items))
    return sorted(passes, key=lambda one: one.products_s + one.others_s)[(len(passes) - 1) // 2]


def tiny_operations(place: torch.device) -> None:
    """Forward and backward through a chain of operations on one number."""
    x = weight = torch.ones(1, device=place, requires_grad=True)
    for _ in range(_LINKS):
        x = (x * weight).tanh()
    x.backward()  # type: ignore[no-untyped-call]
