"""Searches through the real planner, measuring loop, audit and report, on a simulated machine."""

import json
import re

import pytest
from simulated_tuning import MEMORY, machine_with, tuned

from fairstep.audit.gate import gate_of
from fairstep.measure.workers.errors import WorkerError
from fairstep.report.answers.front import Front
from fairstep.report.answers.wording import Wording
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json

pytestmark = pytest.mark.long
AUTO = "{name: best, tune: auto}"
SQUARE = "{name: best, tune: {params: {a: [0, 1, 2, 3], b: [0, 1, 2, 3]}}}"


def tuning_of(results, place=0):
    return json.loads(summary_json(results))["tunings"][place]


def answer_of(results):
    return Front(Wording(results)).cards[0][1]


def outcomes(tuning, key):
    return {str(one["settings"].get("params", {}).get(key)): one["outcome"] for one in tuning["tried"]}


def findings(results, rule):
    return [finding.judgement for finding in results.findings if finding.rule == rule]


def like_a_cnn(settings):
    allocator = {"system": 1, "tcmalloc": 0.7}.get(settings["allocator"], 0.85)
    return allocator * (0.8 if settings["channels_last"] else 1) * (1.3 if settings["mode"] == "compile" else 1)


def test_a_best_that_no_single_change_points_to_is_found_and_its_gain_comes_from_fresh_trials(tmp_path):
    results = tuned(tmp_path, machine_with(lambda s: 0.5 if (s["a"], s["b"]) == (3, 1) else 1 + s["a"] / 20), SQUARE)
    tuning = tuning_of(results)
    assert (tuning["chosen"], tuning["verdict"]) == ({"params": {"a": 3, "b": 1}}, "faster")
    assert tuning["gain"]["low"] < 2 < tuning["gain"]["high"]
    assert len(tuning["tried"]) == 16
    (search,) = results.searches.values()
    assert {trial.role for trial in search.log.trials} == {"search"}
    assert not {id(trial) for side in search.gain.sides for trial in side.logged} & set(map(id, search.log.trials))
    assert gate_of(results).outcome == "pass"


def test_those_that_are_clearly_slower_get_less_time(tmp_path):
    results = tuned(tmp_path, machine_with(lambda s: 2 if s["a"] > 1 else 1), SQUARE)
    (search,) = results.searches.values()
    slow = {one.name for one in search.searched.tried if one.places[0] > 1}
    seconds = [sum(t.seconds("timed") for t in search.log.trials if (t.opened.arm in slow) == side) for side in (1, 0)]
    assert seconds[0] < seconds[1] / 3


def test_auto_keeps_what_matters_and_says_what_is_lost_without_each(tmp_path):
    results = tuned(tmp_path, machine_with(like_a_cnn), AUTO, budget="5m")
    tuning = tuning_of(results)
    assert tuning["chosen"] == {"allocator": "tcmalloc", "channels_last": True}
    tried = {pair for one in tuning["tried"] for pair in one["settings"].items()}
    assert tried >= {("threads", 1), ("bind", False), ("env", "cpu-openblas"), ("fused", True), ("mode", "compile")}
    assert {key for key, _ in tried}.isdisjoint({"dtype", "params"})
    worth = {one["setting"]: one["speedup"]["value"] for one in tuning["worth"]}
    assert worth == pytest.approx({"allocator": 1 / 0.7, "channels_last": 1 / 0.8}, rel=0.04)
    lines = tuning["paste"].splitlines()
    assert "model.to(memory_format=torch.channels_last)" in lines
    assert 'export LD_PRELOAD="$(fairstep allocator tcmalloc)"  # from gperftools on conda-forge' in lines
    assert {line.partition(", it is ")[0] for line in lines} > {
        "# Without allocator=tcmalloc",
        "# Without channels_last=true",
    }
    assert answer_of(results).headline.startswith("Tuning makes toy train 1.")
    assert "Throughput against memory" in render_html(results)


def test_auto_leaves_alone_what_the_arm_sets_and_what_the_model_lacks(tmp_path):
    arm = "{name: best, env: cpu-onednn, threads: 2, vars: {MALLOC_ARENA_MAX: 1}, tune: auto}"
    tuning = tuning_of(tuned(tmp_path, machine_with(tweakable=()), arm))
    assert {key for one in tuning["tried"] for key in one["settings"]} == {"bind"}


