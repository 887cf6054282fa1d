"""A value in a suite reaches the workload's function as it was meant."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairstep.errors import InputError
from fairstep.measure.experiment import Status
from fairstep.notebook.suites import write_suite
from fairstep.planning.planner import make_plan
from fairstep.planning.progress import case_progress
from fairstep.planning.request import make_request
from fairstep.suite.expansion import expand
from fairstep.suite.loading import load_suite

SWITCHES = [
    "v=False",
    "v=True",
    "*, v=False",
    "v=AMP",
    "v: bool",
    "v: Optional[bool] = None",
    "v: typing.Optional[bool] = None",
    "v: bool | None = None",
    "v: None | bool = None",
    "v: Union[bool, None] = None",
    "v: 'Optional[bool]' = None",
    "v: Annotated[bool, 'autocast'] = True",
    "v: bool | Literal['auto'] = 'auto'",
]
TEXTS = ["v: str", "v: Optional[str] = None", "v: str | None = None", "v: 'str'", "v='1.9'", "v='latest'"]


def tasks_of(folder, signature, suite, decorator=""):
    (folder / "m.py").write_text(f"AMP = False\n{decorator}\ndef build({signature}): pass\n")
    (folder / "s.yaml").write_text(suite)
    return expand(*load_suite(folder / "s.yaml"))


def received(folder, signature, typed, decorator=""):
    """At each point of the sweep, with its type, since False equals 0."""
    suite = f"workloads:\n  - name: m\n    file: m.py\n    params:\n      v: {typed}\n"
    return ", ".join(repr(task.params["v"]) for task in tasks_of(folder, signature, suite, decorator))


@pytest.mark.parametrize("signature", SWITCHES)
@pytest.mark.parametrize(
    ("typed", "meant"),
    [("[off, on]", "False, True"), ("[no, yes]", "False, True"), ("OFF", "False"), ("'false'", "False")],
)
def test_off_and_no_are_false_for_a_switch(tmp_path, signature, typed, meant):
    assert received(tmp_path, signature, typed) == meant


@pytest.mark.parametrize("signature", TEXTS)
def test_text_arrives_as_typed(tmp_path, signature):
    typed = ["1.10", "1.1", "007", "1e3", "0x1F", "1_000", "+5", "12:30", "2026-01-31", "off", "no"]
    assert received(tmp_path, signature, f"[{', '.join(typed)}]") == ", ".join(map(repr, typed))


@pytest.mark.parametrize(
    ("signature", "typed", "meant"),
    [
        ("v: str", "True", "'True'"),
        ("v: Optional[bool] = True", "null", "None"),
        ("v: Optional[int] = 1", "None", "None"),
        ("v: Optional[str] = 'a'", "~", "None"),
        ("v: list[str]", "[[1.10, 007]]", "['1.10', '007']"),
        ("v: dict[str, bool]", "{amp: off}", "{'amp': False}"),
        ("v: Literal['1.1', '1.10']", "1.10", "'1.10'"),
        ("v: Literal['on', 'off']", "off", "'off'"),
        ("v: int", "1e3", "1000"),
        ("v=8", "1e3", "1000"),
        ("v=8", "0.5", "0.5"),
        ("v=0.1", "'1e-3'", "0.001"),
        ("v='full'", "[64, off]", "64, 'off'"),
        ("v='auto'", "[64, false]", "64, False"),
        ("v=None", "'off'", "'off'"),
        ("**given", "[1.5, adam, true]", "1.5, 'adam', True"),
    ],
)
def test_a_value_takes_the_type_that_the_function_shows(tmp_path, signature, typed, meant):
    assert received(tmp_path, signature, typed) == meant


def test_a_decorated_function_is_read_too(tmp_path):
    assert received(tmp_path, "v=True", "off", decorator="@torch.no_grad()") == "False"


DEFINITION = "def {}(\n    v: str = '):', amp=True\n) -> object:\n    pass\n"


@pytest.mark.parametrize(
    "code",
    [
        "from nets.small import make as build",
        "from nets import make as build",
        "from nets import *\nbuild = make",
        f"{DEFINITION.format('make')}build = functools.partial(make, amp=True)",
        "if True:\n    def build(v: str, amp=True): pass",
        f"type Rows = list[int]\n{DEFINITION.format('build')}syntax of $ a later Python",
    ],
)
def test_so_is_one_that_is_imported_renamed_or_in_newer_python(write, code):
    write("nets/__init__.py", "from .small import make")
    write("nets/small.py", DEFINITION.format("make"))
    write("m.py", code)
    (task,) = expand(*load_suite(write("s.yaml", "workloads: [{name: m, file: m.py, params: {v: 1.10, amp: off}}]")))
    assert repr(task.params) == "{'v': '1.10', 'amp': False}"


@pytest.mark.parametrize("code", ["from m import build", "from installed import build", "build = build"])
def test_one_that_cannot_be_found_takes_anything(write, code):
    write("m.py", code)
    (task,) = expand(*load_suite(write("s.yaml", "workloads: [{name: m, file: m.py, params: {v: 2}}]")))
    assert task.params == {"v": 2}


@pytest.mark.parametrize("signature", ["v", "v=None", "v='auto'", "**given"])
def test_off_is_refused_where_nothing_says_what_it_means(tmp_path, signature):
    with pytest.raises(InputError, match=r"s.yaml:5: .*params.v: off may mean false, or the text 'off'"):
        received(tmp_path, signature, "off")


def test_an_arms_values_are_read_alike_also_through_an_anchor(tmp_path):
    suite = """
