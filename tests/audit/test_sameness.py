"""What the audit and the answer say of two arms' work and losses, from made-up evidence."""

import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import Side, audited, falling_loss, replay, write_run

from fairstep.report.outputs.html import render_html
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.outputs.summary_md import summary_markdown
from fairstep.report.page import build_page
from fairstep.stats.counts import counts_differ

pytestmark = pytest.mark.long

BUG, FAST = {"vars": {"BUG": "1"}}, {"params": {"fast": True}}
IDLE = {"parameters": {"trained": 1000, "moved": 100, "ungraded": 900, "idle": 900, "ungraded_names": ["0.weight"]}}


def other_loss(step):
    return 1.1 * falling_loss(step)


def judged(folder, one, other):
    write_run(folder, Side("a", **one), Side("b", **other))
    results = audited(folder)
    (row,) = json.loads(summary_json(results))["comparisons"]
    return row, {f.rule: f.judgement for f in results.findings if f.judgement.outcome != "pass"}


def headline(folder):
    return summary_markdown(build_page(audited(folder))).splitlines()[2]


@pytest.mark.parametrize(
    ("side", "losses"),
    [
        ({}, "same"),
        ({"declared": FAST}, "same"),
        ({"declared": FAST, "loss": other_loss}, "different"),
        ({"declared": FAST, "loss": lambda step: falling_loss(step) + 2e-5 * step}, "different"),
        ({"declared": FAST, "loss": lambda step: falling_loss(step) + (4e-7 if step else 0)}, "same"),
        ({"declared": FAST, "loss": lambda step: falling_loss(min(step, 30))}, "different"),
        ({"declared": BUG, "loss": other_loss}, "different"),
        ({"unseeded": True}, "unknown"),
        ({"declared": FAST, "unseeded": True}, "unknown"),
    ],
)
def test_a_comparison_says_whether_the_losses_agree(tmp_path, side, losses):
    assert judged(tmp_path, {}, side)[0]["losses"] == losses


def test_arms_that_differ_from_their_own_repeats_are_not_blamed(tmp_path):
    row, findings = judged(tmp_path, {"unseeded": True}, {"unseeded": True})
    assert row["verdict"] == "same"
    assert findings["loss-parity"].outcome == "unknown"


def test_a_check_that_went_without_the_arms_params_does_not_speak_for_it(tmp_path):
    _, findings = judged(tmp_path, {}, {"declared": FAST, "own_params": False})
    assert findings["same-start"].outcome == "unknown"


@pytest.mark.parametrize(("control", "verdict"), [({"loss": falling_loss}, "same"), ({}, "unfair")])
def test_params_do_not_excuse_what_a_variable_does(tmp_path, control, verdict):
    side = {"declared": FAST | BUG, "loss": other_loss, "control": control}
    assert judged(tmp_path, {}, side)[0]["verdict"] == verdict


@pytest.mark.parametrize(
    ("more", "outcome", "words"),
    [
        (lambda n: {"norm": (6, 600)}, "fail", ": a leaves out the operation `norm`"),
        (lambda n: {"norm": (6, 600)} if n >= 15 else {}, "fail", "from about step 91"),
        (lambda n: {"norm": (1, 100)} if n % 7 == 6 else {}, "fail", "`norm`"),
        (lambda n: {"add": (36, 3600)}, "fail", "6 calls of the operation `add` instead of 5"),
        (lambda n: {"add": (30, 1500)}, "fail", "250 elements in the operation `add` instead of 500"),
        (lambda n: {"norm": (1, 100)} if n == 7 else {}, "warn", "for a moment"),
        (lambda n: {"(single numbers)": (60, 120)}, "fail", "single numbers"),
        (lambda n: {"(random numbers)": (6, 600)}, "fail", "leaves out operations that draw random numbers"),
    ],
)
def test_other_operations_are_named_though_the_losses_agree(tmp_path, more, outcome, words):
    row, findings = judged(tmp_path, {"replay": replay()}, {"declared": BUG, "replay": replay(more)})
    assert row["losses"] == "same"
    assert findings["same-work"].outcome == outcome
    assert words in findings["same-work"].evidence


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (lambda n: {}, lambda n: {"(single numbers)": (6, 12)}),
        (lambda n: {}, lambda n: {"(random numbers)": (6, 60)}),
        (lambda n: {"norm": (1, 100)} if n % 5 == 1 else {}, lambda n: {"norm": (1, 100)} if n % 6 == 2 else {}),
    ],
    ids=["a running loss", "a few draws", "logging by the clock on both sides"],
)
def test_some_differences_in_the_counts_are_not_work(tmp_path, one, other):
    assert judged(tmp_path, {"replay": replay(one)}, {"declared": BUG, "replay": replay(other)})[1] == {}


