"""Projects a run ten times as long as the counted steps, then makes that run, unbroken and from a cold start.

Usage: python -m benchmarks.accuracy.projections OUT [RUNS]
A run that OUT already holds is not repeated.
"""

import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.driver import ENVIRONMENTS, measured, placement, plan_in, remembered, started
from fairstep.analysis.projections import project
from fairstep.environments.launchers import Access
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.protocol import RunSteps

WORKLOADS = ("microgpt", "adder")
BUDGET_S = 15


def unbroken_s(folder: Path, suite: str, steps: int) -> float:
    plan = plan_in(folder, suite)
    place = placement(plan, "a")
    began = time.perf_counter()
    with (
        closing(Supervisor(place.launcher, Access([folder]))) as supervisor,
        closing(started(supervisor, plan, place)) as worker,
    ):
        worker.ask(RunSteps(steps), 3600)
        return time.perf_counter() - began


def main(out: str, runs: str = "10") -> None:
    inside, widths, errors = 0, [], []
    for number in range(int(runs)):
        workload, env = WORKLOADS[number % 2], ENVIRONMENTS[number // 2 % 2]
        folder = Path(out, f"projection-{number}").resolve()
        suite = f"budget: {BUDGET_S}\nworkloads: [{workload}]\narms: [{{name: a, env: {env}}}]\n"
        (arm,) = measured(folder, suite).measurements
        seconds = project(arm, 10 * sum(arm.timing.series.amounts)).seconds
        real_s = remembered(folder / "real.json", unbroken_s, folder, suite, 10 * arm.timing.timed_steps)
        inside += seconds.low <= real_s <= seconds.high
        widths.append((seconds.low / seconds.value - 1, seconds.high / seconds.value - 1))
        errors.append(abs(real_s / seconds.value - 1))
        print(
            f"{workload} {env}: projected {seconds.value:.1f} s ({seconds.low:.1f} to {seconds.high:.1f}) "
            f"from {len(arm.trials)} rounds, took {real_s:.1f}",
            flush=True,
        )
    lows, highs = zip(*widths, strict=True)
    print(
        f"{inside} of {runs} ended inside. The median interval is {statistics.median(lows):+.0%} to "
        f"{statistics.median(highs):+.0%}, and its upper end ranges from {min(highs):+.0%} to {max(highs):+.0%}. "
        f"The median error is {statistics.median(errors):.1%}, and the largest {max(errors):.1%}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
