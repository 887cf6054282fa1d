"""Whether short turns beside a large model read an arm as long, unbroken blocks do.

Usage: python -m benchmarks.overhead.turn_bias OUT [SECONDS]
Every second turn of the arm runs on into a long block. The two kinds are then neighbours in time, without which the
host's drift would hide a bias of 2%. A result that OUT holds is kept.
"""

import random
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.driver import placement, plan_in, remembered, started
from fairstep.environments.launchers import Access
from fairstep.measure import pacing
from fairstep.measure.workers.supervisor import Supervisor
from fairstep.protocol import RunSteps
from fairstep.records.model import Block, Opened
from fairstep.records.trial import Trial
from fairstep.stats.intervals import Series, paired_ratio

SUBJECTS = {
    "small model": ("name: microgpt", 1),
    "loader that computes": ("name: fed, file: 'planted.py:loaded'", 1 / 4),
    "loader that waits": ("name: fed, file: 'planted.py:loaded', params: {waits: true}", 1 / 6),
}
LARGE = "name: microgpt, params: {width: 256, layers: 4, context: 128}"
BLOCKS_IN_LONG = 4


class Runner:
    def __init__(self, worker) -> None:
        self.worker = worker
        self.log = Trial(Opened(arm="a", round=1, t_s=0, cpus=None, started_alone=True))
        self.run(1)
        self.run(20)
        self.run(pacing.split_steps(self.log, None), split=True)
        self.free = pacing.free_batches(self.log)

    def run(self, steps: int, split: bool = False) -> list[int]:
        reply = self.worker.ask(RunSteps(steps, split), 600)
        self.log.blocks.append(Block(phase="timed", t_s=0, **vars(reply) | {"usage": None}))
        return self.log.blocks[-1].step_ns

    def turn(self, block_s: float, draw: random.Random, more_blocks: int = 0) -> tuple[list[int], list[int]]:
        step_s = pacing.recent_step_s(self.log)
        settle, timed = pacing.settle_steps(step_s, self.free, block_s, draw), pacing.timed_steps(step_s, block_s)
        step_ns = self.run(settle + timed * (1 + more_blocks))
        return step_ns[settle : settle + timed], step_ns[settle + timed :]


def cycles(folder: Path, workload: str, seconds: float) -> list[list[float]]:
    """For each cycle, the mean step of its two turns and of its long block."""
    suite = "workloads: [{%s}]\narms: [{name: a, env: cpu-openblas}]\n"
    plans = [plan_in(folder / name, suite % entry) for name, entry in (("subject", workload), ("large", LARGE))]
    place, draw, means = placement(plans[0], "a"), random.Random(0), []
    with closing(Supervisor(place.launcher, Access([folder]))) as supervisor:
        arms = {name: Runner(started(supervisor, plan, place)) for name, plan in zip("ab", plans, strict=True)}
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            step_s = {name: pacing.recent_step_s(arm.log) for name, arm in arms.items()}
            block_s, short = pacing.block_s(step_s, {name: arm.free for name, arm in arms.items()}), []
            for more_blocks in (0, BLOCKS_IN_LONG):
                arms["b"].turn(block_s, draw)
                timed, long = arms["a"].turn(block_s, draw, more_blocks)
                short += timed
            means.append([statistics.fmean(short), statistics.fmean(long)])
    return means


def main(out: str, seconds: str = "200") -> None:
    for name, (workload, share) in SUBJECTS.items():
        folder = Path(out, f"bias-{name.replace(' ', '-')}").resolve()
        means = remembered(folder / "cycles.json", cycles, folder, workload, float(seconds) * share)
        short, long = zip(*means, strict=True)
        bias = paired_ratio(Series.of(short), Series.of(long))
        print(
            f"{name}: turns read {bias.value - 1:+.1%} ({bias.low - 1:+.1%} to {bias.high - 1:+.1%}) against "
            f"{statistics.fmean(long) / 1e6:.1f} ms a step, over {len(means)} cycles",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
