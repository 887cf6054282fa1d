"""False speedups, ordinary training code and commits, each measured by real workers."""

import json

import pytest
from cases.judging import OF_THE_MOMENT, measure, objections
from faults.planting import measured
from workflows import git

from fairstep.report.outputs.summary_json import summary_json

pytestmark = pytest.mark.real
PLAIN = {"name": "plain", "threads": 1}
BUG = {"vars": {"BUG": "1"}}
OF_THE_HOST = OF_THE_MOMENT | {"repeatable-times", "page-faults", "independent-trials", "data-share"}


class Outcome:
    def __init__(self, results):
        self.results = results
        self.rows = {row["candidate"].removeprefix("laptop/"): row for row in self.summary["comparisons"]}

    @property
    def summary(self):
        return json.loads(summary_json(self.results))

    def objections(self, arm):
        return objections(next(c for c in self.results.claims if c.comparison.candidate.arm.name == arm))

    def said(self, rule, arm):
        (found,) = (f for f in self.summary["findings"] if (f["rule"], f["arm"]) == (rule, arm))
        return found

    def changes(self, arm):
        return " ".join(change["text"] for change in self.rows[arm]["changes"])

    def complaints(self):
        """A single stalled step can add one, so a test that wants none needs an idle machine."""
        raised = (f for f in self.results.findings if f.judgement.outcome in ("warn", "fail"))
        return {f.rule: f.judgement for f in raised if f.rule not in OF_THE_HOST}


@pytest.fixture
def against_plain(tmp_path, containers, probes):
    def compare(function, **arms):
        others = [PLAIN | {"name": name} | arm for name, arm in arms.items()]
        return Outcome(measure(tmp_path, f"wrong_answers.py:{function}", [PLAIN, *others], probes, budget_s=1))

    return compare


@pytest.mark.one_core
def test_an_arm_is_audited_with_its_own_params(against_plain):
    found = against_plain("cut_by_params", cut={"params": {"fast": True}}, still={"params": {"rate": 0}})
    assert found.rows["cut"]["losses"] == "different"
    assert not found.objections("cut")
    assert "cut trains only its last layer (5,130 weights instead of 399,370)" in found.changes("cut")
    assert found.rows["still"]["verdict"] == "unfair"
    assert "weights-train" in found.objections("still")
    of_others = [f for f in found.summary["findings"] if f["arm"] in ("cut", "still")]
    assert not [f for f in of_others if "updated 399,370 of its weights" in f["evidence"]]
    # `cut` does start from the same weights and optimizer. `still` has another rate.
    assert [(f["rule"], f["arm"]) for f in of_others if "identical" in f["evidence"]] == [("same-start", "cut")]


@pytest.mark.one_core
def test_other_training_by_params_is_a_fair_question_and_is_named(against_plain):
    found = against_plain("fine_tuning", lora={"params": {"rank": 4}}, sgd={"params": {"optimizer": "SGD"}})
    assert not found.objections("lora") | found.objections("sgd")
    assert "3,112 weights instead of 68,362" in found.changes("lora")
    assert "updated 3,112 of its weights" in found.said("weights-train", "lora")["evidence"]
    assert "is SGD instead of AdamW" in found.changes("sgd")
    assert [row["losses"] for row in found.rows.values()] == ["different"] * 2
    assert not [f for f in found.summary["findings"] if f["arm"] != "plain" and "are identical" in f["evidence"]]


@pytest.mark.one_core
def test_rows_that_are_counted_and_never_used_win_nothing(against_plain):
    found = against_plain("dropped_by_params", more={"params": {"parts": 4}})
    assert "4 times as many items" in found.objections("more")["same-items"].evidence


@pytest.mark.one_core
def test_padding_that_one_side_counts_is_unfair(against_plain):
    found = against_plain("padding_counted", padded=BUG)
    assert found.objections("padded")["same-items"].gains == "laptop/padded"


@pytest.mark.one_core
def test_operations_that_one_side_leaves_out_are_named_though_the_losses_agree(against_plain):
    found = against_plain("clipping_skipped", skipped=BUG)
    assert found.rows["skipped"]["losses"] == "same"
    assert "linalg_vector_norm" in found.objections("skipped")["same-work"].evidence


