"""One-minute runs in which one arm does every 20th step twice, so that it is truly 5% slower.

Usage: python -m benchmarks.accuracy.small_difference OUT [RUNS]
A run that OUT already holds is not repeated.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.driver import ENVIRONMENTS, measured, two_arms, unfair_because


def main(folder: str, runs: str = "10") -> None:
    found = []
    for number in range(int(runs)):
        suite = two_arms(60, ENVIRONMENTS[number % 2], "name: planted, file: planted.py", b="params: {twice_every: 20}")
        results = measured(Path(folder, f"twice-{number}"), suite)
        (claim,) = results.claims
        found.append(slowdown := claim.comparison.speedup.inverse())
        print(
            f"{number}: {slowdown.value - 1:+.2%} ({slowdown.low - 1:+.2%} to {slowdown.high - 1:+.2%}), "
            f"{claim.verdict} {unfair_because(results)}",
            flush=True,
        )
    print(
        f"{sum(s.low > 1 for s in found)} of {len(found)} intervals exclude 1, and "
        f"{sum(s.low <= 1.05 <= s.high for s in found)} hold 5%. "
        f"The mean estimate is {statistics.fmean(s.value - 1 for s in found):.2%}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
