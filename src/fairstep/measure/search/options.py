"""Which of a `tune`'s values can be tried on this machine, and with this model."""

from collections.abc import Sequence
from typing import Any

from fairstep.records.model import Arm, Axis, HostFacts, Ready, Tried


def options_of(arm: Arm, host: HostFacts, ready: Ready | None, tried: Sequence[Tried]) -> list[list[int]]:
    """For each axis, the places of its values after the first. One that comes to the same as the first has its place.

    `ready` is of the starting settings, if those ran.
    """
    assert arm.tune
    found = []
    for number, axis in enumerate(arm.tune.axes):
        places = list(range(1, len(axis.values)))
        if axis.is_auto:
            places = [place for place in places if ready and _applies(axis, axis.values[place], arm, host, ready)]
        if axis.key == "threads" and axis.is_auto:
            counts = {host.threads_for(arm.model_copy(update={"threads": axis.values[at]})): at for at in places}
            places = sorted(place for count, place in counts.items() if count != host.default_threads)
        elif axis.key == "threads" and not arm.script:
            places = [0 if axis.values[place] == host.threads_for(arm) else place for place in places]
        if axis.doubles_from:
            ran = {str(axis.values[one.places[number]]) for one in tried if one.fate == "ran"}
            places = [at for at in places if at < axis.doubles_from or str(int(str(axis.values[at])) // 2) in ran]
        found.append(places)
    return found


def _applies(axis: Axis, value: Any, arm: Arm, host: HostFacts, ready: Ready) -> bool:
    is_on_cpu = ready.device is None
    match axis.key:
        case "allocator":
            return is_on_cpu and host.system == "Linux"
        case "fused" | "channels_last":
            return axis.key in ready.tweakable
        case "threads" if value in ("half", "smt"):
            return is_on_cpu and (value == "smt" or host.default_threads >= 4)
        case "threads":
            return is_on_cpu and 2 * value <= host.default_threads
        case "bind":
            return is_on_cpu and host.can_bind and value == bool(arm.script) and ready.ranks == 1
        case "env":
            return is_on_cpu
        case "data_on_device":
            return not is_on_cpu and value != ready.data_on_device
    may_capture = arm.device.startswith("cuda") and not arm.script
    return "compile" in ready.tweakable and (value == "compile" or may_capture)
