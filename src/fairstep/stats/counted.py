"""Which of a case's steps count. The measuring loop and the analysis both ask here, so that they agree."""

from fairstep.stats.clean_turns import own_stalls_ns
from fairstep.stats.disturbance import busy_rounds, counts_waits
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from fairstep.records.blocks import joined
from fairstep.records.model import HostFacts, Phase, Sample
from fairstep.records.trial import Trial
from fairstep.stats import intervals
from fairstep.stats.disturbance import disturbed_rounds
from fairstep.stats.intervals import Estimate, Series
from fairstep.stats.periodic import evened_out
from fairstep.stats.warmup import Trace, Warmup, recurring_warmup

TRACED: tuple[Phase, ...] = ("warmup", "settle", "timed", "anchor")
WARMUP_MARGIN = 1.2
BIAS_CONFIDENCE = 0.99
TOLERATED_BIAS = 0.02
_COMMON_FROM = 2
_LONGEST_OWN = 2

Arms = Sequence[Sequence[Trial]]

_traces: WeakKeyDictionary[Trial, Trace] = WeakKeyDictionary()
_quiet: WeakKeyDictionary[Trial, Trial] = WeakKeyDictionary()
_means: WeakKeyDictionary[Trial, tuple[float, float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class CountedSteps:
    trials: list[list[Trial]]
    """For each arm, those that outlasted the warm-up and were not disturbed. Turns inside it are relabelled."""
    phase: Phase
    """That of the steps which count: `timed`, or `anchor` if short turns misread an arm."""
    disturbed_rounds: list[int]


def counted_steps(arms: Arms, samples: Sequence[Sample], host: HostFacts) -> CountedSteps:
    """From the timed trials of each arm. One that would have only disturbed rounds left keeps them."""
    disturbed = disturbed_rounds(samples, arms, host)
    busy = busy_rounds(samples, arms, host) if counts_waits(arms) else frozenset()
    arms = [[trial if trial.round in busy else _unqueued(trial) for trial in trials] for trials in arms]
    kept = [[trial for trial in trials if trial.round not in disturbed] or trials for trials in _after_warmup(arms)]
    biases = [turn_bias(trials) for trials in kept if trials]
    is_misread = None not in biases and any(map(is_biased, biases))
    return CountedSteps(kept, "anchor" if is_misread else "timed", sorted(disturbed))


def trace_of(trial: Trial) -> Trace:
    """Only for a trial that has ended."""
    if trial not in _traces:
        _traces[trial] = Trace(trial.blocks_of(*TRACED).step_ns)
    return _traces[trial]


def needed_warmup(trials: Sequence[Trial]) -> Warmup:
    found = recurring_warmup([trace_of(trial) for trial in trials])
    return Warmup(round(WARMUP_MARGIN * found.steps), WARMUP_MARGIN * found.seconds)


def _after_warmup(arms: Arms) -> list[list[Trial]]:
    """The same trials, in which every turn taken before all arms were warm is relabelled as warm-up.

    A round that has no turn left is dropped, unless none has: then nothing is cut, and the audit sees the trend.
    """
    cold_turns: dict[int, int] = defaultdict(int)
    for trials in filter(None, arms):
        needed = needed_warmup(trials)
        for trial in trials:
            cold_turns[trial.round] = max(cold_turns[trial.round], _turns_within(trial, needed))
    warmed = [[_without_turns(trial, cold_turns[trial.round]) for trial in trials] for trials in arms]
    kept = [[trial for trial in trials if trial.blocks_of("timed")] for trials in warmed]
    return kept if all(left or not had for left, had in zip(kept, arms, strict=True)) else [list(had) for had in arms]


def series(trials: Sequence[Trial], phase: Phase) -> Series:
    """Seconds and items. A periodic stall is spread over all steps."""
    whole, counted = ([trial.blocks_of(*phases) for trial in trials] for phases in ((), (phase,)))
    marks = [np.repeat(blocks.are(phase), blocks.sizes) for blocks in whole]
    traces = evened_out([blocks.step_ns.astype(np.float64) for blocks in whole], marks)
    spent_ns = [blocks.sums(trace[marked]) for blocks, trace, marked in zip(counted, traces, marks, strict=True)]
    turns = [trial for trial, blocks in zip(trials, counted, strict=True) for _ in range(len(blocks))]
    queued_s = [np.nan_to_num(blocks.queued_s) for blocks in counted]
    stalled_ns = (
        own_stalls_ns(trace[marked], blocks.sizes, 1e9 * queued)
        for blocks, trace, marked, queued in zip(counted, traces, marks, queued_s, strict=True)
        if len(blocks)
    )
    is_queued = any(queued.any() for queued in queued_s)
    return Series(
        queued_s=joined(queued_s) if is_queued else None,
        stalled_s=joined(stalled_ns) / 1e9 if is_queued else None,
        seconds=joined(spent_ns) / 1e9,
        amounts=joined(blocks.sums(blocks.items) for blocks in counted),
        rounds=[trial.opened.round for trial in turns],
        parents=[trial.opened.parent for trial in turns],
    )


def paired_series(arms: Arms, phase: Phase) -> list[Series]:
    """Of the rounds in which all arms took the same turns."""
    shared = set.intersection(*({(t.round, len(t.blocks_of(phase))) for t in trials} for trials in arms))
    return [series([t for t in trials if (t.round, len(t.blocks_of(phase))) in shared], phase) for trials in arms]


def turn_bias(trials: Sequence[Trial], confidence: float = BIAS_CONFIDENCE) -> Estimate | None:
    """The mean step in short turns over that in the same trials' long blocks. None without long blocks."""
    if not (means := [both for both in map(_short_and_long, trials) if both]):
        return None
    short, long = zip(*means, strict=True)
    return intervals.paired_ratio(Series.of(short), Series.of(long), confidence)


def is_biased(bias: Estimate | None) -> bool:
    if bias is None or bias.low is None or bias.high is None:
        return False
    return bias.low > 1 + TOLERATED_BIAS or bias.high < 1 - TOLERATED_BIAS


def _short_and_long(trial: Trial) -> tuple[float, float] | None:
    if np.nansum(trial.blocks_of().queued_s):  # Its one long block has met another share of the load than its turns.
        return None
    if trial not in _means:
        timed, anchor = trial.blocks_of("timed").step_ns, trial.blocks_of("anchor").step_ns
        if not (fewest := min(len(timed), len(anchor))):
            return None
        # A cost too rare to be sure of a place in the long block would pass for a bias.
        cap = np.quantile(np.concatenate([timed, anchor]), max(0.5, 1 - _COMMON_FROM / fewest), method="higher")
        _means[trial] = float(np.minimum(timed, cap).mean()), float(np.minimum(anchor, cap).mean())
    return _means[trial]


def _turns_within(trial: Trial, recurring: Warmup) -> int:
    """A slow start that recurs need not always last as long, so the trial's own counts too, within reason."""
    own = trace_of(trial).warmup()
    own_s = WARMUP_MARGIN * own.seconds if own.seconds <= _LONGEST_OWN * recurring.seconds else 0.0
    blocks = trial.blocks_of(*TRACED)
    steps, spent_ns = (np.cumsum(each) - each for each in (blocks.sizes, blocks.sums(blocks.step_ns)))
    cold = (steps < recurring.steps) | (spent_ns < max(recurring.seconds, own_s) * 1e9)
    return int((cold & blocks.are("timed")).sum())


def _unqueued(trial: Trial) -> Trial:
    if not np.nansum(trial.blocks_of().queued_s):
        return trial
    if trial not in _quiet:
        _quiet[trial] = replace(trial, blocks=trial.blocks_of().unqueued())
        _traces[_quiet[trial]] = trace_of(trial)
    return _quiet[trial]


def _without_turns(trial: Trial, turns: int) -> Trial:
    if not turns:
        return trial
    blocks = trial.blocks_of()
    cold = blocks.are(*TRACED) & (np.cumsum(blocks.are("timed")) <= turns)
    warmed = replace(trial, blocks=blocks.relabelled(cold, "warmup"))
    _traces[warmed] = trace_of(trial)
    return warmed
