"""A simulated machine on which a step's time follows from its arm's settings. None of its times was measured."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from simulated_hosts import Machine, Worker, host_of

from fairstep.measure import case
from fairstep.measure.search import field as candidates
from fairstep.measure.workers import parents
from fairstep.measure.workers.errors import OutOfMemoryError, WorkerError
from fairstep.workflow import jobs, setting_up

MODEL = "def build(a=0, b=0, batch=32): ..."
MEMORY = 2**34


def by_default(settings):
    return 1.0


def usual_memory(settings):
    return 2**28


def no_shift(settings):
    return 0.0


@dataclass
class Tunable(Machine):
    pace: object = by_default
    """Of its settings: the time of an item, as a multiple of the usual. It may raise a WorkerError."""
    memory: object = usual_memory
    loss_shift: object = no_shift
    is_ragged: bool = False
    """Then later steps have more items, for the same arithmetic."""
    has_model: bool = True
    tweakable: tuple = ("fused", "channels_last", "compile")
    stop_at: int | None = None
    """It is interrupted as this trial begins."""
    started: list = field(default_factory=list)
    living: list = field(default_factory=list)

    def worker(self, *given):
        return Tuned(self, *given)

    def _stand_ins(self, out):
        clock = SimpleNamespace(monotonic=lambda: self.now_s, time=lambda: 0.0)
        calendar = SimpleNamespace(now=lambda zone: datetime(2026, 1, 1, tzinfo=zone))
        return [
            *super()._stand_ins(out),
            (jobs, "time", clock),
            (parents, "time", clock),
            (case, "datetime", calendar),
            (setting_up, "_allocators", lambda: Path("/allocators")),
            (candidates, "room_bytes", lambda: MEMORY),
        ]


class Tuned(Worker):
    def _start(self, setup, params, **_):
        machine, variables = self.machine, self.placement.vars
        if len(machine.started) == machine.stop_at:
            machine.stop_at = None
            raise KeyboardInterrupt
        allocator = "glibc-keep" if "MALLOC_MMAP_MAX_" in variables else "system"
        allocator = (setup["preloaded"] or allocator).removeprefix("lib").partition(".")[0].partition("_")[0]
        placed = {"threads": self.placement.threads, "env": self.placement.launcher.environment.name}
        self.settings = {"a": 0, "b": 0, "batch": 32} | params | variables | setup | placed | {"allocator": allocator}
        machine.started.append(self.settings)
        machine.living.append(self)
        can = dict.fromkeys(("inspectable", "uses_torch", "fairstep_clock", "trusted"), True)
        can["has_model"] = machine.has_model
        optimizer = f"SGD ({'fused' if setup['fused'] else 'default'})"
        return super()._start(setup) | {"capabilities": can, "tweakable": machine.tweakable, "optimizer": optimizer}

    def take(self, op, **request):
        self.error = None
        try:
            super().take(op, **request)
        except WorkerError as error:
            self.error, self.ends_s = error, self.machine.now_s

    def reply(self):
        if self.error:
            raise self.error
        return super().reply()

    def _run(self, steps, **_):
        machine, settings = self.machine, self.settings
        if sum(machine.memory(worker.settings) for worker in machine.living if worker.done or worker is self) > MEMORY:
            raise OutOfMemoryError("RuntimeError: can't allocate memory", "Traceback")
        if not self.done:
            self.offset *= machine.pace(settings) * settings["batch"] / 32
        reply, shift = super()._run(steps), machine.loss_shift(settings) + math.log(settings["batch"] / 32)
        items = list(map(self._items_in, range(self.done - steps, self.done)))
        return reply | {"items": items, "loss": [loss + shift for loss in reply["loss"]]}

    def _items_in(self, step):
        return self.settings["batch"] + self.machine.is_ragged * step // 10

    def _inspect(self, **_):
        seen, batch = super()._inspect(), self.settings["batch"]
        if self.machine.is_ragged:
            steps = len(seen["product_flops"])
            seen |= {"items": [self._items_in(self.done)] * steps, "rows": [1] * steps, "rows_read": [None] * steps}
        return seen | {"product_flops": [flops * batch / 32 for flops in seen["product_flops"]]}

    def _memory(self, **_):
        return {"peak_bytes": self.machine.memory(self.settings)}

    def close(self):
        if self in self.machine.living:
            self.machine.living.remove(self)
        return ""


def machine_with(pace=by_default, cores=2, gpu=False, **more):
    return Tunable(host_of(cores, gpu), pace=pace, **more)


def tuned(folder, machine, *arms, budget="60s", more="", again=False):
    (folder / "model.py").write_text(MODEL)
    suite = f"budget: {budget}\nworkloads: [{{name: toy, file: model.py}}]\narms: [{', '.join(arms)}]\n{more}"
    (folder / "suite.yaml").write_text(suite)
    return machine.measure(folder / "suite.yaml", folder / "results", again)
