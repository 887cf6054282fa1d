"""Does a search find a planted best among 36 settings, and in what share of the time that the full grid needs?

Usage: python -m benchmarks.tuning.planted_best OUT [BUDGET [RUNS]]
The costs are shuffled anew for each run, so no setting says anything of its neighbours.
A result that OUT already holds is kept.
"""

import json
import random
import shutil
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.driver import PLANTED, fairstep_run, remembered

EXTRAS = [0, 0.01, 0.03, 0.03, 0.04, 0.05, 0.05, *(round(0.06 + 0.02 * place, 2) for place in range(29))]
"""By how much each setting lengthens the step. Only the first two are within 2% of the best.

A long wait also slows the step that follows it, so these give the settings' order, and not their exact ratios.
"""
AXES = "{params: {a: [0, 1, 2, 3, 4, 5], b: [0, 1, 2, 3, 4, 5]}}"
GRID_BUDGETS = ("5m", "15m")


def shuffled(seed: int) -> list[float]:
    """The start is never among the best."""
    draw, extras = random.Random(seed), list(EXTRAS)
    while extras[0] < 0.1:
        draw.shuffle(extras)
    return extras


def run(folder: Path, extras: list[float], key: str, budget: str) -> tuple[float, dict[str, Any]]:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(PLANTED, folder)
    workload = f"{{name: paced, file: 'planted.py:paced', params: {{extras: '{' '.join(map(str, extras))}'}}}}"
    (folder / "suite.yaml").write_text(
        f"budget: {budget}\nworkloads: [{workload}]\narms: [{{name: x, {key}: {AXES}}}]\n"
    )
    return fairstep_run(folder)[0], json.loads((folder / "results/summary.json").read_text())


def searched(folder: Path, seed: int, budget: str) -> dict[str, Any]:
    wall_s, summary = run(folder, extras := shuffled(seed), "tune", budget)
    (tuning,) = summary["tunings"]
    extra = extras[6 * tuning["chosen"]["params"]["a"] + tuning["chosen"]["params"]["b"]]
    return {"wall_s": wall_s, "search_s": tuning["search_s"], "extra": extra, "tried": len(tuning["tried"])}


def gridded(folder: Path, budget: str) -> dict[str, Any]:
    """It stops by itself if every ratio is known to 2% before its budget ends."""
    wall_s, summary = run(folder, extras := shuffled(0), "grid", budget)
    best = max(summary["measurements"], key=lambda m: m["items_per_s"]["value"])["grid"]["settings"]
    attempt = json.loads(next(folder.glob("results/*/*/cases/*/*/attempt.json")).read_text())
    ratios = [one["speedup"] for one in summary["comparisons"]]
    return {
        "wall_s": wall_s,
        "extra": extras[6 * int(best["a"]) + int(best["b"])],
        "rounds": attempt["method"]["rounds"],
        "stopped_by": attempt["method"]["stopped_by"],
        "median_interval": statistics.median((one["high"] - one["low"]) / 2 / one["value"] for one in ratios),
    }


def main(folder: str, budget: str = "150s", runs: str = "10") -> None:
    out, found = Path(folder).absolute(), []
    for seed in range(int(runs)):
        name = f"search-{budget}-{seed}"
        found.append(remembered(out / f"{name}.json", searched, out / name, seed, budget))
        print(seed, found[-1], flush=True)
    wall_s = statistics.fmean(one["wall_s"] for one in found)
    print(
        f"Within 2% of the best: {sum(one['extra'] <= 0.02 for one in found)} of {len(found)}, in {wall_s:.0f} s each."
    )
    for own in GRID_BUDGETS:
        grid = remembered(out / f"grid-{own}.json", gridded, out / f"grid-{own}", own)
        print(f"The grid, in {own}: {grid}. A search takes {wall_s / grid['wall_s']:.0%} of its time.")


if __name__ == "__main__":
    main(*sys.argv[1:])
