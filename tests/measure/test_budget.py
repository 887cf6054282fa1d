"""A case keeps to its budget, or says at once that it cannot. The loop is the real one, on a simulated clock."""

import pytest
from simulated_loop import Loop, having, noisy, steady

from fairstep.measure.workers.errors import WorkerError

pytestmark = pytest.mark.long


@pytest.fixture
def loop(tmp_path, monkeypatch):
    return Loop(tmp_path, monkeypatch.setattr)


@pytest.mark.parametrize("start_s", [0.05, 3])
@pytest.mark.parametrize("step_s", [0.003, 0.1, 0.5, 2, 10])
@pytest.mark.parametrize("budget_s", [20, 120])
def test_a_case_ends_within_its_budget_or_has_said_early_how_long_it_needs(loop, budget_s, step_s, start_s):
    a, b = (having(steady(one_s), start_s=start_s) for one_s in (step_s, step_s / 2.5))
    results = loop.measure(budget_s, a=a, b=b)
    assert results.claims[0].comparison.speedup.low is not None
    wall_s, notices = results.runs[0].cases[0].attempt.wall_s, [one for one in loop.statuses if one.needed_s]
    if wall_s > budget_s + 2:
        assert notices[0].spent_s < 0.45 * wall_s
        assert notices[0].needed_s == pytest.approx(wall_s, rel=0.4)
        assert notices[-1].needed_s == pytest.approx(wall_s, rel=0.3)


def test_the_time_left_is_never_less_than_what_it_then_takes(loop):
    wall_s = loop.measure(60, a=noisy(0.05), b=noisy(0.04)).runs[0].cases[0].attempt.wall_s
    assert not any(status.needed_s for status in loop.statuses)
    assert [status.spent_s + status.left_s for status in loop.statuses] == pytest.approx(
        [wall_s] * len(loop.statuses), abs=3
    )


def test_slow_steps_get_a_shorter_parity_check(loop):
    assert len(loop.measure(60, a=steady(3), b=steady(2)).measurements[0].check.step_ns()) == 2


def test_the_running_estimate_is_shown_from_the_first_round_on(loop):
    loop.measure(30, a=noisy(0.012), b=noisy(0.01))
    shown = [status.so_far[0] for status in loop.statuses if status.so_far]
    assert len(shown) >= loop.statuses[-1].stage.count("repeat") + 2
    assert {(baseline, candidate, round(ratio.value, 1)) for baseline, candidate, ratio in shown} == {("a", "b", 1.2)}


@pytest.mark.parametrize("at_step", [0, 100])
def test_an_arm_whose_only_rival_has_crashed_gets_no_more_rounds(loop, at_step):
    def crashing(step, _):
        if step == at_step:
            raise WorkerError("Boom")
        return 0.01

    results = loop.measure(120, a=steady(0.01), b=crashing)
    attempt = results.runs[0].cases[0].attempt
    assert (attempt.method.rounds, attempt.method.stopped_by) == (1, "no_rival")
    assert attempt.wall_s < 10
    assert results.measurements[0].timing.step_ms.value == pytest.approx(10)
