"""What a ratio must not be quoted without: less learned, different work, a better arm, or that little was checked."""

from fairstep.analysis.answers.quality import Shortfall, shortfall
from fairstep.analysis.comparisons import Comparison
from fairstep.audit.changes import Change, Name, changes_of
from fairstep.audit.results import Claim
from fairstep.report.formats import change, isolated, listing, metric
from fairstep.report.text.differences import is_of_commits
from fairstep.report.text.names import Names

_IN_THE_HEADLINE = 1


def proviso(comparison: Comparison, names: Names) -> str:
    """A sentence to follow the one that gives the ratio, or nothing."""
    lacks = (shortfall(side, comparison.sides) for side in comparison.sides)
    parts = [learned_less(lack, names) for lack in lacks if lack]
    if changes := other_work(comparison, names.arm):
        opening = "the work has changed" if is_of_commits(comparison) else "they do different work"
        parts = parts or [f"{opening}: {_listed(_split(changes)[0])}"]
    elif comparison.agreement.losses == "different":
        cause = ", perhaps only because they draw different random numbers" if comparison.shift is not None else ""
        parts.append(f"their losses differ{cause}")
    for lost in comparison.beaten:
        verb = "is" if (lost.speedup.low or 0) > 1 else "may be"
        better = f"{names.arm(lost.candidate)} {verb} {change(lost.speedup).value} on the same hardware"
        parts.append(f"{names.arm(lost.baseline)} is not the best of its side, since {better}")
    if comparison.unwatched:
        arms = listing([names.arm(side) for side in comparison.unwatched])
        seen = "item counts" if comparison.agreement.losses == "unknown" else "losses and item counts"
        parts.append(f"little was checked: Fairstep could not see inside {arms}, and compared only its {seen}")
    return f"But {'; and '.join(parts)}." if parts else ""


def other_work(comparison: Comparison, name: Name = lambda side: side.title) -> list[Change]:
    """An optimizer that makes the same update with other operations, as a fused one does, is only faster."""
    changes = changes_of(comparison, name)
    kinds = {one.kind for one in changes}
    is_same_update = comparison.agreement.losses == "same" and kinds - {"operations"} == {"optimizer"}
    return [] if is_same_update and not is_of_commits(comparison) else changes


def learned_less(lack: Shortfall, names: Names) -> str:
    own, other = (metric(side.metrics[lack.metric]) for side in (lack.arm, lack.rival))
    steps = [side.arm.train_steps or 0 for side in (lack.arm, lack.rival)]
    rival = names.arm(lack.rival) + (f" after {steps[1]:,}" if steps[0] != steps[1] else "")
    reached = f"after {steps[0]:,} steps its `{isolated(lack.metric)}` is {own}, against {other} for {rival}"
    return f"{names.arm(lack.arm)} learned less: {reached}"


def further_changes(comparison: Comparison, names: Names) -> list[str]:
    """A sentence for those that the headline has no room for."""
    changes = other_work(comparison, names.arm)
    if not changes and comparison.is_declared and comparison.agreement.losses == "same":
        return ["Their losses agree step by step."] if comparison.both("has_model") else []
    if any(shortfall(side, comparison.sides) for side in comparison.sides):
        return [f"They do different work: {_listed(changes)}."] if changes else []
    return [f"Also, {_listed(rest)}."] if (rest := _split(changes)[1]) else []


def remarks_on(claim: Claim) -> tuple[str, ...]:
    """For a table, beside the verdict."""
    if claim.verdict == "unfair":
        return ()
    comparison = claim.comparison
    remarks = {
        "learned less": shortfall(comparison.candidate, comparison.sides),
        "different work": other_work(comparison),
        "little checked": comparison.unwatched,
        "one side has a faster variant": comparison.beaten,
        "a failed check was waived": claim.waived,
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def _split(changes: list[Change]) -> tuple[list[Change], list[Change]]:
    """That the losses differ is short, and always has room."""
    work = [one for one in changes if one.kind != "losses"]
    losses = [one for one in changes if one.kind == "losses"]
    return work[:_IN_THE_HEADLINE] + losses, work[_IN_THE_HEADLINE:]


def _listed(changes: list[Change]) -> str:
    texts = [one.text for one in changes]
    return ", and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))
