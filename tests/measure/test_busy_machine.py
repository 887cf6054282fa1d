"""A verdict beside other programs. The loop is the real one, and the machine is simulated."""

import json

import pytest
from simulated_loop import Bursts, Loop, having, noisy, steady

from fairstep.audit.gate import gate_of
from fairstep.measure.workers.errors import WorkerError
from fairstep.report.answers.front import Front
from fairstep.report.answers.wording import Wording
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json
from fairstep.stats.intervals import Bounds

pytestmark = pytest.mark.long


@pytest.fixture
def loop(tmp_path, monkeypatch):
    loop = Loop(tmp_path, monkeypatch.setattr)
    loop.counts_waits = True
    return loop


def one_thread(seconds):
    return having(noisy(seconds, seed=1), is_spared=True)


def answer(results):
    return Front(Wording(results)).cards[0][1]


def busy_host(results):
    return next(finding.judgement for finding in results.findings if finding.rule == "busy-host")


@pytest.mark.parametrize("cores", [0.1, 0.25, 0.5])
def test_bursts_that_hit_one_arm_do_not_move_the_ratio(loop, cores):
    loop.load = Bursts(cores)
    results = loop.measure(30, one=one_thread(0.0034), two=noisy(0.003))
    (claim,) = results.claims
    assert claim.verdict == "faster"
    assert claim.comparison.speedup.value == pytest.approx(0.0034 / 0.003, rel=0.015)
    assert results.measurements[1].timing.step_ms.value == pytest.approx(3, rel=0.015)
    assert not gate_of(results).blocks


def test_every_turn_stays_in_the_logs_and_the_outputs_say_how_many_counted(loop):
    loop.load = Bursts(0.25)
    results = loop.measure(20, one=one_thread(0.0034), two=noisy(0.003))
    spared, hit = (row["turns"] for row in json.loads(summary_json(results))["measurements"])
    assert spared["counted"] == spared["taken"] == hit["taken"]
    assert 0.3 < hit["counted"] / hit["taken"] < 0.8
    assert f"{hit['counted']:,} of {hit['taken']:,} turns" in render_html(results)
    assert "'hog' (process 4242)" in busy_host(results).evidence


def test_a_large_model_finds_clean_turns_beside_a_small_one(loop):
    loop.load = Bursts(0.5)
    (claim,) = loop.measure(large=noisy(0.024), small=noisy(0.003, seed=1)).claims
    assert claim.comparison.speedup.value == pytest.approx(8, rel=0.02)
    assert claim.comparison.speedup.error < 0.05


@pytest.mark.parametrize("is_periodic", [True, False])
@pytest.mark.parametrize(("cores", "is_serial"), [(0.25, False), (0.5, False), (0.5, True)])
def test_an_arms_own_stalls_count_in_full_though_hardly_any_is_clean(loop, cores, is_serial, is_periodic):
    def stalling(step, _):
        place = step if is_periodic else hash((step, len(loop.statuses))) // 7
        return 0.003 + (0.075 if place % 25 == 24 else 0)

    loop.load = Bursts(cores)
    stalling.serial_from_s = 0.05 if is_serial else 1
    results = loop.measure(120, plain=steady(0.003), stalling=stalling)
    assert results.measurements[1].timing.step_ms.value == pytest.approx(6, rel=0.02 if is_periodic else 0.08)


def test_a_hypervisors_pauses_are_not_taken_for_an_arms_own_stalls(loop):
    loop.pauses = lambda work_s: 0.1 if loop.draw.random() < work_s else 0.0
    results = loop.measure(20, a=steady(0.003), b=steady(0.004))
    assert [one.timing.step_ms.value for one in results.measurements] == pytest.approx([3, 4], rel=0.001)


def test_pauses_alone_are_not_blamed_on_other_programs(loop):
    loop.pauses = lambda work_s: 0.05 if loop.draw.random() < 10 * work_s else 0.0
    said = busy_host(loop.measure(20, a=steady(0.003), b=steady(0.004)))
    assert "the virtual machine itself was paused" in said.evidence
    assert "other programs" not in said.evidence + said.remedy


