"""`target` and `grid` in a suite."""

import pytest

from fairstep.errors import InputError
from fairstep.suite.expansion import expand
from fairstep.suite.loading import load_suite

MODEL = "def build(lr: float = 0.1, batch: int = 8, tag: str = '', threads: int = 0, dropout_rate: float = 0): ..."
TARGET = "{metric: loss, below: 1, max_steps: 1000}"


@pytest.fixture
def task(write):
    def expanded(arm="{name: a}", target=TARGET, workload="file: m.py", more=""):
        write("m.py", MODEL)
        text = f"workloads:\n- name: w\n  {workload}\n  target: {target}\narms:\n- {arm}\n{more}"
        (one,) = expand(*load_suite(write("suite.yaml", text)))
        return one

    return expanded


def test_a_grid_gives_every_combination_in_the_order_written(task):
    arms = task("{name: g, params: {tag: x}, grid: {params: {lr: [1e-3, 0.01]}, Threads: [1, auto]}}").arms
    assert [arm.name for arm in arms] == [f"g lr={lr} threads={n}" for lr in ("1e-3", "0.01") for n in (1, "auto")]
    assert [(arm.params, arm.threads) for arm in arms[:2]] == [({"tag": "x", "lr": 0.001}, n) for n in (1, None)]


def test_values_in_a_grid_are_read_as_they_are_outside_one(task):
    (arm,) = task("{name: g, grid: {dtype: bfloat16, vars: {X: [off]}, params: {tag: [1.10], batch: [1e2]}}}").arms
    assert (arm.dtype, arm.vars, arm.params) == ("bf16", {"X": "off"}, {"tag": "1.10", "batch": 100})


def test_two_axes_of_one_name_are_told_apart(task):
    (arm,) = task("{name: g, grid: {threads: [1], params: {threads: [4]}}}").arms
    assert arm.name == "g threads=1 params.threads=4"


def test_a_grid_fills_a_scripts_command(task):
    arms = task("{name: g, grid: {args: ['', --fast], params: {lr: [1]}}}", workload="script: python m.py {lr}").arms
    assert [arm.script.line for arm in arms] == ["python m.py 1", "python m.py 1 --fast"]


def test_a_workload_names_a_grid_as_a_whole(task):
    arms = task("{name: g, grid: {threads: [1, 2]}}", workload="file: m.py\n  arms: [g]", more="- {name: other}").arms
    assert len(arms) == 2


@pytest.mark.parametrize(
    ("grid", "more", "tuned"),
    [
        ("lr: [1, 2], batch: [1, 2]", "", ["lr"]),
        ("dropout_rate: [0, 1], lr: [1]", "", []),
        ("lr: [1, 2]", "tuned: []", []),
    ],
)
def test_learning_rates_are_tuned_unless_the_target_says_otherwise(task, grid, more, tuned):
    found = task(f"{{name: g, grid: {{params: {{{grid}}}}}}}", f"{{below: 1, max_steps: 9, {more}}}")
    assert found.target.tuned == tuned


@pytest.mark.parametrize(("typed", "level"), [("1.9", 1.9), ("'1,9'", 1.9), ("19e-1", 1.9), ("−0.5", -0.5), ("0", 0)])
def test_a_level_as_people_type_it(task, typed, level):
    assert task(target=f"{{below: {typed}, max_steps: 5k}}").target.level == level


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("metric: loss", "training_loss"),
        (r"pattern: 'val loss ([\d.]+)'", "val loss"),
        ("pattern: '=(?P<acc>.+)'", "acc"),
    ],
)
def test_a_scripts_metric_has_a_name(task, target, name):
    assert task(target=f"{{{target}, below: 1, max_steps: 9}}", workload="script: python m.py").target.metric == name


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target": "{max_steps: 9}"}, r":4: workloads\[0\].target: needs either `below`"),
        ({"target": "0.9"}, "Write it like {metric"),
        ({"target": "{below: 1}"}, "max_steps: this key is required"),
        ({"target": "{below: 1, max_steps: 9, evry: 2}"}, "Did you mean 'every'"),
        ({"target": "{below: 1, max_steps: 9, every: 10}"}, "more than its `max_steps`"),
        ({"target": "{metric: a, above: 99%, max_steps: 9}"}, "Write 0.99 or 99"),
        ({"target": "{below: nan, max_steps: 9}"}, "not a number"),
        ({"target": "{above: 1, max_steps: 9}"}, "the training loss falls"),
        ({"target": "{below: 1, max_steps: 1e9}"}, "over the limit of 5,000,000"),
        ({"target": "{below: 1, max_steps: 9, seeds: [1, 2, 3]}"}, "the number of seeds, such as 3"),
        ({"target": "{below: 1, max_steps: 9, tuned: [lr]}"}, "no arm's `grid` varies 'lr'"),
        ({"target": "{pattern: '(.)', below: 1, max_steps: 9}"}, "only a script's output is read"),
        ({"target": "{pattern: loss, below: 1, max_steps: 9}"}, "it has 0 groups"),
        ({"target": "{pattern: '(', below: 1, max_steps: 9}"}, "not a regular expression"),
        ({"target": "{metric: acc, above: 1, max_steps: 9}", "workload": "script: python m.py"}, "add a `pattern`"),
        ({"workload": "task: eval"}, "trains nothing"),
        ({"arm": "{name: g, grid: {}}"}, "needs a list of values"),
        ({"arm": "{name: g, grid: {lr: [1, 2]}}"}, "put it under `params`"),
        ({"arm": "{name: g, grid: {threads: []}}"}, "at least one entry"),
        ({"arm": "{name: g, grid: {params: {lr: [0.001, 1e-3]}}}"}, "the value 1e-3 twice"),
        ({"arm": "{name: g, threads: 1, grid: {threads: [1, 2]}}"}, "also sets `threads`"),
        ({"arm": "{name: g, grid: {threads: [1, 2]}}", "more": "- {name: g}"}, r":7: arms\[1\].name: two arms"),
        (
            {"arm": "name: g\n  grid:\n    params:\n      batch:\n      - 1\n      - x"},
            r":11: arms\[0\].grid.params.batch\[1\]",
        ),
        ({"arm": f"{{name: g, grid: {{params: {{lr: {list(range(40))}, batch: {list(range(40))}}}}}}}"}, "over 1,000"),
    ],
)
def test_a_mistake_is_named_with_its_place(task, given, message):
    with pytest.raises(InputError, match=message):
        task(**given)
