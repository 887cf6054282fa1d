import json

import pytest
from conftest import ROOT
from made_up import HOST, Side, audited, falling_loss, probe, write_run

from fairstep.audit.registry import all_rules


def judged(folder):
    """The verdicts, and every finding that is not a pass."""
    results = audited(folder)
    findings = {(f.rule, f.judgement.outcome) for f in results.findings if f.judgement.outcome != "pass"}
    return [claim.verdict for claim in results.claims], findings


def test_a_clean_run_has_no_complaint(tmp_path):
    write_run(tmp_path, Side("a"), Side("b"))
    assert judged(tmp_path) == (["same"], set())


@pytest.mark.parametrize(
    ("side", "rule", "outcome"),
    [
        (Side("b", loss=lambda step: falling_loss(step) * 1.001), "loss-parity", "fail"),
        (Side("b", loss=lambda step: falling_loss(step * 1.1)), "loss-parity", "fail"),
        (Side("b", loss=lambda step: falling_loss(step) + 1e-6 * 1.6**step), None, None),
        (Side("b", loss=lambda step: None if step > 30 else falling_loss(step)), "finite-loss", "fail"),
        (Side("b", probe=probe(gflops=101, working=1)), "blas-scaling", "fail"),
        (Side("b", probe=probe("reference BLAS (netlib)", 100, 1, threads=1)), "blas-scaling", "fail"),
        (Side("b", probe=probe(gflops=105)), "blas-scaling", "warn"),
        (Side("b", probe=probe(gflops=124)), None, None),
        (Side("b", probe=probe(gflops=100, working=1, threads=1)), "blas-scaling", "unknown"),
        (Side("b", probe=None), "blas-scaling", "unknown"),
        (Side("b", threads=4), "too-many-threads", "fail"),
        (Side("b", threads=4, lock="b" * 64, declared={"threads": 4}), "too-many-threads", "fail"),
        (Side("b", threads=4, declared={"threads": 4}), "too-many-threads", "warn"),
        (Side("b", threads=1, declared={"threads": 1}), None, None),
        (Side("b", threads=1, lock="b" * 64, declared={"threads": 1}), "too-few-threads", "fail"),
        (Side("b", trend=0.3), "steady-state", "fail"),
        (Side("b", trend=-0.3), "steady-state", "fail"),
        (Side("b", trend=0.1), "steady-state", "warn"),
        (Side("b", stall_every=25), None, None),
        (Side("b", stall_every=50), "rare-stalls", "warn"),
        (Side("b", lock=None, runtime="native"), "pinned-environment", "warn"),
        (Side("b", runtime="native", fallback="No user namespaces"), "pinned-environment", "warn"),
    ],
)
def test_a_fault_of_one_arm_is_named_and_only_a_failure_is_unfair(tmp_path, side, rule, outcome):
    write_run(tmp_path, Side("a"), side)
    (verdict,), findings = judged(tmp_path)
    assert findings == ({(rule, outcome)} if rule else set())
    assert (verdict == "unfair") == (outcome == "fail")


def test_a_fault_spoils_only_the_comparisons_that_it_touches(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", loss=lambda step: 1.0), Side("c", trend=1), Side("d"))
    assert judged(tmp_path)[0] == ["unfair", "unfair", "same"]


def test_a_crippled_baseline_is_unfair_too(tmp_path):
    write_run(tmp_path, Side("a", 80, probe=probe(gflops=99, working=1)), Side("b"))
    assert judged(tmp_path)[0] == ["unfair"]


def test_a_wandering_host_warns_about_absolute_times(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", 5), drift=0.6)
    assert judged(tmp_path) == (["faster"], {("repeatable-times", "warn")})


def test_a_quota_limits_threads(tmp_path):
    write_run(tmp_path, Side("a"), facts=HOST.model_copy(update={"cpu_quota": 0.5}))
    assert judged(tmp_path)[1] == {("too-many-threads", "fail")}


@pytest.mark.parametrize(
    ("others", "outcome"),
    [
        (lambda i: [0.5, 0, 0, 0], "fail"),
        (lambda i: [0, 0, 1, 0], "fail"),
        (lambda i: [0.5 * (i < 4), 0, 0, 0], "fail"),
        (lambda i: [0, 0, 0.2, 0], "warn"),
        (lambda i: [0.03, 0, 0.02, 0], None),
        (None, "unknown"),
    ],
    ids=["on our core", "on its sibling", "in a burst", "a little", "hardly", "no telemetry"],
)
def test_a_busy_host(tmp_path, others, outcome):
    write_run(tmp_path, Side("a"), Side("b"), others=others)
    assert judged(tmp_path)[1] == ({("busy-host", outcome)} if outcome else set())
    evidence = next(f.judgement.evidence for f in audited(tmp_path).findings if f.rule == "busy-host")
    assert ("'hog'" in evidence) == (outcome in ("fail", "warn"))


def test_a_busy_sibling_fails_on_a_large_host_too(tmp_path):
    large = HOST.model_copy(update={"physical_cores": 64})
    write_run(tmp_path, Side("a"), Side("b"), facts=large, others=lambda i: [0, 0, 1, 0])
    assert judged(tmp_path) == (["unfair"], {("busy-host", "fail")})


def test_exit_codes_for_scripts(tmp_path, fairstep):
    slower = write_run(tmp_path / "slower", Side("a"), Side("b", 12))
    crashed = write_run(tmp_path / "crashed", Side("a"), Side("b", status="failed"))
    assert fairstep("audit", slower)[0] == 0
    assert fairstep("audit", slower, "--fail-on", "slower")[0] == 1
    status, printed, _ = fairstep("audit", crashed, "--json")
    assert status == 1
    assert [m["status"] for m in json.loads(printed)["measurements"]] == ["ok", "failed"]
    assert fairstep("audit", tmp_path / "nowhere")[0] == 2


def test_every_rule_is_in_the_manual():
    manual = (ROOT / "docs/audit.md").read_text()
    assert [rule.name for rule in all_rules() if f"`{rule.name}`" not in manual] == []