@pytest.mark.parametrize(("in_their_place", "outcome"), [({"pow": (6, 600)}, "warn"), ({}, "fail")])
def test_another_library_explains_other_operations_but_not_missing_ones(tmp_path, in_their_place, outcome):
    side = {"declared": BUG, "lock": "b" * 64, "replay": replay(lambda n: {"norm": (6, 600)})}
    assert judged(tmp_path, {"replay": replay(lambda n: in_their_place)}, side)[1]["same-work"].outcome == outcome


@pytest.mark.parametrize(
    ("shifted_at", "more", "verdict"),
    [(1, {}, "same"), (None, {}, "unfair"), (100, {}, "unfair"), (1, {"norm": (6, 600)}, "unfair")],
    ids=["shifted", "not shifted", "shifted only later", "shifted, with other operations"],
)
def test_only_a_shifted_random_stream_excuses_other_losses(tmp_path, shifted_at, more, verdict):
    side = {"declared": BUG, "loss": other_loss, "replay": replay(lambda n: more, shifted_at, other_loss)}
    assert judged(tmp_path, {"replay": replay()}, side)[0]["verdict"] == verdict


@pytest.mark.parametrize(
    ("kept", "verdict"),
    [({}, "same"), ({"randn": 9500}, "same"), ({"randn": 500}, "unfair"), ({"normal_": 10}, "unfair")],
    ids=["the same tensors", "examples of other lengths", "fewer examples", "other initial weights"],
)
def test_other_draws_while_building_are_a_shift_only_if_they_leave_the_same_behind(tmp_path, kept, verdict):
    shifted = replay(shifted_at=1, loss=other_loss)
    build = replace(shifted.build, kept=shifted.build.kept | kept, drawn={"torch": 2})
    side = {"declared": BUG, "loss": other_loss, "replay": shifted.model_copy(update={"build": build})}
    assert judged(tmp_path, {"replay": replay()}, side)[0]["verdict"] == verdict
    assert ("But their losses differ, perhaps only because they draw" in headline(tmp_path)) == (verdict == "same")


def test_denormals_that_come_late_to_both_are_held_against_neither(tmp_path):
    assert judged(tmp_path, {}, {"seen_late": {"denormal_share": 0.2}})[0]["verdict"] == "same"


def test_what_both_sides_do_alike_favours_neither(tmp_path):
    row, findings = judged(tmp_path, {"seen": IDLE, "threads": 4}, {"seen": IDLE, "threads": 4})
    assert row["verdict"] == "same"
    assert {rule: said.gains for rule, said in findings.items()} == {"too-many-threads": "neither side"}


def test_too_many_threads_on_both_sides_still_cripple_a_cpu_against_a_gpu(tmp_path):
    assert judged(tmp_path, {"threads": 4}, {"threads": 4, "declared": {"device": "cuda"}})[0]["verdict"] == "unfair"


def test_a_broken_step_fails_though_both_sides_have_it(tmp_path):
    still = {"seen": {"parameters": IDLE["parameters"] | {"moved": 0}}}
    assert judged(tmp_path, still, still)[0]["verdict"] == "unfair"


def test_a_trend_is_no_fault_where_the_work_grows_on_both_sides(tmp_path):
    growing = {"trend": 0.3, "seen_late": {"product_flops": [9e8] * 3}}
    assert judged(tmp_path, growing, growing)[1]["steady-state"].outcome == "warn"


def test_a_rare_loss_that_is_not_finite_only_warns(tmp_path):
    rare = {"loss": lambda step: None if step == 17 else falling_loss(step)}
    row, findings = judged(tmp_path, rare, rare)
    assert row["losses"] == "same"
    assert {rule: said.outcome for rule, said in findings.items()} == {"finite-loss": "warn"}


def looked_at(items, rows, read, flops, sha="f", shapes=None):
    same = {"shapes": f"{rows}×8", "elements": 1000, "sha256": "f", "signature": 1}
    origin = {"weights": same, "batches": [same | {"sha256": sha}], "optimizer": {"class": "SGD"}}
    seen = {"items": [items] * 3, "rows": [rows] * 3, "rows_read": [read] * 3, "product_flops": [flops] * 3}
    return {"items": items, "seen": seen | {"shapes": [shapes or f"{rows}×8"] * 3, "origin": origin}}


