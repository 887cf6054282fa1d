import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import LONGER, apart
from fairstep.audit.registry import EITHER, ITSELF, RIVALS, Judgement, rule
from fairstep.records.trial import Trial
from fairstep.stats.changes import change_of_thirds
from fairstep.stats.counted import clean_step_ns
from fairstep.stats.intervals import FEWEST_ROUNDS, Estimate, geometric_mean

FAIL_FROM = 1.1
WARN_FROM = 1.05
CONFIDENCE = 0.99
IN_EACH_TRIAL = 1.3
IN_EACH_SINCE_WARMUP = 1.5
_FEWEST_STEPS = 12
_SHORTEST_SHARE = 0.25
_TRENDS = {
    "flat": "stayed level",
    "warm-up": "warmed up",
    "slowdown": "slowed down",
    "no steady state": "never settled",
}


@rule("steady-state", "arm", EITHER, "the step time had settled", needs_turns=False)
def steady_state(measurement: Measurement) -> Judgement | None:
    """The step time had stopped changing when it was measured.

    In each process, the rule compares the median of the last third of the timed steps with that of the first third. The
    machine's own drift goes either way, but a trend that the workload causes recurs in every process. The rule fails if
    the processes share a change of 10% or more, at 99% confidence, or if each of them changes by 30%. It warns of a
    shared change of 5% or more. If no process settles at one speed, but they share no trend, it cannot tell.

    Processes differ in length, and a leak grows with the steps. So a process with under a quarter of the usual steps is
    left out, if three others remain. A slowdown also counts as shared if the processes agree on it once the longer ones
    are scaled down to the usual length.

    Warming up never makes steps slower. So the rule also fails if each process ends 1.5 times slower than its warm-up
    began, or if a smaller shared slowdown reaches 10% over the first process, which is the longest. A change that never
    ends would be cut off as warm-up, so the rule looks at whole processes too. It fails if each of them slows by 30%,
    or if they speed up by 5% from each quarter to the next.

    A trend is only a warning if the work itself changes in the same way on both sides, as when sequences grow longer.
    In an imported log, a change of 10% is only a warning, because the machine may have caused it. So is a trend on a
    machine that was too busy to leave any steps undisturbed.
    """
    if not measurement.capabilities.takes_turns:
        return _of_a_log(measurement) if measurement.capabilities.times_steps else None
    said = _of_trials(measurement)
    if said.outcome == "fail" and measurement.timing.is_under_load:
        return replace(said, outcome="warn", evidence=f"{said.evidence} Other programs may have caused that.")
    return replace(said, habit="its work changes") if _work_changes(measurement) else said


def _work_changes(measurement: Measurement) -> bool:
    if len(seen := measurement.inspections) < 2:
        return False
    early, late = (statistics.fmean(one.product_flops) for one in seen)
    return apart(early, late, 1 - 1 / WARN_FROM)


def _of_trials(measurement: Measurement) -> Judgement:
    if endless := _of_whole_trials(list(map(_timed_ns, _long_enough(measurement.logged)))):
        return endless
    traces = [(trial.step_ns("warmup"), _timed_ns(trial)) for trial in _long_enough(measurement.trials)]
    traces = [(warmup, timed) for warmup, timed in traces if warmup and len(timed) > 1]
    if len(traces) < FEWEST_ROUNDS:
        return Judgement("unknown", "It was timed for too few steps to show a trend.", LONGER)
    since_warmup = [_change(warmup, timed) for warmup, timed in traces]
    if min(since_warmup) >= IN_EACH_SINCE_WARMUP:
        return _trend(geometric_mean(since_warmup).value)
    changes = [_change(timed, timed) for _, timed in traces]
    lengths = [len(timed) for _, timed in traces]
    typical = _typical(changes, lengths)
    shared = typical.excludes(1)
    in_first = min(changes[0], 1 + ((typical.low or 1) - 1) * lengths[0] / statistics.median(lengths))
    if shared and typical.value < FAIL_FROM <= in_first:
        return _trend(in_first)
    in_each = min(changes) >= IN_EACH_TRIAL or max(changes) <= 1 / IN_EACH_TRIAL
    if in_each or (shared and _size(typical.value) >= WARN_FROM):
        return _trend(typical.value)
    if set(measurement.trends) == {"no steady state"}:
        return Judgement("unknown", "None of its processes settled at one speed, but they share no trend.", LONGER)
    tally = ", ".join(f"{count} {_TRENDS[trend]}" for trend, count in Counter(measurement.trends).most_common())
    return Judgement("pass", f"It shows no trend in step time that its processes share ({tally}).")


