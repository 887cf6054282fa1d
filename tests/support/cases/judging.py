"""Measures one of the cases with real workers, and says whether the result is the right one."""

from pathlib import Path

from faults.planting import measured

from fairstep.audit.changes import changes_of

HERE = Path(__file__).parent
OF_THE_MOMENT = {"busy-host", "steal-and-swap", "steady-state", "blas-scaling"}
"""Rules that a busy test machine can fail, whatever is measured on it."""


def measure(folder, workload, arms, probes, budget_s=4):
    """`workload` is `FILE:FUNCTION`, of a file beside this one."""
    suite = {
        "budget": budget_s,
        "target_error": "0%",
        "workloads": [{"name": workload.partition(":")[2], "file": str(HERE / workload)}],
        "arms": [{"env": "cpu-openblas"} | arm for arm in arms],
    }
    return measured(folder, suite, probes=probes)


def objections(claim):
    return {finding.rule: finding.judgement for finding in claim.objections if finding.rule not in OF_THE_MOMENT}


def result(results):
    """`failed`, `unfair`, `named` if the answer says what differs, or `measured`."""
    if not results.claims:
        return "failed"
    (claim,) = results.claims
    if objections(claim):
        return "unfair"
    return "named" if changes_of(claim.comparison) else "measured"


def is_right(case, found):
    return found == case.right or (case.right, found) == ("measured", "named")
