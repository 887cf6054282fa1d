"""Findings are read by people who have never seen Fairstep, and the report puts a name in place of their "It"."""

import ast
import re

import pytest
from conftest import ROOT
from faults.recorded import RECORDINGS
from made_up import Side, audited, falling_loss, probe, write_run

from fairstep.audit.gate import gate_of
from fairstep.audit.registry import all_rules, find_rule

PRIVATE = re.compile(
    r"\b(arm|case|trial|round|turn|block|parent|twin|attempt|probe|parity|replay|inspection|telemetry|census|host"
    r"|withheld|unsound|mend|learnt|suite(?! file))s?\b",
    re.IGNORECASE,
)
SCOPES = {rule.name: rule.scope for rule in all_rules()}
RULE_ID = re.compile("|".join(name for name in SCOPES if "-" in name))
NOT_FINDINGS = ("reference.py", "registry.py")
FAULTY = {
    "nothing": {},
    "no evidence": {"probe": None, "seen": None},
    "a crash": {"status": "failed"},
    "no memory": {"status": "skipped", "traceback": "MemoryError"},
    "a native trainer": {"declared": {"mode": "native"}, "seen": None},
    "other losses": {"loss": lambda step: 2 * falling_loss(step)},
    "other parameters": {"declared": {"params": {"width": 1}}, "seen": {"product_flops": [4e6] * 3}},
    "no seed": {"unseeded": True},
    "NaN": {"loss": lambda step: None},
    "one thread of BLAS": {"probe": probe(gflops=101, working=1)},
    "many threads": {"threads": 4},
    "few threads": {"threads": 1, "lock": "b" * 64, "declared": {"threads": 1}},
    "a trend": {"trend": 0.3},
    "stalls": {"stall_every": 50},
    "no lock": {"lock": None, "runtime": "native"},
    "page faults": {"usage": {"page_faults": 10**5, "system_s": 0.2}},
    "another precision": {"seen": {"dtypes": {"bf16": 1}}},
}


def private_words(text):
    return [match[0] for match in PRIVATE.finditer(re.sub(r"`[^`]*`", "", text))]


def sentences(path):
    """The strings of a module that hold several words, but for docstrings."""
    tree = ast.parse(path.read_text())
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_string and " " in node.value and id(node) not in docstrings:
            yield node.value


def check_findings(results):
    for finding in results.findings:
        said = finding.judgement
        opens_with_it = said.evidence.startswith(("It ", "Its "))
        text = f"{said.evidence} {said.remedy}"
        assert private_words(text) == [], text
        assert not RULE_ID.search(text), text
        assert not [m for m in results.measurements if m.label in text], text
        if finding.against is None:
            assert opens_with_it == (SCOPES[finding.rule] == "arm"), text
        elif not opens_with_it:
            assert finding.measurement.title in said.evidence, text
            assert finding.against.title in said.evidence, text
    reason = gate_of(results, ["slower", "changed"]).reason
    assert private_words(reason) == [], reason
    assert not RULE_ID.search(reason), reason


def test_no_sentence_of_the_audit_has_a_private_word():
    paths = [path for path in (ROOT / "src/fairstep/audit").rglob("*.py") if path.name not in NOT_FINDINGS]
    assert [(path.name, text) for path in paths for text in sentences(path) if private_words(text)] == []


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
def test_a_topic_is_a_few_plain_words(rule):
    assert 3 <= len(rule.topic.split()) <= 9
    assert private_words(rule.topic) == []


@pytest.mark.parametrize("fault", FAULTY.values(), ids=FAULTY)
@pytest.mark.parametrize("place", [0, 1], ids=["baseline", "candidate"])
def test_a_finding_says_whom_it_is_about(tmp_path, fault, place):
    sides = [Side("plain")]
    sides.insert(place, Side("odd", **fault))
    check_findings(audited(write_run(tmp_path, *sides)))


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda recording: recording.label)
def test_so_does_one_of_recorded_evidence(tmp_path, recording):
    check_findings(recording.audit(tmp_path))


def test_a_cost_that_both_sides_share_keeps_its_size_and_its_variables(tmp_path):
    results = audited(write_run(tmp_path, Side("a", **FAULTY["page faults"]), Side("b", **FAULTY["page faults"])))
    said = next(finding.judgement for finding in results.findings if finding.rule == "page-faults")
    assert said.gains == "neither side"
    assert said.evidence.startswith(f"It spends about {said.cost:.0%} of each step")
    assert list(said.variables) == ["MALLOC_MMAP_MAX_", "MALLOC_TRIM_THRESHOLD_"]


@pytest.mark.parametrize(
    ("side", "gains"),
    [
        ({"seen": {"product_flops": [4e6] * 3}}, "laptop/b"),
        ({"seen": {"product_flops": [4e10] * 3}}, "laptop/a"),
        (FAULTY["other losses"], "either side"),
    ],
)
def test_declared_work_favours_only_a_side_that_was_seen_to_do_less(tmp_path, side, gains):
    results = audited(write_run(tmp_path, Side("a"), Side("b", declared={"params": {"width": 1}}, **side)))
    assert [finding.judgement.gains for finding in results.findings if finding.rule == "declared-work"] == [gains]


@pytest.mark.parametrize(
    ("reason", "traceback", "evidence"),
    [
        (
            "ZeroDivisionError: division by zero",
            'File "./my_model.py", line 12, in loss',
            "It crashed at my_model.py:12 with ZeroDivisionError: division by zero.",
        ),
        ("AssertionError: ", None, "It crashed with AssertionError."),
        ("The worker gave no answer in 600 s.", None, "It timed out after 600 s without an answer."),
        ("The process exited with status 3.", None, "It crashed with this error: The process exited with status 3."),
    ],
)
def test_a_crash_says_where_and_why(tmp_path, reason, traceback, evidence):
    (measurement,) = audited(write_run(tmp_path, Side("a", status="failed"))).measurements
    measurement.record = measurement.record.model_copy(update={"reason": reason, "traceback": traceback})
    assert find_rule("completed").check(measurement).evidence == evidence
