"""The ways in which a worker fails to give the reply that was asked for."""


class WorkerError(Exception):
    def __init__(self, reason: str, traceback: str | None = None) -> None:
        super().__init__(reason)
        self.traceback = traceback


class SkippedError(WorkerError):
    """The arm cannot run here, which is no fault of it."""


class HungError(WorkerError):
    """It gave no answer."""


class EndedError(WorkerError):
    """A script has come to its end."""

    def __init__(self, steps: int, printed: str | None) -> None:
        super().__init__(f"It ended after only {steps:,} {'step' if steps == 1 else 'steps'}.", printed)
        self.steps = steps


class RepeatError(Exception):
    """The round has to be run again, in another way. Its trials are closed with this reason."""


class AgainError(RepeatError):
    """A script has shown something of itself that the round did not allow for."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The round was started again, because {cause}.")


class CrowdedError(RepeatError):
    """An arm ran out of memory beside others, and may fit by itself."""

    def __init__(self, arm: str) -> None:
        super().__init__(f"It was ended, because {arm} ran out of memory beside the other variants.")
        self.arm = arm


class OutOfMemoryError(WorkerError):
    """An allocation was refused, before the host ran short."""
