"""`init`, the JSON Schema, and arms with a `source` or a `command`."""

import json
import os
import shutil
import subprocess
import sys

import jsonschema
import pytest
from conftest import ROOT
from made_up import Side, audited, write_run
from ruamel.yaml import YAML
from workflows import failures, git, without_snakemake

from fairstep.commands.starter import SUITE_SCHEMA
from fairstep.errors import FairstepError, InputError
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.remote.mirror import files_to_send
from fairstep.suite.json_schema import suite_schema

SUITES = [
    *ROOT.glob("workflow/suites/*.yaml"),
    *ROOT.glob("examples/*/suite.yaml"),
    ROOT / "workflow/starter/suite.yaml",
]
MODEL = """\
import sys, torch
from pathlib import Path
from fairstep import Workload
from shape import WIDTH
import library

def build(batch: int = 8):
    rows = int((Path(__file__).resolve().parent / "data/rows.txt").read_text())
    model = torch.nn.Linear(rows, WIDTH * library.FACTOR * int(Path("depth.txt").read_text()), bias=False)
    return Workload(model, [torch.randn(batch, rows)], lambda m, x: m(x).square().mean(),
                    lambda m: torch.optim.SGD(m.parameters(), 0.001), items=batch)
"""
BEFORE_AND_AFTER = """\
budget: 1s
workloads: [{name: mine, file: model.py, files: [data/, depth.txt, lib/]}]
arms:
  - {name: before, env: cpu-openblas, vars: {PYTHONPATH: lib}, source: "SOURCE"}
  - {name: after, env: cpu-openblas, vars: {PYTHONPATH: lib}}
"""


def planned(folder, suite):
    (folder / "suite.yaml").write_text(suite)
    return make_plan(make_request("laptop", {"suite": folder / "suite.yaml", "out": folder / "out"}, again=False))


def task_of(folder, suite):
    (case,) = planned(folder, suite).cases.values()
    return case.task


@pytest.fixture
def project(write, tmp_path):
    """Its commit has a model of 3 × 2 weights. Its data is not in git."""
    files = {"model.py": MODEL, "shape.py": "WIDTH = 2", "lib/library.py": "FACTOR = 1", "depth.txt": "1"}
    for name, text in (files | {"data/README": "", "data/rows.txt": "3", ".gitignore": "rows.txt\nout/"}).items():
        write(f"my repo/bench/{name}", text)
    for words in ("init -qb main", "add .", "commit -qm first"):
        git(tmp_path / "my repo", *words.split())
    return tmp_path / "my repo/bench"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))


def test_init_writes_a_suite_that_plans_and_never_overwrites(fairstep, tmp_path):
    folder = tmp_path / "new é"
    status, printed, _ = fairstep("init", folder)
    assert status == 0
    assert f"fairstep run --suite '{folder}/suite.yaml'" in printed
    assert fairstep("run", "--suite", folder / "suite.yaml", "--out", tmp_path / "out", "--dry-run")[0] == 0
    (folder / "suite.yaml").unlink()
    (folder / "my_model.py").write_text("mine")
    status, _, said = fairstep("init", folder)
    assert status == 2
    assert "already" in said
    assert (folder / "my_model.py").read_text() == "mine"
    assert not (folder / "suite.yaml").exists()


def test_the_schema_is_current(fairstep):
    assert fairstep("schema")[1] == suite_schema(ROOT / "docs"), "see src/fairstep/suite/json_schema.py"


