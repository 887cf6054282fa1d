"""One interface for starting a program in an environment, with or without a container."""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fairstep.hosts.gpus import driver_folder
from fairstep.records.model import Environment

IMAGE_PREFIX = Path("/opt/env")


class Launcher(Protocol):
    @property
    def environment(self) -> Environment: ...

    @property
    def python(self) -> Path:
        """The interpreter, as seen from inside."""

    @property
    def driver_folder(self) -> str | None:
        """Where a trial finds the GPU's driver, if it has to be told."""

    def wrap(self, command: Sequence[str], readable: Sequence[Path], scratch: Path) -> list[str]:
        """The host's command for running `command` inside, where the folders keep their paths."""

    def variables(self) -> dict[str, str]:
        """The variables of that host command. None of them reaches a trial."""


@dataclass(frozen=True)
class NativeLauncher:
    environment: Environment
    python: Path

    @property
    def driver_folder(self) -> str | None:
        return driver_folder()

    def wrap(self, command: Sequence[str], readable: Sequence[Path], scratch: Path) -> list[str]:
        return list(command)

    def variables(self) -> dict[str, str]:
        return {}


@dataclass(frozen=True)
class Apptainer:
    """An Apptainer program, and the flags with which it works on this host."""

    program: Path
    flags: tuple[str, ...] = ()
    version: str | None = None
    unpacked: bool = False
    """True where a SIF file cannot be mounted, so that an unpacked copy has to be run."""

    def variables(self) -> dict[str, str]:
        # APPTAINER_BIND, APPTAINERENV_* and the like would change the container behind the report's back.
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("APPTAINER", "SINGULARITY", "LD_"))}
        return kept | {"PATH": f"{self.program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}

    def exec_command(self, image: Path, readable: Sequence[Path] = (), writable: Sequence[Path] = ()) -> list[str]:
        mounts = dict.fromkeys(readable, True) | dict.fromkeys(writable, False)
        # Parents come first, or they would hide what is mounted below them.
        options = [f"--mount={_mount(path, read_only)}" for path, read_only in sorted(mounts.items())]
        return [str(self.program), "--silent", "exec", "--containall", *self.flags, *options, str(image)]


@dataclass(frozen=True)
class ApptainerLauncher:
    environment: Environment
    apptainer: Apptainer
    image: Path
    python: Path = IMAGE_PREFIX / "bin/python"
    driver_folder: str = "/.singularity.d/libs"

    def wrap(self, command: Sequence[str], readable: Sequence[Path], scratch: Path) -> list[str]:
        # A DataLoader hands batches over through /dev/shm, and the container's own is only 64 MiB.
        return [*self.apptainer.exec_command(self.image, readable, [scratch, Path("/dev/shm")]), *command]

    def variables(self) -> dict[str, str]:
        return self.apptainer.variables()


def _mount(path: Path, read_only: bool) -> str:
    """Apptainer reads --mount as CSV, which is how a path may hold commas and colons."""
    line = io.StringIO()
    fields = ["type=bind", f"source={path}", f"destination={path}", *(["ro"] if read_only else [])]
    csv.writer(line, lineterminator="").writerow(fields)
    return line.getvalue()
