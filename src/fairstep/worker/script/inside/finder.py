"""Finds the steps in a training loop that knows nothing of Fairstep. docs/scripts.md has the rules in words."""

import weakref
from collections.abc import Callable
from typing import Any, Literal

import torch

from fairstep.worker.script.inside.calls import Calls
from fairstep.worker.script.inside.models import Models
from fairstep.worker.script.inside.rows import Axis, rows_of
from fairstep.worker.script.inside.step import Batch, Step
from fairstep.worker.script.inside.timeline import Timeline
from fairstep.worker.training.losses import number
from fairstep.worker.training.optimizers import held_by

_MOST_BACKWARD_PASSES = 2000
_SUCCEEDS_AFTER = 20
"""Backward passes that end in another optimizer's update, and in none of the leader's."""
_IDLE_CALLS = 3
"""Of the marked function, in a script that has made no backward pass: it gets its gradients in some other way."""


class StepFinder:
    """Its methods are told what the script does. It calls `on_step` at the end of each step, which may then wait."""

    def __init__(self, on_step: Callable[[Step], None], on_compile: Callable[[], None], is_marked: bool) -> None:
        self.timeline, self.models = Timeline(), Models()
        self.calls = Calls(self.timeline.clock, self._called, self._called_compiled, on_compile)
        self.keeps_inputs = False
        self._axis = Axis()
        self.before_first_backward: Callable[[], None] = lambda: None
        self.before_first_call: Callable[[], None] = lambda: None
        self.before_repeating: Callable[[], None] = lambda: None
        self.after_update: Callable[[], None] = lambda: None
        self._on_step, self._is_marked = on_step, is_marked
        self._has_gone_backward = self._is_due = False
        self._backward_depth = self._optimizer_depth = self._passes_in_closure = 0
        self._leader: Callable[[], Any] = lambda: None
        self._without_leader = self._passes_at_update = self._idle_calls = 0
        self._unscaled: Any = None
        self._version: tuple[Any, int] | None = None
        self._entry: int | None = None
        self._rows: int | None = None
        self._missed_entry = False
        self.calls.listen(True)

    @property
    def marked_by(self) -> Literal["function", "optimizer", "backward"]:
        return "function" if self._is_marked else "optimizer" if self.models.has_had_an_optimizer else "backward"

    def scaled(self, loss: Any) -> None:
        self._unscaled = loss

    def backward_begins(self, tensors: Any) -> None:
        self._backward_depth += 1
        if self._backward_depth > 1:  # A checkpointed segment.
            return
        self.calls.listen(False)
        if not self._has_gone_backward:
            self._has_gone_backward = True
            self.before_first_backward()
        self.timeline.begin()
        step, loss = self.timeline.step, tensors if self._unscaled is None else self._unscaled
        self._unscaled = None
        if self._passes_in_closure:  # LBFGS goes over the same rows again and again.
            step.has_repeated = True
            self.before_repeating()
        else:
            step.losses.append(_noted(loss))
        self._passes_in_closure += bool(self._optimizer_depth)
        step.backward_passes += 1
        if step.backward_passes > _MOST_BACKWARD_PASSES and not self._optimizer_depth:
            self._backward_depth -= 1
            raise RuntimeError(
                f"Fairstep saw {_MOST_BACKWARD_PASSES:,} backward passes, and none ended in a step. "
                "Name a function that is called once in each step, with --step FILE:FUNCTION"
            )
        self.timeline.mark("backward")

    def backward_ends(self) -> None:
        self._backward_depth -= 1
        if self._backward_depth:
            return
        if self._is_due or self.marked_by == "backward":
            self._end_step()
            return
        self.timeline.mark("optimizer" if self._optimizer_depth else "other")
        self.calls.listen(not self._passes_in_closure)

    def update_begins(self, count_open: Callable[[], int] | None = None) -> None:
        """`count_open` gives the updates that are still running. One that raised an exception never said so."""
        if self._backward_depth:
            return
        if self._optimizer_depth and count_open and (still_open := count_open()) < self._optimizer_depth:
            self._optimizer_depth, self._passes_in_closure = still_open, 0
        self._optimizer_depth += 1
        if self._optimizer_depth == 1 and self.timeline.has_begun:
            self.timeline.mark("optimizer")

    def update_ends(self, optimizer: Any) -> None:
        """One that a loss scaler skipped counts too. A wrapper's counts, and not that of the optimizer inside it."""
        self.after_update()
        if self._backward_depth:  # Each weight has an optimizer of its own, which steps as its gradient comes.
            self._is_due = not self._is_marked
            return
        self._optimizer_depth -= 1
        if self._optimizer_depth:
            return
        self._passes_in_closure = 0
        if not self._has_gone_backward and all(weight.grad is None for weight in held_by([optimizer])):
            return  # Such an update only quietens a scheduler's warning.
        if not self._is_marked and self._leads(optimizer):
            self._end_step()
            return
        self.timeline.mark("other")
        self.calls.listen(True)

    def function_called(self) -> None:
        """An evaluation may call it too, but makes no backward pass."""
        if self._backward_depth or self._optimizer_depth:
            return
        self._idle_calls += torch.is_grad_enabled() and not self._has_gone_backward
        if self.timeline.step.backward_passes or (self._idle_calls >= _IDLE_CALLS and not self._has_gone_backward):
            self._end_step()

    def _leads(self, optimizer: Any) -> bool:
        """The first optimizer to step ends each step, until it is no longer used."""
        step, leader = self.timeline.step, self._leader()
        if leader is not None and leader is not optimizer and step.backward_passes > self._passes_at_update:
            # What came since the last update was a pass of its own, as for a GAN's generator, over no new data.
            self._without_leader, self._passes_at_update = self._without_leader + 1, step.backward_passes
            step.batches, self._version = [], None
        if leader is None or self._without_leader > _SUCCEEDS_AFTER:
            self._leader, leader = weakref.ref(optimizer), optimizer
        return leader is optimizer

    def _called_compiled(self) -> bool:
        """Whether it must run eagerly, so that its layers can be seen."""
        self.timeline.step.ran_compiled = True
        return self._axis.is_in_doubt

    def _called(self, model: Any, inputs: Callable[[], Any]) -> None:
        timeline, is_module = self.timeline, isinstance(model, torch.nn.Module)
        if not timeline.has_begun:
            self.before_first_call()
        elif not timeline.is_on_its_thread:
            return
        if not torch.is_grad_enabled():
            self._called_aside(model, is_module)
            return
        if torch.utils.data.get_worker_info():
            self.calls.listen(False)
            return
        if is_module and not model.training and not timeline.is_usual((id(model), "with gradients")):
            return
        given = inputs()
        if (rows := rows_of(given, self._axis.number)) is None and not is_module:
            return
        self.calls.listen(False)
        self.timeline.begin()
        timeline.mark("forward")
        if is_module:
            self.models.add(model)
        if not self._have_weights_changed(model):
            timeline.step.batches.append(Batch(id(model), rows, given if self.keeps_inputs else None))
        if is_module:
            self._axis.look_for(model, given, lambda: self._count_again(given))

    def _called_aside(self, model: Any, is_module: bool) -> None:
        """The hook stays in place, so the layers within come here too."""
        timeline, aside = self.timeline, (id(model), is_module and model.training)
        if self._optimizer_depth:
            return
        if timeline.is_usual(aside) and timeline.has_begun and (timeline.part != "forward" or timeline.is_in_a_break):
            timeline.mark("forward")

    def _count_again(self, given: Any) -> None:
        batches = self.timeline.step.batches
        batches[-1:] = [batch._replace(rows=rows_of(given, self._axis.number)) for batch in batches[-1:]]

    def _have_weights_changed(self, model: Any) -> bool:
        """Since the first batch. Then this is a second look at the same rows, as in sharpness-aware training."""
        if self._version:
            return bool(self._version[0]._version != self._version[1])
        if (weight := self.calls.a_weight_of(model)) is not None and not torch.nn.parameter.is_lazy(weight):
            self._version = weight, weight._version
        return False

    def _end_step(self) -> None:
        self.timeline.begin()
        step = self.timeline.end_step()
        self._axis.settle()
        step.rows = self._rows = self._rows_in(step.batches)
        self._is_due, self._version = False, None
        self._without_leader = self._passes_at_update = 0
        self.calls.listen(False)
        self._backward_depth += 1  # So that Fairstep's own backward passes go unnoticed.
        self._on_step(step)
        self._backward_depth -= 1
        self.calls.listen(True)
        self.timeline.mark("other")

    def _rows_in(self, batches: list[Batch]) -> int | None:
        """Of the usual model's batches. A step that shows none is taken to be like the last, unless that was too."""
        if all(batch.model != self._entry for batch in batches):
            if not batches or (self._entry is not None and not self._missed_entry):
                self._missed_entry = True
                return self._rows
            self._entry = batches[0].model
        self._missed_entry = False
        batches[:] = [batch for batch in batches if batch.model == self._entry]
        return sum(batch.rows or 0 for batch in batches) or self._rows


def _noted(tensors: Any) -> Any:
    """The loss that a backward pass began from. None if it began from something else.

    A tensor that was kept would stop glibc from giving memory back, and so spare the script some of its page faults.
    """
    loss = tensors[0] if isinstance(tensors, list | tuple) and len(tensors) == 1 else tensors
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
        return None
    return number(loss) if type(loss) is torch.Tensor and loss.is_cpu else loss
