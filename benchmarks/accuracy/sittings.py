"""Do absolute intervals hold the long-run mean, and do two sets of sittings of one machine pass for equal machines?

Usage: python -m benchmarks.accuracy.sittings OUT [SITTINGS]
It adds sittings until OUT holds that many, so calls at other times can spread them over a day.
The intervals share their sittings, and are not independent.
"""

import statistics
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from benchmarks.driver import measured
from fairstep.analysis.comparisons import Comparison
from fairstep.audit.results import audit_runs

SUITE = "budget: 15\ntarget_error: 0%\nworkloads: [microgpt]\narms: [openblas]\n"


def pooled(runs):
    *earlier, newest = (run.cases[0] for run in runs)
    return audit_runs([replace(runs[-1], cases=[replace(newest, earlier=earlier)])]).measurements[0]


def main(folder: str, sittings: str = "30") -> None:
    count = int(sittings)
    alone = [measured(Path(folder, str(number)), SUITE).measurements[0] for number in range(count)]
    times, runs = [m.timing.step_ms.value for m in alone], [m.run for m in alone]
    mean = statistics.fmean(times)
    print(f"Steps took {min(times):.2f} to {max(times):.2f} ms, and {mean:.2f} ms on average.")
    if count < 6:
        return
    third = count // 3
    groups = {
        "One": alone,
        "Three, one after the other": [pooled(runs[first : first + 3]) for first in range(0, count - 2, 3)],
        "Three, far apart": [pooled(runs[first : 3 * third : third]) for first in range(third)],
    }
    print("| Sittings | Times | Hold the mean | Median interval | Ratios | Hold 1 | Median interval |")
    for name, arms in groups.items():
        own = [m.timing.step_ms for m in arms]
        ratios = [Comparison(a, b).speedup for a, b in combinations(arms, 2)]
        cells = [
            f"{len(found)} | {sum(one.low <= truth <= one.high for one in found)} "
            f"| ±{statistics.median(one.error for one in found):.0%}"
            for found, truth in ((own, mean), (ratios, 1))
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
