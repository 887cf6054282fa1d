"""Notes, step by step, which path ran and whether anything was compiled or captured."""

from collections.abc import Callable
from typing import Any

from fairstep.worker.timing.loop import Step


class PathLog:
    def __init__(self) -> None:
        self.compiled_at_all = False
        self._path, self._compiling = "eager", False
        self._paths: list[str] = []
        self._compiled_in: list[int] = []

    def noting(self, path: str) -> Callable[[], None]:
        def note() -> None:
            self._path = path

        return note

    def note_compilation(self) -> None:
        self.compiled_at_all = self._compiling = True

    def watching(self, step: Step) -> Step:
        def watched() -> tuple[Any, Any]:
            result = step()
            if self._compiling:
                self._compiled_in.append(len(self._paths))
            self._paths.append(self._path)
            self._path, self._compiling = "eager", False
            return result

        return watched

    def take(self, slowest_step: Callable[[], int]) -> tuple[str | list[str], list[int]]:
        """The paths of the steps since the last call, and which of them compiled. Unwatched steps ran eagerly."""
        if self._compiling:  # A workload's own first compilation, which nothing was watching for.
            self._compiling = False
            self._compiled_in.append(slowest_step())
        paths, compiled_in, self._paths, self._compiled_in = self._paths, self._compiled_in, [], []
        return (paths if len(set(paths)) > 1 else paths[0] if paths else "eager"), compiled_in
