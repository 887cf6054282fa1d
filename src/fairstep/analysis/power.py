"""What an arm drew while its steps were counted: energy, and its GPU's clock, power and heat."""

import statistics
from dataclasses import dataclass, replace

import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.records.blocks import joined
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate


@dataclass(frozen=True)
class Power:
    joules_per_item: dict[str, Estimate]
    """Of the `cpu` packages and of the `gpu`, where known. It is all that they drew, idle power included."""
    clock_mhz: float | None
    power_w: float | None
    temperature_c: float | None
    """These three are the GPU's medians."""
    reasons: list[str]
    """Why its clock was ever held down."""

    @property
    def known(self) -> bool:
        return bool(self.joules_per_item or self.clock_mhz or self.power_w or self.temperature_c)


def power_of(m: Measurement) -> Power:
    readings, counted, energy = m.execution.gpu_readings, m.execution.counted, {}
    for part in ("cpu", "gpu"):
        joules = joined(blocks.energy_j(part) for blocks in counted)
        if not np.isnan(joules).any() and joules.any():
            energy[part] = intervals.mean(replace(m.timing.series, seconds=joules[m.timing.selection.kept], drift=None))

    def median(field: str) -> float | None:
        values = [value for reading in readings if (value := getattr(reading, field)) is not None]
        return float(statistics.median(values)) if values else None

    reasons = sorted({reason for reading in readings for reason in reading.reasons or []})
    return Power(energy, median("clock_mhz"), median("power_w"), median("temperature_c"), reasons)