workloads: [{name: m, file: m.py, Params: &usual {amp: off, v: 1.10}}]
arms:
  - {name: a, params: {<<: *usual, amp: no}, vars: {VERSION: 1.10}}
"""
    (task,) = tasks_of(tmp_path, "amp=True, v: str = ''", suite)
    assert repr(task.arms[0].params) in ("{'amp': False, 'v': '1.10'}", "{'v': '1.10', 'amp': False}")
    assert task.arms[0].vars == {"VERSION": "1.10"}


@pytest.mark.parametrize("value", ["off", "No", "None", "1.10", "007", False, 1.5, None])
def test_a_value_given_in_python_arrives_as_it_is(tmp_path, value):
    (tmp_path / "m.py").write_text("def build(v=None): pass\n")
    suite = write_suite({"workloads": [{"name": "m", "file": "m.py", "params": {"v": value}}]}, "s", tmp_path)
    (task,) = expand(*load_suite(suite))
    assert repr(task.params["v"]) == repr(value)


@pytest.mark.long
@given(typed=st.from_regex(r"[0-9][0-9._eE+x-]{0,7}", fullmatch=True))
def test_whatever_looks_like_a_number_is_still_text(tmp_path_factory, typed):
    assert received(tmp_path_factory.getbasetemp(), "v: str", typed) == repr(typed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("float32", "fp32"),
        ("float", "fp32"),
        ("torch.float32", "fp32"),
        ("bfloat16", "bf16"),
        ("torch.bfloat16", "bf16"),
        ("Float16", "fp16"),
        ("half", "fp16"),
    ],
)
def test_torchs_names_for_a_dtype_are_taken(tmp_path, typed, meant):
    (task,) = tasks_of(tmp_path, "", f"workloads: adder\narms: [{{name: a, dtype: {typed}}}]")
    assert task.arms[0].dtype == meant


def test_the_dry_run_and_the_progress_show_a_sweeps_points(write, fairstep, capsys, tmp_path):
    write("m.py", "def build(steps: int, amp=True): pass\n")
    arms = "[{name: a}, {name: b, params: {amp: off}}]"
    suite = write("s.yaml", f"workloads: [{{name: m, file: m.py, params: {{steps: [1,500]}}}}]\narms: {arms}")
    *_, said = fairstep("run", "--suite", suite, "--out", tmp_path / "out", "--dry-run")
    assert "m is measured at 2 settings: steps=1 and steps=500." in said
    assert "  m (steps=500): a, b (amp=false)" in said
    plan = make_plan(make_request("laptop", {"suite": suite, "out": tmp_path / "out"}, again=False))
    with case_progress("2/2", plan.description.cases[1], 0) as progress:
        progress(Status("timing (repeat 1)", 0, 5))
    assert capsys.readouterr().err.startswith("[2/2] m (steps=500): timing (repeat 1)")
