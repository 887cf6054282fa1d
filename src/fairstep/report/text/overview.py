"""The answer where there are many workloads, points of a sweep, or sizes of a microbenchmark."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fairstep.analysis.answers.points import Ranking
from fairstep.analysis.answers.quality import shortfall
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.answers.sweeps import Crossover, Sweep
from fairstep.analysis.kernels import KernelRate, best_size
from fairstep.analysis.measurements import Measurement
from fairstep.report.formats import change, figure, isolated, listing, rate_figure, settings
from fairstep.report.text.answer import WHERE, Statement, Wording
from fairstep.report.text.differences import choices
from fairstep.report.text.provisos import learned_less, remarks_on
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import Estimate

_MOST_WINNERS, _MOST_SWEEPS, _MOST_POINTS = 3, 3, 3


def overview(found: Sequence[Standing], sweeps: Sequence[Ranking], wording: Wording) -> Statement:
    if len({standing.first.log.case.workload for standing in found}) > 1 or len(sweeps) != 1:
        headline, details = _winners(found, "workloads", wording)
        best = [f"In {isolated(one.best.log.case.workload)}, {_best_point(one, wording)}" for one in sweeps]
        return Statement("measured", headline or "No variants were compared.", [*details, *best[:_MOST_SWEEPS]])
    (sweep,) = sweeps
    noun = f"values of `{isolated(sweep.varied[0])}`" if len(sweep.varied) == 1 else "points of the sweep"
    headline, details = _winners(found, noun, wording)
    there = wording.of_standing(sweep.points[sweep.best])
    point = f"`{settings(sweep.point_of(sweep.best))}`"
    focus = wording.focus(sweep.points[sweep.best]) if sweep.points[sweep.best].deciding else None
    details += [f"At {point}, {wording.break_even(focus)}"] if focus and focus.break_even else []
    why = there.why and (there.why[0], f"At {point}, {there.why[1][0].lower()}{there.why[1][1:]}")
    return Statement(
        verdict="measured",
        headline=" ".join(filter(None, [headline, f"Overall, {_best_point(sweep, wording)}"])),
        details=[*details, *_level_points(sweep)],
        compared=there.compared if sweep.points[sweep.best].verdicts else None,
        why=why if why and (why[0] == WHERE or there.verdict in ("faster", "slower")) else None,
        advice=_advice(sweep, wording),
    )


def crossovers(wording: Wording) -> list[tuple[str, Statement]]:
    sweeps = wording.results.sweeps
    return [
        (wording.names.sweep(sweep), _crossover(sweep, one, wording)) for sweep in sweeps for one in sweep.crossovers
    ]


def kernels(wording: Wording) -> list[tuple[str, Statement]]:
    """A microbenchmark has many sizes, and is told by each arm's best."""
    groups: dict[str, dict[str, list[KernelRate]]] = {}
    for m, rate in wording.results.kernels.items():
        kinds = {name: value for name, value in m.log.case.params.items() if isinstance(value, str | bool)}
        title = isolated(m.log.case.workload) + (f" ({settings(kinds)})" if kinds else "")
        groups.setdefault(title, {}).setdefault(m.label, []).append(rate)
    return [(title, _best_size(rates, wording)) for title, arms in groups.items() for rates in arms.values()]


def _winners(found: Sequence[Standing], noun: str, wording: Wording) -> tuple[str | None, list[str]]:
    """A headline, if anything was compared, and what is to be said of the rest."""
    preposition = "in" if noun == "workloads" else "at"
    won = grouped(found, lambda standing: standing.winner and wording.names.arm(standing.winner))
    unwon = Counter(map(_why_no_winner, won.pop(None, [])))
    if not any(standing.verdicts for standing in found):
        unwon.pop("nothing was compared", None)
    details = [f"{preposition.capitalize()} {_share(count, len(found))} {noun}, {why}." for why, count in unwon.items()]
    if not won:
        compared = any(standing.verdicts for standing in found)
        return f"No variant is clearly the fastest {preposition} any of the {noun}." if compared else None, details
    (first, own), *others = sorted(won.items(), key=lambda pair: -len(pair[1]))
    said = f"{first} is the fastest {preposition} {_share(len(own), len(found))} {noun}{_by_how_much(own, wording)}."
    rest = [f"{name} is the fastest {preposition} {len(where)}" for name, where in others[: _MOST_WINNERS - 1]]
    if beyond := sum(len(where) for _, where in others[_MOST_WINNERS - 1 :]):
        rest.append(f"other variants are {preposition} {beyond}")
    return " ".join([said, *([f"{listing(rest)}."] if rest else []), *_provisos(own, wording)]), details


def _share(count: int, total: int) -> str:
    return f"{count} of the {total}" if count < total else "both" if total == 2 else f"all {total}"


