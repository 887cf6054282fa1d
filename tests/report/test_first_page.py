"""What the first page claims, and the settings that it offers."""

import ast
import json
import re
import subprocess

import pytest
from answers import BEFORE
from hypothesis import given
from hypothesis import strategies as st
from made_up import HOST, Side, audited, probe, write_run
from reports import CRIPPLED, first_page, visible, write_cases

from fairstep.observations import Device
from fairstep.report.answers.front import Front
from fairstep.report.answers.wording import Wording
from fairstep.report.formats import change
from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.plots.styles import nth_style
from fairstep.report.text.recipes import recipe_of
from fairstep.stats.intervals import Estimate

pytestmark = pytest.mark.long

GPU = {"device": Device(name="Made-up GPU", memory_bytes=2**34, cache_bytes=None)}
MUCH = "That accounts for much of the difference in speed"


def front_of(folder):
    results = audited(folder)
    return Front(Wording(results))


def recipe(folder, side):
    return recipe_of(audited(write_run(folder, side, rounds=3)).measurements[0])


def headline(folder):
    ((_, statement),) = front_of(folder).cards
    return statement.headline


def test_it_answers_every_question(tmp_path):
    epoch = {"epoch_items": 3.2e7}
    sides = Side("old", 20, ready=epoch), Side("new", 10, ready=epoch, lock=None), Side("other", 15, ready=epoch)
    write_run(tmp_path, *sides, noise=0, drift=0, prices_per_hour={"laptop": 3.6})
    text = first_page(render_html(audited(tmp_path)))
    assert "new is the fastest of the 3 variants: it trains 2.000× as fast as old (95% interval 2.000–2.000)" in text
    assert "5.6 h" in text
    assert "An epoch is 32,000,000 tokens" in text
    assert "3.60 an hour for the 2-core Made-up" in text
    assert "new used the Python packages that are installed" in text
    assert "pinned" not in text


@pytest.mark.parametrize(
    ("sides", "said"),
    [
        ([Side("a", 10), Side("b", 20), Side("c", 15)], "a is the fastest of the 3 variants: c trains 50.00% slower"),
        ([Side("a", 20), Side("b", 10), Side("c", 10)], "tie as the fastest of the 3 variants: they train 2.000× and"),
        ([Side("a", 10), Side("b", 10), Side("c", 30)], "tie as the fastest of the 3 variants. c trains 3.000× slower"),
        ([Side("a", 10), Side("b", 10), Side("c", 10)], "It is a tie: the 3 variants differ in speed by less than 5%"),
        (
            [Side("a", 20), Side("b", 15), Side("c", 1, probe=CRIPPLED), Side("d", 10)],
            "d is the fastest of the 3 variants that could be compared fairly",
        ),
        ([Side("a", 20), Side("b", 1, loss=lambda step: 9.0)], "The comparison of b with a is unfair"),
    ],
)
def test_only_a_fair_and_clear_lead_is_called_the_fastest(tmp_path, sides, said):
    write_run(tmp_path, *sides, noise=0)
    assert said in headline(tmp_path)


def test_an_arm_that_trains_wrongly_on_every_host_does_not_lead(tmp_path):
    for host in ("one", "two"):
        write_run(tmp_path, Side("a", 20), Side("b", 10), Side("wrong", 1, loss=lambda step: 9.0), host=host)
    assert front_of(tmp_path).rows[0].measurement.arm.name == "b"
    assert "wrong" not in headline(tmp_path)


def test_a_failure_among_many_cases_is_on_it(tmp_path):
    cases = [(f"w{number}", {}, [Side("a", 20), Side("b", 10)]) for number in range(11)]
    write_cases(tmp_path, [*cases, ("last", {}, [Side("a", 20), Side("b", 10, probe=CRIPPLED)])], rounds=3)
    front = front_of(tmp_path)
    assert front.cards[0][1].headline.startswith("b is the fastest in 11 of the 12 workloads: it is ")
    assert front.table.shown == 8
    assert front.table.total == 12
    assert front.table.items[-1].state == "unfair"
    assert front.table.items[-1].claim is None
    assert front.cautions[0].what.startswith("b uses a matrix library")
    assert front.cautions[0].what.endswith("That was seen in last.")


def test_an_unfair_ratio_is_not_drawn(tmp_path):
    one = Side("one", 77.7, threads=1, declared={"threads": 1}, loss=lambda step: 9.0)
    html = render_html(audited(write_run(tmp_path, Side("two"), one)))
    assert "is unfair" in html
    drawn = ('id="threads"', 'class="track"', 'class="stack"', 'id="crossover"', 'id="roofline"')
    assert [part for part in drawn if part in html] == []


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"commit": "3fa91c2" + "0" * 33, "is_modified": False}, "Commit 3fa91c2 makes a step 2.000× as fast"),
        ({"commit": "3fa91c2" + "0" * 33, "is_modified": True}, "The edited working copy of commit 3fa91c2 makes"),
        (None, "The working copy makes"),
    ],
)
def test_a_commit_is_named_only_if_it_is_what_ran(tmp_path, own, said):
    copies = {"toy": own} if own else {}
    write_run(tmp_path, Side("new", 10), Side("old", 20, declared=BEFORE), noise=0, working_copies=copies)
    assert headline(tmp_path).startswith(said)


