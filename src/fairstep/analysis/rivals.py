"""Finds each side's best sound arm, so that no device or host is judged by an arm that its own fellows beat."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement

Check = Callable[[Comparison], bool]


def with_best_arms(chosen: Iterable[Comparison], is_win: Check, is_fair: Check) -> list[Comparison]:
    """Each claim across devices or hosts knows its beaten sides, and is followed by one against their betters.

    `is_win` says whether the audit lets a faster candidate count as the better arm.
    """

    @functools.cache
    def defeat(side: Measurement, other_dtype: str) -> Comparison | None:
        beside = (m for m in side.fellows if m.arm.device == side.arm.device)
        faster = (m for m in beside if m.arm.dtype in (side.arm.dtype, other_dtype) and _rate(m) > _rate(side))
        for rival in sorted(faster, key=_rate, reverse=True):
            match = Comparison(side, rival)
            if not match.is_declared and match.speedup.value > 1 + match.margin and is_win(match):
                return match
        return None

    found = list(chosen)
    known = {frozenset(comparison.sides) for comparison in found}
    for place, comparison in enumerate(found):  # The list grows as it is read.
        if not comparison.is_across:
            continue
        defeats = (defeat(side, other.arm.dtype) for side, other in _sides_that_matter(comparison))
        if not (beaten := tuple(filter(None, defeats))):
            continue
        found[place] = comparison = replace(comparison, beaten=beaten)
        # Without `compare`, the fastest arms of two hosts have been chosen already.
        is_wanted = comparison.paired or bool(comparison.candidate.run.manifest.compare)
        if is_wanted and frozenset((best := comparison.at_its_best).sides) not in known and is_fair(best):
            known.add(frozenset(best.sides))
            found.append(best)
    return found


def _sides_that_matter(comparison: Comparison) -> Iterable[tuple[Measurement, Measurement]]:
    """Each with its opposite. A better arm of the winner's would only widen its lead, unless it is the CPU's."""
    for side, other in (comparison.sides, comparison.sides[::-1]):
        is_behind = _rate(side) < _rate(other) * (1 + comparison.margin)
        if is_behind or side.arm.device == "cpu" != other.arm.device:
            yield side, other


def _rate(m: Measurement) -> float:
    return m.timing.items_per_s.value
