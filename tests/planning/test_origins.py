"""Suites of one name keep their own runs, and a suite finds its run again."""

import json
import shutil
import subprocess

import pytest
from conftest import BIN, ROOT
from made_up import Side, write_run
from workflows import summary_of

from fairstep.planning.earlier.origins import claim_run
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request

SUITE = "workloads: [adder]\narms: [{name: a, env: cpu-openblas}]\n"


@pytest.fixture
def run_of(tmp_path, monkeypatch):
    """Plans a suite, as typed in the folder `within`, and takes its run's folder as an invocation does."""

    def claim(suite, out="results", within=".", cache="cache"):
        monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / cache))
        monkeypatch.chdir(tmp_path / within)
        plan = make_plan(make_request("laptop", {"suite": suite, "out": tmp_path / out}, again=False))
        claim_run(plan.run, plan.suite_file, plan.origin)
        return plan.run.name

    return claim


def test_a_slower_suite_still_reaches_the_gate_after_another_of_its_name(tmp_path, fairstep, run_of):
    for folder, step_ms in (("a", 20), ("b", 10)):
        fairstep("init", tmp_path / folder)
        write_run(tmp_path / "results", Side("old", 10), Side("new", step_ms), suite=run_of(f"{folder}/suite.yaml"))
    status, printed, _ = fairstep("audit", tmp_path / "results", "--fail-on=slower", "--json")
    assert [comparison["verdict"] for comparison in json.loads(printed)["comparisons"]] == ["slower", "same"]
    assert status == 1


def test_each_keeps_its_run_through_an_edit_and_however_it_is_named(write, run_of):
    for name in ("a/suite.yaml", "b/suite.yaml", "c/b/suite.yaml", "a/suite.yml"):
        write(name, SUITE)
    names = ["a/suite.yaml", "b/suite.yaml", "c/b/suite.yaml", "a/suite.yml"]
    assert [run_of(name) for name in names] == ["suite", "suite-b", "suite-2", "suite-a"]
    edited = write("b/suite.yaml", SUITE.replace("adder", "microgpt"))
    assert [run_of("suite.yaml", within="b"), run_of(edited), run_of("../a/suite.yaml", within="c")] == [
        "suite-b",
        "suite-b",
        "suite",
    ]


@pytest.mark.parametrize("cache", ["cache", "of another machine"])
def test_equal_suites_that_are_each_run_from_their_own_folder_stay_apart(write, run_of, cache):
    write("a/suite.yaml", SUITE)
    write("b/suite.yaml", SUITE)
    assert [run_of("suite.yaml", within="a"), run_of("suite.yaml", within="b", cache=cache)] == ["suite", "suite-b"]


def test_a_suite_of_the_users_does_not_hide_the_built_in_one(write, run_of):
    write("mine/quick.yaml", SUITE)
    assert [run_of("quick"), run_of("mine/quick.yaml"), run_of("quick")] == ["quick", "quick-mine", "quick"]


@pytest.mark.parametrize(
    ("moves", "within", "out", "cache"),
    [
        ({"work": "other"}, "other/project", "other/results", "new cache"),
        ({"work/results": "kept"}, "work/project", "kept", "cache"),
        ({"work/project": "work/renamed"}, "work/renamed", "work/results", "cache"),
        ({"work/results": "kept", "work": "ci"}, "ci/project", "kept", "new cache"),
    ],
    ids=["together", "the results", "the project", "another checkout"],
)
def test_a_run_is_found_after_a_move(tmp_path, write, run_of, moves, within, out, cache):
    write("work/project/suite.yaml", SUITE)
    run_of("suite.yaml", "work/results", "work/project")
    for old, new in moves.items():
        (tmp_path / old).rename(tmp_path / new)
    assert run_of("suite.yaml", out, within, cache) == "suite"


def test_a_run_that_was_renamed_to_keep_it_is_left_alone(tmp_path, write, run_of):
    write("suite.yaml", SUITE)
    run = write_run(tmp_path / "results", Side("a"), rounds=1, suite=run_of("suite.yaml"))
    assert run_of("suite.yaml") == "suite"
    run.rename(run.with_name("suite-before"))
    assert run_of("suite.yaml") == "suite"


@pytest.mark.parametrize(("is_its_text", "expected"), [(True, "tiny"), (False, "tiny-a")])
def test_a_run_of_the_release_is_taken_only_by_its_own_suite(tmp_path, write, run_of, is_its_text, expected):
    results = shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / "results")
    write("a/tiny.yaml", (results / "laptop/tiny/suite.yaml").read_text() if is_its_text else SUITE)
    assert run_of("a/tiny.yaml") == expected


def test_a_run_of_the_release_is_still_replaced_by_its_edited_suite(tmp_path, write, run_of):
    manifest = write_run(tmp_path / "results", Side("a"), rounds=1) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"command": "fairstep run --suite a/suite.yaml"}))
    write("a/suite.yaml", SUITE)
    write("b/suite.yaml", SUITE)
    assert [run_of("b/suite.yaml"), run_of("a/suite.yaml")] == ["suite-b", "suite"]


@pytest.mark.real
@pytest.mark.slow
def test_two_starter_suites_started_at_once_are_both_reported(tmp_path, fairstep, containers):
    for folder in "ab":
        fairstep("init", tmp_path / folder)
        suite = tmp_path / folder / "suite.yaml"
        suite.write_text(suite.read_text().replace("60s", "1s"))
    commands = [[BIN / "fairstep", "run", "--env=cpu-openblas", "--suite", f"{folder}/suite.yaml"] for folder in "ab"]
    started = [subprocess.Popen(command, cwd=tmp_path) for command in commands]
    assert [process.wait() for process in started] == [0, 0]
    summary = summary_of(tmp_path / "results")
    assert len({measurement["run"] for measurement in summary["measurements"]}) == 2
    assert len(summary["comparisons"]) == 2
    assert summary["unused_attempts"] == []
