"""A device or a host is judged by its best sound arm. The runs are made up."""

import csv
import json
import re

import pytest
from made_up import Side, audited, describe, falling_loss, write_run
from simulated_hosts import host_of

from fairstep.audit.gate import gate_of
from fairstep.records import model
from fairstep.records.model import Pairing
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_csv import summary_csv
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.outputs.summary_md import summary_markdown
from fairstep.report.page import build_page

pytestmark = pytest.mark.long

GPU = Side("cuda", 3, declared={"device": "cuda"})


def one_thread(step_ms, **more):
    return Side("one", step_ms, threads=1, declared={"threads": 1} | more.pop("declared", {}), **more)


def verdicts(results):
    return {tuple(side.arm.name for side in claim.comparison.sides): claim.verdict for claim in results.claims}


def outcomes(results, rule):
    found = (f for f in results.findings if f.rule == rule)
    return {(f.against.arm.name, f.measurement.arm.name): f.judgement.outcome for f in found}


def answer(results):
    return summary_markdown(build_page(results)).split("\n\n")[1]


@pytest.fixture
def worst_case(tmp_path):
    write_run(tmp_path, Side("all", 10), one_thread(2), GPU)
    return audited(tmp_path)


def test_the_gpu_is_set_against_the_cpus_best_arm(worst_case):
    (claim,) = (claim for claim in worst_case.claims if claim.comparison.baseline.arm.name == "one")
    assert claim.verdict == "slower"
    assert claim.comparison.speedup.value == pytest.approx(2 / 3, rel=0.01)
    assert re.match(
        r"\*\*one on .* is the fastest of the 3 variants: cuda on .* trains (49|50).\d+% slower", answer(worst_case)
    )


def test_the_false_speedup_is_nowhere_on_the_first_pages_table_or_answer(worst_case):
    assert "3.33" not in summary_markdown(build_page(worst_case))


def test_a_claim_against_the_beaten_arm_says_so(worst_case):
    assert outcomes(worst_case, "best-arm") == {("all", "cuda"): "warn", ("one", "cuda"): "pass"}
    rows = json.loads(summary_json(worst_case))["comparisons"]
    assert [(lost["arm"], lost["by"]) for row in rows for lost in row["beaten"]] == [("laptop/all", "laptop/one")]


def test_so_does_its_row_among_the_ratios(worst_case):
    assert "one side has a faster variant" in render_html(worst_case)
    assert [row["beaten_by"] for row in csv.DictReader(summary_csv(worst_case).decode().splitlines())].count(
        "laptop/one"
    ) == 1


def test_a_comparison_that_nobody_asked_for_does_not_block(worst_case):
    assert not gate_of(worst_case, ["slower", "inconclusive"]).blocks


@pytest.mark.parametrize(("step_ms", "verdict"), [(2, "slower"), (10.2, "faster"), (14, "unfair")])
def test_fewer_threads_are_a_fault_only_where_they_are_slower(tmp_path, step_ms, verdict):
    write_run(tmp_path, Side("all", 10), one_thread(step_ms), GPU, compare=[Pairing(baseline="one", candidate="cuda")])
    assert verdicts(audited(tmp_path))["one", "cuda"] == verdict


def test_without_an_arm_on_all_cores_nothing_shows_that_fewer_are_no_slower(tmp_path):
    write_run(tmp_path, one_thread(2), GPU)
    assert verdicts(audited(tmp_path)) == {("one", "cuda"): "unfair"}


def test_threads_that_the_code_took_away_are_a_fault_however_fast(tmp_path):
    write_run(tmp_path, Side("all", 10), Side("hidden", 2, threads=1))
    assert verdicts(audited(tmp_path)) == {("all", "hidden"): "unfair"}


@pytest.mark.parametrize(
    "rival",
    [
        one_thread(2, loss=lambda step: 2 * falling_loss(step)),
        one_thread(2, trend=1),
        one_thread(2, declared={"params": {"layers": 1}}),
        one_thread(2, declared={"dtype": "bf16"}),
        one_thread(9.8),
    ],
    ids=["trains otherwise", "unsteady", "other work", "lower precision", "within the margin"],
)
def test_only_a_sound_arm_that_does_the_same_work_faster_is_better(tmp_path, rival):
    write_run(tmp_path, Side("all", 10), rival, GPU)
    results = audited(tmp_path)
    assert outcomes(results, "best-arm") == {("all", "cuda"): "pass"}


