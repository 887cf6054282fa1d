"""From a suite's text to a plan, with nothing installed."""

import codecs
import subprocess
import sys

import pytest
from made_up import HOST

from fairstep.errors import FairstepError
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request, request_from_snakemake
from fairstep.records.model import Gpu
from fairstep.workflow import jobs

CLEAN = """\
title: Café
budget: 120s
target_error: 2%
workloads:
  - name: microgpt
    params: {width: 64, context: [32, 128]}
arms:
  - name: a
    env: cpu-openblas
    dtype: fp32
    threads: 2
"""
MODEL = "import helper\n\ndef build(batch: int = 4, rate: float = 0.1):\n    pass\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def plan_of(suite):
    return make_plan(make_request("laptop", {"suite": suite}, again=False))


@pytest.mark.parametrize("name", ["quick", "full"])
def test_built_in_suites_run_both_cpu_environments_and_skip_cuda(name):
    plan = plan_of(name)
    assert set(plan.locks) == {"cpu-onednn", "cpu-openblas"}
    assert all(list(case.skipped) == ["cuda"] for case in plan.cases.values())


def test_on_arm_the_mkl_arm_is_skipped_and_the_rest_runs(monkeypatch):
    monkeypatch.setattr("fairstep.planning.planner.host_facts", lambda: HOST.model_copy(update={"machine": "arm64"}))
    plan = plan_of("quick")
    assert list(plan.locks) == ["cpu-openblas"]
    assert all("MKL" in case.skipped["mkl"] for case in plan.cases.values())


def test_full_has_every_workload():
    assert {case.workload for case in plan_of("full").manifest.cases} == {"adder", "microgpt", "encoder"}


def test_a_list_is_a_sweep(write):
    cases = plan_of(write("s.yaml", CLEAN)).manifest.cases
    assert [case.params for case in cases] == [{"width": 64, "context": 32}, {"width": 64, "context": 128}]


@pytest.mark.parametrize("arms", ["[mkl, openblas]", "[{name: mkl}, {name: openblas}]"])
def test_an_arm_named_after_a_library_gets_that_library(write, arms):
    (case,) = plan_of(write("s.yaml", f"workloads: adder\narms: {arms}")).manifest.cases
    assert [arm.env for arm in case.arms] == ["cpu-onednn", "cpu-openblas"]


def test_a_dry_run_lists_the_cases_and_makes_nothing(fairstep, tmp_path):
    status, _, message = fairstep("run", "--dry-run")
    assert status == 0
    assert "adder: mkl, openblas, cuda (skipped)" in message
    assert list(tmp_path.iterdir()) == []


def test_only_workloads_is_required(write):
    (case,) = plan_of(write("s.yaml", "workloads: adder")).manifest.cases
    assert [arm.name for arm in case.arms] == ["mkl", "openblas", "cuda"]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\u00a0\u00a0"),
        f"---\n{CLEAN}\n\n---\n",
        CLEAN.replace("target_error", "Target-Error").replace("fp32", "FP32").replace("120s", "2 min"),
        CLEAN.replace("threads: 2", "threads: '2'").replace("width: 64", "width: '64'").replace("2%", "0.02"),
        CLEAN + "    vars:\nprojections:\n",
    ],
)
def test_a_suite_as_people_save_it_is_the_same_suite(write, saved):
    clean = plan_of(write("s.yaml", CLEAN)).manifest
    assert plan_of(write("s.yaml", saved)).manifest == clean