def test_an_arms_own_stalls_outlast_the_pauses_that_share_their_turns(loop):
    def stalling(step, _):
        return 0.003 + (0.05 if hash((step, len(loop.statuses))) // 7 % 25 == 24 else 0)

    loop.load, loop.pauses = Bursts(0.3), lambda work_s: 0.1 if loop.draw.random() < 3 * work_s else 0.0
    results = loop.measure(240, plain=steady(0.003), stalling=stalling)
    assert results.measurements[1].timing.step_ms.value == pytest.approx(5, rel=0.08)


def test_serial_stalls_of_many_lengths_count_in_full(loop):
    def stalling(step, _):
        return 0.003 + ((0.03, 0.075, 0.12)[step // 25 % 3] if step % 25 == 24 else 0)

    loop.load, stalling.serial_from_s = Bursts(0.5), 0.02
    results = loop.measure(120, plain=steady(0.003), stalling=stalling)
    assert results.measurements[1].timing.step_ms.value == pytest.approx(6, rel=0.05)


@pytest.mark.parametrize("step_s", [0.003, 0.08, 0.25, 0.5])
def test_what_a_hypervisor_takes_all_the_time_is_the_machines_speed(loop, step_s):
    loop.pauses = lambda work_s: 0.05 * work_s
    results = loop.measure(60, a=steady(step_s), b=steady(1.2 * step_s))
    assert results.measurements[0].timing.step_ms.value == pytest.approx(1050 * step_s)
    assert all(one.timing.counted_turns == one.timing.turns for one in results.measurements)


def test_steps_that_are_only_somewhat_longer_are_not_lost_either(loop):
    loop.load = Bursts(0.4)
    results = loop.measure(240, plain=steady(0.015), uneven=lambda step, _: 0.022 if step % 2 else 0.008)
    assert results.claims[0].comparison.speedup.value == pytest.approx(1, abs=0.04)


def test_a_wait_that_no_other_program_caused_is_the_arms_own_cost(loop):
    results = loop.measure(20, plain=steady(0.003), crowded=having(steady(0.006), own_wait=0.5))
    speedup = results.claims[0].comparison.speedup
    assert speedup.value == pytest.approx(0.5)
    assert not isinstance(speedup, Bounds)
    assert busy_host(results).outcome == "pass"


@pytest.mark.parametrize("counts_waits", [True, False])
def test_where_no_turn_is_clean_only_what_the_load_cannot_explain_is_claimed(loop, counts_waits):
    loop.load, loop.counts_waits = Bursts(0.25), counts_waits
    results = loop.measure(120, full=noisy(0.55), lora=noisy(0.2, seed=1))
    (claim,) = results.claims
    assert claim.verdict == "faster"
    assert claim.comparison.speedup.low < 2.75 < claim.comparison.speedup.high
    least = int(claim.comparison.speedup.low * 10) / 10
    assert answer(results).headline.startswith(f"lora trains at least {least}× as fast as full.")
    assert gate_of(results).outcome == "pass"
    assert results.measurements[1].timing.step_ms.low < 200


def test_a_host_too_busy_to_tell_is_inconclusive_and_names_the_program(loop):
    loop.load = Bursts(1)
    results = loop.measure(20, one=one_thread(0.0034), two=noisy(0.003))
    (claim,) = results.claims
    assert claim.verdict == "inconclusive"
    assert claim.comparison.speedup.low < 0.0034 / 0.003 < claim.comparison.speedup.high
    assert answer(results).headline.startswith("The machine was too busy to tell whether two is faster")
    assert "'hog' (process 4242)" in answer(results).why[1]
    assert "'hog' (process 4242)" in json.loads(summary_json(results))["comparisons"][0]["reason"]
    assert (gate_of(results).outcome, gate_of(results).blocks) == ("undecided", True)
    assert "busy" in results.runs[0].cases[0].attempt.hindrances


@pytest.mark.parametrize("counts_waits", [True, False])
def test_a_quiet_attempt_settles_what_a_busy_one_left_open(loop, counts_waits):
    loop.load, loop.counts_waits = Bursts(1), counts_waits
    loop.measure(10, one=one_thread(0.0034), two=noisy(0.003))
    loop.load = Bursts(0)
    results = loop.measure(60, one=one_thread(0.0034), two=noisy(0.003))
    (claim,) = results.claims
    assert claim.comparison.speedup.value == pytest.approx(0.0034 / 0.003, rel=0.01)
    assert [reading.verdict for reading in claim.readings] == ["inconclusive", "faster"]
    assert not results.runs[0].cases[0].attempt.hindrances


def test_a_waiver_takes_a_busy_machines_times_as_they_are(loop):
    loop.load = Bursts(1)
    waivers = [{"rule": "busy-host", "reason": "The load is what we measure."}]
    results = loop.measure(20, waivers=waivers, one=one_thread(0.0034), two=noisy(0.003))
    assert results.claims[0].verdict == "slower"
    assert not gate_of(results).blocks


def test_leaders_that_the_load_cannot_tell_apart_are_not_called_close(loop):
    loop.load = Bursts(1)
    results = loop.measure(30, a=noisy(0.2), b=noisy(0.01, seed=1), c=noisy(0.02, seed=2))
    assert answer(results).headline.startswith("The machine was too busy to tell which of b and c is the fastest")
    assert "busy" in results.runs[0].cases[0].attempt.hindrances


def test_a_crash_is_the_answer_however_busy_the_machine_was(loop):
    def crashing(step, _):
        raise WorkerError("Boom")

    loop.load = Bursts(1)
    results = loop.measure(20, a=noisy(0.05), b=crashing)
    assert busy_host(results).outcome == "warn"
    assert results.measurements[0] not in results.unsound
    assert not results.runs[0].cases[0].attempt.hindrances
