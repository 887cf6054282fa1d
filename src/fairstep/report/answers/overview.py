"""The answer where there are many workloads, or the points of a sweep."""

from collections import Counter
from collections.abc import Sequence

from fairstep.analysis.answers.points import Ranking
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.report.answers.advice import if_long_enough
from fairstep.report.answers.headlines import fate
from fairstep.report.answers.rankings import of_standing
from fairstep.report.answers.wording import WHERE, Statement, Wording
from fairstep.report.formats import capitalised, change, figure, isolated, listing, sentences, settings
from fairstep.report.text.differences import choices
from fairstep.report.text.provisos import learned_less, other_work, shortfalls
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import Estimate

_MOST_WINNERS, _MOST_SWEEPS, _MOST_POINTS = 3, 3, 3
_WORKLOADS = "workloads"


def of_workloads(found: Sequence[Standing], sweeps: Sequence[Ranking], wording: Wording) -> Statement:
    headline, details = _winners(found, _WORKLOADS, wording)
    best = [f"In {isolated(one.best.log.case.workload)}, {_best_point(one, wording)}" for one in sweeps]
    details += best[:_MOST_SWEEPS]
    won = _won(found, wording)
    if not won or not headline:
        return Statement("measured", headline or "No variants were compared.", details)
    example = next(iter(won.values()))[0]
    there, title = of_standing(example, wording), wording.names.workload(example.first.run, example.first.log)
    is_general = len(won) == 1 and not _provisos(found, wording)
    return Statement(
        verdict="measured",
        headline=headline,
        details=details,
        compared=there.compared,
        why=_why_there(there, f"In {title}"),
        advice=there.advice if is_general else "Choose for each workload, from the table and the later pages.",
        example=example,
    )


def of_sweep(found: Sequence[Standing], sweep: Ranking, wording: Wording) -> Statement:
    noun = f"values of `{isolated(sweep.varied[0])}`" if len(sweep.varied) == 1 else "combinations of parameters"
    headline, details = _winners(found, noun, wording)
    standing, point = sweep.points[sweep.best], _point(sweep, sweep.best)
    there, best = of_standing(standing, wording), _best_point(sweep, wording)
    if standing.leader and (focus := wording.lookup.claims[standing.focus]).break_even:
        details.append(f"At {point}, {wording.break_even(focus)}")
    return Statement(
        verdict="measured",
        headline=f"{headline} Overall, {best}" if headline else capitalised(best),
        details=[*details, *_level_points(sweep)],
        compared=there.compared if standing.verdicts else None,
        why=_why_there(there, f"At {point}"),
        advice=_advice(sweep, wording),
        example=standing,
    )


def _why_there(there: Statement, where: str) -> tuple[str, str] | None:
    if there.why is None or not (there.why[0] == WHERE or there.verdict in ("faster", "slower")):
        return None
    heading, text = there.why
    return heading, f"{where}, {text if text.startswith('Fairstep') else text[0].lower() + text[1:]}"


def _won(found: Sequence[Standing], wording: Wording) -> dict[tuple[str, ...], list[Standing]]:
    """By the names of the fastest, where some arm is slower than those. The most frequent come first."""
    decided = (standing for standing in found if len(standing.top) < len(standing.contenders))
    won = grouped(decided, lambda standing: tuple(sorted(map(wording.names.said, standing.top))))
    return dict(sorted(won.items(), key=lambda pair: -len(pair[1])))


def _winners(found: Sequence[Standing], noun: str, wording: Wording) -> tuple[str | None, list[str]]:
    """A headline, if anything was compared, and what is to be said of the rest."""
    at, won = "in" if noun == _WORKLOADS else "at", _won(found, wording)
    rest = Counter(filter(None, (_what_else(standing, wording) for standing in found)))
    details = [f"{at.capitalize()} {_share(count, len(found))} {noun}, {what}." for what, count in rest.items()]
    if not won:
        if any(standing.verdicts for standing in found):
            return sentences(
                f"No variant is clearly the fastest {at} any of the {noun}.", _provisos(found, wording)
            ), details
        return (details.pop(0), details) if details else (None, [])
    (first, own), *others = won.items()
    said = [f"{_are(first)} the fastest {at} {_share(len(own), len(found))} {noun}{_by_how_much(own, wording)}."]
    said += [f"{_are(top)} the fastest {at} {len(where)} of them." for top, where in others[: _MOST_WINNERS - 1]]
    if beyond := sum(len(where) for _, where in others[_MOST_WINNERS - 1 :]):
        said.append(f"Other variants are the fastest {at} {beyond} of them.")
    return sentences(*said, _provisos(found, wording)), details


