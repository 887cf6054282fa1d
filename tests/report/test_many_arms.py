"""Answers about three arms or more, or several workloads, which must not lose what one pair's answer would say."""

import pytest
from answers import AT_A_COMMIT, BEFORE, CRASH
from made_up import Side, audited, replay, write_run
from reports import write_cases

from fairstep.records.model import Pairing
from fairstep.report.answers.front import Front
from fairstep.report.answers.wording import Wording
from fairstep.report.outputs.summary_md import summary_markdown
from fairstep.report.page import build_page

pytestmark = pytest.mark.long

MIDDLE = {"source": "git:mid", "commit": "c" * 40, "code": "2" * 64}


def front_of(folder):
    return Front(Wording(audited(folder)))


def answer(folder):
    ((_, said),) = front_of(folder).cards
    return said


def variant(name, step_ms, val_loss=None, **more):
    declared = {"params": {"method": name}} | ({"train_steps": 100} if val_loss else {})
    return Side(name, step_ms, declared=declared, metrics=val_loss and {"val_loss": val_loss}, **more)


def crashed(name, reason="ZeroDivisionError: division by zero"):
    return Side(name, status="failed", reason=reason, traceback=CRASH)


@pytest.mark.parametrize(
    ("after", "headline"),
    [(crashed("after"), "Commit 3fa91c2 crashed"), (Side("after", 16), "Commit 3fa91c2 makes a step 60.00% slower")],
)
def test_a_faster_third_commit_does_not_hide_what_the_change_does(tmp_path, after, headline):
    others = Side("before", 10, declared=BEFORE), Side("mid", 8, declared=MIDDLE)
    write_run(tmp_path, *others, after, noise=0, **AT_A_COMMIT)
    assert answer(tmp_path).headline.startswith(headline)


@pytest.mark.parametrize(
    ("last", "words"),
    [
        (Side("after", 30), "× slower than `main` at b7e02d4"),
        (crashed("after"), "That is in c. Of the 3 workloads, the change does not run in 1 and is faster in 2."),
    ],
)
def test_over_several_workloads_a_commits_worst_result_leads(tmp_path, last, words):
    before = Side("before", 10, declared=BEFORE)
    cases = [(name, {}, [before, Side("after", 8)]) for name in "ab"]
    write_cases(tmp_path, [*cases, ("c", {}, [before, last])])
    assert words in answer(tmp_path).headline


def test_a_third_arm_that_crashed_is_in_the_answer(tmp_path):
    write_run(tmp_path, Side("a", 20), Side("b", 10), crashed("c"))
    assert "c crashed." in answer(tmp_path).details


def test_two_errors_are_not_merged_into_one_that_neither_had(tmp_path):
    write_run(tmp_path, Side("a"), crashed("b", "ValueError: size 3 is odd"), crashed("c", "ValueError: size 7 is odd"))
    why = answer(tmp_path).why[1]
    assert "size 3 is odd" in why
    assert "size 7 is odd" in why


def test_a_tie_of_three_says_which_learned_less(tmp_path):
    write_run(tmp_path, variant("a", 10, 1), variant("b", 10, 1), variant("c", 10, 3))
    said = answer(tmp_path)
    assert "But c learned less" in said.headline
    assert said.advice.startswith("Prefer ")


def test_a_baseline_that_learned_less_is_not_recommended_either(tmp_path):
    write_run(tmp_path, variant("a", 10, 3), variant("b", 20, 3), variant("c", 30, 1))
    assert answer(tmp_path).advice.startswith("Do not choose a")


@pytest.mark.parametrize(
    ("slow", "fast"),
    [({"top1": 0.9}, {"top1": 0.2}), ({"loss": 1.0, "accuracy": 0.5}, {"loss": 2.0, "accuracy": 0.9})],
    ids=["no direction", "they disagree"],
)
def test_quality_that_cannot_be_judged_is_left_to_the_reader(tmp_path, slow, fast):
    steps = {"declared": {"train_steps": 100}}
    write_run(tmp_path, Side("a", 20, metrics=slow, **steps), Side("b", 10, metrics=fast, **steps))
    said = answer(tmp_path)
    assert "But b may have learned less" in said.headline
    assert "cannot tell which side learned more" in said.advice


