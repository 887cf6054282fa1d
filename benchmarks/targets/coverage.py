"""How often the interval of a ratio of times to a target holds the truth, with seeds spread as public ones are.

Usage: python -m benchmarks.targets.coverage MODDED_NANOGPT ZEUS [RUNS]
The first two are git repositories of KellerJordan/modded-nanogpt and ml-energy/zeus.
It exits 1 if under 93% of any row's intervals hold the truth, or if identical arms are told apart in over 6%.
"""

import csv
import itertools
import math
import multiprocessing
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
from simulated_seeds import Side, rates

from fairstep.stats.groups import grouped
from fairstep.stats.intervals import Estimate
from fairstep.stats.targets import medians
from fairstep.stats.targets.arrivals import Crossing, crossing_of

SPEEDRUNS = ("2024-12-08_UNetValueEmbedsTweaks", "2024-12-10_MFUTweaks", "2024-12-04_ValueEmbed")
ZEUS = "75a8b939:examples/research_reproducibility/zeus_nsdi23/trace/summary_train.csv"
SPLITS, FEWEST_EPOCHS = 1000, 10


def git(repository: str, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", repository, *arguments], text=True)


def speedrun(repository: str, name: str) -> list[Crossing]:
    files = git(repository, "ls-tree", "--name-only", "f411b3d3", f"records/track_1_short/{name}/").split()
    logs = (git(repository, "show", f"f411b3d3:{file}") for file in files if file.endswith(".txt"))
    curves = (np.array(re.findall(r"(?m)^step:(\d+)/\d+ val_loss:([\d.]+)", log), dtype=float) for log in logs)
    return [crossing_of(curve[:, 0], curve[:, 1], 3.28) for curve in curves if len(curve)]


def zeus_scatter(repository: str) -> list[np.ndarray]:
    """For each setting whose seeds all reached its target, the logarithms of their epochs less their mean."""
    rows = csv.DictReader(git(repository, "show", ZEUS).splitlines())
    settings = grouped(
        rows, lambda row: tuple(value for key, value in row.items() if key not in ("run", "target_epoch"))
    )
    epochs = (np.array([float(row["target_epoch"]) for row in own]) for own in settings.values())
    logs = (np.log(own) for own in epochs if len(own) > 2 and own.min() >= FEWEST_EPOCHS)
    return [(own - own.mean()) * math.sqrt(len(own) / (len(own) - 1)) for own in logs]


def side_of(scatter: np.ndarray) -> Side:
    return Side(float(scatter.std()), shape=np.sort(scatter - np.median(scatter)) / scatter.std())


def told_apart(runs: list[Crossing], each: int) -> float:
    draw, exact, apart = np.random.default_rng(0), Estimate(1, 1, 1), 0
    for _ in range(SPLITS):
        order = draw.permutation(len(runs)).tolist()
        found = medians.ratio(*({n: runs[n] for n in half} for half in (order[:each], order[-each:])), exact)
        apart += not (found.low or 0) <= 1 <= (found.high or math.inf)
    return apart / SPLITS


def row(name: str, side: Side, misses: float, seeds: int, runs: int) -> tuple[str, float, float]:
    """The worst of several kinds of miss, of rival, and of likeness between the two from one seed."""
    kinds = [replace(side, misses=misses, never_learns=never) for never in ([False, True] if misses else [False])]
    same = [rates(one, one, seeds, runs, together=together) for one in kinds for together in (0, 0.7, 0.93, 0.99)]
    rivals = [replace(side, typical=side.typical / 1.3, spread=side.spread * times) for times in (0.2, 2)]
    rivals.append(side.with_a_long_tail())
    unlike = [
        rates(one, rival, seeds, runs, together=together) for one in kinds for rival in rivals for together in (0, 0.99)
    ]
    held, apart = min(found[0] for found in same + unlike), max(found[1] for found in same)
    found = rates(kinds[0], replace(kinds[0], typical=side.typical / 1.3), seeds, runs)
    text = f"{name:22} {misses:4.0%} {seeds:3} {held:7.1%} {apart:7.1%} {found[2]:7.0%} {found[1]:7.0%}"
    return text, held, apart


def main(modded_nanogpt: str, zeus: str, runs: str = "2000") -> int:
    public, scatters = {name: speedrun(modded_nanogpt, name) for name in SPEEDRUNS}, zeus_scatter(zeus)
    worst = 0.0
    for name, own in public.items():
        shares = {each: told_apart(own, each) for each in (5, len(own) // 2)}
        listed = ", ".join(f"{share:.1%} of {SPLITS} draws of {each} against {each}" for each, share in shares.items())
        print(f"{name}: {len(own)} runs, {sum(not one.reached for one in own)} miss. Told apart in {listed}.")
        worst = max(worst, *shares.values())
    logs = [np.log([one.between for one in own if one.reached]) for own in public.values()]
    widest = sorted(scatters, key=np.std)[-len(scatters) // 10 :]
    sides = {
        "modded-nanogpt": side_of(np.concatenate([own - own.mean() for own in logs])),
        "zeus": side_of(np.concatenate(scatters)),
        "zeus, its widest tenth": side_of(np.concatenate(widest)),
    }
    print(
        "Spreads:",
        ", ".join(f"{name} {side.spread:.2%}" for name, side in sides.items()),
        f"({len(scatters)} settings)",
    )
    print("spread, misses, seeds, lowest share that holds the truth, highest of identical arms told apart,")
    print("and for a true 1.3x the shares that are closed at both ends and that find it")
    jobs = [
        (name, sides[name], *more, int(runs))
        for name, *more in itertools.product(sides, (0, 0.1, 0.3), (3, 4, 5, 10, 30))
    ]
    with multiprocessing.Pool() as pool:
        rows = pool.starmap(row, jobs)
    print("\n".join(text for text, _, _ in rows))
    return int(min(held for _, held, _ in rows) < 0.93 or max(worst, *(apart for _, _, apart in rows)) > 0.06)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
