"""Which measurements are compared."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement, rank_of, rate_of
from fairstep.analysis.searches.grids import between, neighbours
from fairstep.stats.groups import grouped

Check = Callable[[Comparison], bool]


def choose_comparisons(
    measurements: Sequence[Measurement], is_sound: Callable[[Measurement], bool]
) -> tuple[list[Comparison], list[str]]:
    """The comparisons, and a sentence for each that a suite asked for and the runs cannot give."""
    cases = grouped((m for m in measurements if m.ok and not m.arm.is_for_a_tuning), lambda m: m.log)
    # A host may have run one workload in several suites. Other hosts are compared with its newest.
    by_workload: dict[str, dict[str, list[Measurement]]] = defaultdict(dict)
    for log, arms in sorted(cases.items(), key=lambda item: item[0].attempt.started if item[0].attempt else ""):
        by_workload[log.case.workload_digest][arms[0].run.host] = arms

    chosen: list[Comparison] = []
    for log, arms in cases.items():
        first, *others = entries = list(grouped((m for m in arms if not m.arm.added_for), _entry).values()) or [[]]
        if asks := bool(arms[0].run.manifest.compare):
            chosen += _requested(arms, by_workload[log.case.workload_digest])
        else:
            chosen += [_old_first(*one.sides) for other in others for one in between(first, other)]
        in_grids = (one for entry in entries for one in neighbours(entry))
        chosen += [replace(_old_first(*one.sides), is_asked=not asks) for one in in_grids]
        chosen += (Comparison(a, b, is_asked=False) for b in arms for a in arms if a.arm.name == b.arm.added_for)
    for hosts in by_workload.values():
        unasked = [arms for _, arms in sorted(hosts.items()) if not arms[0].run.manifest.compare]
        for first, second in combinations(unasked, 2):
            chosen += _across_hosts(first, second, is_sound)
    return list(dict.fromkeys(chosen)), _unanswered(measurements, chosen)


def _old_first(first: Measurement, other: Measurement) -> Comparison:
    """However they are listed, `slower` must mean that the present code is, or CI would pass a regression."""
    return Comparison(other, first) if other.arm.source and not first.arm.source else Comparison(first, other)


def _entry(m: Measurement) -> str:
    return f"{m.run.host}/{m.arm.entry}"


def _label(name: str, host: str) -> str:
    return name if "/" in name else f"{host}/{name}"


def _requested(own: list[Measurement], hosts: dict[str, list[Measurement]]) -> Iterator[Comparison]:
    run = own[0].run
    by_label = {m.label: m for arms in (*hosts.values(), own) for m in arms}
    named = grouped(by_label.values(), _entry) | {label: [m] for label, m in by_label.items()}
    for pairing in run.manifest.compare:
        yield from between(*(named.get(_label(name, run.host), []) for name in (pairing.baseline, pairing.candidate)))


def _across_hosts(
    first: list[Measurement], second: list[Measurement], is_sound: Callable[[Measurement], bool]
) -> Iterator[Comparison]:
    yield from (Comparison(a, b) for a in first for b in second if a.arm.name == b.arm.name and not a.arm.added_for)
    ranked = (sorted(arms, key=rank_of) for arms in (first, second))
    a, b = (next(filter(is_sound, arms), None) for arms in ranked)
    if a and b:
        yield Comparison(a, b)


def _unanswered(measurements: Sequence[Measurement], chosen: list[Comparison]) -> list[str]:
    made = {pair for one in chosen for pair in product(*((side.label, _entry(side)) for side in one.sides))}
    asked = dict.fromkeys(
        (_label(pairing.baseline, m.run.host), _label(pairing.candidate, m.run.host))
        for m in measurements
        for pairing in m.run.manifest.compare
    )
    # The report says why already.
    skipped = {
        name
        for m in measurements
        if m.record.status == "skipped" and not m.is_passed_over
        for name in (m.label, _entry(m))
    }
    hints = {
        m.label: f" To compare the value that tuning chose, name just `{m.arm.entry}`."
        for m in measurements
        if m.tuning
    }
    titles = {m.label: m.title for m in measurements}
    return [
        f"The suite file asks to compare {titles.get(candidate, f'`{candidate}`')} with "
        f"{titles.get(baseline, f'`{baseline}`')}, but no workload here was measured with both."
        + hints.get(baseline, hints.get(candidate, ""))
        for baseline, candidate in asked
        if (baseline, candidate) not in made and not {baseline, candidate} & skipped
    ]


def with_best_arms(chosen: Iterable[Comparison], is_win: Check, is_fair: Check) -> list[Comparison]:
    """Finds each side's best sound arm, so that no device or host is judged by an arm that its own fellows beat.

    Each claim across devices or hosts then knows its beaten sides, and is followed by one against their betters.
    `is_win` says whether the audit lets a faster candidate count as the better arm.
    """

    @functools.cache
    def defeat(side: Measurement, other_dtype: str) -> Comparison | None:
        beside = (m for m in side.fellows if m.arm.device == side.arm.device and not m.arm.is_for_a_tuning)
        faster = (m for m in beside if m.arm.dtype in (side.arm.dtype, other_dtype) and rate_of(m) > rate_of(side))
        for rival in sorted(faster, key=rate_of, reverse=True):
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
        is_behind = rate_of(side) < rate_of(other) * (1 + comparison.margin)
        if is_behind or side.arm.device == "cpu" != other.arm.device:
            yield side, other