def test_other_batches_are_compared_for_the_same_items(tmp_path, fairstep):
    large = Side("large", 20, items=128, declared={"params": {"batch": 128}})
    write_run(tmp_path, Side("small", 10, items=32, ready={"defaults": {"batch": 32}}), large, noise=0, drift=0)
    front = front_of(tmp_path)
    ((_, said),) = front.cards
    assert "large uses `batch=128`, while small uses `batch=32`" in said.compared
    assert "6,400 tokens a second for large and 3,200 tokens a second for small" in said.times
    assert said.why[1].startswith(
        "For every 32 tokens, the backward pass takes 2.0 ms for large against 4.0 ms for small"
    )
    assert [bar.total for bar in front.chart.bars] == ["5.0 ms", "10 ms"]
    assert "Throughput" in fairstep("audit", tmp_path)[1]


def trained(name, step_ms, **metrics):
    return Side(name, step_ms, declared={"train_steps": 100, "params": {"kind": name}}, metrics=metrics)


@pytest.mark.parametrize(
    ("slow", "fast", "learned_less"),
    [
        ({"val_loss": 1.7}, {"val_loss": 4.8}, True),
        ({"val_loss": 4.8}, {"val_loss": 1.7}, False),
        ({"val_loss": 1.70}, {"val_loss": 1.71}, False),
        ({"val_loss": 1.7}, {"val_loss": None}, True),
        ({"top1_accuracy": 0.9}, {"top1_accuracy": 0.8}, True),
        ({"top1_accuracy": 0.8}, {"top1_accuracy": 0.9}, False),
        ({"mean_reward": -10.0}, {"mean_reward": -20.0}, True),
    ],
)
def test_an_arm_that_learned_less_is_not_recommended(tmp_path, slow, fast, learned_less):
    write_run(tmp_path, trained("slow", 20, **slow), trained("fast", 10, **fast))
    ((_, said),) = front_of(tmp_path).cards
    assert ("fast learned less" in said.headline) == learned_less
    assert said.advice.startswith("Do not choose fast" if learned_less else "To get this speed")


def test_nor_is_one_that_learned_less_than_a_third_arm(tmp_path):
    write_run(tmp_path, trained("a", 20, loss=3.0), trained("b", 15, loss=1.0), trained("c", 10, loss=3.0))
    ((_, said),) = front_of(tmp_path).cards
    assert "But c learned less: in one training of 100 steps its `loss` came to 3, against 1 for b." in said.headline
    assert said.advice.startswith("Do not choose c")


def faulting(name, step_ms, share):
    return Side(name, step_ms, lock=name * 64, usage={"page_faults": 10**6, "system_s": share * 50 * step_ms / 1e3})


@pytest.mark.parametrize(
    ("a", "b", "subject", "bearing"),
    [
        ((20, 0.12), (10, 0.15), "Each side spends about 12–15%", "That does not change the answer."),
        ((20, 0.2), (10, 0), "a spends about 20%", "That does not change the answer."),
        ((20, 0.4), (10, 0), "a spends about 40%", f"{MUCH}, but does not change which is faster."),
        ((11.5, 0.2), (10, 0), "a spends about 20%", f"{MUCH}."),
        ((11.5, 0), (10, 0.2), "b spends about 20%", "That does not change the answer."),
    ],
)
def test_like_warnings_are_one_and_say_whether_they_matter(tmp_path, a, b, subject, bearing):
    write_run(tmp_path, faulting("a", *a), faulting("b", *b), noise=0, drift=0)
    (caution,) = front_of(tmp_path).cautions
    assert caution.what.startswith(subject)
    assert caution.bearing == bearing


def test_the_settings_to_copy_have_the_variables_that_the_audit_recommends(tmp_path):
    results = audited(write_run(tmp_path, faulting("a", 10, 0.2), noise=0, drift=0))
    assert "export MALLOC_MMAP_MAX_=0 # Not set in this measurement" in visible(render_html(results))


def test_a_machine_is_called_by_its_hardware_and_by_its_name_only_to_tell_two_apart(tmp_path):
    xeon = HOST.model_copy(update={"cpu_model": "Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz"})
    for host, facts in (("laptop", xeon), ("one", HOST), ("two", HOST)):
        write_run(tmp_path, Side("a"), host=host, facts=facts)
    assert [m.title for m in audited(tmp_path).measurements] == [
        "a on 2-core Intel Xeon Gold 6338",
        "a on 2-core Made-up (one)",
        "a on 2-core Made-up (two)",
    ]


@given(st.floats(0.01, 100), st.floats(1.0001, 3))
def test_a_ratio_is_worded_in_its_own_direction(value, reach):
    shown = change(Estimate(value, value / reach, value * reach))
    number = float(re.match(r"[\d.]+", shown.value)[0])
    times = 1 + number / 100 if "%" in shown.value else number
    assert (1 / times if "slower" in shown.value else times) == pytest.approx(value, rel=0.06)


def test_a_source_and_a_command_are_worded_and_kept(tmp_path):
    before = Side("before", declared={"source": "git:main", "commit": "ab" * 20, "code": "1" * 64})
    own = {"mode": "native", "command": ["./train", "--name", "a b"], "code": "2" * 64}
    results = audited(write_run(tmp_path, before, Side("after"), Side("own", declared=own, ready={"parameters": 0})))
    text = visible(render_html(results))
    assert "“after” is the working copy, and “before” is main at abababa" in text
    assert "the trainer ./train --name 'a b' , while “before” uses main at abababa and Fairstep's own" in text
    assert " 0 weights" not in text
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
