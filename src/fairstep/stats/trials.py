"""Which of a case's steps count. The measuring loop and the analysis both ask here, so that they agree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from fairstep.records.model import Phase
from fairstep.records.run import Trial
from fairstep.stats import intervals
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


def trace_of(trial: Trial) -> Trace:
    """Only for a trial that has ended."""
    if trial not in _traces:
        _traces[trial] = Trace(trial.step_ns(*TRACED))
    return _traces[trial]


def needed_warmup(trials: Sequence[Trial]) -> Warmup:
    found = recurring_warmup([trace_of(trial) for trial in trials])
    return Warmup(round(WARMUP_MARGIN * found.steps), WARMUP_MARGIN * found.seconds)


def after_warmup(arms: Arms) -> list[list[Trial]]:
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


def series(trials: Sequence[Trial], phase: Phase, per: Literal["item", "step"] = "item", even: bool = True) -> Series:
    """Unless `even`, periodic stalls stay where they fell."""
    sizes = [[len(block.step_ns) for block in trial.blocks] for trial in trials]
    counted = [np.repeat([b.phase == phase for b in t.blocks], n) for t, n in zip(trials, sizes, strict=True)]
    traces = evened_out(trials, counted) if even else [np.array(trial.step_ns(), np.float64) for trial in trials]
    blocks = [
        (trial, block, float(spent_ns) / 1e9)
        for trial, step_ns, n in zip(trials, traces, sizes, strict=True)
        for block, spent_ns in zip(trial.blocks, np.add.reduceat(step_ns, np.cumsum(n) - n), strict=True)
        if block.phase == phase
    ]
    return Series(
        seconds=[seconds for *_, seconds in blocks],
        amounts=[sum(block.items) if per == "item" else len(block.items) for _, block, _ in blocks],
        rounds=[trial.round for trial, *_ in blocks],
        parents=[trial.opened.parent for trial, *_ in blocks],
    )


def paired_series(arms: Arms, phase: Phase) -> list[Series]:
    """Of the rounds in which all arms took the same turns."""
    shared = set.intersection(*({(t.round, len(t.blocks_of(phase))) for t in trials} for trials in arms))
    return [series([t for t in trials if (t.round, len(t.blocks_of(phase))) in shared], phase) for trials in arms]


def turn_bias(trials: Sequence[Trial], confidence: float = BIAS_CONFIDENCE) -> Estimate | None:
    """The mean step in short turns over that in the same trials' long blocks. None without long blocks."""
    short, long = [], []
    for trial in trials:
        if anchor := trial.step_ns("anchor"):
            timed = trial.step_ns("timed")
            # A cost too rare to be sure of a place in the long block would pass for a bias.
            common = max(0.5, 1 - _COMMON_FROM / min(len(anchor), len(timed)))
            cap = np.quantile([*timed, *anchor], common, method="higher")
            short.append(float(np.minimum(timed, cap).mean()))
            long.append(float(np.minimum(anchor, cap).mean()))
    return intervals.paired_ratio(Series.of(short), Series.of(long), confidence) if long else None


def is_biased(bias: Estimate | None) -> bool:
    if bias is None or bias.low is None or bias.high is None:
        return False
    return bias.low > 1 + TOLERATED_BIAS or bias.high < 1 - TOLERATED_BIAS


def counted_phase(arms: Arms) -> Phase:
    """The short turns, unless they misread an arm. Then every arm is read from its long blocks."""
    biases = [turn_bias(trials) for trials in arms if trials]
    return "anchor" if None not in biases and any(map(is_biased, biases)) else "timed"


def _turns_within(trial: Trial, recurring: Warmup) -> int:
    """A slow start that recurs need not always last as long, so the trial's own counts too, within reason."""
    own = trace_of(trial).warmup()
    own_s = WARMUP_MARGIN * own.seconds if own.seconds <= _LONGEST_OWN * recurring.seconds else 0.0
    turns = steps = spent_ns = 0
    for block in trial.blocks_of(*TRACED):
        if steps >= recurring.steps and spent_ns >= max(recurring.seconds, own_s) * 1e9:
            break
        turns += block.phase == "timed"
        steps, spent_ns = steps + len(block.step_ns), spent_ns + sum(block.step_ns)
    return turns


def _without_turns(trial: Trial, turns: int) -> Trial:
    if not turns:
        return trial
    timed = [index for index, block in enumerate(trial.blocks) if block.phase == "timed"]
    warm_from = timed[turns] if turns < len(timed) else len(trial.blocks)
    cold = [b.model_copy(update={"phase": "warmup"}) if b.phase in TRACED else b for b in trial.blocks[:warm_from]]
    warmed = replace(trial, blocks=cold + trial.blocks[warm_from:])
    _traces[warmed] = trace_of(trial)
    return warmed
