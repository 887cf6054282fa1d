"""Arms that do not fit in memory together. The loop is the real one, and the machine is simulated."""

import math

import pytest
from simulated_loop import Loop, having, noisy, steady

from fairstep.report.outputs.html import render_html

pytestmark = pytest.mark.long


@pytest.fixture
def loop(tmp_path, monkeypatch):
    return Loop(tmp_path, monkeypatch.setattr)


def large(cost, memory=0.55):
    return having(cost, memory=memory, start_s=2.0)


def test_arms_that_fit_only_one_at_a_time_are_compared_within_the_budget(loop):
    results = loop.measure(120, a=large(noisy(0.12)), b=large(noisy(0.1, seed=1)))
    (claim,) = results.claims
    assert (claim.verdict, claim.comparison.design) == ("faster", "whole-trials")
    assert claim.comparison.speedup.value == pytest.approx(1.2, rel=0.02)
    assert [finding.rule for finding in results.findings if finding.failed] == []
    assert results.runs[0].cases[0].attempt.wall_s <= 120
    assert "do not fit in memory together" in render_html(results)


def test_each_arm_goes_first_as_often_as_last(loop):
    arms = loop.measure(120, a=large(steady(0.1)), b=large(steady(0.1)), c=large(steady(0.1))).measurements
    starts = zip(*([trial.opened.t_s for trial in m.logged] for m in arms), strict=True)
    places = [[sorted(times).index(one) for one in times] for times in starts]
    assert len(places) >= 4
    assert [sum(own) for own in zip(*places, strict=True)] == [len(places)] * 3


@pytest.mark.parametrize("speed", [lambda s: 1 + s / 200, lambda s: 1 + 0.15 * math.sin(s / 9)], ids=["heat", "waves"])
def test_a_drifting_host_makes_no_winner_of_identical_arms(loop, speed):
    drifting = large(lambda *_: 0.1 * speed(loop.now.s))
    speedup = loop.measure(120, a=drifting, b=drifting).claims[0].comparison.speedup
    assert speedup.low < 1 < speedup.high
    assert speedup.error > 0.01


def test_an_arm_that_is_too_large_by_itself_is_skipped_and_the_others_take_turns(loop):
    results = loop.measure(a=large(steady(0.1), 0.3), huge=large(steady(0.1), 1.2), b=large(steady(0.1), 0.3))
    assert results.measurements[1].record.reason == "It does not fit in the machine's free memory."
    assert [claim.comparison.design for claim in results.claims] == ["turns"]


def test_a_compiled_arm_that_is_crowded_out_of_the_first_round_gets_whole_trials_too(loop):
    compiled = having(large(steady(0.05)), compiles=(0,))
    results = loop.measure(120, a=large(steady(0.1)), b=compiled, arms={"b": {"mode": "compile"}})
    assert [(claim.verdict, claim.comparison.design) for claim in results.claims] == [("faster", "whole-trials")]


def test_a_suite_can_ask_for_whole_trials(loop):
    results = loop.measure(30, whole_trials=True, a=steady(0.012), b=steady(0.01))
    assert results.claims[0].comparison.design == "whole-trials"
    assert "do not fit" not in render_html(results)


@pytest.mark.parametrize("budget_s", [60, 90])
def test_the_heating_of_a_gpu_for_each_trial_is_planned_for(loop, budget_s):
    device = {"name": "GPU", "memory_bytes": 1, "cache_bytes": None, "uuid": None}
    costs = {name: having(large(steady(0.1)), device=device) for name in "ab"}
    results = loop.measure(budget_s, arms={name: {"device": "cuda"} for name in costs}, **costs)
    notice = next(status for status in loop.statuses if status.needed_s)
    assert notice.needed_s == pytest.approx(results.runs[0].cases[0].attempt.wall_s, rel=0.25)
    assert notice.spent_s < 25
