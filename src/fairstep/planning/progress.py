"""Says how far a run has got, on the terminal and in a job's log.

It has no thread of its own, so nothing is drawn while a step is timed.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Display

from fairstep.files import write_atomically
from fairstep.measure.experiment import Progress
from fairstep.records.model import Case
from fairstep.records.privacy.scrub import Scrubber
from fairstep.report.formats import case_name, printable

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_logs: dict[Path, Scrubber] = {}


def start_log(file: Path, scrubber: Scrubber) -> None:
    """From now on all that this process says goes there too. A log that cannot be written stops nothing."""
    with suppress(OSError):
        write_atomically(file, "")
        _logs[file] = scrubber


def log(message: str) -> None:
    """For the job's log alone."""
    for file, scrubber in _logs.items():
        with suppress(OSError), file.open("a", encoding="utf-8") as stream:
            stream.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {printable(scrubber.text(message))}\n")


def say(message: str) -> None:
    log(message)
    _console.print(printable(message))


@contextmanager
def case_progress(position: str, case: Case, later_s: float) -> Iterator[Progress]:
    """A bar on a terminal, and a line per stage anywhere else. `later_s` is the budget of the cases to come."""
    title = printable(f"[{position}] {case_name(case)}")

    def status(stage: str, left_s: float) -> str:
        minutes, seconds = divmod(round(left_s + later_s), 60)
        return f"{stage}, about {minutes}:{seconds:02d} left"

    if not _console.is_terminal:
        yield lambda stage, _, left_s: say(f"{title}: {status(stage, left_s)}")
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TextColumn("{task.fields[status]}"),
    )
    with Display(*columns, console=_console, auto_refresh=False) as display:
        bar = display.add_task(title, status="")

        def draw(stage: str, spent_s: float, left_s: float) -> None:
            log(f"{title}: {status(stage, left_s)}")
            display.update(bar, completed=spent_s, total=spent_s + left_s, status=status(stage, left_s), refresh=True)

        yield draw
        display.update(bar, completed=1, total=1, status="done", refresh=True)
