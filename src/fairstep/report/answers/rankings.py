"""The answer for one workload, however many arms it has."""

from dataclasses import replace

from fairstep.analysis.answers.quality import Shortfall
from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.report.answers import headlines, pairs
from fairstep.report.answers.advice import (
    if_long_enough,
    not_for_speed_alone,
    prefer_quality,
    to_decide,
    to_get_the_speed,
    unknown_quality,
)
from fairstep.report.answers.tunings import is_let_down, of_search, with_tuning
from fairstep.report.answers.wording import MOST_REASONS, WHY, Statement, Wording
from fairstep.report.formats import sentences
from fairstep.report.text.differences import differences
from fairstep.report.text.grids import combinations_of, settings_that_matter
from fairstep.report.text.provisos import further_changes, learned_less, proviso, shortfalls
from fairstep.report.text.readings import earlier_readings
from fairstep.report.text.reasons import why
from fairstep.report.text.recipes import lines_to_copy
from fairstep.stats.groups import grouped

_MOST_PAIRS, _MOST_ARMS = 4, 4


def of_standing(standing: Standing, wording: Wording) -> Statement:
    claims, listed = wording.lookup.claims, [m for m in standing.arms if not m.arm.is_for_a_tuning]
    search = wording.results.searches.get(listed[0]) if len(listed) == 1 and not standing.unfit else None
    if search and (search.chosen.ok or is_let_down(search)):
        return of_search(search, wording)
    if len(standing.contenders) > 2:
        said = _ranking(standing, wording)
    elif standing.verdicts:
        said = pairs.of_claim(claims[standing.focus if standing.leader else next(iter(standing.verdicts))], wording)
    elif standing.failed:
        return pairs.of_failure(standing, standing.failed, wording)
    elif standing.arms:
        return pairs.of_one(standing.arms[0], wording)
    else:
        return Statement("skipped", "Nothing was measured, because no variant could run on this machine.")
    threads = filter(None, map(wording.best_threads, standing.arms))
    settings = settings_that_matter(standing.arms, wording.lookup) if len(standing.contenders) > 2 else []
    details = [*settings, *said.details, *threads, *_unranked(standing, wording)]
    return with_tuning(replace(said, details=details, compared=_compared(standing, wording)), standing, wording)


def _ranking(standing: Standing, wording: Wording) -> Statement:
    names, top, focus = wording.names, standing.top, wording.lookup.claims[standing.focus]
    headline, grounds = headlines.of_ranking(standing, names)
    lacks = shortfalls(top, standing.contenders)
    named = list(dict.fromkeys([*top, *(side for one in grounds for side in one.sides[::-1])]))[:_MOST_ARMS]
    is_one_win = len(grounds) == 1 and grounds[0].candidate in top
    details = further_changes(grounds[0], names, has_none_yet=bool(lacks)) if is_one_win else []
    details += [wording.break_even(focus)] if focus.break_even else []
    details += [] if lacks else wording.quality(named)
    details += earlier_readings(focus, names)
    others = shortfalls((m for m in standing.contenders if m not in named), standing.contenders)
    details += [f"{learned_less(lack, names)}." for lack in others[:1]]
    waived = wording.cautions.of([finding for one in grounds for finding in wording.lookup.claims[one].waived])
    decided = [one for one in grounds if standing.verdicts[one] in ("faster", "slower")]
    reasons = dict.fromkeys(why(one, names) for one in decided[:MOST_REASONS])
    has_code = standing.winner and not lacks and standing.winner is not standing.root
    return Statement(
        verdict=focus.verdict,
        headline=sentences(headline, proviso(grounds, lacks, names)),
        details=details + [caution.what for caution in waived[:MOST_REASONS]],
        times=wording.times(named),
        why=(WHY, sentences(*reasons)) if reasons else wording.largest_part(named),
        advice=_advice(standing, lacks, wording),
        code=lines_to_copy(Comparison(standing.root, top[0]), wording.lookup) if has_code else "",
        told=[finding for caution in waived[:MOST_REASONS] for finding in caution.findings],
    )


def _advice(standing: Standing, lacks: list[Shortfall], wording: Wording) -> str:
    """Settings are those against the root, since a winner may have only one more than the arm that it beat."""
    names, root, focus = wording.names, standing.root, wording.lookup.claims[standing.focus]
    good = [m for m in standing.top if not shortfalls([m], standing.contenders)]
    unmeasured = next(filter(None, (unknown_quality(Comparison(root, m)) for m in good if m is not root)), None)
    if len(standing.top) == len(standing.contenders):
        if lacks:
            return prefer_quality(lacks[0], names)
        if focus.verdict == "inconclusive":
            return to_decide(focus)
        return sentences("Speed is little reason to choose one over another.", unmeasured)
    if not good:
        others = names.some([lack.arm for lack in lacks[1:]])
        return sentences(not_for_speed_alone(lacks[0], names), others and f"The same goes for {others}.")
    # One whose interval is merely wide is level with the fastest, and has still won nothing.
    proven = [m for m in good if m is not root and (standing.win_of(m) or m is standing.winner)]
    if root in good and (standing.is_tie or not proven):
        return f"For speed, stay with {names.said(root)}."
    chosen = (proven or good)[:MOST_REASONS]
    return sentences(to_get_the_speed(chosen, root), if_long_enough(focus, chosen[0]), unmeasured)


def _unranked(standing: Standing, wording: Wording) -> list[str]:
    """Sentences for the arms that the headline says nothing of: those that failed, and those compared apart."""
    fates = grouped(standing.failed, headlines.fate)
    said = [f"{wording.names.some(arms)} {fate}." for fate, arms in fates.items()]
    unfair = [one.candidate for one, verdict in standing.verdicts.items() if verdict == "unfair" and one.is_asked]
    if standing.leader and (left := [m for m in unfair if m not in standing.contenders]):
        said.append(f"{wording.names.some(left)} could not be compared fairly.")
    apart = [one for one in standing.verdicts if one.is_asked and one.candidate not in standing.contenders]
    fair = [wording.lookup.claims[one] for one in apart if standing.verdicts[one] != "unfair"]
    # Across hosts, an arm that failed a check is compared with its namesake, which is no result.
    fair = [claim for claim in fair if not claim.comparison.is_across]
    return said + [
        f"In a separate comparison: {pairs.of_claim(claim, wording).headline}" for claim in fair[:MOST_REASONS]
    ]


def _compared(standing: Standing, wording: Wording) -> str:
    """An arm that Fairstep added is told of with its threads."""
    asked = [one for one in standing.verdicts if one.is_asked] or list(standing.verdicts)
    if len(asked) > 1 and (said := combinations_of([m for m in standing.arms if not m.arm.added_for])):
        return said
    if len(asked) <= _MOST_PAIRS:
        return sentences(*(differences(one, wording.names.said) for one in asked))
    chief = standing.focus if standing.leader else asked[0]
    return f"{differences(chief, wording.names.said)} The report's later pages say how the other variants differ."
