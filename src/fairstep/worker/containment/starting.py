"""Starts a command under the best protection that this machine has."""

import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairstep.observations import Protection
from fairstep.worker.containment import linux
from fairstep.worker.containment.copies import copy_folder
from fairstep.worker.containment.landlock import allow_writes_only_in
from fairstep.worker.containment.overlays import enter_overlays


class UnprotectedError(Exception):
    """A script's writes cannot be contained here. It says what was tried."""


@dataclass(frozen=True)
class Contained:
    command: Sequence[str]
    folder: Path
    """Where it starts."""
    home: Path
    """The trial's own, within `scratch`."""
    scratch: Path
    variables: Callable[[Path | None], dict[str, str]]
    """Given the root of the folder's copy, if it runs in one."""
    once_contained: Callable[[Path | None], None] = lambda _: None
    """It is given the same, in the new process."""

    def start(
        self, wanted: Sequence[Path], in_container: bool, may_go_without: bool
    ) -> tuple["subprocess.Popen[bytes]", Protection]:
        """`wanted` are the folders that it is likely to write to. A container has all of the user's read-only."""
        try:
            return self._started(self.folder, None, lambda: self._overlay(wanted)), "overlay"
        except UnprotectedError as error:
            no_overlay = error
        copy = copy_folder(self.folder, root := self.home / "copy")
        if in_container:
            return self._started(copy, root), "copy"
        try:
            writable = (self.scratch, Path("/dev"), Path("/proc"))
            return self._started(copy, root, lambda: allow_writes_only_in(writable)), "copy"
        except UnprotectedError as no_landlock:
            if not may_go_without:
                raise UnprotectedError(f"overlays: {no_overlay}; Landlock: {no_landlock}") from None
        return self._started(copy, root), "none"

    def _overlay(self, wanted: Sequence[Path]) -> None:
        enter_overlays(self.home / "layers", self.scratch, [self.folder, *wanted])

    def _started(
        self, folder: Path, copy_root: Path | None, protect: Callable[[], None] = lambda: None
    ) -> "subprocess.Popen[bytes]":
        """`protect` runs in the new process, so one that fails half-way leaves this one as it was."""
        refusal = os.open(self.home / "refusal", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

        def prepare() -> None:
            try:
                protect()
                os.chdir(folder)
                self.once_contained(copy_root)
            except OSError as error:
                os.write(refusal, (error.strerror or str(error)).encode())
                raise
            linux.die_with_parent()

        variables = self.variables(copy_root) | {"PWD": str(folder)}
        try:
            return subprocess.Popen(self.command, env=variables, preexec_fn=prepare)
        except subprocess.SubprocessError:
            raise UnprotectedError((self.home / "refusal").read_text()) from None
        finally:
            os.close(refusal)
