"""Targets and grids, from the suite to the summary, on a simulated machine."""

import json
import shutil
from collections import Counter

import pytest
from made_up import audited
from simulated_hosts import host_of
from simulated_learning import TARGET, Learning, measured

from fairstep.audit.gate import gate_of
from fairstep.errors import InputError
from fairstep.report.lookup import Lookup
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.page import build_page
from fairstep.report.text.grids import elsewhere

pytestmark = pytest.mark.long
PLAIN, SMART = "{name: plain}", "{name: smart, params: {need: 100, pace: 1.3}}"
RATES = "grid: {params: {lr: [0.003, 0.01, 1]}}"


def summary_of(results):
    return json.loads(summary_json(results))


def verdicts(results):
    rows = summary_of(results)["target_comparisons"]
    return {row["candidate"].removeprefix("laptop/"): row["verdict"] for row in rows}


def warned(results, rule):
    found = (one for one in results.findings if one.rule == rule and one.judgement.outcome == "warn")
    return [one.measurement.arm.name for one in found]


def test_a_slower_step_with_fewer_steps_wins_and_an_arm_that_never_learns_loses(tmp_path):
    results = measured(tmp_path, PLAIN, SMART, "{name: stuck, params: {stuck: 99, pace: 0.5}}")
    summary = summary_of(results)
    assert [row["verdict"] for row in summary["comparisons"]] == ["slower", "faster"]
    assert verdicts(results) == {"smart": "faster", "stuck": "slower"}
    won, lost = (row["speedup"] for row in summary["target_comparisons"])
    assert won["low"] < 2 / 1.3 < won["high"]
    assert (lost["value"], lost["low"]) == (None, None)
    plain, _, stuck = summary["targets"]
    assert (plain["seeds"], plain["reached"], stuck["seeds"], stuck["reached"]) == (6, 6, 6, 0)
    assert [run["seed"] for run in plain["runs"]] == list(range(6))
    step_s = summary["measurements"][0]["step_ms"]["value"] / 1000
    assert plain["seconds"]["value"] == pytest.approx(plain["steps"]["value"] * step_s)
    assert stuck["steps"] == {"value": None, "low": pytest.approx(1000), "high": None}
    assert not any(warned(results, rule) for rule in ("training-clock", "target-range", "same-metric", "every-seed"))


def test_the_target_decides_the_gate(tmp_path):
    assert gate_of(measured(tmp_path, PLAIN, SMART), ["slower"]).outcome == "pass"
    hasty = measured(tmp_path, PLAIN, "{name: hasty, params: {need: 500, pace: 0.7}}")
    assert gate_of(hasty, ["slower"]).blocks


def test_an_arm_that_diverges_misses_and_breaks_nothing(tmp_path):
    results = measured(tmp_path, PLAIN, "{name: wild, params: {lr: 1}}")
    assert verdicts(results) == {"wild": "slower"}
    assert {run["outcome"] for run in summary_of(results)["targets"][1]["runs"]} == {"diverged"}
    assert not gate_of(results).blocks


def test_a_crash_is_a_miss_and_only_that_training_is_repeated(tmp_path):
    results = measured(tmp_path, PLAIN, "{name: frail, params: {crash: 3}}")
    frail = summary_of(results)["targets"][1]
    assert [run["outcome"] for run in frail["runs"]] == ["reached"] * 2 + ["crashed"] + ["reached"] * 3
    assert warned(results, "every-seed") == ["frail"]
    assert gate_of(results).outcome == "broken"
    machine = Learning(host_of(2))
    again = summary_of(machine.measure(tmp_path / "suite.yaml", tmp_path / "results", again=True))
    assert [(seed, params["crash"]) for seed, params in machine.trainings] == [(2, 3)]
    assert [row["seeds"] for row in again["targets"]] == [6, 6]


