import pytest

from fairstep.commands.tries import check_filled, misleading, tried_values, tune_of
from fairstep.errors import InputError
from fairstep.suite.expansion import expand
from fairstep.suite.loading import load_suite
from fairstep.suite.searches.settings import as_chosen

MODEL = "from pathlib import Path\ndef build(batch: int = 16, data: Path = None, amp: bool = False): ..."
OF_A_FILE, OF_A_SCRIPT = "file: model.py", "script: 'python model.py --batch {batch}'"


def task_of(folder, tune, workload=OF_A_FILE, more=""):
    (folder / "model.py").write_text(MODEL)
    (folder / "suite.yaml").write_text(
        f"workloads: [{{name: w, {workload}}}]\narms:\n- {{name: a, {more}tune: {tune}}}"
    )
    (task,) = expand(*load_suite(folder / "suite.yaml"))
    return task


@pytest.mark.parametrize("typed", ["auto", "Auto", "true", "yes", "{auto: true}"])
def test_auto_as_people_type_it(tmp_path, typed):
    assert task_of(tmp_path, typed).arms == task_of(tmp_path, "auto").arms


@pytest.mark.parametrize("typed", ["false", "off", "null"])
def test_it_can_be_switched_off(tmp_path, typed):
    assert task_of(tmp_path, typed).arms[0].tune is None


def test_an_axis_starts_from_what_the_arm_would_have_had(tmp_path):
    axes = (
        task_of(tmp_path, "{params: {batch: [1e1, 16], amp: [on]}, threads: [1]}", more="threads: 2, ")
        .arms[0]
        .tune.axes
    )
    assert [(axis.values, axis.lists_start) for axis in axes] == [
        ([16, 10], True),
        ([False, True], False),
        ([2, 1], False),
    ]


def test_a_script_starts_with_the_first_value_and_each_goes_into_its_command(tmp_path):
    task = task_of(tmp_path, "{params: {batch: [8, 'a b']}, args: ['', --fast]}", OF_A_SCRIPT)
    assert {arm.name: arm.script.line for arm in as_chosen(task.arms[0], task.params, (1, 1), True)} == {
        "a before tuning": "python model.py --batch 8",
        "a": "python model.py --batch 'a b' --fast",
        "a without batch": "python model.py --batch 8 --fast",
        "a without args": "python model.py --batch 'a b'",
    }


@pytest.mark.parametrize(
    ("tune", "workload", "said"),
    [
        ("atuo", OF_A_FILE, "Write `auto`"),
        ("[threads]", OF_A_FILE, "Write `auto`, or lists"),
        ("{}", OF_A_FILE, "needs a list of values"),
        ("{thread: [1, 2]}", OF_A_FILE, "Did you mean 'threads'"),
        ("{batch: [1, 2]}", OF_A_FILE, "put it under `params`"),
        ("{device: [cpu, cuda]}", OF_A_FILE, "an arm of its own"),
        ("{allocator: [jemaloc]}", OF_A_FILE, "Did you mean 'jemalloc'"),
        ("{params: {btach: [1]}}", OF_A_FILE, "Did you mean 'batch'"),
        ("{params: {batch: [1, x]}}", OF_A_FILE, "'x'"),
        ("{params: {batch: [8, 8]}}", OF_A_FILE, "the value 8 twice"),
        ("{params: {batch: [..., 8]}}", OF_A_FILE, "comes last"),
        ("{params: {data: [model.py]}}", OF_A_FILE, "is a file"),
        ("{args: [--x]}", OF_A_FILE, "this is for scripts"),
        ("auto", f"{OF_A_FILE}, target: {{below: 1, max_steps: 9}}", "has a `target`"),
        (f"{{vars: {{A: {[*range(80)]}, B: {[*range(80)]}}}}}", OF_A_FILE, "6,400 combinations"),
        ("{params: {batch: [1], size: [1]}}", OF_A_SCRIPT, "has no {size}"),
        ("{params: {batch: [1]}, dtype: [bf16]}", OF_A_SCRIPT, "its own precision"),
        ("{params: {batch: [1]}, mode: [graph]}", OF_A_SCRIPT, "`eager` or `compile`"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, tune, workload, said):
    with pytest.raises(InputError, match=r"suite\.yaml:3") as error:
        task_of(tmp_path, tune, workload)
    assert said in str(error.value)


@pytest.mark.parametrize(
    ("tune", "more", "said"),
    [("{fused: [true]}", "command: [sh], ", "cannot reach into"), ("auto}\n- {name: a before tuning", "", "Rename it")],
)
def test_what_could_not_be_measured_is_refused(tmp_path, tune, more, said):
    with pytest.raises(InputError, match=said):
        task_of(tmp_path, tune, more=more)


@pytest.mark.parametrize("typed", [["n=1,2"], [" n = 1, 2 "], ["n=[1, 2]"], ["{n}=1,2"], ["n=1", "n=2,1"]])
def test_a_try_as_people_type_it(typed):
    assert tried_values(typed) == {"n": ["1", "2"]}


def test_a_name_fills_the_command_or_else_is_a_variable():
    tried = tried_values(["n=1,007,1e-3", 'CONF="a,b",c'])
    assert tune_of("python t.py {n}", tried, False) == {
        "params": {"n": [1, "007", "1e-3"]},
        "vars": {"CONF": ["a,b", "c"]},
    }


@pytest.mark.parametrize(
    ("command", "typed", "said"),
    [
        ("python t.py", "batch", "an '='"),
        ("python t.py", "batch=", "no value"),
        ("python t.py", "batch=1 2", "put commas"),
        ("python t.py {batch}", "batch=32-128", "write out the values"),
        ("python t.py {batch}", "batch=32,64..", "write out the values"),
        ("python t.py {batch}", "batch=32,...,512", "cannot stand there"),
        ("python t.py {batch}", "batch=32,…,512", "cannot stand there"),
        ("python t.py --batch-size 8", "batch_size=1,2", "Write {batch_size}"),
        ("A=1 python t.py", "A=1,2", "Write {A}"),
    ],
)
def test_a_try_that_would_change_nothing_is_refused(command, typed, said):
    with pytest.raises(InputError, match=said):
        tune_of(command, tried_values([typed]), False)


def test_a_misspelt_name_and_a_variable_that_is_named_like_a_key_are_pointed_out():
    with pytest.raises(ValueError, match=r"it has \{batch}, but --try names bacth"):
        check_filled("python t.py {batch}", {"bacth": ["1"]})
    assert "environment variable called `threads`" in misleading("python t.py", {"threads": ["1"]})[0]
    assert not misleading("python t.py {threads}", {"threads": ["1"], "A": ["1"]})
