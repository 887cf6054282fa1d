"""The ways in which a worker fails to give the reply that was asked for."""


class WorkerError(Exception):
    def __init__(self, reason: str, traceback: str | None = None) -> None:
        super().__init__(reason)
        self.traceback = traceback


class SkippedError(WorkerError):
    """The arm cannot run here, which is no fault of it."""


class HungError(WorkerError):
    """It gave no answer."""


class CrowdedError(Exception):
    """An arm ran out of memory beside others, and may fit by itself."""

    def __init__(self, arm: str) -> None:
        super().__init__(f"It was ended, because {arm} ran out of memory beside the other variants.")
        self.arm = arm


class OutOfMemoryError(WorkerError):
    """An allocation was refused, before the host ran short."""
