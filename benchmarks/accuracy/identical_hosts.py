"""Ratios across hosts whose true value is 1: this machine at one time, against itself at another.

Usage: python -m benchmarks.accuracy.identical_hosts OUT [RUNS]
Every pair of runs is compared, so the pairs are not independent. A run that OUT already holds is not repeated.
"""

import statistics
import sys
from itertools import combinations
from pathlib import Path

from benchmarks.driver import measured
from fairstep.analysis.comparisons import Comparison
from fairstep.stats.intervals import unpaired_ratio

SUITE = "budget: 20\ntarget_error: 0%\nworkloads: [microgpt]\narms: [openblas]\n"


def main(folder: str, runs: str = "24") -> None:
    arms = [measured(Path(folder, str(number)), SUITE).measurements[0] for number in range(int(runs))]
    times = [arm.timing.step_ms.value for arm in arms]
    print(f"Steps took {min(times):.1f} to {max(times):.1f} ms.\n| Interval | Pairs | Hold 1 | Median width |")
    ratios = {
        "As reported": [Comparison(a, b).speedup for a, b in combinations(arms, 2)],
        "Without the allowance for drift": [unpaired_ratio(a.series, b.series) for a, b in combinations(arms, 2)],
    }
    for name, found in ratios.items():
        held = statistics.fmean(ratio.low <= 1 <= ratio.high for ratio in found)
        print(f"| {name} | {len(found)} | {held:.0%} | ±{statistics.median(ratio.error for ratio in found):.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
