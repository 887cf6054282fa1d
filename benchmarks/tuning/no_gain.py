"""Among 20 settings that do nothing, how often does a search claim a gain?

Usage: python -m benchmarks.tuning.no_gain OUT [RUNS]
A result that OUT already holds is kept.
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.driver import measured_in_full

SUITE = f"""
budget: 56s
workloads: [{{name: paced, file: "planted.py:paced"}}]
arms: [{{name: x, tune: {{params: {{b: {list(range(1, 21))}}}}}}}]
"""


def main(folder: str, runs: str = "20") -> None:
    verdicts: Counter[str] = Counter()
    for number in range(int(runs)):
        results = measured_in_full(Path(folder).absolute() / str(number), SUITE)
        (search,) = results.searches.values()
        claim = next((claim for claim in results.claims if claim.comparison == search.gain), None)
        verdicts[claim.verdict if claim else "kept the start"] += 1
        start, *others = (one.items_per_s or 0 for one in search.candidates)
        print(number, len(others), f"best reading {max(others) / start:.3f}", claim and claim.speedup, flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    main(*sys.argv[1:])
