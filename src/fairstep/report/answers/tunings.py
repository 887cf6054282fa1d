"""The answer for an arm that was tuned, and what tuning adds to the answer of a comparison."""

from dataclasses import replace

from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.searches.tunings import Search, before_tuning
from fairstep.audit.results import Claim
from fairstep.report.answers import pairs
from fairstep.report.answers.headlines import fate
from fairstep.report.answers.wording import Statement, Wording
from fairstep.report.formats import (
    change,
    clauses,
    counted,
    isolated,
    listing,
    one_line,
    opening,
    percent,
    rough_time,
    sentences,
)
from fairstep.report.text.names import suite_file, verb_of
from fairstep.report.text.provisos import learned_less, other_work, shortfalls
from fairstep.report.text.tunings import described, fit_sentence, gain_of, mishaps, needless, setting, to_paste

_LONGEST_REASON = 300
_AGAIN = "To measure these settings for longer, run the same command with --again."


def is_let_down(search: Search) -> bool:
    """Whether only its new settings failed."""
    return not search.chosen.ok and search.start is not None and search.start.ok


def of_search(search: Search, wording: Wording) -> Statement:
    """For an arm that ran, or that `is_let_down` by its search."""
    claim, chosen = gain_of(search, wording.lookup), search.chosen
    name, best = _subject(search, wording), f"`{described(search.places, search)}`"
    if not chosen.ok:
        reason = opening(one_line(chosen.record.reason or ""), _LONGEST_REASON)
        headline = f"The best settings for {name} ran in the search, but then {fate(chosen)} on fresh trials."
        advice = "Keep your settings. Another budget starts another search."
        said = Statement("failed", headline, [f"They were {best}.", reason], advice=advice)
    elif claim is None:
        said = _without_a_gain(search, wording)
    elif claim.verdict == "unfair":
        headline = (
            f"The best settings for {name} failed a check, so Fairstep cannot say what they gain. They were {best}."
        )
        said = wording.objecting("unfair", headline, claim.objections)
    elif claim.verdict == "faster":
        shown = change(claim.speedup)
        interval = f" (95% interval {shown.interval})" if shown.interval else ""
        headline = f"Tuning makes {name} {verb_of(chosen)} {shown.value}{interval}."
        left_out = [f"`{setting(search, axis, search.places[axis])}`" for axis in needless(search, wording.lookup)]
        details = [wording.break_even(claim)] if claim.break_even else []
        details += [f"{listing(left_out)} made no clear difference, and can be left out."] if left_out else []
        said = Statement(
            verdict="faster",
            headline=sentences(headline, _changed_training(search, wording)),
            details=details,
            times=wording.times(claim.comparison.sides[::-1]),
            advice="Make these changes to your training.",
            code=to_paste(search, wording.lookup),
        )
    else:
        said = _unproven(claim, search, wording)
    details = [*said.details, *map(fit_sentence, search.fits)]
    further = _search_on(search) if said.code else None  # Its advice leads up to its code.
    return replace(said, details=details, tried=sentences(_tried(search), further), is_code_the_answer=True)


def in_a_line(search: Search, wording: Wording) -> Statement:
    """For a search that gets no answer of its own on the first page."""
    said = of_search(search, wording)
    chosen = f"The settings are `{described(search.places, search)}`." if said.code else None
    return replace(said, headline=sentences(said.headline, chosen), details=[])


def with_tuning(said: Statement, standing: Standing, wording: Wording) -> Statement:
    """For a comparison in which some arms were tuned: its ratio before that, and each arm's gain and settings."""
    searches = wording.results.searches
    if not (own := [searches[m] for m in standing.arms if m in searches and m.ok]):
        return said
    details, pastes, cut_short = [], [], []
    if standing.leader and (before := before_tuning(standing.focus, searches)):
        claim = wording.lookup.claims[before]
        baseline, candidate = (wording.names.said(side, as_in_the_suite=True) for side in standing.focus.sides)
        ratio = f"{candidate} against {baseline} was {change(claim.speedup)}"
        details.append(f"Before tuning, {'the comparison was unfair' if claim.verdict == 'unfair' else ratio}.")
    for search in own:
        alone, name = of_search(search, wording), wording.names.said(search.chosen, as_in_the_suite=True)
        details.append(alone.headline)
        pastes += [f"# For {name}\n{alone.code}"] if alone.code else []
        if lacks := sentences(*mishaps(search), *search.searched.left_out):
            cut_short.append(f"For {name}: {lacks}")
    tuned = replace(said, details=[*details, *said.details], tried=sentences(*cut_short) or None)
    if not pastes:
        return tuned
    advice = sentences(said.advice, "To get the tuned speed of a variant, copy its part of these lines.")
    return replace(tuned, advice=advice, code="\n\n".join(pastes), is_code_the_answer=True)


