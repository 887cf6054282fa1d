"""Fairstep and train-doctor in turn on two identical nanoGPT commands, and Fairstep on a planted 5%.

Usage: python -m benchmarks.scripts.against_train_doctor OUT PYTHON NANOGPT [RUNS]
PYTHON has torch, numpy, requests and train-doctor 0.2. NANOGPT is a checkout of karpathy/nanoGPT.
A result that OUT already holds is kept.
"""

import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.driver import remembered
from benchmarks.scripts import projects

COMMAND = f"python {projects.NANOGPT}"
SLOWER = f"python {projects.HERE / 'five_percent.py'} {projects.NANOGPT}"
BUDGET = "--budget=66s"
"""With Snakemake and the report, the command then takes about 75 s."""


def ours(folder: Path, python: Path, out: Path, other: str) -> dict[str, Any]:
    summary = projects.fairstep(["compare", COMMAND, other, "--names=a,b", BUDGET], folder, python, out)
    (comparison,) = summary["comparisons"]
    return (
        comparison["speedup"]
        | {key: summary[key] for key in ("wall_s", "unchanged")}
        | {"verdict": comparison["verdict"]}
    )


def theirs(folder: Path, python: Path) -> dict[str, Any]:
    """With four pairs of runs in place of five, which takes as long as Fairstep. It does not contain writes."""
    command = ["train-doctor", "compare", "--baseline", COMMAND, "--candidate", COMMAND, "--repeats=4", "--json"]
    with tempfile.TemporaryDirectory() as place:
        copy, began = shutil.copytree(folder, Path(place, "copy")), time.monotonic()
        done = subprocess.run(command, cwd=copy, env=projects.variables_for(python), capture_output=True)
    ratio = json.loads(done.stdout)["ratio"]
    return {"value": ratio["point"], "low": ratio["low"], "high": ratio["high"], "wall_s": time.monotonic() - began}


def described(runs: list[dict[str, Any]], truth: float) -> str:
    halves = [(run["high"] - run["low"]) / 2 / run["value"] for run in runs]
    rms = math.sqrt(statistics.fmean((run["value"] / truth - 1) ** 2 for run in runs))
    wall_s, mean = (statistics.fmean(run[key] for run in runs) for key in ("wall_s", "value"))
    return (
        f"{wall_s:.0f} s each; mean {mean:.4f}; RMS error {rms:.2%}; "
        f"median interval ±{statistics.median(halves):.1%} ({min(halves):.1%} to {max(halves):.1%}); "
        f"of {len(runs)} intervals, {sum(run['low'] <= truth <= run['high'] for run in runs)} hold the truth and "
        f"{sum(run['high'] < 1 for run in runs)} lie below 1"
    )


def main(folder: str, python: str, nanogpt: str, runs: str = "10") -> None:
    out, own = Path(folder).absolute(), Path(python)
    project = projects.nanogpt(out, Path(nanogpt), own).folder
    found: dict[str, list[dict[str, Any]]] = {"Fairstep": [], "train-doctor": [], "planted": []}
    for number in range(int(runs)):
        results = out / "results"
        for name, *call in (
            ("Fairstep", ours, project, own, results / f"same-{number}", COMMAND),
            ("train-doctor", theirs, project, own),
            ("planted", ours, project, own, results / f"planted-{number}", SLOWER),
        ):
            found[name].append(run := remembered(out / f"{name}-{number}.json", *call))
            print(number, name, run, flush=True)
    for name, some in found.items():
        print(f"{name}: {described(some, 1 / 1.05 if name == 'planted' else 1)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
