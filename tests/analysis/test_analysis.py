import json

import pytest
from made_up import HOST, Side, audited, probe, write_run

from fairstep.stats.intervals import Estimate
from fairstep.stats.verdicts import verdict_of


def pairs(results):
    return [(claim.comparison.baseline.label, claim.comparison.candidate.label) for claim in results.claims]


def test_only_timed_steps_count_and_stalls_stay_in_the_mean(tmp_path):
    write_run(tmp_path, Side("a", stall_every=10))
    (measurement,) = audited(tmp_path).measurements
    timing = measurement.timing
    assert timing.step_ms.value == pytest.approx(20, rel=0.03)
    assert timing.median_step_ms == pytest.approx(10, rel=0.03)
    assert timing.items_per_s.value == pytest.approx(32 / timing.step_ms.value * 1000)
    assert measurement.execution.startup_s == 3.0
    assert timing.warmup_steps == 11
    assert timing.timed_steps == 400


def test_speedup_is_by_items_so_a_larger_batch_is_not_called_slower(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", step_ms=20, items=128, declared={"params": {"batch": 128}}))
    results = audited(tmp_path)
    (claim,) = results.claims
    assert claim.comparison.speedup.value == pytest.approx(2, rel=0.005)
    assert claim.verdict == "faster"
    assert claim.comparison.differs == ["params"]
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


def test_a_steps_parts_and_the_peak_memory(tmp_path):
    write_run(tmp_path, Side("a"))
    execution = audited(tmp_path).measurements[0].execution
    assert execution.step_shares == {"data": 0.1, "forward": 0.2, "backward": 0.4, "optimizer": 0.2, "other": 0.1}
    assert execution.peak_memory_bytes == 308 * 2**20


def test_an_inconclusive_comparison_says_how_much_more_time_it_needs(tmp_path, fairstep):
    write_run(tmp_path, Side("a"), Side("b"), noise=0.15)
    (comparison,) = json.loads(fairstep("audit", tmp_path, "--json")[1])["comparisons"]
    assert comparison["verdict"] == "inconclusive"
    assert 60 < comparison["more_time_s"] < 3600
    assert "set `budget: 5m`" in fairstep("audit", tmp_path)[1]


def test_a_suites_chores_are_added_and_one_that_was_never_timed_is_not_guessed(tmp_path):
    chores = [{"evaluation": {"count": 10}, "checkpoint": {"count": 4, "seconds": 5}}, {"checkpoint": {"count": 1}}, {}]
    asked = [{"workload": "toy", "items": 1e6, "chores": some} for some in chores]
    write_run(tmp_path, Side("a", evaluation_s=3), projections=asked)
    results = audited(tmp_path)
    with_chores, without = results.projections
    assert with_chores.seconds.value - without.seconds.value == pytest.approx(50)
    assert "no checkpoint was timed" in results.notes[0]


def test_the_project_command(tmp_path, fairstep):
    write_run(tmp_path, Side("a"), Side("b", 20), Side("c", status="skipped"), drift=0)
    more = ["--price", "$3.60", "--checkpoints", "2", "--checkpoint-time", "1m"]
    status, printed, _ = fairstep("project", tmp_path, "--items", "3.2M", *more, "--json")
    rows = json.loads(printed)["projections"]
    assert status == 0
    assert [row["arm"] for row in rows] == ["a", "b"]
    assert [row["seconds"]["value"] for row in rows] == pytest.approx([1123, 2123], rel=0.003)
    assert [row["cost"]["value"] for row in rows] == pytest.approx([1.123, 2.123], rel=0.003)
    table = fairstep("project", tmp_path, "--items", "3,200,000", *more)[1]
    assert all(said in table for said in ("3,200,000 tokens", "as given", "Price an hour", "3.60", "taken as exact"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "`epoch_items`, so --items"),
        (["--items=5", "--workload=toi"], "'toy'"),
        (["--items=5", "--evaluations=2"], "--evaluation-time"),
        (["--items=5", "--evaluation-time=2s"], "--evaluations"),
    ],
)
def test_a_projection_that_cannot_be_made_names_what_is_missing(tmp_path, fairstep, arguments, said):
    write_run(tmp_path, Side("a"))
    status, printed, error = fairstep("project", tmp_path, *arguments)
    assert status == 2
    assert printed == ""
    assert said in error


@pytest.mark.parametrize("argument", ["--items=0", "--items=nan", "--items=-4", "--price=-1", "--price=inf"])
def test_a_bad_amount_or_price_exits_2(tmp_path, fairstep, argument):
    with pytest.raises(SystemExit, match="2"):
        fairstep("project", tmp_path, argument)


@pytest.mark.parametrize(("declared", "shape"), [({}, "2×32×200"), ({"script": {"line": "python t.py"}}, "35×32")])
def test_the_state_that_a_script_gives_its_model_is_not_taken_for_its_batch(tmp_path, declared, shape):
    side = Side("a", declared=declared, seen={"shapes": ["35×32, 2×32×200"] * 3})
    assert audited(write_run(tmp_path, side)).measurements[0].batch_shapes == [shape]