def _subject(search: Search, wording: Wording) -> str:
    """Its workload, unless that has other arms or was measured on other hosts too."""
    chosen = search.chosen
    is_alone = all(arm.original == chosen.arm.name for arm in chosen.log.case.arms) and not chosen.place
    return isolated(chosen.log.case.workload) if is_alone else wording.names.said(chosen, as_in_the_suite=True)


def _without_a_gain(search: Search, wording: Wording) -> Statement:
    name, said = _subject(search, wording), pairs.of_one(search.chosen, wording)
    if said.verdict != "measured":
        return said
    if search.changed and search.start:
        why = f"{name} {fate(search.start)} with its starting settings when those were measured again"
        headline = f"Fairstep cannot say what tuning gains, because {why}."
        best = f"The best settings of the search were `{described(search.places, search)}`."
        return Statement("inconclusive", headline, [best, said.headline], advice=_AGAIN)
    if search.changed:
        headline = f"{name} did not run with its starting settings, so there is no gain to measure. It does with these."
        training = [
            f"`{isolated(search.axes[at].name)}`" for at in search.changed if search.axes[at].may_change_training
        ]
        unchecked = "There were no starting losses to check them against"
        unchecked += f", and {listing(training)} may change the training." if training else "."
        advice, code = "Use these settings, and check that the model learns.", to_paste(search, wording.lookup)
        return Statement("measured", sentences(headline, unchecked), [said.headline], advice=advice, code=code)
    if not search.had_a_rival:
        headline = f"No other settings could be timed, so Fairstep cannot tell whether {name} could be faster."
        return Statement("inconclusive", headline, [said.headline], advice=_search_on(search))
    headline = f"Tuning found no settings that are clearly faster than those that {name} has."
    return Statement("same", headline, [said.headline], advice=sentences("Keep your settings.", _search_on(search)))


def _unproven(claim: Claim, search: Search, wording: Wording) -> Statement:
    name, shown = _subject(search, wording), change(claim.speedup)
    best = f"The best settings of the search were `{described(search.places, search)}`."
    keep = sentences("Keep your settings.", _search_on(search))
    if claim.verdict == "inconclusive":
        lead = "The machine was too busy to tell" if claim.busy else "Fairstep cannot tell"
        reach = f"It could be anything from {shown.interval}." if shown.interval else None
        headline = sentences(f"{lead} whether tuning makes {name} faster.", reach)
        if claim.busy:
            return replace(wording.objecting("inconclusive", headline, [claim.busy]), details=[best])
        return Statement("inconclusive", headline, [best], advice=sentences(_AGAIN, _search_on(search)))
    within = f"less than {percent(claim.comparison.margin)}"
    headline = f"Tuning changes the speed of {name} by {within}."
    if claim.verdict == "slower":
        headline = f"Tuning gains nothing for {name}."
    return Statement(claim.verdict, headline, [best, f"On fresh trials they were {shown}."], advice=keep)


def _search_on(search: Search) -> str | None:
    was_typed, said = search.chosen.run.manifest.was_typed, []
    if search.attempt.method.stopped_by == "budget" or any(one.fate == "too_slow" for one in search.searched.tried):
        where = "--budget" if was_typed else f"`budget` in {suite_file(search.chosen)}"
        said.append(f"The search ran out of time, so a larger {where} may find more.")
    if not any(axis.is_auto for axis in search.axes) and search.chosen.capabilities.has_model:
        how = "add --auto" if was_typed else "add `auto: true` to `tune`"
        said.append(f"Only the listed values were tried. For Fairstep's own settings, such as the allocator, {how}.")
    return sentences(*said) or None


def _changed_training(search: Search, wording: Wording) -> str | None:
    assert search.gain
    start, chosen = search.gain.sides
    if lacks := shortfalls([chosen], [start]):
        return f"But {learned_less(lacks[0], wording.names)}."
    changes = [
        one.text
        for one in other_work(search.gain, wording.names.said)
        if one.kind != "optimizer" or not chosen.arm.fused
    ]
    if chosen.arm.dtype != start.arm.dtype:
        changes.insert(0, f"it computes in {chosen.arm.dtype} instead of {start.arm.dtype}")
    if changes:
        return f"But that changes the training: {clauses(changes[:2])}. Check that the model still learns as well."
    if search.gain.agreement.losses != "same":
        return "But Fairstep could not confirm that the losses stay the same."
    return None


def _tried(search: Search) -> str:
    count = counted(len(search.candidates), "combination")
    fresh = " The best was then measured again on fresh trials, and only those give the gain." if search.gain else ""
    lead = f"Fairstep tried {count} of settings in {rough_time(search.attempt.wall_s)}.{fresh}"
    return sentences(lead, *mishaps(search), *search.searched.left_out)