@pytest.mark.parametrize(
    ("steps", "is_chosen", "is_tried"), [("10M", True, True), ("30k", False, True), (500, False, False)]
)
def test_it_compiles_only_where_the_training_repays_that(tmp_path, steps, is_chosen, is_tried):
    machine = machine_with(lambda s: 0.8 if s["mode"] == "compile" else 1)
    more = f"projections: [{{workload: toy, steps: {steps}}}]"
    tuning = tuning_of(tuned(tmp_path, machine, AUTO, budget="8m", more=more))
    assert (tuning["chosen"].get("mode") == "compile") == is_chosen
    assert any(settings["mode"] == "compile" for settings in machine.started) == is_tried
    assert any("whole training takes only" in said for said in tuning["left_out"]) != is_tried


def test_settings_that_do_nothing_are_not_chosen(tmp_path):
    results = tuned(tmp_path, machine_with(tweakable=()), AUTO, budget="5m")
    tuning = tuning_of(results)
    assert (tuning["chosen"], tuning["verdict"], tuning["paste"]) == ({}, "same", "")
    assert answer_of(results).advice.startswith("Keep your settings.")


def test_the_gain_of_a_kernel_is_on_the_first_page_with_its_settings(tmp_path):
    machine = machine_with(lambda s: 1 - s["a"] / 2, has_model=False)
    (_, said), *_ = Front(Wording(tuned(tmp_path, machine, "{name: best, tune: {params: {a: [1]}}}"))).lines
    assert said.verdict == "faster"
    assert said.headline.endswith("The settings are `a=1`.")


def test_a_faster_setting_with_other_losses_is_not_chosen(tmp_path):
    machine = machine_with(
        lambda s: {"skip": 0.5, "good": 0.8}.get(s.get("WAY"), 1), loss_shift=lambda s: s.get("WAY") == "skip"
    )
    results = tuned(tmp_path, machine, "{name: best, tune: {vars: {WAY: [skip, good]}}}")
    tuning = tuning_of(results)
    assert tuning["chosen"] == {"vars": {"WAY": "good"}}
    assert [(one["outcome"], bool(one["items_per_s"])) for one in tuning["tried"]][1] == ("other_losses", False)
    assert "`WAY=skip` failed the loss check." in answer_of(results).tried
    assert "export WAY=good" in tuning["paste"]


@pytest.mark.parametrize("budget", ["2s", "10s", "20s", "30s"])
def test_the_picks_losses_are_checked_however_soon_the_budget_ends(tmp_path, budget):
    machine = machine_with(lambda s: (1 - s["a"] / 10) * (0.5 if s.get("SKIP") else 1))
    machine.loss_shift = lambda s: bool(s.get("SKIP"))
    arm = "{name: best, tune: {params: {a: [1, 2, 3]}, vars: {SKIP: [all]}}}"
    tuning = tuning_of(tuned(tmp_path, machine, arm, budget=budget))
    assert tuning["chosen"]["vars"] == {"SKIP": None}
    assert "other_losses" in {one["outcome"] for one in tuning["tried"]}


def crashing_at(value):
    def pace(settings):
        if settings["a"] == value:
            raise WorkerError("ValueError: made up", "Traceback")
        return 1 - settings["a"] / 10

    return pace


def test_a_crash_is_a_result_and_the_search_goes_on(tmp_path):
    results = tuned(tmp_path, machine_with(crashing_at(3)), "{name: best, tune: {params: {a: [3, 1, 2]}}}")
    tuning = tuning_of(results)
    assert outcomes(tuning, "a") == {"0": "ran", "3": "crashed", "1": "ran", "2": "ran"}
    assert (tuning["chosen"], gate_of(results).outcome) == ({"params": {"a": 2}}, "pass")


def test_a_value_that_always_crashes_is_named_with_its_error_and_tried_last(tmp_path):
    arm = "{name: best, tune: {params: {a: [0, 1], b: [0, 1, 2, 3, 4, 5]}}}"
    results = tuned(tmp_path, machine_with(crashing_at(1)), arm)
    assert "combinations with `a=1` crashed: ValueError: made up." in answer_of(results).tried
    assert [one["outcome"] for one in tuning_of(results)["tried"]][-3:] == ["crashed"] * 3
    assert "add `auto: true`" in answer_of(results).advice


