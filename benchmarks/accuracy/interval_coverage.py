"""How often the 95% intervals hold the truth on simulated hosts, with the stopping rule on.

Usage: python -m benchmarks.accuracy.interval_coverage [RUNS [SEED]]
It exits 1 if a figure for one of the five kinds is outside 93-99%.
"""

import multiprocessing
import sys

from simulated import KINDS, QUANTITIES, Host, coverage

# No interval can see a wander that outlasts its case. These show how the coverage gives way.
BEYOND = {"drift over 15 s": Host(wander=0.2, memory_s=15), "drift over 60 s": Host(wander=0.2, memory_s=60)}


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
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
