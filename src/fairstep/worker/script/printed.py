"""Finds a pattern in what a script prints, and the step after which it printed each match."""

import array
import bisect
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairstep.protocol import Printed, ReadPrinted

_LINE = re.compile(rb"([^\r\n]+)([\r\n]|\Z)")
"""A progress bar ends its lines with a carriage return."""
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class Output:
    def __init__(self, output: Path, sizes: Path) -> None:
        self._output, self._sizes, self._read_bytes = output, sizes, 0

    def matches(self, request: ReadPrinted, has_ended: bool) -> Printed:
        """A line that is not finished yet is left for the next time."""
        sizes = array.array("Q", self._sizes.read_bytes() if self._sizes.exists() else b"")
        with self._output.open("rb") as file:
            file.seek(first := self._read_bytes)
            printed = file.read()
        pattern, found = re.compile(request.pattern), []
        with _within(request.patience_s):
            for line in (line for line in _LINE.finditer(printed) if line[2] or has_ended):
                self._read_bytes = first + line.end()
                match = pattern.search(_COLOUR.sub("", line[1].decode(errors="replace")))
                if match and match[1] is not None:
                    found.append((bisect.bisect_right(sizes, first + line.start()), match[1]))
        return Printed(found)


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeoutError(f"the target's `pattern` took over {seconds:g} s. Take out any repeat within a repeat")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
