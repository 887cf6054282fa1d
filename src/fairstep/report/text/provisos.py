"""What a ratio must not be quoted without: other work or losses, a better arm, or that little was checked."""

from fairstep.analysis.comparisons import Comparison
from fairstep.audit.changes import Change, changes_of
from fairstep.audit.results import Claim
from fairstep.report.formats import listing, ratio_figure
from fairstep.report.text.names import Names

_IN_THE_HEADLINE = 3


def proviso(comparison: Comparison, names: Names) -> str:
    """The end of the sentence that gives the ratio."""
    parts = []
    if changes := changes_of(comparison, names.arm):
        opening = "the work has changed" if "source" in comparison.differs else "they do other work"
        parts.append(f"{opening}: {_listed(_split(changes)[0])}")
    elif comparison.agreement.losses == "different":
        cause = ", as other random numbers can explain" if comparison.shift is not None else ""
        parts.append(f"their losses differ{cause}")
    for lost in comparison.beaten:
        verb = "is" if (lost.speedup.low or 0) > 1 else "may be"
        better = f"{names.arm(lost.candidate)} {verb} {ratio_figure(lost.speedup).value} as fast"
        parts.append(f"{names.arm(lost.baseline)} is not the best on its device, where {better}")
    if comparison.unwatched:
        arms = listing([names.arm(side) for side in comparison.unwatched])
        seen = "item counts" if comparison.agreement.losses == "unknown" else "losses and item counts"
        parts.append(f"little was checked: Fairstep could not see inside {arms}, and compared only its {seen}")
    return f", but {'; and '.join(parts)}" if parts else ""


def further_changes(comparison: Comparison, names: Names) -> list[str]:
    """A sentence for those that the headline has no room for."""
    rest = _split(changes_of(comparison, names.arm))[1]
    return [f"Also, {_listed(rest)}."] if rest else []


def remarks_on(claim: Claim) -> tuple[str, ...]:
    """For a table, beside the verdict."""
    if claim.verdict == "unfair":
        return ()
    comparison = claim.comparison
    remarks = {
        "other work": changes_of(comparison),
        "little checked": comparison.unwatched,
        "a better arm exists": comparison.beaten,
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def _split(changes: list[Change]) -> tuple[list[Change], list[Change]]:
    """That the losses differ is short, and always has room."""
    work = [change for change in changes if change.kind != "losses"]
    losses = [change for change in changes if change.kind == "losses"]
    return work[:_IN_THE_HEADLINE] + losses, work[_IN_THE_HEADLINE:]


def _listed(changes: list[Change]) -> str:
    texts = [change.text for change in changes]
    return ", and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))
