"""What each runtime costs a step and a start, against the same locked environment run natively.

Usage: python -m benchmarks.overhead.runtimes OUT [RUNTIME...]
The runtimes take turns within one case. For `docker`, DOCKER_HOST must name an engine. A case that OUT already holds is
not repeated.
"""

import os
import statistics
import sys
from pathlib import Path

from benchmarks.driver import measured, unfair_because

WORKLOADS = {
    "small": "name: microgpt, params: {width: 16, layers: 1, context: 8}",
    "large": "name: microgpt, params: {width: 128, layers: 4, context: 64}",
}


def main(folder: str, *runtimes: str) -> None:
    names = ["native", *(runtimes or ("apptainer", "podman", "docker"))]
    arms = ", ".join(f"{{name: {name}, env: cpu-openblas}}" for name in names)
    print(f"As user {os.getuid()}\n| Workload | Runtime | Step against native | Start-up |")
    for label, workload in WORKLOADS.items():
        suite = f"budget: {45 * len(names)}\ntarget_error: 0%\nworkloads: [{{{workload}}}]\narms: [{arms}]\n"
        results = measured(Path(folder, label), suite, named_for_runtimes=True)
        costs = {claim.comparison.candidate: claim.comparison.speedup.inverse() for claim in results.claims}
        for m in results.measurements:
            step = f"{m.timing.step_ms.value:.2f} ms"
            if cost := costs.get(m):
                step = f"{cost.value - 1:+.1%} ({cost.low - 1:+.1%} to {cost.high - 1:+.1%})"
            start_s = statistics.median(trial.startup_s() for trial in m.logged)
            print(f"| {label} | {m.record.environment.runtime} | {step} | {start_s:.1f} s |", flush=True)
        if rules := unfair_because(results):
            print(f"unfair: {rules}")


if __name__ == "__main__":
    main(*sys.argv[1:])