def test_no_gain_is_claimed_against_a_start_that_crashed(tmp_path):
    results = tuned(tmp_path, machine_with(crashing_at(0)), "{name: best, tune: {params: {a: [1, 2]}}}")
    tuning = tuning_of(results)
    assert (tuning["chosen"], tuning["gain"]["value"]) == ({"params": {"a": 2}}, None)
    assert "did not run with its starting settings" in answer_of(results).headline
    assert "no starting losses to check them against, and `a` may change the training" in answer_of(results).headline


def test_a_start_that_crashes_once_is_still_what_the_others_must_beat(tmp_path):
    def pace(settings):
        if not settings["a"] and sum(not one["a"] for one in machine.started) == 2 and not crashes:
            crashes.append(1)
            raise WorkerError("OSError: made up", "Traceback")
        return 1 + settings["a"]

    machine, crashes = machine_with(pace), []
    assert tuning_of(tuned(tmp_path, machine, "{name: best, tune: {params: {a: [1]}}}"))["chosen"] == {
        "params": {"a": 0}
    }
    assert crashes


def test_a_pick_that_crashes_on_fresh_trials_is_named_and_not_advised(tmp_path):
    def pace(settings):
        if settings["a"] and settings["inspected"]:
            raise WorkerError("ValueError: made up", "Traceback")
        return 1 - settings["a"] / 2

    said = answer_of(tuned(tmp_path, machine_with(pace), "{name: best, tune: {params: {a: [1]}}}"))
    assert said.details == ["They were `a=1`.", "ValueError: made up"]
    assert said.advice.startswith("Keep your settings.")


def test_nothing_is_claimed_where_no_rival_ran(tmp_path):
    tuning = tuning_of(tuned(tmp_path, machine_with(crashing_at(1)), "{name: best, tune: {params: {a: [1]}}}"))
    assert (tuning["verdict"], tuning["gain"]["value"]) == ("inconclusive", None)


def test_losses_that_differ_from_their_own_repeat_put_nobody_out(tmp_path):
    machine = machine_with(lambda s: 0.7 if (s["a"], s.get("W")) == (1, "x") else 1)
    machine.loss_shift = lambda _: machine.draw.random()
    tuning = tuning_of(tuned(tmp_path, machine, "{name: best, tune: {params: {a: [0, 1]}, vars: {W: [w, x]}}}"))
    assert {one["outcome"] for one in tuning["tried"]} == {"ran"}


@pytest.mark.parametrize("key", ["tune", "grid"])
def test_a_short_password_among_the_values_is_stored_nowhere(tmp_path, key):
    machine = machine_with(lambda s: 0.5 if s.get("DB_PASSWORD") == "marmalade" else 1)
    results = tuned(
        tmp_path, machine, f"{{name: a, {key}: {{vars: {{DB_PASSWORD: [tr0ub4d, marmalade]}}}}}}", budget="9s"
    )
    stored = "".join(f"{file}{file.read_text()}" for file in (tmp_path / "results").rglob("*") if file.is_file())
    assert not re.search("tr0ub4d|marmalade", stored + summary_json(results) + render_html(results))
    assert len([m for m in results.measurements if m.ok]) == 2


def test_an_arm_that_never_runs_is_reported_as_any_crash_is(tmp_path):
    results = tuned(tmp_path, machine_with(crashing_at(0)), AUTO)
    assert gate_of(results).outcome == "broken"
    assert "ValueError: made up" in answer_of(results).why[1]
    assert render_html(results)


