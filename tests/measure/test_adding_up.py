"""An interrupted attempt goes on, and later attempts add to earlier ones. The machine is simulated."""

import json
import shutil

import pytest
from made_up import Side, audited, falling_loss, write_run
from simulated_loop import Loop, noisy, steady

from fairstep.hosts.hindrances import BATTERY
from fairstep.measure.workers.errors import WorkerError
from fairstep.report.answers.front import Front
from fairstep.report.answers.wording import Wording
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json
from fairstep.stats.stopping import growth_to_decide

pytestmark = pytest.mark.long


@pytest.fixture
def loop(tmp_path, monkeypatch):
    return Loop(tmp_path, monkeypatch.setattr)


def killed(loop, after_s, budget_s=60, **more):
    loop.killed_at_s = loop.now.s + after_s
    with pytest.raises(KeyboardInterrupt):
        loop.measure(budget_s, a=noisy(0.012), b=noisy(0.01), **more)
    loop.living.clear()


def attempts(loop):
    return [path.name for path in sorted(loop.folder.glob("cases/c/attempt-*"))]


@pytest.mark.parametrize("whole_trials", [False, True])
def test_a_case_that_was_killed_goes_on_from_its_finished_rounds(loop, whole_trials):
    killed(loop, 48, whole_trials=whole_trials)
    began_s = loop.now.s
    results = loop.measure(a=noisy(0.012), b=noisy(0.01), whole_trials=whole_trials)
    assert loop.now.s - began_s < 0.35 * 60
    assert attempts(loop) == ["attempt-001"]
    assert [finding.rule for finding in results.findings if finding.failed] == []
    method = results.runs[0].cases[0].attempt.method
    assert [trial.round for trial in results.measurements[0].logged] == list(range(1, method.rounds + 1))
    assert method.resumed_after[0] < method.rounds
    assert results.claims[0].comparison.speedup.value == pytest.approx(1.2, rel=0.01)


def test_what_the_unfinished_round_logged_is_kept_apart_and_sealed(loop):
    killed(loop, 30)
    killed(loop, 10)
    (attempt,) = (log.attempt for log in loop.measure(a=noisy(0.012), b=noisy(0.01)).runs[0].cases)
    assert len(attempt.method.resumed_after) == 2
    assert any(name.startswith("interrupted-2/") for name in attempt.checksums)
    assert not list(loop.folder.rglob("unfinished.json"))


@pytest.mark.parametrize("change", ["hardware", "battery", "log", "too soon"])
def test_it_starts_anew_if_it_cannot_trust_what_is_there(loop, change):
    killed(loop, 3 if change == "too soon" else 30)
    if change == "hardware":
        loop.host = loop.host.model_copy(update={"cpu_model": "Another"})
    if change == "battery":
        loop.hindrances = {BATTERY: "discharging"}
    if change == "log":
        log = next(loop.folder.rglob("round-002-*.jsonl"))
        log.write_bytes(log.read_bytes()[:-50])
    results = loop.measure(20, a=noisy(0.012), b=noisy(0.01))
    assert attempts(loop) == ["attempt-001", "attempt-002"]
    assert [old.reason for old in results.runs[0].unused] == ["It was interrupted."]


def test_measuring_again_cannot_replace_a_result_with_a_more_flattering_one(loop):
    first = loop.measure(30, a=steady(0.01), b=steady(0.011))
    results = loop.measure(30, a=steady(0.011), b=steady(0.01))
    (claim,) = results.claims
    assert claim.comparison.speedup.value == pytest.approx(1, abs=0.02)
    assert [reading.verdict for reading in claim.readings] == ["slower", "faster"]
    assert len(results.measurements[0].trials) > 1.7 * len(first.measurements[0].trials)
    assert [finding.rule for finding in results.findings if finding.failed] == []
    assert "adds up 2 measurements" in Front(Wording(results)).cards[0][1].paragraph
    assert "What each measurement gave by itself" in render_html(results)
    summary = json.loads(summary_json(results))
    assert [row["used"] for row in summary["comparisons"][0]["attempts"]] == [True, True]
    assert summary["unused_attempts"] == []


def test_more_attempts_narrow_the_interval(loop):
    errors = [
        loop.measure(30, a=noisy(0.01, n), b=noisy(0.01, -n - 1)).claims[0].comparison.speedup.error for n in range(4)
    ]
    assert errors[-1] < errors[0]


