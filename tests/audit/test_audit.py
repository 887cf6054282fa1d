import json
import re
from dataclasses import replace
from urllib.parse import unquote

import pytest
from conftest import ROOT
from made_up import HOST, Side, audited, falling_loss, probe, write_run

from fairstep.audit.reference import reference
from fairstep.report.outputs.html import render_html


def judged(folder):
    """The verdicts, and every finding that is not a pass."""
    results = audited(folder)
    findings = {(f.rule, f.judgement.outcome) for f in results.findings if f.judgement.outcome != "pass"}
    return [claim.verdict for claim in results.claims], findings


def test_a_clean_run_has_no_complaint(tmp_path):
    write_run(tmp_path, Side("a"), Side("b"))
    verdicts, faults = judged(tmp_path)
    assert verdicts == ["same"]
    assert faults == set()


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
    several = len(audited(tmp_path).claims[0].comparison.differs) > 1
    assert findings == ({(rule, outcome)} if rule else set()) | ({("one-difference", "warn")} if several else set())
    assert (verdict == "unfair") == (outcome == "fail")


@pytest.mark.parametrize(("timed_steps", "trend"), [({4: 2}, 0.6), ({1: 300}, 0.2)], ids=["one short", "one long"])
def test_processes_of_unequal_length_do_not_hide_a_leak(tmp_path, timed_steps, trend):
    write_run(tmp_path, Side("a", timed_steps=timed_steps), Side("b", trend=trend, timed_steps=timed_steps), rounds=4)
    assert ("steady-state", "fail") in judged(tmp_path)[1]


def test_processes_that_never_settle_do_not_pass_for_lack_of_a_trend(tmp_path):
    long = dict.fromkeys(range(5), 600)
    write_run(tmp_path, Side("a", timed_steps=long), Side("b", timed_steps=long, slow_end=50), rounds=4)
    findings = audited(tmp_path).findings
    assert [one.judgement.outcome for one in findings if one.rule == "steady-state"] == ["pass", "unknown"]


