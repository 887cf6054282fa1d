"""Cases on simulated hosts, whose true step times are known. The estimates and the stopping rule are the real ones."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import signal

from fairstep.stats import intervals, stopping
from fairstep.stats.intervals import Series
from fairstep.stats.pairs import Pair
from fairstep.stats.sittings import Seen, deviation_of, drift_of

BLOCK_S = 0.03
TURNS = 44
GAP = 18
"""Blocks of time that pass between rounds."""
BLOCK_NOISE = 0.06


@dataclass(frozen=True)
class Host:
    """Deviations are relative, and drawn for each run from a third of the given size up to all of it."""

    wander: float = 0.0
    memory_s: float = 1.0
    """The time in which the wander's autocorrelation falls to 1/e."""
    spikes: float = 0.0
    """The share of blocks that are hit by a Pareto-distributed delay."""
    trial_offset: float = 0.0
    parent_offset: float = 0.0
    stall: float = 0.0
    """The cost of every 25th step, in steps."""


KINDS = {
    # Neighbouring rounds correlate by about 0.5, as on a shared cloud host, and 0.1.
    "drift": Host(wander=0.2, memory_s=3.4),
    "correlated noise": Host(wander=0.3, memory_s=0.7),
    "heavy tails": Host(spikes=0.05),
    "per-process offsets": Host(trial_offset=0.04, parent_offset=0.015),
    "periodic stalls": Host(stall=25),
}
QUANTITIES = ("ratio, one parent", "ratio, separate parents", "absolute time", "ratio across hosts")
_SPIKE_SHAPE, _SPIKE_SIZE = 2.5, 2.0


def case(host, random, step_s, shared):
    """Each arm's series, and whether the case stopped early. Its length and target vary as users' would."""
    rounds, target = random.integers(8, 25), random.choice([0.01, 0.02, 0.05])
    size, slots = random.uniform(1 / 3, 1), 2 * TURNS + GAP
    # The first trial is three times as long as the others.
    round_of = np.maximum(0, np.arange(rounds + 2) - 2)
    keep = math.exp(-BLOCK_S / host.memory_s)
    shocks = random.normal(size=len(round_of) * slots) * math.sqrt(1 - keep**2)
    level = signal.lfilter([1], [1, -keep], shocks, zi=[keep * random.normal()])[0] * size * host.wander
    # The host's speed averages to 1 over time, so the long-run time per step is the nominal one.
    speed = np.exp(level - (size * host.wander) ** 2 / 2).reshape(-1, slots)[:, : 2 * TURNS].reshape(-1, TURNS, 2)
    swapped = random.random(len(round_of)) < 0.5
    speed[swapped] = speed[swapped, :, ::-1]
    generation = round_of * 6 // rounds
    arms = []
    for arm, nominal_s in enumerate(step_s):
        steps = np.maximum(1, np.round(BLOCK_S / nominal_s * speed.mean(axis=2)))
        ends = np.cumsum(steps + random.integers(3, 6, steps.shape), axis=1) + random.integers(25, size=(len(steps), 1))
        work = (steps + host.stall * (ends // 25 - (ends - steps) // 25)) / (1 + host.stall / 25)
        spikes = (random.random(steps.shape) < host.spikes) * random.pareto(_SPIKE_SHAPE, steps.shape) * _SPIKE_SIZE
        work *= (1 + spikes) / (1 + host.spikes * _SPIKE_SIZE / (_SPIKE_SHAPE - 1))
        work *= random.normal(1, size * BLOCK_NOISE, steps.shape)
        offsets = random.normal(1, size * host.trial_offset, rounds)[round_of]
        if not shared:
            offsets *= random.normal(1, size * host.parent_offset, 6)[generation]
        seconds = nominal_s * work / speed[:, :, arm] * offsets[:, None]
        parents = np.zeros_like(round_of) if shared else 2 * generation + arm
        arms.append([seconds.ravel(), steps.ravel(), *(np.repeat(x, TURNS) for x in (round_of, parents))])
    for done in range(stopping.EARLIEST_STOP, rounds + 1):
        series = [Series(*(column[: (done + 2) * TURNS] for column in arm)) for arm in arms]
        if stopping.precise_enough(series, target):
            return series, True
    return series, False


def trial_run(host, quantity, random):
    """An estimate as the report would give it, its true value, and whether a case stopped early."""
    slow_s, fast_s = 0.0039, 0.003
    if quantity == "ratio across hosts":
        (here, early), (there, other_early) = (case(host, random, [s, 0.002], False) for s in (slow_s, fast_s))
        return intervals.unpaired_ratio(here[0], there[0]), slow_s / fast_s, early or other_early
    if quantity == "absolute time":
        (alone,), early = case(host, random, [fast_s], shared=True)
        estimate = intervals.mean(alone)
        return stopping.allowing_for_stop(estimate, alone.round_count) if early else estimate, fast_s, early
    pair, early = case(host, random, [slow_s, fast_s], shared=quantity == "ratio, one parent")
    estimate = intervals.paired_ratio(*pair)
    if early:
        estimate = stopping.allowing_for_stop(estimate, Pair.of(*pair).units)
    return estimate, slow_s / fast_s, early


def coverage(host, quantity, runs, seed=0):
    """The share of intervals that hold the truth, and the share of runs that stopped early."""
    random = np.random.default_rng(seed)
    results = [trial_run(host, quantity, random) for _ in range(runs)]
    return np.mean([e.low <= truth <= e.high for e, truth, _ in results]), np.mean([early for *_, early in results])


def held_from_sittings(drift, runs, seed=0):
    """The share of absolute intervals that hold the long-run mean, from three sittings on different days."""
    random, held = np.random.default_rng(seed), 0
    for _ in range(runs):
        seconds = np.repeat(random.lognormal(-(drift**2) / 2, drift, 3), 10) * random.normal(1, 0.02, 30)
        seen = [Seen(day * 86_400, own.sum(), 10) for day, own in enumerate(seconds.reshape(3, 10))]
        estimate = intervals.mean(replace(Series.of(seconds), drift=drift_of(seen, deviation_of(seen))))
        held += estimate.low <= 1 <= estimate.high
    return held / runs


def held_after_looks(most, runs, seed=0):
    """The share of last intervals that hold 1, for a user who measures identical arms again until one wins."""
    random, held = np.random.default_rng(seed), 0

    def is_held(ratios, looks):
        estimate = stopping.allowing_for_looks(intervals.geometric_mean(ratios), len(ratios), looks)
        return estimate.low <= 1 <= estimate.high

    for _ in range(runs):
        ratios = random.lognormal(0, 0.02, 12 * most)
        held += all(is_held(ratios[: 12 * looks], looks) for looks in range(1, most + 1))
    return held / runs
