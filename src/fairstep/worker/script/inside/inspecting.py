"""The audit's evidence of a script's steps. What cannot be had is unknown, as with an older torch, or without numpy."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from fairstep.observations import Census, Inspection, Probe
from fairstep.protocol import File, TakeProbe
from fairstep.worker.process.affinity import Affinity
from fairstep.worker.script.inside.epochs import counting_rows
from fairstep.worker.script.inside.finder import StepFinder
from fairstep.worker.script.inside.step import Step, Stepping
from fairstep.worker.script.inside.timing import Timer
from fairstep.worker.script.meeting import LENT, Orders
from fairstep.worker.timing.devices import Accelerator, place_of, waiting_clock

if TYPE_CHECKING:
    from fairstep.worker.inspection.weights import OriginLog, Weights

_TRACE = "trace.json"
_USUAL_STEPS = 3


class Inspector:
    """It imports what it needs when asked, so that a trial which is only timed starts as the script alone would."""

    def __init__(self, finder: StepFinder, orders: Orders) -> None:
        self._finder, self._orders = finder, orders
        self._weights: Weights | None = None
        self._origin: OriginLog | None = None

    def note_weights(self) -> None:
        """Before the first update. Those of a sharded model come and go, and stay unknown."""
        if not self._orders.inspected or self._finder.models.are_sharded:
            return
        with contextlib.suppress(Exception), torch.no_grad():
            from fairstep.worker.inspection.weights import OriginLog, Weights

            models = self._finder.models
            self._weights = Weights(models, models.optimizers, fingerprinted=True)
            self._origin = OriginLog(models.optimizers)

    def note_batches(self, step: Step) -> None:
        """Of the first step."""
        self._finder.keeps_inputs = False
        if self._origin:
            with contextlib.suppress(Exception):
                for batch in step.batches:
                    self._origin.note(batch.inputs)

    def inspect(self, timer: Timer, most_steps: int | None) -> Stepping[Inspection]:
        """All ranks make the same number of steps, so the clock has no say in it. The `timer` can still report them."""
        from fairstep.worker.inspection.fingerprints import shapes_of
        from fairstep.worker.inspection.steps import kind_of_inputs, watching
        from fairstep.worker.inspection.watch import Watch, WatchedStep

        watch, weights, seen = Watch(place_of(timer.device)), self._weights, []
        origin = self._origin.record(weights) if self._origin and weights else None
        self._origin = None
        for _ in range(most_steps or _USUAL_STEPS):
            before, watch.checked_overflow = watch.products.total(), False
            with (
                weights.noting_gradients() if weights else contextlib.nullcontext(),
                self._eagerly(),
                counting_rows() as drawn,
            ):
                step = yield from self._first_pass(watching(watch, self._after_update))
            timer.note_made(step)
            inputs = [batch.inputs for batch in step.batches]
            one = WatchedStep(
                product_flops=watch.products.total() - before,
                shapes=shapes_of(inputs),
                batches=len(inputs),
                items=step.rows or 1,
                rows=step.rows or 0,
                rows_read=None,
                inputs=kind_of_inputs(inputs, multiplied=watch.zero_flops > 0),
                scales_loss=watch.checked_overflow,
            )
            seen.append((one, sum(drawn) if all(drawn) else 0, bool(step.chores_ns)))
        unbroken = [(one, rows) for one, rows, is_broken in seen if not is_broken]
        steps = [one for one, _ in unbroken] or [one for one, _, _ in seen]
        with self._lent_modules():
            found = watch.findings(steps, weights.record(watch.parameters_used) if weights else None)
        return replace(found, origin=origin, rows_drawn=[rows for _, rows in unbroken])

    def take_census(self, device: Accelerator | None) -> Stepping[Census | None]:
        from fairstep.worker.inspection.census import Counting, launch_ns, without_fast_path

        clock_ns = waiting_clock(device)
        with torch.enable_grad():
            each_ns = launch_ns(place_of(device), clock_ns)
        with self._eagerly(), without_fast_path():
            step = yield from self._first_pass(counting := Counting(clock_ns))
        return None if step.chores_ns or step.has_repeated else counting.census(each_ns, step.rows or 1)

    def trace(self, steps: int) -> Stepping[File]:
        with torch.profiler.profile(record_shapes=True) as profile:
            for _ in range(steps):
                yield
        if os.environ.get("RANK", "0") == "0":
            profile.export_chrome_trace(str(Path(self._orders.home, _TRACE)))
        return File(_TRACE)

    def probe(self, request: TakeProbe, device: Accelerator | None) -> Probe:
        """It changes the threads and the precision, so nothing can follow it."""
        with self._lent_modules(), torch.enable_grad(), torch.autocast(place_of(device).type, enabled=False):
            from fairstep.worker.probe import probe_in_use

            os.environ["HOME"] = self._orders.home
            return probe_in_use(device, torch.get_num_threads(), request.cache_bytes, Affinity())

    def _first_pass(self, mode: contextlib.AbstractContextManager[object]) -> Stepping[Step]:
        """A step in a `mode`. That is slow, so it ends where an optimizer such as LBFGS goes over its rows again."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(mode)
            self._finder.before_repeating = stack.close
            return (yield)

    @contextlib.contextmanager
    def _eagerly(self) -> Iterator[None]:
        finder = self._finder
        finder.keeps_inputs = finder.calls.is_compiling_off = True
        yield
        finder.keeps_inputs, finder.calls.is_compiling_off = False, self._orders.is_check

    @contextlib.contextmanager
    def _after_update(self, hook: Callable[[], None]) -> Iterator[None]:
        """A step ends within one of torch's own such hooks, and no other can be added to those meanwhile."""
        self._finder.after_update = hook
        yield
        self._finder.after_update = lambda: None

    @contextlib.contextmanager
    def _lent_modules(self) -> Iterator[None]:
        """Fairstep's own psutil and threadpoolctl, for a Python that lacks them."""
        sys.path.append(lent := str(Path(self._orders.home, LENT)))
        try:
            yield
        finally:
            sys.path.remove(lent)
