"""Makes random operations draw the same numbers in every build of torch and on every device, for the parity check.

A build with MKL draws dropout masks from MKL's generator and any other build from torch's, so honest arms with
one seed would part at the first step. Uniform draws on the CPU are the same everywhere, and the others are made
from them. A GPU has a generator of its own, so its draws are made on the CPU and sent over.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import _VF
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from fairstep.worker.structure import with_tensors

_aten = torch.ops.aten
_DRAWS = ("rand", "normal", "uniform", "bernoulli", "multinomial", "poisson")
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


class PortableRandomness(TorchDispatchMode):
    drew = False
    """Whether any random number has been drawn, but through `aside`."""

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is _aten.native_dropout.default and args[2] is not False:  # A GPU's dropout.
            kept = self._uniform(args[0], kwargs) < 1 - args[1]
            return args[0] * kept / ((1 - args[1]) or 1), kept
        if func in (_aten.bernoulli_.float, _aten.bernoulli.p):
            chance = args[1] if len(args) > 1 else kwargs.get("p", 0.5)
            out = args[0] if func is _aten.bernoulli_.float else torch.empty_like(args[0])
            return out.copy_(self._uniform(out, kwargs) < chance)
        if func is _aten.exponential_.default:  # Behind multinomial and gumbel_softmax.
            rate = args[1] if len(args) > 1 else kwargs.get("lambd", 1.0)
            return args[0].copy_(-torch.log1p(-self._uniform(args[0], kwargs)) / rate)
        if func.overloadpacket.__name__.startswith(_DRAWS):
            self.drew = True
            return _drawn_on_cpu(func, args, kwargs)
        return func(*args, **kwargs)

    def aside(self, call: Callable[[], Any]) -> Callable[[], Any]:
        """For making batches, which is never compiled or captured."""

        def portable_call() -> Any:
            drew = self.drew
            with self:
                result = call()
            self.drew = drew
            return result

        return portable_call

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """A GPU's attention and RNNs draw their dropout inside one kernel, so with any they are computed by parts."""
        with ExitStack() as stack:
            attention = partial(_attention, F.scaled_dot_product_attention)
            stack.enter_context(patch.object(F, "scaled_dot_product_attention", attention))
            for name in _RECURRENT:
                stack.enter_context(patch.object(_VF, name, partial(_recurrence, getattr(_VF, name))))
            stack.enter_context(self)
            yield

    def _uniform(self, like: torch.Tensor, kwargs: dict[str, Any]) -> torch.Tensor:
        self.drew = True
        generator = kwargs.get("generator") if like.is_cpu else None
        drawn = torch.rand(like.shape, generator=generator, dtype=torch.float64)
        return (drawn.float() if like.is_mps else drawn).to(like.device)


def _attention(fused: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    drops = args[4] if len(args) > 4 else kwargs.get("dropout_p")
    with sdpa_kernel(SDPBackend.MATH) if drops else nullcontext():
        return fused(*args, **kwargs)


def _recurrence(fused: Callable[..., Any], *args: Any) -> Any:
    drops = any(isinstance(arg, float) and arg for arg in args)  # Its place differs for a packed sequence.
    enabled = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = enabled and not drops
    try:
        return fused(*args)
    finally:
        torch.backends.cudnn.enabled = enabled


def _drawn_on_cpu(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    place = kwargs.get("device") or next((arg.device for arg in args if isinstance(arg, torch.Tensor)), None)
    if place is None or place.type in ("cpu", "meta") or kwargs.get("generator") or "out" in kwargs:
        return func(*args, **kwargs)
    on_cpu = with_tensors(torch.Tensor.cpu, args)
    drawn = func(*on_cpu, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    return args[0].copy_(drawn) if func._schema.is_mutable else drawn.to(place)
