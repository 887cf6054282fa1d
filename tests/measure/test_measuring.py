"""The real measuring loop, on a simulated clock and workers whose step times are known."""

import contextlib
import itertools
import random
from types import SimpleNamespace

import pytest
from simulated_loop import Loop, steady

from fairstep.analysis.projections import project
from fairstep.measure import meters, rounds
from fairstep.measure.workers.errors import WorkerError
from fairstep.records import model
from fairstep.report.outputs.html import render_html

pytestmark = pytest.mark.long


@pytest.fixture
def loop(tmp_path, monkeypatch):
    return Loop(tmp_path, monkeypatch.setattr)


@pytest.fixture
def now(loop):
    return loop.now


@pytest.fixture
def measure(loop):
    return loop.measure


def timing(results, arm=0):
    return results.measurements[arm].timing


@pytest.mark.parametrize(("step_s", "period"), [(0.06, 2), (0.06, 4), (0.03, 3), (0.002, 25)])
@pytest.mark.parametrize("phase", [0, 1])
def test_a_periodic_cost_is_counted_at_its_true_share(measure, step_s, period, phase):
    extra_s = step_s * period / 3
    results = measure(
        60 if step_s < 0.01 else 300,
        a=lambda step, _: step_s + extra_s if step % period == phase else step_s,
        b=steady(step_s * 4 / 3),
    )
    assert results.claims[0].comparison.speedup.value == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("step_s", "stall_s"), [(0.005, 1), (0.08, 0.8), (0.25, 2.5)])
def test_a_stall_that_short_trials_meet_rarely_or_never_is_counted_at_its_true_share(measure, step_s, stall_s):
    results = measure(120, a=lambda step, _: step_s + stall_s if step % 25 == 24 else step_s, b=steady(step_s))
    assert timing(results).step_ms.value == pytest.approx(1000 * (step_s + stall_s / 25), rel=0.01)
    assert project(results.measurements[0], 1e6).parts_s["steps"] == pytest.approx(1e6 * (step_s + stall_s / 25), 0.01)
    assert results.claims[0].verdict == "faster"


def test_a_start_that_is_slow_in_a_few_of_its_steps_is_left_out(measure):
    results = measure(a=lambda step, ran_s: 0.11 if ran_s < 3 and step % 5 == 0 else 0.01, b=steady(0.01))
    assert timing(results).step_ms.value == pytest.approx(10)


def test_a_slow_start_that_one_trial_hides_is_not_forgotten(measure):
    def masked(step, ran_s):
        return 0.014 if ran_s < 3 or masked.trials == 4 else 0.01

    masked.trials = 0  # The parity check and its rounding check come first.
    masked.start = lambda: setattr(masked, "trials", masked.trials + 1)
    rounds = measure(120, a=masked, b=steady(0.01)).measurements[0].trials
    assert [max(trial.step_ns("timed")) for trial in rounds if trial.round != 2] == [10**7] * (len(rounds) - 1)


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


@pytest.mark.parametrize("budget_s", [15, 60])
@pytest.mark.parametrize("counted_in", ["own seconds", "steps", "wall seconds"])
def test_a_slow_start_is_left_out_and_every_arm_warms_up_as_long(measure, now, counted_in, budget_s):
    def slow_start(step, ran_s):
        slow = {"own seconds": ran_s < 3, "steps": step < 100, "wall seconds": now.s < slow_start.began_s + 3}
        return 0.03 if slow[counted_in] else 0.01

    slow_start.start = lambda: setattr(slow_start, "began_s", now.s)
    results = measure(budget_s, a=slow_start, b=steady(0.01))
    assert timing(results).step_ms.value == pytest.approx(10)
    a, b = ([trial.seconds("warmup") for trial in m.trials] for m in results.measurements)
    assert b == pytest.approx(a, rel=0.3)
    assert results.claims[0].verdict == "same"
    assert set(results.measurements[0].trends) == {"warm-up"}


def test_a_round_that_was_all_warm_up_is_made_up_for_although_the_budget_is_spent(measure):
    results = measure(12, a=lambda _, ran_s: 0.03 if ran_s < 3 else 0.01, b=steady(0.01))
    first = results.measurements[0]
    assert (first.log.attempt.method.rounds, len(first.trials)) == (4, 3)
    assert results.claims[0].verdict == "same"


def test_a_projection_pays_for_the_slow_start_once(measure):
    (arm,) = measure(a=lambda step, _: 0.03 if 0 < step <= 100 else 0.01).measurements
    assert project(arm, 10**4).seconds.value - arm.execution.startup_s == pytest.approx(102)


