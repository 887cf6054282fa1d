"""How long to warm up, how many steps make a block, and when to stop. One rule serves every arm."""

import math
import random
import statistics
from collections.abc import Sequence
from itertools import combinations

from fairstep.records.run import Trial
from fairstep.stats import intervals
from fairstep.stats.warmup import Warmup, find_warmup

# A host's speed changes within a tenth of a second, so only blocks shorter than that see the same host.
BLOCK_S = 0.04
# A thawed process finds its caches cold. Steps in this first part of a block are logged and not counted.
SETTLE_S = 0.015
# Beside a step this long, cold caches cost under a percent, and a settling step would halve the sample.
NO_SETTLING_FROM_S = 0.25
WARMUP_BLOCK_S = 0.25
FEWEST_TURNS = 2
EARLIEST_STOP = 6
MOST_CHECK_STEPS = 50
MOST_FIRST_WARMUPS = 3
_WARMUP_MARGIN = 1.3
_RECENT_NS = 1e9
_PREFETCH_TEST_S = 2.0
_WAITING_SHARE = 0.05
_BLOCK_PER_FREE_BATCH = 4


def first_warmup_s(budget_s: float) -> float:
    """Per arm. It is long, since a short trial would never see a slow start end."""
    return min(max(budget_s / 18, 0.5), 30.0)


def turns_s(budget_s: float, arms: int) -> float:
    """Per round. Longer rounds waste less on start-up, and more rounds give a better-founded interval."""
    return min(max(budget_s / 60, 0.5), 10.0) * arms


def check_steps(budget_s: float, slowest_step_s: float) -> int:
    return min(MOST_CHECK_STEPS, int(budget_s / 50 / slowest_step_s))


def recent_step_s(trial: Trial) -> float:
    """The mean of about the last second of steps. The very first counts only while there is no other."""
    total_ns = steps = 0
    for block in reversed(trial.blocks[1:] or trial.blocks):
        total_ns, steps = total_ns + sum(block.step_ns), steps + len(block.step_ns)
        if total_ns >= _RECENT_NS:
            break
    return total_ns / steps / 1e9


def steps_in(seconds: float, step_s: float) -> int:
    return max(1, round(seconds / step_s))


def prefetch_test_steps(trial: Trial) -> int:
    """The length of an unbroken block that would show whether steps wait for the trial's helpers, if it has any."""
    helpers = trial.blocks[-1].helpers
    return min(10 * helpers, max(helpers + 2, steps_in(_PREFETCH_TEST_S, recent_step_s(trial))))


def free_batches(trial: Trial) -> int:
    """A generous count of the batches that a freeze can give this trial for nothing, judged from its last block.

    A helper that waits for a disk or a network goes on waiting while frozen, and has its batch ready on waking.
    That matters only if the steps would otherwise have waited for it.
    """
    block = trial.blocks[-1]
    waits = sum(block.data_ns or []) > _WAITING_SHARE * sum(block.step_ns)
    return 2 * block.helpers if waits else 0


def settle_steps(step_s: float, free: int, draw: random.Random) -> int:
    """Varied, or a cost that recurs every so many steps could keep landing among them, or keep missing them."""
    least = max(free, 0 if step_s >= NO_SETTLING_FROM_S else math.ceil(SETTLE_S / step_s))
    return draw.randint(least, least + math.ceil(least / 2))


def block_s(step_s: float, free: int) -> float:
    """What one arm needs of a block. Every arm gets the longest that any needs."""
    return max(BLOCK_S, step_s, _BLOCK_PER_FREE_BATCH * free * step_s)


def warmup_for(earlier: Sequence[Sequence[Trial]]) -> tuple[float, list[int]]:
    """The seconds for which every arm warms up, and the steps that each needs, from its earlier trials.

    A real slow start recurs in every trial, and a slow spell of the host does not: hence the median.
    """
    found: list[list[Warmup]] = [
        [find_warmup(trial.step_ns("warmup", "timed")) for trial in trials] for trials in earlier
    ]
    seconds = max(statistics.median_low(warmup.seconds for warmup in arm) for arm in found)
    steps = [statistics.median_low(warmup.steps for warmup in arm) for arm in found]
    return max(WARMUP_BLOCK_S, _WARMUP_MARGIN * seconds), [math.ceil(_WARMUP_MARGIN * n) for n in steps]


def precise_enough(arms: Sequence[Sequence[Trial]], target_error: float) -> bool:
    """Whether every ratio's interval is within the target. With one arm, its own interval is."""
    series = [[trial.seconds_per_item() for trial in trials] for trials in arms]
    if len(series[0]) < EARLIEST_STOP:
        return False
    estimates = [intervals.paired_ratio(*pair) for pair in combinations(series, 2)] or [intervals.mean(series[0])]
    return all(estimate.error is not None and estimate.error <= target_error for estimate in estimates)