@pytest.mark.parametrize(
    "function",
    [
        "idle_experts",
        *(
            pytest.param(one, marks=pytest.mark.slow)
            for one in ("wgan", "no_grad_backbone", "complex_weights", "lazy_modules", "plateau_schedule")
        ),
    ],
)
def test_ordinary_code_is_measured_without_a_complaint(against_plain, function):
    found = against_plain(function, second={})
    assert found.rows["second"]["losses"] == "same"
    assert found.complaints() == {}


def test_the_tensors_of_a_dataclass_are_checked(against_plain):
    found = against_plain("dataclass_batches", second={})
    assert [found.said(rule, "second")["outcome"] for rule in ("real-inputs", "same-start")] == ["pass", "pass"]
    assert found.complaints() == {}


@pytest.mark.one_core
@pytest.mark.slow
def test_a_list_of_optimizers_trains_and_an_emulated_one_only_warns(against_plain):
    # Whatever this CPU has, these arms may use no bf16.
    arm = {"vars": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}
    found = against_plain("muon_and_adamw", one=arm, second=arm)
    assert not found.objections("second").keys() - {"blas-kernel"}
    assert "updated 1,386 of its weights" in found.said("weights-train", "second")["evidence"]
    assert found.said("native-dtype", "second")["outcome"] == "warn"


@pytest.mark.one_core
def test_a_loader_that_restarts_its_worker_only_shifts_the_random_stream(against_plain):
    found = against_plain("loader_workers", restarted={"vars": {"RESTART": "1"}})
    assert found.said("same-work", "restarted")["outcome"] == "pass"
    assert not found.objections("restarted")


@pytest.mark.one_core
def test_a_workload_that_cannot_be_watched_is_still_timed(against_plain):
    found = against_plain("shy", second={})
    assert [found.said(rule, "second")["outcome"] for rule in ("weights-train", "same-work")] == ["unknown"] * 2
    assert not found.objections("second")


SOUND = """\
import torch
from fairstep import Workload

def build():
    loss = lambda model, x: model(x).square().mean()
    sgd = lambda model: torch.optim.SGD(model.parameters())
    return Workload(torch.nn.Linear(256, 256), [torch.randn(128, 256)], loss, sgd, 128)
"""
COMMITS = {
    "out_of_memory": (SOUND, SOUND.replace("    loss =", "    torch.empty(2**45)\n    loss =")),
    "one_row": (SOUND, SOUND.replace("model(x)", "model(x[:1])")),
    "mends_a_crash": (SOUND.replace("model(x)", "model(x.T)"), SOUND),
    "mends_its_syntax": (SOUND.replace("build():", "build()"), SOUND),
}


@pytest.mark.parametrize(
    ("commit", "status", "outcome", "words"),
    [
        ("out_of_memory", 1, "broken", "ran out of memory"),
        ("one_row", 1, "changed", "times as much arithmetic for each item"),
        ("mends_a_crash", 0, "pass", "nothing to compare with"),
        ("mends_its_syntax", 0, "pass", "nothing to compare with"),
    ],
)
@pytest.mark.one_core
def test_the_gate_judges_a_real_commit(tmp_path, containers, probes, fairstep, commit, status, outcome, words):
    before, after = COMMITS[commit]
    (tmp_path / "model.py").write_text(before)
    for command in ("init -qb main", "add .", "commit -qm first"):
        git(tmp_path, *command.split())
    (tmp_path / "model.py").write_text(after)
    arms = [{"name": "before", "source": "git:main"}, {"name": "after"}]
    suite = {
        "budget": 1,
        "workloads": [{"name": "mine", "file": "model.py"}],
        "arms": [{"env": "cpu-openblas", "threads": 1} | arm for arm in arms],
        "waivers": [{"rule": rule, "reason": "A test machine is shared."} for rule in sorted(OF_THE_MOMENT)],
    }
    measured(tmp_path, suite, probes=probes)
    found, printed, _ = fairstep("audit", tmp_path, "--fail-on=slower", "--fail-on=changed")
    assert printed.splitlines()[-1].startswith(f"Gate: {outcome} (exit {status}).")
    assert words in printed.splitlines()[-1]
    assert found == status
