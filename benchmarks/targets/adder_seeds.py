"""How many of the adder's seeds learn to add, and how long does it take to find one that does?

Usage: python -m benchmarks.targets.adder_seeds OUT SEEDS
It trains seeds 0 to SEEDS-1, one on each core, and resumes where it was stopped.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scipy import stats

from benchmarks import ROOT
from benchmarks.driver import remembered

LEARNED = 0.99


def trained(python: str, out: Path, seed: int) -> Any:
    command = [python, "-m", "benchmarks.targets.adder_training", str(out), str(seed)]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(ROOT / "src")}))


def describe(runs: list[Any]) -> None:
    spent_s, learners = 0.0, 0
    for seed, run in enumerate(runs):
        reached = next((step for step, share, _ in run["readings"] if share >= LEARNED), None)
        spent_s += (reached or run["readings"][-1][0]) * run["step_s"]
        learners += bool(reached)
        if run["confirmed"] is not None:
            began = next(step for step, share, _ in run["readings"] if share >= 0.01)
            print(f"seed {seed}: 1% at step {began:,}, 99% at {reached}, best {run['confirmed']:.3%} of fresh sums")
    share = stats.binomtest(learners, len(runs)).proportion_ci()
    print(f"{learners} of {len(runs)} seeds reach {LEARNED:.0%} (95% interval {share.low:.1%} to {share.high:.1%}).")
    if learners:
        each_min = spent_s / len(runs) / 60
        print(
            f"A seed takes {each_min:.2f} min of one core, so one that learns takes {spent_s / learners / 60:.0f} min "
            f"({each_min / share.high:.0f} to {each_min / share.low:.0f})."
        )


def main(out: str, seeds: str) -> None:
    (folder := Path(out).resolve()).mkdir(parents=True, exist_ok=True)
    python = subprocess.check_output([sys.executable, ROOT / "tests/support/locked_python.py"], text=True).strip()

    def run(seed: int) -> Any:
        return remembered(folder / f"seed-{seed}.json", trained, python, folder, seed)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        describe(list(pool.map(run, range(int(seeds)))))


if __name__ == "__main__":
    main(*sys.argv[1:])