def test_a_slow_spell_of_the_host_is_neither_a_trend_nor_a_warm_up(measure, now):
    def host(*_):
        return 0.02 if now.s < 5 or 20 < now.s < 31 else 0.01

    results = measure(a=host, b=host)
    assert all(m.trends.count("flat") >= len(m.trends) - 1 for m in results.measurements)
    assert max(trial.seconds("warmup") for trial in results.measurements[0].trials) < 0.2
    assert results.claims[0].verdict == "same"


@pytest.mark.parametrize("per_step", [2e-5, 1.5e-6], ids=["fast", "slow enough to need the long trial"])
def test_a_leak_that_all_arms_share_is_not_put_down_to_the_host(measure, per_step):
    def leak(step, _):
        return 0.005 + step * per_step

    results = measure(a=leak, b=leak)
    assert results.claims[0].verdict == "unfair"
    assert "never settles at one speed" in results.claims[0].objections[0].judgement.evidence
    assert per_step < 1e-5 or set(results.measurements[0].trends[1:]) == {"no steady state"}


class Cold:
    """Its first steps after each freeze are twice as slow."""

    def __init__(self, step_s, cold_steps):
        self.step_s, self.cold_steps = step_s, cold_steps

    def thaw(self):
        self.left = self.cold_steps

    def __call__(self, step, ran_s):
        self.left -= 1
        return self.step_s * (2 if self.left >= 0 else 1)


@pytest.mark.parametrize(("step_s", "other_s"), [(50e-6, 50e-6), (0.001, 0.1), (0.005, 0.005), (0.01, 60), (60, 60)])
def test_thawing_biases_no_size_of_step(measure, step_s, other_s):
    results = measure(12, a=Cold(step_s, cold_steps=int(0.0025 / step_s)), b=steady(other_s))
    assert results.claims[0].comparison.speedup.value == pytest.approx(step_s / other_s)
    assert results.claims[0].comparison.speedup.low is not None


def test_an_arm_that_short_turns_misread_is_read_from_its_long_blocks(measure):
    results = measure(a=Cold(0.002, cold_steps=7), b=steady(0.002))
    outcomes = [(f.measurement.arm.name, f.judgement.outcome) for f in results.findings if f.rule == "turn-bias"]
    assert outcomes == [("a", "warn"), ("b", "pass")]
    assert results.claims[0].comparison.speedup.value == pytest.approx(1, abs=0.005)


def test_alike_arms_share_one_parent_and_others_get_several_each(measure):
    same = steady(0.01)
    a, b, other = ([t.opened.parent for t in m.trials] for m in measure(a=same, b=same, c=steady(0.01)).measurements)
    assert a == b
    assert len(set(other)) >= 5
    assert not set(a) & set(other)


def test_parents_are_kept_while_their_offset_cancels(measure):
    same = steady(0.01)
    results = measure(a=same, b=same)
    assert {trial.opened.parent for m in results.measurements for trial in m.trials} == {1}
    assert results.claims[0].comparison.units == len(results.measurements[0].trials) > 15


def test_where_nothing_can_fork_each_round_is_a_unit(measure):
    results = measure(forks=False, a=steady(0.01), b=steady(0.01))
    assert {trial.opened.parent for trial in results.measurements[0].trials} == {None}
    assert results.claims[0].comparison.units == len(results.measurements[0].trials) >= 6


def test_steps_that_keep_slowing_have_no_steady_state(measure):
    (claim,) = measure(a=lambda step, _: 0.005 + step * 2e-5, b=steady(0.01)).claims
    assert [finding.rule for finding in claim.objections] == ["steady-state"]


def test_neither_arm_always_goes_first(measure):
    a, b = (m.trials for m in measure(a=steady(0.01), b=steady(0.01)).measurements)
    blocks = [zip(*(trial.blocks_of("timed") for trial in pair), strict=True) for pair in zip(a, b, strict=True)]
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
        if step == 300:
            raise WorkerError("Boom")
        return 0.01

    results = measure(a=steady(0.01), bad=flaky, b=steady(0.02))
    assert [m.record.status for m in results.measurements] == ["ok", "failed", "ok"]
    assert [claim.comparison.speedup.value for claim in results.claims] == [pytest.approx(0.5)]


def test_a_late_compilation_is_start_up_and_its_turn_is_taken_again(measure):
    def recompiling(step, ran_s):
        return 4.0 if step in recompiling.compiles else 0.01

    recompiling.compiles = (0, 48)
    results = measure(120, a=steady(0.02), b=recompiling, arms={"b": {"mode": "compile"}})
    assert timing(results, 1).step_ms.value == pytest.approx(10)
    assert results.claims[0].verdict == "faster"
    eager_s, compiled_s = (m.execution.startup_s for m in results.measurements)
    assert compiled_s - eager_s == pytest.approx(8 - 0.02)
    eager, compiled = ([len(trial.blocks_of("timed")) for trial in m.logged] for m in results.measurements)
    assert eager == compiled


