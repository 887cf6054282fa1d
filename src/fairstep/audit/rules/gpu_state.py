import statistics

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, RIVALS, Judgement, rule
from fairstep.records.model import SLOWDOWNS, SURE_SLOWDOWNS, GpuReading
from fairstep.stats.changes import change_of_thirds

FAIL_SHARE = 0.1
SLOWED_BELOW = 0.9
DRIFTING_FROM = 0.05
_FEWEST_CLOCKS = 6
_CLEAR_SHARE = 0.25


@rule("gpu-state", "arm", RIVALS)
def gpu_state(measurement: Measurement) -> Judgement | None:
    """The GPU was whole, unthrottled and ours alone while steps were counted.

    It fails if a tenth of the readings show a thermal or hardware slowdown, with a clock that is a tenth below the
    other readings'. A flag on an undiminished clock is not counted, since a change of clock can raise it. Reaching
    the power cap is normal. It warns of fewer such readings, and of a GPU that its driver holds at its thermal limit
    in three readings of four, as a laptop's is, unless that halves its clock. It warns of a MIG slice, and of other
    processes, of which NVML does not say whether they were working. It also warns if its clock changed by 5% from
    the first third of the long first trial to the last.
    """
    if measurement.arm.device == "cpu":
        return None
    readings = measurement.execution.gpu_readings
    remedy = "Check the GPU's cooling and its power supply."
    flagged = [reading for reading in readings if _flags(reading)]
    bar_mhz = _slowed_below_mhz(measurement)
    if slowed := [reading for reading in flagged if _is_slowed(reading, bar_mhz)]:
        reasons = ", ".join(sorted(set.union(*map(_flags, slowed))))
        evidence = f"In {len(slowed)} of {len(readings)} readings it was slowed: {reasons}."
        return Judgement("fail" if len(slowed) >= FAIL_SHARE * len(readings) else "warn", evidence, remedy)
    if len(flagged) > len(readings) / 2:
        reasons = ", ".join(sorted(set.union(*map(_flags, flagged))))
        evidence = f"It ran at a limit in {len(flagged)} of {len(readings)} readings, as a long run would: {reasons}."
        return Judgement("warn", evidence, remedy)
    if others := max((reading.other_processes or 0 for reading in readings), default=0):
        evidence = f"Other processes held the GPU, up to {others} at once, and may have slowed it."
        return Judgement("warn", evidence, "Stop them, and measure again with --again. `nvidia-smi` names them.")
    if any(reading.mig for reading in readings):
        return Judgement("warn", "It ran on a MIG slice, and not on a whole GPU.", "Name the slice in any claim.")
    clocks = [reading.clock_mhz for reading in measurement.execution.counted[0].gpu if reading.clock_mhz]
    early, late = change_of_thirds(clocks) if len(clocks) >= _FEWEST_CLOCKS else (1, 1)
    if abs(late / early - 1) >= DRIFTING_FROM:
        evidence = f"Its clock had not settled: it went from {early:,.0f} to {late:,.0f} MHz while steps were counted."
        remedy = "Raise the suite's `budget`, or fix the clock with `nvidia-smi --lock-gpu-clocks`."
        return Judgement("warn", evidence, remedy, gains=ITSELF if late < early else RIVALS)
    if not readings or any(None in (reading.reasons, reading.other_processes) for reading in readings):
        cause = next((f": {reading.error}" for reading in readings if reading.error), "")
        return Judgement("unknown", f"The GPU's state could not always be read{cause}.", "Run `fairstep doctor` there.")
    return Judgement("pass", f"In {len(readings)} readings it was neither throttled nor shared.")


def _flags(reading: GpuReading) -> set[str]:
    return set(reading.reasons or []) & set(SLOWDOWNS)


def _is_slowed(reading: GpuReading, bar_mhz: float | None) -> bool:
    """Without a clock to go by, the flag is believed."""
    if reading.clock_mhz is None or bar_mhz is None or _flags(reading) & set(SURE_SLOWDOWNS):
        return True
    return reading.clock_mhz <= bar_mhz


def _slowed_below_mhz(measurement: Measurement) -> float | None:
    """A few readings without a flag, as before a laptop has warmed up, say nothing of its usual clock."""
    execution, device = measurement.execution, measurement.execution.ready.device
    own = [gpu for gpu in execution.host.gpus if device and gpu.name == device.name] or execution.host.gpus
    floor_mhz = next((gpu.top_clock_mhz / 2 for gpu in own if gpu.top_clock_mhz), None)
    readings = execution.gpu_readings
    clear_mhz = [reading.clock_mhz for reading in readings if reading.clock_mhz and not _flags(reading)]
    if not clear_mhz or len(clear_mhz) < _CLEAR_SHARE * len(readings):
        return floor_mhz
    return max(SLOWED_BELOW * statistics.median(clear_mhz), floor_mhz or 0)
