"""From `script:` in a suite, or a typed command, to the line that a shell is given."""

import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairstep.cli import main
from fairstep.commands import kept_suite, scripts
from fairstep.commands.naming import arm_names
from fairstep.errors import FairstepError
from fairstep.planning.planner import make_plan
from fairstep.planning.request import make_request
from fairstep.suite.scripts import filled, runnable


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, write):
    monkeypatch.setenv("FAIRSTEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    write("train.py", "import model\ndef step(): pass\n")
    write("model.py", "")


@pytest.fixture
def plan_of(write):
    return lambda suite, profile="laptop": make_plan(make_request(profile, {"suite": write("s.yaml", suite)}, False))


@pytest.fixture
def typed(fairstep, monkeypatch):
    """The plan that a command line leads to."""
    plans = []
    monkeypatch.setattr(kept_suite, "files_that_were_read", lambda _: [])
    monkeypatch.setattr(scripts, "run_workflow", lambda request, dry_run: plans.append(make_plan(request)) or 0)

    def plan(*words):
        status, _, said = fairstep(*words)
        assert status == 0, said
        return plans[-1]

    return plan


def lines_of(plan):
    return [{arm.name: arm.script.line for arm in planned.task.arms} for planned in plan.cases.values()]


def test_parameters_arguments_and_other_scripts_make_each_arms_line(plan_of):
    plan = plan_of("""
    workloads: [{name: gpt, script: "python train.py --batch={batch}", params: {batch: [2, 4]}}]
    arms: [{name: a, args: --compile=False}, {name: b, script: python other.py}, {name: c, params: {batch: 9}}]
    """)
    assert lines_of(plan)[1] == {
        "a": "python train.py --batch=4 --compile=False",
        "b": "python other.py",
        "c": "python train.py --batch=9",
    }
    assert not plan.locks


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_pasted_command_of_several_lines_gets_its_arguments(plan_of, ending):
    suite = """
workloads:
  - name: mine
    script: |
      # It's the usual one.
      cd . && python train.py \\
        --tag '#1' 2>&1  # default
arms: [{name: a, args: --fast}]
"""
    assert lines_of(plan_of(suite.replace("\n", ending))) == [{"a": "cd . && python train.py   --tag '#1' 2>&1 --fast"}]


def test_of_the_files_that_a_command_names_only_code_and_settings_are_kept(plan_of, write):
    for name in (".env", "rows.csv", "out.log", "small.yaml"):
        write(name, "a: 1")
    write("login.yaml", "password: hunter2hunter2")
    line = "source .env && python train.py rows.csv --config=small.yaml login.yaml > out.log"
    (planned,) = plan_of(f"workloads: [{{name: mine, script: '{line}'}}]").cases.values()
    assert {file.name for file in planned.task.all_code_files} == {"train.py", "model.py", "small.yaml"}


def test_listing_its_files_leaves_it_the_same_script_and_a_changed_folder_makes_another_case(plan_of, write):
    cases = []
    for text, files in (("1", "[]"), ("1", "data/rows.txt"), ("1", "data"), ("22", "data")):
        write("data/rows.txt", text)
        cases += plan_of(f"workloads: [{{name: mine, script: python train.py, files: {files}}}]").description.cases
    assert len({(case.workload_digest, case.arms[0].code) for case in cases}) == 1
    assert cases[0].key == cases[1].key
    assert cases[2].key != cases[3].key


@pytest.mark.parametrize("start", ["OMP_NUM_THREADS=2", "env OMP_NUM_THREADS=2", "export OMP_NUM_THREADS=2 &&"])
def test_threads_that_a_command_begins_with_are_its_arms(typed, start):
    (case,) = typed("time", f"{start} python train.py # it's fast").description.cases
    assert (case.arms[0].threads, case.arms[0].script.without_threads) == (2, "python train.py")


def test_a_script_without_arms_runs_as_it_is_beside_a_workload_on_the_built_in_ones(plan_of):
    plan = plan_of("workloads: [adder, {name: mine, script: python train.py}]")
    built_in, own = ([arm.name for arm in planned.task.arms] for planned in plan.cases.values())
    assert own == ["script"]
    assert "script" not in built_in


def test_an_edit_of_an_imported_module_or_a_new_variable_makes_another_case(plan_of, write, monkeypatch):
    keys = [*plan_of(suite := "workloads: [{name: mine, script: python train.py}]").cases]
    monkeypatch.setenv("TMUX_PANE", "%7")
    assert [*plan_of(suite).cases] == keys
    write("model.py", "width = 2")
    keys += plan_of(suite).cases
    monkeypatch.setenv("BATCH", "7")
    keys += plan_of(suite).cases
    assert len(set(keys)) == 3


@pytest.mark.parametrize(
    ("workload", "arm", "said"),
    [
        ("script: 'python train.py {bacth}', params: {batch: 1}", "", "no command has {batch}"),
        ("script: 'python train.py {batch}'", "", "`params` does not give"),
        ("script: python train.py, file: model.py", "", "not both"),
        ("script: python train.py", "dtype: bf16", "chooses its own precision"),
        ("script: python train.py", "mode: graph", "`eager` or `compile`"),
        ("script: train.py", "", "Write `python train.py`"),
        ('script: "python train.py \'x"', "", "no closing quotation"),
        ("script: python train.py, step: 'train.py:setp'", "", "Did you mean 'step'?"),
        ("script: python train.py, folder: absent", "", "is not a folder"),
        ("script: python train.py | tee log", "args: --fast", "the last program"),
        ("script: python train.py &", "", "Leave out the &"),
        ("script: python train.py \\\n  --lr 1", "", "`script: |`"),
        ("script: python train.py --name \u201ca b\u201d", "", "Type it anew"),
        ("script: python train.py, folder: ~nobody-here/x", "", "is not a folder"),
        ("file: model.py", "args: --fast", "this is for scripts"),
    ],
)
def test_a_mistake_is_named(plan_of, workload, arm, said):
    with pytest.raises(FairstepError) as raised:
        plan_of(f"workloads: [{{name: mine, {workload}}}]\narms: [{{name: a, {arm}}}]")
    assert said in str(raised.value)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0~"), max_size=12), st.sampled_from(["", "'", '"']))
def test_a_parameter_stays_one_word_whatever_it_holds(value, quote):
    line = filled(f"printf '%s|' {quote}a={{x}}{quote} b", {"x": value})
    assert subprocess.run(["bash", "-c", line], capture_output=True).stdout == f"a={value}|b|".encode()


def test_an_interpreters_path_is_the_users_own_or_gives_way_to_an_image(tmp_path):
    line = "A='b c' .venv/bin/python3 train.py"
    assert shlex.split(runnable(line, tmp_path, is_own=True))[1] == str(tmp_path / ".venv/bin/python3")
    assert runnable(line, tmp_path, is_own=False) == "A='b c' python train.py"


@pytest.mark.parametrize(
    ("commands", "names"),
    [
        (["python train.py", "python train.py --batch 8"], ["plain", "batch=8"]),
        (["python a/train.py", "python b/train.py"], ["a-train.py", "b-train.py"]),
        (["python train.py", "python train.py"], ["first", "second"]),
        (["OMP_NUM_THREADS=1 python -m t", "python -m t"], ["OMP_NUM_THREADS=1", "plain"]),
    ],
)
def test_commands_are_named_by_what_sets_them_apart(commands, names):
    assert arm_names(commands) == names


def test_typed_commands_reach_the_plan_unchanged(typed):
    commands = ["python train.py --note 'a: #b' --lr 1e-3", "python train.py --size '{\"a\": 1}' ${HOME}"]
    assert lines_of(typed("compare", *commands, "--names", "no, 1.0")) == [
        dict(zip(["no", "1.0"], commands, strict=True))
    ]


def test_time_asks_for_its_projection_and_price(typed):
    description = typed("time", "python train.py", "--steps=50k", "--price=2.5").description
    assert [request.steps for request in description.projections] == [50_000]
    assert description.prices_per_hour == {"laptop": 2.5}


def test_a_kept_suite_that_was_edited_is_not_lost(typed, tmp_path):
    typed("time", "python train.py")
    typed("time", "python train.py --more")
    assert [path.name for path in tmp_path.glob("results/*.yaml")] == [kept_suite.NAME]
    kept = tmp_path / "results" / kept_suite.NAME
    kept.write_text(edited := kept.read_text() + "title: Mine\n")
    typed("time", "python train.py")
    assert (tmp_path / "results/commands-edited.yaml").read_text() == edited


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["compare", "python train.py"], "two commands or more"),
        (["compare", "python", "train.py"], "Put each in quotes"),
        (["time", "python", "train.py"], "Put each in quotes"),
        (["time", "python a.py", "python b.py"], "give one command"),
        (["compare", "python a.py", "python b.py", "--names=x"], "2 different names"),
        (["time", "python train.py", "--step=train.py"], "needs a file and a function"),
        (["time", "python train.py", "--env=cpu-opnblas"], "cpu-openblas"),
    ],
)
def test_a_mistyped_command_line_is_refused_before_anything_is_written(fairstep, tmp_path, words, said):
    status, _, error = fairstep(*words)
    assert status == 2
    assert said in error
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["tune", "python", "train.py", "--batch", "8"], "Put each command in quotes"),
        (["tune", "python train.py {n}", "--try", "n=1,", "2"], "with no spaces"),
    ],
)
def test_words_that_the_shell_has_split_are_explained(capsys, words, said):
    with pytest.raises(SystemExit):
        main(words)
    assert said in capsys.readouterr().err
