"""What the first page claims, and the settings that it offers."""

import ast
import json
import subprocess

import pytest
from made_up import Side, audited, probe, write_run
from reports import CRIPPLED, first_page, visible, write_cases

from fairstep.observations import Device
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.plots.styles import nth_style
from fairstep.report.text.answer import Wording
from fairstep.report.text.front import Front
from fairstep.report.text.recipes import recipe_of

pytestmark = pytest.mark.long

GPU = {"device": Device(name="Made-up GPU", memory_bytes=2**34, cache_bytes=None)}


def front_of(folder):
    results = audited(folder)
    return Front(Wording(results))


def recipe(folder, side):
    return recipe_of(audited(write_run(folder, side, rounds=3)).measurements[0])


def test_it_answers_every_question(tmp_path):
    epoch = {"epoch_items": 3.2e7}
    sides = Side("old", 20, ready=epoch), Side("new", 10, ready=epoch, lock=None), Side("other", 15, ready=epoch)
    write_run(tmp_path, *sides, noise=0, drift=0, prices_per_hour={"laptop": 3.6})
    text = first_page(render_html(audited(tmp_path)))
    assert "new is the fastest of 3 arms: 2.000× as fast as old (95% interval 2.000–2.000)" in text
    assert "One epoch of 32,000,000 tokens would take 5.6 h" in text
    assert "at the suite's price for an hour: 3.60 on laptop" in text
    assert "The audit warns of this result: pinned-environment on new" in text
    assert "To get the speed of new" in text
    assert "export OMP_NUM_THREADS=2" in text


@pytest.mark.parametrize(
    ("sides", "said"),
    [
        ([Side("a", 10), Side("b", 20), Side("c", 15)], "a is the fastest of 3 arms: 1.500× as fast as c"),
        ([Side("a", 20), Side("b", 10), Side("c", 10)], "none is clearly the fastest"),
        ([Side("a", 20), Side("b", 15), Side("c", 1, probe=CRIPPLED), Side("d", 10)], "d is the fastest of 3 fairly"),
        ([Side("a", 20), Side("b", 1, loss=lambda step: 9.0)], "No speedup is claimed for b against a"),
    ],
)
def test_only_a_fair_and_clear_lead_is_called_the_fastest(tmp_path, sides, said):
    write_run(tmp_path, *sides, noise=0)
    ((_, statement),) = front_of(tmp_path).cards
    assert said in " ".join([statement.headline, *statement.details])


def test_an_arm_that_trains_wrongly_on_every_host_does_not_lead(tmp_path):
    for host in ("one", "two"):
        write_run(tmp_path, Side("a", 20), Side("b", 10), Side("wrong", 1, loss=lambda step: 9.0), host=host)
    front = front_of(tmp_path)
    assert front.rows[0].measurement.arm.name == "b"
    assert front.copied.arm.name == "b"


def test_a_failure_among_many_cases_is_on_it(tmp_path):
    cases = [(f"w{number}", {}, [Side("a", 20), Side("b", 10)]) for number in range(11)]
    write_cases(tmp_path, [*cases, ("last", {}, [Side("a", 20), Side("b", 10, probe=CRIPPLED)])], rounds=3)
    front = front_of(tmp_path)
    assert front.cards[0][1].headline == "b is clearly fastest at 11 of 12 workloads."
    assert front.table.shown == 8
    assert front.table.total == 12
    assert front.table.items[-1].verdict == "unfair"
    assert front.table.items[-1].speedup is None
    assert front.doubts[0].text.startswith("`blas-scaling`, for b in last")


def test_an_unfair_ratio_is_not_drawn_as_thread_scaling(tmp_path):
    one = Side("one", 77.7, threads=1, declared={"threads": 1}, loss=lambda step: 9.0)
    html = render_html(audited(write_run(tmp_path, Side("two"), one)))
    assert "withheld" in html
    assert not any(part in html for part in ('id="threads"', 'class="track"', 'id="crossover"', 'id="roofline"'))


def test_a_source_and_a_command_are_worded_and_kept(tmp_path):
    before = Side("before", declared={"source": "git:main", "commit": "ab" * 20, "code": "1" * 64})
    own = {"mode": "native", "command": ["./train", "--name", "a b"], "code": "2" * 64}
    results = audited(write_run(tmp_path, before, Side("after"), Side("own", declared=own, ready={"parameters": 0})))
    text = visible(render_html(results))
    assert "the workload's code (git:main at abababababab against the working copy)" in text
    assert "the trainer (Fairstep's against ./train --name 'a b')" in text
    assert " 0 parameters" not in text
    first, _, last = json.loads(summary_json(results))["measurements"]
    assert first["source"] == "git:main"
    assert first["commit"] == "ab" * 20
    assert last["command"] == own["command"]
    assert last["parameters"] is None


def test_the_settings_are_those_of_its_library_and_its_cores(tmp_path):
    assert recipe(tmp_path / "1", Side("a")).shell.splitlines() == [
        "export OMP_NUM_THREADS=2",
        "export OMP_PROC_BIND=close",
        "export OMP_PLACES='{0},{1}'",
    ]
    mkl = recipe(tmp_path / "2", Side("a", probe=probe("MKL"), declared={"params": {"batch": 256}}))
    assert "export MKL_INTERFACE_LAYER=LP64,GNU" in mkl.shell
    assert "batch=256" in mkl.facts
    assert mkl.python == ""


@pytest.mark.parametrize(
    ("declared", "eager_share", "there", "absent"),
    [
        ({"dtype": "tf32"}, 0, ["matmul.allow_tf32 = True"], ["autocast", "compile"]),
        ({"dtype": "fp16"}, 0, ["allow_tf32 = False", "torch.float16", "GradScaler"], ["cache_enabled"]),
        ({"dtype": "bf16", "mode": "compile+graph"}, 0, ["torch.compile", "replay", "cache_enabled=False"], ["Scaler"]),
        ({"mode": "compile+graph"}, 0.9, ["model.to('cuda')"], ["torch.compile", "replay"]),
    ],
)
def test_the_torch_lines_are_those_that_ran(tmp_path, declared, eager_share, there, absent):
    python = recipe(
        tmp_path, Side("a", declared=declared | {"device": "cuda"}, eager_share=eager_share, ready=GPU)
    ).python
    assert ast.parse(python).body
    assert [word for word in there + absent if word in python] == there


def test_pasted_variables_are_set_and_nothing_is_run(tmp_path):
    variables = {"A": "$(touch ran) 'x'\ntouch ran", "OMP_NUM_THREADS": "1", "B=; touch ran; C": "1"}
    shell = recipe(tmp_path, Side("a", declared={"vars": variables})).shell
    done = subprocess.run(["bash", "-c", f'{shell}\nprintf %s "$OMP_NUM_THREADS$A"'], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode() == "1" + variables["A"]
    assert not (tmp_path / "ran").exists()


def test_arms_can_be_told_apart_without_colour():
    styles = list(map(nth_style, range(90)))
    assert len({(style.marker, style.hollow) for style in styles[:18]}) == 18
    assert len({(style.marker, style.hollow, style.dashes) for style in styles}) == 90
