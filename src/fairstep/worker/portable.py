"""Makes random operations draw the same numbers in every build of torch, for the parity check alone.

A build with MKL draws dropout masks from MKL's generator and any other build from torch's, so honest arms with
one seed would part at the first step. Uniform draws are the same everywhere, and the others are made from them.
"""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten


class PortableRandomness(TorchDispatchMode):
    drew = False
    """Whether it has had to step in."""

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
        return func(*args, **kwargs)

    def _uniform(self, like: torch.Tensor, kwargs: dict[str, Any]) -> torch.Tensor:
        self.drew = True
        generator = kwargs.get("generator") if like.is_cpu else None
        drawn = torch.rand(like.shape, generator=generator, dtype=torch.float64)
        return (drawn.float() if like.is_mps else drawn).to(like.device)
