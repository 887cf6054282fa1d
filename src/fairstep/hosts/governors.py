"""What a frequency governor's name says of speed."""

REMEDY = "Run `powerprofilesctl set performance`, or `sudo cpupower frequency-set -g performance`."
_SLOW = ("powersave", "conservative", "userspace")


def saves_energy(governor: str) -> bool:
    """With an energy preference, `powersave` is the driver's usual, dynamic mode, and the preference decides."""
    settings = [setting.partition("/") for setting in governor.split(", ")]
    return any("power" in preference if preference else name in _SLOW for name, _, preference in settings)
