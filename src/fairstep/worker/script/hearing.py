"""Hears of the files that a script's shell or native code reads, from its start to its first step."""

import json
import sys
from pathlib import Path

from fairstep.protocol import FileWatch
from fairstep.worker.process import opened_files


class Hearing:
    def __init__(self, watch: FileWatch | None, home: Path) -> None:
        self._watch, self._file = watch, home / "heard-folders"
        self._listener = opened_files.Listener([]) if watch and sys.platform == "linux" else None

    def begin(self, copy: Path | None) -> None:
        """In the new process, since only that has the overlays. A copy's large files are links to the real ones."""
        if self._watch and self._listener:
            for below in {"", str(copy or "")}:
                self._listener.add(self._watch.folders, below)
            self._file.write_text(json.dumps(list(self._listener.folders.items())))

    def finish(self) -> None:
        if self._watch and self._listener:
            self._listener.folders = dict(json.loads(self._file.read_text()))
            opened_files.note_all("heard", self._listener.finish(), opened_files.orders(self._watch.log, []))
