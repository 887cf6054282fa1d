"""Makes one reply out of those of all ranks. Each is as it came off the wire."""

from collections import defaultdict
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any

Fields = dict[str, Any]


def joined_steps(ranks: list[Fields], counts_rows: bool) -> Fields:
    """A step ends when its slowest rank does, and has the rows of all. Evaluations and checkpoints are taken out."""
    first = ranks[0]
    ends = [max(ends) for ends in zip(*(accumulate(rank["step_ns"]) for rank in ranks), strict=True)]
    step_ns = [after - before for before, after in pairwise([0, *ends])]
    breaks = _longest_breaks(ranks)
    for one in breaks:
        step_ns[one["step"]] -= one["ns"]
    losses = [rank["loss"] for rank in ranks]
    usages = [rank["usage"] for rank in ranks]
    faults = [usage["page_faults"] for usage in usages]
    usage = {"page_faults": None if None in faults else sum(faults) // len(faults)}
    usage["system_s"] = fmean(usage["system_s"] for usage in usages)
    return first | {
        "threads": sum(rank["threads"] for rank in ranks),
        "step_ns": [max(1, ns) for ns in step_ns],
        "loss": None if None in losses else [None if None in own else fmean(own) for own in zip(*losses, strict=True)],
        "items": list(map(sum, zip(*(rank["items"] for rank in ranks), strict=True)))
        if counts_rows
        else first["items"],
        "parts_ns": _mean_parts([rank["parts_ns"] or {} for rank in ranks], breaks),
        "compiled_in": sorted({place for rank in ranks for place in rank["compiled_in"]}),
        "usage": first["usage"] | usage,
        "breaks": breaks,
    }


def _longest_breaks(ranks: list[Fields]) -> list[Fields]:
    """In each step, those of the rank whose breaks took longest. The others waited for it."""
    by_step: dict[int, list[list[Fields]]] = defaultdict(list)
    for rank in ranks:
        for step in {one["step"] for one in rank["breaks"]}:
            by_step[step].append([one for one in rank["breaks"] if one["step"] == step])
    longest = (max(by_step[step], key=lambda own: sum(one["ns"] for one in own)) for step in sorted(by_step))
    return [one for own in longest for one in own]


def _mean_parts(ranks: list[dict[str, list[int]]], breaks: list[Fields]) -> dict[str, list[int]] | None:
    parts = {
        name: [sum(own) // len(ranks) for own in zip(*(rank[name] for rank in ranks if name in rank), strict=True)]
        for name in sorted(set().union(*ranks))
    }
    for one in breaks if "waiting" in parts else ():  # To wait for another rank's evaluation is no part of a step.
        parts["waiting"][one["step"]] = max(
            0, parts["waiting"][one["step"]] - one["ns"] * (len(ranks) - 1) // len(ranks)
        )
    return parts or None