def _typical(changes: Sequence[float], lengths: Sequence[int]) -> Estimate:
    """A leak grows with the steps, so it is no disagreement that a longer process has slowed by more."""
    as_timed, usual = geometric_mean(changes, CONFIDENCE), statistics.median(lengths)
    shortened = [change ** min(1, usual / length) for change, length in zip(changes, lengths, strict=True)]
    alike = geometric_mean(shortened, CONFIDENCE)
    return alike if not as_timed.excludes(1) and (alike.low or 0) > 1 else as_timed


def _long_enough(trials: Sequence[Trial]) -> Sequence[Trial]:
    """One that the budget cut short has had no time to change, and would hide a trend that all the others have."""
    lengths = {trial: len(trial.step_ns("timed")) for trial in trials}
    long = [trial for trial in trials if lengths[trial] >= _SHORTEST_SHARE * statistics.median(lengths.values())]
    return long if len(long) >= FEWEST_ROUNDS else trials


def _timed_ns(trial: Trial) -> list[int]:
    """Without those that other programs held up, since their share can change within a process."""
    clean: list[int] = clean_step_ns(trial.blocks_of("timed")).tolist()
    return clean if len(clean) >= _FEWEST_STEPS else trial.step_ns("timed")


def _of_whole_trials(traces: list[list[int]]) -> Judgement | None:
    if len(traces) < FEWEST_ROUNDS or min(map(len, traces)) < _FEWEST_STEPS:
        return None
    changes = [_change(steps, steps) for steps in traces]
    quarters = np.log([[np.median(part) for part in np.array_split(steps, 4)] for steps in traces])
    keeps_falling = (np.diff(quarters).mean(axis=0) <= -np.log(WARN_FROM)).all() and max(changes) <= 1 / FAIL_FROM
    return _trend(geometric_mean(changes).value) if keeps_falling or min(changes) >= IN_EACH_TRIAL else None


def _of_a_log(measurement: Measurement) -> Judgement:
    if len(steps := max((process.step_ns for process in measurement.processes), key=len)) < _FEWEST_STEPS:
        return Judgement("unknown", "It has too few steps in its log to show a trend.")
    early, late = change_of_thirds(steps.tolist())
    evidence = (
        f"It takes {early / 1e6:,.4g} ms a step in the first third of its log, and {late / 1e6:,.4g} ms in the last "
        "third."
    )
    if _size(late / early) < FAIL_FROM:
        return Judgement("pass", evidence)
    return Judgement("warn", evidence, "Look for heat, other programs or a leak, and time a longer training.")


def _change(earlier: Sequence[int], later: Sequence[int]) -> float:
    """From the first third of `earlier` to the last third of `later`."""
    return change_of_thirds(later)[1] / change_of_thirds(earlier)[0]


def _size(change: float) -> float:
    return max(change, 1 / change)


def _trend(change: float) -> Judgement:
    if change > 1:
        direction, remedy = "slower", "Look for something that grows with each step, such as a list or a graph."
    else:
        direction, remedy = "faster", "Raise `budget` in the suite file, which lengthens the warm-up."
    gains = ITSELF if change > 1 else RIVALS
    amount = f"by {abs(change - 1):.0%} from the start of a process to its end"
    if _size(change) >= FAIL_FROM:
        trend = f"It never settles at one speed: its steps keep getting {direction}, {amount}."
        return Judgement(
            "fail", f"{trend} A long training would be {direction} than what was timed.", remedy, gains=gains
        )
    return Judgement("warn", f"It gets slightly {direction} as it trains, {amount}.", remedy, gains=gains)
