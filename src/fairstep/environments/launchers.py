"""One interface for starting a program in an environment. By itself it uses no container."""

import csv
import io
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairstep.errors import FairstepError
from fairstep.records.model import Environment

IMAGE_PREFIX = Path("/opt/env")
IMAGE_PYTHON = IMAGE_PREFIX / "bin/python"
_TRY_TIMEOUT_S = 120


@dataclass(frozen=True)
class Access:
    """What a container may reach. Folders keep their paths inside it."""

    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    network: bool = False

    def mounts(self) -> list[str]:
        """Apptainer, Docker and Podman all read --mount as CSV, which is how a path may hold commas and colons."""
        read_only = dict.fromkeys(self.readable, True) | dict.fromkeys(self.writable, False)
        options = []
        for path in sorted(read_only):  # Parents come first, or they would hide what is mounted below them.
            line = io.StringIO()
            fields = ["type=bind", f"source={path}", f"destination={path}", *(["ro"] if read_only[path] else [])]
            csv.writer(line, lineterminator="").writerow(fields)
            options.append(f"--mount={line.getvalue()}")
        return options


@dataclass(frozen=True, kw_only=True)
class Launcher:
    environment: Environment
    python: Path = IMAGE_PYTHON
    """The interpreter, as seen from inside."""
    driver_folder: str | None = None
    """Where a trial finds the GPU's driver, if it has to be told."""
    search_paths: tuple[tuple[str, str], ...] = ()
    """PATH and its like, as an image of the user's or the host's own Python needs them."""
    lent_modules: tuple[Path, ...] = ()
    """Those that the worker needs, and that those may lack."""

    def wrap(self, command: Sequence[str], access: Access, name: str) -> list[str]:
        """The host's command for running `command` inside. No other container may have this `name`."""
        return list(command)

    def variables(self) -> dict[str, str]:
        """The variables of that host command. None of them reaches a trial."""
        return {name: value for name, value in self.search_paths if name == "LD_LIBRARY_PATH"}

    def stop(self, name: str) -> None:
        """Remove whatever is left once the host's command has ended."""


def try_command(
    command: Sequence[str],
    variables: Mapping[str, str],
    cwd: Path | None = None,
    timeout_s: float | None = _TRY_TIMEOUT_S,
) -> subprocess.CompletedProcess[str]:
    """A program that cannot be started, or hangs, has failed like any other."""
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


def run_long(command: Sequence[str], variables: Mapping[str, str], failure: str, cwd: Path | None = None) -> None:
    """For builds and pulls, which take as long as they take. The error begins with `failure`."""
    if (result := try_command(command, variables, cwd, timeout_s=None)).returncode:
        raise FairstepError(f"{failure}: {result.stderr.strip()[-1000:]}")


def complaint_of(result: subprocess.CompletedProcess[str]) -> str:
    """The last line that says what went wrong, without colours or padding."""
    lines = [line.split() for line in re.sub(r"\x1b\[\d*m", "", result.stderr).splitlines() if "--help" not in line]
    return " ".join(next(filter(None, reversed(lines)), [f"status {result.returncode}"]))