def _are(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"{names[0]} is"
    return f"{listing(names) if len(names) <= _MOST_WINNERS else f'{len(names)} variants'} are jointly"


def _share(count: int, total: int) -> str:
    return f"{count} of the {total}" if count < total else "both" if total == 2 else f"all {total}"


def _by_how_much(won: Sequence[Standing], wording: Wording) -> str:
    """Only where the fastest met the same rival each time."""
    pairs = [standing.focus for standing in won]
    are_wins = all(standing.focus.candidate in standing.top for standing in won)
    if len({pair.baseline.title for pair in pairs}) > 1:
        return ""
    if not are_wins and len({pair.candidate.title for pair in pairs}) > 1:
        return ""
    ratios = sorted((pair.speedup.value for pair in pairs), reverse=not are_wins)
    least, most = (change(Estimate(ratio)).value for ratio in (ratios[0], ratios[-1]))
    is_one_form = ("%" in least) == ("%" in most)
    reach = most if least == most else f"{least.partition(' ')[0] if is_one_form else least} to {most}"
    baseline, candidate = map(wording.names.said, pairs[0].sides)
    if not are_wins:
        return f": {candidate} is {reach}"
    return f": {'it is' if won[0].winner else 'they are'} {reach} as {baseline}"


def _provisos(found: Sequence[Standing], wording: Wording) -> str | None:
    ranked = [standing for standing in found if standing.leader]
    if lack := next((lack for standing in ranked for lack in shortfalls(standing.top, standing.contenders)), None):
        return f"But in {wording.names.case_of(lack.arm)}, {learned_less(lack, wording.names)}."
    return "But the variants do different work." if any(other_work(standing.focus) for standing in ranked) else None


def _what_else(standing: Standing, wording: Wording) -> str | None:
    """What is to be said of a workload besides who won there."""
    if failed := standing.failed:
        alike = [m for m in failed if fate(m) == fate(failed[0])]
        return f"{wording.names.some(alike)} {fate(failed[0])}"
    if standing.leader and len(standing.top) == len(standing.contenders):
        return "the variants tie" if standing.is_tie else "Fairstep cannot tell which variant is the fastest"
    if standing.verdicts and not standing.leader:
        return "the comparison is unfair"
    return None if standing.arms else "nothing could be measured"


def _best_point(sweep: Ranking, wording: Wording) -> str:
    best, worst = sweep.best, list(sweep.points)[-1]
    rate = f"{figure(best.timing.items_per_s).value} {isolated(best.timing.unit)} a second"
    if sweep.is_flat:
        return f"throughput is about the same whatever {_varied(sweep)} is: up to {rate}."
    who = f"{wording.names.said(best)} reaches" if len(sweep.points[best].arms) > 1 else "it reaches"
    least = f"At {_point(sweep, worst)}, the best is only {figure(worst.timing.items_per_s).value}."
    return f"throughput is highest at {_point(sweep, best)}, where {who} {rate}. {least}"


def _point(sweep: Ranking, m: Measurement) -> str:
    return f"`{settings(sweep.point_of(m))}`"


def _varied(sweep: Ranking) -> str:
    return " or ".join(f"`{isolated(name)}`" for name in sweep.varied)


def _level_points(sweep: Ranking) -> list[str]:
    if sweep.is_flat or not (level := sweep.level):
        return []
    named = listing([_point(sweep, m) for m in level]) if len(level) <= _MOST_POINTS else f"{len(level)} others"
    return [f"The values were measured one after another, and a machine's speed drifts, so {named} may be as fast."]


def _advice(sweep: Ranking, wording: Wording) -> str | None:
    best, standing = sweep.best, sweep.points[sweep.best]
    if sweep.is_flat or not sweep.has_one_model:
        reason = (
            "Speed is no reason to choose one"
            if sweep.is_flat
            else "The model's size changes, so speed cannot choose a"
        )
        return sentences(f"{reason} value of {_varied(sweep)}.", _of_the_arms(sweep, wording))
    if shortfalls([best], [*sweep.points, *standing.contenders]):
        choice = f"{wording.names.said(best)} at {_point(sweep, best)}"
        return f"Do not choose {choice} for its speed alone, since another variant or value did better on quality."
    ways = [_point(sweep, best)]
    if standing.leader and len(standing.top) < len(standing.contenders) and best is not standing.root:
        pair = Comparison(standing.root, best)
        ways += choices(pair, best) if pair.both("takes_turns") else []
    late = standing.leader and if_long_enough(wording.lookup.claims[standing.focus], best)
    said = sentences(f"For the highest throughput, use {listing(ways)}.", late or None)
    if best.metrics or best.log.case.task != "train":
        return said
    return f"{said} {_varied(sweep)} may also change what the model learns, which was not measured."


def _of_the_arms(sweep: Ranking, wording: Wording) -> str | None:
    """The advice on which arm to use, where it is the same at every point."""
    standings = list(sweep.points.values())
    won = _won(standings, wording)
    if len(won) == 1 and len(next(iter(won.values()))) == len(standings) and not _provisos(standings, wording):
        return of_standing(standings[0], wording).advice
    return "The table shows which variant is the fastest at each." if won else None