@pytest.mark.parametrize(
    ("old", "new", "place", "help_"),
    [
        ("budget", "budgte", ":2: budgte", "Did you mean 'budget'"),
        ("workloads", "workload", ":4: workload", "Did you mean 'workloads'"),
        ("dtype", "dtpye", ":10: arms[0].dtpye", "Did you mean 'dtype'"),
        ("microgpt", "microgtp", ":5: workloads[0].name", "Did you mean 'microgpt'"),
        ("width", "widht", ":6: workloads[0].params.widht", "Did you mean 'width'"),
        ("width: 64", "width: 70", ":6: workloads[0].params.width", "Did you mean 64"),
        ("width: 64", "width: wide", ":6: workloads[0].params.width", "not a whole number"),
        ("[32, 128]", "[32, -1]", ":6: workloads[0].params.context", "The least is 1"),
        ("[32, 128]", "[]", ":6: workloads[0].params.context", "empty"),
        ("[32, 128]", "[32, 32]", ":5: workloads[0]", "twice"),
        ("width: 64", "text: nowhere.txt", ":6: workloads[0].params.text", "does not exist"),
        ("fp32", "fp23", ":10: arms[0].dtype", "Did you mean 'fp32'"),
        ("cpu-openblas", "cpu-openbals", ":9: arms[0].env", "Did you mean 'cpu-openblas'"),
        ("threads: 2", "threads: 0", ":11: arms[0].threads", "'smt' or a whole number"),
        ("threads: 2", "device: gpu", ":11: arms[0].device", "Did you mean 'cuda'"),
        ("threads: 2", "params: {bach: 2}", ":11: arms[0].params.bach", "Did you mean 'batch'"),
        ("threads: 2", "threads: 2\n  - name: a", ":12: arms[1].name", "two arms"),
        ("threads: 2", "source: git:main", ":11: arms[0].source", "cannot be taken from another `source`"),
        ("120s", "soon", ":2: budget", "90s"),
        ("2%", "2", ":3: target_error", "Did you mean '2%'"),
        (
            "title: Café",
            "projections: [{workload: microgp, items: 1}]",
            ":1: projections[0].workload",
            "'microgpt'",
        ),
        ("title: Café", "compare: [{baseline: a, candidate: b}]", ":1: compare[0].candidate", "no arm 'b'"),
        ("title: Café", "compare: [{baseline: a, candidate: laptop/b}]", ":1: compare[0].candidate", "no arm 'b'"),
        ("width: 64", "width: .inf", ":6: workloads[0].params.width", "not finite"),
        ("title: Café", "hosts: {laptop: {price: 3}}", ":1: hosts.laptop.price", "'price_per_hour'"),
        ("title: Café", "budget: 1m", ":2:", "duplicate key"),
        ("    env", "\tenv", ":9:", "tabs"),
        (CLEAN, "", ":1:", "workloads"),
    ],
)
def test_a_fault_exits_2_with_its_place_before_anything_is_installed(write, fairstep, cache, old, new, place, help_):
    suite = write("s.yaml", CLEAN.replace(old, new))
    status, _, message = fairstep("run", "--suite", suite)
    assert status == 2
    assert f"s.yaml{place}" in message
    assert help_ in message
    assert not cache.exists()
    assert not (suite.parent / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "help_"),
    [
        (["--suite", "quik"], "Did you mean 'quick'"),
        (["--profile", "lapotp"], "Did you mean 'laptop'"),
        (["--host", "../up"], "cannot name a host"),
        (["--out", "a{b}"], "braces"),
    ],
)
def test_a_bad_flag_exits_2(fairstep, arguments, help_):
    status, _, message = fairstep("run", *arguments)
    assert status == 2
    assert help_ in message


@pytest.mark.parametrize(
    ("entry", "help_"),
    [
        ("file: modle.py", "Did you mean 'model.py'"),
        ("file: 'model.py:biuld'", "Did you mean 'build'"),
        ("file: model.py, params: {rat: 1}", "Did you mean 'rate'"),
        ("file: model.py, files: [.]", "the results would be written inside it"),
        ("file: model.py, files: [data/]", "does not exist"),
    ],
)
def test_a_users_workload_is_checked_without_running_it(write, fairstep, entry, help_):
    write("model.py", f"raise SystemExit\n{MODEL}")
    status, _, message = fairstep("run", "--suite", write("s.yaml", f"workloads: [{{name: mine, {entry}}}]"))
    assert status == 2
    assert help_ in message