def test_a_fault_spoils_only_the_comparisons_that_it_touches(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", loss=lambda step: 1.0), Side("c", trend=1), Side("d"))
    assert judged(tmp_path)[0] == ["unfair", "unfair", "same"]


def test_a_crippled_baseline_is_unfair_too(tmp_path):
    write_run(tmp_path, Side("a", 80, probe=probe(gflops=99, working=1)), Side("b"))
    assert judged(tmp_path)[0] == ["unfair"]


def test_a_wandering_host_warns_about_absolute_times(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", 5), drift=0.6)
    verdicts, faults = judged(tmp_path)
    assert verdicts == ["faster"]
    assert faults == {("repeatable-times", "warn")}


def test_a_quota_limits_threads(tmp_path):
    write_run(tmp_path, Side("a"), facts=HOST.model_copy(update={"cpu_quota": 0.5}))
    assert judged(tmp_path)[1] == {("too-many-threads", "fail")}


@pytest.mark.parametrize(
    ("others", "outcome"),
    [
        (lambda i: [0.5, 0, 0, 0], "fail"),
        (lambda i: [0, 0, 1, 0], "fail"),
        (lambda i: [0.5 if i < 4 else 0, 0, 0, 0], "fail"),
        (lambda i: [0, 0, 0.2, 0], "warn"),
        (lambda i: [0.03, 0, 0.02, 0], None),
    ],
    ids=["on our core", "on its sibling", "in a burst", "a little", "hardly"],
)
def test_a_busy_host(tmp_path, others, outcome):
    write_run(tmp_path, Side("a"), Side("b"), others=others)
    assert judged(tmp_path)[1] == ({("busy-host", outcome)} if outcome else set())
    evidence = next(f.judgement.evidence for f in audited(tmp_path).findings if f.rule == "busy-host")
    assert ("'hog'" in evidence) == (outcome in ("fail", "warn"))


def test_a_busy_sibling_fails_on_a_large_host_too(tmp_path):
    large = HOST.model_copy(update={"physical_cores": 64})
    write_run(tmp_path, Side("a"), Side("b"), facts=large, others=lambda i: [0, 0, 1, 0])
    verdicts, faults = judged(tmp_path)
    assert verdicts == ["inconclusive"]
    assert faults == {("busy-host", "fail")}


def test_exit_codes_for_scripts(tmp_path, fairstep):
    slower = write_run(tmp_path / "slower", Side("a"), Side("b", 12))
    crashed = write_run(tmp_path / "crashed", Side("a"), Side("b", status="failed"))
    assert fairstep("audit", slower)[0] == 0
    assert fairstep("audit", slower, "--fail-on", "slower")[0] == 1
    status, printed, _ = fairstep("audit", crashed, "--json")
    assert status == 1
    assert [m["status"] for m in json.loads(printed)["measurements"]] == ["ok", "failed"]
    assert fairstep("audit", tmp_path / "nowhere")[0] == 2


def test_the_manuals_page_of_rules_is_that_of_their_docstrings(fairstep):
    assert (ROOT / "docs/rules.md").read_text() == reference()
    status, printed, _ = fairstep("audit", "--explain", "Busy_Host")
    assert status == 0
    assert printed.splitlines()[0] == "Other programs did not slow the steps that count."
    status, _, message = fairstep("audit", "--explain", "busy")
    assert status == 2
    assert "Did you mean 'busy-host'" in message
    assert fairstep("audit")[0] == 2


def test_missing_evidence_is_unknown_and_never_a_pass(tmp_path):
    write_run(tmp_path, Side("a"), Side("b", probe=None, seen=None), others=None)
    of_b = [f for f in audited(tmp_path).findings if f.measurement is None or f.measurement.arm.name == "b"]
    from_steps_alone = {"completed", "finite-loss", "loss-parity", "late-losses", "steady-state", "rare-stalls"}
    from_steps_alone |= {"repeatable-times", "too-many-threads", "too-few-threads", "independent-trials", "page-faults"}
    from_steps_alone |= {"data-share", "one-difference", "pinned-environment", "intact-logs", "complete-logs"}
    from_steps_alone |= {"same-items"}
    assert {f.rule for f in of_b if f.judgement.outcome != "unknown"} == from_steps_alone
    assert len(of_b) > len(from_steps_alone) + 15


@pytest.mark.parametrize(
    ("sides", "rules"),
    [
        ([{}, {"seen_late": {"dtypes": {"bf16": 1}}}], {"declared-precision": "warn", "same-precision": "fail"}),
        ([{"seen": {"dtypes": {"bf16": 1}}}] * 2, {"declared-precision": "warn"}),
        ([{}, {"declared": {"dtype": "bf16"}}], {}),
        ([{}, {"declared": {"dtype": "tf32"}, "seen": {"shortcuts": ["tf32"]}}], {}),
        ([{}, {"declared": {"dtype": "bf16"}, "seen": {"dtypes": {"fp32": 1}}}], {"declared-precision": "fail"}),
        ([{}, {"seen_late": {"product_flops": [4e8] * 3}}], {"same-work": "fail"}),
        ([{}, {"seen_late": {"product_flops": [4e8], "shapes": ["32×8"]}}], {"same-work": "warn"}),
        ([{}, {"seen": {"product_flops": [5e8, 9e8, 5e8]}}], {"same-work": "fail"}),
        ([{}, {"seen": {"switched_off": ["mkldnn"]}}], {"blas-kernel": "fail"}),
        ([{}, {"loss": lambda step: falling_loss(min(step, 30 + step / 4))}], {"late-losses": "fail"}),
        (
            [{"seen": {"product_flops": [4e8, 5e8, 4e8]}, "seen_late": {"product_flops": [n] * 3}} for n in (4e8, 5e8)],
            {},
        ),
        ([{}, {"seen_late": {"product_flops": [1e8], "shapes": ["3×8"]}}], {}),
        ([{}, {"seen_late": {"product_flops": [1e8] * 3, "shapes": ["3×8"] * 3}}], {"same-work": "fail"}),
        ([{}, {"usage": {"page_faults": 10**5, "system_s": 0.2}}], {"page-faults": "warn", "one-sided-cost": "fail"}),
        ([{"usage": {"page_faults": 10**5, "system_s": 0.2}}] * 2, {"page-faults": "warn"}),
        ([{}, {"usage": {"page_faults": 10, "system_s": 0.2}}], {}),
        ([{"usage": {"updates": 12}}] * 2, {}),
        ([{}, {"usage": {"updates": 12}}], {"skipped-updates": "warn", "same-work": "fail"}),
        ([{}, {"seen": {"cpu_capability": "DEFAULT"}}], {"blas-kernel": "fail"}),
        (
            [
                {},
                {"probe": replace(probe(gflops=50), gflops_one_thread=25, ceilings=probe().ceilings)},
            ],
            {"blas-kernel": "fail"},
        ),
        (
            [{"seen": {"dtypes": {"bf16": 1}}, "probe": replace(probe(), native_dtypes=[])}] * 2,
            {"declared-precision": "warn", "native-dtype": "warn"},
        ),
    ],
)
def test_what_inspections_show(tmp_path, sides, rules):
    write_run(tmp_path, Side("a", **sides[0]), Side("b", **sides[1]))
    assert dict(judged(tmp_path)[1]) == rules


def test_a_cpu_held_to_one_thread_is_not_set_against_a_gpu(tmp_path):
    one = {"threads": 1}
    write_run(tmp_path, Side("a", declared=one, **one), Side("b", 1, declared=one | {"device": "cuda"}, **one))
    ((finding,),) = [claim.objections for claim in audited(tmp_path).claims]
    assert finding.rule == "too-few-threads"
    assert finding.judgement.gains == "laptop/b"


@pytest.mark.parametrize(
    ("rounding_growth", "growth", "verdict"),
    [(2, 2.1, "same"), (1, 2.1, "unfair"), (1, 1.45, "unfair"), (None, 1.45, "same")],
)
def test_losses_may_part_only_as_fast_as_the_rounding_checks_do(tmp_path, rounding_growth, growth, verdict):
    def parting(factor):
        return lambda step: falling_loss(step) + 1e-5 * factor ** min(step, 17)

    write_run(
        tmp_path, Side("a", rounded_loss=rounding_growth and parting(rounding_growth)), Side("b", loss=parting(growth))
    )
    assert [f.failed for f in audited(tmp_path).findings if f.rule == "loss-parity"] == [verdict == "unfair"]


def test_a_rounding_check_that_differs_from_its_first_loss_widens_nothing(tmp_path):
    other = {"loss": lambda step: 1.05 * falling_loss(step)}
    write_run(tmp_path, Side("a", rounded_loss=other["loss"]), Side("b", **other))
    assert ("loss-parity", "fail") in judged(tmp_path)[1]


@pytest.mark.parametrize(("busy", "aside", "outcome"), [({3}, [3], "warn"), ({2, 3, 4}, [], "fail")])
def test_a_few_disturbed_rounds_are_set_aside_and_counted(tmp_path, busy, aside, outcome):
    def round_of(index):
        return 1 + index * 8 // 20

    def others(index):
        return [round_of(index) in busy, 0, 0, 0]

    write_run(tmp_path, Side("a"), Side("b"), others=others, sensors=lambda index: {"round": round_of(index)})
    results = audited(tmp_path)
    assert judged(tmp_path)[1] == {("busy-host", outcome)}
    assert [m.disturbed_rounds for m in results.measurements] == [aside] * 2
    assert [len(m.trials) for m in results.measurements] == [8 - len(aside)] * 2
    assert [len(m.logged) for m in results.measurements] == [8] * 2
    said = "disturbed 1 of the 8 repeats of the measurement, mainly &#39;hog&#39;"
    assert (said in render_html(results)) == bool(aside)


def test_a_waiver_lets_a_claim_stand_with_its_reason_beside_it(tmp_path, fairstep):
    waivers = [{"rule": "blas-scaling", "reason": "<We ship it so.>", "arm": "b"}, {"rule": "completed", "reason": "x"}]
    crippled = probe(gflops=99, working=1)
    write_run(tmp_path / "one", Side("a"), Side("b", 30, probe=crippled), waivers=waivers)
    status, printed, _ = fairstep("audit", tmp_path / "one", "--json")
    (comparison,) = json.loads(printed)["comparisons"]
    assert status == 0
    assert comparison["verdict"] == "slower"
    assert comparison["waived"] == [{"rule": "blas-scaling", "reason": "<We ship it so.>"}]
    assert "&lt;We ship it so.&gt;" in render_html(audited(tmp_path / "one")).partition('id="times"')[0]

    write_run(tmp_path / "two", Side("a"), Side("c", probe=crippled), Side("b", status="failed"), waivers=waivers)
    verdicts, faults = judged(tmp_path / "two")
    assert verdicts == ["unfair"]
    assert faults == {("blas-scaling", "fail"), ("completed", "fail")}


@pytest.mark.parametrize(
    ("waiver", "message"),
    [
        ("busy-host", "waivers[0].reason: this key is required"),
        ("{rule: busy-host, reason: ' '}", "needs text"),
        ("{rule: busyhost, reason: x}", "Did you mean 'busy-host'"),
        ("{rule: intact-logs, reason: x}", "cannot be waived"),
        ("{rule: busy-host, reason: x, arm: mkl}", "judges all arms together"),
        ("{rule: denormals, reason: x, arm: mlk}", "Did you mean 'mkl'"),
    ],
)
def test_a_waiver_needs_a_reason_and_a_rule_that_may_be_waived(write, fairstep, waiver, message):
    status, _, said = fairstep("run", "--dry-run", "--suite", write("s.yaml", f"workloads: adder\nwaivers: [{waiver}]"))
    assert status == 2
    assert message in said


@pytest.mark.long
def test_a_figure_leads_to_its_raw_files_and_its_lock(tmp_path):
    write_run(tmp_path / "in é", Side("a"), Side("b"))
    html = render_html(audited(tmp_path), tmp_path)
    for anchor in set(re.findall(r'class="source" href="#([\w-]+)"', html)):
        row = html.partition(f'id="{anchor}"')[2].partition("</tr>")[0]
        assert "a" * 64 in row
        assert [(tmp_path / unquote(link)).is_file() for link in re.findall(r'href="([^"]+)"', row)] == [True] * 8
    assert html.count('class="source"') >= 5
    assert '.jsonl"' not in " ".join(re.findall(r'href="[^"]*"', render_html(audited(tmp_path), tmp_path / "other")))