@pytest.mark.long
@pytest.mark.parametrize("path", SUITES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_suite_of_ours_plans_and_fits_the_schema(path, tmp_path):
    jsonschema.validate(YAML(typ="safe").load(path), json.loads(SUITE_SCHEMA.read_text()))
    assert make_plan(make_request("laptop", {"suite": path, "out": tmp_path}, again=False)).cases


@pytest.mark.parametrize(
    "suite",
    [
        {"arms": ["mkl"]},
        {"workloads": ["adder"], "bugdet": 5},
        {"workloads": ["adder"], "arms": [{"name": "a", "dtype": "fp64"}]},
        {"workloads": ["adder"], "arms": [{"name": "a", "device": "gpu"}]},
    ],
)
def test_the_schema_refuses_what_fairstep_does(suite):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(suite, json.loads(SUITE_SCHEMA.read_text()))


@pytest.mark.usefixtures("own_cache")
class TestPlanning:
    def test_a_commit_that_changes_nothing_is_the_same_code_and_the_repository_is_left_alone(self, project):
        (project / "staged.txt").write_text("")
        git(project, "add", "staged.txt")
        before = task_of(project, BEFORE_AND_AFTER.replace("SOURCE", "git:main")).arms[0]
        assert before.commit == git(project, "rev-parse", "HEAD")
        assert before.code is None
        assert git(project, "status", "--short", "--untracked-files=no") == "A  staged.txt"

    @pytest.mark.parametrize("source", ["git:main", "../../old", "../../old/bench"])
    def test_a_source_has_its_own_code_and_our_data_and_both_are_sent(self, project, source):
        old = shutil.copytree(project.parent, project.parents[1] / "old", ignore=lambda *_: [".git", "rows.txt"])
        (project / "shape.py").write_text("WIDTH = 4")
        plan = planned(project, BEFORE_AND_AFTER.replace("SOURCE", source))
        (case,) = plan.cases.values()
        folder = case.task.variants["before"].folder
        assert case.task.arms[0].code
        assert [(folder / name).read_text() for name in ("shape.py", "data/rows.txt")] == ["WIDTH = 2", "3"]
        assert {folder / "shape.py", folder / "data/rows.txt"} <= set(files_to_send(plan).values())
        assert not os.path.lexists(old / "bench/data/rows.txt")

    @pytest.mark.parametrize(
        ("name", "text", "is_modified"),
        [("notes.txt", "", False), ("depth.txt", "2", True), ("library.py", "FACTOR = 2", True)],
        ids=["an untracked note", "an edited file", "an untracked module that is imported"],
    )
    def test_the_working_copy_is_called_a_commit_only_if_it_is_one(self, project, name, text, is_modified):
        (project / name).write_text(text)
        (copy,) = planned(project, BEFORE_AND_AFTER.replace("SOURCE", "git:main")).description.working_copies.values()
        assert copy.commit == git(project, "rev-parse", "HEAD")
        assert copy.is_modified == is_modified

    def test_no_new_module_is_borrowed_and_no_link_outlasts_its_need(self, project):
        old = shutil.copytree(project, project.parents[1] / "old", ignore=lambda *_: ["rows.txt"])
        (project / "lib/library").mkdir()
        (project / "lib/library.py").rename(project / "lib/library/__init__.py")
        for source in ("git:main", "../../old"):
            folder = task_of(project, BEFORE_AND_AFTER.replace("SOURCE", source)).variants["before"].folder
            assert [path.name for path in (folder / "lib").iterdir()] == ["library.py"]
        (old / "data/rows.txt").write_text("9")
        folder = task_of(project, BEFORE_AND_AFTER.replace("SOURCE", "../../old")).variants["before"].folder
        assert (folder / "data/rows.txt").read_text() == "9"

    def test_a_submodule_is_as_that_commit_had_it(self, project):
        (inner := project / "lib/inner").mkdir()
        for text in ("old", "new"):
            (inner / "version.py").write_text(text)
            for words in ("init -q", "add .", "commit -qm inner"):
                git(inner, *words.split())
            git(project, "add", "lib/inner")
            git(project, "commit", "-qm", text)
        folder = task_of(project, BEFORE_AND_AFTER.replace("SOURCE", "git:main~1")).variants["before"].folder
        assert (folder / "lib/inner/version.py").read_text() == "old"

    @pytest.mark.parametrize("arm", ["vars: {PYTHONPATH: lib}", "command: python -m lib.library"])
    def test_code_on_the_search_path_or_run_as_a_module_is_digested(self, project, arm):
        suite = f"workloads: [{{name: mine, file: model.py}}]\narms: [{{name: a, {arm}}}]"
        before = planned(project, suite)
        (task,) = (case.task for case in before.cases.values())
        task.check_unchanged()
        (project / "lib/library.py").write_text("FACTOR = 20")
        assert before.cases.keys() != planned(project, suite).cases.keys()
        with pytest.raises(FairstepError, match="changed after measuring began"):
            task.check_unchanged()

    def test_a_branch_that_has_moved_is_measured_again(self, project):
        suite = BEFORE_AND_AFTER.replace("SOURCE", "git:main")
        (project / "shape.py").write_text("WIDTH = 4")
        keys = set(planned(project, suite).cases)
        git(project, "commit", "-qam", "wider")
        assert keys != set(planned(project, suite).cases)

    @pytest.mark.parametrize(
        ("arm", "message"),
        [
            ('source: "git:mian"', "has no commit 'mian'"),
            ('source: "git:--all"', "has no commit '--all'"),
            ("source: main", "write git:main"),
            ("source: data", "has no model.py"),
            ('source: "git:main", params: {new: 1}', r"build\(\) has no parameter 'new' in git:main"),
            ("command: [./nothing]", "'./nothing' does not exist"),
            ("command: [./shape.py]", "chmod"),
            ("command: [shape.py]", "Write ./shape.py"),
            ("command: []", "is not a command"),
            ("command: python shape.py, mode: compile", "Remove `mode: compile`"),
        ],
    )
    def test_a_faulty_arm_is_refused_with_its_place(self, project, arm, message):
        (project / "model.py").write_text(MODEL.replace("batch: int = 8", "batch: int = 8, new=0"))
        with pytest.raises(InputError, match=rf"suite.yaml:2: arms\[0\].*{message}"):
            planned(project, f"workloads: [{{name: mine, file: model.py}}]\narms: [{{name: a, {arm}}}]")

    def test_a_commit_that_lacks_the_function_is_named(self, project):
        (project / "model.py").write_text(MODEL.replace("def build", "def later"))
        suite = BEFORE_AND_AFTER.replace("SOURCE", "git:main").replace("model.py", "model.py:later", 1)
        with pytest.raises(InputError, match=r"in git:main, model\.py has no function 'later'"):
            planned(project, suite)

    def test_a_commands_files_and_their_imports_are_digested(self, project):
        suite = "workloads: [theirs]\narms: [{name: a, command: 'python model.py --depth=depth.txt'}]"
        codes = [task_of(project, suite).arms[0].code]
        for name in ("shape.py", "depth.txt", "lib/library.py"):
            (project / name).write_text("5")
            codes.append(task_of(project, suite).arms[0].code)
        assert len(set(codes)) == 3
        assert codes[-1] == codes[-2]

    def test_a_sweep_past_the_limit_is_refused_before_it_is_made(self, project):
        params = ", ".join(f"p{number}: {list(range(100))}" for number in range(9))
        with pytest.raises(InputError, match="over 10,000 cases"):
            planned(project, f"workloads: [{{name: adder, params: {{{params}}}}}]")

    @pytest.mark.parametrize("params", ["{batch: 3,029,577}", "{batch: 1,500}", "{batch: [512, 1,024]}"])
    def test_a_number_with_commas_in_brackets_is_not_taken_for_several(self, project, params):
        with pytest.raises(InputError, match="a comma ends a number"):
            planned(project, f"workloads: [{{name: adder, params: {params}}}]")
        assert len(planned(project, "workloads: [{name: adder, params: {batch: [64,128]}}]").cases) == 2

    def test_an_argument_that_is_given_as_a_key_is_told_its_place(self, project):
        with pytest.raises(InputError, match="put it under `params`"):
            planned(project, "workloads: [{name: a, file: model.py}]\narms: [{name: a, batch: 2}]")

    def test_a_key_in_the_wrong_place_is_told_its_place(self, project):
        with pytest.raises(InputError, match=r"unknown key 'prepare'\. It belongs in an entry under `workloads`"):
            planned(project, "workloads: [adder]\nprepare: model.py:fetch")


@pytest.mark.parametrize(("code", "verdict", "status"), [("other", "slower", 1), (None, "unfair", 1)])
def test_only_code_that_differs_excuses_other_work(tmp_path, fairstep, code, verdict, status):
    more = {"seen": {"product_flops": [5.5e8] * 3}, "loss": lambda step: 3}
    write_run(tmp_path, Side("before", declared={"source": "git:main", "code": code}), Side("after", 11, **more))
    assert [claim.verdict for claim in audited(tmp_path).claims] == [verdict]
    assert fairstep("audit", tmp_path, "--fail-on=slower")[0] == status
    assert fairstep("audit", tmp_path)[0] == (verdict == "unfair")


def test_the_source_is_the_baseline_wherever_it_is_listed(tmp_path, fairstep):
    write_run(tmp_path, Side("after", 12), Side("before", declared={"source": "git:main", "code": "1"}))
    assert [(c.comparison.baseline.arm.name, c.verdict) for c in audited(tmp_path).claims] == [("before", "slower")]


def test_parity_checks_of_other_lengths_on_two_hosts_are_no_miscount(tmp_path):
    for host in ("here", "there"):
        write_run(tmp_path, Side("a", seen=None, check_steps=len(host)), host=host)
    assert [f.judgement.outcome for f in audited(tmp_path).findings if f.rule == "same-work"] == ["unknown"]


def test_a_source_excuses_no_broken_step(tmp_path):
    write_run(tmp_path, Side("a", declared={"source": "old", "code": "1"}), Side("b", 5, loss=lambda step: None))
    assert [claim.verdict for claim in audited(tmp_path).claims] == ["unfair"]


@pytest.mark.real
@pytest.mark.one_core
def test_a_commit_runs_its_own_modules_and_files_in_a_container(project, containers, probes):
    for name, text in {"shape.py": "WIDTH = 10", "lib/library.py": "FACTOR = 7", "depth.txt": "11"}.items():
        (project / name).write_text(text)
    summary = without_snakemake(project, BEFORE_AND_AFTER.replace("SOURCE", "git:main"), probes)
    assert [m["parameters"] for m in summary["measurements"]] == [3 * 2, 3 * 10 * 7 * 11]
    assert [c["differs"] for c in summary["comparisons"]] == [["source"]]
    outcomes = {f["rule"]: f["outcome"] for f in summary["findings"]}
    assert [outcomes.get(rule) for rule in ("same-start", "loss-parity", "declared-files")] == ["warn", "warn", None]
    (kept,) = project.glob("laptop/suite/cases/*/*/variants/arm-1-before/shape.py")
    assert kept.read_text() == "WIDTH = 2"
    assert (kept.parent / "lib/library.py").read_text() == "FACTOR = 1"


@pytest.mark.real
@pytest.mark.one_core
def test_the_numpy_trainer_computes_what_pytorch_does(tmp_path, containers, probes):
    folder = shutil.copytree(ROOT / "examples/numpy-trainer", tmp_path / "example")
    suite = (folder / "suite.yaml").read_text().replace("30s", "1s").replace("[64, 2048]", "64")
    summary = without_snakemake(folder, suite, probes)
    assert [f["outcome"] for f in summary["findings"] if f["rule"] in ("loss-parity", "path-taken")] == ["pass"] * 2
    assert [(m["parameters"], m["unit"]) for m in summary["measurements"]] == [(8449, "rows")] * 2
    assert [c["differs"] for c in summary["comparisons"]] == [["command"]]


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.slow
def test_a_command_that_breaks_the_protocol_fails_alone_and_is_told_how(tmp_path, probes):
    expected = {
        "garbage": "not one line of JSON",
        "list": "not a JSON object",
        "no-items": "Its reply to `run` lacks 'items'",
        "short": "an entry for each of the",
        "seconds": "Its reply to `run` has a bad 'step_ns.0'",
        "microseconds": "Are they nanoseconds?",
        "bad-memory": "Its reply to `memory` has a bad 'peak_bytes'",
        "exits": "exited with status 3",
        "killed": "The machine may have run out of memory",
    }
    shutil.copy(ROOT / "tests/support/toy_trainer.py", tmp_path)
    arms = [
        {"name": quirk, "command": ["python", "toy_trainer.py", quirk]}
        for quirk in ("sound", "hides", "more", *expected)
    ]
    arms.append({"name": "absent", "command": ["no-such-program"]})
    suite = {
        "budget": 1,
        "runtime": "native",
        "workloads": ["theirs"],
        "arms": [a | {"env": "cpu-openblas"} for a in arms],
    }
    summary = without_snakemake(tmp_path, suite, probes)
    reasons = {m["arm"]: m["reason"] for m in summary["measurements"] if m["status"] != "ok"}
    assert reasons.keys() == {*expected, "absent"}
    assert [quirk for quirk, said in expected.items() if said not in reasons[quirk]] == []
    assert "has no program 'no-such-program'" in reasons["absent"]
    assert {("own-clock", "hides"), ("same-work", "more")} <= failures(summary).keys()
    assert ("same-work", "hides") not in failures(summary)


def test_importing_fairstep_loads_only_the_standard_library():
    code = "import sys, fairstep; print(*sorted(n for n in sys.modules if n.startswith(('fairstep', 'pydantic'))))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["fairstep", "fairstep.workload"]