def test_pairs_that_were_compared_apart_are_not_ranked_together(tmp_path):
    sides = [variant(name, ms) for name, ms in zip("abcef", (100, 80, 90, 40, 20), strict=True)]
    write_run(tmp_path, *sides, compare=[Pairing(baseline=x, candidate=y) for x, y in ("ab", "ac", "ef")], noise=0)
    said = answer(tmp_path)
    assert said.headline.startswith("b is the fastest of b, c and a:")
    assert "In a separate comparison: f trains 2.000× as fast as e" in said.paragraph


def test_the_advice_has_every_setting_that_gave_the_speed(tmp_path):
    half = {"dtype": "bf16"}
    sides = Side("a", 20), Side("b", 10, declared=half), Side("c", 5, declared=half | {"mode": "compile"})
    write_run(tmp_path, *sides, compare=[Pairing(baseline=x, candidate=y) for x, y in ("ab", "bc")])
    assert answer(tmp_path).advice == "To get this speed, use bf16 and `torch.compile`."


def test_an_arm_whose_interval_is_merely_wide_is_not_recommended(tmp_path):
    write_run(tmp_path, variant("a", 12), variant("b", 10), variant("wide", 11.5, noise=0.3), rounds=4)
    said = answer(tmp_path)
    assert said.headline.endswith("Fairstep cannot tell whether it is also faster than wide.")
    assert said.advice == "To get this speed, use `method=b`."


@pytest.mark.parametrize(
    ("fast", "is_other_work"),
    [({"fused": (6, 600)}, False), ({}, True)],
    ids=["replaced", "left out"],
)
def test_the_same_losses_by_other_operations_are_no_other_work(tmp_path, fast, is_other_work):
    slow = Side("slow", 20, replay=replay(lambda _: {"softmax": (6, 600)}))
    write_run(tmp_path, slow, variant("fast", 10, replay=replay(lambda _: fast)))
    said = answer(tmp_path)
    assert ("different work" in said.headline) == is_other_work
    assert ("same losses, by different tensor operations" in said.paragraph) != is_other_work


def test_a_cost_that_could_reorder_the_ranking_is_not_called_harmless(tmp_path):
    loading = {"data": 49, "forward": 7, "backward": 7, "optimizer": 7}
    write_run(tmp_path, variant("a", 100), variant("b", 50), variant("c", 70, parts_ms=loading))
    (caution,) = (caution for caution in front_of(tmp_path).cautions if "loading data" in caution.what)
    assert caution.may_matter


@pytest.mark.parametrize(
    ("sides", "advice"),
    [
        ([Side("a", 10), Side("a", 10)], "Speed is no reason to choose one value of `width`."),
        ([Side("a", 10), Side("a", 40, ready={"parameters": 9000})], "The model's size changes"),
        ([Side("a", 40), Side("a", 10)], "For the highest throughput, use `width=2`."),
    ],
)
def test_a_sweep_recommends_a_value_only_where_speed_can_choose_one(tmp_path, sides, advice):
    write_cases(tmp_path, [("toy", {"width": width}, [side]) for width, side in enumerate(sides, 1)])
    assert answer(tmp_path).advice.startswith(advice)


def test_a_credential_among_the_defaults_is_not_stored(tmp_path):
    run = write_run(tmp_path, Side("a", ready={"defaults": {"password": "hunter2hunter2", "batch": 2}}))
    assert [path for path in run.rglob("*.json*") if "hunter2" in path.read_text()] == []
    assert "`batch=2`" in front_of(tmp_path).trained[0]


def test_any_setting_is_code_in_markdown_and_mentions_nobody(tmp_path):
    write_run(tmp_path, Side("a", 20), Side("@someone"), params={"betas": [0.9, 0.99], "path": "~/x"})
    markdown = summary_markdown(build_page(audited(tmp_path)))
    assert "with `betas=[0.9, 0.99]` and `path=~/x`." in markdown
    assert "@someone" not in markdown