def test_a_gpu_that_loses_is_judged_by_its_best_arm_too(tmp_path):
    write_run(tmp_path, Side("cpu", 2), GPU, Side("graph", 1, declared={"device": "cuda", "mode": "graph"}))
    assert outcomes(audited(tmp_path), "best-arm") == {("cpu", "cuda"): "warn", ("cpu", "graph"): "pass"}


def test_across_hosts_the_best_arm_may_have_fewer_threads(tmp_path):
    write_run(tmp_path, Side("all", 5), host="laptop")
    write_run(tmp_path, Side("all", 20), one_thread(1), host="server")
    results = audited(tmp_path)
    assert verdicts(results)["all", "one"] == "faster"
    assert outcomes(results, "best-arm") == {("all", "all"): "warn", ("all", "one"): "pass"}


def test_across_hosts_an_arm_that_cheats_is_not_its_hosts_best(tmp_path):
    write_run(tmp_path, Side("a", 5), host="laptop")
    write_run(tmp_path, Side("b", 20), Side("cheat", 1, loss=lambda step: 1.0), host="server")
    assert verdicts(audited(tmp_path)) == {("b", "cheat"): "unfair", ("a", "b"): "slower"}


def test_a_cpu_that_lost_on_many_threads_alone_leaves_the_question_open(tmp_path):
    write_run(tmp_path, Side("all", 10, threads=64), GPU, facts=host_of(64))
    assert outcomes(audited(tmp_path), "best-arm") == {("all", "cuda"): "unknown"}


def test_a_gpu_overtakes_the_cpu_where_it_passes_the_best_arm(tmp_path):
    cases = []
    for width, (many_ms, few_ms) in {16: (2.5, 1), 64: (10, 2), 256: (12, 6)}.items():
        sides = Side("all", many_ms), one_thread(few_ms), GPU
        run = write_run(tmp_path, *sides, params={"width": width}, digest=str(width))
        cases += audited(tmp_path).runs[0].manifest.cases
    describe(run, cases)
    (sweep,) = audited(tmp_path).sweeps
    assert [(c.baseline.arm.name, c.crossing.between) for c in sweep.crossovers] == [("one", (64, 256))]


def test_a_better_arm_may_have_another_mode_and_fewer_threads_too(tmp_path):
    rival = one_thread(2, declared={"mode": "compile"})
    write_run(tmp_path, Side("all", 10), rival, GPU, compare=[Pairing(baseline="all", candidate="cuda")])
    assert verdicts(audited(tmp_path)) == {("all", "cuda"): "faster", ("one", "cuda"): "slower"}


def test_or_both_threads_of_each_core(tmp_path, monkeypatch):
    opened = model.Opened
    monkeypatch.setattr(model, "Opened", lambda **given: opened(**given | {"cpus": None}))
    write_run(tmp_path, Side("all", 10), Side("smt", 8.5, threads=4, declared={"threads": "smt"}), GPU)
    results = audited(tmp_path)
    assert verdicts(results)["smt", "cuda"] == "faster"
    assert gate_of(results).blocks is False


def test_a_host_does_not_overtake_another_by_passing_its_slower_arm(tmp_path):
    cases = {"cpu": [], "gpu": []}
    for width, many_ms in {16: 1.5, 64: 6, 256: 12}.items():
        for host, sides in {"cpu": [Side("x", many_ms), one_thread(0.5)], "gpu": [Side("x", 3)]}.items():
            run = write_run(tmp_path, *sides, host=host, params={"width": width}, digest=str(width), drift=0.001)
            cases[host] += audited(run).runs[0].manifest.cases
    for host, own in cases.items():
        describe(tmp_path / host / "suite", own, host)
    assert [sweep.crossovers for sweep in audited(tmp_path).sweeps] == [[]]


def test_an_added_arm_that_fails_a_check_blocks_nothing_and_leaves_the_question_open(tmp_path):
    write_run(tmp_path, Side("all", 10), GPU, one_thread(2, trend=1, declared={"added_for": "all"}))
    results = audited(tmp_path)
    assert gate_of(results, ["slower"]).blocks is False
    assert outcomes(results, "best-arm") == {("all", "cuda"): "unknown"}


def test_an_added_arm_alone_is_no_comparison_for_the_gate(tmp_path):
    write_run(tmp_path, Side("all", 10), one_thread(2, declared={"added_for": "all"}))
    assert gate_of(audited(tmp_path), ["slower"]).reason == "Nothing was compared."