def _by_how_much(won: Sequence[Standing], wording: Wording) -> str:
    """Only where it met the same rival each time."""
    pairs = [wording.focus(standing).comparison for standing in won]
    if len({(pair.baseline.title, pair.candidate.title) for pair in pairs}) > 1:
        return ""
    baseline, candidate = map(wording.names.arm, pairs[0].sides)
    is_candidate = pairs[0].candidate is won[0].winner
    ranked = sorted((pair.speedup for pair in pairs), key=lambda ratio: ratio.value, reverse=not is_candidate)
    least, most = (change(Estimate(ratio.value)).value for ratio in (ranked[0], ranked[-1]))
    reach = most if least == most else f"{least.partition(' ')[0]} to {most}"
    return f", where it is {reach} as {baseline}" if is_candidate else f", where {candidate} is {reach}"


def _provisos(won: Sequence[Standing], wording: Wording) -> list[str]:
    lacks = (shortfall(standing.winner, standing.contenders) for standing in won if standing.winner)
    if lack := next(filter(None, lacks), None):
        return [f"But in {wording.names.case_of(lack.arm)}, {learned_less(lack, wording.names)}."]
    other = any("different work" in remarks_on(wording.focus(standing)) for standing in won)
    return ["But the variants do different work."] if other else []


def _why_no_winner(standing: Standing) -> str:
    if standing.leader:
        return "the fastest variants tie" if standing.is_tie else "Fairstep cannot tell which variant is the fastest"
    if standing.verdicts:
        return "the comparison is unfair"
    return "nothing was compared" if any(m.ok for m in standing.arms) else "nothing could be measured"


def _best_point(sweep: Ranking, wording: Wording) -> str:
    best, worst = sweep.best, list(sweep.points)[-1]
    who = f"that of {wording.names.arm(best)} " if sweep.points[best].winner else ""
    rate = f"{figure(best.timing.items_per_s).value} {isolated(best.timing.unit)} a second"
    least = f"{figure(worst.timing.items_per_s).value} at {_point(sweep, worst)}"
    return f"the highest throughput is {who}at {_point(sweep, best)}: {rate}, against {least}."


def _point(sweep: Ranking, m: Measurement) -> str:
    return f"`{settings(sweep.point_of(m))}`"


def _level_points(sweep: Ranking) -> list[str]:
    if not (level := sweep.level):
        return []
    named = listing([_point(sweep, m) for m in level]) if len(level) <= _MOST_POINTS else f"{len(level)} other points"
    return [f"The points were measured one after another, and a machine's speed drifts, so {named} may be as fast."]


def _advice(sweep: Ranking, wording: Wording) -> str:
    best, standing = sweep.best, sweep.points[sweep.best]
    if shortfall(best, [*sweep.points, *standing.contenders]):
        choice = f"{wording.names.arm(best)} at {_point(sweep, best)}"
        return f"Do not choose {choice} for its speed alone. It learned less than another point or variant did."
    ways = [_point(sweep, best)]
    if standing.winner and (pair := wording.focus(standing).comparison).both("takes_turns"):
        ways += choices(pair, best)
    said = f"For the highest throughput, use {listing(ways)}."
    if best.metrics or best.log.case.task != "train":
        return said
    return f"{said} Each point may learn differently, and quality was not compared. To compare it, set `train_steps`."


def _crossover(sweep: Sweep, crossover: Crossover, wording: Wording) -> Statement:
    crossing, at = crossover.crossing, figure(crossover.crossing.at)
    sides = [wording.names.arm(crossover.baseline), wording.names.arm(crossover.candidate)]
    small, large = sides if crossing.rising else sides[::-1]
    where = f"where `{isolated(sweep.parameter)}` passes {at.value} (95% interval {at.interval})"
    detail = "{} is clearly faster at {:g}, and {} at {:g}. Between those, the ratio is interpolated."
    details = [detail.format(small, crossing.between[0], large, crossing.between[1])]
    return Statement("crossover", f"{large} overtakes {small} {where}.", details)


def _best_size(rates: list[KernelRate], wording: Wording) -> Statement:
    best = best_size(rates, wording.results.unsound)
    m, given = best.measurement, settings(best.measurement.log.case.params)
    name = wording.names.arm(m)
    if m in wording.results.unsound:
        return Statement("distrusted", f"{name} failed a check, so its rate cannot be trusted.")
    said = Statement("measured", f"{name} reaches {rate_figure(m.timing.items_per_s, m.timing.unit)}.")
    outside = [rate for rate in rates if not rate.in_cache]
    among = f"{len(outside)} sizes beyond the cache" if 0 < len(outside) < len(rates) else f"{len(rates)} sizes"
    details = [f"That is the best of {among}, at {given}."] if len(rates) > 1 else []
    if best.in_cache:
        details.append("Its buffers are in cache, wholly or partly.")
    if best.of_ceiling:
        details.append(f"That is {best.of_ceiling.value:.0%} of the processor's peak rate.")
    return replace(said, details=details)