@pytest.mark.parametrize(
    ("one", "other", "is_fair"),
    [
        (looked_at(32, 32, 32, 1e8), looked_at(128, 128, 128, 4e8, "g"), True),
        (looked_at(32, 32, 32, 1e8), looked_at(32, 32, 32, 5e7), True),
        (looked_at(140, 32, 32, 1e8), looked_at(256, 32, 32, 1e8, "g"), True),
        (looked_at(140, 32, 32, 1e8), looked_at(256, 32, 32, 1e8), False),
        (looked_at(32, 32, 32, 1e8), looked_at(128, 128, 32, 1e8, "g"), False),
        (looked_at(32, 32, 32, 1e8), looked_at(128, 128, 64, 2e8, "g"), False),
        (looked_at(32, 32, 32, 1e8), looked_at(32, 16, 16, 5e7, "g"), False),
        (looked_at(32, 32, 32, 1e8), looked_at(128, 128, 128, 1e8, "g"), False),
        (looked_at(256, 32, 32, 1e8), looked_at(512, 32, 32, 1e8, "g", "32×16"), False),
        (looked_at(256, 32, 32, 1e8), looked_at(512, 32, 32, 1e8, "g", "32×8, 32×8"), False),
        (looked_at(140, 32, 32, 1e8), looked_at(256, 32, 32, 1e8, "g", "32×8, 32×8"), True),
        (looked_at(32, 32, 32, 1e8), looked_at(128, 128, 128, 1e8, "g", "128×2"), True),
    ],
    ids=[
        "a larger batch",
        "fewer FLOPs",
        "packing",
        "padding",
        "a part of 4",
        "2 parts of 4",
        "a stale count",
        "a part of 4, after normalising all",
        "a context that the model cuts",
        "the last micro-batch alone",
        "packing, with positions",
        "more and smaller images",
    ],
)
def test_params_do_not_excuse_counting_more_items_for_the_same_flops(tmp_path, one, other, is_fair):
    assert (judged(tmp_path, one, other | {"declared": FAST})[0]["verdict"] != "unfair") == is_fair


def test_the_answers_sentence_names_declared_work(tmp_path):
    counts = IDLE["parameters"] | {"learning": 100, "last_layers": 1}
    seen = {"parameters": counts, "product_flops": [2e8] * 3}
    judged(tmp_path, {}, {"declared": FAST, "step_ms": 4, "seen": seen, "loss": other_loss})
    assert headline(tmp_path).endswith(
        "But they do different work: b trains only its last layer (100 weights instead of 1,000), "
        "and the training losses differ.**"
    )
    assert "Also, b does 0.4 times as much arithmetic for each item." in render_html(audited(tmp_path))


def test_the_answers_sentence_sets_an_operation_as_code(tmp_path):
    clipping = {"replay": replay(lambda n: {"norm": (6, 600)})}
    judged(tmp_path, clipping, {"declared": FAST, "step_ms": 4, "replay": replay()})
    sentence = render_html(audited(tmp_path)).partition('<p class="headline">')[2].partition("</p>")[0]
    assert "b leaves out the operation <code>norm</code>" in sentence


def test_the_answers_sentence_says_how_little_of_a_command_was_checked(tmp_path, fairstep):
    row, _ = judged(tmp_path, {}, {"declared": {"command": ["./train"], "mode": "native"}, "step_ms": 4, "seen": None})
    assert row["unwatched"] == ["laptop/b"]
    assert "little was checked: Fairstep could not see inside b" in headline(tmp_path)
    assert "), little checked" in fairstep("audit", tmp_path)[1]


@pytest.mark.parametrize("stretches", [4, 8, 20, 100])
def test_counts_that_only_follow_the_data_seldom_differ(stretches):
    draw = np.random.default_rng(stretches)
    pairs = [draw.poisson(mean, (2, stretches)).astype(float) for mean in (0.1, 1, 30, 5000) for _ in range(250)]
    assert sum(counts_differ(*pair, exact=0) for pair in pairs) <= 10


@pytest.mark.parametrize("start", [0, 10])
def test_half_of_a_noisy_count_is_seen_to_be_missing(start):
    draw = np.random.default_rng(start)
    means = np.full((2, 20), 500.0)
    means[1, start:] /= 2
    assert all(counts_differ(*draw.poisson(means).astype(float), exact=0) for _ in range(100))


@pytest.mark.parametrize(("late_items", "outcome"), [(120, "pass"), (140, "warn")])
def test_ragged_batches_of_one_shape_but_other_flops_are_never_unfair(tmp_path, late_items, outcome):
    def side(name, items, flops):
        early = {"shapes": ["16×8", "16×12", "16×11"], "items": [90, 130, 100], "product_flops": [3e6, 4e6, 3.2e6]}
        late = {"shapes": ["16×13", f"16×{len(name)}", "16×9"], "items": [items, 50, 80]}
        return Side(name, seen=early, seen_late=late | {"product_flops": [flops, 2e6, 2.5e6]})

    results = audited(write_run(tmp_path, side("plain", 140, 4.4e6), side("second", late_items, 3.8e6)))
    assert [finding.judgement.outcome for finding in results.findings if finding.rule == "same-work"] == [outcome]