@pytest.mark.parametrize("changed", ["model.py", "helper.py", "deep/er.py", "data/rows.txt"])
def test_a_change_to_code_or_data_renews_that_case_alone(write, changed):
    files = {"model.py": MODEL, "helper.py": "from deep import er\n", "deep/er.py": "", "data/rows.txt": "1"}
    for name, text in files.items():
        write(name, text)
    suite = write("s.yaml", "workloads: [adder, {name: mine, file: model.py, files: [data]}]")
    before = list(plan_of(suite).cases)
    write("unrelated.py", "")
    assert list(plan_of(suite).cases) == before
    write(changed, files[changed] + "\n# changed")
    after = list(plan_of(suite).cases)
    assert after[0] == before[0]
    assert after[1] != before[1]


def test_data_behind_a_link_is_digested_and_mounted(write, tmp_path):
    write("model.py", MODEL)
    rows = write("elsewhere/rows.txt", "1")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train").symlink_to(rows.parent)
    (tmp_path / "data/loop").symlink_to(tmp_path / "data")
    suite = write("s.yaml", "workloads: [{name: mine, file: model.py, files: data}]")
    (before,) = plan_of(suite).cases.values()
    assert rows.parent in before.task.readable
    rows.write_text("2")
    assert before.case.key not in plan_of(suite).cases


def test_names_and_variables_stay_as_typed(write):
    suite = "workloads: [{name: adder, arms: [2.10]}]\narms: [{name: 2.10, vars: {A: 1.10, B: 0x0F, C: True}}]"
    (arm,) = plan_of(write("s.yaml", suite)).manifest.cases[0].arms
    assert arm.name == "2.10"
    assert arm.vars == {"A": "1.10", "B": "0x0F", "C": "True"}


def test_what_only_the_report_reads_renews_no_case(write):
    before = plan_of(write("s.yaml", CLEAN)).cases.keys()
    edited = CLEAN.replace("Café", "Tea") + "margin: 1%\nprojections: {workload: microgpt, items: 1M}\n"
    assert plan_of(write("s.yaml", edited)).cases.keys() == before


def test_workloads_match_by_content_and_not_by_name(write):
    write("model.py", MODEL)
    entries = "{name: a, file: model.py}, {name: b, file: model.py, params: {batch: [4, 5]}}"
    a, b, other = plan_of(write("s.yaml", f"workloads: [{entries}]")).manifest.cases
    assert a.workload_digest == b.workload_digest != other.workload_digest


def test_the_profile_names_the_host_whatever_config_is_given(monkeypatch):
    monkeypatch.setenv("FAIRSTEP_REQUEST", "")
    argv = ["snakemake", "--profile", "profiles/desk/", "--config", "suite=full"]
    assert request_from_snakemake({"suite": "full"}, argv).host == "desk"
    assert request_from_snakemake({"host": 7}, argv).host == "7"


@pytest.mark.parametrize(
    ("flags", "again"), [("", False), ("-R report", False), ("--forcerun probe case", True), ("-nF", True)]
)
def test_snakemakes_own_flags_for_measuring_anew(monkeypatch, flags, again):
    monkeypatch.setenv("FAIRSTEP_REQUEST", "")
    assert request_from_snakemake({}, f"snakemake --profile laptop {flags}".split()).again == again


def test_importing_fairstep_loads_the_standard_library_alone():
    code = "import sys; a = set(sys.modules); import fairstep; print(*(set(sys.modules) - a))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names == {"fairstep"}


def skips(monkeypatch, suite, **facts):
    monkeypatch.setattr("fairstep.planning.planner.host_facts", lambda: HOST.model_copy(update=facts))
    return {arm: reason for case in plan_of(suite).cases.values() for arm, reason in case.skipped.items()}


