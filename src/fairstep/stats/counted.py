"""Which of a case's steps count. The measuring loop and the analysis both ask here, so that they agree."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from fairstep.records.blocks import Blocks, Numbers, joined
from fairstep.records.model import HostFacts, Phase, Sample
from fairstep.records.trial import Trial
from fairstep.stats import intervals
from fairstep.stats.busy.clean_turns import HIT_FROM
from fairstep.stats.busy.disturbance import Arms, disturbed_rounds
from fairstep.stats.busy.pauses import pauses_s
from fairstep.stats.busy.stalls import stalled_ns, without_waits
from fairstep.stats.busy.waits import Waits
from fairstep.stats.intervals import Estimate, Series
from fairstep.stats.periodic import evened_out
from fairstep.stats.warmup import Trace, Warmup, recurring_warmup

TRACED: tuple[Phase, ...] = ("warmup", "settle", "timed", "anchor")
WARMUP_MARGIN = 1.2
BIAS_CONFIDENCE = 0.99
TOLERATED_BIAS = 0.02
_COMMON_FROM = 2
_LONGEST_OWN = 2

_traces: WeakKeyDictionary[Trial, Trace] = WeakKeyDictionary()
_means: WeakKeyDictionary[Trial, tuple[float, float]] = WeakKeyDictionary()


@dataclass(frozen=True)
class CountedSteps:
    trials: list[list[Trial]]
    """For each arm, those that outlasted the warm-up and were not disturbed. Turns inside it are relabelled.

    Their `queued_s` is only what other programs and a hypervisor's pauses caused, and `stolen_s` is the pauses' part.
    """
    phase: Phase
    """That of the steps which count: `timed`, or `anchor` if short turns misread an arm."""
    disturbed_rounds: list[int]


def counted_steps(
    arms: Arms, samples: Sequence[Sample], host: HostFacts, whole_trials: bool = False, sittings: Sequence[range] = ()
) -> CountedSteps:
    """From the timed trials of each arm. One that would have only disturbed rounds left keeps them.

    `sittings` has the rounds of each, if there were several. A quiet one does not make up for a busy one.
    """
    disturbed = disturbed_rounds(samples, arms, host)
    undisturbed = [sample for sample in samples if sample.round not in disturbed]
    waits = {rounds: Waits(arms, [one for one in undisturbed if one.round in rounds], host) for rounds in sittings}
    overall, paused = Waits(arms, undisturbed, host), pauses_s(arms)

    def judged(trial: Trial) -> Trial:
        own = next((found for rounds, found in waits.items() if trial.round in rounds), overall)
        return _with_waits(trial, own.of(trial), paused[trial])

    arms = [list(map(judged, trials)) for trials in arms]
    warm = [_after_warmup([trials])[0] for trials in arms] if whole_trials else _after_warmup(arms)
    kept = [[trial for trial in trials if trial.round not in disturbed] or trials for trials in warm]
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
    is_queued = any(np.nansum(blocks.queued_s) for blocks in counted)
    logged = [blocks.step_ns.astype(np.float64) for blocks in whole]
    eased = without_waits(whole) if is_queued else logged
    evened = evened_out(eased, marks)
    traces = [own + (raw - less) for own, raw, less in zip(evened, logged, eased, strict=True)]

    def by_block(steps: Iterable[Numbers]) -> Numbers:
        return joined(blocks.sums(own) for blocks, own in zip(counted, steps, strict=True)) / 1e9

    stalls = (stalled_ns(trace[marked]) for trace, marked in zip(evened, marks, strict=True))
    turns = [trial for trial, blocks in zip(trials, counted, strict=True) for _ in range(len(blocks))]
    return Series(
        seconds=by_block(trace[marked] for trace, marked in zip(traces, marks, strict=True)),
        amounts=joined(blocks.sums(blocks.items) for blocks in counted),
        rounds=[trial.opened.round for trial in turns],
        parents=[trial.opened.parent for trial in turns],
        queued_s=np.nan_to_num(joined(blocks.queued_s for blocks in counted)) if is_queued else None,
        stalled_s=by_block(stalls) if is_queued else None,
    )


def paired_series(arms: Arms, phase: Phase, whole_trials: bool = False) -> list[Series]:
    """Of the rounds in which all arms took the same turns, or had a whole trial."""

    def shape(trial: Trial) -> tuple[int, int]:
        turns = len(trial.blocks_of(phase))
        return trial.round, min(turns, 1) if whole_trials else turns

    shared = set.intersection(*(set(map(shape, trials)) for trials in arms))
    return [series([trial for trial in trials if shape(trial) in shared], phase) for trials in arms]


def clean_step_ns(blocks: Blocks) -> Numbers:
    """The steps of those blocks that no other program held up."""
    is_hit = 1e9 * blocks.queued_s > HIT_FROM * blocks.sums(blocks.step_ns)
    return blocks.step_ns[~np.repeat(is_hit, blocks.sizes)]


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
    if trial not in _means:
        timed, anchor = clean_step_ns(trial.blocks_of("timed")), clean_step_ns(trial.blocks_of("anchor"))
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


def _with_waits(trial: Trial, by_programs_s: Numbers, paused_s: Numbers) -> Trial:
    blocks, queued_s = trial.blocks_of(), by_programs_s + paused_s
    if not queued_s.any() and not np.nansum(blocks.queued_s):
        return trial
    judged = replace(trial, blocks=blocks.with_waits(queued_s=queued_s, stolen_s=paused_s))
    _traces[judged] = trace_of(trial)
    return judged


def _without_turns(trial: Trial, turns: int) -> Trial:
    if not turns:
        return trial
    blocks = trial.blocks_of()
    cold = blocks.are(*TRACED) & (np.cumsum(blocks.are("timed")) <= turns)
    warmed = replace(trial, blocks=blocks.relabelled(cold, "warmup"))
    _traces[warmed] = trace_of(trial)
    return warmed
