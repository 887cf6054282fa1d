"""Comparisons beside another program's bursts, against quiet runs that alternate with them.

Usage: python -m benchmarks.accuracy.busy_machine OUT [RUNS [PAIR...]]
Each has a budget of a minute and the default `target_error`. A run that OUT already holds is not repeated.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.driver import measured, two_arms, unfair_because
from benchmarks.loads import bursts
from fairstep.stats.intervals import Bounds

LOADS = (0.1, 0.25, 0.5)
ALWAYS_BUSY, ALWAYS_BUSY_EVERY = 1, 3
TOLERANCE = 0.03
PAIRS = {
    "threads": {"workload": "name: microgpt, params: {width: 128, context: 64}", "a": "threads: 1", "b": "threads: 2"},
    "sizes": {"a": "params: {width: 256, layers: 3}", "b": "params: {width: 64}"},
    "stalls": {"workload": "name: planted, file: planted.py", "a": "params: {stall_every: 25, stall_s: 0.05}"},
    "identical": {},
}


def claim_of(out: Path, pair: str, cores: float, number: int):
    with bursts(cores, seed=number):
        suite = two_arms(60, "cpu-onednn", **PAIRS[pair], target_error="2%")
        results = measured(out / f"{pair}-{cores}-{number}", suite)
    (claim,) = results.claims
    speedup, timings = claim.comparison.speedup, [side.timing for side in claim.comparison.sides]
    print(
        f"{pair} beside {cores}, run {number}: {speedup.value:.3f} ({speedup.low:.3f} to {speedup.high:.3f}) "
        f"{claim.verdict} {unfair_because(results)} in {claim.comparison.baseline.log.attempt.wall_s:.0f} s; "
        + ", ".join(f"{one.step_ms.value:.2f} ms from {one.counted_turns} of {one.turns} turns" for one in timings),
        flush=True,
    )
    return claim


def row(pair: str, cores: float, claims: dict) -> str:
    """A run is set against the quiet runs around it. So is a quiet one, which shows the machine's own noise."""
    within, held, errors = 0, 0, []
    for number, claim in claims[cores].items():
        neighbours = {number if cores else number - 1, number + 1} & claims[0].keys()
        around = [claims[0][one].comparison.speedup.value for one in neighbours]
        quiet, speedup = 1.0 if pair == "identical" else statistics.geometric_mean(around), claim.comparison.speedup
        is_decided = claim.verdict in ("faster", "slower", "same") and not isinstance(speedup, Bounds)
        errors.append(speedup.value / quiet - 1)
        within += is_decided and abs(errors[-1]) <= TOLERANCE
        held += speedup.low <= quiet <= speedup.high
    own = claims[cores].values()
    counted = statistics.fmean(min(s.timing.counted_turns / s.timing.turns for s in c.comparison.sides) for c in own)
    wall_s = max(claim.comparison.baseline.log.attempt.wall_s for claim in own)
    width = statistics.median(claim.comparison.speedup.error for claim in own)
    return (
        f"| {pair} | {cores} | {len(errors)} | {within} | {held} | {statistics.fmean(errors):+.1%} | ±{width:.1%} "
        f"| {counted:.0%} | {wall_s:.0f} s |"
    )


def stalls_ms(claims: dict) -> str:
    """The ratio depends on how fast the machine was, since the stall's length does not."""
    times = ([side.timing.step_ms.value for side in claim.comparison.sides] for claim in claims.values())
    return ", ".join(f"{stalling - plain:.2f} ms" for stalling, plain in times)


def main(folder: str, runs: str = "10", *pairs: str) -> None:
    out, rows = Path(folder).resolve(), []
    for pair in pairs or PAIRS:
        claims = {cores: {} for cores in (0, *LOADS, ALWAYS_BUSY)}
        for number in range(int(runs)):
            for cores in (0, *LOADS, *([ALWAYS_BUSY] if number % ALWAYS_BUSY_EVERY == 0 else [])):
                claims[cores][number] = claim_of(out, pair, cores, number)
        claims[0][int(runs)] = claim_of(out, pair, 0, int(runs))
        rows += [row(pair, cores, claims) for cores in claims]
        quiet = [claim.comparison.speedup.value for claim in claims[0].values()]
        rows.append(f"{pair}, quiet: {min(quiet):.3f} to {max(quiet):.3f}, median {statistics.median(quiet):.3f}")
        if pair == "stalls":
            rows += [f"A stall of 2 ms a step, beside {cores}: {stalls_ms(own)}" for cores, own in claims.items()]
    print("| Pair | Load | Runs | A verdict within 3% | Hold the quiet ratio | Mean error | Median interval |", end="")
    print(" Turns counted | Longest |", *rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
