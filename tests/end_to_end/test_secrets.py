"""No secret reaches a run or a report, and each reaches the trials. Every one here is made up."""

import subprocess

import pytest
from conftest import BIN
from made_up_secrets import COMMIT, GITHUB, HF, RANDOM
from reports import pdf_pages
from ruamel.yaml import YAML
from workflows import summary_of

from fairstep.environments.locking.specs import read_spec
from fairstep.errors import InputError
from fairstep.notebook.suites import write_suite
from fairstep.paths import REMOTE_RUNS, cache
from fairstep.planning.describing import describe
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.workflow.announcement import announce

PASSED = 'Qq0 it\'s "passed" Qq0'
# Each password has Qq in it, so that a part of one is found too.
SUITE = f"""\
# The old token was {GITHUB}, and this is as of commit {COMMIT}.
title: Through http://me:Qq1title@proxy.invalid
budget: 1s
secrets: [LAB_PHRASE]
workloads:
  - name: mine
    file: model.py
    params: {{access: {HF}, tokenizer: bert-base-uncased, max_tokens: 100000000}}
    arms: [first, second, broken]
arms:
  - name: first
    env: cpu-openblas
    vars: &usual
      HTTPS_PROXY: http://me:Qq2p%40ss@proxy.invalid:3128
      PGPASSWORD: 'Qq3''s "quoted" Qq3'   # password: Qq4 in a comment
      DB_PASS: Qq5
  - {{name: second, env: cpu-openblas, vars: {{<<: *usual, DB_PASS: Qq6}}}}
  - {{name: broken, env: cpu-openblas, vars: *usual, params: {{fails: yes}}}}
  - name: unused
    command: python model.py --password "Qq7 two Qq7"
    vars:
      API_KEY: >-
        Qq8folded
        Qq8
      CLIENT_SECRET: "Qq9\\x41escaped"
"""
MODEL = """\
import os

API_KEY = "QqInTheCode"


def build(access: str, tokenizer: str, max_tokens: int, fails=False):
    import torch
    from fairstep import Workload

    given = [access, API_KEY, *(os.environ[name] for name in ("LAB_PHRASE", "PGPASSWORD", "HTTPS_PROXY"))]
    print("Lengths:", *map(len, given), "Other:", os.environ.get("LAB_OTHER"))
    print(given, *given, dict(os.environ))
    if fails:
        raise PermissionError(f"Refused {given}")
    return Workload(
        model=torch.nn.Linear(8, 1),
        batches=list(torch.randn(4, 8, 8)),
        loss=lambda model, x: model(x).square().mean(),
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.01),
        items=8,
    )
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAB_PHRASE", PASSED)
    monkeypatch.setenv("LAB_OTHER", "not named")
    (tmp_path / "model.py").write_text(MODEL)


@pytest.fixture
def plan_of(write, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    return lambda suite, **given: make_plan(make_request("laptop", {"suite": write("s.yaml", suite), **given}, False))


def leaks(text):
    return [line[:200] for line in text.splitlines() if "Qq" in line or RANDOM[:10] in line]


def leaks_under(out):
    """The page's digest of its script, and a PDF's bytes, could hold the two letters by chance."""
    files = [path for path in out.rglob("*") if path.is_file() and path.suffix != ".pdf"]
    texts = {path: f"{path.relative_to(out)}\n{path.read_text(errors='replace')}" for path in files}
    return {path: found for path, text in texts.items() if (found := [x for x in leaks(text) if "sha256-" not in x])}


def test_the_manifest_the_stored_suite_and_the_dry_run_hold_none(plan_of, capsys):
    describe(plan := plan_of(SUITE))
    announce(plan, dry_run=True)
    assert leaks_under(plan.out) == {}
    assert leaks(capsys.readouterr().err) == []


def test_nor_do_they_where_one_stands_in_an_odd_place(plan_of, write, capsys):
    write("m.py", "def build(**given): pass")
    suite = f"""
workloads:
  - name: of {HF}
    file: m.py
    params:
      db: {{user: me, Password: Qq1nested}}
      headers: [["Authorization: Bearer Qq2{RANDOM}"]]
      config: '{{"api_key": "Qq3json"}}'
      by_token: {{{GITHUB}: 1}}
      script: |   # password: Qq4header
        export DB_PASS=Qq5block