def test_the_batch_is_doubled_until_it_does_not_fit_even_alone(tmp_path):
    machine = machine_with(lambda s: 0.5 + 16 / s["batch"], memory=lambda s: MEMORY * s["batch"] // 300)
    results = tuned(tmp_path, machine, "{name: best, tune: {params: {batch: [32, 64, ...]}}}", budget="3m")
    tuning = tuning_of(results)
    assert outcomes(tuning, "batch") == {"32": "ran", "64": "ran", "128": "ran", "256": "ran", "512": "out_of_memory"}
    assert tuning["chosen"] == {"params": {"batch": 256}}
    said = answer_of(results)
    assert (
        "The largest `batch` that was seen to fit is 256, in 13.7 GiB. With 512 it ran out of memory." in said.details
    )
    assert "But that changes the training: a step of best after tuning has 256 tokens instead of 32" in said.headline


def test_ragged_batches_are_not_held_against_the_side_that_has_come_further(tmp_path):
    results = tuned(
        tmp_path, machine_with(lambda s: 1 - s["a"] / 2, is_ragged=True), "{name: x, grid: {params: {a: [0, 1]}}}"
    )
    assert [one.outcome for one in findings(results, "same-items")] == ["pass"]


def test_a_lower_precision_is_said_to_change_the_training(tmp_path):
    machine = machine_with(lambda s: 0.5 if s["dtype"] == "bf16" else 1, gpu=True)
    results = tuned(tmp_path, machine, "{name: best, device: cuda, tune: {dtype: [fp32, bf16]}}", budget="5m")
    assert "But that changes the training: it computes in bf16 instead of fp32" in answer_of(results).headline


def test_both_sides_get_the_same_budget_and_the_ratio_is_given_before_and_after(tmp_path):
    machine = machine_with(lambda s: (0.5 if s["allocator"] != "system" else 1) if s["a"] else 0.75)
    arms = ["{name: old, tune: auto}", "{name: new, params: {a: 1}, tune: auto}"]
    results = tuned(tmp_path, machine, *arms, budget="8m")
    summary = json.loads(summary_json(results))
    assert [one["budget_s"] for one in summary["tunings"]] == [120, 120]
    (asked,) = (one for one in summary["comparisons"] if one["baseline"] == "laptop/old" and one["asked"])
    assert asked["speedup"]["value"] == pytest.approx(1.5, rel=0.04)
    assert asked["before_tuning"]["speedup"]["value"] == pytest.approx(0.75, rel=0.04)
    assert [one.outcome for one in findings(results, "equal-tuning")] == ["pass"]
    assert any(said.startswith("Before tuning, new against old was 3") for said in answer_of(results).details)


@pytest.mark.parametrize(("untuned_pace", "outcome"), [(1, "warn"), (0.3, "pass")])
def test_the_audit_warns_where_only_the_winner_was_tuned(tmp_path, untuned_pace, outcome):
    machine = machine_with(lambda s: untuned_pace if s["b"] else like_a_cnn(s))
    results = tuned(tmp_path, machine, "{name: plain, params: {b: 1}}", AUTO, budget="3m")
    assert [one.outcome for one in findings(results, "equal-tuning")] == [outcome]


def test_an_interrupted_search_goes_on_and_a_finished_one_is_kept(tmp_path):
    machine = machine_with(lambda s: 1 - s["a"] / 10 - s["b"] / 10, stop_at=12)
    with pytest.raises(KeyboardInterrupt):
        tuned(tmp_path, machine, SQUARE)
    machine.living.clear()
    (search,) = tuned(tmp_path, machine, SQUARE).searches.values()
    assert search.attempt.method.resumed_after == [2]
    assert search.settings(search.places) == {"params": {"a": 3, "b": 3}}
    assert len(search.searched.tried) == 16
    assert not machine.plan(tmp_path / "suite.yaml", tmp_path / "results").due()

    (again,) = tuned(tmp_path, machine, SQUARE, again=True).searches.values()
    assert again.log.folder == search.log.folder
    assert len(again.chosen.log.sittings) == 2


def test_a_damaged_search_counts_against_its_result(tmp_path):
    machine = machine_with(like_a_cnn)
    (search,) = tuned(tmp_path, machine, AUTO).searches.values()
    (search.chosen.run.path / search.log.trials[-1].file).write_text("")
    assert gate_of(tuned(tmp_path, machine, AUTO)).blocks


def test_the_built_in_suite_sets_the_best_cpu_against_the_best_gpu(tmp_path):
    machine = machine_with(lambda s: 0.1 if "graph" in s["mode"] else 1, cores=12, gpu=True)
    results = machine.measure("cpu-or-gpu", tmp_path)
    cpu, gpu = (tuning_of(results, place) for place in (0, 1))
    assert cpu["chosen"]["threads"] in (4, "half")
    assert "graph" in gpu["chosen"]["mode"]
    assert {claim.verdict for claim in results.claims if claim.comparison.is_asked} == {"faster"}
    assert all(
        any(one.startswith("Before tuning") for one in said.details) for _, said in Front(Wording(results)).cards
    )
