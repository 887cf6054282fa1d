"""How often the 95% intervals hold the truth on simulated hosts, with the stopping rule on.

Also beside other programs, as whole trials, from three sittings, and for a user who measures again until an arm wins.

Usage: python -m benchmarks.accuracy.interval_coverage [RUNS [SEED]]
It exits 1 if a figure for one of the five kinds is outside 93-99%, or a later one is under 93% (for sittings, 90%).
"""

import math
import multiprocessing
import random
import sys
import tempfile
from pathlib import Path

import pytest
from simulated import KINDS, QUANTITIES, Host, coverage, held_after_looks, held_from_sittings
from simulated_loop import Bursts, Loop, having, noisy

from fairstep.stats import intervals

# No interval can see a wander that outlasts its case. These show how the coverage gives way.
BEYOND = {"drift over 15 s": Host(wander=0.2, memory_s=15), "drift over 60 s": Host(wander=0.2, memory_s=60)}
LOADS = (0.1, 0.25, 0.5, 1)
LOOP_SHARE = 20
"""Running the whole measuring loop is slow, so those rows get this many times fewer runs."""


def is_held_in_the_loop(cores: float, whole_trials: bool, seed: int) -> bool:
    """The load hits only the faster arm. Whole trials meet a machine whose speed comes and goes by 15%."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(intervals, "PARENT_OFFSET", 0)  # These parents have none, and allowing for one would hide a bias.
        draw = random.Random(seed)
        period_s, phase = draw.uniform(5, 60), draw.uniform(0, math.tau)
        loop = Loop(Path(folder), patch.setattr, seed)
        loop.load, loop.counts_waits = Bursts(cores, seed), True

        def drifting(cost):
            return lambda *given: cost(*given) * (1 + 0.15 * math.sin(phase + math.tau * loop.now.s / period_s))

        slow, fast = having(drifting(noisy(0.012, seed)), is_spared=True), drifting(noisy(0.01, seed + 10**6))
        (claim,) = loop.measure(20, 0.02, whole_trials=whole_trials, slow=slow, fast=fast).claims
        return claim.comparison.speedup.low <= 1.2 <= claim.comparison.speedup.high


def further_rows(runs: int, seed: int) -> dict[str, float]:
    settings = {f"bursts of {cores} of a core": (cores, False) for cores in LOADS} | {"whole trials": (0, True)}
    seeds, rows = range(seed * runs, seed * runs + runs // LOOP_SHARE), {}
    with multiprocessing.Pool() as pool:
        for name, setting in settings.items():
            rows[name] = sum(pool.starmap(is_held_in_the_loop, [(*setting, one) for one in seeds])) / len(seeds)
    rows |= {
        f"three sittings, drift of {drift:.0%}": held_from_sittings(drift, runs, seed) for drift in (0.01, 0.05, 0.15)
    }
    return rows | {"up to ten attempts": held_after_looks(10, runs, seed)}


def main(runs: str = "2000", seed: str = "1") -> int:
    print(f"| Host | {' | '.join(QUANTITIES)} | stopped early |")
    missed = False
    for name, host in (KINDS | BEYOND).items():
        with multiprocessing.Pool() as pool:
            found = pool.starmap(coverage, [(host, quantity, int(runs), int(seed)) for quantity in QUANTITIES], 1)
        held, early = zip(*found, strict=True)
        print(
            f"| {name} | {' | '.join(f'{share:.1%}' for share in held)} | {sum(early) / len(early):.0%} |", flush=True
        )
        missed |= name in KINDS and not all(0.93 <= share <= 0.99 for share in held)
    for name, share in further_rows(int(runs), int(seed)).items():
        print(f"| {name} | {share:.1%} |")
        missed |= share < (0.9 if "sittings" in name else 0.93)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
