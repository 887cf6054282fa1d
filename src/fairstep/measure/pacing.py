"""How long trials, turns and blocks last. One rule serves every arm."""

import random
import statistics
from collections.abc import Iterable, Mapping, Sequence

from fairstep.records.trial import Trial
from fairstep.stats.intervals import FEWEST_ROUNDS
from fairstep.stats.periodic import stalls_in

# A shared host's speed changes on every time scale, so the shorter the blocks, the more of it cancels.
BLOCK_S = 0.018
# A thawed process finds its caches cold. Steps in this first part of a block are logged and not counted.
# The longer the others ran, the colder they are: settling lasts a third of the block, between these bounds.
SETTLE_S, LONGEST_SETTLE_S = 0.006, 0.06
# Beside a step this long, cold caches cost under a percent, and a settling step would halve the sample.
NO_SETTLING_FROM_S = 0.2
# Beside a very slow arm, a fast one would otherwise log millions of steps in one block.
MOST_BLOCK_STEPS = 20_000
# An idle GPU changes its clock, so beside one every arm's blocks are long, and a third as much again settles.
ACCELERATOR_BLOCK_S = 1.0
# Matrix products before a GPU's turns: in the first round from cold, and in later ones to make up for the pause.
FIRST_SOAK_S, LATER_SOAK_S = 10.0, 2.0
LEAST_WARMUP_S = 0.1
FEWEST_TURNS = 2
MOST_CHECK_STEPS = 50
CHECK_STEPS_FOR_GRAPHS = 8
"""Enough to get past the steps before a capture."""
TRACED_STEPS = 5
FIRST_ROUND_SHARE = 0.6
DETAILED_ROUNDS = 3
"""The first rounds also split steps into their parts, and time evaluations and checkpoints."""
ANCHOR_SHARE = 0.1
TURNS_PER_ORDER = 16
REPLAY_SHARE = 0.15
"""Of the budget."""
LEAST_REPLAY_S = 1.0
"""Per arm, however small the budget."""
FEWEST_WHOLE_ROUNDS = 4
SHORTEST_SCRIPT = 10
"""In steps: a first one, a warm-up, a few turns and an inspection."""
_ENDLESS = 10**12
_SHORT_BLOCKS, _SHORTEST_BLOCK_S = 4, 0.007
_MOST_INSPECTED_STEPS = 4
_BLOCKS_IN_ANCHOR = 3
_BLOCK_PER_SETTLING = 3
_LONG_BLOCK_S = 1.0
_RECENT_NS, _RECENT_STEPS = 1e9, 50
_FIRST_TRIAL_STEPS = 53
_FEWEST_STEPS = 30
"""Of an arm in a case: the parity check and its repeats, the inspections, and the fewest rounds."""
_HEAVY_SHARE = 0.05
_SPLIT_S = 0.1
_PREFETCH_TEST_S = 2.0
_WAITING_SHARE = 0.05
_GENERATIONS = 6
_GENERATION_PER_START = 4
_RENEWAL_SHARE = 0.25


def first_trial_s(budget_s: float, arms: int) -> float:
    """Per arm. It is long, since a short trial would never see a slow start end."""
    return min(max(budget_s / 12, 5.0), FIRST_ROUND_SHARE * budget_s / arms, 60.0)


def first_trial_steps(step_ns: Sequence[int]) -> int:
    """Enough to meet twice a cost that comes every 25 steps, or one that has come once and was heavy."""
    heavy_ns = _HEAVY_SHARE * sum(step_ns)
    heavy = [place for place in stalls_in(step_ns) if step_ns[place] > heavy_ns]
    return max(_FIRST_TRIAL_STEPS, 2 * heavy[0] + 3 if len(heavy) == 1 else 0)


def turns_s(budget_s: float, arms: int, overhead_s: float) -> float:
    """Per round. Longer rounds waste less on starting, and more rounds give a better-founded interval."""
    return max(min(max(budget_s / 45, 0.4), 10.0) * arms, min(2 * overhead_s, budget_s / 10))


def renewing_pays(budget_s: float, start_s: float) -> bool:
    """Whether the budget can spare enough parents to show their offsets. If not, an interval assumes those."""
    return (_GENERATIONS - 2) * start_s <= _RENEWAL_SHARE * budget_s


def generation_s(budget_s: float, start_s: float) -> float:
    """How long parents are kept where arms cannot share one. An interval needs several, and each costs `start_s`."""
    return min(budget_s / _GENERATIONS, _GENERATION_PER_START * start_s)


def check_steps(budget_s: float, slowest_step_s: float) -> int:
    """Two show one update. A third is run unless it alone would take a fiftieth of the budget and half a second."""
    affordable = int(budget_s / 50 / slowest_step_s)
    return min(MOST_CHECK_STEPS, max(affordable, 3 if affordable or slowest_step_s < 0.5 else 2))


def inspected_steps(budget_s: float, slowest_step_s: float) -> int:
    return max(1, min(_MOST_INSPECTED_STEPS, int(max(budget_s / 50, 0.5) / slowest_step_s)))


