"""Keeps two runs from passing for one workload when their trials found a file otherwise.

A digest of all that was read would not do: a host with a GPU imports more, and a faster one reads further.
"""

from collections import defaultdict
from collections.abc import Sequence

from fairstep.files import digest_of
from fairstep.records.run import CaseLog, Run

_Member = tuple[Run, CaseLog, dict[str, str | None]]


def part_by_reads(runs: Sequence[Run]) -> None:
    """Gives another `workload_digest` to each case that disagrees with an earlier run's."""
    kinds: dict[str, list[list[_Member]]] = defaultdict(list)
    for run in runs:
        for log in run.cases:
            if log.reads is None:
                continue
            member, groups = (run, log, log.reads.contents()), kinds[log.case.workload_digest]
            number = next((n for n, group in enumerate(groups) if _fits(member, group)), len(groups))
            if number == len(groups):
                groups.append([])
            groups[number].append(member)
            if number:
                log.case = log.case.model_copy(
                    update={"workload_digest": digest_of([log.case.workload_digest, number])}
                )


def _fits(member: _Member, group: list[_Member]) -> bool:
    """If it does not, a case on another host is told why it is not compared."""
    run, log, ours = member
    for other, _, theirs in group:
        if names := sorted(name for name in ours.keys() & theirs.keys() if ours[name] != theirs[name]):
            if other.host != run.host:
                log.read_otherwise[other.name] = names
            return False
    return True
