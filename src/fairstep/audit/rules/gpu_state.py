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


@rule("gpu-state", "arm", RIVALS, "the GPU was throttled or shared with other programs")
def gpu_state(measurement: Measurement) -> Judgement | None:
    """The variant had a whole GPU to itself, at full speed, while its steps were timed.

    The rule fails if a tenth of the driver's readings show a thermal or hardware slowdown together with a clock that is
    a tenth below that of the other readings. It warns if there are fewer such readings. A reported slowdown is not
    counted if the clock did not fall, because a change of clock can trigger that report. Reaching the power cap is
    normal.

    The rule warns if the driver holds the GPU at its thermal limit in three readings out of four, as is usual in a
    laptop, and it fails if that halves the clock. It warns of a MIG slice. It warns of other processes on the GPU,
    because the driver (NVML) does not say whether they were working. It also warns if the clock changed by 5% between
    the first and the last third of the variant's first process, which is the longest.
    """
    if measurement.arm.device == "cpu":
        return None
    readings = measurement.execution.gpu_readings
    remedy = "Check the GPU's cooling and its power supply."
    flagged = [reading for reading in readings if _flags(reading)]
    bar_mhz = _slowed_below_mhz(measurement)
    if slowed := [reading for reading in flagged if _is_slowed(reading, bar_mhz)]:
        reasons = ", ".join(sorted(set.union(*map(_flags, slowed))))
        evidence = f"It ran on a GPU that was slowed down in {len(slowed)} of {len(readings)} readings ({reasons})."
        return Judgement("fail" if len(slowed) >= FAIL_SHARE * len(readings) else "warn", evidence, remedy)
    if len(flagged) > len(readings) / 2:
        reasons = ", ".join(sorted(set.union(*map(_flags, flagged))))
        evidence = (
            f"It ran on a GPU that was at a limit in {len(flagged)} of {len(readings)} readings ({reasons}), as it "
            "would be in a long training."
        )
        return Judgement("warn", evidence, remedy)
    if others := max((reading.other_processes or 0 for reading in readings), default=0):
        evidence = f"It shared its GPU with other processes (up to {others} at once), which may have slowed it."
        return Judgement("warn", evidence, "Stop them, and measure again with --again. `nvidia-smi` names them.")
    if any(reading.mig for reading in readings):
        evidence = "It ran on a MIG slice, which is only a part of a GPU."
        return Judgement("warn", evidence, "Name the slice when you quote the result.")
    clocks = [reading.clock_mhz for reading in measurement.execution.counted[0].gpu if reading.clock_mhz]
    early, late = change_of_thirds(clocks) if len(clocks) >= _FEWEST_CLOCKS else (1, 1)
    if abs(late / early - 1) >= DRIFTING_FROM:
        evidence = f"It was timed before the GPU's clock had settled (it went from {early:,.0f} to {late:,.0f} MHz)."
        remedy = "Raise `budget` in the suite file, or lock the clock with `nvidia-smi --lock-gpu-clocks`."
        return Judgement("warn", evidence, remedy, gains=ITSELF if late < early else RIVALS)
    if not readings or any(None in (reading.reasons, reading.other_processes) for reading in readings):
        cause = next((f": {reading.error}" for reading in readings if reading.error), "")
        evidence = f"It ran on a GPU whose state could not always be read{cause}."
        return Judgement("unknown", evidence, "Run `fairstep doctor` on that machine.")
    return Judgement("pass", f"It ran on a GPU that was neither slowed down nor shared in {len(readings)} readings.")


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
