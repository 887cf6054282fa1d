"""What an arm's counted steps asked of the kernel, and how many of them made an update."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairstep.records.blocks import Blocks
from fairstep.records.columns import joined


@dataclass(frozen=True)
class TotalUsage:
    steps: float
    seconds: float
    page_faults: float | None
    system_s: float
    updated_share: float | None
    """None if its updates leave no trace to count."""


def total_usage(counted: Sequence[Blocks], everything: Sequence[Blocks]) -> TotalUsage | None:
    steps, seconds, faults, system_s, updates = (
        joined(blocks.usage(name) for blocks in counted).astype(np.float64)
        for name in ("steps", "seconds", "page_faults", "system_s", "updates")
    )
    if not len(steps):
        return None
    known = ~np.isnan(updates)
    traced = known.any() and any(np.nansum(blocks.usage("updates")) for blocks in everything)
    share = float(updates[known].sum() / steps[known].sum()) if traced else None
    all_faults = None if np.isnan(faults).any() else float(faults.sum())
    return TotalUsage(float(steps.sum()), float(seconds.sum()), all_faults, float(system_s.sum()), share)
