"""What spoils a measurement on this host and can be put right: a battery, a governor, a bar on containers."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fairstep.hosts.governors import REMEDY, saves_energy
from fairstep.hosts.sensors import Sensors
from fairstep.hosts.sysfs import read_text
from fairstep.hosts.telemetry import allowed_cpus
from fairstep.records.model import Sample

BATTERY, GOVERNOR, CONTAINERS = "battery", "governor", "containers"
THEN = ", then "
"""Parts the governors of a case in which they changed."""
_DISCHARGING = "discharging"
# By kernel setting: the value that bars user namespaces, and one that allows them.
_BARS = {
    "user.max_user_namespaces": ("0", "15000"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
}


@dataclass(frozen=True)
class Hindrance:
    state: str
    """An attempt records this, and is measured again once it has changed."""
    message: str


def present_hindrances(root: Path = Path("/")) -> dict[str, Hindrance]:
    sensors, found = Sensors(allowed_cpus(), root), {}
    if sensors.on_battery():
        message = "This machine is on its battery, so every comparison will be called unfair. Plug it in."
        found[BATTERY] = Hindrance(_DISCHARGING, message)
    if (governor := sensors.governor()) and saves_energy(governor):
        found[GOVERNOR] = Hindrance(
            governor, f"This machine slows its processor to save energy (the governor is {governor}). {REMEDY}"
        )
    if bar := bar_on_containers(root):
        installed = [name for name in ("apptainer", "podman", "docker") if shutil.which(name)]
        found[CONTAINERS] = Hindrance(" ".join(["barred", *installed]), bar)
    return found


def bar_on_containers(root: Path = Path("/")) -> str | None:
    """With its remedy. No setting holds root back."""
    for name, (barring, allowing) in _BARS.items():
        if os.geteuid() and read_text(root / "proc/sys" / name.replace(".", "/")) == barring:
            return (
                f"The kernel setting {name} stops Fairstep's own copy of Apptainer from running containers. "
                "To allow it until the next boot, "
                f"run `sudo sysctl -w {name}={allowing}`. Or install Apptainer's own package."
            )
    return None


def hindrances_in(samples: Iterable[Sample]) -> dict[str, str]:
    """The states of those that telemetry saw."""
    found, governors = {}, dict[str, None]()
    for sample in samples:
        if sample.on_battery:
            found[BATTERY] = _DISCHARGING
        if sample.governor:
            governors[sample.governor] = None
    if len(governors) > 1 or any(map(saves_energy, governors)):
        found[GOVERNOR] = THEN.join(governors)
    return found
