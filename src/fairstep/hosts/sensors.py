"""A host's clocks, heat, power and pressure. What it does not show is None, never zero."""

import re
from collections.abc import Iterable
from pathlib import Path

import psutil

from fairstep.hosts.sysfs import CPUS, keyed, read_number, read_text

_CPU_CHIPS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
_CPU_ZONES = re.compile(r"x86_pkg_temp|cpu|soc", re.IGNORECASE)


class Sensors:
    def __init__(self, cpus: Iterable[int], root: Path = Path("/")) -> None:
        self._root = root
        self._clocks = [folder for cpu in cpus if (folder := root / CPUS / f"cpu{cpu}/cpufreq").is_dir()]
        chips = [chip for chip in root.glob("sys/class/hwmon/hwmon*") if read_text(chip / "name") in _CPU_CHIPS]
        zones = [z for z in root.glob("sys/class/thermal/thermal_zone*") if _CPU_ZONES.search(read_text(z / "type"))]
        self._thermometers = [file for chip in chips for file in chip.glob("temp*_input")] or [
            z / "temp" for z in zones
        ]
        self._supplies = list(root.glob("sys/class/power_supply/*"))

    def clock_mhz(self) -> float | None:
        known = [khz for folder in self._clocks if (khz := read_number(folder / "scaling_cur_freq"))]
        return round(sum(known) / len(known) / 1e3, 1) if known else None

    def temperature_c(self) -> float | None:
        """Of the processor's hottest sensor."""
        return max((milli / 1e3 for file in self._thermometers if (milli := read_number(file))), default=None)

    def governor(self) -> str | None:
        """With its energy preference, since under intel_pstate and amd-pstate `powersave` alone says little."""
        names = ("scaling_governor", "energy_performance_preference")
        found = {"/".join(filter(None, (read_text(folder / name) for name in names))) for folder in self._clocks}
        if read_text(self._root / "sys/firmware/acpi/platform_profile") in ("low-power", "quiet", "cool"):
            found.add("platform/low-power")
        return ", ".join(sorted(filter(None, found))) or None

    def on_battery(self) -> bool | None:
        if self._root == Path("/") and not psutil.LINUX:
            battery = psutil.sensors_battery()
            return None if battery is None or battery.power_plugged is None else not battery.power_plugged
        # A wireless mouse's battery has the scope "Device".
        own = [s for s in self._supplies if read_text(s / "type") == "Battery" and read_text(s / "scope") != "Device"]
        return any(read_text(battery / "status") == "Discharging" for battery in own) if own else None

    def counters(self) -> dict[str, float]:
        """Running totals, of those that exist: seconds in which work waited for a resource, and pages swapped."""
        found = {}
        for resource in ("cpu", "memory", "io"):
            if total := re.search(r"some .*total=(\d+)", read_text(self._root / "proc/pressure" / resource)):
                found[f"{resource}_pressure_s"] = int(total[1]) / 1e6
        if "pswpin" in (pages := keyed(self._root / "proc/vmstat")):
            found["swapped_pages"] = int(pages["pswpin"]) + int(pages["pswpout"])
        return found


class PackageEnergy:
    """The joules of all processor packages, by RAPL. Most kernels let only root read it."""

    def __init__(self, root: Path = Path("/")) -> None:
        zones = [z for z in root.glob("sys/class/powercap/intel-rapl:*") if read_text(z / "name").startswith("package")]
        self._ranges_uj = {zone / "energy_uj": read_number(zone / "max_energy_range_uj") or 0 for zone in zones}
        self._last_uj = {file: read_number(file) for file in self._ranges_uj}
        self._total_j = 0.0

    def total_j(self) -> float | None:
        """Each counter wraps round within minutes, so only the difference of two close calls means anything."""
        if not self._last_uj or None in self._last_uj.values():
            return None
        for file, before in self._last_uj.items():
            now = self._last_uj[file] = read_number(file)
            if now is None or before is None:
                return None
            self._total_j += (now - before + (self._ranges_uj[file] if now < before else 0)) / 1e6
        return self._total_j