def test_identical_trainings_count_once(tmp_path):
    results = measured(tmp_path, PLAIN, "{name: fixed, params: {seeded: false, need: 100}}")
    fixed = summary_of(results)["targets"][1]
    assert (fixed["seeds"], fixed["repeated_seeds"]) == (1, [1, 2, 3, 4, 5])
    assert verdicts(results) == {"fixed": "inconclusive"}
    assert warned(results, "distinct-seeds") == ["fixed"]


def test_a_step_that_grows_dearer_later_is_not_sold_at_its_early_price(tmp_path):
    results = measured(tmp_path, PLAIN, "{name: growing, params: {need: 140, later: 3}}")
    assert verdicts(results) == {"growing": "inconclusive"}
    assert warned(results, "training-clock") == ["growing"]


def test_a_target_just_beyond_where_a_rival_levels_off_is_shown_as_one(tmp_path):
    results = measured(tmp_path, "{name: level, params: {tail: 30}}", PLAIN)
    assert verdicts(results) == {"plain": "faster"}
    assert warned(results, "target-range") == ["plain"]


def test_a_head_start_is_noticed(tmp_path):
    assert warned(measured(tmp_path, PLAIN, "{name: ahead, params: {head_start: 80}}"), "same-metric") == ["ahead"]


def test_a_target_that_is_met_at_once_decides_nothing(tmp_path):
    results = measured(tmp_path, PLAIN, SMART, target=TARGET.replace("below", "above"))
    assert verdicts(results) == {"smart": "inconclusive"}
    assert warned(results, "target-resolution") == ["plain", "smart"]


def test_the_seeds_that_it_advises_add_to_those_there_are_and_decide(tmp_path):
    arms = PLAIN, "{name: patchy, params: {need: 100, stuck: 1}}"
    (row,) = summary_of(measured(tmp_path, *arms))["target_comparisons"]
    assert (row["verdict"], row["speedup"]["low"]) == ("inconclusive", None)
    machine, target = Learning(host_of(2)), TARGET.replace("seeds: 6", f"seeds: {6 + row['more_seeds']}")
    assert verdicts(measured(tmp_path, *arms, target=target, machine=machine)) == {"patchy": "faster"}
    assert {seed for seed, _ in machine.trainings} == set(range(6, 6 + row["more_seeds"]))


def test_an_interruption_loses_no_finished_training(tmp_path):
    first, second = Learning(host_of(2), stop_at=5), Learning(host_of(2))
    with pytest.raises(KeyboardInterrupt):
        measured(tmp_path, PLAIN, SMART, machine=first)
    assert gate_of(audited(tmp_path / "results")).outcome == "broken"
    assert verdicts(measured(tmp_path, PLAIN, SMART, machine=second)) == {"smart": "faster"}
    assert len(first.trainings + second.trainings) == 12


def test_a_seed_that_was_deleted_is_damage(tmp_path):
    results = measured(tmp_path, PLAIN, SMART)
    shutil.rmtree(results.runs[0].path / results.runs[0].cases[0].trainings[2].folder)
    assert verdicts(audited(tmp_path / "results")) == {"smart": "unfair"}


def test_a_misspelt_metric_is_named_and_the_timing_is_kept(tmp_path):
    with pytest.raises(InputError, match=r"returns no 'valloss'\. Did you mean 'val_loss'"):
        measured(tmp_path, PLAIN, SMART, target=TARGET.replace("val_loss", "valloss"))
    measured(tmp_path, PLAIN, SMART)
    assert len(list(tmp_path.glob("results/*/*/cases/*/*/telemetry.jsonl"))) == 1


def test_rates_are_chosen_on_some_seeds_and_measured_on_others(tmp_path):
    machine = Learning(host_of(2))
    arms = f"{{name: a, {RATES}}}", f"{{name: b, params: {{need: 100, best_lr: 0.002}}, {RATES}}}"
    results = measured(tmp_path, *arms, machine=machine)
    assert Counter(seed for seed, _ in machine.trainings) == {1000: 6, 1001: 6} | dict.fromkeys(range(6), 2)
    assert [row["arm"] for row in summary_of(results)["targets"]] == ["a lr=0.01", "b lr=0.003"]
    assert [m.arm.name for m in results.measurements if m.ok] == ["a lr=0.01", "b lr=0.003"]
    assert verdicts(results) == {"b lr=0.003": "faster"}
    assert warned(results, "tuning-range") == ["b lr=0.003"]
    assert not warned(results, "equal-tuning")
    assert gate_of(results).outcome == "pass"  # Although the highest rate diverges.


