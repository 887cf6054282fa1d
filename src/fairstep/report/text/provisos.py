"""What a ratio must not be quoted without: less learned, different work, a better arm, or that little was checked."""

from collections.abc import Iterable, Sequence

from fairstep.analysis.answers.quality import Shortfall, shortfall
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.changes import Change, Name, changes_of
from fairstep.audit.results import Claim
from fairstep.report.formats import change, clauses, isolated, listing, metric
from fairstep.report.text.differences import is_of_commits
from fairstep.report.text.names import Names

_MOST_OF_A_KIND = 2


def proviso(comparisons: Sequence[Comparison], lacks: Sequence[Shortfall], names: Names) -> str:
    """A sentence to follow the one that gives their ratios, or nothing. `lacks` are those of the faster arms."""
    parts = [learned_less(lack, names) for lack in lacks[:_MOST_OF_A_KIND]] or _work(comparisons, names)
    for lost in list(dict.fromkeys(lost for one in comparisons for lost in one.beaten))[:_MOST_OF_A_KIND]:
        verb = "is" if (lost.speedup.low or 0) > 1 else "may be"
        better = f"{names.said(lost.candidate)} {verb} {change(lost.speedup).value} on the same hardware"
        parts.append(f"{names.said(lost.baseline)} is not the best of its side, since {better}")
    if unwatched := [one for one in comparisons if one.unwatched]:
        arms = names.some([side for one in unwatched for side in one.unwatched])
        has_losses = all(one.agreement.losses != "unknown" for one in unwatched)
        seen = "losses and item counts" if has_losses else "item counts"
        parts.append(f"little was checked: Fairstep could not see inside {arms}, and compared only its {seen}")
    return f"But {'; and '.join(parts)}." if parts else ""


def shortfalls(arms: Iterable[Measurement], rivals: Sequence[Measurement]) -> list[Shortfall]:
    """Where it is unclear which of two learned less, only the first is said to."""
    found: list[Shortfall] = []
    for lack in filter(None, (shortfall(m, rivals) for m in arms)):
        if lack.is_clear or not any((one.arm, one.rival) == (lack.rival, lack.arm) for one in found):
            found.append(lack)
    return found


def other_work(comparison: Comparison, name: Name = lambda side: side.title) -> list[Change]:
    """Reaching the same losses by other operations, as a fused kernel does, is only faster. Leaving some out is not."""
    changes = changes_of(comparison, name)
    kinds = {one.kind for one in changes}
    if comparison.agreement.losses != "same" or kinds - {"optimizer", "operations"} or is_of_commits(comparison):
        return changes
    apart = comparison.operations.apart if comparison.operations else []
    fast, slow = (1, 0) if comparison.speedup.value > 1 else (0, 1)
    only_fewer = all(operation.elements[fast] < operation.elements[slow] for operation in apart)
    return changes if only_fewer and "optimizer" not in kinds else []


def learned_less(lack: Shortfall, names: Names) -> str:
    own, other = (metric(side.metrics[lack.metric]) for side in (lack.arm, lack.rival))
    steps = [side.arm.train_steps or 0 for side in (lack.arm, lack.rival)]
    rival = names.said(lack.rival) + (f" after {steps[1]:,}" if steps[0] != steps[1] else "")
    reached = f"in one training of {steps[0]:,} steps its `{isolated(lack.metric)}` came to {own}, against {other}"
    return f"{names.said(lack.arm)} {how_it_learned(lack)}: {reached} for {rival}"


def how_it_learned(lack: Shortfall) -> str:
    return "learned less" if lack.is_clear else "may have learned less"


def further_changes(comparison: Comparison, names: Names, has_none_yet: bool) -> list[str]:
    """A sentence for what the proviso had no room for. It `has_none_yet` if that spoke of quality instead."""
    changes = other_work(comparison, names.said)
    if {one.kind for one in changes} - {"operations", "losses"}:  # Those follow from the rest, and the audit has them.
        changes = [one for one in changes if one.kind != "operations"]
    both = listing([names.said(side) for side in comparison.sides[::-1]])
    if not changes and comparison.is_declared and comparison.agreement.losses == "same":
        means = ", by different tensor operations" if changes_of(comparison) else ""
        return [f"{both} compute the same losses{means}."] if comparison.both("has_model") else []
    if has_none_yet:
        work = [one.text for one in changes if one.kind != "losses"]
        return [f"{both} do different work: {clauses(work)}."] if work else []
    rest = [one.text for one in changes if one not in _chief(changes)]
    return [f"Also, {clauses(rest)}."] if rest else []


def remarks_on(claim: Claim) -> tuple[str, ...]:
    """For a table, beside the verdict."""
    if claim.verdict == "unfair":
        return ()
    comparison = claim.comparison
    remarks = {
        "different work": other_work(comparison),
        "little checked": comparison.unwatched,
        "one side has a faster variant": comparison.beaten,
        "a failed check was waived": claim.waived,
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def _work(comparisons: Sequence[Comparison], names: Names) -> list[str]:
    changed = {one: changes for one in comparisons if (changes := other_work(one, names.said))}
    if len(comparisons) == len(changed) == 1:
        opening = "the work has changed" if is_of_commits(comparisons[0]) else "they do different work"
        return [f"{opening}: {clauses([one.text for one in _chief(changed[comparisons[0]])])}"]
    if changed:
        firsts = [_with_its_sides(changes[0], one, names) for one, changes in changed.items()]
        return [f"the work differs: {clauses(list(dict.fromkeys(firsts))[:_MOST_OF_A_KIND])}"]
    if other := next((one for one in comparisons if one.agreement.losses == "different"), None):
        whose = "their losses" if len(comparisons) == 1 else f"the losses of {names.some(other.sides)}"
        cause = ", perhaps only because they draw different random numbers" if other.shift is not None else ""
        return [f"{whose} differ{cause}"]
    return []


def _with_its_sides(one: Change, comparison: Comparison, names: Names) -> str:
    return f"{one.text} between {names.some(comparison.sides)}" if one.kind == "losses" else one.text


def _chief(changes: list[Change]) -> list[Change]:
    """That the losses differ is short, and always has room."""
    work = [one for one in changes if one.kind != "losses"]
    return work[:1] + [one for one in changes if one.kind == "losses"]
