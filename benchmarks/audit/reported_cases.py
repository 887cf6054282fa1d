"""Measures the cases that were re-created from other people's reports, and prints which get the right result.

Usage: python -m benchmarks.audit.reported_cases OUT
A case that OUT already holds is not measured again, but is audited anew.
"""

import sys
from collections import Counter
from pathlib import Path

from cases.judging import is_right, measure, objections, result
from cases.reported import CASES

BUDGET_S = 8


def main(folder: str) -> int:
    right, tried = Counter(), Counter()
    print("| Case | After | Right | Found | Rules that failed | Verdict |\n| --- | --- | --- | --- | --- | --- |")
    for case in CASES:
        workload = f"{case.file}:{case.name}"
        results = measure(Path(folder, case.name), workload, case.arms, Path(folder, "probes"), BUDGET_S)
        found = result(results)
        rules = ", ".join(rule for claim in results.claims for rule in objections(claim))
        verdict = ", ".join(claim.verdict for claim in results.claims)
        shown = found if is_right(case, found) else f"**{found}**"
        print(f"| {case.name} | {case.source} | {case.right} | {shown} | {rules} | {verdict} |", flush=True)
        tried[case.file] += 1
        right[case.file] += is_right(case, found)
    for file, count in tried.items():
        print(f"{file}: {right[file]} of {count} right")
    return int(right != tried)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