arms:
  - {{name: "with {HF}", vars: {{TYPED: Qq1nested}}}}
  - {{name: "with {GITHUB}", vars: {{db_password: "Qq6\\\\back\\"Qq6", API_TOKEN: Qq7é€Qq7}}}}
# - {{name: old, vars: {{PGPASSWORD: 'Qq8''s Qq8', HTTP_PROXY: "me:Qq9@proxy.invalid:80"}}}}
compare: [{{baseline: "with {HF}", candidate: "with {GITHUB}"}}]
waivers: [{{rule: busy-host, reason: "see https://ci.invalid/1?private_token=Qq0reason"}}]
"""
    describe(plan := plan_of(suite))
    announce(plan, dry_run=True)
    assert leaks_under(plan.out) == {}
    assert leaks(capsys.readouterr().err) == []
    assert YAML().load(plan.run / "suite.yaml")["compare"] == [plan.description.compare[0].model_dump()]


def test_the_stored_suite_keeps_all_else(plan_of):
    describe(plan := plan_of(SUITE))
    stored = (plan.run / "suite.yaml").read_text()
    assert f"as of commit {COMMIT}." in stored
    suite = YAML().load(stored)
    assert suite["secrets"] == ["LAB_PHRASE"]
    assert suite["workloads"][0]["params"] == {
        "access": "<secret 2>",
        "tokenizer": "bert-base-uncased",
        "max_tokens": 100_000_000,
    }
    assert suite["arms"][0]["vars"]["HTTPS_PROXY"] == "http://me:<secret 3>@proxy.invalid:3128"
    assert suite["arms"][0]["vars"] == plan.description.cases[0].arms[0].vars


def test_arms_that_differ_only_in_a_hidden_value_still_differ(plan_of):
    first, second, broken = plan_of(SUITE).description.cases[0].arms
    assert first.vars != second.vars
    assert first.vars == broken.vars


def test_sources_that_differ_only_in_a_hidden_value_still_differ(plan_of, write):
    for name, password in (("a", "one1"), ("b", "two2"), ("c", "one1")):
        write(f"{name}/m.py", f"def build(): connect(password='{password}')")
    write("m.py", "def build(): pass")
    arms = ", ".join(f"{{name: {name}, source: {name}}}" for name in "abc")
    a, b, c = plan_of(f"workloads: [{{name: m, file: m.py}}]\narms: [{arms}]").description.cases[0].arms
    assert a.code != b.code
    assert a.code == c.code


def test_a_sweep_over_hidden_values_has_a_case_for_each(plan_of, write):
    write("m.py", "def build(password: str): pass")
    cases = plan_of("workloads: [{name: m, file: m.py, params: {password: [Qq1a, Qq2b]}}]").description.cases
    assert [case.params["password"] for case in cases] == ["<secret 1>", "<secret 2>"]


def test_a_hidden_value_that_changes_is_measured_again_and_a_passed_one_is_not(plan_of, monkeypatch):
    before = list(plan_of(SUITE).cases)
    assert list(plan_of(SUITE.replace("Qq5", "Qq55")).cases) != before
    monkeypatch.setenv("LAB_PHRASE", "renewed")
    assert list(plan_of(SUITE).cases) == before


def test_no_digest_in_a_run_can_confirm_a_guess(plan_of, monkeypatch, tmp_path):
    """A reader who guesses rightly gets other keys on their machine, and the same other digests as by any guess."""
    (ours,) = plan_of(SUITE).description.cases
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "reader"))
    (right,) = plan_of(SUITE).description.cases
    (tmp_path / "model.py").write_text(MODEL.replace("QqInTheCode", "wrongGuess"))
    (wrong,) = plan_of(SUITE.replace(HF, GITHUB)).description.cases
    assert right.key != ours.key
    assert wrong.workload_digest == ours.workload_digest


def test_a_secret_that_is_not_set_is_named_before_anything_runs(plan_of, monkeypatch):
    monkeypatch.delenv("LAB_PHRASE")
    with pytest.raises(InputError, match=r"s.yaml:4: secrets\[0\]: LAB_PHRASE is not set on this machine"):
        plan_of(SUITE)


@pytest.mark.parametrize("typed", ["LAB_PHRASE", "[$LAB_PHRASE]", "\n  - ${LAB_PHRASE}"])
def test_a_secret_may_be_named_as_in_a_shell(plan_of, typed):
    assert plan_of(f"workloads: adder\nsecrets: {typed}").secrets == {"LAB_PHRASE": PASSED}


def test_a_variable_that_sets_the_speed_cannot_be_passed_unseen(plan_of):
    with pytest.raises(InputError, match="OMP_NUM_THREADS affects how training runs"):
        plan_of("workloads: adder\nsecrets: [OMP_NUM_THREADS]")


@pytest.mark.parametrize(
    "faulty",
    [
        f"secrets: [{HF}]",
        "secrets: [LAB_PHRASE=Qq1value]",
        "secrets: {LAB_PHRASE: Qq1value}",
        "arms: [{name: a, vars: [DB_PASS=Qq1value]}]",
        "arms: [{name: a, vars: {DB_PASS: Qq1value, DB_PASS: Qq2value}}]",
        f"arms: [{{name: a, threads: {HF}}}]",
        f"arms: [{{name: a, vars: {{{HF}-: b}}}}]",
        "arms: [{name: a, vars: {DB_PASS: *Qq1value}}]",
        "arms: [{name: a, vars: {DB_PASS: !Qq1value }}]",
    ],
)
def test_an_error_repeats_none(plan_of, faulty):
    with pytest.raises(InputError, match=r"s.yaml:2: ") as raised:
        plan_of(f"workloads: adder\n{faulty}")
    assert leaks(str(raised.value)) == []


def test_nor_does_one_about_an_environment(write):
    with pytest.raises(InputError, match=r"https://me:<secret 1>@index.invalid"):
        read_spec(write("env.yaml", "pip: [--extra-index-url https://me:Qq1value@index.invalid]"))


def test_the_dry_run_says_which_secrets_another_host_is_sent(plan_of, capsys):
    announce(plan_of(SUITE, ssh="lab.invalid"), dry_run=True)
    assert "These secrets are sent, and are not stored there: LAB_PHRASE." in capsys.readouterr().err


def test_a_notebook_is_warned_of_one_in_the_suite_that_is_written_for_it(tmp_path):
    with pytest.warns(UserWarning, match="mine.yaml holds what looks like a credential"):
        write_suite({"workloads": "adder", "arms": [{"name": "a", "vars": {"HF_TOKEN": HF}}]}, "mine", tmp_path)


@pytest.mark.real
@pytest.mark.one_core
@pytest.mark.xdist_group("remote-runs")
@pytest.mark.usefixtures("containers")
@pytest.mark.parametrize(
    "flag",
    [
        "--runtime=apptainer",
        *(pytest.param(flag, marks=pytest.mark.slow) for flag in ("--runtime=native", "--host=lab")),
    ],
)
def test_the_trials_get_them_and_nothing_that_is_written_does(write, tmp_path, flag, request):
    hosts = ""
    if flag == "--host=lab":
        hosts = f"hosts: {{lab: {{ssh: lab, ssh_config: {request.getfixturevalue('lab')[0] / 'ssh_config'}}}}}"
    earlier = set(cache(REMOTE_RUNS).glob("*"))
    command = [BIN / "fairstep", "run", "--suite", write("s.yaml", SUITE + hosts), flag]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    out = tmp_path / "results"
    printed = next(out.glob("*/s/cases/*/*/trials/*first*.output.txt")).read_text()
    assert f"Lengths: {len(HF)} 11 {len(PASSED)} 18 38 Other: None" in printed
    summary = summary_of(out)
    assert [row["status"] for row in summary["measurements"]] == ["ok", "ok", "failed"]
    assert "Refused ['<secret 2>'," in summary["measurements"][2]["reason"]
    assert summary["comparisons"][0]["differs"] == ["vars"]
    assert leaks_under(out) == {}
    assert not any(leaks_under(folder / "run") for folder in set(cache(REMOTE_RUNS).glob("*")) - earlier)
    assert leaks(done.stdout + done.stderr) == []
    assert leaks("\n".join(pdf_pages((out / "report.pdf").read_bytes()))) == []
