"""How an arm really ran, apart from its speed: its threads, modes and memory, and what it asked of the system."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairstep.records.blocks import Blocks, joined
from fairstep.records.model import GpuReading, HostFacts, Ready
from fairstep.records.trial import Trial


@dataclass(frozen=True)
class TotalUsage:
    steps: float
    seconds: float
    page_faults: float | None
    system_s: float
    updated_share: float | None
    """None if its updates leave no trace to count."""


@dataclass(eq=False)
class Execution:
    host: HostFacts
    mode: str
    """The one that the arm asks for."""
    logged: list[Trial]
    counted: list[Blocks]
    """The counted steps of each trial that counts."""

    @cached_property
    def ready(self) -> Ready:
        first = self.logged[0]
        assert first.ready
        sized = first.closed and first.closed.parameters
        return replace(first.ready, parameters=sized) if sized else first.ready

    @cached_property
    def startup_s(self) -> float:
        return self.logged[0].startup_s()

    @cached_property
    def thread_counts(self) -> Counter[int]:
        """How many of its counted blocks ran on each number of threads."""
        return Counter(joined(blocks.threads for blocks in self.counted).tolist())

    @property
    def threads(self) -> int:
        return self.thread_counts.most_common(1)[0][0]

    @cached_property
    def paths(self) -> Counter[str]:
        """How many of its counted steps ran in each mode."""
        return sum((blocks.paths for blocks in self.counted), Counter())

    @property
    def path(self) -> str:
        """The mode in which most of them did."""
        return self.paths.most_common(1)[0][0] if self.paths else self.mode

    @cached_property
    def gpu_readings(self) -> list[GpuReading]:
        """Taken while its counted steps ran."""
        return [reading for blocks in self.counted for reading in blocks.gpu]

    @property
    def peak_memory_bytes(self) -> int | None:
        return max(trial.closed.peak_memory_bytes or 0 for trial in self.logged if trial.closed) or None

    @property
    def device_peak_bytes(self) -> int | None:
        return max(trial.closed.device_peak_bytes or 0 for trial in self.logged if trial.closed) or None

    @cached_property
    def step_shares(self) -> dict[str, float]:
        """Of the steps in the split pass. `other` is what lies between the parts, such as freeing the last graph."""
        parts_ns: Counter[str] = Counter()
        total_ns = 0
        for block in (block for trial in self.logged for block in trial.blocks_of("split") if block.parts_ns):
            parts_ns.update({part: sum(ns) for part, ns in (block.parts_ns or {}).items()})
            total_ns += sum(block.step_ns)
        if not total_ns:
            return {}
        parts_ns["other"] = max(0, total_ns - parts_ns.total())
        return {part: ns / total_ns for part, ns in parts_ns.items()}

    @cached_property
    def usage(self) -> TotalUsage | None:
        """What its counted steps asked of the kernel, and how many of them made an update."""
        steps, seconds, faults, system_s, updates = (
            joined(blocks.usage(name) for blocks in self.counted).astype(np.float64)
            for name in ("steps", "seconds", "page_faults", "system_s", "updates")
        )
        if not len(steps):
            return None
        known = ~np.isnan(updates)
        traced = known.any() and any(np.nansum(trial.blocks_of().usage("updates")) for trial in self.logged)
        share = float(updates[known].sum() / steps[known].sum()) if traced else None
        all_faults = None if np.isnan(faults).any() else float(faults.sum())
        return TotalUsage(float(steps.sum()), float(seconds.sum()), all_faults, float(system_s.sum()), share)
