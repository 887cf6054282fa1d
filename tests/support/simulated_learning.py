"""A simulated machine whose workload learns as its parameters say. None of its times was measured."""

import math
import random
from dataclasses import dataclass, field
from datetime import datetime
from types import SimpleNamespace

from simulated_hosts import Machine, Worker, host_of

from fairstep.measure import case
from fairstep.measure.workers import parents
from fairstep.workflow import jobs

MODEL = """
def build(need=200, pace=1.0, lr=0.01, best_lr=0.01, scatter=0.05, stuck=0, crash=0, later=1.0, seeded=True,
          head_start=0, tail=1.0, layout="plain"): ...
"""
TARGET = "{metric: val_loss, below: 2, every: 5, max_steps: 1000, seeds: 6}"


@dataclass
class Learning(Machine):
    trainings: list = field(default_factory=list)
    """The seed and the parameters of each process that has been evaluated."""
    stop_at: int | None = None
    """It is interrupted as this training begins."""

    def worker(self, *given):
        return Learner(self, *given)

    def _stand_ins(self, out):
        """No real clock reaches its results, so their words can be kept as a snapshot."""
        clock = SimpleNamespace(monotonic=lambda: self.now_s, time=lambda: 0.0)
        calendar = SimpleNamespace(now=lambda zone: datetime(2026, 1, 1, tzinfo=zone))
        return [*super()._stand_ins(out), (jobs, "time", clock), (parents, "time", clock), (case, "datetime", calendar)]


class Learner(Worker):
    """Its `val_loss` falls from 4, and is 2 after about `need` steps at its `best_lr`."""

    def _start(self, setup, params, seed, **_):
        usual = {"need": 200, "pace": 1, "lr": 0.01, "best_lr": 0.01, "scatter": 0.05, "later": 1, "tail": 1}
        self.params, self.seed = usual | params, seed if params.get("seeded", True) else 0
        draw = random.Random(f"{self.seed} {self.params['need']}")
        self.is_broken = self.params["lr"] > 30 * self.params["best_lr"]
        detuned = 1 + math.log(self.params["lr"] / self.params["best_lr"]) ** 2
        self.need = self.params["need"] * detuned * math.exp(draw.gauss(0, self.params["scatter"]))
        self.need *= 1e9 if self.seed < params.get("stuck", 0) else 1
        self.offset *= self.params["pace"] * (0.8 if params.get("layout") == "last" else 1)
        self.is_evaluated = False
        can = dict.fromkeys(("has_model", "evaluates", "uses_torch", "fairstep_clock", "trusted"), True)
        return super()._start(setup) | {"capabilities": can}

    def _run(self, steps, **_):
        if self.is_evaluated and self.seed + 1 == self.params.get("crash") and self.done >= 50:
            return {"error": "RuntimeError: made up"}
        if self.is_evaluated and self.done == 50:
            self.offset *= self.params["later"]
        first, reply = self.done, super()._run(steps)
        return reply | {"loss": [self._loss(step) for step in range(first, self.done)]}

    def _evaluate(self, **_):
        if not self.is_evaluated:
            if len(self.machine.trainings) == self.machine.stop_at:
                raise KeyboardInterrupt
            self.machine.trainings.append((self.seed, self.params))
        self.is_evaluated = True
        return {"metrics": {"val_loss": self._loss(self.done + self.params.get("head_start", 0))}}

    def _loss(self, step):
        """With a `tail`, the last tenth of the way takes so many times as long."""
        way = step / self.need
        way = min(way, 0.9) + max(0, way - 0.9) / self.params["tail"]
        return None if self.is_broken and step > 3 else 4 - 2 * min(way, 1.5)


def measured(folder, *arms, target=TARGET, more="", machine=None):
    (folder / "model.py").write_text(MODEL)
    workload = f"{{name: toy, file: model.py{f', target: {target}' if target else ''}}}"
    (folder / "suite.yaml").write_text(
        f"budget: {8 if target else 60}s\nworkloads: [{workload}]\narms: [{', '.join(arms)}]\n{more}"
    )
    return (machine or Learning(host_of(2))).measure(folder / "suite.yaml", folder / "results")
