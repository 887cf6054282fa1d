"""Fairstep, pyperf, torch's Timer and two alternating loops on identical arms, with and without a passing load.

Usage: python -m benchmarks.accuracy.peers OUT [PAIRS]
The true ratio is 1. All use one environment, with the same variables and binding, and meet the same seeded load.
A result that OUT already holds is kept.
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.driver import measured, placement, plan_in, remembered, two_arms
from benchmarks.loads import spells
from fairstep.environments.install import ensure_installed
from fairstep.measure.workers.variables import speed_variables, trial_variables
from fairstep.paths import PACKAGE

BUDGET_S = 30
ENVIRONMENT = "cpu-openblas"
PYPERF = "pyperf==2.11.0"
FEWEST_PROCESSES = 4


class Tools:
    """Each method returns the ratio that a tool gives. `seconds` is the least wall time that a peer gets."""

    def __init__(self, out: Path) -> None:
        self.suite = two_arms(BUDGET_S, ENVIRONMENT)
        plan, packages = plan_in(out / "setting", self.suite), out / "packages"
        if not packages.exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={packages}", PYPERF]
            subprocess.run(pip, check=True)
        place, self.python = placement(plan, "a"), ensure_installed(plan.locks[ENVIRONMENT]) / "bin/python"
        self.variables = trial_variables(self.python, packages, out) | speed_variables(place.threads, place.cpus)
        self.variables["PYTHONPATH"] += f":{PACKAGE.parent}"
        del self.variables["PYTHONDONTWRITEBYTECODE"]
        self._run("timer", "0.1")  # So that no peer pays for compiling torch's bytecode.

    def fairstep(self, folder: Path, seconds: float) -> float:
        return measured(folder, self.suite).claims[0].comparison.speedup.value

    def timer(self, folder: Path, seconds: float) -> float:
        first, second = json.loads(self._run("timer", str(seconds / 2)))
        return first / second

    def loops(self, folder: Path, seconds: float) -> float:
        first, second = json.loads(self._run("loops", str(seconds)))
        return first / second

    def pyperf(self, folder: Path, seconds: float) -> float:
        """Its defaults, but for the number of processes: at least four a side, and more until the time is used."""
        means = []
        for side in "ab":
            file, deadline, processes = folder / f"pyperf-{side}.json", time.monotonic() + seconds / 2, FEWEST_PROCESSES
            file.unlink(missing_ok=True)
            while time.monotonic() < deadline:
                self._run("pyperf", "--quiet", "--copy-env", f"--processes={processes}", f"--append={file}")
                processes = 1
            runs = json.loads(file.read_text())["benchmarks"][0]["runs"]
            means.append(statistics.fmean(value for run in runs for value in run.get("values", [])))
        return means[0] / means[1]

    def _run(self, tool: str, *arguments: str) -> str:
        command = [self.python, Path(__file__).with_name("peer_step.py"), *arguments]
        return subprocess.check_output(command, env=self.variables | {"PEER": tool}, text=True)


def timed(tool, folder: Path, seconds: float, seed: int | None) -> dict[str, float]:
    with nullcontext() if seed is None else spells(seed):
        began = time.monotonic()
        return {"ratio": tool(folder, seconds), "wall_s": time.monotonic() - began}


def main(folder: str, pairs: str = "10") -> None:
    out = Path(folder).resolve()
    tools, found = Tools(out), {}
    for number in range(int(pairs)):
        for condition, seed in (("load", number), ("quiet", None)):
            place, seconds = out / f"peers-{condition}-{number}", 0.0
            for name in ("fairstep", "pyperf", "timer", "loops"):
                result = remembered(place / f"{name}.json", timed, getattr(tools, name), place, seconds, seed)
                found.setdefault((condition, name), []).append(result)
                seconds = seconds or result["wall_s"]
                print(f"{condition} {number} {name}: {result['ratio']:.3f} in {result['wall_s']:.0f} s", flush=True)
    errors = {key: statistics.fmean((r["ratio"] - 1) ** 2 for r in results) ** 0.5 for key, results in found.items()}
    print("| Condition | Tool | Mean wall time | Median error | RMS error | Times Fairstep's |")
    for (condition, name), results in found.items():
        error, wall_s = errors[condition, name], statistics.fmean(result["wall_s"] for result in results)
        median, times = statistics.median(abs(r["ratio"] - 1) for r in results), error / errors[condition, "fairstep"]
        print(f"| {condition} | {name} | {wall_s:.0f} s | {median:.1%} | {error:.1%} | {times:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
