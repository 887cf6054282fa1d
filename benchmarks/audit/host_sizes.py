"""The verdicts of the built-in suites on simulated hosts of 2, 10 and 128 cores, with a simulated GPU.

Usage: python -m benchmarks.audit.host_sizes [SEEDS]
It exits 1 if an honest comparison is unfair, or if over a tenth get no verdict.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from simulated_hosts import Machine, host_of

VERDICTS = ("faster", "slower", "same", "inconclusive", "unfair")


def main(seeds: str = "20") -> int:
    print(f"| Cores | Suite | {' | '.join(VERDICTS)} |")
    total: Counter[str] = Counter()
    for cores in (2, 10, 128):
        for suite, runs in (("quick", int(seeds)), ("adder", 1), ("many-small-layers", 1)):
            found: Counter[str] = Counter()
            for seed in range(runs):
                with tempfile.TemporaryDirectory() as out:
                    results = Machine(host_of(cores, gpu=True), seed=seed).measure(suite, Path(out))
                found.update(claim.verdict for claim in results.claims)
            print(f"| {cores} | {suite}, {runs}× | {' | '.join(str(found[name]) for name in VERDICTS)} |", flush=True)
            total += found
    return int(total["unfair"] > 0 or total["inconclusive"] > total.total() / 10)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
