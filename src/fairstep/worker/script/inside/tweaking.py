"""Gives a script the settings of its arm that it has no flag for."""

import types
import weakref
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from fairstep.worker.script.meeting import Orders
from fairstep.worker.training import tweaks


class Tweaking:
    """A script's models are the outermost modules that it calls with gradients before its first backward pass."""

    def __init__(self, orders: Orders) -> None:
        self.has_compiled = False
        self._orders = orders
        self._seen: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()
        is_wanted = orders.channels_last or orders.compiles
        self._hook = register_module_forward_pre_hook(self._called) if is_wanted else None
        if orders.fused:
            tweaks.fuse_new_optimizers()

    def stop(self) -> None:
        if self._hook:
            self._hook.remove()

    def check(self, optimizers: list[Any]) -> None:
        """Raises UnsupportedError unless all that was asked for has been done."""
        if self._orders.preloaded:
            tweaks.check_preloaded(self._orders.preloaded)
        if self._orders.fused:
            tweaks.check_fused(optimizers)

    def _called(self, module: Any, _: object) -> None:
        if torch.compiler.is_compiling() or module in self._seen or not torch.is_grad_enabled():
            return
        if not any(weight.requires_grad for weight in module.parameters()):
            return
        self._seen.update(module.modules())
        if self._orders.channels_last:
            tweaks.to_channels_last(module)
        if self._orders.compiles:
            options: Any = {"fallback_random": True}  # So that dropout draws what it drew before.
            module._compiled_call_impl = torch.compile(types.MethodType(_call, module), options=options)
            self.has_compiled = True


def _call(module: Any, *arguments: Any, **named: Any) -> Any:
    """`module.compile()` would compile nothing of a model that is made of torch's own layers alone."""
    return module._call_impl(*arguments, **named)
