"""A slow start, a periodic stall and a leak, each planted in one arm beside a plain one.

Usage: python -m benchmarks.accuracy.unsteady_workloads OUT
A run that OUT already holds is not repeated.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.driver import measured, two_arms
from fairstep.analysis.projections import project
from fairstep.report.formats import figure

STALL_EVERY, STALL_S = 25, 0.05
PLANTED = {
    "slow-start": "slow_for_s: 3",
    "stall": f"stall_every: {STALL_EVERY}, stall_s: {STALL_S}",
    "leak": "leak_s: 0.00001",
}


def main(folder: str) -> None:
    for name, params in PLANTED.items():
        suite = two_arms(40, "cpu-openblas", "name: planted, file: planted.py", b=f"params: {{{params}}}")
        results = measured(Path(folder, name), suite)
        (plain, planted), (claim,) = results.measurements, results.claims
        print(f"{name}: {claim.verdict}, {figure(claim.comparison.speedup.inverse())} times the plain arm's time")
        print(f"    trends: {dict(Counter(planted.trends))}")
        if name == "slow-start":
            earliest_s = min(trial.seconds("first", "warmup") for trial in planted.trials)
            print(f"    the earliest counted step began {earliest_s:.2f} s in")
        if name == "stall":
            steps, items = 10**6, 32 * 10**6
            extra_s = [project(m, items).seconds.value for m in (planted, plain)]
            print(
                f"    planted {STALL_S / STALL_EVERY * 1e3:.2f} ms a step; the mean gained "
                f"{planted.timing.step_ms.value - plain.timing.step_ms.value:.2f}, the median "
                f"{planted.timing.median_step_ms - plain.timing.median_step_ms:.2f}, "
                f"and the projection {(extra_s[0] - extra_s[1]) / steps * 1e3:.2f}"
            )
        for finding in results.findings:
            if finding.rule == "steady-state":
                print(f"    {finding.measurement.arm.name} {finding.judgement.outcome}: {finding.judgement.evidence}")
        sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