def test_an_arm_that_never_stops_compiling_fails(measure):
    def endless(step, ran_s):
        return 0.01

    endless.compiles = range(10**9)
    assert "never stopped compiling" in measure(a=steady(0.01), b=endless).measurements[1].record.reason


def test_a_gpu_is_soaked_and_its_blocks_outlast_its_return_from_idle(measure):
    class Boosting:
        """Reads a third too fast for 0.3 s after every pause."""

        def thaw(self):
            self.since_s = 0.0

        def __call__(self, step, ran_s):
            self.since_s += (seconds := 0.002 if self.since_s < 0.29 else 0.003)
            return seconds

    results = measure(120, cpu=steady(0.006), gpu=Boosting(), arms={"gpu": {"device": "cuda"}})
    cpu, gpu = results.measurements
    assert timing(results, 1).step_ms.value == pytest.approx(3, rel=0.02)
    assert [trial.soak.seconds for trial in gpu.logged[:2]] == [10, 2]
    assert cpu.logged[0].soak is None
    assert min(sum(block.step_ns) for block in cpu.trials[1].blocks_of("timed")) > 0.9e9


def test_a_gpu_is_read_while_its_own_steps_run_and_energy_is_put_down_to_them(measure, monkeypatch, now):
    """It draws 300 W at 1,200 MHz while it works, and 50 W at 1,900 MHz while it waits for the CPU arm."""

    class Gpu:
        def __init__(self, uuid):
            self.total_j = lambda: 50 * now.s + 250 * now.gpu_s

        def read(self, t_s, own_processes):
            return model.GpuReading(t_s=t_s, clock_mhz=1200 if now.running is working else 1900, power_w=300)

    def working(step, ran_s):
        now.gpu_s += 0.01
        return 0.01

    now.gpu_s, working.device = 0.0, {"name": "Made-up", "memory_bytes": 1, "cache_bytes": 1, "uuid": "u"}
    monkeypatch.setattr(meters, "GpuMeter", Gpu)
    monkeypatch.setattr(meters, "nvml", lambda: contextlib.nullcontext(True))
    results = measure(90, cpu=steady(0.05), gpu=working, arms={"gpu": {"device": "cuda"}})
    ((measurement, power),) = results.powers.items()
    assert measurement.arm.name == "gpu"
    assert power.clock_mhz == 1200
    assert power.joules_per_item["gpu"].value == pytest.approx(3)
    assert {len(block.gpu) for block in measurement.trials[1].blocks_of("timed")} <= {1, 2}
    assert all(words in render_html(results) for words in ("GPU clock", "3.000 J", "did not report"))


def test_a_disturbed_round_is_repeated_on_the_word_of_telemetry_alone(measure, monkeypatch):
    def telemetry(number, *_):
        idle = {"t_s": 0, "span_s": 1, "steal_s": None, "own_s": 0, "others_s": {}, "memory_available_bytes": 1}
        return SimpleNamespace(
            due=lambda: False, sample=lambda: model.Sample(round=number, busy_s=[number == 2], **idle)
        )

    monkeypatch.setattr(rounds, "Telemetry", telemetry)
    cost = steady(0.01)
    a, _ = measure(600, target_error=0.02, a=cost, b=cost).measurements
    assert [trial.round for trial in a.trials] == [1, 3, 4, 5, 6, 7]  # Six would have been enough to stop.
    assert len(a.logged) == 7


@pytest.mark.parametrize(
    ("asleep", "counted", "outcome"), [({2}, [1, 3, 4], "warn"), (range(9), [*range(1, 7)], "fail")]
)
def test_a_round_in_which_the_host_slept_is_replaced_even_past_the_budget(
    measure, monkeypatch, asleep, counted, outcome
):
    def telemetry(number, *_):
        idle = {"t_s": 0, "span_s": 1, "steal_s": None, "own_s": 0, "others_s": {}, "memory_available_bytes": 1}
        sample = model.Sample(round=number, busy_s=[0], counters={"slept_s": 600 if number in asleep else 0}, **idle)
        return SimpleNamespace(due=lambda: False, sample=lambda: sample)

    monkeypatch.setattr(rounds, "Telemetry", telemetry)
    results = measure(1, a=steady(0.01))
    assert [trial.round for trial in results.measurements[0].trials] == counted
    outcomes = {finding.rule: finding.judgement.outcome for finding in results.findings}
    assert outcomes["host-awake"] == outcome
    assert outcomes["busy-host"] == "pass"


def test_a_cost_that_never_stops_fading_is_not_cut_away_as_warm_up(measure):
    results = measure(30, a=lambda step, _: 0.002 + 0.03 * 100 / (100 + step), b=steady(0.002))
    assert [finding.rule for finding in results.claims[0].objections] == ["steady-state"]
