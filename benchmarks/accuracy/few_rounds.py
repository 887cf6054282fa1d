"""Identical arms, each fed by a DataLoader's worker, with a budget so short that it ends after three rounds.

Usage: python -m benchmarks.accuracy.few_rounds OUT [RUNS]
A run that OUT already holds is not repeated. Exits 1 if over 3 in 40 find a winner.
"""

import statistics
import sys
from collections import Counter
from pathlib import Path

from benchmarks import ROOT
from benchmarks.driver import ENVIRONMENTS, measured, unfair_because

WORKLOAD = ROOT / "tests/support/cases/wrong_answers.py"
BUDGET_S = 5
MOST_WINNERS = 3 / 40


def main(folder: str, runs: str = "40") -> int:
    claims = []
    for number in range(int(runs)):
        env = ENVIRONMENTS[number % 2]
        suite = (
            f"budget: {BUDGET_S}\nworkloads: [{{name: loader, file: '{WORKLOAD}:loader_workers'}}]\n"
            f"arms: [{{name: a, env: {env}}}, {{name: b, env: {env}}}]\n"
        )
        results = measured(Path(folder, str(number)), suite)
        (claim,) = results.claims
        claims.append(claim)
        speedup = claim.comparison.speedup
        print(
            f"{number} {env}: {speedup.value:.3f} ({speedup.low:.3f}-{speedup.high:.3f}) from "
            f"{claim.comparison.units} rounds, {claim.verdict} {unfair_because(results)}",
            flush=True,
        )
    speedups = [claim.comparison.speedup for claim in claims]
    excluding = sum(not speedup.low <= 1 <= speedup.high for speedup in speedups)
    verdicts = Counter(claim.verdict for claim in claims)
    print(f"Rounds: {dict(Counter(claim.comparison.units for claim in claims))}. Verdicts: {dict(verdicts)}.")
    print(f"{excluding} of {len(claims)} intervals exclude 1, whatever the verdict.")
    print(f"The median interval is ±{statistics.median(speedup.error for speedup in speedups):.1%}.")
    print(f"The RMS error is {statistics.fmean((speedup.value - 1) ** 2 for speedup in speedups) ** 0.5:.1%}.")
    return int(verdicts["faster"] + verdicts["slower"] > MOST_WINNERS * len(claims))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
