"""Reads Linux's small files. Which of them exist varies with the kernel and the hardware, so none has to."""

from pathlib import Path

CPUS = "sys/devices/system/cpu"


def read_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0 \t\n")  # Some kernels end a list with a NUL.
    except OSError:
        return ""


def read_number(path: Path) -> int | None:
    text = read_text(path)
    return int(text) if text.removeprefix("-").isdecimal() else None


def cpu_list(text: str) -> frozenset[int]:
    """Parse the kernel's "0-3,8"."""
    spans = (part.strip().split("-") for part in text.split(",") if part.strip())
    return frozenset(cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1))


def cpu_set(folder: Path, list_name: str, mask_name: str) -> frozenset[int]:
    """Old kernels have only the mask, such as "00000000,0000010f"."""
    if listed := read_text(folder / list_name):
        return cpu_list(listed)
    mask = int(read_text(folder / mask_name).replace(",", "") or "0", 16)
    return frozenset(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1)


def keyed(path: Path) -> dict[str, str]:
    """A file of "name: value" or "name value" lines. Of a repeated name, the first."""
    pairs = (line.partition(":" if ":" in line else " ") for line in reversed(read_text(path).splitlines()))
    return {key.strip(): value.strip() for key, _, value in pairs}