def test_a_side_with_more_tries_is_warned_of(tmp_path):
    results = measured(tmp_path, PLAIN, f"{{name: tuned, params: {{need: 100}}, {RATES}}}")
    assert warned(results, "equal-tuning") == ["tuned lr=0.01"]


def test_other_axes_of_a_grid_are_compared_each_at_its_best_rate(tmp_path):
    summary = summary_of(measured(tmp_path, "{name: g, grid: {params: {need: [200, 100], lr: [0.003, 0.01, 0.03]}}}"))
    (grid,) = summary["grids"]
    assert grid["best"] == "g need=100 lr=0.01"
    assert [(row["setting"], row["baseline"], row["verdict"]) for row in grid["settings"]] == [
        ("need", "laptop/g need=200 lr=0.01", "faster")
    ]


def test_an_honest_grid_is_fair_and_says_what_each_setting_is_worth(tmp_path):
    results = measured(tmp_path, "{name: g, grid: {threads: [1, 2], params: {layout: [plain, last]}}}", target=None)
    summary = summary_of(results)
    assert [(len(row["differs"]), row["verdict"]) for row in summary["comparisons"]] == [(1, "faster")] * 4
    (grid,) = summary["grids"]
    assert grid["best"] == "g threads=2 layout=last"
    worth = {row["setting"]: row["speedup"]["value"] for row in grid["settings"]}
    assert worth == pytest.approx({"threads": 2.88 / 1.96, "layout": 1.25}, rel=0.05)


def test_compare_may_name_whole_grids(tmp_path):
    arms = [f"{{name: {name}, params: {{pace: {pace}}}, grid: {{threads: [1, 2]}}}}" for name, pace in ("a1", "b2")]
    summary = summary_of(measured(tmp_path, *arms, target=None, more="compare: [{baseline: b, candidate: a}]"))
    assert [(row["baseline"], row["candidate"]) for row in summary["comparisons"] if row["asked"]] == [
        (f"laptop/b threads={count}", f"laptop/a threads={count}") for count in (1, 2)
    ]
    assert not summary["notes"]


def answer(results):
    ((_, said),) = build_page(results).front.cards
    return " ".join(filter(None, [said.headline, *said.details, said.advice]))


def test_a_run_that_has_only_been_timed_does_not_answer_by_its_steps(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        measured(tmp_path, PLAIN, SMART, machine=Learning(host_of(2), stop_at=0))
    assert answer(audited(tmp_path / "results")).startswith("No variant has trained yet")


def test_an_arm_that_compare_leaves_out_is_not_called_unfair_or_passed_over(tmp_path):
    arms = PLAIN, "{name: smart, params: {need: 60}}", "{name: best, params: {need: 30}}"
    said = answer(measured(tmp_path, *arms, more="compare: [{baseline: plain, candidate: smart}]"))
    assert "fairly" not in said
    assert "also compare smart with best" in said


def test_a_crash_in_tuning_is_told(tmp_path):
    results = measured(tmp_path, f"{{name: a, params: {{crash: 1001}}, {RATES}}}")
    assert warned(results, "every-seed") == ["a lr=0.01"]


def test_a_setting_is_worth_nothing_known_where_neither_side_arrives(tmp_path):
    results = measured(tmp_path, "{name: g, grid: {params: {layout: [plain, last], stuck: [0, 99]}}}")
    assert [elsewhere(worth, Lookup(results)) for worth in results.grids[0].worths] == ["not known at 1"] * 2