@pytest.mark.parametrize("suite", ["adder", "microgpt", "cpu-bf16", "microbench", "many-small-layers"])
def test_a_studys_suite_runs_whole_on_a_host_that_has_everything(monkeypatch, suite):
    cores = [[core, core + 8] for core in range(8)]
    rich = {"cores": cores, "default_threads": 8, "instruction_sets": ["avx512_bf16"]}
    assert skips(monkeypatch, suite, gpus=[Gpu(name="A100", driver="580.65")], **rich) == {}
    assert all(
        arm.startswith("cuda") and "no NVIDIA GPU" in why for arm, why in skips(monkeypatch, suite, **rich).items()
    )


@pytest.mark.parametrize(
    ("arm", "reason"),
    [
        ("dtype: BF16", "no bf16 instructions"),
        ("dtype: tf32", "no tf32 instructions"),
        ("mode: Graph + Compile", "`mode: compile+graph` needs `device: cuda`"),
        ("mode: native", "there is no microgpt.cpp"),
        ("device: mps", "needs a Mac"),
        ("device: 'cuda:1'", "last GPU is `cuda:0`"),
        ("device: cuda", "driver 525 or later, and this machine has 515.105.01"),
        ("threads: half", "four cores"),
        ("threads: SMT", "needs a second hardware thread"),
    ],
)
def test_an_arm_that_cannot_run_here_says_why(monkeypatch, write, arm, reason):
    suite = write("s.yaml", f"workloads: [microgpt]\narms: [{{name: a, {arm}}}]")
    assert reason in skips(monkeypatch, suite, cores=[[0], [1]], gpus=[Gpu(name="T4", driver="515.105.01")])["a"]


def test_training_and_evaluating_are_different_cases_and_each_may_have_its_budget(write):
    text = "workloads: [{name: adder, train_steps: 1k}, {name: adder, task: eval, budget: 5s}]\n"
    suite = write("s.yaml", text + "arms: [{name: a}, {name: b, train_steps: '500,000'}]")
    train, evaluate = (planned.case for planned in plan_of(suite).cases.values())
    assert train.workload_digest != evaluate.workload_digest
    assert [arm.train_steps for arm in train.arms + evaluate.arms] == [1000, 500_000, None, None]
    assert train.budget_s == 120
    assert evaluate.budget_s == 5


def test_a_change_to_a_native_trainers_header_is_a_new_case(write):
    write("model.py", "def build(): pass")
    write("model.cpp", '#include "parts/layer.hpp"')
    suite, keys = write("s.yaml", "workloads: [{name: m, file: model.py}]"), set()
    for text in ("// one", "// two"):
        write("parts/layer.hpp", text)
        keys |= set(plan_of(suite).cases)
    assert len(keys) == 2


def test_the_command_line_can_replace_the_environment_and_the_runtime(fairstep):
    given = {"suite": "microbench", "env": "cpu-openblas", "runtime": "Native", "trace": True}
    plan = make_plan(make_request("laptop", given, again=False))
    assert list(plan.locks) == ["cpu-openblas"]
    assert plan.runtime == "native"
    assert plan.manifest.cases[0].trace is True
    for flag, value, hint in (("--env", "hots", "'host'"), ("--runtime", "nativ", "'native'")):
        status, _, message = fairstep("run", flag, value, "--dry-run")
        assert status == 2
        assert flag in message
        assert f"Did you mean {hint}" in message


def test_a_full_disk_is_refused_before_anything_is_downloaded(monkeypatch, cache):
    plan = plan_of("adder")
    monkeypatch.setattr("fairstep.environments.needs.free_cache_bytes", lambda: 10**9)
    with pytest.raises(FairstepError, match=r"takes up to 4 GB, and its disk has 1\.0 GB free.*FAIRSTEP_CACHE"):
        jobs.environment(plan, plan.locks["cpu-onednn"].digest)
    assert not (cache / "envs").exists()
