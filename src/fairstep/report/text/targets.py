"""Figures and sentences about the time to a target."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.searches.races import Race
from fairstep.analysis.searches.seeds import Tuning
from fairstep.analysis.searches.times import TimeToTarget
from fairstep.audit.results import Claim, TargetClaim
from fairstep.records.model import Target
from fairstep.report.formats import (
    Figure,
    change,
    counted,
    duration,
    isolated,
    listing,
    metric,
    metric_name,
    small_change,
    step_time,
)
from fairstep.report.text.names import Names
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import Bounds, Estimate
from fairstep.stats.targets.arrivals import Arrival
from fairstep.stats.targets.medians import OpenEstimate

_FATES = {"diverged": "diverged", "crashed": "crashed", "ended": "came to an end first"}
_MOST_NAMED = 3


def goal(target: Target) -> str:
    """To follow "get", as in "`val_loss` down to 1.9"."""
    return f"{metric_name(target)} {'down' if target.direction == 'below' else 'up'} to {target.level:.10g}"


def time_figure(seconds: OpenEstimate) -> Figure:
    return _open_figure(seconds, duration)


def steps_figure(steps: OpenEstimate) -> Figure:
    def whole(one: Estimate) -> Figure:
        interval = one.low and one.high and f"{math.floor(one.low):,}–{math.ceil(one.high):,}"
        return Figure(f"{one.value:,.0f}", interval or None)

    return _open_figure(steps, whole)


def _open_figure(given: OpenEstimate, shown: Callable[[Estimate], Figure]) -> Figure:
    if given.closed:
        return shown(given.closed)
    least = given.low and shown(Estimate(given.low)).value
    if given.value is None:
        return Figure("not reached", f"over {least}" if least else None)
    return Figure(shown(Estimate(given.value)).value, f"{least} or more" if least else None)


def open_change(speedup: OpenEstimate) -> Figure:
    """As `change`, for a ratio whose interval may be open at either end."""
    if speedup.closed:
        return change(speedup.closed)
    for end, is_clear in ((speedup.low, (speedup.low or 0) > 1), (speedup.high, (speedup.high or math.inf) < 1)):
        if end and is_clear:
            return change(Bounds(end, end, end))
    low, high = (end and small_change(Estimate(end)).value for end in (speedup.low, speedup.high))
    interval = f"{low or 'far slower'} to {high or 'far faster'}" if low or high else None
    return Figure(small_change(Estimate(speedup.value)).value if speedup.value else "not known", interval)


def change_of(claim: Claim) -> Figure:
    return open_change(claim.race.speedup) if isinstance(claim, TargetClaim) else change(claim.speedup)


def outcome(arrival: Arrival) -> str:
    """Of one training, for a table."""
    if arrival.fate == "reached":
        return f"{arrival.crossing().steps:,.0f}"
    return f"{arrival.fate} (best {metric(arrival.best)})" if arrival.fate == "missed" else arrival.fate


def misses(name: str, time: TimeToTarget) -> str | None:
    if not (missed := [one for one in time.arrivals if one.fate != "reached"]):
        return None
    total, fates = len(time.arrivals), Counter(one.fate for one in missed)
    share = f"{len(missed)} of its {total} seeds"
    if len(missed) == total:
        share = "its one seed" if total == 1 else f"all {total} of its seeds"
    if len(fates) == 1 and missed[0].fate in _FATES:
        return f"{name} {_FATES[missed[0].fate]} from {share}, which counts as missing the target."
    others = [f"{count} {_FATES[fate]}" for fate, count in fates.items() if fate in _FATES]
    said = f"{name} missed the target within {counted(time.target.max_steps, 'step')} from {share}"
    closest = (
        f", and typically got to {metric(time.best)}" if time.steps.value is None and time.best is not None else ""
    )
    return f"{said}{f' ({listing(others)})' if others else ''}{closest}."


def steps_and_their_time(first: Measurement, other: Measurement, names: Names) -> str | None:
    """Why `first` arrives when it does, beside the `other`."""
    assert first.to_target
    assert other.to_target
    if not (ours := first.to_target.steps.value):
        return None
    theirs, name, rival = other.to_target.steps.value, names.said(first), names.said(other)
    against = (
        f"against {theirs:,.0f} for {rival}" if theirs else f"while {rival} does not get there from most of its seeds"
    )
    times = [step_time(m.timing.step_ms).value for m in (first, other)]
    steps = f"Both need {ours:,.0f} steps" if ours == theirs else f"{name} needs {ours:,.0f} steps, {against}"
    return f"{steps}. A step takes {times[0]} for {name} and {times[1]} for {rival}."


def how_it_was_tuned(arms: Sequence[Measurement], names: Names) -> list[str]:
    def way(tuning: Tuning) -> str:
        seeds = counted(max(map(len, tuning.tried.values())), "separate seed")
        axes = listing([f"`{isolated(axis)}`" for axis in tuning.axes])
        return f"{axes} was chosen from {counted(tuning.tries, 'value')}, using {seeds}"

    ways = grouped((m for m in arms if m.tuning), lambda m: way(m.tuning) if m.tuning else "")
    if len(ways) == 1 and len(next(iter(ways.values()))) == len(arms):
        return [f"{'For each variant, the' if arms[1:] else 'Its'} {next(iter(ways))}."]
    return [f"For {names.some(own)}, the {said}." for said, own in list(ways.items())[:_MOST_NAMED]]


def at_easier_targets(race: Race, name: str) -> str | None:
    """`name` is the candidate's."""
    if len(known := [one for one in race.easier if one.speedup.value]) < 2:
        return None
    ends = sorted(one.speedup.value or 1 for one in known)
    least, most = (small_change(Estimate(end)).value for end in (ends[0], ends[-1]))
    reach = least if least == most else f"from {least} to {most}"
    return f"At easier targets, between {known[0].level:g} and {known[-1].level:g}, the estimate for {name} is {reach}."


def by_own_clocks(race: Race, name: str) -> str | None:
    if not (own := race.other_step_speedup):
        return None
    both = [small_change(Estimate(ratio.value)).value for ratio in (race.step_speedup, own)]
    return (
        f"A step of {name} was {both[0]} when timed side by side, and {both[1]} over the whole trainings, so the "
        "interval allows for both."
    )
