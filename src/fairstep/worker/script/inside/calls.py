"""Sees the calls that a script makes to its models, at the cost of one hook for each batch.

torch's global hook slows every module, and would be traced by torch.compile. So it is in place only from the end of a
backward pass to the next call with gradients, and never while compiled code runs.
"""

import functools
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.module import _global_forward_pre_hooks

from fairstep.worker.script.inside.clock import Clock

_HOOK = -1
"""Its id among torch's, which count from 0."""
Listener = Callable[[Any, Callable[[], Any]], None]
"""It is given the module or the compiled function, and a way to get that call's inputs."""


class Calls:
    def __init__(
        self, clock: Clock, on_call: Listener, on_compiled_call: Callable[[], bool], on_compile: Callable[[], None]
    ) -> None:
        """`on_compiled_call` says whether to run it eagerly. `on_compile` comes before the first torch.compile."""
        self.is_compiling_off = False
        self._on_call, self._on_compiled_call, self._on_compile = on_call, on_compiled_call, on_compile
        self._has_compiled = False
        self._on_module, self._on_whole_call = clock.stopping(self._module_called), clock.stopping(on_call)
        self._is_wanted, self._in_compiled = False, 0
        self._weights: weakref.WeakKeyDictionary[torch.nn.Module, Any] = weakref.WeakKeyDictionary()
        setattr(torch, "compile", self._watching_compile(torch.compile))  # noqa: B010

    def listen(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        if is_wanted and not self._in_compiled:
            _global_forward_pre_hooks[_HOOK] = self._hook
        else:
            _global_forward_pre_hooks.pop(_HOOK, None)

    def a_weight_of(self, module: Any) -> Any:
        """None for a module that has none, such as a loss or a transform of the data, and for a function."""
        if not isinstance(module, torch.nn.Module) or not (module._parameters or module._modules):
            return None
        if module not in self._weights:
            weights = list(module.parameters())[::-1]  # An embedding may write to its own as it is called.
            self._weights[module] = next((one for one in weights if one.requires_grad), next(iter(weights), None))
        return self._weights[module]

    def _hook(self, module: torch.nn.Module, arguments: tuple[Any, ...]) -> None:
        if not torch.compiler.is_compiling():
            self._on_module(module, arguments)

    def _module_called(self, module: torch.nn.Module, arguments: tuple[Any, ...]) -> None:
        if self.a_weight_of(module) is not None:
            caller = sys._getframe(3)  # A global hook is not given the named arguments.
            self._on_call(module, lambda: arguments or tuple(caller.f_locals.get("kwargs", {}).values()))

    def _watching_compile(self, compile_: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile_)
        def watching(model: Any = None, **settings: Any) -> Any:
            if model is None:
                return functools.partial(watching, **settings)
            if torch.compiler.is_compiling():
                return compile_(model, **settings)
            if not self._has_compiled:
                self._prepare_for_compiling()
            if (compiled := compile_(model, **settings)) is model or isinstance(compiled, type | torch.nn.Module):
                return compiled
            owner = getattr(model, "__self__", None)
            return self._around(compiled, model, owner if isinstance(owner, torch.nn.Module) else model)

        return watching

    def _prepare_for_compiling(self) -> None:
        """A compiled module makes its `forward` anew when it is copied, as for an average of its weights."""
        from torch._dynamo.eval_frame import OptimizedModule

        self._has_compiled, initialise = True, OptimizedModule._initialize
        self._on_compile()
        warnings.filterwarnings("ignore", r"Using `torch\.compile\(module\)` when there are global hooks")

        def initialise_and_watch(module: Any) -> None:
            initialise(module)
            module.forward = self._around(module.forward, module._orig_mod, None)

        setattr(OptimizedModule, "_initialize", initialise_and_watch)  # noqa: B010

    def _around(self, compiled: Callable[..., Any], eager: Callable[..., Any], called: object) -> Callable[..., Any]:
        """`called` stands for the model, unless the hook sees that."""

        @functools.wraps(compiled)
        def around(*arguments: Any, **named: Any) -> Any:
            if torch.compiler.is_compiling() or self._in_compiled:
                return compiled(*arguments, **named)
            if self._on_compiled_call() or self.is_compiling_off:
                return eager(*arguments, **named)
            if called is not None and self._is_wanted:
                self._on_whole_call(called, lambda: (*arguments, *named.values()))
            self._in_compiled += 1
            self.listen(self._is_wanted)
            try:
                return compiled(*arguments, **named)
            finally:
                self._in_compiled -= 1
                self.listen(self._is_wanted)

        return around
