"""Notices which files a workload reads. The hook slows Python down, so only the parity check installs it."""

import os
import sys
from pathlib import Path
from typing import Any


class OpenedFiles:
    def __init__(self) -> None:
        self._names: set[str] = set()
        sys.addaudithook(self._hook)

    def take(self) -> list[str]:
        """Those opened since the last call, but for the environment's and Fairstep's own."""
        names, self._names = self._names, set()
        ours = [Path(sys.prefix).resolve(), Path(__file__).resolve().parents[1]]
        paths = {Path(name).resolve() for name in names}
        return sorted(str(path) for path in paths if path.is_file() and not any(map(path.is_relative_to, ours)))

    def _hook(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            self._names.add(os.fsdecode(arguments[0]))
