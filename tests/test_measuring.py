"""The real measuring loop, on a simulated clock and workers whose step times are known."""

import itertools
import random
from types import SimpleNamespace

import pytest
from made_up import HOST, SCRUBBER, audited, describe, probe

from fairstep.measure import case as measuring
from fairstep.measure import rounds, trial
from fairstep.measure.process import Placement, WorkerError
from fairstep.records import model
from fairstep.records.writing import AttemptWriter
from fairstep.suite.expansion import Task


class Launcher:
    environment = model.Environment(name="simulated", lock_digest="a" * 64, runtime="apptainer")


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """`measure(a=f, b=g)`, where f(step, seconds that this worker has run) is that step's time in seconds."""
    now = SimpleNamespace(s=0.0)

    class Worker:
        def __init__(self, site, placement, cwd):
            self.cost, self.steps, self.ran_s = placement.vars, itertools.count(), 0.0

        def send(self, op, **arguments):
            self.request = arguments

        def receive(self, patience_s):
            if "steps" not in self.request:
                now.s += 1
                return {"import_s": 1, "build_s": 0, "parameters": 1, "unit": "x", "epoch_items": None, "optimizer": ""}
            step_ns = []
            if helpers := getattr(self.cost, "helpers", 0):
                self.cost.thaw()
            for step in itertools.islice(self.steps, self.request["steps"]):
                seconds = self.cost(step, self.ran_s)
                now.s, self.ran_s = now.s + seconds, self.ran_s + seconds
                step_ns.append(round(seconds * 1e9))
            return {"step_ns": step_ns, "loss": [1.0] * len(step_ns), "items": [1] * len(step_ns), "threads": 2} | (
                {"helpers": helpers, "data_ns": [ns - 10**6 for ns in step_ns]} if helpers else {}
            )

        def close(self):
            return ""

    sample = model.Sample(
        round=1, t_s=0, span_s=1, busy_s=[0], steal_s=None, own_s=0, others_s={}, memory_available_bytes=1
    )
    monkeypatch.setattr(trial, "WorkerProcess", Worker)
    monkeypatch.setattr(measuring, "Site", lambda *_: SimpleNamespace(close=lambda: None))
    monkeypatch.setattr(rounds, "Telemetry", lambda *_: SimpleNamespace(due=lambda: False, sample=lambda: sample))
    monkeypatch.setattr(random, "SystemRandom", lambda: random.Random(0))

    def run(budget_s=120, target_error=0.0, **costs):
        arms = [model.Arm(name=name, env="simulated") for name in costs]
        shared = {"params": {}, "arms": arms}
        case = model.Case(
            key="c", workload="w", workload_digest="d", budget_s=budget_s, target_error=target_error, **shared
        )
        paths = {"file": tmp_path, "folder": tmp_path, "sources": [], "data": [], "path_params": []}
        task = Task(name="w", digest="d", function="build", **shared, **paths)
        entrants = {
            name: measuring.Entrant(Placement(Launcher, 2, None, cost), probe()) for name, cost in costs.items()
        }
        writer = AttemptWriter(tmp_path / "cases/c", SCRUBBER)
        measuring.measure_case(task, case, entrants, {}, HOST, writer, lambda *_: None, lambda: now.s)
        describe(tmp_path, [case])
        return audited(tmp_path)

    return run


def steady(seconds):
    return lambda step, ran_s: seconds


def timing(results, arm=0):
    return results.measurements[arm].timing


@pytest.mark.parametrize(("step_s", "period"), [(0.06, 2), (0.06, 4), (0.03, 3), (0.002, 25)])
@pytest.mark.parametrize("phase", [0, 1])
def test_a_periodic_cost_is_counted_at_its_true_share(measure, step_s, period, phase):
    extra_s = step_s * period / 3
    results = measure(400, a=lambda step, _: step_s + extra_s * (step % period == phase), b=steady(step_s * 4 / 3))
    assert results.claims[0].comparison.speedup.value == pytest.approx(1, abs=0.04)


class WaitingLoader:
    """Its workers deliver a batch every 50 ms between them. Each finishes its wait for free during a freeze."""

    helpers = 2

    def thaw(self):
        self.in_hand = self.helpers

    def __call__(self, step, ran_s):
        self.in_hand -= 1
        return 0.001 if self.in_hand >= 0 else 0.05


def test_a_loader_gains_nothing_from_being_frozen(measure):
    assert timing(measure(a=WaitingLoader(), b=steady(0.01))).step_ms.value == pytest.approx(50)


def test_a_slow_start_is_left_out_and_every_arm_warms_up_as_long(measure):
    results = measure(a=lambda step, ran_s: 0.03 if ran_s < 3 else 0.01, b=steady(0.01))
    assert timing(results).step_ms.value == pytest.approx(10)
    assert all(trial.seconds("warmup") > 3 for m in results.measurements for trial in m.trials)
    assert results.claims[0].verdict == "same"


def test_steps_that_keep_slowing_have_no_steady_state(measure):
    (claim,) = measure(a=lambda step, _: 0.005 + step * 2e-5, b=steady(0.01)).claims
    assert [finding.rule for finding in claim.objections] == ["steady-state"]


def test_neither_arm_always_goes_first(measure):
    a, b = (m.trials for m in measure(a=steady(0.01), b=steady(0.01)).measurements)
    blocks = [zip(one.blocks[-10:], other.blocks[-10:], strict=True) for one, other in zip(a, b, strict=True)]
    a_first = [mine.t_s < theirs.t_s for mine, theirs in itertools.chain(*blocks)]
    assert 0.35 < sum(a_first) / len(a_first) < 0.65


@pytest.mark.parametrize(
    ("step_s", "target_error", "stopped_by", "rounds_run"),
    [(0.01, 0.02, "target_error", [6]), (0.01, 0.0, "budget", range(12, 25)), (30, 0.02, "budget", [3])],
)
def test_when_a_case_stops(measure, step_s, target_error, stopped_by, rounds_run):
    noise = random.Random(0)
    results = measure(120, target_error, a=lambda *_: step_s * noise.uniform(0.99, 1.01), b=steady(step_s))
    attempt = results.runs[0].cases[0].attempt
    assert attempt.method.stopped_by == stopped_by
    assert attempt.method.rounds in rounds_run
    assert attempt.wall_s <= 120 or attempt.method.rounds == 3


def test_an_arm_that_fails_midway_leaves_and_the_others_go_on(measure):
    def flaky(step, _):
        if step == 700:
            raise WorkerError("Boom")
        return 0.01

    results = measure(a=steady(0.01), bad=flaky, b=steady(0.02))
    assert [m.record.status for m in results.measurements] == ["ok", "failed", "ok"]
    assert [claim.comparison.speedup.value for claim in results.claims] == [pytest.approx(0.5)]
