"""One-minute runs whose true ratio is 1: arms that share an environment, and arms in separate copies of one.

Usage: python -m benchmarks.accuracy.identical_arms OUT [RUNS]
A run that OUT already holds is not repeated.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.driver import ENVIRONMENTS, measured, two_arms, unfair_because


def main(folder: str, runs: str = "20") -> None:
    claims = {"shared": [], "copies": []}
    for number in range(int(runs)):
        for kind, found in claims.items():
            env = ENVIRONMENTS[number % 2]
            results = measured(Path(folder, f"{kind}-{number}"), two_arms(60, env), "b" if kind == "copies" else None)
            found += results.claims
            comparison, speedup = found[-1].comparison, found[-1].comparison.speedup
            print(
                f"{kind} {number} {env}: {speedup.value:.4f} ±{speedup.error:.2%} from {comparison.units} units "
                f"in {comparison.baseline.log.attempt.wall_s:.0f} s, {found[-1].verdict} {unfair_because(results)}",
                flush=True,
            )
    print("| Arms | Runs | Exclude 1 | `unfair` | Median interval | RMS error |")
    for kind, found in (claims | {"all": claims["shared"] + claims["copies"]}).items():
        speedups = [claim.comparison.speedup for claim in found]
        print(
            f"| {kind} | {len(found)} | {sum(not s.low <= 1 <= s.high for s in speedups)} "
            f"| {sum(claim.verdict == 'unfair' for claim in found)} "
            f"| ±{statistics.median(s.error for s in speedups):.2%} "
            f"| {statistics.fmean((s.value - 1) ** 2 for s in speedups) ** 0.5:.2%} |"
        )
    arms = [claim.comparison.baseline for found in claims.values() for claim in found]
    times = [[arm.timing.step_ms for arm in arms if arm.arm.env == env] for env in ENVIRONMENTS]
    relative = [one.scaled(1 / statistics.fmean(t.value for t in same)) for same in times for one in same]
    held = sum(t.low <= 1 <= t.high for t in relative)
    print(
        f"Absolute times ran from {min(t.value for t in relative):.2f} to {max(t.value for t in relative):.2f} of "
        f"their environment's mean, which {held} of {len(relative)} intervals hold."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
