"""A search's settings in words, and its pick as something to paste."""

from collections.abc import Iterator

from fairstep.analysis.searches.tunings import Candidate, Fit, Search
from fairstep.audit.results import Claim
from fairstep.records.model import Places
from fairstep.report.formats import change, counted, isolated, listing, one_line, opening, settings, size
from fairstep.report.lookup import Lookup
from fairstep.report.text.recipes import exports, lines_for

FATES = {
    "crashed": "crashed",
    "out_of_memory": "ran out of memory",
    "other_losses": "failed the loss check",
    "too_slow": "took too long for the budget",
    "unsupported": "could not run here",
}
_LONGEST_REASON = 160


def setting(search: Search, axis: int, place: int) -> str:
    value = search.value(axis, place)
    return settings({search.axes[axis].name: "unset" if value is None else value})


def described(places: Places, search: Search) -> str:
    """Those in which it differs from the start, and all that the suite lists."""
    shown = [setting(search, number, at) for number, at in enumerate(places) if at or not search.axes[number].is_auto]
    return ", ".join(shown) if any(places) else "as at the start" + (f" ({', '.join(shown)})" if shown else "")


def gain_of(search: Search, lookup: Lookup) -> Claim | None:
    return lookup.claims[search.gain] if search.gain else None


def worth_of(search: Search, axis: int, lookup: Lookup) -> Claim | None:
    comparison = search.worth(axis)
    return lookup.claims[comparison] if comparison else None


def needless(search: Search, lookup: Lookup) -> list[int]:
    """The chosen settings that turned out to make no difference on the fresh trials. A command keeps all of its own."""

    def is_needless(axis: int) -> bool:
        claim, is_in_the_command = worth_of(search, axis, lookup), search.axes[axis].key in ("params", "args")
        if claim is None or len(search.changed) == 1 or (is_in_the_command and search.chosen.arm.script):
            return False
        return claim.verdict in ("same", "slower") and (claim.speedup.low or 0) <= 1

    found = list(filter(is_needless, search.changed))
    return found if len(found) < len(search.changed) else []  # Each may make up for another.


def to_paste(search: Search, lookup: Lookup) -> str:
    """The settings that mattered, the most valuable first. Each has a comment on what is lost without it."""
    chosen, sections = search.chosen, dict[str, list[str]]()

    def value(axis: int) -> float:
        claim = worth_of(search, axis, lookup)
        return claim.speedup.value if claim else float("inf")

    left_out = needless(search, lookup)
    for number in sorted((one for one in search.changed if one not in left_out), key=value, reverse=True):
        axis, lost = search.axes[number], _lost(worth_of(search, number, lookup))
        own = axis.values[search.places[number]]
        shell, python = lines_for(axis.key, chosen)
        if axis.key == "vars":
            shell = exports({axis.name: str(own)})
        elif axis.key in ("params", "args") and chosen.arm.script:
            sections.setdefault("command", []).append(f"# With the earlier {setting(search, number, 0)}, {lost}")
        elif axis.key == "params":
            python = [f"{one_line(axis.name)} = {own!r}  # a parameter of the workload"]
        for section, lines in (("shell", shell), ("python", python)):
            comment = f"# Without {one_line(setting(search, number, search.places[number]))}, {lost}"
            sections.setdefault(section, []).extend([comment, *lines] if lines else [])
    if chosen.arm.script and (sections.get("command") or sections.get("shell")):
        sections.setdefault("command", []).append(chosen.arm.script.line)
    for_the_shell = "\n".join([*sections.get("shell", []), *sections.get("command", [])])
    if not sections.get("python"):
        return for_the_shell
    in_python = "\n".join(["# In Python:", *sections["python"]])
    return f"{in_python}\n\n# In the shell:\n{for_the_shell}" if for_the_shell else in_python


def _lost(claim: Claim | None) -> str:
    if claim is None:
        return "it did not run."
    if claim.verdict == "unfair":
        return "it could not be compared fairly."
    shown = change(claim.speedup.inverse())
    if not claim.speedup.excludes(1):
        return f"it may be anything from {shown.interval}." if shown.interval else "too little was measured to tell."
    return f"it is {shown}."


def fit_sentence(fit: Fit) -> str:
    name, peak = f"`{isolated(fit.axis.name)}`", size(fit.largest.peak_bytes or 0)
    if fit.beyond is None:
        return f"The largest {name} that was tried is {fit.value:,}, and it fits, in {peak}."
    value, beyond = fit.beyond
    if beyond.tried.fate == "out_of_memory":
        return (
            f"The largest {name} that was seen to fit is {fit.value:,}, in {peak}. With {value:,} it ran out of memory."
        )
    fate = FATES.get(beyond.tried.fate, "was not timed")
    return f"The largest {name} that ran is {fit.value:,}, in {peak}. With {value:,} it {fate}."


def mishaps(search: Search) -> Iterator[str]:
    """A sentence for each way in which candidates dropped out. What this machine lacks is left to the table."""
    told = [fit.beyond[1] for fit in search.fits if fit.beyond]
    for fate in ("other_losses", "crashed", "out_of_memory", "too_slow"):
        if not (own := [one for one in search.candidates if one.tried.fate == fate and one not in told]):
            continue
        first = f"`{described(own[0].tried.places, search)}`" if any(own[0].tried.places) else "The starting settings"
        who = listing([first, counted(len(own) - 1, "other")]) if own[1:] else first
        if own[1:] and (culprit := _culprit(own, search)):
            who = f"All {len(own):,} combinations with `{culprit}`"
        reasons = {one.tried.reason for one in own} if fate == "crashed" else set()
        reason = opening(one_line(reasons.pop() or ""), _LONGEST_REASON) if len(reasons) == 1 else ""
        yield f"{who} {FATES[fate]}: {reason.rstrip('.')}." if reason else f"{who} {FATES[fate]}."


def _culprit(failed: list[Candidate], search: Search) -> str | None:
    """A value that they all have, and no other candidate has."""
    shared = set.intersection(*(set(enumerate(one.tried.places)) for one in failed))
    others = {value for one in search.candidates if one not in failed for value in enumerate(one.tried.places)}
    return setting(search, *min(shared - others)) if others and shared - others else None


def outcome_of(candidate: Candidate, search: Search) -> str:
    tried = candidate.tried
    if tried.fate != "ran":
        return f"It {FATES[tried.fate]}. {opening(one_line(tried.reason or ''), _LONGEST_REASON)}"
    if tried.places == search.places:
        return "chosen"
    chosen = next((one.items_per_s for one in search.candidates if one.tried.places == search.places), None)
    return "no clear gain over the chosen" if chosen and (candidate.items_per_s or 0) > chosen else ""
