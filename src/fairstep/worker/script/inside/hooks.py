"""Has torch tell a `StepFinder` of backward passes, updates and checkpoints."""

import functools
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.data import DataLoader

from fairstep.worker.script.inside import marking
from fairstep.worker.script.inside.finder import StepFinder
from fairstep.worker.script.inside.timeline import SAVING

AfterImport = Callable[[str, Callable[[Any], None]], None]
_SAVERS = {"torch": "save", "safetensors.torch": "save_file", "torch.distributed.checkpoint": "save"}


class Hooks:
    def __init__(self, finder: StepFinder, after_import: AfterImport, copy: str | None) -> None:
        """`copy` is the root of the copy that the script runs in, if any."""
        self._finder, self._copy = finder, copy
        self._backward = torch.autograd.backward
        self._handles: list[Any] = []
        self._updates = 0
        self.install(lambda function: function)
        self._watch_new_optimizers()
        self._watch_scalers()
        self._watch_loaders()
        for module, name in _SAVERS.items():
            after_import(module, functools.partial(self._watch_saver, name))

    def install(self, shield: Callable[[Any], Any]) -> None:
        """`shield` keeps a function from being traced by torch.compile."""
        finder, run_backward, stopping = self._finder, self._backward, self._finder.timeline.clock.stopping
        begins, ends = stopping(finder.backward_begins), stopping(finder.backward_ends)

        @functools.wraps(run_backward)
        def backward(tensors: Any, *arguments: Any, **named: Any) -> None:
            begins(tensors)
            try:
                run_backward(tensors, *arguments, **named)
            finally:
                ends()

        def after_update(optimizer: Any, *_: object) -> None:
            self._updates += 1
            finder.update_ends(optimizer)

        setattr(torch.autograd, "backward", shield(backward))  # noqa: B010
        for handle in self._handles:
            handle.remove()
        self._handles = [
            register_optimizer_step_pre_hook(shield(stopping(lambda *_: finder.update_begins(_open_updates)))),
            register_optimizer_step_post_hook(shield(stopping(after_update))),
        ]
        marking.listeners[:] = [shield(stopping(finder.function_called))]

    def _watch_new_optimizers(self) -> None:
        initialise = torch.optim.Optimizer.__init__

        @functools.wraps(initialise)
        def noting(optimizer: Any, *arguments: Any, **named: Any) -> None:
            initialise(optimizer, *arguments, **named)
            self._finder.models.add_optimizer(optimizer)

        setattr(torch.optim.Optimizer, "__init__", noting)  # noqa: B010

    def _watch_scalers(self) -> None:
        scaler: Any = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)
        scale, step = scaler.scale, scaler.step

        @functools.wraps(scale)
        def noting_the_loss(own: Any, outputs: Any) -> Any:
            self._finder.scaled(outputs)
            return scale(own, outputs)

        @functools.wraps(step)
        def noting_a_skip(own: Any, optimizer: Any, *arguments: Any, **named: Any) -> Any:
            before = self._updates
            result = step(own, optimizer, *arguments, **named)
            if self._updates == before:
                self._finder.update_begins()
                self._finder.timeline.clock.stopping(self._finder.update_ends)(optimizer)
            return result

        scaler.scale, scaler.step = noting_the_loss, noting_a_skip

    def _watch_loaders(self) -> None:
        begin = DataLoader.__iter__

        @functools.wraps(begin)
        def noting(loader: Any) -> Any:
            self._finder.timeline.loader_begins()
            return begin(loader)

        setattr(DataLoader, "__iter__", noting)  # noqa: B010

    def _watch_saver(self, name: str, module: Any) -> None:
        save, timeline = getattr(module, name), self._finder.timeline

        @functools.wraps(save)
        def timed(*arguments: Any, **named: Any) -> Any:
            self._unlink(arguments[1] if len(arguments) > 1 else named.get("f", named.get("filename")))
            if not timeline.is_on_its_thread:
                return save(*arguments, **named)
            timeline.is_usual(SAVING)
            began_ns = time.perf_counter_ns()
            result = save(*arguments, **named)
            timeline.has_saved(time.perf_counter_ns() - began_ns)
            return result

        setattr(module, name, timed)

    def _unlink(self, target: object) -> None:
        """In a copy, a large file is a link to the user's own, which cannot be written or must not be."""
        if self._copy and isinstance(target, str | os.PathLike):
            path = Path(target)
            if path.is_symlink() and path.parent.resolve().is_relative_to(self._copy):
                path.unlink()


def _open_updates() -> int:
    """Apart from the one that is beginning. torch has a `wrapper` around each."""
    codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    return sum("wrapper" in code.co_name and code.co_filename.endswith("optim/optimizer.py") for code in codes) - 1