def test_only_attempts_on_the_same_hardware_are_pooled(loop):
    loop.measure(20, a=steady(0.01), b=steady(0.02))
    loop.host = loop.host.model_copy(update={"cpu_model": "Another"})
    results = loop.measure(20, a=steady(0.02), b=steady(0.01))
    assert results.claims[0].comparison.speedup.value == pytest.approx(2)
    assert [old.reason for old in results.runs[0].unused] == ["It was measured on other hardware."]
    assert "not counted, read “2.00× slower”" in Front(Wording(results)).cards[0][1].paragraph


def test_a_crash_is_not_hidden_by_an_earlier_attempt_that_ran(loop):
    def crashing(step, _):
        raise WorkerError("Boom")

    loop.measure(20, a=steady(0.01), b=steady(0.01))
    assert [m.record.status for m in loop.measure(20, a=steady(0.01), b=crashing).measurements] == ["ok", "failed"]


@pytest.mark.parametrize("how", ["deleted", "edited"])
def test_an_attempt_that_was_done_away_with_is_pointed_out(loop, how):
    loop.measure(20, a=steady(0.01), b=steady(0.011))
    loop.measure(20, a=steady(0.011), b=steady(0.01))
    if how == "deleted":
        shutil.rmtree(loop.folder / "cases/c/attempt-001")
    else:
        next(loop.folder.glob("cases/c/attempt-001/trials/round-002-*")).write_text("")
    (note,) = audited(loop.folder).notes
    assert note.startswith("An earlier measurement of w has been deleted or damaged")


def test_a_released_run_keeps_its_newest_attempt_and_shows_the_earlier_verdict(tmp_path):
    write_run(tmp_path, Side("a", 10), Side("b", 12))
    results = audited(write_run(tmp_path, Side("a", 12), Side("b", 10)))
    (claim,) = results.claims
    assert claim.comparison.speedup.value == pytest.approx(1.2, rel=0.01)
    assert [(one.verdict, claim.counts(one)) for one in claim.readings] == [("slower", False), ("faster", True)]
    assert "not counted, read “20" in Front(Wording(results)).cards[0][1].paragraph


@pytest.mark.parametrize(
    ("levels", "least", "most"), [([1], 0.25, 0.4), ([1, 1.004, 0.998], 0, 0.08), ([1, 1.5, 0.7], 0.4, 2)]
)
def test_a_ratio_across_hosts_is_as_tight_as_their_sittings_were_steady(tmp_path, levels, least, most):
    for host in ("here", "there"):
        for day, level in enumerate(levels, 1):
            dated = {"started": f"2026-01-0{day}T00:00:00+00:00", "adds_up": True}
            write_run(tmp_path, Side("a", 10 * level), host=host, drift=0.002, attempt=dated)
    (claim,) = audited(tmp_path).claims
    assert least < claim.comparison.speedup.error < most


def test_other_cpus_of_the_same_machine_go_on_and_add_up(loop):
    loop.measure(10, a=noisy(0.012), b=noisy(0.01))
    killed(loop, 15, budget_s=20)
    loop.host = loop.host.model_copy(update={"cores": [[8, 10], [9, 11]]})
    (log,) = loop.measure(20, a=noisy(0.012), b=noisy(0.01)).runs[0].cases
    assert [bool(sitting.attempt.method.resumed_after) for sitting in log.sittings] == [False, True]


def test_a_later_and_shorter_check_does_not_hide_what_an_earlier_one_found(tmp_path):
    def parts_late(step):
        return falling_loss(step) * (1.5 if 10 <= step < 20 else 1)

    write_run(tmp_path, Side("a", 12), Side("b", 10, loss=parts_late), attempt={"adds_up": True})
    run = write_run(tmp_path, Side("a", 12, check_steps=5), Side("b", 10, check_steps=5), attempt={"adds_up": True})
    (claim,) = audited(run).claims
    assert [reading.verdict for reading in claim.readings] == ["unfair", "faster"]
    assert "loss-parity" in [finding.rule for finding in claim.objections]


def test_a_crash_that_does_not_come_again_is_still_told_and_counts_as_a_try(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", status="failed"), attempt={"adds_up": True})
    results = audited(write_run(tmp_path, Side("a"), Side("b"), attempt={"adds_up": True}))
    (note,) = results.notes
    assert note.startswith("In an earlier measurement of toy, with the same code, a variant crashed.")
    assert results.runs[0].cases[0].looks == 2


def test_the_budget_that_is_advised_allows_for_the_second_look(tmp_path):
    (claim,) = audited(write_run(tmp_path, Side("a", 100), Side("b", 98), noise=0.07)).claims
    in_one_look = growth_to_decide(claim.comparison.speedup, claim.comparison.units, claim.comparison.margin)
    assert 60 + claim.more_time_s > 1.5 * 60 * in_one_look
