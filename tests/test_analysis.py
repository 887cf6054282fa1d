import pytest
from made_up import HOST, Side, audited, probe, write_run

from fairstep.analysis.comparisons import verdict_of
from fairstep.stats.intervals import Estimate


def pairs(results):
    return [(claim.comparison.baseline.label, claim.comparison.candidate.label) for claim in results.claims]


def test_only_timed_steps_count_and_stalls_stay_in_the_mean(tmp_path):
    write_run(tmp_path, Side("a", stall_every=10))
    timing = audited(tmp_path).measurements[0].timing
    assert timing.step_ms.value == pytest.approx(20, rel=0.03)
    assert timing.median_step_ms == pytest.approx(10, rel=0.03)
    assert timing.items_per_s.value == pytest.approx(32 / timing.step_ms.value * 1000)
    assert (timing.startup_s, timing.warmup_steps, timing.timed_steps) == (3.0, 11, 400)


def test_speedup_is_by_items_so_a_larger_batch_is_not_called_slower(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", step_ms=20, items=128, declared={"params": {"batch": 128}}))
    results = audited(tmp_path)
    (claim,) = results.claims
    assert claim.comparison.speedup.value == pytest.approx(2, rel=0.005)
    assert (claim.verdict, claim.comparison.differs) == ("faster", ["params"])
    assert [f.rule for f in results.findings if f.judgement.outcome == "warn"] == ["declared-work"]


@pytest.mark.parametrize(
    ("low", "high", "fair", "verdict"),
    [
        (1.5, 2.0, False, "unfair"),
        (1.01, 1.04, True, "same"),
        (1.01, 1.06, True, "faster"),
        (0.9, 0.99, True, "slower"),
        (0.99, 1.06, True, "inconclusive"),
        (None, None, True, "inconclusive"),
    ],
)
def test_the_first_verdict_that_applies(low, high, fair, verdict):
    assert verdict_of(Estimate(1.0, low, high), 0.05, fair) == verdict


def test_the_baseline_is_the_first_arm_that_ran(tmp_path):
    write_run(tmp_path, Side("gpu", status="skipped"), Side("a"), Side("bad", status="failed"), Side("b"))
    assert pairs(audited(tmp_path)) == [("laptop/a", "laptop/b")]


def test_compare_replaces_the_default_and_says_what_it_cannot_give(tmp_path):
    compare = [{"baseline": "c", "candidate": "laptop/b"}, {"baseline": "cloud/a", "candidate": "a"}]
    write_run(tmp_path, Side("a"), Side("b"), Side("c"), compare=compare)
    results = audited(tmp_path)
    assert pairs(results) == [("laptop/c", "laptop/b")]
    assert "cloud/a" in results.notes[0]


def test_across_hosts_same_names_and_the_fastest_sound_arms_are_compared_unpaired(tmp_path):
    write_run(tmp_path, Side("a"), Side("quick", 5), Side("broken", 1, probe=probe(gflops=99, working=1)))
    write_run(tmp_path, Side("a", 20), host="server", workload="renamed")
    write_run(tmp_path, Side("a"), host="unrelated", digest="other code")
    claims = [claim for claim in audited(tmp_path).claims if not claim.comparison.paired]
    assert [(c.comparison.baseline.label, c.comparison.candidate.label, c.verdict) for c in claims] == [
        ("laptop/a", "server/a", "slower"),
        ("laptop/quick", "server/a", "slower"),
    ]
    assert claims[0].comparison.speedup.error > 0.03


def test_two_runs_that_claim_one_host_name_are_kept_apart(tmp_path):
    write_run(tmp_path / "mine", Side("a"))
    write_run(tmp_path / "mine", Side("a"), suite="second", facts=HOST.model_copy(update={"kernel": "6.2"}))
    write_run(tmp_path / "theirs", Side("a"), facts=HOST.model_copy(update={"cpu_model": "Another"}))
    assert [run.host for run in audited(tmp_path).runs] == ["laptop", "laptop", "laptop (2)"]


def test_a_projection_is_start_up_plus_items_at_the_mean_rate(tmp_path):
    asked = [{"workload": "toy", "items": 3.2e6}]
    write_run(tmp_path, Side("a", stall_every=10), projections=asked, prices_per_hour={"laptop": 3.6})
    results = audited(tmp_path)
    (projection,), step_ms = results.projections, results.measurements[0].timing.step_ms
    assert projection.seconds.value == pytest.approx(3 + 100 * step_ms.value)
    assert projection.cost.high == pytest.approx(projection.seconds.high / 1000)
    assert projection.seconds.error > step_ms.error
