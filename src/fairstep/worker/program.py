"""What every kind of program has to answer, and what it may. This module needs no torch."""

from fairstep.observations import Census, Inspection
from fairstep.protocol import ChoreName, File, Memory, Metrics, Replayed, Seconds, Started, Steps, Stray


class UnsupportedError(Exception):
    """This host or environment cannot run the arm. It is skipped with this reason, and has not failed."""


def ran_out(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError | OSError) and says_out_of_memory(str(error))
    )


def says_out_of_memory(error: str) -> bool:
    signs = ("can't allocate memory", "out of memory", "bad_alloc", "CUBLAS_STATUS_ALLOC_FAILED", "MemoryError")
    return any(sign in error for sign in (*signs, "Cannot allocate memory", "Unable to allocate"))


class Program:
    """What a trial runs. Each method answers one request. The default replies say that it has no such thing."""

    def describe(self) -> Started:
        raise NotImplementedError

    def run(self, steps: int, split: bool = False, metered: list[int] | None = None) -> Steps:
        raise RuntimeError("This program runs no timed steps.")

    def replay(self, steps: int) -> Replayed:
        raise RuntimeError("This program was not started for a replay.")

    def heat(self, seconds: float) -> Seconds:
        return Seconds()

    def time_chore(self, chore: ChoreName) -> Seconds:
        return Seconds()

    def read_memory(self) -> Memory:
        return Memory()

    def take_census(self) -> Census | None:
        return None

    def inspect(self, most_steps: int | None = None) -> Inspection | None:
        return None

    def trace(self, steps: int) -> File:
        return File()

    def save_weights(self) -> File:
        return File()

    def evaluate(self, weights: str | None = None) -> Metrics:
        return Metrics()

    def find_stray(self) -> Stray:
        return Stray()