def most_steps_at_once(length: int | None) -> int:
    """For a script that ends after `length` steps, which has to fit in a warm-up and several turns."""
    return max(1, (length or _ENDLESS) // 10)


def steps_for_turns(length: int | None) -> int:
    """From its first step on. The rest is kept for splitting steps and inspecting them."""
    return length - min(length // 3, most_steps_at_once(length) + 2 * _MOST_INSPECTED_STEPS) if length else _ENDLESS


def short_blocks(step_s: float, block_s: float) -> list[int]:
    """The steps of each, in place of one block. They have a better chance to fall between other programs' bursts."""
    return [timed_steps(step_s, max(_SHORTEST_BLOCK_S, block_s / _SHORT_BLOCKS))] * _SHORT_BLOCKS


def unhindered_step_s(trial: Trial) -> float:
    """Roughly, where other programs hold up many of its steps."""
    steps = [ns for block in trial.blocks[-_RECENT_STEPS:] for ns in block.step_ns]
    return statistics.quantiles(steps, n=4, method="inclusive")[0] / 1e9


def recent_step_s(trial: Trial) -> float:
    """The mean of the last second, or of the last 50 steps. The very first counts only while there is no other."""
    total_ns = steps = 0
    for block in (block for block in reversed(trial.blocks[1:]) if block.phase not in ("compile", "check")):
        total_ns, steps = total_ns + sum(block.step_ns), steps + len(block.step_ns)
        if total_ns >= _RECENT_NS and steps >= _RECENT_STEPS:
            break
    return (total_ns / steps if steps else trial.blocks[0].step_ns[0]) / 1e9


def steps_in(seconds: float, step_s: float) -> int:
    return max(1, round(seconds / step_s))


def split_steps(trial: Trial, free: int | None) -> int:
    """Until the trial's `free` batches are known, enough steps to show whether it waits for its helpers."""
    step_s, helpers = recent_step_s(trial), trial.blocks[-1].helpers
    if free is None and helpers:
        return min(10 * helpers, max(helpers + 2, steps_in(_PREFETCH_TEST_S, step_s)))
    return min(max(steps_in(_SPLIT_S, step_s), 2 * (free or 0)), MOST_BLOCK_STEPS)


def free_batches(trial: Trial) -> int:
    """A generous count of the batches that a freeze can give this trial for nothing, from its last, split block.

    A helper that waits for a disk or a network goes on waiting while frozen, and has its batch ready on waking.
    That matters only if the steps would otherwise have waited for it.
    """
    block = trial.blocks[-1]
    waits = sum((block.parts_ns or {}).get("data", [])) > _WAITING_SHARE * sum(block.step_ns)
    return 2 * block.helpers if waits else 0


def least_block_s(devices: Iterable[str]) -> float:
    return BLOCK_S if all(device == "cpu" for device in devices) else ACCELERATOR_BLOCK_S


def least_case_s(devices: Sequence[str]) -> float:
    """What the soaks and turns of the fewest rounds take, given each arm's device."""
    soaks_s = len(set(devices) - {"cpu"}) * (FIRST_SOAK_S + (FEWEST_ROUNDS - 1) * LATER_SOAK_S)
    return soaks_s + FEWEST_ROUNDS * FEWEST_TURNS * len(devices) * least_block_s(devices) * (
        1 + 1 / _BLOCK_PER_SETTLING
    )


def useful_case_s(arms: int) -> float:
    """Beside a GPU: a budget that pays for eight rounds or more, of several turns each."""
    return 60.0 + 45.0 * arms


def long_steps_s(arms: int, slowest_step_s: float) -> float:
    """What a case takes whatever its budget. Each arm's blocks last as long as the slowest arm's step."""
    return _FEWEST_STEPS * arms * slowest_step_s


def settle_steps(step_s: float, free: int, block_s: float, draw: random.Random, device: str = "cpu") -> int:
    """Varied, or a cost that recurs every so many steps could keep landing among them, or keep missing them."""
    if device == "cpu" and not _settles(step_s, free):
        return 0
    longest_s = LONGEST_SETTLE_S if device == "cpu" else ACCELERATOR_BLOCK_S / _BLOCK_PER_SETTLING
    seconds = min(max(block_s / _BLOCK_PER_SETTLING, SETTLE_S), longest_s)
    least = max(free, 1, seconds / step_s)
    return int(least * draw.uniform(1, 1.5) + draw.random())


def timed_steps(step_s: float, block_s: float) -> int:
    return min(steps_in(block_s, step_s), MOST_BLOCK_STEPS)


def block_s(step_s: Mapping[str, float], free: Mapping[str, int], least_s: float = BLOCK_S) -> float:
    """Every arm gets the longest block that any needs: a whole step, and a few times its settling."""

    def steps(arm: str) -> int:
        spare = free.get(arm, 0)
        return max(2, _BLOCK_PER_SETTLING * spare) if _settles(step_s[arm], spare) else 1

    return max(least_s, *(one * steps(arm) for arm, one in step_s.items()))


def anchor_s(step_s: Mapping[str, float], free: Mapping[str, int], wanted_s: float, least_s: float = BLOCK_S) -> float:
    """Per arm. Nothing where no arm could be changed by a freeze, or every block is already a long one."""
    if block_s(step_s, free, least_s) >= _LONG_BLOCK_S or not any(
        _settles(one, free.get(arm, 0)) for arm, one in step_s.items()
    ):
        return 0.0
    return max(wanted_s, _BLOCKS_IN_ANCHOR * block_s(step_s, free))


def _settles(step_s: float, free: int) -> bool:
    return bool(free) or step_s < NO_SETTLING_FROM_S
